"""Parameters as templates see them: printed as they were typed, and meaning what they look like."""

import os
from collections import defaultdict
from collections.abc import Mapping
from typing import Self

from ..model.base import Value, as_text
from .params import SWITCHES, Param, number, typed


class _Word(str):
    """`no` and `off` reach the program as typed, and are false in a condition."""

    def __bool__(self) -> bool:
        return SWITCHES.get(self.lower(), self != "")


class _Spelled:
    """`010` and `3.10` reach the program as typed, and are numbers in arithmetic."""

    spelling: str

    def spelled(self, spelling: str) -> Self:
        self.spelling = spelling
        return self

    def __str__(self) -> str:
        return self.spelling

    def __eq__(self, other: object) -> bool:
        return other == (self.spelling if isinstance(other, str) else number(self.spelling))

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.spelling)


class _Integer(_Spelled, int): ...


class _Real(_Spelled, float): ...


def variables(params: Mapping[str, Param], values: Mapping[str, Value], folder: str) -> dict[str, object]:
    """What templates can name."""
    known: dict[str, object] = {"env": defaultdict(str, os.environ), "recipe_dir": folder}
    for name, stored in values.items():
        value = typed(as_text(stored)) if params[name].verbatim else stored
        known[name] = value
        if isinstance(value, list):
            continue
        parsed = number(as_text(value)) if params[name].type == "number" else None
        if isinstance(value, str | float) and parsed is not None:
            known[name] = (_Integer(parsed) if isinstance(parsed, int) else _Real(parsed)).spelled(str(value))
        elif isinstance(value, str):
            known[name] = _Word(value)
    return known
