"""Any result as one CSV table. Numbers are bare, text is quoted, and no text can act as a formula."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from ...model.base import Result, Value, as_text
from ...model.comparisons import CompareResult
from ...model.ranks import RanksResult
from ...model.run import Metric, RunResult
from ...model.searches import SearchResult
from ...model.sweeps import SweepResult
from ...text.terminal import visible
from ..kinds.searches import trials

Row = dict[str, Value | None]
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|\t")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def _fields(record: object, *names: str) -> Row:
    return {name: getattr(record, name) for name in names}


def _row(params: Mapping[str, Value], fields: Row, metrics: Iterable[Metric] = ()) -> Row:
    """Parameters, fixed columns, then metrics. The user's names give way to the fixed ones."""
    row: Row = {f"param {name}" if name in fields else name: value for name, value in params.items()}
    row |= fields
    readings = defaultdict(list)
    for metric in metrics:
        name = "/".join(filter(None, [metric.phase, metric.name])) + (
            f" ({metric.unit})" if metric.unit else ""
        )
        readings[f"metric {name}" if name in row else name].append(metric.value)
    return row | {name: median(values) for name, values in readings.items()}


def _rows(result: Result) -> list[Row]:
    names: tuple[str, ...]
    match result:
        case RunResult():
            fields = _fields(result, "outcome", "duration_s", "exit_code", "summary")
            return [
                _row(
                    result.params,
                    {**fields, "cause": result.cause.kind if result.cause else None},
                    result.metrics,
                )
            ]
        case SweepResult():
            names = (
                "repeat",
                "outcome",
                "cause",
                "duration_s",
                "host",
                "job",
                "scheduler",
                "folder",
                "summary",
            )
            return [_row(trial.params, _fields(trial, *names), trial.metrics) for trial in result.trials]
        case SearchResult():
            names = ("number", "purpose", "outcome", "judgement", "duration_s", "phase", "folder", "summary")
            return [_row(trial.params, _fields(trial, *names)) for trial in trials(result)]
        case CompareResult():
            return _compared(result)
        case RanksResult():
            names = ("rank", "host", "outcome", "duration_s", "folder", "summary")
            return [{**_fields(r, *names), "cause": r.cause.kind if r.cause else None} for r in result.ranks]
    raise TypeError(result.kind)


def _compared(comparison: CompareResult) -> list[Row]:
    shared = ("side", "verdict", "old_runs", "new_runs", "more_runs")
    names = ("metric", "phase", "unit", "old", "new", "ratio", "low", "high", *shared, "note")
    rows = [_row(change.params, _fields(change, *names)) for change in comparison.changes]
    for rate in comparison.rates:
        fields: Row = dict.fromkeys(names) | _fields(rate, *shared, "p_value")
        fields["metric"] = f"{rate.fault} rate"
        fields["old"], fields["new"] = rate.old_faults / rate.old_runs, rate.new_faults / rate.new_runs
        rows.append(_row(rate.params, fields))
    return rows


def _cell(value: Value | None) -> str | float | None:
    if value is None or (isinstance(value, int | float) and not isinstance(value, bool)):
        return value
    text = visible(as_text(value))
    # Quotes do not stop a spreadsheet from evaluating a cell; a leading apostrophe does.
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def render(result: Result) -> str:
    rows = _rows(result)
    columns: Sequence[str] = list({name: None for row in rows for name in row})
    table = io.StringIO()
    writer = csv.writer(table, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
    return table.getvalue()
