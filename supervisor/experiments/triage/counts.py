"""Varies the counts that add to the scale's work, such as warm-ups: they may bring a fault on alone."""

import dataclasses
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...model.base import Value, label
from ...model.searches import BisectResult, Step
from ...runner.trials.request import Attempt
from .. import patience
from ..bisect.scale import Axis, CountSeries
from ..bisect.strategy import Bisection
from . import words


class OtherCounts:
    """`smallest` shows the fault at `position`, the least of the scale that does; `seen` shows it in full."""

    def __init__(
        self, series: CountSeries, counts: Sequence[Axis], smallest: Attempt, position: int, seen: Attempt
    ) -> None:
        self._series, self._counts, self._position, self._seen = series, counts, position, seen
        self._least: dict[str, Value] = {axis.param: axis.low for axis in counts}
        self.smallest = smallest
        self.out_of_time = False
        self.caveats: list[str] = []
        self.bisect: BisectResult | None = None  # of the count that decides, where the scale does not

    def steps(self, scale_decides: bool) -> Iterator[Step]:
        series, fault = self._series, self._seen.signature
        assert fault is not None
        lean = CountSeries(series.lab, series.axis, series.base | self._least)
        request = replace(lean.request(self._position, "choice"), setting=label(self._least))
        needed_s = series.needed_s(self._position) or patience.stuck_after_s(self._seen.run)
        series.lab.status(f"trying {request.setting}")
        attempt = series.lab.run(patience.hurry(request, self._seen, needed_s))
        passed = attempt.judge(fault) == "passed"
        at = series.axis.setting(self._position)
        text = f"At {at}, it {words.fate(attempt, fault)} with {request.setting}"
        yield Step(
            "counts", text + (", so those count towards the fault." if passed else "."), attempt.folder
        )
        if scale_decides or not passed:
            return
        for axis in self._counts:
            base = lean.base | {series.axis.param: series.axis.value(self._position)}
            search = self._bisection(CountSeries(series.lab, axis, base), axis.low, attempt)
            found = search.search()
            self.out_of_time |= found.ending == "budget"
            yield Step("counts", f"At {at}: {found.summary}")
            if found.first_bad is not None:
                self.bisect, self.caveats = found, search.caveats
                self.smallest = search.smallest_failure() or self.smallest
                break
        lean.axis = dataclasses.replace(series.axis, anchor=None)
        found = self._bisection(lean, self._position, attempt).search()
        self.out_of_time |= found.ending == "budget"
        yield Step("counts", f"With {request.setting}: {found.summary}")

    def _bisection(self, series: CountSeries, position: int, passed: Attempt) -> Bisection:
        series.add(position, passed)
        return Bisection(series, self._seen.signature, seen=self._seen)
