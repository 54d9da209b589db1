"""Fits time = a + b·n to the runs that passed, and predicts the next one.

A prediction is used to end runs, so every doubt is settled towards a longer one.
"""

import math
from collections.abc import Mapping, Sequence

from ..model.run import RunResult
from ..model.searches import Fit

WHOLE_RUN = ""
REACH = 4  # a prediction holds up to this many times the largest count that passed

Timings = Sequence[tuple[int, Mapping[str, float]]]
"""Counts and their seconds by phase, in the order run."""


def phase_seconds(run: RunResult) -> dict[str, float]:
    seconds = {WHOLE_RUN: run.duration_s}
    for phase in run.phases:
        end_s = run.duration_s if phase.end_s is None else phase.end_s
        seconds[phase.name] = seconds.get(phase.name, 0.0) + end_s - phase.start_s
    return seconds


def fits(timings: Timings) -> tuple[Fit, ...]:
    """For the whole run, then for each phase of the largest."""
    if not timings:
        return ()
    _, largest = max(timings, key=lambda timing: timing[0])
    return tuple(
        fit_points(phase, [(count, seconds[phase]) for count, seconds in timings if phase in seconds])
        for phase in largest
    )


def expected(timings: Timings, count: int) -> dict[str, float]:
    """Seconds by phase, for Limits.expected_s. Empty where no prediction holds."""
    if not timings or count > REACH * max(1, *(passed for passed, _ in timings)):
        return {}
    below = max((passed for passed, _ in timings if passed <= count), default=None)
    above = min((passed for passed, _ in timings if passed >= count), default=None)
    # A cache or a change of algorithm puts steps in the curve: a neighbour's time overrules the line.
    near = [seconds for passed, seconds in timings if passed in (below, above)]
    return {
        fit.phase: max(
            fit.seconds(count), min((one[fit.phase] for one in near if fit.phase in one), default=0)
        )
        for fit in fits(timings)
    }


def fit_points(phase: str, points: Sequence[tuple[int, float]]) -> Fit:
    """A line; or a square or a cube, where that fits far better."""
    best: dict[int, float] = {}
    for count, seconds in _warm(points):
        best[max(count, 0)] = min(seconds, best.get(max(count, 0), math.inf))  # noise only ever adds time
    if len(best) == 1:
        [(count, seconds)] = best.items()
        return Fit(phase, 0.0, seconds / count) if count else Fit(phase, seconds, 0.0)
    chosen = _least_squares(phase, best, 1)
    if len(best) > 2 and max(best.values()) > 2 * min(best.values()):
        for power in (2, 3):
            steeper = _least_squares(phase, best, power)
            if _error(steeper, best) < _error(chosen, best) / 10 and _error(chosen, best) > 0.05**2:
                chosen = steeper
    return chosen


def _warm(points: Sequence[tuple[int, float]]) -> Sequence[tuple[int, float]]:
    """Without the first run, if more work later took less time: it filled a cache."""
    first_count, first_s = points[0]
    cold = any(count >= first_count and seconds < first_s for count, seconds in points[1:])
    return points[1:] if cold else points


def _least_squares(phase: str, best: Mapping[int, float], power: int) -> Fit:
    xs, ys = [float(count) ** power for count in best], list(best.values())
    mean_x, mean_y = sum(xs) / len(xs), sum(ys) / len(ys)
    spread = sum((x - mean_x) ** 2 for x in xs) or math.inf
    slope = max(0.0, sum((x - mean_x) * y for x, y in zip(xs, ys, strict=True)) / spread)
    if slope * mean_x > mean_y:
        return Fit(
            phase, 0.0, sum(x * y for x, y in zip(xs, ys, strict=True)) / sum(x * x for x in xs), power
        )
    return Fit(phase, mean_y - slope * mean_x, slope, power)


def _error(fit: Fit, best: Mapping[int, float]) -> float:
    """Squared, as a share of the longest time."""
    return (
        sum((fit.seconds(count) - seconds) ** 2 for count, seconds in best.items()) / max(best.values()) ** 2
    )
