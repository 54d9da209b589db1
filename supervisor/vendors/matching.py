"""`re.match` and `re.search` for the tables here, which compile only what a text could match.

A program meets a handful of their hundreds of alternatives. Compiling them all would take 20 ms from it.
"""

import re
from functools import cache

# An escape, a set, a count, plain text that no repeat makes optional, or any other character.
_TOKEN = re.compile(r"(\\.|\[.+?\]|\{.*?\}|([\w:/ <-]+(?![?*{]))|.)")


def match(pattern: str, text: str) -> re.Match[str] | None:
    """The pattern must set no flags. Groups are numbered within the alternative that matched."""
    return next(
        filter(None, (re.match(one, text) for needed, one in _split(pattern) if needed in text)), None
    )


def search(pattern: str, text: str) -> re.Match[str] | None:
    """As `match`. It is the first alternative that counts, and not the first place."""
    return next(
        filter(None, (re.search(one, text) for needed, one in _split(pattern) if needed in text)), None
    )


@cache
def _split(pattern: str) -> list[tuple[str, str]]:
    """Each outermost alternative, after the longest text that any match of it must have."""
    found, needed, source, depth = [], "", "", 0
    for token, plain in _TOKEN.findall(f"{pattern}|") if pattern != "(?!)" else ():
        depth += (token == "(") - (token == ")")
        if token == "|" and not depth:
            found.append((needed, source))
            needed = source = ""
        else:
            source += token
            needed = plain if len(plain) > len(needed) and not depth else needed
    return found
