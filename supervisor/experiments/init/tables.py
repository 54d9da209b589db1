"""Guesses the metrics in a table whose columns are lined up under a header."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...model.plan import MetricRule
from ...model.run import Better
from ...text.quantities import direction
from .clues import COLUMN, SPEED, VALUE, SeenMetric, better_for, is_aside, prefix_end, shape, title, unit_in

HEADER_LINES = 3
_NUMBER = r"[-+]?\d[\d.,]*(?:[eE][-+]?\d+)?[kKMGT]?"
_ANY_NUMBER = r"[-+]?\d\S*"


class Cell(NamedTuple):
    start: int
    end: int
    text: str
    is_number: bool
    unit: str | None = None  # printed in the cell


def row_of(line: str) -> list[Cell] | None:
    """A line's cells, if it looks like a row: a key, then mostly numbers."""
    found: list[Cell] = []
    for word in re.compile(r"\S+").finditer(line, prefix_end(line)):
        last = found[-1] if found else None
        close = last is not None and word.start() - last.end == 1
        is_number = bool(re.fullmatch(_NUMBER, word[0])) and word[0].count(".") < 2
        if last and close and last.is_number and not last.unit and _is_unit(word[0]):
            found[-1] = last._replace(end=word.end(), unit=word[0])
        elif last and close and len(found) == 1 and not (last.is_number or is_number):
            found[-1] = last._replace(end=word.end(), text=line[last.start : word.end()])
        else:
            found.append(Cell(*word.span(), word[0], is_number))
    while found and not found[-1].is_number:
        found.pop()
    numbers = sum(cell.is_number for cell in found[1:])
    if (
        not numbers
        or 2 * numbers < len(found) - 1
        or any(cell.text.endswith((":", "=", ",")) for cell in found)
    ):
        return None
    return found if re.search(r"\s\s|\t", line[found[0].start : found[-1].end]) else None


def table(above: Sequence[str], line: str, row: Sequence[Cell]) -> list[SeenMetric]:
    """The rates in a table, or failing those its times. `above` are the lines before its first row."""
    headers = _headers(above, row)
    columns: list[tuple[int, str, str | None, Better | None]] = []
    for at, (cell, header) in enumerate(zip(row, headers, strict=True)):
        unit = cell.unit or unit_in(header)
        if at and cell.is_number and not is_aside(header) and (better := better_for(header, unit)):
            columns.append((at, header, unit, better))
    rates = [column for column in columns if column[3] == "higher"]
    plain = [
        (at, headers[at], None, None)
        for at, cell in enumerate(row)
        if at and cell.is_number and "." in cell.text and not is_aside(headers[at])
    ]
    chosen = rates or columns or (plain[:1] if any(headers) else [])
    found = []
    for at, header, unit, way in chosen:
        what = title(header) or ("rate" if rates else "time" if columns else "result")
        name = f"{{row}} {what}" if chosen[1:] else "{row}"
        if re.fullmatch(r"[\d.:]+-[\d.:]+", row[0].text):  # a span of time
            name = "rate" if rates else what
        elif row[0].is_number:
            name = " ".join(f"{what} at {title(headers[0]).lower()} {{row}}".split())
        found.append(
            SeenMetric(
                MetricRule(name, _pattern(line, row, at), unit, way), line, rank=SPEED if way else COLUMN
            )
        )
    return found


def _is_unit(word: str) -> bool:
    return bool(direction(word)) and not re.search(r"[\d=]", word)


def _pattern(line: str, row: Sequence[Cell], wanted: int) -> str:
    key = r"\d\S*" if row[0].is_number else r"\S.*?" if " " in row[0].text else r"[^\s#]\S*"
    pieces = []
    for at, cell in enumerate(row[1:], 1):
        number = rf"{VALUE}\S*" if at == wanted else _ANY_NUMBER if cell.is_number else r"\S+"
        pieces.append(rf"\s+{number}" + (r" [^\s\d]+" if cell.unit else ""))
    text = "".join(pieces)
    text = re.sub(rf"({re.escape(chr(92) + 's+' + _ANY_NUMBER)})\1+", _counted, text)
    return rf"^{shape(line[: prefix_end(line)].rstrip())}\s*(?P<row>{key}){text}(?!\S)"


def _counted(repeated: re.Match[str]) -> str:
    return f"(?:{repeated[1]}){{{len(repeated[0]) // len(repeated[1])}}}"


def _headers(above: Sequence[str], row: Sequence[Cell]) -> list[str]:
    """The words that stand over each cell, in the lines that are laid out in columns."""
    headers: list[list[str]] = [[] for _ in row]
    laid_out = []
    for line in reversed([line for line in above if re.search(r"[^\W\d_]", line)][-HEADER_LINES:]):
        text = " " * (skip := prefix_end(line)) + re.sub(
            r"^\s*#", lambda lead: " " * len(lead[0]), line[skip:]
        )
        if not re.search(r"\S(?:\s\s|\t)\s*\S", text) or any(
            "." in cell.text for cell in row_of(line) or () if cell.is_number
        ):
            break
        laid_out.append(text)
    for text in reversed(laid_out):
        phrases = list(re.finditer(r"\S+(?: \S+)*", text))
        if len(phrases) == len(row):
            placed = [(at, phrase[0]) for at, phrase in enumerate(phrases)]
        else:
            placed = _by_position(list(re.finditer(r"\S+", text)), row)
        for at, words in placed:
            headers[at].append(words)
    return [" ".join(words) for words in headers]


def _by_position(words: Sequence[re.Match[str]], row: Sequence[Cell]) -> list[tuple[int, str]]:
    starts, ends = {word.start() for word in words}, {word.end() for word in words}
    flush_left = sum(cell.start in starts for cell in row[1:])
    flush_right = sum(cell.end in ends for cell in row[1:])
    if not (flush_left or flush_right):
        return []
    placed = []
    for word in words:
        if flush_left > flush_right or word.start() <= row[0].start:
            at = max((n for n, cell in enumerate(row) if cell.start <= word.start()), default=0)
        else:
            at = next((n for n, cell in enumerate(row) if cell.end >= word.end() - 1), -1)
        placed += [(at, word[0])] if at >= 0 else []
    return placed
