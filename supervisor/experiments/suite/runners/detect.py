"""Tells which test runner a command is, without running it."""

import contextlib
import mmap
import os
import re
import shutil

from ....model.errors import StallscopeError
from ....model.plan import Plan
from .base import Runner
from .ctest import CTest
from .gtest import GTest
from .pytest import Pytest

RUNNERS: dict[str, type[Runner]] = {runner.name: runner for runner in (GTest, CTest, Pytest)}


def runner_of(plan: Plan, framework: str | None) -> Runner:
    """A wrapper such as `timeout`, `mpirun` or `uv run` may come first."""
    if framework is not None and framework not in RUNNERS:
        raise StallscopeError(f'"{framework}" is no test framework', hint=f"they are {', '.join(RUNNERS)}")
    for at, word in enumerate(plan.argv):
        if (found := _kind(word)) and framework in (None, found):
            return RUNNERS[found](plan, at)
    if framework:
        return RUNNERS[framework](plan, len(plan.argv) - 1)
    if not shutil.which(plan.argv[0]):
        raise StallscopeError(f"cannot run {plan.argv[0]}: there is no such program")
    raise StallscopeError(
        f"{plan.name} is not a GoogleTest program, ctest or pytest",
        hint="if it passes its arguments on to one, give --framework; otherwise list it in a suite file, "
        "or use stallscope run",
    )


def _kind(word: str) -> str | None:
    name, path = os.path.basename(word), shutil.which(word)
    if re.fullmatch(r"ctest3?", name):
        return "ctest"
    if re.fullmatch(r"(-m)?py\.?test(-?[\d.]+)?", name):
        return "pytest"
    with (
        contextlib.suppress(OSError, ValueError),
        open(path or "", "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as program,
    ):
        if program[:4] == b"\x7fELF" and max(program.find(b"[ RUN      ]"), program.find(b"libgtest")) >= 0:
            return "gtest"
    return None
