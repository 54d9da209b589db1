"""A command with no recipe. Its words reach the program untouched, but for a declared {{NAME}}."""

import json
import os
import re
from collections.abc import Mapping, Sequence

from ..model.base import Value, as_text
from ..model.errors import RecipeError
from ..model.plan import Plan
from .params import Param, json_list, typed
from .recipe import Recipe

_PLACE = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")


class BareCommand(Recipe):
    def __init__(self, argv: Sequence[str], params: dict[str, Param]) -> None:
        super().__init__(os.path.basename(argv[0]) or "command", params)
        self.argv = tuple(argv)

    def plan(self, params: Mapping[str, Value], args: Sequence[str] = ()) -> Plan:
        values = self.resolve(params)
        argv: list[str] = []
        for word in self.argv:
            whole = _PLACE.fullmatch(word)
            if whole and isinstance(items := values.get(whole[1]), list):
                argv += map(as_text, items)
            else:
                argv.append(_PLACE.sub(lambda place: as_text(values.get(place[1], place[0])), word))
        if not argv:
            raise RecipeError("the command is empty once its parameters are filled in")
        return Plan(name=self.name, argv=(*argv, *args), params=values)

    def param(self, name: str) -> Param:
        if name not in self.params:
            raise RecipeError(
                f'the command has no parameter "{name}"',
                hint=f"declare it with -p {name}=VALUE, and write {{{{{name}}}}} where it goes",
            )
        return self.params[name]

    def spell(self, name: str, value: Value) -> str:
        # Nothing else would tell the next command that this is a list.
        if isinstance(value, list):
            return json.dumps([as_text(item) for item in value], ensure_ascii=False)
        return as_text(value)


def bare(argv: Sequence[str], params: Mapping[str, Value]) -> Recipe:
    """A recipe for `-- COMMAND…`, in which each of `params` declares a parameter and its default."""
    if not argv:
        raise RecipeError("no command was given", hint="put it after --, as in: stallscope run -- ./bench")
    return BareCommand(argv, {name: _declare(name, value) for name, value in params.items()})


def _declare(name: str, value: Value) -> Param:
    items = json_list(value) if isinstance(value, str) else value
    if isinstance(items, list | tuple):
        return Param(name=name, default=[as_text(item) for item in items], type="text", is_list=True)
    return Param(name=name, default=typed(as_text(value)))
