"""Chooses the pictures for one run's metrics."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from ...model.run import Metric
from ..words import metric_name, number
from .values import Bars, Level, Plot, Reading, bars, numbered, plot

if TYPE_CHECKING:  # A plain run imports no search.
    from ...model.searches import Repeated

MAX_PICTURES = 24
MAX_BARS = 40


def pictures(metrics: Sequence[Metric]) -> tuple[list[Plot], list[Bars]]:
    """A plot for each metric that was read several times, and bars for the rest, by phase and unit."""
    readings: dict[tuple[str | None, str, str | None], list[Metric]] = {}
    for metric in sorted(metrics, key=lambda metric: metric.at_s):
        readings.setdefault((metric.phase, metric.name, metric.unit), []).append(metric)
    plots = [_in_order(found) for found in [r for r in readings.values() if len(r) > 1][:MAX_PICTURES]]
    by_phase: dict[tuple[str | None, str | None], list[Metric]] = {}
    for (phase, _, unit), found in readings.items():
        if len(found) == 1:
            by_phase.setdefault((phase, unit), []).append(found[0])
    # A figure that is alone in its phase stands beside the other such figures in its unit.
    groups: dict[tuple[str | None, str | None], list[Metric]] = {}
    for (phase, unit), found in by_phase.items():
        groups.setdefault((phase if len(found) > 1 else None, unit), []).extend(found)
    return plots, [_side_by_side(*key, found) for key, found in list(groups.items())[:MAX_PICTURES]]


def spread_in_words(one: Repeated) -> str:
    unit = f" {one.unit}" if one.unit else ""
    if one.stdev is None:
        return f"{number(one.mean, 4)}{unit}, 1 run"
    extent = f"range {number(one.min, 4)} … {number(one.max, 4)}"
    return f"mean {number(one.mean, 4)} ± {number(one.stdev, 2)}{unit}, {extent}, {len(one.values):,} runs"


def by_run(one: Repeated) -> Plot:
    return plot(
        metric_name(one.title, one.phase),
        spread_in_words(one) + (f"; {one.better} is better" if one.better else ""),
        [Reading(at, value, f"passing run {at}") for at, value in enumerate(one.values, 1)],
        numbered(len(one.values), "run"),
        levels=[Level(0.5, len(one.values) + 0.5, one.mean, one.stdev or 0)],
    )


def unit_and_sense(unit: str | None, better: str | None) -> str:
    return ", ".join(filter(None, (unit, better and f"{better} is better")))


def _in_order(found: Sequence[Metric]) -> Plot:
    first, values = found[0], [metric.value for metric in found]
    places = list(accumulate(metric.weight for metric in found))  # Of very many, only a sample was kept.
    extent = f"{places[-1]:,} readings from {number(min(values))} to {number(max(values))}"
    labelled = first.label and found[-1].label and first.label != found[-1].label
    return plot(
        metric_name(first.name, first.phase),
        f"{extent} {unit_and_sense(first.unit, first.better)}",
        [Reading(at, m.value, m.label or f"reading {at}") for at, m in zip(places, found, strict=True)],
        [(places[at], found[at].label or "") for at in (0, -1)]
        if labelled
        else numbered(places[-1], "reading"),
    )


def _side_by_side(phase: str | None, unit: str | None, found: Sequence[Metric]) -> Bars:
    senses = {metric.better for metric in found}
    return bars(
        phase or "",
        unit_and_sense(unit, senses.pop() if len(senses) == 1 else None),
        [(metric_name(m.name, None if phase else m.phase), m.value) for m in found[:MAX_BARS]],
    )
