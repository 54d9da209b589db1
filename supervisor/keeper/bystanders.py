"""Follows what surrounds a run: the kernel log, the drivers' dumps and the libraries that get loaded."""

from collections.abc import Callable
from contextlib import suppress

from ..model.environment import Environment
from ..model.events import Event, Noted
from ..model.machine import KernelLog, KernelMessage
from ..model.verdict import Finding
from ..probes import environment
from ..probes.kernel_log import KernelLogReader
from ..probes.procfs import Stat
from ..probes.tree import Tree
from .job import Job
from .mailbox import Mailbox, Worker

_COPY_S = 30.0
_MOST_OBSERVED = 32  # processes


class Bystanders:
    def __init__(self, job: Job, mailbox: Mailbox, write: Callable[[Event], None], tree: Tree) -> None:
        self._job = job
        self._mailbox = mailbox
        self._write = write
        self._tree = tree
        self._log = KernelLogReader(job.options.kernel_log)
        self._status: KernelLog | None = None
        self._environment: Environment = job.environment
        self._observe_at_s = 0.0
        self._worker: Worker | None = None
        self._faults: list[KernelMessage] = []
        self._saw_gpu_fault = False
        self._kinds: set[str] = set()  # of the messages that name the tree

    @property
    def saw_oom_kill(self) -> bool:
        return "oom-kill" in self._kinds

    def fault_since(self, at_s: float) -> KernelMessage | None:
        return next((fault for fault in self._faults if fault.at_s >= at_s), None)

    def read_log(self, now_s: float) -> None:
        messages = self._log.read(self._tree.names, now_s)
        status = self._log.status()
        if not messages and status == self._status:
            return
        self._status = status
        self._saw_gpu_fault |= any(message.gpu_fault for message in messages)
        self._faults = [*self._faults, *(m for m in messages if m.ours and m.gpu_fault)][-8:]
        first_of_kind = {m.kind: m for m in reversed(messages) if m.ours and m.kind not in self._kinds}
        self._kinds.update(first_of_kind)
        findings = tuple(map(_finding, first_of_kind.values()))
        self._write(
            Noted(findings=findings, kernel_log=KernelLog(status.source, status.problem, tuple(messages)))
        )

    def observe(self, members: list[Stat], now_s: float, *, anyway: bool = False) -> None:
        """Libraries load early, so this is done ever more rarely."""
        if members and (anyway or now_s >= self._observe_at_s):
            self._observe_at_s = 4 * now_s
            self._worker = self._worker or Worker(self._mailbox)
            self._worker.submit(lambda: self._observe([member.pid for member in members[:_MOST_OBSERVED]]))

    def _observe(self, pids: list[int]) -> None:
        observed = environment.observe(self._environment, pids, self._job.plan.env)
        if observed != self._environment:
            self._environment = observed
            self._write(Noted(environment=observed))

    def finish(self, now_s: float, folder: str) -> None:
        """Drivers often report a hang only when its process is killed, and their dumps expire."""
        self.read_log(now_s)
        self._log.close()
        if self._saw_gpu_fault:
            from ..probes import driver_dumps

            with suppress(TimeoutError):
                files, gaps = Worker(self._mailbox).submit(lambda: driver_dumps.copy(folder)).result(_COPY_S)
                self._write(Noted(gaps=tuple(gaps), attachments=tuple(files)))


def _finding(message: KernelMessage) -> Finding:
    naming = "this program" if message.ours == "proven" else "what is likely this program"
    text = f"The kernel log names {naming}: {message.text} {message.explanation}".strip()
    return Finding("oom-kill" if message.kind == "oom-kill" else "kernel-fault", text)
