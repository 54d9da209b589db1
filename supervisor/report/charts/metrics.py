"""Chooses the pictures for one run's metrics."""

from collections.abc import Sequence

from ...model.run import Metric
from ..words import metric_name, number
from .values import Bars, Plot, Reading, bars, numbered, plot

MAX_PICTURES = 24
MAX_BARS = 40


def pictures(metrics: Sequence[Metric]) -> tuple[list[Plot], list[Bars]]:
    """A plot for each metric that was read several times, and bars for the rest, by phase and unit."""
    readings: dict[tuple[str | None, str, str | None], list[Metric]] = {}
    for metric in metrics:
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


def unit_and_sense(unit: str | None, better: str | None) -> str:
    return ", ".join(filter(None, (unit, better and f"{better} is better")))


def _in_order(found: Sequence[Metric]) -> Plot:
    first, values = found[0], [metric.value for metric in found]
    extent = f"{len(found):,} readings from {number(min(values))} to {number(max(values))}"
    return plot(
        metric_name(first.name, first.phase),
        f"{extent} {unit_and_sense(first.unit, first.better)}",
        [Reading(at, value, f"reading {at}") for at, value in enumerate(values, 1)],
        numbered(len(found), "reading"),
    )


def _side_by_side(phase: str | None, unit: str | None, found: Sequence[Metric]) -> Bars:
    senses = {metric.better for metric in found}
    return bars(
        phase or "",
        unit_and_sense(unit, senses.pop() if len(senses) == 1 else None),
        [(metric_name(m.name, None if phase else m.phase), m.value) for m in found[:MAX_BARS]],
    )
