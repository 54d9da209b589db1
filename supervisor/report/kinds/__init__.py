"""What each kind of result shows, in every format. Its template finds the module as `view`."""

from __future__ import annotations

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

from ...model.base import Result
from ...model.kinds import KINDS

if TYPE_CHECKING:
    from ..document import Document
    from ..headline import Headline
    from .cases import JunitCase
    from .rows import Row


class View(Protocol):
    def headline(self, result: Any) -> Headline: ...
    def write_markdown(self, doc: Document, result: Any) -> None: ...
    def junit_cases(self, result: Any) -> Iterable[JunitCase]: ...
    def csv_rows(self, result: Any) -> list[Row]: ...


def view_of(result: Result) -> View:
    return cast(View, import_module(f".{KINDS[result.kind].view}", __name__))
