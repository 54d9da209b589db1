"""The one gate for what is stored: `hidden` or `encode` for a record, and a `Filter` for output."""

from typing import Any, TypeVar

import msgspec

from ..model.base import as_text
from ..text.secrets.formats import open_end
from ..text.secrets.known import HARMLESS, KNOWN, Secrets
from ..text.secrets.names import HIDDEN, is_secret
from ..text.secrets.rewrite import Rewriter

T = TypeVar("T")

_BY_NAME = ("params", "axes", "variables", "env", "labels")  # fields that map names to their values
_CONTEXT = 1024  # characters of an unfinished line that are searched again with its rest
_MOST_HELD = 16 << 10  # a private key fits


def hidden(value: T) -> T:
    """Text or any record, without secrets, or bytes that are not text."""
    return value if not isinstance(value, str) and _plain(value) else _Hider().rewrite(value)


def encode(value: object) -> bytes:
    """As JSON, hidden."""
    return _plain(value) or msgspec.json.encode(_Hider().rewrite(value))


def hidden_values(values: dict[str, T]) -> dict[str, T]:
    """Parameters, whose names say which are secret."""
    return {name: _Hider().named(name, value) for name, value in values.items()}


def _plain(value: object) -> bytes | None:
    """Its JSON, if that has nothing to hide. Most have not, and a walk through a record is slow."""
    try:
        data = msgspec.json.encode(value)
    except UnicodeEncodeError:
        return None
    return None if KNOWN.may_be_in(data.decode()) else data


def _as_utf8(text: str) -> str:
    return text if text.isascii() else text.encode(errors="surrogateescape").decode(errors="replace")


class _Hider(Rewriter):
    def __init__(self) -> None:
        self._done: dict[str, str] = {}

    def text(self, text: str) -> str:
        if text not in self._done:
            self._done[text] = _as_utf8(KNOWN.hide(text))
        return self._done[text]

    def field(self, name: str, value: Any, ours: frozenset[object]) -> Any:
        if name.endswith("folder") and isinstance(value, str):
            return _as_utf8(value)  # It is named after hidden text, and must still be found.
        if name in _BY_NAME and isinstance(value, dict):
            return {_as_utf8(key): self.named(key, item) for key, item in value.items()}
        if name in ("command", "argv") and isinstance(value, tuple):
            return tuple(map(_as_utf8, map(KNOWN.hide_word, ("", *value), value)))
        return self.rewrite(value, ours)

    def named(self, name: str, value: Any, before: str = "") -> Any:
        if isinstance(value, list | tuple):
            flags = (name, *map(as_text, value))
            return type(value)(self.named(name, item, flag) for flag, item in zip(flags, value, strict=False))
        if is_secret(name, text := as_text(value)):
            return KNOWN.hide_value(name, text)
        shown = KNOWN.hide_word(before or name, text)
        return _as_utf8(shown) if isinstance(value, str) or shown != text else value


class Filter:
    """Hides secrets in text that comes in pieces. It holds back only an end that may be the start of one."""

    def __init__(self, secrets: Secrets = KNOWN) -> None:
        self._secrets = secrets
        self._given = ""  # of the unfinished line
        self._held = ""
        self._fed = False  # since the last pause

    def feed(self, piece: str) -> str:
        text, self._fed = self._given + self._held + piece, True
        line = max(text.rfind("\n", -_MOST_HELD) + 1, len(text) - _MOST_HELD)
        last = text[line:]
        return self._give(text, line + min(open_end(last), self._secrets.open_end(last)), wait=True)

    def pause(self) -> str:
        """The held text, if nothing has come since the last pause, and it is no part of a known secret."""
        fed, self._fed = self._fed, False
        return "" if fed or self._begun() else self.close()

    def close(self) -> str:
        if not self._held:
            return ""
        text, begun = self._given + self._held, self._begun()
        if begun and not any(end == len(text) for _, end, _ in self._secrets.spans(text)):
            text = text[:-begun] + HIDDEN  # The program was ended with the rest in its buffer.
        return self._give(text, len(text), wait=False)

    def _begun(self) -> int:
        """How much of a known secret the held text ends with, if that is enough to matter."""
        size = len(self._held) - self._secrets.open_end(self._held)
        return size if size > HARMLESS else 0

    def _give(self, text: str, until: int, wait: bool) -> str:
        pieces, at = [], len(self._given)
        for start, end, label in self._secrets.spans(text):
            if end <= at:
                continue
            if start >= until:
                break
            # One that reaches the end of the text may go on.
            if wait and (end > until or end == len(text)) and len(text) - start < _MOST_HELD:
                until = start
                break
            pieces += [text[at:start], label]
            at = end
        until = max(until, at)
        line = max(text.rfind("\n", max(until - _CONTEXT, 0), until) + 1, until - _CONTEXT)
        self._given, self._held = text[line:until], text[until:]
        return "".join(pieces) + text[at:until]
