"""Works out which tests lie behind a run: GoogleTest's, those that ctest launches, or a list parameter's."""

import mmap
import os
import re
from collections.abc import Mapping

import msgspec

from ...linux.helper import run_helper
from ...model.base import Value, as_text
from ...model.plan import Plan
from ...runner.trials.lab import Trials
from ...runner.trials.request import Attempt, Launch
from ...text.patterns import Pattern
from .frameworks import CTest, GoogleTest, ListedTests, Suite, is_googletest

_LISTING_S = 60
_CTEST_STARTED = re.compile(r" +Start +\d+: (.+)$")
_CTEST_SOUND = re.compile(r" *\d+/\d+ Test +#\d+: (.+?) \.*(?: +Passed|\*\*\*Skipped|\*\*\*Not Run)")


class _Property(msgspec.Struct):
    name: str
    value: object


class _CTest(msgspec.Struct):
    name: str
    command: tuple[str, ...] = ()
    properties: tuple[_Property, ...] = ()


class _CTestInfo(msgspec.Struct):
    tests: tuple[_CTest, ...] = ()


def suite_behind(
    trials: Trials, attempt: Attempt, param: str | None = None, victim: str | None = None
) -> tuple[Suite, Attempt | None] | None:
    """The suite, and `attempt` again if it was a run of exactly that suite."""
    plan, lines, base = trials.plan(attempt.request), trials.output(attempt), attempt.request.params
    rule = plan.tests
    if param is None and (os.path.basename(plan.program) == "ctest" or (rule and rule.framework == "ctest")):
        launch = _launched_by_ctest(plan, lines, victim)
        # One test to a process: only the order of ctest's own tests can matter.
        single = launch and any(re.fullmatch(r"--gtest_filter=[^*?:-]+", word) for word in launch.argv)
        if launch and not (single and rule):
            return GoogleTest(launch, base), None
    elif param is None and not (rule and rule.param) and is_googletest(lines):
        return GoogleTest(base=base), attempt
    param = param or (rule.param if rule else None)
    if param is None:
        return None
    suite = _listed_suite(trials, plan, param, base)
    seen = suite.read(lines)
    return None if seen and not seen.started else (suite, attempt)


def _listed_suite(trials: Trials, plan: Plan, param: str, base: Mapping[str, Value]) -> Suite:
    rule, given = plan.tests, plan.params[param]
    if rule and rule.framework == "ctest" and rule.listed and param == rule.param:
        # Without the fixtures that it would add, which have no number in the selection.
        tests = _listing((*plan.argv[plan.wrapper_length :], "-N", "-FA", ".*"), rule.listed, plan)
        filtered = any(word in ("-R", "--tests-regex") for word in trials.target.args)
        return CTest(param, tests, rule, base, filtered)
    if isinstance(given, list) and given:
        tests = tuple(map(as_text, given))
    elif rule and rule.list and rule.listed:
        tests = _listing(rule.list, rule.listed, plan)
    else:
        tests = tuple(map(as_text, trials.target.recipe.param(param).choices))
    return ListedTests(param, tests, rule, base)


def _listing(command: tuple[str, ...], pattern: str, plan: Plan) -> tuple[str, ...]:
    lines = run_helper(command, _LISTING_S, env=plan.env, cwd=plan.cwd).stdout.splitlines()
    return tuple(found["name"] for found in map(Pattern(pattern).search, lines) if found)


def _launched_by_ctest(plan: Plan, lines: list[str], victim: str | None) -> Launch | None:
    """ctest hides a test's output and has no say in its order, so we run the binary as it would."""
    answer = run_helper(
        (*plan.argv[plan.wrapper_length :], "--show-only=json-v1"), _LISTING_S, env=plan.env, cwd=plan.cwd
    )
    try:
        tests = msgspec.json.decode(answer.stdout[answer.stdout.find("{") :], type=_CTestInfo).tests
    except msgspec.DecodeError:
        return None
    started = {found[1].strip() for found in map(_CTEST_STARTED.match, lines) if found}
    troubled = started - {found[1] for found in map(_CTEST_SOUND.match, lines) if found}
    name = victim.rpartition(".")[2].partition("/")[0] if victim else "gtest"
    for test in sorted(tests, key=lambda test: test.name not in troubled):
        wanted = test.name in troubled or victim is not None or not troubled
        if wanted and any(_holds(word, "gtest") and _holds(word, name) for word in test.command):
            properties = {one.name: one.value for one in test.properties}
            settings, folder = properties.get("ENVIRONMENT"), properties.get("WORKING_DIRECTORY")
            pairs = (
                str(setting).partition("=") for setting in (settings if isinstance(settings, list) else ())
            )
            argv = plan.argv[: plan.wrapper_length] + test.command
            return Launch(argv, str(folder) if folder else None, {key: value for key, _, value in pairs})
    return None


def _holds(path: str, text: str) -> bool:
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(text.encode()) >= 0
    except (OSError, ValueError):
        return False
