"""Keeps what bears on the verdict of a program that ends by itself: metrics, failures, crashes."""

import signal
from collections.abc import Callable, Collection

from ..diagnosis import ending
from ..diagnosis.ending import RunVerdict
from ..linux import procfs
from ..model.events import Event, Measured, Noted
from ..model.plan import Plan
from ..model.run import FAULT_SIGNALS, Crash, Metric
from ..model.verdict import Finding, Gap
from ..recipe.checks import failures

_UNTRACED = Gap("the stack at the crash", "the run was not traced", "run it again with --catch-crash")
_OOM_KILL = Finding(
    "oom-kill", "It died of SIGKILL while the kernel's out-of-memory killer was at work: likely its doing."
)


class ExitFacts:
    def __init__(self, plan: Plan, write: Callable[[Event], None]) -> None:
        """Make it before the program starts."""
        self._plan = plan
        self._write = write
        self._metrics: list[Metric] = []
        self._failures: list[Finding] = []
        self._oom_kills = procfs.machine_count("oom_kill")
        self.trouble: str | None = None  # what went wrong on our side

    def enter(self, item: Metric | Finding) -> None:
        if isinstance(item, Metric):
            self._metrics.append(item)
            self._write(Measured(item))
        else:
            self._failures.append(item)
            self._write(Noted(failures=(item,)))

    def check(self, last_text: str, unreadable: Collection[str]) -> None:
        """Hold the metrics to the recipe's checks."""
        for failure in failures(self._plan, self._metrics, last_text, unreadable):
            self.enter(failure)

    def judge(self, code: int, at_s: float, caught: Crash | None, oom_logged: bool) -> RunVerdict:
        """`oom_logged`: the kernel log has already said that the program was killed for memory."""
        killed = code in (-signal.SIGKILL, 128 + signal.SIGKILL)
        if killed and not oom_logged and procfs.machine_count("oom_kill") > self._oom_kills:
            self._write(Noted(findings=(_OOM_KILL,)))
        verdict = ending.exited(code, at_s, self._failures, caught, self.trouble)
        if verdict.crash and not verdict.crash.stacks and verdict.crash.signal in FAULT_SIGNALS:
            self._write(Noted(gaps=(_UNTRACED,)))
        return verdict
