"""Parameters, and their values as people type them."""

import json
import math
import re
import shlex
from collections.abc import Iterable
from typing import Literal, Self

from msgspec.structs import replace

from ..model.base import Frozen, Scalar, Value, as_text
from ..model.errors import RecipeError

_NUMBER = re.compile(r"[+-]?(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?", re.ASCII)
SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def number(text: str) -> int | float | None:
    """The number that text spells, always in decimal. `1e8` is an integer."""
    if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text)):
        return None
    if text.lstrip("+-").replace("_", "").isdigit() and len(text) < 400:
        return int(text)
    return int(value) if "e" in text.lower() and value.is_integer() and abs(value) < 2**63 else value


def typed(text: str, numeric: bool = False) -> Scalar:
    """A number or a switch if that loses nothing. `010`, `3.10` and `no` stay as they were typed.

    So does `12345e7`, which may be a commit, unless it is known to be `numeric`.
    """
    if text in ("true", "false"):
        return text == "true"
    value = number(text)
    spelled_out = numeric and isinstance(value, int) and "e" in text.lower()
    return value if value is not None and (str(value) == text or spelled_out) else text


def json_list(text: str) -> list[str] | None:
    """The items of `["a", "b"]`, which is the one spelling of a list that can hold any text."""
    try:
        items = json.loads(text) if text.startswith("[") else None
    except (ValueError, RecursionError):
        return None
    return items if isinstance(items, list) and all(isinstance(item, str) for item in items) else None


def split_list(text: str) -> list[str]:
    """The items of `a,b`, `a b`, `[a, b]` or `["a", "b"]`. Among spaces, `-Wl,-z` keeps its comma."""
    text = text.strip()
    if (items := json_list(text)) is not None:
        return items
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1].strip()
    try:
        items = shlex.split(text) if re.search(r"\s", text) else text.split(",")
    except ValueError as error:
        raise RecipeError(f'cannot split "{text}" into a list: {str(error).lower()}') from error
    return [item.removesuffix(",") for item in items if item not in ("", ",")]


def suggestion(word: str, known: Iterable[str], noun: str) -> str:
    """The hint for a word that is not one of `known`."""
    import difflib

    names = list(known)
    folded = {name.casefold(): name for name in names}
    if close := difflib.get_close_matches(word.casefold(), folded, n=1):
        return f'did you mean "{folded[close[0]]}"?'
    return f"the {noun} are {', '.join(names)}" if names else f"there are no {noun}"


class Param(Frozen, frozen=True, kw_only=True):
    name: str
    default: Value | None = None  # None: it must be given. "": unset
    # count: a whole number. any: a bare command's, which takes whatever is given.
    type: Literal["text", "number", "count", "switch", "any"] = "any"
    is_list: bool = False
    min: int | float | None = None
    max: int | float | None = None
    choices: tuple[Scalar, ...] = ()  # for a list, the items that it may hold
    candidates: tuple[Scalar, ...] = ()  # items that a search may add to a list
    description: str = ""
    verbatim: bool = False  # its numbers are stored as text

    def among(self, values: Iterable[Value]) -> Self:
        """This parameter, storing these values alike: beside `1.10`, which is text, `1.9` is text too."""
        parsed = [] if self.is_list else [self.parse(value) for value in values]
        kinds = {isinstance(value, str) for value in parsed if value != ""}
        if len(kinds) < 2 or not any(isinstance(v, str) and re.search(r"\d\.\d", v) for v in parsed):
            return self
        default = None if self.default is None else as_text(self.default)
        return replace(self, verbatim=True, default=default, choices=tuple(map(as_text, self.choices)))

    def parse(self, given: Value) -> Value:
        """The checked value of `-p` text, or of a value that is already typed."""
        if self.is_list:
            items = given if isinstance(given, list | tuple) else split_list(as_text(given))
            return [self.parse_item(item) for item in items]
        if isinstance(given, list | tuple):
            if self.type == "any":
                return list(given)
            raise RecipeError(f'the parameter "{self.name}" takes one value, not a list')
        return given if given == "" == self.default else self.parse_item(given)

    def parse_item(self, given: Scalar) -> Scalar:
        value = self._checked(as_text(given))
        return as_text(value) if self.verbatim else value

    def _checked(self, text: str) -> Scalar:
        if self.choices:
            return self._choice(text)
        if self.type == "text":
            return text
        if self.type == "any":
            return typed(text)
        if self.type == "switch":
            switch = (SWITCHES | {"1": True, "0": False}).get(text.lower())
            if switch is None:
                raise RecipeError(f'{self.name}: "{text}" is not a switch', hint="write true or false")
            return switch
        return self._number(text.strip())

    def _choice(self, text: str) -> Scalar:
        names = {as_text(choice): choice for choice in self.choices}
        for spelling in (text, as_text(typed(text, numeric=True))):
            if spelling in names:
                return names[spelling]
        raise RecipeError(f'{self.name}: "{text}" is not a choice', hint=suggestion(text, names, "choices"))

    def _number(self, text: str) -> Scalar:
        value = number(text)
        if value is None or (self.type == "count" and value != int(value)):
            whole = "whole " if self.type == "count" else ""
            raise RecipeError(
                f'{self.name}: "{text}" is not a {whole}number', hint="write it like 1000 or 1e6"
            )
        if self.min is not None and value < self.min:
            raise RecipeError(f"{self.name}: {text} is too small", hint=f"its min is {self.min}")
        if self.max is not None and value > self.max:
            raise RecipeError(f"{self.name}: {text} is too large", hint=f"its max is {self.max}")
        if self.type == "count":
            return int(value)
        # With no range it may be a version or a mask, whose spelling matters.
        return typed(text, numeric=True) if self.min is None and self.max is None else value
