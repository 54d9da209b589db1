"""Which threads of the tree one thread waits for."""

from collections.abc import Iterable
from typing import Literal

from ..model.base import Frozen
from ..model.evidence import Process, Wait
from ..vendors.runtimes import inside
from .interval import ThreadChange
from .situation import Situation

# guess: the wait names nobody, and these are who would usually end it.
Via = Literal["mutex", "join", "lock", "pipe", "child", "guess"]


class Edge(Frozen, frozen=True):
    to: int  # a thread
    via: Via
    label: str


def leads(process: Process) -> list[int]:
    """The threads whose end the process waits for: its main thread, or all, once that has exited."""
    tids = [thread.tid for thread in process.threads]
    return tids[:1] if tids[0] == process.pid else tids


def edges_of(situation: Situation, change: ThreadChange) -> list[Edge]:
    wait = change.wait
    if situation.duty(change.thread.tid) == "collective" and not _is_rank(situation, change):
        return _team(situation, change)
    if not wait:
        return []
    return _known(situation, change, wait) or (
        [] if wait.kind == "mutex" else _guessed(situation, change, wait)
    )


def _is_rank(situation: Situation, change: ThreadChange) -> bool:
    return change.process.pid in situation.members or bool(inside(situation.frames(change.thread.tid), "mpi"))


def _team(situation: Situation, change: ThreadChange) -> list[Edge]:
    """Those that have not come to the barrier."""
    tids = (thread.tid for thread in change.process.threads)
    late = (tid for tid in tids if situation.place(tid).own and not situation.duty(tid))
    return [Edge(tid, "guess", "its team") for tid in late]


def _to(processes: Iterable[Process], via: Via, label: str = "") -> list[Edge]:
    return [Edge(tid, via, label or f"child {p.pid}") for p in processes for tid in leads(p)]


def _known(situation: Situation, change: ThreadChange, wait: Wait) -> list[Edge]:
    process = change.process
    if held := situation.held_up_by(change.thread.tid):
        return [Edge(held[0], "mutex", held[1])]
    if wait.kind in ("mutex", "join"):
        scope = situation.processes.values() if wait.shared and wait.kind == "mutex" else [process]
        owners = [t.tid for p in scope for t in p.threads if t.inner_tid == wait.owner]
        if wait.kind == "join":
            return [Edge(tid, "join", f"the end of thread {tid}") for tid in owners]
        return [Edge(tid, "mutex", f"mutex {wait.on}") for tid in owners]
    if wait.kind in ("child", "signal"):
        children = situation.children[process.pid]
        named = [child for child in children if child.threads[0].inner_tid == wait.owner]
        return _to(named or children, "child")
    edges = []
    for channel in wait.channels:
        peers = [situation.processes[pid] for pid in channel.peers if pid in situation.processes]
        # An event loop watches a pipe of its own so that it can be woken.
        ends = [peer for peer in peers if peer is not process] or ([] if wait.multiplexed else peers)
        if wait.kind == "lock":
            edges += _to(ends, "lock", f"the lock on {channel.target}")
        else:
            edges += _to(ends, "pipe", channel.target)
    return edges


def _guessed(situation: Situation, change: ThreadChange, wait: Wait) -> list[Edge]:
    tid, process = change.thread.tid, change.process
    if situation.serves(tid):
        return []
    if tid == process.pid and situation.duty(tid) == "scheduler":
        # Any one of Go's idle threads may be the one that minds the timers and the network for all.
        idle = (situation.changes[t.tid] for t in process.threads[1:] if situation.duty(t.tid) == "scheduler")
        return [Edge(c.thread.tid, "guess", "its scheduler") for c in idle if _has_a_job(situation, c)]
    # A pool's own threads are in the same library as the caller that waits for it.
    caller = tid == process.pid or situation.place(tid).own
    delegates = caller and situation.duty(tid) in ("delegates", "rechecks")
    edges = []
    # Once the user's own main function has returned, the runtime waits for the threads that it left.
    if delegates or (wait.kind == "futex" and not situation.place(tid).own and _is_first(situation, change)):
        others = (
            situation.changes[thread.tid]
            for thread in process.threads
            if thread.tid not in (tid, process.pid)
        )
        workers = (other.thread.tid for other in others if _has_a_job(situation, other))
        edges += [Edge(worker, "guess", "another thread") for worker in workers]
    # A parent that polls, or waits on an event or on shared memory, is most likely minding its children.
    minding = wait.kind == "channel" or wait.shared or (wait.timed and situation.rhythms.has_woken(change))
    if delegates or (minding and tid == process.pid):
        lasting = (child for child in situation.children[process.pid] if not situation.lead(child).new)
        edges += _to(lasting, "guess")
    return [edge for edge in edges if not situation.serves(edge.to)]


def _is_first(situation: Situation, change: ThreadChange) -> bool:
    """The main thread, or the one that a launcher's main thread has started in its place, as java's does."""
    wait = situation.lead(change.process).wait
    joined = wait and wait.kind == "join" and wait.owner == change.thread.inner_tid
    return bool(joined) or change.thread.tid == change.process.pid


def _has_a_job(situation: Situation, change: ThreadChange) -> bool:
    """An idle thread of a pool waits on a futex, with none of the user's code on its stack."""
    idle = change.wait and change.wait.kind in ("futex", "join") and not change.wait.timed
    return situation.place(change.thread.tid).own or not idle
