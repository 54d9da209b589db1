"""Refuses a pattern that would fill memory as it compiled, or that a short trial shows to run away."""

import re
from functools import lru_cache

from ..model.errors import RecipeError
from ..text.patterns import Pattern

MAX_PATTERN = 2000
MAX_UNROLLED = 100_000
MAX_GROUP_DEPTH = 32
# A comment, an escape, a set, a counted repeat with its least count, or any other character.
_TOKEN = re.compile(
    r"\(\?#[^)]*\)|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*+\]|\{\s*(\d+)[\d\s,]*\}|\S", re.DOTALL
)


@lru_cache(maxsize=1024)
def vetted(source: str) -> Pattern:
    if len(source) > MAX_PATTERN or _unrolled(source) > MAX_UNROLLED:
        raise RecipeError(
            f"the pattern {source[:80]!r} is too large",
            hint=f"the limit is {MAX_PATTERN:,} characters, or {MAX_UNROLLED:,} with counts multiplied out",
        )
    if "\b" in source:
        raise RecipeError(
            f'the pattern {source!r} holds a backspace, which is what "\\b" means in double quotes',
            hint="put it in 'single quotes'",
        )
    try:
        pattern = Pattern(source)
    except ValueError as error:  # flags that exclude each other
        raise RecipeError(f"bad pattern {source!r}: {error}") from error
    # Runs of one character that then fail to match are what make a pattern backtrack without end.
    lead = re.split(r"[\\(\[.*+?{|]", source.lstrip("^"))[0]
    for char in dict.fromkeys("a1 " + source):
        pattern.search(f"{lead}{char * 48}\0")
    return pattern


def _unrolled(source: str) -> int:
    """Its length once compiled: the regex module copies what is repeated, once for each required turn."""
    groups = [0]  # the length so far of each group that is open
    last = 1  # that of whatever a repeat here would apply to
    for token in _TOKEN.finditer(source):
        if token[0] == "(":
            groups.append(0)
            if len(groups) > MAX_GROUP_DEPTH + 1:
                raise RecipeError(
                    f"the pattern {source[:80]!r} is nested too deeply",
                    hint=f"the limit is {MAX_GROUP_DEPTH} groups within one another",
                )
        elif token[1] or token[0] == "+":
            copies = last * int(token[1] or 1)
            groups[-1] += copies
            last += copies
        elif not token[0].startswith("(?#"):
            last = 1 + (groups.pop() if token[0] == ")" and len(groups) > 1 else 0)
            groups[-1] += last
    return sum(groups)
