"""Turns a checked recipe and values for its parameters into one Plan, with every path decided."""

import os
import shutil
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..model.base import Value, as_text
from ..model.errors import RecipeError
from ..model.limits import Limits
from ..model.plan import (
    Answer,
    AuditRule,
    CheckRule,
    Command,
    FailureRule,
    MetricRule,
    PhaseRule,
    Plan,
    TestRule,
)
from .document import Text
from .schema import ENV, RECIPE
from .shapes import Variables, Words

Spec = dict[str, Any]
"""A recipe, or a part of one, as the schema reads it."""

_FIELDS = {
    "stall_after": "stall_after_s",
    "hang_after": "hang_after_s",
    "timeout": "timeout_s",
    "grace": "grace_s",
    "bandwidth": "bytes_per_s",
    "cache": "cache_bytes",
}
_STEPS = ("setup", "warmup", "cleanup", "before_kill", "collect")


def make_plan(
    name: str, spec: Spec, values: dict[str, Value], variables: Variables, args: Sequence[str]
) -> Plan:
    filled = RECIPE.fill(spec, variables)

    def command(words: list[Any]) -> Command:
        argv = Words().fill(words, variables)
        return (_locate(argv[0], _home(words, spec, values)), *argv[1:]) if argv else ()

    argv, wrapper = command(spec["command"]), command(spec.get("wrapper", []))
    if not argv or not argv[0]:
        raise RecipeError(f"the command of {name} names no program", hint="write command: [./bench]")
    env = filled.get("env", {})
    for param, entry in spec.get("params", {}).items():
        chosen = values[param] if isinstance(values[param], list) else [values[param]]
        for choice, settings in entry.get("env", {}).items():
            if choice in map(as_text, chosen):  # type: ignore[arg-type]
                env |= ENV.fill(settings, variables)
    cwd = _working_folder(spec, filled, argv[0], env)
    watch = _fields(filled.get("watch", {}))
    progress, ignore = (_any_of(watch.pop(key, [])) for key in ("progress", "ignore"))
    max_rss = watch.pop("max_rss", None)
    steps: Spec = {key: tuple(filter(None, map(command, spec.get(key, [])))) for key in _STEPS}
    checker, crash = filled.get("checker", {}), filled.get("catch_crash", {})
    tests = filled.get("tests")
    metrics = [MetricRule(**{"name": "metric"} | entry) for entry in filled.get("metrics", [])]
    return Plan(
        name=name,
        argv=(*wrapper, *argv, *filled.get("args", ()), *args),
        wrapper_length=len(wrapper),
        cwd=cwd,
        env=env,
        params=values,
        limits=Limits().stating(**watch, max_rss_bytes=max_rss and int(max_rss)),
        pty=filled.get("pty", True),
        calls=filled.get("calls", "auto"),
        progress=progress,
        ignore=ignore,
        phases=tuple(PhaseRule(**_fields({"name": "phase"} | entry)) for entry in filled.get("phases", [])),
        metrics=tuple(rule for rule in metrics if rule.pattern or rule.json or rule.csv),
        checks=tuple(CheckRule(**entry) for entry in filled.get("checks", [])),
        fail_on=tuple(FailureRule(**entry) for entry in filled.get("fail_on", [])),
        audits=tuple(AuditRule(**_fields(entry)) for entry in filled.get("audit", [])),
        answers=tuple(Answer(**entry) for entry in filled.get("answers", [])),
        tests=tests and TestRule(**tests | {"list": command(spec["tests"].get("list", []))}),
        debug_env=filled.get("debug_env", {}),
        checker=command(spec.get("checker", {}).get("command", [])),
        checker_fail_on=tuple(FailureRule(**entry) for entry in checker.get("fail_on", [])),
        crash_args=crash.get("args", ()),
        crash_env=crash.get("env", {}),
        **steps,
    )


def find_program(plan: Plan) -> str | None:
    return shutil.which(plan.program, path=plan.env.get("PATH"))


def _fields(entry: Spec) -> Spec:
    return {_FIELDS.get(key, key): value for key, value in entry.items() if key != "only"}


def _any_of(patterns: list[str]) -> str | None:
    return "|".join(f"(?:{each})" for each in patterns) if len(patterns) > 1 else next(iter(patterns), None)


def _first(words: list[Any]) -> Text:
    first: Text = next(text for word in words for text in (word if isinstance(word, list) else [word]))
    return first


def _home(words: list[Any], spec: Spec, values: Mapping[str, Value]) -> Path | None:
    """The folder of the file that named this command's program; None if the command line did."""
    if folder := _first(words).place.folder:
        return folder
    binary = spec.get("params", {}).get("binary", {})
    for text in (binary.get("default"), *binary.get("choices", ())):
        if isinstance(text, Text) and text == values["binary"]:
            return text.place.folder
    return None


def _locate(program: str, home: Path | None) -> str:
    if "/" in program:
        return str((home or Path.cwd()) / program)
    if not program.startswith("stallscope"):
        return program
    # Our own programs are installed with us, in a folder that need not be on the PATH.
    folders = (sysconfig.get_path("scripts"), sysconfig.get_path("scripts", "posix_user"))
    return shutil.which(program, path=os.pathsep.join(folders)) or program


def _working_folder(spec: Spec, filled: Spec, program: str, env: Mapping[str, str]) -> str | None:
    if "cwd" in filled:
        return str((spec["cwd"].place.folder or Path.cwd()) / filled["cwd"])
    folder = _first(spec["command"]).place.folder
    needed = filled.get("run_beside")
    if needed and not os.path.exists((folder or Path()) / needed):
        found = shutil.which(program, path=env.get("PATH"))
        if found and os.path.exists((beside := Path(found).resolve().parent) / needed):
            return str(beside)
    return str(folder) if folder else None
