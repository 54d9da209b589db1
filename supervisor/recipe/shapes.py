"""The kinds of value that a recipe holds. Each checks a node, fills it in, and has a JSON Schema."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from os.path import expanduser
from typing import Any

from ..model.base import as_text
from .document import Items, Node, Table, Text, is_null, is_tilde
from .params import suggestion
from .templates import check_template, condition, evaluate, is_template

Variables = Mapping[str, object]
Json = dict[str, Any]
SCALAR: Json = {"type": ["string", "number", "boolean"]}
_TEMPLATE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)


class Shape(ABC):
    @abstractmethod
    def read(self, node: Node, key: str, params: Collection[str]) -> Any:
        """The node, checked as far as it can be without values for the parameters."""

    @abstractmethod
    def json(self) -> Json:
        """Its JSON Schema."""

    def fill(self, value: Any, variables: Variables) -> Any:
        """What `read` returned, with its templates filled in and its text converted."""
        return value


def _expect(node: Node, kind: type[Node], key: str, hint: str | None = None) -> None:
    if not isinstance(node, kind):
        names = {Text: "one value", Items: "a list", Table: "a table of keys"}
        found = f'"{node[:80]}"' if isinstance(node, Text) else names[type(node)]
        raise node.place.error(f"{key} must be {names[kind]}, not {found}", hint)


def _filled(text: Text, variables: Variables) -> object:
    with text.place.blamed():
        value = evaluate(text, variables) if is_template(text) else str(text)
    if "\0" in as_text(value):
        raise text.place.error(f"{text!r} holds a NUL character, which no program can be given")
    return value


@dataclass
class Leaf(Shape):
    """One value. If its template comes out empty, it is as if the key were not there."""

    convert: Callable[[str], object] = str
    schema: Json = field(default_factory=lambda: SCALAR)
    templated: bool = True

    def read(self, node: Node, key: str, params: Collection[str]) -> Any:
        _expect(node, Text, key, "if the brackets are part of the value, put it in 'single quotes'")
        assert isinstance(node, Text)
        with node.place.blamed():
            if self.templated and is_template(node):
                check_template(node, params)
            else:
                self.convert(node)
        return node

    def fill(self, value: Text, variables: Variables) -> Any:
        text = as_text(_filled(value, variables) if self.templated else value)
        with value.place.blamed():
            return self.convert(text) if text or not value else None

    def json(self) -> Json:
        return self.schema


class Truth(Leaf):
    def read(self, node: Node, key: str, params: Collection[str]) -> Any:
        if isinstance(node, Text):
            with node.place.blamed():
                node = Text.at(node.place, condition(node))
        return super().read(node, key, params)

    def fill(self, value: Text, variables: Variables) -> bool:
        return bool(_filled(value, variables))


class Raw(Shape):
    """A parameter's value or values, which only that parameter can judge."""

    def read(self, node: Node, key: str, params: Collection[str]) -> Any:
        for item in node if isinstance(node, Items) else [node]:
            _expect(item, Text, key)
        return node

    def json(self) -> Json:
        return {"anyOf": [SCALAR, {"type": "array", "items": SCALAR}, {"type": "null"}]}


@dataclass
class ListOf(Shape):
    """A list, whose brackets may be left off one item."""

    item: Shape

    def read(self, node: Node, key: str, params: Collection[str]) -> Any:
        return [self.item.read(item, key, params) for item in (node if isinstance(node, Items) else [node])]

    def fill(self, value: list[Any], variables: Variables) -> Any:
        return [filled for item in value if (filled := self.item.fill(item, variables)) is not None]

    def json(self) -> Json:
        return {"anyOf": [{"type": "array", "items": self.item.json()}, self.item.json()]}


@dataclass
class MapOf(Shape):
    """A table whose keys are the user's."""

    value: Shape
    key_pattern: str = ".+"
    key_hint: str | None = None

    def read(self, node: Node, key: str, params: Collection[str]) -> Any:
        _expect(node, Table, key, "write NAME: value, with a space after the colon")
        assert isinstance(node, Table)
        for name in node:
            if not re.fullmatch(self.key_pattern, name):
                raise name.place.error(f'"{name}" cannot be a name under {key}', self.key_hint)
        return {name: self.value.read(value, f'"{name}"', params) for name, value in node.items()}

    def fill(self, value: dict[Text, Any], variables: Variables) -> Any:
        filled = {str(name): self.value.fill(item, variables) for name, item in value.items()}
        return {name: item for name, item in filled.items() if item is not None}

    def json(self) -> Json:
        return {"type": "object", "additionalProperties": self.value.json()}


@dataclass
class Record(Shape):
    """A table whose keys are ours. One with a `when` that is false is left out."""

    keys: dict[str, tuple[Shape, str]]  # each with its description
    required: tuple[str, ...] = ()
    short: str | None = None  # the key that a value given in place of the table stands for
    elsewhere: Callable[[str], str | None] = lambda key: None  # a hint for a key that is misplaced

    def read(self, node: Node, key: str, params: Collection[str]) -> Any:
        if self.short and not isinstance(node, Table):
            return {self.short: self.keys[self.short][0].read(node, key, params)}
        _expect(node, Table, key, f"write key: value, with any of {', '.join(list(self.keys)[:8])}")
        assert isinstance(node, Table)
        record = {}
        for name, value in node.items():
            if name not in self.keys:
                hint = self.elsewhere(name) or suggestion(name, self.keys, "keys")
                if is_null(value) and hint.startswith("the keys"):
                    hint = "put a space after a key's colon, and a value that holds a comma in quotes"
                under = f" under {key}" if key.startswith('"') else ""
                raise name.place.error(f'unknown key "{name}"{under}', hint)
            shape = self.keys[name][0]
            if isinstance(shape, Raw) or not (is_null(value) or (is_tilde(value) and name != "cwd")):
                record[str(name)] = shape.read(value, f'"{name}"', params)
        for needed in self.required:
            if needed not in record:
                what = f"an entry of {key}" if key.startswith('"') else key
                raise node.place.error(f'{what} has no "{needed}"', f"add {needed}: {self.keys[needed][1]}")
        return record

    def fill(self, value: dict[str, Any], variables: Variables) -> Any:
        if "when" in value and not self.keys["when"][0].fill(value["when"], variables):
            return None
        filled = {
            key: self.keys[key][0].fill(item, variables) for key, item in value.items() if key != "when"
        }
        filled = {key: item for key, item in filled.items() if item is not None}
        return filled if all(key in filled for key in self.required) else None

    def json(self) -> Json:
        # Nothing is required of a file, since the recipe that it extends may supply it.
        properties = {key: shape.json() | {"description": about} for key, (shape, about) in self.keys.items()}
        table = {"type": "object", "properties": properties, "additionalProperties": False}
        return {"anyOf": [table, self.keys[self.short][0].json()]} if self.short else table


@dataclass
class Either(Shape):
    """One shape for a table, and another for anything else."""

    table: Shape
    other: Shape

    def read(self, node: Node, key: str, params: Collection[str]) -> Any:
        return (self.table if isinstance(node, Table) else self.other).read(node, key, params)

    def json(self) -> Json:
        return {"anyOf": [self.table.json(), self.other.json()]}


@dataclass
class Unfilled(Shape):
    """A part that describes many runs, and so is not filled in for one."""

    shape: Shape

    def read(self, node: Node, key: str, params: Collection[str]) -> Any:
        return self.shape.read(node, key, params)

    def json(self) -> Json:
        return self.shape.json()


class Words(Shape):
    """A command line. A list within it is a group, which is left out if a template in it comes out empty."""

    def read(self, node: Node, key: str, params: Collection[str]) -> Any:
        words: list[Any] = []
        for word in (
            split_words(node) if isinstance(node, Text) else node if isinstance(node, Items) else [node]
        ):
            group = word if isinstance(word, Items) else [word]
            for each in group:
                _expect(each, Text, f"an argument of {key}", "put an argument that holds a colon in quotes")
                Leaf().read(each, key, params)
            words.append(word)
        return words

    def fill(self, value: list[Any], variables: Variables) -> tuple[str, ...]:
        argv: list[str] = []
        for word in value:
            group = [
                (text, _filled(text, variables)) for text in (word if isinstance(word, list) else [word])
            ]
            if isinstance(word, list) and any(text and filled in ("", []) for text, filled in group):
                continue
            for _, filled in group:
                items = filled if isinstance(filled, list | tuple | range) else [filled]
                argv += (expanduser(as_text(item)) for item in items)
        return tuple(argv)

    def json(self) -> Json:
        word = {"anyOf": [SCALAR, {"type": "array", "items": SCALAR}]}
        return {"anyOf": [{"type": "array", "items": word}, {"type": "string"}]}


class Commands(ListOf):
    def read(self, node: Node, key: str, params: Collection[str]) -> Any:
        # [make, -j4] is one command, and a list of lines is several. [make, all] could be either.
        if isinstance(node, Items) and len(node) > 1 and isinstance(first := node[0], Text):
            if any(isinstance(item, Text) and item.startswith("-") for item in node):
                return [self.item.read(node, key, params)]
            if all(item.place.line == node.place.line for item in node) and " " not in _TEMPLATE.sub(
                "", first
            ):
                raise node.place.error(
                    f'{key} is a list of commands, and "{first}" with what follows could be one or several',
                    "give each command its own brackets, as in [[make, all], [clinfo]]",
                )
        return super().read(node, key, params)


def split_words(line: Text) -> list[Text]:
    """The words of a command written as one string. Refuses what only a shell could do."""
    templates = iter(_TEMPLATE.findall(line))
    masked = _TEMPLATE.sub("\0", line).replace("\\\n", " ").strip()
    try:
        words = shlex.split(masked)
    except ValueError as error:
        raise line.place.error(
            f'cannot split "{line}": {str(error).lower()}', "write it as a list"
        ) from error
    unquoted = re.sub(r"\\.|'[^']*'|\"(?:\\.|[^\"\\])*\"", "_", masked)
    if shell := re.search(r"^\w+=|[|&;<>`]+|\$[\w{(]+", unquoted):
        raise line.place.error(
            f'"{shell[0]}" in "{line.strip()}" needs a shell, and commands never pass through one',
            "set variables under env, read them with {{ env.NAME }}, or write [sh, -c, '…']",
        )
    return [Text.at(line.place, re.sub("\0", lambda _: next(templates, "\0"), word)) for word in words]
