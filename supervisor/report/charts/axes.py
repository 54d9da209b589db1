"""Scales for the pictures. Positions are percentages, so they fit any width without scaling text."""

import math
from collections.abc import Sequence

from ...model.base import Frozen
from ...text.units import format_duration


class Tick(Frozen, frozen=True):
    at: float
    label: str


class Scale(Frozen, frozen=True):
    low: float
    high: float
    log: bool = False

    def __call__(self, value: float) -> float:
        if self.high <= self.low:
            return 50.0
        value = min(max(value, self.low), self.high)
        if self.log:
            return round(100 * math.log(value / self.low) / math.log(self.high / self.low), 2)
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def value_at(self, position: float) -> float:
        if self.log:
            return self.low * math.pow(self.high / self.low, position / 100)
        return self.low + (self.high - self.low) * position / 100

    def width(self, start: float, end: float) -> float:
        return round(self(end) - self(start), 2)

    def marks(self, most: int = 6) -> list[float]:
        """Round values within the scale."""
        if self.log:
            powers = range(math.floor(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)
            factors = (1,) if self.high / self.low > 100 else (1, 2, 5)
            marks = [
                m for power in powers for f in factors if self.low <= (m := f * 10.0**power) <= self.high
            ]
            return marks[:: math.ceil(len(marks) / most) or 1]
        return self._multiples(_round_step((self.high - self.low) / most))

    def time_ticks(self, most: int = 6) -> list[Tick]:
        least = (self.high - self.low) / most
        if self.log or least < 5:
            marks = self.marks(most)
        else:
            steps = (10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200)
            marks = self._multiples(next((s for s in steps if s >= least), 86400 * math.ceil(least / 86400)))
        brief = not self.log and self.high < 120
        return [Tick(self(s), f"{s:g} s" if brief else format_duration(s)) for s in marks]

    def _multiples(self, step: float) -> list[float]:
        return [
            round(i * step, 9) for i in range(math.ceil(self.low / step), int(self.high / step + 1e-9) + 1)
        ]


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least)) if least > 0 else 1.0
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def fitting(values: Sequence[float], log: bool = False) -> Scale:
    """A scale with room around the values: logarithmic if asked, or if they span more than two decades."""
    low, high = min(values), max(values)
    if low > 0 and (log or high / low > 100):
        return Scale(low / 1.6, high * 1.6, log=True)
    return Scale(min(low, 0), high + (abs(high) * 0.08 or 1))
