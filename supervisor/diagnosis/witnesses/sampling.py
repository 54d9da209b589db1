"""Decides which busy threads may be stopped for samples, and which then need their memory watched."""

from collections.abc import Iterable, Sequence
from select import PIPE_BUF

from ...model.evidence import Burst, Process
from ..interval import Interval, ThreadChange
from . import samples

_BULK_PER_S = 1 << 20
_MOST_CROWDING = 16  # less than that share of bulk is not even work
_LEAST_TICKS_S = 0.05


def _most_kernel_share(change: ThreadChange) -> float:
    """With too few clock ticks to tell, it may all be the kernel's."""
    return change.kernel_share if change.user_s + change.kernel_s > _LEAST_TICKS_S else 1.0


def _may_use_sockets(interval: Interval, process: Process) -> bool:
    """A TCP connection whose count stands still is not in use. Other sockets have no count."""
    before = interval.earlier(process).positions
    counts = {name: count for name, count in process.positions.items() if ":socket:" in name}
    return process.has_connections and not (
        counts and all(0 < n == before.get(name) for name, n in counts.items())
    )


def moves_bulk(interval: Interval, change: ThreadChange) -> bool:
    """A stop can cut a read or a write short, and such a thread plainly works."""
    io, wait = interval.io(change.process), change.wait
    # Nothing counts what goes through send and recv, but they come up short only where they would sleep.
    if change.wakes > 1 and not (wait and wait.timed) and _may_use_sockets(interval, change.process):
        return True
    # One long write is counted only when it ends.
    if wait and not wait.multiplexed and any(c.writing and c.kind != "terminal" for c in wait.channels):
        return True
    span_s = max(change.unqueued_s, change.length_s / _MOST_CROWDING)
    # A signal cuts short neither a transfer to or from a disk, nor a write that is whole or nothing.
    whole_bytes = io.written_bytes if io.written_bytes <= PIPE_BUF * io.writes else 0
    at_risk = io.read_bytes + io.written_bytes - max(io.disk_bytes, whole_bytes)
    return at_risk > _BULK_PER_S * span_s and _most_kernel_share(change) > 0.02


def to_sample(interval: Interval) -> list[ThreadChange]:
    """The busiest first. Of one that got no CPU, nothing says whether it moves bulk data."""
    busy = (c for c in interval.changes.values() if c.busy and c.cpu_s and c.thread.state not in "TtD")
    return sorted((c for c in busy if not moves_bulk(interval, c)), key=lambda change: -change.cpu_s)


def sleeps_through(change: ThreadChange, length_s: float) -> bool:
    """It has worked, but is now in a wait that will not run out in this time."""
    wait = change.thread.wait
    return wait is not None and (not wait.timed or (wait.timeout_s or 0) > length_s)


def shape(change: ThreadChange, burst: Burst) -> samples.SpinShape:
    sleeps = change.wakes > 0 and change.share + change.queued_s / change.length_s < 0.9
    return samples.shape(burst, _most_kernel_share(change), sleeps)


def any_works(interval: Interval, bursts: Iterable[Burst]) -> bool:
    return any(shape(interval.changes[burst.tid], burst) == "advancing" for burst in bursts)


def suspected(interval: Interval, bursts: Sequence[Burst]) -> list[ThreadChange]:
    """The threads that may be spinning. None, if any is seen to work: the rest need no closer look."""
    if any_works(interval, bursts):
        return []
    changes = interval.changes
    return [changes[burst.tid] for burst in bursts if shape(changes[burst.tid], burst) != "too-few"]
