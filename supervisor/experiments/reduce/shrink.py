"""Finds a small part of a list that still has an effect. It need not be monotone."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

from ...model.searches import Purpose
from ...runner.trials.request import Attempt

T = TypeVar("T")


def shrink(items: Sequence[T], effective: Callable[[tuple[T, ...]], bool]) -> tuple[T, ...]:
    """A part from which no single item can be dropped, in about log2(n) + 1 tests for each item kept.

    All of `items` must be effective. The shortest effective prefix ends in an item that matters.
    """
    kept: tuple[T, ...] = ()
    rest = tuple(items)
    while rest and not effective(kept):
        low, high = 0, len(rest)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if effective(rest[:middle] + kept) else (middle, high)
        kept, rest = (rest[high - 1], *kept), rest[: high - 1]
    # Where one item undoes another, a prefix can mislead.
    while smaller := next((part for part in _without_one(kept) if effective(part)), None):
        kept = smaller
    return kept


def _without_one(items: tuple[T, ...]) -> Iterator[tuple[T, ...]]:
    return (items[:index] + items[index + 1 :] for index in range(len(items)))


def subsets(items: Sequence[T]) -> Iterator[tuple[T, ...]]:
    """Smallest first, each in the order given."""
    return (part for size in range(len(items) + 1) for part in itertools.combinations(items, size))


class Oracle(Generic[T]):
    """Remembers trials of lists, and repeats a pass as often as the fault's unreliability demands."""

    def __init__(self, run: Callable[[tuple[T, ...], Purpose], Attempt]) -> None:
        self._run = run
        self.tried: dict[tuple[T, ...], list[Attempt]] = {}

    def again(self, items: tuple[T, ...], purpose: Purpose = "confirmation") -> Attempt:
        attempt = self._run(items, purpose)
        self.tried.setdefault(items, []).append(attempt)
        return attempt

    def shows(self, items: tuple[T, ...]) -> bool:
        if items not in self.tried:
            self.again(items, "search")
        while self._all_passed(items) and len(self.tried[items]) < self.passes_needed:
            self.again(items)
        return self._showed(items)

    def smallest_shown(self) -> tuple[T, ...] | None:
        return min(filter(self._showed, self.tried), key=len, default=None)

    def passes(self, items: tuple[T, ...]) -> bool:
        return not self.shows(items) and self._all_passed(items)

    def confirm(self, items: tuple[T, ...], runs: int) -> None:
        while len(self.tried.get(items, ())) < runs:
            self.again(items)

    @property
    def attempts(self) -> list[Attempt]:
        return sorted((one for runs in self.tried.values() for one in runs), key=lambda one: one.number)

    @property
    def passes_needed(self) -> int:
        """So that a list with the fault is cleared by luck less than 1 time in 50."""
        faulty = [runs for items, runs in self.tried.items() if self._showed(items)]
        missed = sum(one.judgement == "passed" for runs in faulty for one in runs)
        if not missed:
            return 1
        # The run that first showed the fault for a list was chosen for doing so, and does not count.
        miss_rate = (missed + 1) / (sum(len(runs) - 1 for runs in faulty) + 2)
        return min(12, max(3, math.ceil(math.log(0.02) / math.log(miss_rate))))

    def _showed(self, items: tuple[T, ...]) -> bool:
        return any(attempt.judgement == "reproduced" for attempt in self.tried[items])

    def _all_passed(self, items: tuple[T, ...]) -> bool:
        return all(attempt.judgement == "passed" for attempt in self.tried[items])
