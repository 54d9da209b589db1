"""What a strategy's request comes to: a plan to run, and the commands that let a person run it again."""

import dataclasses
import os
import shlex
import shutil

from ...model.plan import Plan
from ...model.searches import RERUNS
from ...text.secrets.known import shown_variable
from ..target import Target
from .request import Request


def plan_for(target: Target, request: Request) -> Plan:
    if request.plan:
        return request.plan
    if request.purpose == "device":
        return Target.of("peak", request.params).plan()
    plan = target.plan(request.params, () if request.launch else request.args)
    if launch := request.launch:
        plan = Plan(
            name=plan.name,
            argv=launch.argv + request.args,
            cwd=launch.cwd or plan.cwd,
            env=plan.env | launch.env,
            limits=plan.limits,
            debug_env=plan.debug_env,
            checker=plan.checker,
            checker_fail_on=plan.checker_fail_on,
            collect=plan.collect,
        )
    if request.purpose == "debug" or request.purpose == "checker" or request.purpose == "crash":
        plan = plan.rerun(request.purpose) or plan
    return plan


def supervised_command(target: Target, request: Request) -> str:
    """The `stallscope run` command that repeats a trial."""
    if request.purpose == "crash":
        target = target.with_options(catch_crash=True)
    if request.purpose == "device":
        return Target.of("peak", request.params).command_line("run")
    if request.launch or request.plan or request.purpose in RERUNS:
        plan = plan_for(target, request)
        bare = Target(target.recipe, plan.argv, options=target.options)
        return _within(plan, bare.command_line("run"))
    if isinstance(target.source, str):
        target = dataclasses.replace(target, args=target.args + request.args)
    else:
        target = dataclasses.replace(target, source=target.source + request.args)
    return target.command_line("run", request.params)


def own_command(plan: Plan, command: tuple[str, ...]) -> str:
    """The program's own command line, for a shell."""
    program, *args = command
    name = os.path.basename(program)
    # Our own programs go by their names where the PATH finds them: their folder means nothing to others.
    found = name.startswith("stallscope") and shutil.which(name, path=plan.env.get("PATH")) == program
    return _within(plan, shlex.join([name if found else program, *args]))


def _within(plan: Plan, command: str) -> str:
    """A shell command, with the plan's folder, and those of its variables that hold no secret."""
    shown = {name: value for name, value in plan.env.items() if shown_variable(name, value) == value}
    variables = "".join(f"{name}={shlex.quote(value)} " for name, value in shown.items())
    return (f"cd {shlex.quote(plan.cwd)} && " if plan.cwd else "") + variables + command
