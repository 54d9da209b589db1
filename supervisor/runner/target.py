"""What the user asked to run: a recipe or a bare command, with their parameters and limits."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, get_args

from msgspec.structs import replace

from ..model.base import Value
from ..model.errors import StallscopeError
from ..model.limits import EndOn
from ..model.plan import Plan
from ..text.secrets.known import KNOWN
from ..text.units import parse_duration

if TYPE_CHECKING:
    from ..recipe.recipe import Recipe

Source = str | os.PathLike[str] | Sequence[str]
"""A built-in recipe's name, a recipe file, or a command as a list of words."""
Duration = str | float | None


@dataclass(frozen=True)
class Target:
    recipe: Recipe
    source: str | tuple[str, ...]
    given: Mapping[str, Value] = field(default_factory=dict)  # parameters, as the user gave them
    args: tuple[str, ...] = ()  # added to a recipe's command
    limits: Mapping[str, float | str | None] = field(default_factory=dict)  # these replace the recipe's

    def __post_init__(self) -> None:
        KNOWN.learn_environment(os.environ)
        KNOWN.learn_command(self.args if isinstance(self.source, str) else self.source)

    @classmethod
    def of(
        cls,
        source: Source,
        params: Mapping[str, Value] | None = None,
        *,
        args: Sequence[str] = (),
        stall_after: Duration = None,
        hang_after: Duration = None,
        end_on: EndOn | None = None,
        timeout: Duration = None,
        grace: Duration = None,
    ) -> Target:
        given = dict(params or {})
        limits = _limits(stall_after=stall_after, hang_after=hang_after, timeout=timeout, grace=grace)
        if end_on is not None:
            if end_on not in get_args(EndOn):
                raise StallscopeError(f'end_on is "proven" or "likely", not "{end_on}"')
            limits["end_on"] = end_on
        if isinstance(source, str | os.PathLike):
            from ..recipe.load import load

            return cls(load(os.fspath(source)), os.fspath(source), given, tuple(args), limits)
        from ..recipe.bare import bare

        argv = tuple(str(word) for word in (*source, *args))
        if not argv:
            raise StallscopeError("the command is empty", hint="put the program after --")
        return cls(bare(argv, given), argv, given, (), limits)

    @property
    def name(self) -> str:
        return self.recipe.name

    def params(self, changed: Mapping[str, Value] | None = None) -> dict[str, Value]:
        """Every parameter: the recipe's defaults, then the user's values, then `changed`."""
        return self.recipe.resolve({**self.given, **(changed or {})})

    def plan(self, changed: Mapping[str, Value] | None = None, args: Sequence[str] = ()) -> Plan:
        plan = self.recipe.plan(self.params(changed), (*self.args, *args))
        KNOWN.learn_plan(plan)
        return self.limit(plan)

    def limit(self, plan: Plan) -> Plan:
        """Apply the user's limits. A silence limit given by hand holds in every phase."""
        cleared = dict.fromkeys(self.limits.keys() & {"stall_after_s", "hang_after_s"})
        return replace(
            plan,
            limits=plan.limits.stating(**self.limits),
            phases=tuple(replace(phase, **cleared) for phase in plan.phases),
        )

    def command_line(
        self, verb: str, changed: Mapping[str, Value] | None = None, flags: Sequence[str] = ()
    ) -> str:
        """The shell command that applies `verb` to this target."""
        words = list(flags)
        for name, value in {**self.given, **(changed or {})}.items():
            words += ["-p", f"{name}={self.recipe.spell(name, value)}"]
        for key, limit in self.limits.items():
            spelt = limit if isinstance(limit, str) else f"{limit or 0:.10g}s"
            words += ["--" + key.removesuffix("_s").replace("_", "-"), spelt]
        if isinstance(self.source, str):
            words = [self.source, *words, *(["--", *self.args] if self.args else [])]
        else:
            words += ["--", *self.source]
        KNOWN.learn_command(words)
        return shlex.join(["stallscope", verb, *words])


def _limits(**durations: Duration) -> dict[str, float | str | None]:
    limits: dict[str, float | str | None] = {}
    for name, duration in durations.items():
        if duration is None:
            continue
        seconds = parse_duration(duration)
        if seconds == 0 and name in ("stall_after", "hang_after"):
            raise StallscopeError(f"{name.replace('_', '-')} must be longer than 0")
        # As in timeout(1), a timeout of 0 is none.
        limits[f"{name}_s"] = None if name == "timeout" and seconds == 0 else seconds
    return limits
