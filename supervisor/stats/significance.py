"""Tells a change from noise. `alpha` is always the two-sided chance of being wrong."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean, median, stdev
from typing import Literal

MIN_RUNS = 2  # fewer have no spread to judge by
_MORE_RUNS = sorted({int(float(f"{1.15**step:.2g}")) for step in range(67)})  # round numbers, up to 10,000

FaultCounts = tuple[int, int, int, int]
"""Old faults, old runs, new faults, new runs."""


def _beta_tail(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, by its continued fraction (DLMF 8.17.22)."""
    if x > (a + 1) / (a + b + 2):
        return 1 - _beta_tail(1 - x, b, a)
    if x == 0:
        return 0.0
    fraction = 1.0
    for m in range(60, -1, -1):
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        fraction = 1 + odd / (1 + even / fraction)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / (a * fraction)


@lru_cache(maxsize=4096)
def t_quantile(alpha: float, freedom: float) -> float:
    """The t that Student's |T| exceeds with chance `alpha`."""
    low, high = 1e-6, 1e12
    for _ in range(40):
        t = math.sqrt(low * high)
        if _beta_tail(freedom / (freedom + t * t), freedom / 2, 0.5) > alpha:
            low = t
        else:
            high = t
    return high


def _variance(values: Sequence[float]) -> float:
    """The library's is exact, and fifty times slower."""
    mean = fmean(values)
    return sum((value - mean) * (value - mean) for value in values) / (len(values) - 1)


def _margin(variances: Sequence[float], runs: Sequence[int], alpha: float) -> float:
    """Half the width of Welch's interval for a difference of two means."""
    parts = [spread / count for spread, count in zip(variances, runs, strict=True)]
    total = sum(parts)
    if not total:
        return 0.0
    freedom = 1 / sum((part / total) ** 2 / (count - 1) for part, count in zip(parts, runs, strict=True))
    # Rounding lets thousands of metrics share a few quantiles.
    return t_quantile(alpha, min(float(f"{freedom:.2g}"), 1000)) * math.sqrt(total)


@dataclass(frozen=True)
class Shift:
    """How some new values stand to some old ones."""

    old: float
    new: float
    ratio: float | None
    low: float | None = None
    high: float | None = None
    direction: Literal["up", "down", "same", "unknown"] = "unknown"
    more_runs: int | None = None


def shift(old: Sequence[float], new: Sequence[float], *, threshold: float, alpha: float) -> Shift:
    """`same` if the interval lies inside the threshold; up or down if it leaves out "no change" and the
    estimate is beyond the threshold. Noise in timings is proportional, so positive values go by logarithm.
    """
    logs = min(*old, *new) > 0
    sides = [[math.log(value) for value in side] if logs else list(side) for side in (old, new)]
    before, after = map(fmean, sides)
    effect, runs = after - before, [len(old), len(new)]
    if logs:
        before, after = math.exp(before), math.exp(after)
        floor, ceiling = math.log1p(-threshold), math.log1p(threshold)
    else:
        floor, ceiling = -threshold * abs(before), threshold * abs(before)

    def as_ratio(change: float) -> float | None:
        if logs:
            return math.exp(min(change, 700))
        return 1 + change / before if before > 0 else None

    if min(runs) < MIN_RUNS:
        return Shift(before, after, as_ratio(effect), more_runs=MIN_RUNS + 1 - min(runs))
    variances = [_variance(side) for side in sides]
    margin = _margin(variances, runs, alpha)
    found = (before, after, as_ratio(effect), as_ratio(effect - margin), as_ratio(effect + margin))
    if floor <= effect - margin and effect + margin <= ceiling:
        return Shift(*found, "same")
    beyond = not floor <= effect <= ceiling
    if beyond and abs(effect) > margin:
        return Shift(*found, "up" if effect > 0 else "down")
    needed = abs(effect) if beyond else min(effect - floor, ceiling - effect)
    more = next((n for n in _MORE_RUNS if _margin(variances, [r + n for r in runs], alpha) < needed), None)
    return Shift(*found, "unknown", more)


def _log_ways(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def exact_test(tables: Iterable[FaultCounts]) -> tuple[float, float]:
    """Fisher's test: the two-sided p-value, and how many more faults the new side has than chance expects.

    Several tables are strata: faults are shuffled between the sides within each, so that a side cannot
    look worse merely by having more runs of a combination that always hangs.
    """
    chances, seen, excess = [1.0], 0, 0.0
    for old_faults, old_runs, new_faults, new_runs in tables:
        faults, runs = old_faults + new_faults, old_runs + new_runs
        fewest = max(0, faults - old_runs)
        summed = [0.0] * (len(chances) + min(faults, new_runs) - fewest)
        for k in range(fewest, min(faults, new_runs) + 1):
            ways = _log_ways(new_runs, k) + _log_ways(old_runs, faults - k)
            chance = math.exp(ways - _log_ways(runs, faults))
            for index, so_far in enumerate(chances, k - fewest):
                summed[index] += chance * so_far
        chances = summed
        seen += new_faults - fewest
        excess += new_faults - faults * new_runs / runs
    return min(1.0, sum(chance for chance in chances if chance <= chances[seen] * (1 + 1e-7))), excess


@lru_cache(maxsize=1024)
def more_runs_for_rates(table: FaultCounts, alpha: float) -> int | None:
    """How many more runs a side would show a difference, if the rates stayed."""
    old_faults, old_runs, new_faults, new_runs = table
    for more in _MORE_RUNS:
        old, new = old_runs + more, new_runs + more
        grown = (round(old_faults / old_runs * old), old, round(new_faults / new_runs * new), new)
        if exact_test([grown])[0] <= alpha:
            return more
    return None


def outliers(values: Sequence[float], alpha: float) -> list[int]:
    """The indexes of the values that lie apart from the rest, up to a quarter of them.

    The furthest are set aside one by one before any is judged, so that two cannot hide each other.
    """
    if len(values) < 3:
        return []
    middle = median(values)
    order = sorted(range(len(values)), key=lambda index: -abs(values[index] - middle))
    most = max(1, len(values) // 4)
    for count in range(most, 0, -1):
        rest = [values[index] for index in order[count:]]
        t = t_quantile(alpha / most / (len(rest) + 1), len(rest) - 1)
        if abs(values[order[count - 1]] - fmean(rest)) > t * stdev(rest) * math.sqrt(1 + 1 / len(rest)):
            return order[:count]
    return []


def columns_differ(rows: Sequence[Sequence[float]], alpha: float = 0.001, least: float = 0.05) -> bool:
    """Whether some columns lie above others in row after row, by the F-test of a two-way table."""
    if len(rows) < MIN_RUNS or len(rows[0]) < 2:
        return False
    logs = all(value > 0 for row in rows for value in row)
    scale = max(abs(value) for row in rows for value in row) or 1.0
    table = [[math.log(value) if logs else value / scale for value in row] for row in rows]
    table = [[value - mean for value in row] for row, mean in zip(table, map(fmean, table), strict=True)]
    means = [fmean(column) for column in zip(*table, strict=True)]
    if max(means) - min(means) < least:
        return False
    between = len(rows) * sum(mean * mean for mean in means)
    within = sum((value - mean) ** 2 for row in table for value, mean in zip(row, means, strict=True))
    freedom = len(means) - 1
    return _beta_tail(within / (within + between), freedom * (len(rows) - 1) / 2, freedom / 2) < alpha
