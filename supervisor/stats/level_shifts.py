"""Finds where a series of measurements moved to a new level. docs/design/change-points.md has the reasons.

A best fit by constant levels proposes the places, under a loss that no outlier can dominate. Each must
then be large enough to matter and too clear to be chance, or it is dropped.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np
from numpy.typing import NDArray

from .significance import t_quantile

Floats = NDArray[np.float64]

_FREEDOM = 4  # of the Student's t that the noise is taken to follow
# In nats. One wild value costs less than a shift, and two cost less than a shift there and back.
_WILD_COST = 7.0
_SHIFT_COST = 7.5
_MOST_LEVELS = 96
_LEAST_NOISE = 0.003  # of the level: figures that repeat exactly were rounded
_BEYOND_PRECEDENT = 3.0
_STREAK_CHANCE = 0.002


@dataclass(frozen=True)
class LevelShift:
    at: int  # the index of the first value at the new level
    earliest: int  # it lies from here to `latest`, 95% of the time
    latest: int
    old: float  # the medians of the values between it and its neighbours
    new: float


def level_shifts(
    values: Sequence[float], *, threshold: float = 0.05, alpha: float = 0.05
) -> list[LevelShift]:
    """In order. `threshold` is the least change that matters, and `alpha` the chance of a false one."""
    if len(values) < 3 or not _matters(min(values), max(values), threshold):
        return []
    series = _Series(values, threshold, alpha)
    edges = series.without_doubtful(series.best_fit())
    last = len(values) - 1
    if series.last_is_unprecedented(edges):
        edges.insert(-1, last)
    shifts = []
    for index in range(1, len(edges) - 1):
        start, _, end = edges[index - 1 : index + 2]
        earliest, edges[index], latest = series.place(start, edges[index], end)
        shifts.append((edges[index], earliest, latest))
    levels = [median(values[start:end]) for start, end in pairwise(edges)]
    return [LevelShift(*place, *ends) for place, ends in zip(shifts, pairwise(levels), strict=True)]


def last_strays(values: Sequence[float], *, threshold: float = 0.05) -> bool:
    """Whether the last value lies outside the noise of the others, which are all at one level."""
    if len(values) < 4 or not _matters(median(values[:-1]), values[-1], threshold):
        return False
    series = _Series(values, threshold, 0.001)
    return series.differ(0, len(values) - 1, len(values), tries=1)


def _matters(old: float, new: float, threshold: float) -> bool:
    return abs(new - old) > threshold * min(abs(old), abs(new))


def _loss(deviations: Floats) -> Floats:
    """How unlikely each is, in nats. They are in units of the noise."""
    return np.minimum((_FREEDOM + 1) / 2 * np.log1p(deviations * deviations / _FREEDOM), _WILD_COST)


def _middle(values: Floats) -> float:
    """numpy's median is ten times slower on a short array."""
    return float(median(values.tolist()))


class _Series:
    """`edges` are the index at which each level starts, and then the length of the series."""

    def __init__(self, values: Sequence[float], threshold: float, alpha: float) -> None:
        self._values, self._threshold, self._alpha = values, threshold, alpha
        raw = np.asarray(values, dtype=np.float64)
        # Noise in timings is proportional.
        scaled = np.log(raw) if raw.min() > 0 else raw / np.abs(raw).max()
        # From one value to the next, since a shift spoils only one of those. For normal noise, 70% of them
        # are under 1.47 deviations.
        jumps = np.sort(np.abs(np.diff(scaled)))
        noise = max(jumps[int(0.7 * (len(jumps) - 1))] / 1.47, _LEAST_NOISE)
        self._z: Floats = scaled / noise
        self._least_variance = (_LEAST_NOISE / noise) ** 2

    def best_fit(self) -> list[int]:
        """The edges with the least loss plus cost of shifts. Each round allows one more shift."""
        z = self._z
        candidates = np.unique(np.round(z * 2) / 2)
        levels = candidates[:: math.ceil(len(candidates) / _MOST_LEVELS)]
        total = np.zeros((len(z) + 1, len(levels)))
        np.cumsum(_loss(z[:, None] - levels), axis=0, out=total[1:])
        best = total.min(axis=1)  # for each length, the cost of that much of the series
        while True:
            entries = np.minimum.accumulate((best + _SHIFT_COST)[:, None] - total, axis=0)
            better = np.minimum(best, (total + entries).min(axis=1))
            if (better > best - 1e-9).all():
                break
            best = better
        best[0] = -_SHIFT_COST  # the first level is free
        edges = [len(z)]
        while end := edges[0]:
            edges.insert(0, int((best[:end] + (total[end] - total[:end]).min(axis=1)).argmin()))
        return edges

    def without_doubtful(self, edges: list[int]) -> list[int]:
        """Drop the smallest doubtful shift, and judge its neighbours again, until none is left."""
        sizes: dict[tuple[int, ...], float] = {}
        while True:
            around = [tuple(edges[index : index + 3]) for index in range(len(edges) - 2)]
            sizes |= {trio: self._size_if_doubtful(*trio) for trio in around if trio not in sizes}
            weakest = min(around, key=sizes.__getitem__, default=None)
            if weakest is None or sizes[weakest] == math.inf:
                return edges
            edges = [edge for edge in edges if edge != weakest[1]]

    def _size_if_doubtful(self, start: int, at: int, end: int) -> float:
        old, new = median(self._values[start:at]), median(self._values[at:end])
        before, after = self._z[start:at], self._z[at:end]
        if (
            _matters(old, new, self._threshold)
            and self.differ(start, at, end, tries=len(self._z) - 1)
            and not self._is_streak(*sorted((before, after), key=len))
        ):
            return math.inf
        return abs(_middle(after) - _middle(before)) * math.sqrt(min(len(before), len(after)))

    def differ(self, start: int, at: int, end: int, tries: int) -> bool:
        """Student's test without the wild values, allowing for the `tries` places that were looked at."""
        sides = []
        for side in (self._z[start:at], self._z[at:end]):
            tame = side[_loss(side - _middle(side)) < _WILD_COST]
            sides.append(tame if len(tame) else side)
        freedom = sum(map(len, sides)) - 2
        if freedom < 1:
            return False
        variance = max(sum(float(side.var()) * len(side) for side in sides) / freedom, self._least_variance)
        error = math.sqrt(variance * sum(1 / len(side) for side in sides))
        needed = t_quantile(float(f"{self._alpha / tries:.1g}"), min(freedom, 60))
        return abs(float(sides[1].mean() - sides[0].mean())) > needed * error

    def _is_streak(self, short: Floats, long: Floats) -> bool:
        """Whether `long` visits the other level so often that chance would bring this many in a row."""
        visits = int(np.sum(np.abs(long - _middle(short)) < np.abs(long - _middle(long))))
        habit = max(visits - 1, 0) / len(long)  # One is an outlier.
        return len(self._z) * habit ** len(short) > _STREAK_CHANCE

    def last_is_unprecedented(self, edges: list[int]) -> bool:
        """One value is no level, unless it is the latest and nothing before it strayed nearly as far."""
        start, last = edges[-2], len(self._z) - 1
        if last - start < 2 or not _matters(
            median(self._values[start:last]), self._values[last], self._threshold
        ):
            return False
        parts = [self._z[begin:end] for begin, end in pairwise([*edges[:-1], last])]
        precedent = max(float(np.abs(part - _middle(part)).max()) for part in parts)
        far = abs(self._z[last] - _middle(parts[-1])) > _BEYOND_PRECEDENT * precedent
        return bool(far) and self.differ(start, last, last + 1, tries=last)

    def place(self, start: int, at: int, end: int) -> tuple[int, int, int]:
        """The 2.5th, 50th and 97.5th percentiles of where the shift is, given the levels on each side."""
        z = self._z[start:end]
        old, new = _middle(self._z[start:at]), _middle(self._z[at:end])
        cost = np.cumsum(_loss(z - old) - _loss(z - new))[:-1]
        chance = np.cumsum(np.exp(cost.min() - cost))
        found = start + 1 + np.searchsorted(chance, chance[-1] * np.array([0.025, 0.5, 0.975]))
        return int(found[0]), int(found[1]), int(found[2])
