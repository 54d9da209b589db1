"""What a suite needs of a test runner: to follow its output, and to start it again with what is left."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from ....linux.helper import run_helper
from ....model.errors import StallscopeError
from ....model.evidence import Snapshot
from ....model.plan import Plan
from ....model.suites import CaseOutcome

_LISTING_S = 300
_LINES = 200  # that are kept of a test's output


@dataclass
class SeenTest:
    name: str
    outcome: CaseOutcome = "running"
    seconds: float = 0.0
    lines: deque[str] = field(default_factory=lambda: deque(maxlen=_LINES))
    said: str = ""  # why it failed, on one line
    place: str | None = None  # the user's function in which it failed
    signal: int | None = None
    pid: int | None = None
    in_company: bool = False  # other tests ran beside it
    key: str = ""  # by which the runner knows it, if not by its name
    parameters: str = ""  # where its name does not give them


class Runner(ABC):
    name: ClassVar[str]
    log: ClassVar[str] = "stdout.log"  # in which it says what it does
    start: ClassVar[str]  # the pattern of the line with which a test starts; its group `name` is its key
    collecting: ClassVar[str] = ""  # of that with which it starts to look for tests in a `file`

    def __init__(self, plan: Plan, at: int) -> None:
        """The word `at` of the plan's command is the runner."""
        self.plan, self.at = plan, at
        self.tests: dict[str, SeenTest] = {}  # by key, in the order that they started
        self.planned = 0  # by the first start

    @abstractmethod
    def read(self, line: str) -> None:
        """One line of the log."""

    @abstractmethod
    def whole(self) -> Plan: ...

    @abstractmethod
    def rest(self, scratch: Path) -> Plan | None:
        """For all but `tests`; None if there are none. It may write a file at `scratch`."""

    @abstractmethod
    def alone(self, test: SeenTest) -> Sequence[str]:
        """The command that runs only this one."""

    @property
    def preparing_s(self) -> float | None:
        """The time limit of a step that is no test. Imports may well take longer than any test does."""
        limits = self.plan.limits
        return limits.timeout_s and max(limits.timeout_s, limits.stall_after_s)

    def unstarted(self) -> list[str]:
        """The names of the tests that are left, as far as they are known."""
        return []

    def pids(self, running: Sequence[SeenTest], snapshot: Snapshot) -> list[int | None]:
        """The process of each."""
        return [test.pid for test in running]

    def running(self) -> list[SeenTest]:
        return [test for test in self.tests.values() if test.outcome == "running"]

    def begin(self, key: str, name: str) -> SeenTest:
        """A test that the runner repeats keeps a fault that it has had."""
        test = self.tests.setdefault(key, SeenTest(name, key=key))
        if test.outcome not in ("running", "passed", "skipped"):
            return SeenTest(name)
        test.outcome = "running"
        return test

    def listing(self, *argv: str) -> list[str]:
        answer = run_helper(argv, self.preparing_s or _LISTING_S, env=self.plan.env, cwd=self.plan.cwd)
        if answer.status != 0:
            raise StallscopeError(f"cannot list the tests that are left: {answer.problem}")
        return answer.stdout.splitlines()
