"""`stallscope.run`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

from msgspec.structs import replace

from ..model.base import Value
from ..model.options import Options
from ..model.plan import Plan
from ..model.run import RunResult
from ..record.run_folder import RunFolder, fetch, waiting_for
from ..record.store import DEFAULT_PARENT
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
    folder = folder_for(plan, chosen.options, Path(out) if out else None)
    return supervise(plan, folder, chosen.options, chosen.command_line("run"))


def folder_for(plan: Plan, options: Options, out: Path | None) -> RunFolder:
    """First delivers what was left waiting by earlier runs, whose machine or whole job was killed."""
    for work in waiting_for(DEFAULT_PARENT) if out is None else ():
        fetch(work)
    # A dump may be too large for any disk but the one that the user chose.
    return RunFolder.claim(out, plan.name, may_wait=not (options.dumps or plan.before_kill))


def plan_like(target: Target, like: Path | None) -> Plan:
    """The target's plan, with the times that earlier results in `like` predict for it."""
    plan = target.plan()
    if like is None:
        return plan
    from ..runner.like import expected_from

    return replace(plan, limits=replace(plan.limits, expected_s=expected_from(like, plan)))
