"""The bases of every stored type."""

from collections.abc import Mapping

import msgspec

FORMAT = 1

Scalar = bool | int | float | str
Value = Scalar | list[Scalar]
"""What a recipe's parameter can hold."""


def as_text(value: object) -> str:
    """A value as a program gets it."""
    if isinstance(value, list | tuple):
        return " ".join(map(as_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


class Frozen(msgspec.Struct, frozen=True):
    """An immutable record that goes to and from JSON."""


class Result(Frozen, frozen=True, kw_only=True, tag_field="kind"):
    """What one command leaves in result.json. Each subclass is tagged with its command's name."""

    format: int = FORMAT
    version: str = ""  # of the stallscope that wrote it
    name: str = ""  # of the recipe or program
    started_at: str = ""  # ISO 8601, with the offset
    reproduce: str = ""  # the shell command that does this again
    labels: dict[str, str] = {}  # the user's own, from --label
    recipes: dict[str, str] = {}  # the text of the user's recipe file, and of those that it extends, by name
    folder: str = ""  # where it was saved to or loaded from. Stored empty, since a folder may be moved.

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


def label(params: Mapping[str, Value]) -> str:
    return ", ".join(f"{name}={as_text(value) or '(none)'}" for name, value in params.items())
