"""Removes user, host and home names from a result, before any format is made of it."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from ..model.base import Result
from ..model.run import Chunk
from ..text.secrets.rewrite import Rewriter
from ..text.terminal import ESCAPE

R = TypeVar("R", bound=Result)

_ANY_HOME = r"/(?:home|Users)/[^\s/:'\"`<>,;()\x1b]+"


def redact(result: R) -> R:
    """Names come from anywhere in the result, and from this machine, since a comparison records few."""
    names = {
        "user": [os.environ.get("USER", "")],
        "host": [os.uname().nodename],
        "home": [os.path.expanduser("~")],
    }
    for field, name in _recorded_names(result):
        names[field].insert(-1, name)
    cleaned: R = _Redactor(names["user"], names["host"], names["home"]).rewrite(result)
    return cleaned


def _recorded_names(value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, msgspec.Struct):
        for field in value.__struct_fields__:
            item = getattr(value, field)
            if field in ("user", "host", "home"):
                yield field, item
            elif field == "axes":
                yield from (("host", str(node)) for node in item.get("node", ()))
            else:
                yield from _recorded_names(item)
    elif isinstance(value, tuple):
        for item in value:
            yield from _recorded_names(item)


def _home_pattern(folder: str) -> str:
    """A home of one part, such as /root, counts only at the start of a path."""
    return r"(?<![\w.])" * (folder.count("/") < 2) + re.escape(folder)


class _Redactor(Rewriter):
    def __init__(self, users: Sequence[str], hosts: Sequence[str], homes: Sequence[str]) -> None:
        # Hosts are numbered, so that one node can still be told from another.
        numbers: dict[str, int] = {}
        self._aliases = {user: "USER" for user in users if user}
        for host in hosts:
            short = host.lower() if host.replace(".", "").isdigit() else host.lower().partition(".")[0]
            if short and short != "localhost":
                alias = f"HOST{numbers.setdefault(short, len(numbers) + 1)}"
                self._aliases |= dict.fromkeys(
                    (host, host.lower(), host[: len(short)], short, short.upper()), alias
                )
        folders = {home.rstrip("/") for home in homes} - {""}
        home = "|".join([*map(_home_pattern, sorted(folders, key=len, reverse=True)), _ANY_HOME])
        # `root` is nobody's name, and an ordinary word in paths and in advice.
        words = [
            re.escape(word) + "(?=@)" * (word == "root")
            for word in sorted(self._aliases, key=len, reverse=True)
        ]
        self._pattern = re.compile(
            rf"(?:{home})(?![\w-]|\.\w)"
            rf"|(?P<before>{ESCAPE}|(?<![^\W_]))(?P<word>{'|'.join(words) or '(?!)'})(?![^\W_])"
        )

    def text(self, text: str) -> str:
        return self._pattern.sub(self._alias, text)

    def rewrite(self, value: Any, ours: frozenset[object] = frozenset()) -> Any:
        if isinstance(value, tuple) and value and isinstance(value[0], Chunk):
            return self._clean_output(value)
        return super().rewrite(value, ours)

    def _alias(self, found: re.Match[str]) -> str:
        return found["before"] + self._aliases[found["word"]] if found["word"] else "~"

    def _clean_output(self, chunks: Sequence[Chunk]) -> tuple[Chunk, ...]:
        """A name can arrive in two chunks. Its alias goes into the first, and the second loses its part."""
        cleaned = list(chunks)
        for stream in {chunk.stream for chunk in chunks}:
            indexes = [i for i, chunk in enumerate(chunks) if chunk.stream == stream]
            text = "".join(chunks[i].text for i in indexes)
            matches = self._pattern.finditer(text)
            found, at = next(matches, None), 0
            for index, end in zip(indexes, accumulate(len(chunks[i].text) for i in indexes), strict=True):
                pieces = []
                while found and found.start() < end:
                    pieces += [text[at : found.start()], self._alias(found)]
                    at, found = found.end(), next(matches, None)
                cleaned[index] = replace(chunks[index], text="".join(pieces) + text[at:end])
                at = max(at, end)
        return tuple(cleaned)
