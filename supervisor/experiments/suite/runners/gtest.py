"""A GoogleTest program."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from ....model.plan import Plan
from ....record.hiding import hidden
from ....record.store import write_whole
from .base import Runner, SeenTest

_MARK = re.compile(r"\[ +(RUN|OK|FAILED|SKIPPED) +\] ([^\s,]+)(?:, where (.*?))?(?: \((\d+) ms\))?$")
_PLANNED = re.compile(r"\[=+\] Running (\d+) tests? from")
_SUITE = re.compile(r"\[-+\] \d+ tests? from ([^\s,]+)(.*ms total\))?")
_FAILURE = re.compile(r"(?:.*/)?(.+?)(?::\d+)?: Failure$")
_UNSHARDED = {"GTEST_TOTAL_SHARDS": "1", "GTEST_SHARD_INDEX": "0"}


def first_failure(lines: Iterable[str]) -> str:
    """The first assertion that failed, on one line."""
    rest = iter(lines)
    for line in rest:
        if found := _FAILURE.match(line):
            said = [found[1] + ":"]
            said += (each.strip() for each, _ in zip(rest, range(5), strict=False))
            end = next(
                (n for n, each in enumerate(said) if each.startswith("[") or _FAILURE.match(each)), None
            )
            return " ".join(filter(None, said[:end]))
    return ""


class GTest(Runner):
    name = "gtest"
    start = r"\[ RUN      \] (?P<name>\S+)"

    def __init__(self, plan: Plan, at: int) -> None:
        super().__init__(plan, at)
        self._current: SeenTest | None = None
        self._setting_up: str | None = None  # a suite that has begun, and has yet to start a test

    def read(self, line: str) -> None:
        found, test = _MARK.search(line), self._current
        if found and found[1] == "RUN":
            self._current = test = self.begin(found[2], found[2])
            self._setting_up = None
        elif found and test and found[2] == test.name:
            test.lines.append(line)
            test.outcome = "passed" if found[1] == "OK" else "failed" if found[1] == "FAILED" else "skipped"
            test.seconds, test.parameters = int(found[4] or 0) / 1000, found[3] or ""
            test.said = first_failure(test.lines) if test.outcome == "failed" else ""
            self._current = test = None
        elif planned := _PLANNED.match(line):
            self.planned, self._current, test = self.planned or int(planned[1]), None, None
        elif not test and (suite := _SUITE.match(line)):
            self._setting_up = None if suite[2] else suite[1]
        if test:
            test.lines.append(line)

    def whole(self) -> Plan:
        # With `brief`, a test that hangs would never be named.
        argv = tuple(word for word in self.plan.argv if not word.startswith("--gtest_brief"))
        return replace(self.plan, argv=argv, env=self.plan.env | {"GTEST_BRIEF": "0"})

    def rest(self, scratch: Path) -> Plan | None:
        for name, parameters in self._listed.items():
            if test := self.tests.get(hidden(name)):
                test.parameters = parameters
            elif self._setting_up == name.partition(".")[0]:
                said = f"Not run, since the set-up of {self._setting_up} did not finish."
                self.tests[name] = SeenTest(name, "error", said=said, key=name)
        self._setting_up = None
        if not (left := self.unstarted()):
            return None
        write_whole(scratch, os.fsencode(f"--gtest_filter={':'.join(left)}\n"))
        plan = self.whole()
        return replace(plan, argv=(*plan.argv, f"--gtest_flagfile={scratch}"), env=plan.env | _UNSHARDED)

    def alone(self, test: SeenTest) -> Sequence[str]:
        return *self.plan.argv, f"--gtest_filter={test.name}"

    def unstarted(self) -> list[str]:
        return [name for name in self.__dict__.get("_listed", ()) if hidden(name) not in self.tests]

    @cached_property
    def _listed(self) -> dict[str, str]:
        """The tests that the user's command runs, with their parameters."""
        env, listed, suite, typed = os.environ | self.plan.env, {}, "", ""
        # A listing would overwrite the report that --gtest_output names.
        for line in self.listing(*self.plan.argv, "--gtest_list_tests", "--gtest_output="):
            if found := re.fullmatch(r"(\S+\.)(?:  # (.*))?", line):
                suite, typed = found[1], found[2] or ""
            elif suite and (found := re.fullmatch(r"  (\S+)(?:  # (.*))?", line)):
                listed[suite + found[1]] = " and ".join(filter(None, (typed, found[2])))
        also = (
            "--gtest_also_run_disabled_tests" in self.plan.argv
            or env.get("GTEST_ALSO_RUN_DISABLED_TESTS") == "1"
        )
        names = [name for name in listed if also or not re.search(r"(^|[./])DISABLED_", name)]
        shards, shard = int(env.get("GTEST_TOTAL_SHARDS", 1)), int(env.get("GTEST_SHARD_INDEX", 0))
        return {name: listed[name] for name in names[shard::shards]}
