"""A result as the rows of a table, for CSV."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from ...model.base import Value
from ...model.run import Metric

Row = dict[str, Value | None]


def fields_of(record: object, *names: str) -> Row:
    return {name: getattr(record, name) for name in names}


def row_of(params: Mapping[str, Value], fields: Row, metrics: Iterable[Metric] = ()) -> Row:
    """Parameters, fixed columns, then metrics. The user's names give way to the fixed ones."""
    from statistics import median  # slow to import, and a plain run has no need of it

    row: Row = {f"param {name}" if name in fields else name: value for name, value in params.items()}
    row |= fields
    readings = defaultdict(list)
    for metric in metrics:
        name = "/".join(filter(None, [metric.phase, metric.name])) + (
            f" ({metric.unit})" if metric.unit else ""
        )
        readings[f"metric {name}" if name in row else name].append(metric.value)
    return row | {name: median(values) for name, values in readings.items()}
