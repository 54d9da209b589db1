"""Keeps an even sample of the readings that a run has no room for, so that its end counts like its start."""

import random
from collections.abc import Iterator

from msgspec.structs import replace

from ...model.run import Metric

MOST_KINDS = 2000  # names, phases and units that are sampled apart; further ones go under their rule's name
MOST_SAMPLES = 2000  # over all of them

Kind = tuple[str, str | None, str | None]
"""A name, a phase and a unit."""


class Sample:
    """One reading from each stretch of a metric's readings. Stretches double as they grow too many."""

    __slots__ = ("_due", "_picks", "_random", "_stride", "count", "high", "last", "like", "low")

    def __init__(self, like: Metric) -> None:
        self.like = like
        self.count = 0
        self.low = self.high = self.last = (like.value, like.at_s)
        self._picks: list[tuple[float, float]] = []
        self._stride = 1
        self._due = 0  # the count at which the next is picked
        # Every nth reading would be the same size each time, if the program goes round n sizes.
        self._random = random.Random(0)

    def add(self, value: float, at_s: float, kinds: int) -> None:
        self.last = reading = (value, at_s)
        if value < self.low[0]:
            self.low = reading
        elif value > self.high[0]:
            self.high = reading
        if self.count == self._due:
            self._pick(reading, MOST_SAMPLES // kinds)
        self.count += 1

    def _pick(self, reading: tuple[float, float], room: int) -> None:
        picks = self._picks
        picks.append(reading)
        while len(picks) > room and len(picks) % 2 == 0:
            picks[:] = [picks[at + self._random.randrange(2)] for at in range(0, len(picks), 2)]
            self._stride *= 2
        self._due = len(picks) * self._stride + self._random.randrange(self._stride)

    def metrics(self, room: int) -> Iterator[Metric]:
        """The sample, in order; then the lowest, the highest and the last, which stand for nothing more."""
        picks = self._picks[:: -(-len(self._picks) // max(1, room))]
        for index, (value, at_s) in enumerate(picks):
            weight = self.count * (index + 1) // len(picks) - self.count * index // len(picks)
            yield replace(self.like, value=value, at_s=at_s, weight=weight)
        if len(picks) < self.count:
            for value, at_s in reversed(dict.fromkeys((self.last, self.high, self.low))):
                yield replace(self.like, value=value, at_s=at_s, weight=0)
