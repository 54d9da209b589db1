"""What changed between two snapshots."""

from typing import NamedTuple

from ..model.evidence import Io, Process, Snapshot, Thread, Wait

WORK_FLOOR = 0.02  # of a core
# Going to sleep and waking up took 7 to 35 µs in virtual machines. To allow more would overlook real work.
_WAKE_COST_S = 20e-6
_BURST_S = 1e-3  # between two sleeps: far more than a poll takes
_SOME_READING_PER_S = 64 << 10  # less may be a loop that rereads a status file


class ThreadChange(NamedTuple):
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
    def net_cpu_s(self) -> float:
        """What it would use on an idle machine, without the cost of waking from timed waits that run out."""
        wait = self.wait
        if not wait or not wait.timed:
            return self._uncrowded(self.cpu_s)
        if self.cpu_s > max(self.wakes, 1) * _BURST_S:
            return self.cpu_s + self.queued_s  # It wanted this much.
        expiring = wait.kind == "sleep" or self.wakes * (wait.timeout_s or 0) < 2 * self.length_s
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

    def io(self, process: Process) -> Io:
        old = self._earlier[process.pid].io if process.pid in self._earlier else Io()
        return Io(**{name: getattr(process.io, name) - getattr(old, name) for name in Io.__struct_fields__})

    def moved(self) -> str | None:
        """How data moved, other than to our terminals, if any did."""
        alive = {process.pid for process in self.after.processes}
        # A reaped child's counts pass to its parent, so only sums over the tree mean anything.
        gone = [process.io for pid, process in self._earlier.items() if pid not in alive]
        ios = [(process, self.io(process)) for process in self.after.processes]
        nudges = sum(io.written_bytes for p, io in ios if p.has_eventfd and io.written_bytes == 8 * io.writes)
        written = sum(io.written_bytes for _, io in ios) - sum(io.written_bytes for io in gone) - nudges
        written -= self.after.relayed[1] - self.before.relayed[0]
        read = sum(io.read_bytes for _, io in ios) - sum(io.read_bytes for io in gone)
        if written > 0:
            return f"it wrote {written:,} bytes to files or pipes"
        # Starting a program reads its libraries' headers.
        starts_programs = any(
            change.wait and change.wait.kind == "child" and change.wakes for change in self.changes.values()
        )
        if read > _SOME_READING_PER_S * (8 * max(self.length_s, 1) if starts_programs else self.length_s):
            return f"it read {read:,} bytes"
        if (disk := sum(io.disk_bytes for _, io in ios) - sum(io.disk_bytes for io in gone)) > 0:
            return f"it moved {disk:,} bytes to or from disk"
        for process in self.after.processes:
            old = self._earlier.get(process.pid, process)
            for file, position in process.positions.items():
                if position > old.positions.get(file, position):
                    return f"{process.name} moved on through {file.partition(':')[2]}"
            if process.major_faults > old.major_faults:
                return f"{process.name} is paging in from disk"
        return next(filter(None, map(_received, self.changes.values())), None)


def _received(change: ThreadChange) -> str | None:
    """Sockets and disk flushes have no counters, but a wait without a deadline ends only for a reason."""
    wait = change.wait
    if change.new or not change.wakes or not wait:
        return None
    if change.thread.state == "D" and wait.kind != "child":
        return f"{change.thread.name} keeps completing waits for I/O"
    carries_data = any(channel.kind in ("pipe", "socket", "terminal") for channel in wait.channels)
    early = wait.timed and change.wakes * (wait.timeout_s or 0) > 2 * (
        change.length_s + (wait.timeout_s or 0)
    )
    if carries_data and (early or not wait.timed):
        return f"{change.thread.name} keeps being woken by {wait.channels[0].target}"
    return None
