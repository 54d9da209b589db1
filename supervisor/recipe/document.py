"""Reads YAML into text, lists and tables that know their line. Gives no value a type: schema.py does.

YAML's own typing would turn `010` into 8, `no` into false, `3.10` into 3.1 and `1:30` into 90.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import yaml

from ..model.errors import RecipeError, StallscopeError

MAX_BYTES = 128 * 1024
MAX_DEPTH = 16
MAX_VALUES = 10_000  # with every alias expanded
_QUOTE_TEMPLATE = 'YAML reads { as the start of a table: put the whole value in quotes, as in "{{ n }}"'


class EmptyDocument(RecipeError):
    """The file holds nothing, or only comments."""


class Place(NamedTuple):
    file: str
    line: int
    folder: Path | None  # what relative paths start from; None in a built-in recipe

    def error(self, message: str, hint: str | None = None) -> RecipeError:
        return RecipeError(f"{self.file}:{self.line}: {message}", hint)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Puts this place before any error raised inside."""
        try:
            yield
        except StallscopeError as error:
            raise self.error(error.message, error.hint) from error


class Text(str):
    place: Place
    quoted: bool

    @classmethod
    def at(cls, place: Place, value: str, quoted: bool = True) -> Self:
        text = cls(value)
        text.place, text.quoted = place, quoted
        return text


class Items(list["Node"]):
    place: Place


class Table(dict[Text, "Node"]):
    place: Place


Node = Text | Items | Table


def is_tilde(node: Node) -> bool:
    """YAML's other way to write null, which as a path is the home folder."""
    return isinstance(node, Text) and not node.quoted and node == "~"


def is_null(node: Node) -> bool:
    return isinstance(node, Text) and not node.quoted and node in ("", "null", "Null", "NULL")


def read_document(
    path: Path, builtin: bool = False, sources: dict[Path, bytes] | None = None, what: str = "recipe"
) -> Node:
    """The user's own files are added to `sources`, since a pipe cannot be read again."""
    start = Place(path.name if builtin else str(path), 1, None if builtin else path.absolute().parent)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise RecipeError(f"cannot read the {what} {path}: {error.strerror}") from error
    if sources is not None and not builtin:
        sources[path] = data
    if data.startswith((b"\x7fELF", b"#!")):
        raise RecipeError(f"{path} is a program, not a {what}", hint=f"to run it, put -- first: -- {path}")
    if len(data) > MAX_BYTES:
        raise RecipeError(f"{path} is too large for a {what}", hint=f"the limit is {MAX_BYTES // 1024} KiB")
    try:
        return _Builder(yaml.parse(data, yaml.BaseLoader), start, what).document()
    except yaml.reader.ReaderError as error:
        place = start._replace(line=data[: error.position].count(b"\n") + 1)
        raise place.error(f"this is not UTF-8 text: {error.reason}", "save the file as UTF-8") from error
    except yaml.MarkedYAMLError as error:
        raise _explain(error, data.decode(errors="replace").splitlines(), start) from error
    except (ValueError, OverflowError) as error:  # PyYAML does not check the range of a \U escape
        raise RecipeError(f"{path} has an escape that is no character", "use 'single quotes'") from error


def _explain(error: yaml.MarkedYAMLError, lines: list[str], start: Place) -> RecipeError:
    problem = error.problem or "bad YAML"
    # An unclosed quote or bracket is noticed only further down.
    unclosed = "quoted scalar" in (error.context or "") or "flow" in (error.context or "")
    at = error.problem_mark.line if error.problem_mark else 0
    near = "".join(lines[at : at + 1])
    if "escape" in problem or "hexadecimal" in problem:
        hint = "put a pattern in 'single quotes', where a backslash is only a backslash"
    elif r"'\t'" in problem:
        problem, hint = "YAML does not allow a tab here", "use spaces"
    elif pasted := [n for n, line in enumerate(lines[: at + 1]) if re.search(r"^```|^ *\xa0|:\xa0", line)]:
        at, hint = pasted[0], "it comes of copying from a page: use plain spaces, and no ``` lines"
        problem = "a no-break space" if "\xa0" in lines[at] else "a Markdown fence"
    elif re.search(r"\{[{%]", re.sub(r"\"[^\"]*\"|'[^']*'", "", near)):
        problem, hint = "a template is not in quotes", _QUOTE_TEMPLATE
    elif error.context_mark and (unclosed or "simple key" in (error.context or "")):
        at = error.context_mark.line
        hint = "close each quote and bracket, put a space after each key's colon, and quote patterns"
    else:
        hint = "check the indentation, and put a value that holds any of : # [ ] { } % * in 'single quotes'"
    shown = "".join(lines[at : at + 1]).strip()[:80]
    return start._replace(line=at + 1).error(f"{problem}: {shown}" if shown else problem, hint)


class _Builder:
    """Builds from the parser's events, so that a limit is met before the work that it limits is done."""

    def __init__(self, events: Iterator[yaml.Event], start: Place, what: str) -> None:
        self.events, self.what = events, what
        self.start = start
        self.anchors: dict[str, tuple[Node, int, int]] = {}  # each with its values and characters
        self.values = 0
        self.characters = 0

    def document(self) -> Node:
        roots = [
            root
            for event in self.events
            if isinstance(event, yaml.NodeEvent) and not is_null(root := self.node(event, 1))
        ]
        if not roots:
            hint = "it needs at least: command: [./bench]" if self.what == "recipe" else None
            raise EmptyDocument(f"{self.start.file}:1: the {self.what} is empty", hint)
        if len(roots) > 1:
            raise roots[1].place.error("a second document starts here", f"keep one {self.what} in a file")
        return roots[0]

    def node(self, event: yaml.NodeEvent, depth: int) -> Node:
        place = self.start._replace(line=event.start_mark.line + 1 if event.start_mark else 1)
        if depth > MAX_DEPTH:
            raise place.error(f"the {self.what} is nested too deeply", f"the limit is {MAX_DEPTH} levels")
        node: Node
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise place.error(f'unknown alias "*{event.anchor}"', "quote a value that starts with *")
            node, values, characters = self.anchors[event.anchor]
            self.count(place, values, characters)
            return node
        if (tag := getattr(event, "tag", None)) not in (None, "tag:yaml.org,2002:str"):
            raise place.error(f'a {self.what} cannot use the tag "{tag}"', "quote a value that starts with !")
        values, characters = self.values, self.characters
        self.count(place, 1, len(getattr(event, "value", "")))
        if isinstance(event, yaml.ScalarEvent):
            node = Text.at(place, event.value, quoted=bool(event.style or tag))
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Items(self.children(depth))
        else:
            node = self.table(self.children(depth))
        node.place = place
        if event.anchor:
            self.anchors[event.anchor] = node, self.values - values, self.characters - characters
        return node

    def count(self, place: Place, values: int, characters: int) -> None:
        self.values += values
        self.characters += characters
        if self.values > MAX_VALUES or self.characters > MAX_BYTES:
            raise place.error(
                f"the {self.what} is too large, counting what its aliases repeat",
                f"the limits are {MAX_VALUES:,} values and {MAX_BYTES // 1024} KiB",
            )

    def children(self, depth: int) -> Iterator[Node]:
        while isinstance(event := next(self.events), yaml.NodeEvent):
            yield self.node(event, depth + 1)

    def table(self, children: Iterator[Node]) -> Table:
        table, merged = Table(), Table()
        for key in children:
            value = next(children)
            if not isinstance(key, Text):
                shown = "{{ " + " ".join(key) + " }}" if isinstance(key, Table) else "a list used as a key"
                raise key.place.error(f"{shown} is not in quotes", _QUOTE_TEMPLATE)
            if key in table:
                first = next(other for other in table if other == key).place.line
                raise key.place.error(f'duplicate key "{key}"', f"it is also on line {first}: keep one")
            if key != "<<":
                table[key] = value
                continue
            for source in reversed(value) if isinstance(value, Items) else [value]:
                if not isinstance(source, Table):
                    raise key.place.error("<< can merge only tables", "write <<: *name")
                merged.update(source)
        return Table(merged | table)
