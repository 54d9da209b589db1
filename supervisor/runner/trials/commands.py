"""What a strategy's request comes to: a plan to run, and the commands that let a person run it again."""

import dataclasses

from msgspec.structs import replace

from ...model.plan import Plan
from ...model.searches import RERUNS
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
    return replace(plan, calls="on") if request.purpose == "calls" else plan


def supervised_command(target: Target, request: Request) -> str:
    """The `stallscope run` command that repeats a trial."""
    if request.purpose == "crash":
        target = target.with_options(catch_crash=True)
    if request.purpose == "calls":
        target = target.with_options(calls="on")
    if request.purpose == "device":
        return Target.of("peak", request.params).command_line("run")
    if request.launch or request.plan or request.purpose in RERUNS:
        plan = plan_for(target, request)
        bare = Target(target.recipe, plan.argv, options=target.options)
        return bare.command_line("run", within=plan)
    if isinstance(target.source, str):
        target = dataclasses.replace(target, args=target.args + request.args)
    else:
        target = dataclasses.replace(target, source=target.source + request.args)
    return target.command_line("run", request.params)
