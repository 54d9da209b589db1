"""Any result as one CSV table. Numbers are bare, text is quoted, and no text can act as a formula."""

import csv
import io
import re
from collections.abc import Sequence

from ...model.base import Result, Value, as_text
from ...text.terminal import visible
from ..kinds import view_of

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|\t")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def _cell(value: Value | None) -> str | float | None:
    if value is None or (isinstance(value, int | float) and not isinstance(value, bool)):
        return value
    text = visible(as_text(value))
    # Quotes do not stop a spreadsheet from evaluating a cell; a leading apostrophe does.
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def render(result: Result) -> str:
    rows = view_of(result).csv_rows(result)
    columns: Sequence[str] = list({name: None for row in rows for name in row})
    table = io.StringIO()
    writer = csv.writer(table, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
    return table.getvalue()
