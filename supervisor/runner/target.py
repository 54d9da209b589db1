"""What the user asked to run: a recipe or a bare command, with their parameters and options."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from ..model.base import Value
from ..model.errors import StallscopeError
from ..model.options import Options
from ..model.plan import Plan
from ..text.secrets.known import KNOWN
from .options import flags_of, options_of
from .shell import in_shell

if TYPE_CHECKING:
    from ..recipe.recipe import Recipe
    from .trials.executors.slurm.options import Slurm

Source = str | os.PathLike[str] | Sequence[str]
"""A built-in recipe's name, a recipe file, or a command as a list of words."""


@dataclass(frozen=True)
class Target:
    recipe: Recipe
    source: str | tuple[str, ...]
    given: Mapping[str, Value] = field(default_factory=dict)  # parameters, as the user gave them
    args: tuple[str, ...] = ()  # added to a recipe's command
    options: Options = field(default_factory=Options)
    slurm: Slurm | None = None  # where its trials go, if not to this machine

    def __post_init__(self) -> None:
        KNOWN.learn_environment(os.environ)
        KNOWN.learn_command(self.args if isinstance(self.source, str) else self.source)

    @classmethod
    def of(
        cls,
        source: Source,
        params: Mapping[str, Value] | None = None,
        args: Sequence[str] = (),
        slurm: Slurm | None = None,
        **keywords: Any,
    ) -> Target:
        given, options = dict(params or {}), options_of(keywords)
        if isinstance(source, str | os.PathLike):
            from ..recipe.load import load

            recipe = load(os.fspath(source))
            options = replace(options, recipes=recipe.texts)
            return cls(recipe, os.fspath(source), given, tuple(args), options, slurm)
        from ..recipe.bare import bare

        argv = tuple(str(word) for word in (*source, *args))
        if not argv:
            raise StallscopeError("the command is empty", hint="put the program after --")
        return cls(bare(argv, given), argv, given, (), options, slurm)

    @property
    def name(self) -> str:
        return self.recipe.name

    def with_options(self, **changes: Any) -> Target:
        return dataclasses.replace(self, options=replace(self.options, **changes))

    def params(self, changed: Mapping[str, Value] | None = None) -> dict[str, Value]:
        """Every parameter: the recipe's defaults, then the user's values, then `changed`."""
        return self.recipe.resolve({**self.given, **(changed or {})})

    def plan(self, changed: Mapping[str, Value] | None = None, args: Sequence[str] = ()) -> Plan:
        plan = self.recipe.plan(self.params(changed), (*self.args, *args))
        KNOWN.learn_plan(plan)
        return self.limit(plan)

    def limit(self, plan: Plan) -> Plan:
        """Apply the user's limits. A silence limit given by hand holds in every phase."""
        stated = self.options.stated_limits
        cleared = dict.fromkeys(stated.keys() & {"stall_after_s", "hang_after_s"})
        return replace(
            plan,
            limits=plan.limits.stating(**stated),
            phases=tuple(replace(phase, **cleared) for phase in plan.phases),
        )

    def command_line(
        self,
        verb: str,
        changed: Mapping[str, Value] | None = None,
        flags: Sequence[str] = (),
        within: Plan | None = None,
    ) -> str:
        """The shell command that applies `verb` to this target, `within` a plan's folder and variables."""
        words = list(flags)
        for name, value in {**self.given, **(changed or {})}.items():
            words += ["-p", f"{name}={self.recipe.spell(name, value)}"]
        words += flags_of(self.options, verb)
        if isinstance(self.source, str):
            words = [self.source, *words, *(["--", *self.args] if self.args else [])]
        else:
            words += ["--", *self.source]
        KNOWN.learn_command(words)
        return in_shell(["stallscope", verb, *words], within)
