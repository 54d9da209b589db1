"""What passes and failures so far say about a threshold, and which value would say most next.

Five accounts of the data compete, each with unknown rates: a threshold; a boundary that moves from run
to run; a constant chance per run; a constant chance per iteration; and scattered values that always fail.
Between two values that were tried, every threshold explains the data equally well. So the posterior is
kept per such cell, and a range of 2**60 costs no more than one of 100.
"""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...model.searches import BisectAnswer
from .scale import Tally

Array = NDArray[np.float64]
CONFIDENCE = 0.95
# Any run of luck looks like some threshold, so the search goes on until "none" is far less likely than 5%.
_DOUBT = 0.01

_PRIOR: dict[BisectAnswer, float] = {
    "threshold": 0.7,
    "gradual": 0.04,
    "chance": 0.07,
    "chance-per-iteration": 0.12,
    "scattered": 0.07,
}
# The chance of the fault from the threshold up, and below it; each with its prior weight.
_ABOVE = {1.0: 0.4, 0.9: 0.08, 0.7: 0.12, 0.5: 0.2, 0.35: 0.12, 0.2: 0.06, 0.1: 0.02}
_BELOW = {0.0: 0.95, 0.03: 0.035, 0.15: 0.015}
_PAIRS = [(p, e, _ABOVE[p] * _BELOW[e]) for p, e in itertools.product(_ABOVE, _BELOW) if p > 4 * e]
_P, _E, _PAIR_WEIGHT = (np.array(column) for column in zip(*_PAIRS, strict=True))
_RATES = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 1.0])
_SHARPNESS = np.array([8.0, 32.0, 128.0, 1024.0])  # of a moving boundary: its place over its width
_MEASURED_SHARPNESS = np.array([2.0, 4.0, 8.0, 32.0, 128.0])  # a noisy figure crosses a bound slowly
_MEASURED_PRIOR = _PRIOR | {"gradual": 0.2, "chance-per-iteration": 0.04}
_ROUND_SHARE = 0.3  # of the prior lies close to powers of two, where counters and buffers give out


class Bracket(NamedTuple):
    last_good: int
    first_bad: int
    probability: float


class Belief:
    """`tallies` must hold a failure. `counts` is False where positions only number ordered choices.

    With `measured`, a failure is a figure beyond a bound.
    """

    def __init__(
        self, tallies: Mapping[int, Tally], low: int, high: int, counts: bool = True, measured: bool = False
    ) -> None:
        prior, self._sharpness = (_MEASURED_PRIOR, _MEASURED_SHARPNESS) if measured else (_PRIOR, _SHARPNESS)
        self.tallies, self.low, self.high, self.counts = tallies, low, high, counts
        self.tried = sorted(tallies)
        self._doubt = _DOUBT if counts else 1 - CONFIDENCE
        self._shift = max(0, 1 - low)  # the models need positive counts
        edges = sorted({low, *self.tried, high})
        self.cells = list(itertools.pairwise(edges))  # the first bad value is above one end, up to the other
        self._n = self._positive(self.tried)
        self._passes, self._failures = np.array([tallies[x] for x in self.tried], dtype=float).T
        mass = np.array([self._mass(*cell) for cell in self.cells])
        mass = (mass / (mass.sum() or 1))[:, None]

        self._centres = self._positive(a + (b - a) / 2 for a, b in self.cells)[:, None]
        self._per_iteration = 2.0 ** -np.arange(-1, math.log2(high + self._shift) + 3, 0.5)
        wide_enough = (self._centres >= self._sharpness) & counts
        logs: dict[BisectAnswer, Array] = {
            "threshold": _log(mass * _PAIR_WEIGHT) + self._threshold_fit(),
            "gradual": _log(mass * wide_enough / len(self._sharpness)) + self._fit(self._gradual(self._n)),
            "chance": self._fit(_RATES[:, None]) - math.log(len(_RATES)),
            "chance-per-iteration": self._fit(self._iterated(self._n))
            + _log(counts / len(self._per_iteration)),
            "scattered": self._scattered_fit() + _log((1 if counts else 0.2) / len(_RATES)),
        }
        top = max(log.max(initial=-np.inf) for log in logs.values())
        weights = {name: np.exp(log - top) * prior[name] for name, log in logs.items()}
        total = sum(weight.sum() for weight in weights.values())
        self._weights = {name: weight / total for name, weight in weights.items()}
        self.accounts = {name: float(weight.sum()) for name, weight in self._weights.items()}

    @property
    def no_threshold(self) -> float:
        return 1 - self.accounts["threshold"] - self.accounts["gradual"]

    @property
    def bracket(self) -> tuple[int, int] | None:
        """The largest pass and the smallest failure, while every pass lies below every failure."""
        good = max((x for x in self.tried if self.tallies[x].passes), default=None)
        bad = min(x for x in self.tried if self.tallies[x].failures)
        return (good, bad) if good is not None and good < bad else None

    def likeliest(self) -> Bracket | None:
        by_cell = self._weights["threshold"].sum(axis=1)
        return Bracket(*self.cells[int(by_cell.argmax())], float(by_cell.max())) if self.cells else None

    def interval(self) -> Bracket:
        """The cells around the likeliest that hold 95% of the belief in a boundary of either kind."""
        by_cell = self._weights["threshold"].sum(axis=1) + self._weights["gradual"].sum(axis=1)
        first = last = int(by_cell.argmax())
        while by_cell[first : last + 1].sum() < CONFIDENCE * by_cell.sum():
            if by_cell[:first].sum() > by_cell[last + 1 :].sum():
                first -= 1
            else:
                last += 1
        return Bracket(self.cells[first][0], self.cells[last][1], float(by_cell[first : last + 1].sum()))

    def within(self, last_good: int, first_bad: int) -> float:
        """The probability of a boundary, of either kind, between two values that were tried."""
        by_cell = self._weights["threshold"].sum(axis=1) + self._weights["gradual"].sum(axis=1)
        return float(by_cell[[last_good <= a and b <= first_bad for a, b in self.cells]].sum())

    def next_value(self, skipped: Collection[int], cost: Callable[[int, float], float]) -> int | None:
        """The value that teaches most for its `cost(value, chance of failing)`. None once it is settled."""
        best = self.likeliest()
        if self.no_threshold >= CONFIDENCE and not self._open(skipped):
            return None
        exact = best and best.probability >= CONFIDENCE and not self._inside(best[:2], skipped)
        if (exact or self.accounts["gradual"] >= CONFIDENCE) and self.no_threshold < self._doubt:
            return None
        candidates = sorted(self._candidates(skipped))
        gain, chance = self._information(candidates)
        if gain.max(initial=0) < 1e-4 and not self._open(skipped):
            return None  # what is left to know lies in values that cannot be tested
        return max(zip(candidates, gain, chance, strict=True), key=lambda c: c[1] / cost(c[0], c[2]))[0]

    def _open(self, skipped: Collection[int]) -> list[int]:
        return self._inside(self.bracket, skipped) if self.bracket else []

    def _candidates(self, skipped: Collection[int]) -> set[int]:
        if self.bracket and (inside := self._open(skipped)):
            # Nothing contradicts a plain threshold yet: close in on it, which bounds the number of trials.
            return {*inside, *self.bracket}
        by_cell = self._weights["threshold"].sum(axis=1) + self._weights["gradual"].sum(axis=1)
        found = set(self.tried)
        for index in by_cell.argsort()[-4:]:
            found.update(self._inside(self.cells[index], skipped))
        # Only values never tried tell scattered failures from a threshold.
        centre = self.cells[by_cell.argmax()][1] if self.cells else self.low
        for step in (1, -1):
            fresh = (x for x in itertools.count(centre, step) if x not in self.tallies and x not in skipped)
            found.add(next(fresh))
        found.update((centre * 5 // 4 + 1, centre * 2 + 1, centre * 4 - 1))
        return {x for x in found if self.low <= x <= self.high and x not in skipped}

    def _inside(self, cell: tuple[int, int], skipped: Collection[int]) -> list[int]:
        """Where to split a cell: at its middle, and a little to the cheap side."""
        holes = sorted(x for x in skipped if cell[0] < x < cell[1])
        parts = list(itertools.pairwise([cell[0], *holes, cell[1]]))
        if len(holes) > 5 and cell[1] - cell[0] > 16:
            parts = [parts[0], parts[-1]]  # a whole stretch cannot be tested: find only its ends
        a, b = max(parts, key=lambda part: part[1] - part[0])
        return [self._quantile(a, b, share) for share in (0.42, 0.5)] if b - a > 1 else []

    def _quantile(self, a: int, b: int, share: float) -> int:
        wanted, low, high = share * self._mass(a, b), a + 1, b - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self._mass(a, middle) < wanted else (low, middle)
        nearer = low - 1 > a and wanted - self._mass(a, low - 1) < self._mass(a, low) - wanted
        return low - 1 if nearer else low

    def _mass(self, a: int, b: int) -> float:
        """The prior weight of a threshold above `a` and up to `b`: every octave has the same."""
        if not self.counts:
            return b - a
        a, b = a + self._shift, b + self._shift
        near_round = b.bit_length() - a.bit_length() + (_within_octave(b) - _within_octave(a))
        return (1 - _ROUND_SHARE) * math.log1p((b - a) / a) / math.log(2) + _ROUND_SHARE * max(
            0.0, near_round
        )

    def _information(self, values: list[int]) -> tuple[Array, Array]:
        """For each value: what its outcome would say about the answer, in nats, and its chance of failing."""
        n, weights = self._positive(values), self._weights
        cell = weights["threshold"].sum(axis=1)[:, None]
        # The share of each cell's thresholds that a value is at or above.
        reached = np.array(
            [
                [1.0 if x >= b else 0.0 if x <= a else self._mass(a, x) / self._mass(a, b) for x in values]
                for a, b in self.cells
            ]
        ).reshape(len(self.cells), len(values))
        known = [float(self.tallies[x].failures > 0) if x in self.tallies else np.nan for x in values]
        scattered = np.where(
            np.isnan(known), weights["scattered"] @ _RATES, np.multiply(known, weights["scattered"].sum())
        )
        none = weights["chance"] @ _RATES + weights["chance-per-iteration"] @ self._iterated(n) + scattered
        # Each answer's probability, and the probability of that answer and a failure together.
        answers = [
            (cell * reached, (weights["threshold"] @ _P)[:, None] * reached),
            (cell * (1 - reached), (weights["threshold"] @ _E)[:, None] * (1 - reached)),
            (
                weights["gradual"].sum(axis=1)[:, None],
                (weights["gradual"][:, :, None] * self._gradual(n)).sum(axis=1),
            ),
            (np.array([[max(self.no_threshold, 0.0)]]), none[None, :]),
        ]
        chance = sum((failing.sum(axis=0) for _, failing in answers), np.zeros(len(values)))
        left = sum(
            (weight * _entropy(failing / (weight + 1e-300))).sum(axis=0) for weight, failing in answers
        )
        return _entropy(chance) - left, chance

    def _positive(self, values: Iterable[float]) -> Array:
        return np.array([float(x + self._shift) for x in values])

    def _fit(self, chance: Array) -> Array:
        """The log-likelihood of chances of failing, whose last axis runs over the values tried."""
        return np.asarray((self._failures * _log(chance) + self._passes * _log(1 - chance)).sum(axis=-1))

    def _threshold_fit(self) -> Array:
        below = np.array([sum(x <= a for x in self.tried) for a, _ in self.cells], dtype=int)
        passes, failures = (
            np.append(0, np.cumsum(row))[below, None] for row in (self._passes, self._failures)
        )
        above = (self._failures.sum() - failures) * _log(_P) + (self._passes.sum() - passes) * _log(1 - _P)
        return np.asarray(above + failures * _log(_E) + passes * _log(1 - _E))

    def _scattered_fit(self) -> Array:
        bad, good = int((self._failures > 0).sum()), int((self._passes > 0).sum())
        # Bad values that fill the top of the range, with none below, are not scattered.
        in_order = self.bracket is not None and bad > self.high - self.bracket[1]
        possible = bad + good == len(self.tried) and not in_order
        prior = np.where(_RATES < 0.9, float(possible), 0.0)
        return np.asarray(bad * _log(_RATES) + good * _log(1 - _RATES) + _log(prior))

    def _gradual(self, n: Array) -> Array:
        steepness = self._sharpness[None, :, None] * np.log(n / self._centres)[:, None, :]
        return np.asarray(1 / (1 + np.exp(np.clip(-steepness, -30, 30))))

    def _iterated(self, n: Array) -> Array:
        return np.asarray(-np.expm1(-self._per_iteration[:, None] * n))


def _within_octave(n: int) -> float:
    """From 0 to 1 between two powers of two, rising with the logarithm of the distance to the nearer."""
    start = 1 << n.bit_length() - 1
    rise = math.log1p(min(n - start, 2 * start - n)) / math.log1p(start / 2) / 2
    return rise if n - start <= start / 2 else 1 - rise


def _log(value: Array | float) -> Array:
    return np.asarray(np.log(np.maximum(value, 1e-300)))


def _entropy(chance: Array) -> Array:
    return -chance * _log(chance) - (1 - chance) * _log(1 - chance)
