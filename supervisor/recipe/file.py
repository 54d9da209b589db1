"""A recipe read from a file, and the parameters that it declares."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..model.base import Scalar, Value, as_text
from ..model.plan import Plan
from .document import Items, Node, Text, is_null, is_tilde
from .params import Param, number, typed
from .planning import Spec, find_program, make_plan
from .recipe import Recipe
from .references import check_references
from .shapes import Truth
from .templates import is_template
from .variables import variables


class RecipeFile(Recipe):
    def __init__(self, spec: Spec, path: Path, builtin: bool) -> None:
        declared = spec.get("params", {})
        params = {
            str(name): _declare(name, entry, name == spec.get("scale")) for name, entry in declared.items()
        }
        super().__init__(str(spec.get("name", path.stem)), params)
        self.spec = spec
        self.folder = None if builtin else path.absolute().parent
        self.description = str(spec.get("description", ""))
        self.verified = str(spec.get("verified", "")).lower()
        self.scale = self._named(spec.get("scale"))
        for name, unset in spec.get("other_counts", {}).items():
            self.other_counts[self._named(name) or ""] = int(unset)
        self.device = self._named(spec.get("device"))
        matrix = spec.get("matrix", {})
        for name, nodes in matrix.get("vary", {}).items():
            values = [self._value(name, node) for node in nodes]
            params[name] = params[name].among(values)
            self.matrix[str(name)] = tuple(map(params[name].parse, values))
        self._exclusions = [
            entry if isinstance(entry, Text) else self._alternatives(entry)
            for entry in matrix.get("exclude", [])
        ]
        self._only = {
            str(phase.get("name")): {
                str(name): self._value(name, value) for name, value in phase["only"].items()
            }
            for phase in spec.get("phases", [])
            if "only" in phase
        }
        tests = spec.get("tests", {}).get("param")
        if self._named(tests) and not params[tests].is_list:
            raise tests.place.error(f'the parameter "{tests}" is not a list', "give it a default like []")
        check_references(spec)
        if all(param.default is not None for param in params.values()):
            self.plan({})

    def plan(self, params: Mapping[str, Value], args: Sequence[str] = ()) -> Plan:
        values = self.resolve(params)
        plan = make_plan(self.name, self.spec, values, self._variables(values), args)
        # A wrapper may start the program in a container or on another machine, where a preload is missing.
        built_in = self.folder is None or self.spec.get("extends") in _builtin_names()
        known = built_in and not plan.wrapper_length
        return replace(plan, calls="on") if known and plan.calls == "auto" else plan

    def narrow(self, phase: str) -> dict[str, Value]:
        if phase in self._only:
            return dict(self._only[phase])
        # A phase that the output names is run alone by that name.
        return {
            name: [phase] if isinstance(value, list) else phase
            for only in self._only.values()
            for name, value in only.items()
            if as_text(value) == "{name}"
        }

    def excludes(self, params: Mapping[str, Value]) -> bool:
        values = self.resolve(params)
        return any(
            Truth().fill(entry, self._variables(values))
            if isinstance(entry, Text)
            else all(values[name] in map(self.params[name].parse, options) for name, options in entry.items())
            for entry in self._exclusions
        )

    def stand_ins(self) -> dict[str, Value]:
        """A value for each required parameter, so that a recipe can be looked at without being run."""
        return {name: _stand_in(param) for name, param in self.params.items() if param.default is None}

    def installed(self) -> str | None:
        """Where its program is on this machine, if anywhere."""
        return find_program(self.plan(self.stand_ins()))

    def _variables(self, values: Mapping[str, Value]) -> dict[str, object]:
        return variables(self.params, values, str(self.folder or Path.cwd()))

    def _named(self, name: Text | None) -> str | None:
        if name is None:
            return None
        with name.place.blamed():
            return self.param(name).name

    def _value(self, name: Text, node: Node) -> Value:
        with name.place.blamed():
            return self.param(name).parse(_untyped(node))

    def _alternatives(self, entry: Mapping[Text, Any]) -> dict[str, list[Value]]:
        """In an exclusion, a list of values for a parameter that takes one means any of them."""
        return {
            str(name): [self._value(name, each) for each in node]
            if isinstance(node, Items) and name in self.params and not self.params[name].is_list
            else [self._value(name, node)]
            for name, node in entry.items()
        }


def _untyped(node: Node) -> Value:
    if not isinstance(node, Text):
        return [str(item) for item in node]
    return "" if is_null(node) or is_tilde(node) else str(node)


def _stand_in(param: Param) -> Value:
    if param.is_list:
        return []
    if param.choices:
        return param.choices[0]
    return param.name.upper() if param.type == "text" else param.min or param.max or 1


def _builtin_names() -> list[str]:
    from .load import builtin_names

    return builtin_names()


def _declare(name: Text, entry: Spec, is_scale: bool) -> Param:
    """A parameter has the type that its default, or else its first choice, is written in."""
    default = entry.get("default")
    choices: list[Text] = entry.get("choices") or list(entry.get("env", {}))
    bounds = {key: number(entry[key].strip()) for key in ("min", "max") if key in entry}
    is_list = isinstance(default, Items) or "candidates" in entry
    sample = default if default and not is_list else next(iter(choices), None)
    param = Param(
        name=str(name),
        type="text",
        is_list=is_list,
        min=bounds.get("min"),
        max=bounds.get("max"),
        candidates=tuple(map(str, entry.get("candidates", ()))),
        description=str(entry.get("description", "")),
    )
    if is_scale and not choices:
        param = replace(param, type="count")
    elif bounds or (sample and not is_list and not sample.quoted and number(sample) is not None):
        param = replace(param, type="number")
    elif sample and not is_list and not sample.quoted and sample.lower() in ("true", "false"):
        param = replace(param, type="switch")
    if is_scale and is_list:
        raise name.place.error(f'the scale "{name}" is a list', "name a parameter that counts the work")
    if param.min is not None and param.max is not None and param.min > param.max:
        raise entry["min"].place.error(f"{name}: min {entry['min']} is above max {entry['max']}", "swap them")
    numeric = all(number(choice) is not None for choice in choices)
    param = replace(param, choices=tuple(_choice(choice, is_list, numeric) for choice in choices))
    param = param.among(param.choices)
    for choice in entry.get("env", {}):
        with choice.place.blamed():
            param.parse_item(choice)
    if default is None:
        return param
    if is_template(as_text(default)):
        raise default.place.error(f'the default "{default}" cannot be a template', "put it where it is used")
    value = _untyped(default)
    with default.place.blamed():
        return replace(param, default=value if value == "" and not is_list else param.parse(value))


def _choice(text: Text, is_list: bool, numeric: bool) -> Scalar:
    return str(text) if text.quoted or is_list else typed(str(text), numeric)
