"""What `run` and `run --repeat` measured, for the terminal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..model.run import Metric
from ..report.charts.metrics import spread_in_words
from ..report.words import metric_name, number
from ..text.terminal import visible
from .terminal import write

if TYPE_CHECKING:
    from ..model.searches import Repeated

_MOST_LINES = 40
_MOST_VALUES = 20


def tell_metrics(metrics: Sequence[Metric]) -> None:
    readings: dict[tuple[str, str], list[Metric]] = defaultdict(list)
    for metric in metrics:
        readings[metric_name(metric.name, metric.phase), metric.unit or ""].append(metric)
    rows = []
    for (name, unit), found in readings.items():
        low, high = (number(pick(metric.value for metric in found)) for pick in (min, max))
        count = sum(metric.weight for metric in found)
        rows.append((name, f"{low} … {high} {unit} ({count:,} readings)" if found[1:] else f"{low} {unit}"))
    _table(rows[:_MOST_LINES], len(rows) - _MOST_LINES)


def tell_spreads(metrics: Sequence[Repeated]) -> None:
    shown, rows = metrics[: _MOST_LINES // 2], []
    for one in shown:
        values = " ".join(number(value, 4) for value in one.values[:_MOST_VALUES])
        rows.append((metric_name(one.title, one.phase), spread_in_words(one)))
        rows.append(("", f"each: {values}" + " …" * (len(one.values) > _MOST_VALUES)))
    _table(rows, len(metrics) - len(shown))


def _table(rows: Sequence[tuple[str, str]], omitted: int) -> None:
    width = min(max((len(name) for name, _ in rows), default=0), 40)
    lines = [f"{name:<{width}}  {text}".rstrip() for name, text in rows]
    lines += [f"and {omitted:,} more in the report"] * (omitted > 0)
    write("".join(f"  {visible(line)}\n" for line in lines))
