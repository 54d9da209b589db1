"""Everything that a maintainer would ask for once a fault has been seen."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from ...model.base import Scalar, Value, label
from ...model.searches import (
    BisectResult,
    Ending,
    ExtractResult,
    OrderResult,
    Purpose,
    ReduceResult,
    Step,
    TriageResult,
    TriageVerdict,
)
from ...record.faults.signature import is_hang
from ...runner.trials.request import Attempt, Lab, NoMoreTrials, Request
from ...stats.rates import in_words, rate
from ...text.units import counted
from .. import patience
from ..bisect.scale import CountSeries
from ..bisect.strategy import Bisection
from ..bisect.words import unchecked_below
from ..order.strategy import OrderSearch
from ..reduce.strategy import Reduction
from ..words import does, listed
from . import words as words
from .counts import OtherCounts
from .reruns import Reruns
from .subject import Subject


class FollowUp:
    """Each step has a share of what is left of the budget, so that no step starves the rest."""

    def __init__(
        self, lab: Lab, subject: Subject, first: Attempt, series: CountSeries | None, position: int
    ) -> None:
        assert first.signature is not None
        self.lab, self.subject, self.fault = lab, subject, first.signature
        self.first = self.smallest = self.example = first
        self._series, self._position = series, position
        self._whole = series  # as the user runs it, while `_series` may be narrowed to a phase
        self._caveats: list[str] = []
        # The settings that showed the fault. They stay clear of the boundary, where it may come and go.
        self._robust = first
        self._reruns = Reruns(lab, subject, first, self.fault, self._until_shown)
        self._steps: list[Step] = []
        self._flaky = self._unchecked_below = False
        self._ending: Ending = "finished"
        self.bisect: BisectResult | None = None
        self.reduce: ReduceResult | None = None
        self.order: OrderResult | None = None
        self.extract: ExtractResult | None = None

    def pursue(self, confirmations: Sequence[Attempt]) -> None:
        self._flaky = any(attempt.judge(self.fault) == "passed" for attempt in confirmations)
        steps: list[tuple[str, Callable[[], None], float]] = [
            ("order", self._order, 0.5),
            ("narrow", self._narrow, 0.3),
            ("bisect", self._bisect, 0.8),
            ("counts", self._counts, 0.7),
            ("choices", self._choices, 0.4),
            ("reduce", self._reduce, 0.6),
            ("crash", self._crash, 1),
            ("calls", self._calls, 1),
            ("debug", lambda: self._note(self._reruns.verbose(self._robust.request, "debug")), 1),
            ("device", lambda: self._note(self._reruns.device()), 1),
            ("checker", lambda: self._note(self._reruns.verbose(self._robust.request, "checker")), 1),
            ("extract", self._extract, 1),
        ]
        for name, step, part in steps:
            if self.cleared():
                return
            try:
                with self.lab.share(part):
                    step()
            except NoMoreTrials as stop:
                if stop.ending != "budget":
                    raise
                self._ending = "budget"
                self._steps.append(Step(name, "The budget ran out before this was done."))

    def cleared(self) -> bool:
        """With more time, what seemed a hang has finished."""
        return any(one and one.merely_slow(self._position, self.first) for one in (self._whole, self._series))

    def _searched(self, name: str, result: BisectResult | ReduceResult | OrderResult | ExtractResult) -> None:
        self._steps.append(Step(name, " ".join((result.summary, *result.notes))))
        if result.ending == "budget":
            self._ending = "budget"
        elif result.ending != "finished":
            raise NoMoreTrials(result.ending)

    def _try(self, changed: Mapping[str, Value], purpose: Purpose) -> Attempt:
        """A run with other settings, repeated if a pass may be luck."""
        params = {**self._robust.request.params, **changed}
        # Another choice is a side question: time enough for a cold compile, but not a quarter of the budget.
        limit_s = 120 + 10 * self.first.run.duration_s if purpose == "choice" else None
        return self._until_shown(
            Request(params=params, purpose=purpose, setting=label(changed), limit_s=limit_s)
        )

    def _until_shown(self, request: Request) -> Attempt:
        for _ in range(4 if self._flaky and request.purpose != "checker" else 1):
            attempt = self.lab.run(request)
            if attempt.judge(self.fault) != "passed":
                break
        return attempt

    def _order(self) -> None:
        if not (found := self.subject.suite(self.first)):
            return
        search = OrderSearch(self.lab, found[0], baseline=found[1])
        self.order = search.search()
        self.first.judgement = "reproduced"
        if smallest := search.smallest_failure():
            self.smallest = self.example = self._robust = smallest
        self._searched("order", self.order)

    def _narrow(self) -> None:
        phase = self.first.phase
        only = self.subject.narrow(phase) if phase and not self.order else {}
        if all(self.first.run.params.get(name) == value for name, value in only.items()):
            return
        self.lab.status(f'running only "{phase}"')
        series = self._series.narrowed(only, phase or "") if self._series else None
        request = Request(params={**self.first.request.params, **only}, purpose="narrow", setting=label(only))
        if series:
            request = replace(request, expected_s=series.request(self._position).expected_s)
            if series.axis.low < series.axis.high:  # the bisection will run it in full
                needed_s = series.needed_s(self._position) or patience.stuck_after_s(self.first.run)
                request = patience.hurry(request, self.first, needed_s)
        attempt = self._until_shown(request)
        if attempt.judgement == "reproduced":
            text = f'The phase "{phase}" alone shows the fault ({request.setting}).'
            self.smallest = self._robust = attempt
            if series:
                series.add(self._position, attempt)
                self._series = series
        elif attempt.judgement == "passed":
            text = f'The phase "{phase}" alone does not show the fault: it needs what runs before.'
        else:
            text = f'With {request.setting}, to run "{phase}" alone, it {words.fate(attempt, self.fault)}.'
        self._steps.append(Step("narrow", text, attempt.folder))

    def _bisect(self) -> None:
        series = self._series
        if series is None or series.axis.low == series.axis.high:
            return
        # An intermittent fault may have spared the top value; one that never misses needs nothing above.
        series.axis = dataclasses.replace(series.axis, anchor=self._position)
        search = Bisection(series, self.fault, seen=self.first)
        self.bisect = search.search()
        shown = any(x <= self._position and one.judgement == "reproduced" for x, one in series.attempts)
        if series is not self._whole and not shown and not self.cleared():
            # The phase alone was hurried, and with its full time it passes where the whole run did not.
            self._steps = [step for step in self._steps if step.name != "narrow"]
            self._series, self.smallest, self._robust = self._whole, self.first, self.first
            self._bisect()
            return
        self._unchecked_below, self._caveats = bool(unchecked_below(series)), search.caveats
        if not self.order or not self.order.culprits:
            self.smallest = search.smallest_failure() or self.smallest
        seen = self.bisect.failure_rate
        by_chance = self.bisect.answer in ("chance", "chance-per-iteration")
        unreliable = self.bisect.answer == "threshold" and seen is not None and seen.rate < 0.8
        both_ways = any(all(tally) for tally in search.tallies.values())
        by_chance |= both_ways and self.bisect.first_bad is None
        self._flaky = self.bisect.answer != "gradual" and (self._flaky or by_chance or unreliable)
        self._searched("bisect", self.bisect)

    def _counts(self) -> None:
        series, counts = self._series, self.subject.other_counts
        counts = [
            axis for axis in counts if series and axis.low < axis.high and axis.param != series.axis.param
        ]
        if not (series and counts) or self._flaky:
            return
        position = next((x for x, one in series.attempts if one is self.smallest), self._position)
        search = OtherCounts(series, counts, self.smallest, position, self.first)
        try:
            for step in search.steps(scale_decides=position > series.axis.low):
                self._steps.append(step)
        finally:
            self._ending = "budget" if search.out_of_time else self._ending
            if search.bisect:
                self.bisect, self.smallest, self._caveats = search.bisect, search.smallest, search.caveats

    def _choices(self) -> None:
        for name, others in self.subject.choices.items():
            fates: dict[str, list[Scalar]] = {}
            try:
                for value in others:
                    self.lab.status(f"trying other values of {name}")
                    attempt = self._try({name: value}, "choice")
                    unchecked = attempt.judgement == "passed" and attempt.escapes(self._robust)
                    fate = "is not checked" if unchecked else words.fate(attempt, self.fault)
                    fates.setdefault(fate, []).append(value)
            finally:
                if fates:
                    parts = [f"it {fate} with {name}={listed(values)}" for fate, values in fates.items()]
                    asked = self.first.run.params.get(name)
                    self._steps.append(Step("choices", f"In place of {name}={asked}, {'; '.join(parts)}."))

    def _reduce(self) -> None:
        for name, (given, extra) in self.subject.lists.items():
            if name in self._robust.request.params:
                continue  # narrowing, or the search of the test order, has chosen it
            search = Reduction(self.lab, name, given, extra, self._robust.request.params, self.fault)
            search.oracle.tried[tuple(range(len(given)))] = [self._robust]
            result = search.search()
            if self.reduce is None or (result.minimal and not self.reduce.minimal):
                self.reduce = result
            self._searched("reduce", result)
            smallest = search.smallest_failure()
            if smallest and smallest is not self._robust:
                at_boundary = self.smallest.request.params | {name: smallest.request.params[name]}
                self.smallest = self._robust = smallest
                if at_boundary != smallest.request.params:
                    attempt = self._try(at_boundary, "confirmation")
                    self.smallest = attempt if attempt.judgement == "reproduced" else smallest

    def _note(self, step: Step | None) -> None:
        self._steps += [step] if step else []

    def _crash(self) -> None:
        self._note(self._reruns.crash(self._robust.request, of_tests=self.order is not None))
        self.example = self._reruns.with_stack or self.example

    def _calls(self) -> None:
        self._note(self._reruns.calls(self._robust.request))
        self.example = self._reruns.with_stack or self._reruns.with_calls or self.example

    def _extract(self) -> None:
        self.extract = self.subject.extract(self.first if patience.hurried(self._robust) else self._robust)
        if self.extract:
            self._searched("extract", self.extract)

    def _verdict(self) -> TriageVerdict:
        run = self.first.run
        if self.fault.outcome == "unfinished":
            # A time limit proves nothing, unless nearly the same run finishes in a fraction of it.
            searches = [s for s in (self.bisect, self.reduce, self.order) if s]
            passes = [
                t.duration_s for s in searches for t in (*s.trials, *s.controls) if t.judgement == "passed"
            ]
            sharp = self.bisect is None or self.bisect.exact or self.bisect.answer == "always"
            if not (passes and sharp and max(passes) * 5 < run.duration_s):
                return "undecided"
        if self._flaky:
            return "flaky"
        return "hung" if is_hang(self.fault) else "crashed" if self.fault.outcome == "crashed" else "failed"

    def result(self, confirmations: Sequence[Attempt]) -> TriageResult:
        if self.cleared():
            self.first.judgement = "unusable"
            about = self.bisect.summary if self.bisect else "With more time, it finished."
            summary = f"{self.subject.name} is slow, not hung. {about}"
            steps = tuple(step for step in self._steps if step.name == "bisect")
            return TriageResult(
                verdict="slow", summary=summary, steps=steps, ending=self._ending, bisect=self.bisect
            )
        judgements = [attempt.judge(self.fault) for attempt in confirmations]
        seen = rate(judgements.count("reproduced"), len(judgements))
        self._flaky |= "passed" in judgements and self.bisect is None
        at = f" at {self.first.request.setting}" if self._series else ""
        confirmed = f"It {does(self.fault)}{at} in {in_words(seen) if seen.runs > 1 else counted(1, 'run')}."
        later = judgements[judgements.index("reproduced") + 1 :]
        notes = []
        if self.first.run.stopped_for and later and set(later) == {"different"}:
            notes.append(
                "Every run after the kill ended another way: suspect a wedged machine or a stale lock."
            )
        result = TriageResult(
            notes=tuple(notes),
            verdict=self._verdict(),
            scale=self._whole.axis.param if self._whole else None,
            runs=seen.runs,
            hang_rate=seen,
            steps=(Step("confirm", confirmed, self.first.folder), *self._steps),
            findings=self.first.run.findings,
            signature=self.fault,
            ending=self._ending,
            bisect=self.bisect,
            reduce=self.reduce,
            order=self.order,
            extract=self.extract,
        )
        summary = words.summary(
            self.subject.name, result, self.first, self.smallest, self.example, self._unchecked_below
        )
        return replace(result, summary=" ".join((summary, *self._caveats)))
