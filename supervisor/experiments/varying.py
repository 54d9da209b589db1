"""What searches and sweeps share about a parameter whose value they change."""

import re
from collections.abc import Sequence
from typing import TypeVar

from ..model.base import Value
from ..model.errors import StallscopeError
from ..recipe.params import as_text, number
from .target import Target

V = TypeVar("V", bound=Value)


def reaches_program(target: Target, name: str) -> bool:
    place = re.compile(rf"\{{\{{\s*{re.escape(name)}\s*\}}\}}")
    return isinstance(target.source, str) or any(map(place.search, target.source))


def varied(target: Target, name: str) -> None:
    """Refuse a parameter whose value cannot reach a bare command."""
    target.recipe.param(name)
    if not reaches_program(target, name):
        raise StallscopeError(
            f'the command does not use "{name}", so its values would change nothing',
            hint=f"write {{{{{name}}}}} where the value goes",
        )


def of_one_type(values: Sequence[V]) -> tuple[V | str, ...]:
    """Beside 1.10, which only text can hold, 1.9 is a version too and not a number."""
    if any(isinstance(value, str) and number(value) is not None for value in values):
        return tuple(as_text(value) if isinstance(value, float) else value for value in values)
    return tuple(values)
