"""What searches and sweeps share about a parameter whose value they change."""

import re

from ..model.errors import StallscopeError
from .target import Target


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
