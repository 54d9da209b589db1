"""Follows what surrounds a run: the kernel log, the drivers' dumps and the libraries that get loaded."""

import signal
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cached_property

from ..diagnosis.ending import signal_name
from ..linux import procfs
from ..linux.procfs import Stat
from ..linux.tree import Tree
from ..model.environment import Environment
from ..model.events import Event, Noted
from ..model.machine import KernelLog, KernelMessage
from ..model.run import FAULT_SIGNALS
from ..model.verdict import Finding, Gap
from ..probes.failure import as_gap
from ..probes.machine import observer
from ..probes.machine.kernel_log import KernelLogReader
from .job import Job
from .mailbox import Mailbox, Worker

_OBSERVING_S, _DUMP_WRITTEN_S, _COPY_S = 0.5, 2.0, 30.0
_MOST_DEATHS = 8
_STARTING_S = 8.0  # A short run must not end between loading its driver and our next look.
_POSSIBLE = "possible-kernel-fault"
_MOST_OBSERVED = 32  # processes


class MachineWatch:
    def __init__(self, job: Job, mailbox: Mailbox, write: Callable[[Event], None], tree: Tree) -> None:
        self._job = job
        self._mailbox = mailbox
        self._write = write
        self._tree = tree
        self._log = KernelLogReader(job.options.kernel_log)
        self._log_failed = False
        self._status: KernelLog | None = None
        self._environment: Environment = job.environment
        self._observe_at_s = 0.0
        self._shapes: dict[int, tuple[str, int]] = {}  # by pid, when last observed
        self._faults: list[KernelMessage] = []
        self._fault_seen_s: float | None = None
        self._copy_due = True
        self._observing: Future[None] | None = None
        self._deaths_noted: set[tuple[str, int]] = set()
        self._copied: list[str] = []
        self._kinds: set[str] = set()  # of the messages that name the tree

    @cached_property
    def _worker(self) -> Worker:
        return Worker(self._mailbox)

    @property
    def saw_oom_kill(self) -> bool:
        return "oom-kill" in self._kinds

    def fault_since(self, at_s: float) -> KernelMessage | None:
        """The first, but one against a process that has ended must not hide one against another."""
        faults = [fault for fault in self._faults if fault.at_s >= at_s]
        return min(faults, key=lambda fault: not (fault.pid and procfs.status(fault.pid)), default=None)

    def read_log(self, now_s: float) -> None:
        if not self._log_failed:
            with as_gap("the kernel log", self._give_log_up):
                self._read_log(now_s)

    def _give_log_up(self, gap: Gap) -> None:
        self._log_failed = True
        self._note(gap)

    def _read_log(self, now_s: float) -> None:
        messages = self._log.read(self._tree.names, now_s)
        status = self._log.status()
        # A driver writes its dump just after its message, and may drop it long before the verdict.
        if self._copy_due and self._fault_seen_s is not None and now_s > self._fault_seen_s + _DUMP_WRITTEN_S:
            self._copy_due = False
            self._worker.submit(self._copy_dumps)
        if not messages and status == self._status:
            return
        self._status = status
        if self._fault_seen_s is None and any(message.gpu_fault for message in messages):
            self._fault_seen_s = now_s
        self._faults = [*self._faults, *(m for m in messages if m.ours and m.gpu_fault)][-8:]
        first_of_kind = {m.kind: m for m in reversed(messages) if m.ours and m.kind not in self._kinds}
        self._kinds.update(first_of_kind)
        possible = [m for m in messages if m.possibly_ours and _POSSIBLE not in self._kinds][:1]
        self._kinds.update(_POSSIBLE for _ in possible)
        findings = tuple(map(_finding, (*first_of_kind.values(), *possible)))
        self._write(
            Noted(findings=findings, kernel_log=KernelLog(status.source, status.problem, tuple(messages)))
        )

    def observe(self, members: list[Stat], now_s: float, *, anyway: bool = False) -> None:
        """Libraries load early, so this is done ever more rarely, and only where a process has grown."""
        self._note_deaths(stalled=anyway)
        if members and (anyway or now_s >= self._observe_at_s):
            self._observe_at_s = now_s * (1.5 if now_s < _STARTING_S else 4)
            shapes = {m.pid: (m.name, m.mapped_bytes) for m in members[:_MOST_OBSERVED]}
            changed = [pid for pid, shape in shapes.items() if shape != self._shapes.get(pid)]
            self._shapes = shapes
            if changed:
                self._observing = self._worker.submit(lambda: self._observe(changed))

    def _note_deaths(self, stalled: bool) -> None:
        """Many a healthy program kills a child that it has done with, so SIGKILL is news only in a stall."""
        for death in self._tree.deaths.seen:
            news = death.signal in FAULT_SIGNALS or (stalled and death.signal == signal.SIGKILL)
            if (
                news
                and (death.name, death.signal) not in self._deaths_noted
                and len(self._deaths_noted) < _MOST_DEATHS
            ):
                self._deaths_noted.add((death.name, death.signal))
                text = f"Its descendant {death.name} (pid {death.pid}) died of {signal_name(death.signal)}."
                self._write(Noted(findings=(Finding("descendant-died", text),)))

    def _observe(self, pids: list[int]) -> None:
        with as_gap("the libraries in use", self._note):
            observed = observer.observe(self._environment, pids, self._job.plan.env)
            if observed != self._environment:
                self._environment = observed
                self._write(Noted(environment=observed))

    def _note(self, gap: Gap) -> None:
        self._write(Noted(gaps=(gap,)))

    def finish(self, now_s: float) -> None:
        """Drivers often report a hang only when its process is killed."""
        self.read_log(now_s)
        self._log.close()
        self._note_deaths(stalled=False)
        if self._observing:
            wait([self._observing], _OBSERVING_S)
        if self._fault_seen_s is not None:
            with suppress(TimeoutError):
                self._worker.submit(self._copy_dumps).result(_COPY_S)

    def _copy_dumps(self) -> None:
        from ..probes.gpu import driver_dumps

        if not self._copied:
            with as_gap("the driver's dumps", self._note):
                self._copied, gaps = driver_dumps.copy(self._job.folder)
                self._write(Noted(gaps=tuple(gaps), attachments=tuple(self._copied)))


def _finding(message: KernelMessage) -> Finding:
    if message.possibly_ours:
        lead = "The kernel logged a fault on a GPU that this program has open, and named no process"
        return Finding(_POSSIBLE, f"{lead}: {message.text} {message.explanation}")
    naming = "this program" if message.ours == "proven" else "what is likely this program"
    text = f"The kernel log names {naming}: {message.text} {message.explanation}".strip()
    return Finding("oom-kill" if message.kind == "oom-kill" else "kernel-fault", text)
