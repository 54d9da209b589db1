"""CTest."""

import json
import re
import signal
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from ....model.evidence import Snapshot
from ....model.plan import Plan
from .base import Runner, SeenTest
from .gtest import first_failure

_START = re.compile(r" *Start +(\d+): (.+)$")
# A reason that quotes a pattern runs on to the next line, and takes the time with it.
_END = re.compile(
    r" *(?:\d+/(\d+) )? *Test +#(\d+): (.+?) \.*( +Passed|\*\*\*.*?|(?<=\.)\w.*\*\*\*.*?)(?: +([\d.]+) sec)?$"
)
_OUTPUT = re.compile(r"(\d+): (?!Test command: |Working Directory: |Test timeout computed)(.*)")
_LISTED = re.compile(r" +Test +#(\d+): (.+?)(?: \(Disabled\))?$")
_SIGNALS = {
    "segfault": signal.SIGSEGV,
    "abort": signal.SIGABRT,
    "illegal": signal.SIGILL,
    "numerical": signal.SIGFPE,
    "bus error": signal.SIGBUS,
    "killed": signal.SIGKILL,
    "terminated": signal.SIGTERM,
    "sigtrap": signal.SIGTRAP,
}
_HIDING = ("-Q", "--quiet", "--progress")
_SELECTING = ("-U", "--union", "--rerun-failed")
_SELECTING_BY = (
    *("-R", "--tests-regex", "-E", "--exclude-regex", "-L", "--label-regex", "-LE", "--label-exclude"),
    *(
        "-I",
        "--tests-information",
        "--tests-from-file",
        "--exclude-from-file",
        "-FA",
        "--fixture-exclude-any",
    ),
)


class CTest(Runner):
    name = "ctest"
    start = r"^ *Start +(?P<name>\d+): "

    def __init__(self, plan: Plan, at: int) -> None:
        super().__init__(plan, at)
        self._current: dict[str, SeenTest] = {}

    def read(self, line: str) -> None:
        if found := _OUTPUT.match(line):
            if test := self._current.get(found[1]):
                test.lines.append(found[2])
        elif found := _START.match(line):
            # ctest's own verdict on a repeated test is that of its last try.
            self._current[found[1]] = self.tests[found[1]] = SeenTest(found[2], key=found[1])
            for test in self._current.values():
                test.in_company |= len(self._current) > 1
        elif found := _END.match(line):
            self.planned = self.planned or int(found[1] or 0)
            test = self.tests.setdefault(found[2], SeenTest(found[3], key=found[2]))
            self._current.pop(found[2], None)
            test.seconds, how = float(found[5] or 0), found[4].strip("* ")
            test.signal = next((number for word, number in _SIGNALS.items() if word in how.lower()), None)
            if how == "Passed":
                test.outcome = "passed"
            elif how == "Skipped" or "Disabled" in how:
                test.outcome = "skipped"
            elif "Exception" in how:
                test.outcome = "crashed"
            else:
                test.outcome = (
                    "timeout" if how.startswith("Timeout") else "error" if "Not Run" in how else "failed"
                )
                test.said = first_failure(test.lines) or (
                    "" if how == "Failed" else f"ctest says: {' '.join(how.split())}"
                )

    def _command(self, *more: str, selection: bool = True) -> tuple[str, ...]:
        kept, words = [], iter(self.plan.argv[self.at + 1 :])
        for word in words:
            if not selection and word in _SELECTING_BY:
                next(words, None)
            elif word not in _HIDING and (
                selection or word.partition("=")[0] not in _SELECTING + _SELECTING_BY
            ):
                kept.append(word)
        return *self.plan.argv[: self.at + 1], *kept, *more

    def whole(self) -> Plan:
        self._current.clear()
        # Without -V, a test's output, and so its progress, is hidden.
        limits = replace(self.plan.limits, runner="ctest")  # include(CTest) gives each test 25 minutes.
        env = self.plan.env | {"CTEST_PROGRESS_OUTPUT": "0"}
        return replace(self.plan, argv=self._command("-V"), env=env, limits=limits)

    def rest(self, scratch: Path) -> Plan | None:
        self._give_up_dependents()
        if not (left := [number for number in self._listed if number not in self.tests]):
            return None
        scratch.write_text(",".join(["0,0,0", *left]) + "\n")  # ctest drops the last character
        # The fixtures that have been set up must not be set up again.
        return replace(
            self.whole(), argv=self._command("-V", "-I", str(scratch), "-FA", ".*", selection=False)
        )

    def _give_up_dependents(self) -> None:
        """A new start of ctest does not know which fixtures could not be set up."""
        text = "\n".join(self.listing(*self._command("--show-only=json-v1")))
        tests = json.loads(text[text.find("{") :])["tests"]
        has = {test["name"]: {p["name"]: p["value"] for p in test.get("properties", ())} for test in tests}
        for number, name in self._listed.items():
            faulty = (test.name for test in self.tests.values() if test.outcome not in ("passed", "skipped"))
            needed = has.get(name, {}).get("FIXTURES_REQUIRED") if number not in self.tests else None
            for other in faulty if needed else ():
                if set(needed or ()).intersection(has.get(other, {}).get("FIXTURES_SETUP", ())):
                    said = f"Not run, since its fixture's set-up, {other}, did not pass."
                    self.tests[number] = SeenTest(name, "error", said=said, key=number)
                    break

    def alone(self, test: SeenTest) -> Sequence[str]:
        exactly = re.sub(r"[][^$.|?*+()\\]", r"\\\g<0>", test.name)
        return self._command("-V", "-R", f"^{exactly}$", selection=False)

    def unstarted(self) -> list[str]:
        return [name for number, name in self.__dict__.get("_listed", {}).items() if number not in self.tests]

    def pids(self, running: Sequence[SeenTest], snapshot: Snapshot) -> list[int | None]:
        """ctest does not say. But it starts one process a test, and pids rise until they wrap round."""
        parent = next(
            (process.pid for process in snapshot.processes if process.name == "ctest"), snapshot.root
        )
        children = [process.pid for process in snapshot.processes if process.ppid == parent]
        in_order: list[int | None] = [*sorted(children, key=lambda pid: (pid < parent, pid))]
        return in_order if len(children) == len(running) else [None] * len(running)

    @cached_property
    def _listed(self) -> dict[str, str]:
        """By number."""
        return {
            found[1]: found[2] for found in map(_LISTED.match, self.listing(*self._command("-N"))) if found
        }
