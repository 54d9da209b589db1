"""Decides which trials of a bisection are hurried, which of those still count, and which is run in full."""

from msgspec.structs import replace

from ...model.signature import Signature
from ...record.faults.signature import is_hang, only_wrong_values, same_fault
from ...runner.trials.request import Attempt, Request
from ...stats.fit import WHOLE_RUN
from .. import patience
from .scale import CountSeries


def next_look(series: CountSeries, hang: Attempt, position: int) -> Request | None:
    """A small case has hung. The next trial that is needed to say whether this larger one ends likewise."""
    tried, predicted_s = series.at(position), series.predicted_s(position)
    if predicted_s is None and series.axis.counts and (stuck_s := patience.stuck_after_s(hang.run)):
        rung = next(x for x, one in series.attempts if one is hang)
        predicted_s = stuck_s * position / max(rung, 1)  # to get as far as the small case did
    request = series.request(position, "confirmation")
    if not tried:
        return patience.glance(request, hang, predicted_s, series.lab.left_s)
    last = tried[-1]
    if not (patience.hurried(last) and last.fault and hang.fault) or same_fault(hang.fault, last.fault):
        return None
    overran = predicted_s is not None and last.run.duration_s > patience.HEADROOM * predicted_s
    if len(tried) > 1 or (patience.on_its_way(last, hang.fault) and not overran):
        return None
    return replace(
        request, expected_s=request.expected_s or ({WHOLE_RUN: predicted_s} if predicted_s else {})
    )


class Pacing:
    def __init__(self, series: CountSeries, seen: Attempt | None) -> None:
        self._series, self._given = series, seen
        self._trusted = True
        self._run_in_full: set[int] = set()

    def review(self, fault: Signature | None) -> None:
        """A pass at or above a hurried failure means that the fault comes and goes, or that haste made it."""
        attempts = self._series.attempts
        cut = [x for x, one in attempts if patience.hurried(one) and one.judge(fault) == "reproduced"]
        ended = [x for x, one in attempts if one.run.outcome == "passed" or only_wrong_values(one.signature)]
        self._trusted = not (cut and ended) or max(ended) < min(cut)

    def void(self, attempt: Attempt, fault: Signature | None) -> bool:
        return patience.on_its_way(attempt, fault) or (patience.hurried(attempt) and not self._trusted)

    def paced(self, position: int, request: Request) -> Request:
        series = self._series
        # Another fault's hang is as dear to sit out as this one's.
        runs = (self._seen(), *(one for _, one in series.attempts if one.judgement == "different"))
        seen = next((one for one in runs if one and is_hang(one.fault) and not patience.hurried(one)), None)
        in_vain = any(patience.hurried(one) and one.judgement == "unusable" for one in series.at(position))
        if not (seen and self._trusted and series.axis.counts) or in_vain:
            return request
        needed_s = series.needed_s(position)
        if needed_s is None:
            # It will get no further than a larger case did.
            above = (one.run for x, one in self._failures() if x >= position)
            reached = (patience.stuck_after_s(run) if run.stopped_for else run.duration_s for run in above)
            needed_s = min((s for s in reached if s is not None), default=series.predicted_s(position))
        return patience.hurry(request, seen, needed_s)

    def provisional(self) -> Attempt | None:
        """A run at the first bad value, if that value was never sat out."""
        lowest, axis = self._lowest(), self._series.axis
        if not lowest or not all(patience.hurried(one) for _, one in lowest):
            return None
        position, attempt = lowest[0]
        sat_out = self._given and self._given.request.params.get(axis.param) == axis.value(position)
        return None if sat_out else attempt

    def last_word(self) -> tuple[int, Request] | None:
        """The answer rests on the first bad value: so it gets its full time, or more if it was at work."""
        lowest, seen = self._lowest(), self._seen()
        if not lowest or (position := lowest[0][0]) in self._run_in_full:
            return None
        lab, request = self._series.lab, self._series.request(position, "confirmation")
        usual_s = seen.run.duration_s if seen else 0
        longer_s = min(patience.PATIENCE * usual_s, 0.8 * lab.left_s)
        if seen and patience.overdue_at_work(seen.run) and longer_s > 1.5 * usual_s:
            request = patience.patiently(request, longer_s)
        elif self.provisional() is None or lab.left_s < usual_s / 2:
            return None
        self._run_in_full.add(position)
        lab.status(f"confirming {self._series.axis.setting(position)} in full")
        return position, request

    def _failures(self) -> list[tuple[int, Attempt]]:
        return [(x, one) for x, one in self._series.attempts if one.judgement == "reproduced"]

    def _lowest(self) -> list[tuple[int, Attempt]]:
        failures = self._failures()
        first_bad = min((x for x, _ in failures), default=None)
        return [(x, one) for x, one in failures if x == first_bad]

    def _seen(self) -> Attempt | None:
        return self._given or next((one for _, one in self._failures() if not patience.hurried(one)), None)
