"""`stallscope.run`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

from msgspec.structs import replace

from ..model.base import Value
from ..model.plan import Plan
from ..model.run import RunResult
from ..record.store import claim
from ..runner.options import RunKeywords, StrPath
from ..runner.supervise import supervise
from ..runner.target import Source, Target


def run(
    target: Source,
    params: Mapping[str, Value] | None = None,
    *,
    args: Sequence[str] = (),
    out: StrPath | None = None,
    like: StrPath | None = None,
    **options: Unpack[RunKeywords],
) -> RunResult:
    """Supervise one run of a recipe (a name or a file) or of a command (a list of words).

    A hang, a crash or a failure is an outcome, not an exception. StallscopeError means that the recipe or
    the results folder cannot be used. The program's output is recorded, and shown only with `relay`.
    """
    options.setdefault("leftovers", "leave")
    chosen = Target.of(target, params, args, **options)
    if chosen.slurm:
        raise TypeError("run takes no slurm; use repeat")
    plan = plan_like(chosen, Path(like) if like else None)
    return supervise(
        plan, claim(Path(out) if out else None, plan.name), chosen.options, chosen.command_line("run")
    )


def plan_like(target: Target, like: Path | None) -> Plan:
    """The target's plan, with the times that earlier results in `like` predict for it."""
    plan = target.plan()
    if like is None:
        return plan
    from ..runner.like import expected_from

    return replace(plan, limits=replace(plan.limits, expected_s=expected_from(like, plan)))
