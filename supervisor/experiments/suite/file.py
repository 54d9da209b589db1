"""Reads a suite file into targets."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...model.base import Value
from ...model.errors import RecipeError
from ...recipe.document import Items, Node, Place, Table, Text, read_document
from ...recipe.load import find
from ...recipe.shapes import Leaf, ListOf, MapOf, Raw, Record, split_words
from ...recipe.source_text import shareable
from ...runner.target import Target
from ...text.units import parse_duration


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 7):
        raise RecipeError(f'"{text}" is not a count', hint="write a whole number, such as 3")
    return int(text)


_TEXT, _COUNT = Leaf(templated=False), Leaf(_count, templated=False)
_DURATION = Leaf(parse_duration, templated=False)
_LIMITS = {
    "stall_after": (_DURATION, "silence that is examined"),
    "hang_after": (_DURATION, "time stuck that ends a run"),
    "timeout": (_DURATION, "the wall limit of a run"),
    "grace": (_DURATION, "time between TERM and KILL"),
    "end_on": (_TEXT, "proven or likely"),
}
_SHARED = {
    "repeat": (_COUNT, "the number of runs"),
    "warmup": (_COUNT, "uncounted runs before those"),
    **_LIMITS,
}
_CASE = Record(
    {
        "name": (_TEXT, "what the reports call it"),
        "recipe": (_TEXT, "a built-in recipe, or a file"),
        "command": (Raw(), "a program and its arguments"),
        "args": (Raw(), "further arguments"),
        "params": (MapOf(Raw()), "values of parameters"),
        "matrix": (MapOf(Raw()), "values to combine"),
        "exclude": (ListOf(MapOf(Raw())), "combinations to leave out"),
        "tags": (ListOf(_TEXT), "words to select it by"),
        **_SHARED,
    },
    required=("name",),
)
_SUITE = Record(
    {"name": (_TEXT, "the suite's"), "cases": (ListOf(_CASE), "a list of cases"), **_SHARED},
    required=("cases",),
)


class Entry(NamedTuple):
    """One item of `cases`. With a matrix it stands for several."""

    name: str
    place: Place
    target: Target
    matrix: dict[str, Value]
    exclude: list[dict[str, Value]]
    tags: tuple[str, ...]
    repeat: int
    warmup: int


def read_suite(path: Path, keywords: Mapping[str, Any]) -> tuple[str, list[Entry], dict[str, str]]:
    """Its name, entries, and the text of it and its recipes. The caller's `keywords` outrank its limits."""
    sources: dict[Path, bytes] = {}
    suite = _SUITE.read(read_document(path, sources=sources, what="suite"), "the suite", ())
    entries: dict[str, Entry] = {}
    for case in suite["cases"]:
        name = case["name"]
        if name in entries:
            raise name.place.error(f'a second case is named "{name}"', "give each its own name")
        with name.place.blamed():
            entries[name] = _entry(
                {key: suite[key] for key in _SHARED if key in suite} | case, path, keywords
            )
    if not entries:
        raise RecipeError(f"{path} has no cases", hint="add one, as in: - {name: peak, recipe: peak}")
    texts = {str(path): shareable(sources[path])}
    for entry in entries.values():
        texts |= entry.target.options.recipes
    return str(suite.get("name", path.stem)), list(entries.values()), texts


def _entry(case: dict[str, Any], path: Path, keywords: Mapping[str, Any]) -> Entry:
    if ("recipe" in case) == ("command" in case):
        raise RecipeError(f'the case "{case["name"]}" needs either a recipe or a command')
    source: str | list[str]
    if "recipe" in case:
        found, builtin = find(case["recipe"], path.parent)
        source = str(case["recipe"]) if builtin else os.path.join(os.curdir, found)
    elif source := list(_words(case["command"])):
        beside = os.path.join(path.parent, source[0])
        source[0] = (
            beside if "/" in source[0] and path.parent != Path() and os.path.exists(beside) else source[0]
        )
    given = {name: value for name, value in keywords.items() if value is not None}
    limits = {key: str(case[key]) for key in _LIMITS if key in case}
    args = list(_words(case.get("args", Items())))
    target = Target.of(source, _values(case.get("params", {})), args, **{**limits, **given})
    target.recipe.matrix = {}  # That is for sweep: a case has only the matrix that is written here.
    if not (repeat := int(case.get("repeat", 1))):
        raise RecipeError("repeat must be at least 1")
    return Entry(
        str(case["name"]),
        case["name"].place,
        target,
        _values(case.get("matrix", {})),
        [_values(each) for each in case.get("exclude", ())],
        tuple(map(str, case.get("tags", ()))),
        repeat,
        int(case.get("warmup", 0)),
    )


def _words(node: Text | Items) -> Iterator[str]:
    return (os.path.expanduser(str(word)) for word in (split_words(node) if isinstance(node, Text) else node))


def _values(table: Table | dict[Text, Node]) -> dict[str, Value]:
    return {str(name): [*map(str, v)] if isinstance(v, Items) else str(v) for name, v in table.items()}
