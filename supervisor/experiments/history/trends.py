"""Follows each metric of each case through time, and judges where it changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Literal

from ...model.history import Trend
from ...model.run import Better
from ...stats.level_shifts import LevelShift, last_strays, level_shifts
from ...stats.series import Measure, Series, judged, measurements
from .cases import Followed
from .digest import Appearance, decode_passed

# The chance of a false change in a whole history. Each series gets its share, but no less than the floor:
# a change must also pass the threshold, which chance alone seldom does.
ALPHA = 0.05
_LEAST_ALPHA = 0.001


@dataclass
class MetricHistory:
    """Runs of one result share its luck, so they are judged once, by their median."""

    trend: Trend
    appearances: list[Appearance]
    medians: list[float]
    vanished: bool  # the case's latest passing result lacks it
    shifts: list[LevelShift] = field(default_factory=list)

    def verdict(self, old: float, new: float) -> Literal["better", "worse", "unknown"]:
        if self.trend.better is None:
            return "unknown"
        return "better" if (new > old) == (self.trend.better == "higher") else "worse"

    def stands(self, shift: LevelShift, threshold: float) -> bool:
        """A regression stands until a later level, or the latest result, is as good as the level before."""
        later = [other.new for other in self.shifts if other.at >= shift.at]
        unmended = all(self._worse(shift.old, level, threshold) for level in later)
        return unmended and self._worse(shift.old, self.medians[-1], threshold / 2)

    def suspect(self, threshold: float) -> tuple[float, float] | None:
        """The level and the latest value, if that alone is worse: too little to call a change yet."""
        values = self.medians[self.shifts[-1].at if self.shifts else 0 :]
        if len(values) < 2 or not self._worse(level := median(values[:-1]), values[-1], threshold):
            return None
        return (level, values[-1]) if last_strays(values, threshold=threshold) else None

    def _worse(self, old: float, new: float, by: float) -> bool:
        return self.verdict(old, new) == "worse" and abs(new - old) > by * min(abs(old), abs(new))


def metric_histories(
    cases: Sequence[Followed], names: Sequence[str], threshold: float
) -> list[MetricHistory]:
    """`names` are the metrics to follow; by default, those that `compare` judges."""
    found = [
        history for at, case in enumerate(cases) if case.routine for history in _of_case(at, case, names)
    ]
    alpha = max(ALPHA / max(len(found), 1), _LEAST_ALPHA)
    for history in found:
        history.shifts = level_shifts(history.medians, threshold=threshold, alpha=alpha)
    return found


def _of_case(number: int, case: Followed, names: Sequence[str]) -> Iterator[MetricHistory]:
    groups = measurements([decode_passed(seen.passed) for _, seen in case.appearances])
    measured = [(one, group) for one, group in zip(case.appearances, groups, strict=True) if group]
    every: dict[Measure, Series] = {}
    for _, group in measured:
        every |= group
    for measure in [each for each in every if each.name in names] if names else judged(every):
        found = [(one, group[measure].values) for one, group in measured if measure in group]
        better: Better | None = every[measure].better
        trend = Trend(
            case=number,
            metric=measure.name,
            phase=measure.phase,
            place=measure.place,
            unit=measure.unit,
            better=better,
            results=tuple(index for (index, _), values in found for _ in values),
            values=tuple(value for _, values in found for value in values),
        )
        medians = [values[0] if len(values) == 1 else median(values) for _, values in found]
        yield MetricHistory(trend, [one for one, _ in found], medians, measure not in measured[-1][1])
