"""Users' regular expressions, under a time limit."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..model.errors import RecipeError

if TYPE_CHECKING:
    from regex import Match

TIME_LIMIT_S = 1.0


class Pattern:
    """Matching releases the interpreter's lock, so a slow pattern holds up only its own thread."""

    def __init__(self, source: str) -> None:
        import regex

        self.source = source
        try:
            self.compiled = regex.compile(source)
        except regex.error as error:
            raise RecipeError(f"bad pattern {source!r}: {error}") from error

    def search(self, text: str, start: int = 0) -> Match[str] | None:
        try:
            return self.compiled.search(text, start, concurrent=True, timeout=TIME_LIMIT_S)
        except TimeoutError as error:
            raise RecipeError(
                f"the pattern {self.source!r} took over {TIME_LIMIT_S:g} s on one line",
                hint="avoid a repeat within a repeat, such as (a+)+",
            ) from error
