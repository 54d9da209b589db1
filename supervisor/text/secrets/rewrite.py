"""Changes the text in a stored record, of whatever type, and leaves it a valid one."""

from functools import cache
from typing import Any, Literal, get_args, get_origin

import msgspec
from msgspec.structs import fields, replace


class Rewriter:
    """A subclass says what becomes of text, and may take over other values in `rewrite`."""

    def text(self, text: str) -> str:
        raise NotImplementedError

    def field(self, name: str, value: Any, ours: frozenset[object]) -> Any:
        return self.rewrite(value, ours)

    def rewrite(self, value: Any, ours: frozenset[object] = frozenset()) -> Any:
        if isinstance(value, str):
            return value if value in ours else self.text(value)
        if isinstance(value, msgspec.Struct):
            known = _vocabulary(type(value))
            return replace(
                value, **{n: self.field(n, getattr(value, n), words) for n, words in known.items()}
            )
        if isinstance(value, dict):
            return {self.rewrite(key, ours): self.rewrite(item, ours) for key, item in value.items()}
        if isinstance(value, tuple | list | set | frozenset):
            return getattr(value, "_make", type(value))(self.rewrite(item, ours) for item in value)
        return value


@cache
def _vocabulary(kind: type[msgspec.Struct]) -> dict[str, frozenset[object]]:
    """By field, the words that are ours: a user or a password `hung` must not change an outcome."""

    def literals(annotation: object) -> frozenset[object]:
        if get_origin(annotation) is Literal:
            return frozenset(get_args(annotation))
        return frozenset().union(*map(literals, get_args(annotation)))

    return {field.name: literals(field.type) for field in fields(kind)}
