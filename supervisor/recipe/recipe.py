"""What every target offers, whether it is a recipe file or a bare command."""

import copy
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from msgspec.structs import replace

from ..model.base import Value, as_text
from ..model.errors import RecipeError
from ..model.plan import Plan
from ..text.secrets.known import KNOWN
from .params import Param, split_list, suggestion


class Recipe(ABC):
    def __init__(self, name: str, params: dict[str, Param]) -> None:
        self.name = name
        self.params = params
        self.scale: str | None = None  # the parameter that counts the work
        self.other_counts: dict[str, int] = {}  # that add to it, each with its value when unset
        self.device: str | None = None  # the parameter that picks the device
        self.texts: dict[str, str] = {}  # of the user's own files that it was read from, by name
        self.matrix: dict[str, tuple[Value, ...]] = {}

    @abstractmethod
    def plan(self, params: Mapping[str, Value], args: Sequence[str] = ()) -> Plan:
        """One run, with defaults for the parameters not given, and `args` after the command."""

    def narrow(self, phase: str) -> dict[str, Value]:
        """The parameters that run only this phase; none if the recipe does not say how."""
        return {}

    def excludes(self, params: Mapping[str, Value]) -> bool:
        """Whether the recipe's matrix leaves this combination out."""
        return False

    def param(self, name: str) -> Param:
        if name not in self.params:
            raise RecipeError(
                f'{self.name} has no parameter "{name}"', hint=suggestion(name, self.params, "parameters")
            )
        return self.params[name]

    def resolve(self, given: Mapping[str, Value]) -> dict[str, Value]:
        """Every parameter's checked value, from `-p` text or typed values."""
        for name, given_value in given.items():
            KNOWN.learn_value(name, given_value)
        parsed = {name: self.param(name).parse(value) for name, value in given.items()}
        values = {}
        for name, param in self.params.items():
            value = parsed.get(name, param.default)
            if value is None:
                about = f" ({param.description})" if param.description else ""
                raise RecipeError(
                    f'{self.name} needs a value for "{name}"{about}', hint=f"add -p {name}=VALUE"
                )
            values[name] = value
        return values

    def as_list(self, name: str) -> Self:
        """This recipe with a parameter read as a list, which a bare command has no way to declare."""
        param = self.param(name)
        if param.is_list:
            return self
        if param.type != "any":
            raise RecipeError(
                f'the parameter "{name}" of {self.name} is not a list', hint="give it a default like [a, b]"
            )
        param = replace(param, is_list=True, type="text")
        return self._with(replace(param, default=param.parse(as_text(param.default))))

    def among(self, name: str, values: Iterable[Value]) -> Self:
        """This recipe, storing alike the values that a search or a sweep is to give a parameter."""
        values = list(values)
        KNOWN.learn_alternatives({name: values})
        return self._with(self.param(name).among(values))

    def _with(self, param: Param) -> Self:
        changed = copy.copy(self)
        changed.params = self.params | {param.name: param}
        return changed

    def spell(self, name: str, value: Value) -> str:
        """The text after `-p name=` that gives this value."""
        if not isinstance(value, list):
            return as_text(value)
        items = [as_text(item) for item in value]
        short = ",".join(items)
        simple = not any(char.isspace() for char in short) and split_list(short) == items
        return short if simple else json.dumps(items, ensure_ascii=False)
