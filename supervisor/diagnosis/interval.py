"""What changed between two snapshots."""

from ..model.base import Frozen
from ..model.evidence import Io, Process, Snapshot, Thread, Wait

WORK_FLOOR = 0.02  # of a core
# Going to sleep and waking up took 7 to 35 µs in virtual machines. To allow more would overlook real work.
_WAKE_COST_S = 20e-6
_BURST_S = 1e-3  # between two sleeps: far more than a poll takes


class ThreadChange(Frozen, frozen=True):
    """One thread over the interval."""

    process: Process
    thread: Thread
    wait: Wait | None  # its wait, even if we caught it in the instant between two
    length_s: float
    cpu_s: float
    user_s: float
    kernel_s: float
    queued_s: float
    wakes: int
    new: bool

    @property
    def share(self) -> float:
        return self.cpu_s / self.length_s

    @property
    def unqueued_s(self) -> float:
        """The interval's length, less its waits for a CPU. Those are counted only when they end."""
        return max(self.length_s - self.queued_s, self.cpu_s) or self.length_s

    @property
    def kernel_share(self) -> float:
        return self.kernel_s / ((self.user_s + self.kernel_s) or 1)

    @property
    def woken_early(self) -> bool:
        """It woke over twice as often as its timeout could have run out."""
        timeout_s = (self.wait.timeout_s if self.wait else None) or 0
        return self.wakes * timeout_s > 2 * (self.length_s + timeout_s)

    @property
    def net_cpu_s(self) -> float:
        """What it would use on an idle machine, without the cost of waking from timed waits that run out."""
        wait = self.wait
        if not wait or not wait.timed:
            return self._uncrowded(self.cpu_s)
        if self.cpu_s > max(self.wakes, 1) * _BURST_S:
            return self.cpu_s + self.queued_s  # It wanted this much.
        expiring = wait.kind == "sleep" or not self.woken_early
        return self._uncrowded(self._beyond_waking_s if expiring else self.cpu_s)

    @property
    def _beyond_waking_s(self) -> float:
        return max(self.cpu_s - self.wakes * _WAKE_COST_S, 0)

    def _uncrowded(self, used_s: float) -> float:
        """In the time that it queued for a CPU, its loop would have gone on at the same pace."""
        return used_s * self.length_s / self.unqueued_s

    @property
    def works_between_waits(self) -> bool:
        if self.wait and self.thread.state != "R":
            return self.busy
        return self.wakes > 1 and self._uncrowded(self._beyond_waking_s) >= WORK_FLOOR * self.length_s

    @property
    def busy(self) -> bool:
        """It uses CPU, or would if it got any."""
        return self.net_cpu_s >= WORK_FLOOR * self.length_s or (self.thread.state == "R" and not self.wait)


class Interval:
    def __init__(self, before: Snapshot, after: Snapshot, our_stops: dict[int, int]) -> None:
        self.before, self.after = before, after
        self.length_s = max(after.at_s - before.at_s, 1e-3)
        self._earlier = {process.pid: process for process in before.processes}
        threads = {thread.tid: thread for process in before.processes for thread in process.threads}
        self.changes = {
            thread.tid: self._change(process, thread, threads.get(thread.tid), our_stops.get(thread.tid, 0))
            for process in after.processes
            for thread in process.threads
        }

    def _change(self, process: Process, thread: Thread, earlier: Thread | None, stops: int) -> ThreadChange:
        old = earlier or Thread(tid=0, inner_tid=0, name="", state="")
        wakes = max(thread.wakes - old.wakes - stops, 0)
        return ThreadChange(
            process=process,
            thread=thread,
            wait=thread.wait or (old.wait if wakes and old.wait and old.wait.timed else None),
            length_s=self.length_s,
            cpu_s=max(thread.cpu_s - old.cpu_s, 0),
            user_s=max(thread.user_s - old.user_s, 0),
            kernel_s=max(thread.kernel_s - old.kernel_s, 0),
            queued_s=max(thread.queued_s - old.queued_s, 0),
            wakes=wakes,
            new=earlier is None,
        )

    @property
    def unseen_cpu_s(self) -> float:
        """Used by what has ended since. Reaped time comes in ticks, so this can be negative."""

        def total(snapshot: Snapshot) -> float:
            return sum(process.cpu_s + process.reaped_s for process in snapshot.processes)

        def living(snapshot: Snapshot) -> float:
            return sum(thread.cpu_s for process in snapshot.processes for thread in process.threads)

        ended = (total(self.after) - living(self.after)) - (total(self.before) - living(self.before))
        gone = (t for p in self.before.processes for t in p.threads if t.tid not in self.changes)
        return ended - sum(thread.cpu_s for thread in gone)

    @property
    def ended(self) -> list[Process]:
        alive = {process.pid for process in self.after.processes}
        return [process for pid, process in self._earlier.items() if pid not in alive]

    def earlier(self, process: Process) -> Process:
        """As it was at the last look; as it is, if it is new."""
        return self._earlier.get(process.pid, process)

    def io(self, process: Process) -> Io:
        old = self._earlier[process.pid].io if process.pid in self._earlier else Io()
        return process.io - old
