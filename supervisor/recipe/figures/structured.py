"""Picks values out of JSON and CSV, which may stand among other lines of output."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from ...model.base import as_text
from ...model.errors import RecipeError
from ...text.quantities import direction

if TYPE_CHECKING:
    from jsonpath import CompoundJSONPath, JSONPath, JSONPathMatch

DELIMITERS = ",;\t|"
_MOST_FALSE_STARTS = 200
_JSON_START = re.compile(r'^[ \t]*(?=\{\s*["}]|\[\s*(?:[{\["]|[-\d.eE+]+\s*(?:,|\]\s*$)))', re.MULTILINE)
_FIGURE_CELL = re.compile(rf'(?i)(?:^|[{DELIMITERS}])[ "]*[-+.]?(?:\d|nan|inf)')
_HEADER_UNIT = re.compile(r"(.*?)\s*[(\[]([^()\[\]]+)[)\]]")


class Field(NamedTuple):
    value: object  # as JSON has it, or a cell's text
    beside: Callable[[str], str | None]  # another field of the same record, by name
    unit: str | None = None  # from the column's header
    decimal_comma: bool = False  # its table has shown that it uses them


class MalformedError(ValueError):
    """What is wrong with the data, as the rest of a sentence."""


@lru_cache(maxsize=256)
def json_path(source: str) -> JSONPath | CompoundJSONPath:
    import jsonpath

    try:
        return jsonpath.compile(source)
    except (jsonpath.JSONPathError, RecursionError) as error:
        raise RecipeError(
            f"bad JSON path {source!r}: {str(error).splitlines()[0]}",
            hint="write it like jobs[*].read.iops, results[0].mean or latency['99.0']",
        ) from error


def documents(text: str) -> tuple[list[object], str | None]:
    """Every JSON object or list that begins a line, and what was wrong with the first that is broken."""
    decoder = json.JSONDecoder()
    found: list[object] = []
    problem, at, false_starts = None, 0, 0
    while false_starts < _MOST_FALSE_STARTS and (start := _JSON_START.search(text, at)):
        try:
            document, at = decoder.raw_decode(text, start.end())
            found.append(document)
        except json.JSONDecodeError as error:
            false_starts += 1
            at = max(error.pos, start.end() + 1)
            if text[start.end()] == "{" or "{" in text[start.end() : error.pos]:
                problem = problem or f"its JSON is broken at line {error.lineno}: {error.msg.lower()}"
        except (RecursionError, ValueError):
            return found, "its JSON is nested too deeply, or has too long a number"
    return found, problem


def json_fields(found: list[object], path: str) -> Iterator[Field]:
    import jsonpath

    try:
        for document in found:
            for match in json_path(path).finditer(document):  # type: ignore[arg-type]
                if match.obj is not None:
                    yield Field(match.obj, partial(_beside, match))
    except (jsonpath.JSONPathError, RecursionError) as error:
        raise MalformedError(f"the path {path} cannot be followed: {str(error).splitlines()[0]}") from error


def _beside(match: JSONPathMatch, name: str) -> str | None:
    """A field of the nearest object around the value that has it; or, for a number, that key of its path."""
    if re.fullmatch(r"-?\d+", name):
        at = int(name)
        return str(match.parts[at - (at > 0)]) if 0 < abs(at) <= len(match.parts) else None
    holder = match.parent
    while holder:
        value: object = holder.obj
        for key in [name] if isinstance(value, Mapping) and name in value else name.split("."):
            value = value.get(key) if isinstance(value, Mapping) else None
        if value is not None and not isinstance(value, Mapping):
            return as_text(value)
        holder = holder.parent
    return None


def cells(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)]
    try:
        return [
            cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        ]
    except csv.Error:
        return []


def csv_fields(text: str, column: str) -> Iterator[Field]:
    """A column's cells, in each table whose header names it. Lines that are not its rows are passed over."""
    wanted = _key(column)
    header: dict[str, int] = {}
    delimiter, width, unit, spaced, before = ",", 0, None, False, ""
    hint = max(re.findall(r"[^\W_]+", wanted), key=len, default="")
    commas = {
        each
        for each in DELIMITERS[1:]
        if re.search(rf'\{each} *"?-?[\d.]+,(?:\d\d?|\d{{4,}})\b(?![.,])', text)
    }
    for number, line in enumerate(_records(text), 1):
        if hint in line.casefold() and (found := _header(line, wanted)):
            delimiter, names = found
            spaced = ", " in line
            header, width = _columns(names), len(_trimmed(names))
            unit = match[2] if (match := _HEADER_UNIT.fullmatch(names[header[wanted]])) else None
        elif (
            not before.strip()
            and delimiter in line
            and not _FIGURE_CELL.search(line)
            and line.strip(DELIMITERS)
        ):
            header = {}  # another table's
        elif header and not line.startswith("#"):
            row = cells(line, delimiter)
            cell = _cell(row, header[wanted], width, f"row {number}")
            is_figure = cell[:1].isdigit()
            if not is_figure and direction(cell):  # a row of units
                unit = cell.strip("()[]")
            elif is_figure or (
                cell and not _is_units(row) and not (", " in line and not spaced and " " in cell)
            ):
                fields = {name: row[at] for name, at in header.items() if at < len(row)}
                yield Field(cell, partial(_in_row, fields), unit, delimiter in commas)
        before = line


def _cell(row: list[str], at: int, width: int, where: str) -> str:
    """The cell at this place; "" if it is blank, or the line is no row of the table."""
    if len(_trimmed(row)) > width:
        if width > 1 and all(re.fullmatch(r"[-\d.]*", cell) for cell in row[width - 1 :]):
            raise MalformedError(
                f"{where} has {len(row)} cells under a header of {width}; "
                "a number with a comma in it must be in quotes"
            )
        return ""
    is_row = len(row) >= width or (len(row) > at and _is_short_row(row, at))
    is_prose = width == 1 and re.search(r"[^\W\d]{4}|:", "".join(row))
    return row[at] if is_row and not is_prose and row[at].strip("-: ") else ""


def _is_units(row: list[str]) -> bool:
    return any(map(direction, row)) and not re.search(r"\d", "".join(row))


def _in_row(fields: Mapping[str, str], name: str) -> str | None:
    return fields.get(_key(name))


def _is_short_row(row: list[str], at: int) -> bool:
    """Some writers leave off the empty cells at the end."""
    return len(row) > 1 and bool(re.fullmatch(r"[-+\d.,eE]+", row[at]))


def _records(text: str) -> Iterator[str]:
    """Its lines, but for a break within quotes. A stray quote in a log line swallows nothing."""
    lines = text.splitlines()
    at = 0
    while at < len(lines):
        end = at + 1
        if lines[at].count('"') % 2 and re.search(rf'(?:^|[{DELIMITERS}])"[^"]*$', lines[at]):
            closing = next((n for n in range(end, min(at + 20, len(lines))) if '"' in lines[n]), None)
            if closing and re.match(rf'[^"]*"(?:[{DELIMITERS}]|$)', lines[closing]):
                end = closing + 1
        yield " ".join(lines[at:end])
        at = end


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((at + 1 for at, cell in enumerate(row) if cell), default=0)]


@lru_cache(maxsize=1024)
def _key(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


def _columns(names: list[str]) -> dict[str, int]:
    """A column "time (ms)" also answers to "time"."""
    short = {_key(match[1]): at for at, name in enumerate(names) if (match := _HEADER_UNIT.fullmatch(name))}
    return short | {_key(name): at for at, name in reversed(list(enumerate(names)))}


def _header(line: str, wanted: str) -> tuple[str, list[str]] | None:
    splits = ((delimiter, cells(line.lstrip("# "), delimiter)) for delimiter in DELIMITERS)
    fitting = [(delimiter, names) for delimiter, names in splits if wanted in _columns(names)]
    return max(fitting, key=lambda each: len(each[1]), default=None)
