"""Guesses the metrics in JSON and CSV, from the names of their fields."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from msgspec.structs import replace

from ...model.plan import MetricRule
from ...recipe.figures.structured import DELIMITERS, cells, documents
from ...text.quantities import direction, seconds_per
from .clues import OTHER, SPEED, SeenMetric, better_for, is_aside, title, unit_in, words_of

_DEEPEST = 8
_NAMES = re.compile(r"(?i)\w*name|command|benchmark|test|kernel|function|label|case")
_SETTINGS = re.compile(r"(?i)(?:\w+[_ ])?(?:size|bytes|n|threads|ranks|batch)(?: ?\(.*\))?")
_AVERAGE = re.compile(r"(?i)mean|avg|average|median|value")
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(?:[eE][-+]?\d+)?")
_UNIT_KEYS = ("unit", "units", "time_unit")


def in_json(text: str) -> list[SeenMetric]:
    found: dict[str | None, SeenMetric] = {}
    every = documents(text)[0]
    for document in every:
        for seen in _walk(document, "", (), _key_of(document) if every[1:] else ""):
            found.setdefault(seen.rule.json, seen)
    return list(found.values())


def in_csv(lines: Sequence[str]) -> list[SeenMetric]:
    for header, first in pairwise(lines):
        delimiter = max(DELIMITERS, key=header.count)
        names, row = cells(header.lstrip("# "), delimiter), cells(first, delimiter)
        is_header = len(names) > 1 and names[0] and not any(re.search(r"^[-\d]|[:=]", name) for name in names)
        if is_header and len(row) == len(names) and any(map(_NUMBER.fullmatch, row)):
            record = {
                n: 0.5 if "." in cell and _NUMBER.fullmatch(cell) else 1 if _NUMBER.fullmatch(cell) else cell
                for n, cell in zip(names, row, strict=True)
            }
            guesses = [
                (name, _guess(name, record, _key_of(record))) for name in names if record[name] in (0.5, 1)
            ]
            return [_seen(replace(rule, csv=name), header) for name, rule in guesses if rule]
    return []


def _key_of(record: object) -> str:
    """The places in a metric's name for the fields that tell one record from the next."""
    if not isinstance(record, Mapping):
        return ""
    usable = {name: value for name, value in record.items() if not re.search("[{}]", name)}
    names = [name for name, value in usable.items() if isinstance(value, str) and _NAMES.fullmatch(name)]
    settings = [
        name for name, value in usable.items() if isinstance(value, int) and _SETTINGS.fullmatch(name)
    ]
    return " ".join([*(f"{{{name}}}" for name in names[:1]), *(f"{title(n)} {{{n}}}" for n in settings[:2])])


def _walk(node: object, path: str, keys: tuple[str, ...], key: str) -> Iterator[SeenMetric]:
    if path.count(".") + path.count("[") > _DEEPEST:
        return
    if isinstance(node, list):
        for item in node:
            if isinstance(item, Mapping):
                yield from _walk(item, f"{path or '$'}[*]", (), f"{key} {_key_of(item)}".strip())
    elif isinstance(node, Mapping):
        for name, value in node.items():
            step = f".{name}" if re.fullmatch(r"[A-Za-z_]\w*", name) else f"[{name!r}]"
            inner = (path + step).removeprefix(".")
            if is_aside(name):
                continue
            if isinstance(value, bool) or not isinstance(value, int | float):
                yield from _walk(value, inner, (*keys, name), key)
                continue
            label = " ".join([*keys[-1:], name]) if _AVERAGE.fullmatch(name) else name
            outer = keys[: -1 if label != name else None]
            if value and (rule := _guess(label, node, " ".join([key, *outer]))):
                yield _seen(replace(rule, json=inner), f"{name}: {value}")


def _seen(rule: MetricRule, line: str) -> SeenMetric:
    return SeenMetric(rule, line, rank=SPEED if rule.unit or rule.better else OTHER)


def _guess(label: str, record: Mapping[str, object], key: str) -> MetricRule | None:
    """A field as a metric, if it is a measure of speed or an average of something."""
    what = re.sub(r"(?i)[ _](?:mean|avg|average|value)$", "", label)
    unit = unit_in(what)
    better = better_for(what, unit)
    given = next((name for name in _UNIT_KEYS if direction(str(record.get(name)))), None)
    said_better = f"{what}_bytes" in record or (what != label and what in record)
    is_rough = not unit and better == "lower" and isinstance(record.get(label), int)
    if given and not unit and (_AVERAGE.fullmatch(what) or better == direction(str(record[given]))):
        unit, better = f"{{{given}}}", None
    elif not (better or _AVERAGE.fullmatch(what)) or is_aside(label) or said_better or is_rough:
        return None
    if unit and seconds_per(unit) and words_of(what).endswith(f" {unit}"):
        what = words_of(what).removesuffix(f" {unit}")
    return MetricRule(f"{key} {title(words_of(what))}".strip(), unit=unit, better=better)
