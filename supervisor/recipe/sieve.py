"""Finds text that every match of a pattern must hold, so that a flood of output can be skipped unread."""

import re
import warnings
from importlib import import_module
from typing import Any


def needles(source: str) -> frozenset[str] | None:
    """Strings of which each match holds at least one, or None if there is no telling."""
    # The regex module reads these differently from `re`, whose parser this is.
    if re.search(r"\[:|\{[^}]*[deis]", source):
        return None
    try:
        parser = import_module("re._parser")
        with warnings.catch_warnings(action="ignore"):
            tree = parser.parse(source)
        return None if tree.state.flags & re.IGNORECASE else _best(tree, parser)
    except Exception:  # The parser is private, so any Python may change it. Without needles, all is read.
        return None


def _best(sequence: Any, parser: Any) -> frozenset[str] | None:
    options: list[frozenset[str] | None] = []
    run = ""
    for operation, argument in sequence:
        run = run + chr(argument) if operation is parser.LITERAL else ""
        if run:
            options.append(frozenset([run]))
        elif operation is parser.SUBPATTERN and not argument[1] & re.IGNORECASE:
            options.append(_best(argument[3], parser))
        elif operation in (parser.MAX_REPEAT, parser.MIN_REPEAT) and argument[0] > 0:
            options.append(_best(argument[2], parser))
        elif operation is parser.BRANCH:
            branches = [_best(branch, parser) for branch in argument[1]]
            if all(branches):
                options.append(frozenset().union(*filter(None, branches)))
    return max(
        filter(None, options), key=lambda texts: min(len(text.strip()) for text in texts), default=None
    )
