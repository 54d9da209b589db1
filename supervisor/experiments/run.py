"""`stallscope.run`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from ..model.base import Value
from ..model.limits import EndOn, Options
from ..model.plan import Plan
from ..model.run import RunResult
from ..record.store import claim
from ..runner.supervise import supervise
from ..runner.target import Duration, Source, Target

StrPath = str | os.PathLike[str]


def run(
    target: Source,
    params: Mapping[str, Value] | None = None,
    *,
    args: Sequence[str] = (),
    out: StrPath | None = None,
    stall_after: Duration = None,
    hang_after: Duration = None,
    end_on: EndOn | None = None,
    timeout: Duration = None,
    grace: Duration = None,
    like: StrPath | None = None,
    relay: bool = False,
    stdin: bool = False,
    pty: bool | None = None,
    leftovers: Literal["leave", "end"] = "leave",
    passive: bool = False,
    catch_crash: bool = False,
    on_hang: Literal["kill", "keep"] = "kill",
    dumps: Sequence[Literal["core", "gdb"]] = (),
    debuginfod: bool = False,
    kernel_log: StrPath | None = None,
    details: Literal["trouble", "always", "never"] = "trouble",
) -> RunResult:
    """Supervise one run of a recipe (a name or a file) or of a command (a list of words).

    A hang, a crash or a failure is an outcome, not an exception. StallscopeError means that the recipe or
    the results folder cannot be used. The program's output is recorded, and shown only with `relay`.
    """
    chosen = Target.of(
        target,
        params,
        args=args,
        stall_after=stall_after,
        hang_after=hang_after,
        end_on=end_on,
        timeout=timeout,
        grace=grace,
    )
    options = Options(
        relay=relay,
        stdin=stdin,
        pty=pty,
        leftovers=leftovers,
        passive=passive,
        catch_crash=catch_crash,
        on_hang=on_hang,
        dumps=tuple(dumps),
        debuginfod=debuginfod,
        kernel_log=os.fspath(kernel_log) if kernel_log else None,
        details=details,
    )
    plan = plan_like(chosen, Path(like) if like else None)
    return supervise(
        plan, claim(Path(out) if out else None, plan.name), options, command_line(chosen, options)
    )


def plan_like(target: Target, like: Path | None) -> Plan:
    """The target's plan, with the times that earlier results in `like` predict for it."""
    plan = target.plan()
    if like is None:
        return plan
    from ..runner.like import expected_from

    return replace(plan, limits=replace(plan.limits, expected_s=expected_from(like, plan)))


def command_line(target: Target, options: Options) -> str:
    """With the flags that change what the program meets."""
    flags = {
        "--pty": options.pty,
        "--no-pty": options.pty is False,
        "--leftovers=end": options.leftovers == "end",
        "--passive": options.passive,
        "--catch-crash": options.catch_crash,
    }
    return target.command_line("run", flags=[flag for flag, given in flags.items() if given])
