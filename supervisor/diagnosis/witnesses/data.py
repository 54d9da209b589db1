"""Whether data moved, other than to our terminals: through files, pipes, sockets or a disk."""

import mmap
from collections.abc import Iterator

from ...model.evidence import Io, Process
from ..interval import Interval, ThreadChange
from ..situation import Situation
from .testimony import Testimony

_TRICKLE_PER_S = 64 << 10  # less may be a heartbeat, or a loop that rereads a status file
_PROGRAM_START = 8 * _TRICKLE_PER_S  # starting a program reads its libraries' headers


class DataWitness:
    def hear(self, situation: Situation) -> Iterator[Testimony]:
        if found := moved(situation):
            size, how = found
            trickle = is_trickle(situation, size)
            yield Testimony(
                state="advanced",
                about="data",
                kind="transferring",
                summary=f"{'A little data' if trickle else 'Data'} is moving: {how}.",
                doubt="so little may be a heartbeat or a log" * trickle,
            )


def is_trickle(situation: Situation, size: int) -> bool:
    return size < _TRICKLE_PER_S * situation.interval.length_s


def moved(situation: Situation) -> tuple[int, str] | None:
    """How many bytes, where they are counted, and how they moved."""
    interval = situation.interval
    active = [process for process in interval.after.processes if not _only_ticks_over(situation, process)]
    # A reaped child's counts pass to its parent, so only sums over the tree mean anything.
    ios = [interval.io(process) for process in active]
    total = Io(
        **{
            name: sum(getattr(io, name) for io in ios) - sum(getattr(p.io, name) for p in interval.ended)
            for name in Io.__struct_fields__
        }
    )
    nudges = sum(
        io.written_bytes
        for process, io in zip(active, ios, strict=True)
        if process.has_eventfd and _all_nudges(io)
    )
    relayed = interval.after.relayed[1] - interval.before.relayed[0]
    if (written := total.written_bytes - nudges - relayed) > 0:
        return written, f"it wrote {written:,} bytes to files or pipes"
    changes = [interval.changes[thread.tid] for process in active for thread in process.threads]
    starts_programs = any(c.wait and c.wait.kind == "child" and c.wakes for c in changes)
    floor = (
        _PROGRAM_START * max(interval.length_s, 1) if starts_programs else _TRICKLE_PER_S * interval.length_s
    )
    if total.read_bytes > floor:
        return total.read_bytes, f"it read {total.read_bytes:,} bytes"
    # Its output may go to a file, and a disk is written in whole pages.
    if total.disk_bytes > (relayed and relayed + 2 * mmap.PAGESIZE):
        return total.disk_bytes, f"it moved {total.disk_bytes:,} bytes to or from disk"
    for process in active:
        if found := _moved_on(interval, process):
            return found
    users = (change for change in changes if not situation.serves(change.thread.tid))
    return next(((0, how) for how in map(_received, users) if how), None)


def _all_nudges(io: Io) -> bool:
    """An event loop is woken by 8 bytes. In a stream of those, one may be counted by half as we read."""
    return abs(io.written_bytes - 8 * io.writes) <= (8 if io.writes > 8 else 0)


def _only_ticks_over(situation: Situation, process: Process) -> bool:
    """None but its service threads ran, or those that poll for their peers, and they moved only a trickle."""
    interval = situation.interval
    ran = [t.tid for t in process.threads if interval.changes[t.tid].cpu_s or interval.changes[t.tid].wakes]
    if not ran or not all(map(situation.ticks_over, ran)):
        return False
    io, (streamed, _) = interval.io(process), _moved_on(interval, process) or (0, "")
    return is_trickle(situation, max(io.written_bytes, io.read_bytes, streamed))


def _moved_on(interval: Interval, process: Process) -> tuple[int, str] | None:
    old = interval.earlier(process)
    # What is written to stdout's file has been counted: as output, or as a write.
    stdout = next((file[2:] for file in process.positions if file.startswith("1:/")), None)
    steps = {
        file: position - old.positions.get(file, position)
        for file, position in process.positions.items()
        if file.partition(":")[2] != stdout
    }
    if steps and steps[file := max(steps, key=steps.__getitem__)] > 0:
        return steps[file], f"{process.name} moved on through {file.partition(':')[2]}"
    if process.major_faults > old.major_faults:
        return 0, f"{process.name} is paging in from disk"
    # A queue that only grows has a reader that is stuck.
    drained = (name for name, size in old.queued.items() if process.queued.get(name, 0) < size)
    return next(((0, f"{process.name} read from {name.partition(':')[2]}") for name in drained), None)


def _received(change: ThreadChange) -> str | None:
    """Sockets and disk flushes have no counters, but a wait ends before its deadline only for a reason."""
    wait = change.wait
    if change.new or not change.wakes or not wait:
        return None
    if change.thread.state == "D" and wait.kind != "child":
        return f"{change.thread.name} keeps completing waits for I/O"
    carriers = [c for c in wait.channels if c.kind in ("pipe", "terminal") or c.target.startswith("socket:")]
    if carriers and (change.woken_early or not wait.timed):
        return f"{change.thread.name} keeps being woken by {carriers[0].target}"
    return None
