"""Lays out measured values: a plot of each in its order, or bars for figures that share a unit."""

import math
from collections.abc import Iterable, Sequence

from ...model.base import Frozen
from ..words import clip, number
from .axes import Scale, Tick

MAX_TITLED = 200  # dots of one plot that say what they are under the pointer


class Reading(Frozen, frozen=True, gc=False):
    at: float
    value: float
    name: str = ""


class Level(Frozen, frozen=True):
    """A line through some of the readings, with a band of so much above and below."""

    start: float
    end: float
    value: float
    spread: float = 0.0


class Marker(Frozen, frozen=True):
    at: float
    label: str
    tone: str = "plain"


class Plot(Frozen, frozen=True, kw_only=True):
    """Paths are in a box 100 wide and 100 high."""

    title: str
    caption: str  # says in words what the picture shows
    up: list[Tick]
    across: list[Tick]
    dots: list[tuple[str, str]]  # a path, and its title
    crowded: bool
    levels: str
    band: str
    markers: list[Marker]  # upright lines
    gaps: str  # where a run gave no value


class Bars(Frozen, frozen=True):
    title: str
    caption: str
    rows: list[tuple[str, str, float]]  # a name, its figure, and the bar's length


def plot(
    title: str,
    caption: str,
    readings: Sequence[Reading],
    across: Sequence[tuple[float, str]],
    *,
    levels: Sequence[Level] = (),
    markers: Sequence[Marker] = (),
    gaps: Sequence[float] = (),
) -> Plot:
    """Everything is placed by the readings' own `at`, in which neighbours are about 1 apart."""
    places = [*(reading.at for reading in readings), *gaps, *(at for at, _ in across)]
    x = Scale(min(places) - 0.5, max(places) + 0.5)
    y = _around([reading.value for reading in readings])
    # Of the dots that would hide one another, one is drawn.
    left, stretch = x.low, 100 / (x.high - x.low)
    dots = {f"M{(r.at - left) * stretch:.1f} {100 - y(r.value):.0f}h0": r for r in readings}
    titled = len(dots) <= MAX_TITLED and all(reading.name for reading in readings)
    return Plot(
        title=clip(title, 200),
        caption=caption,
        up=[Tick(y(mark), brief(mark)) for mark in y.marks(4)],
        across=[Tick(x(at), clip(label, 24)) for at, label in across],
        dots=[(path, f"{clip(r.name, 120)}: {number(r.value)}") for path, r in dots.items()]
        if titled
        else [("".join(dots), "")],
        crowded=len(dots) > 80,
        levels="".join(f"M{x(one.start):g} {100 - y(one.value):.1f}H{x(one.end):g}" for one in levels),
        band="".join(
            f"M{x(one.start):g} {100 - y(one.value - one.spread):.1f}H{x(one.end):g}"
            f"V{100 - y(one.value + one.spread):.1f}H{x(one.start):g}z"
            for one in levels
            if one.spread
        ),
        markers=[Marker(x(marker.at), marker.label, marker.tone) for marker in markers],
        gaps="".join(dict.fromkeys(f"M{x(at):.1f} 100v-7" for at in gaps)),
    )


def numbered(count: int, word: str) -> list[tuple[float, str]]:
    """Ticks for readings that are numbered from 1."""
    marks = {1, *(int(mark) for mark in Scale(0, count).marks(4) if mark > count / 5)}
    return [(mark, f"{word} 1" if mark == 1 else f"{mark:,}") for mark in sorted(marks - {0})]


def bars(title: str, caption: str, figures: Iterable[tuple[str, float]]) -> Bars:
    rows = list(figures)
    x = Scale(0, max(abs(value) for _, value in rows) or 1)
    return Bars(clip(title, 200), caption, [(clip(n, 120), number(v), x(abs(v))) for n, v in rows])


def brief(value: float) -> str:
    for size, letter in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e15:
            return f"{value / size:g}{letter}"
    return number(value)


def _around(values: Sequence[float]) -> Scale:
    """At least a tenth of the level high, so that steady figures look steady."""
    low, high = max(min(values), -1e300), min(max(values), 1e300)
    if low > 1e-300 and high / low > 100:
        return Scale(low / 1.6, high * 1.6, log=True)
    room = max((high - low) * 0.12, (max(abs(low), abs(high)) * 0.1 - (high - low)) / 2) or 1
    return Scale(max(low - room, 0 if low >= 0 else -math.inf), high + room)
