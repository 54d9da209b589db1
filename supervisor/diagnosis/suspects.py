"""When nothing works, finds the thread that matters: the one that the others wait for."""

from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from ..model.evidence import Channel, Wait
from ..model.stacks import Frame
from ..model.verdict import CauseKind
from ..vendors.runtimes import inside, runtime_of
from .graph import Edge, Via
from .interval import ThreadChange
from .situation import Situation

_OUTSIDER_FLOOR = 0.05  # of a core; less is a harness that waits for us
_LOCKS: tuple[Via, ...] = ("mutex", "join", "lock")
_LEAST_PATIENCE_S = 600


class Tier(IntEnum):
    MAIN = 0  # the main thread waits for it, however indirectly
    PROCESS = 1  # another process's main thread does
    SIDE = 2  # perhaps a service thread, perhaps the one that should wake the others


class Suspicion(IntEnum):
    """Lower wins."""

    PROVEN = 0
    DOUBT = 1  # any one of these may yet end the stall
    STOPPED = 2
    CYCLE = 3
    KERNEL = 4
    SPIN = 5
    INPUT = 6
    LOCK = 7
    WAIT = 8
    CROWD = 9
    WRAPPER = 10
    SERVICE = 11


class Suspect(NamedTuple):
    rank: Suspicion
    tier: Tier
    kind: CauseKind
    tid: int
    channel: Channel | None = None
    cycle: tuple[int, ...] = ()


def culprit(situation: Situation) -> tuple[Suspect, list[int]]:
    """The thread that names the cause, and the chain of waits that leads to it."""
    graph, root = situation.graph, situation.look.snapshot.root
    main = graph.reach(graph.leads(graph.processes[root]) if root in graph.processes else [])
    led = graph.reach(tid for process in graph.processes.values() for tid in graph.leads(process))
    suspects = [
        suspect
        for tid, change in situation.changes.items()
        for suspect in _suspect(situation, change, Tier(2 - (tid in main) - (tid in led)), main)
    ]
    suspects = _without_machine(situation, suspects)
    odd = _odd_ones(situation, suspects)
    chosen = min(
        suspects, key=lambda s: (s.rank, s.tid not in odd, s.tier, s.kind == "pipe-wait", not _writes(s))
    )
    chain, reached = [chosen.tid], main if chosen.tid in main else led
    while (before := reached.get(chain[0])) is not None:
        chain.insert(0, before)
    if chosen.kind in ("pipe-wait", "lock-wait") or chosen.rank == Suspicion.WRAPPER:
        # A deadline further up will break this wait.
        for change in map(situation.changes.__getitem__, chain):
            if change.wait and change.wait.timed and not _loops(situation, change):
                tid = change.thread.tid
                return Suspect(Suspicion.DOUBT, chosen.tier, "sleeping", tid), chain[: chain.index(tid) + 1]
    change = situation.changes[chosen.tid]
    # An alarm may end any wait or loop. One that keeps ringing has had its chance.
    alarmed = change.process.has_timer and situation.age_s < situation.horizon_s
    if (
        alarmed
        and chosen.rank >= Suspicion.SPIN
        and chosen.kind != "polling"
        and not situation.rhythms.keeps_waking(change)
    ):
        return Suspect(Suspicion.DOUBT, chosen.tier, "sleeping", chosen.tid), chain
    return chosen, chain


def _writes(suspect: Suspect) -> bool:
    return bool(suspect.channel and suspect.channel.writing)


def _loops(situation: Situation, change: ThreadChange) -> bool:
    return situation.rhythms.loops(change, change.wait.timeout_s if change.wait else None)


def _suspect(
    situation: Situation, change: ThreadChange, tier: Tier, main: dict[int, int | None]
) -> list[Suspect]:
    """What this thread would be blamed for, if it were the one."""
    thread, wait, tid = change.thread, change.wait, change.thread.tid

    def blame(rank: Suspicion, kind: CauseKind, channel: Channel | None = None) -> list[Suspect]:
        return [Suspect(rank, tier, kind, tid, channel)]

    if thread.state == "T":
        return blame(Suspicion.STOPPED, "stopped")
    if reading := situation.readings.get(tid):
        if not reading.spins:
            return blame(Suspicion.DOUBT, "unknown")
        if inside(situation.frames(tid), "mpi") and _has_ranks_elsewhere(situation, change):
            return blame(Suspicion.DOUBT, "remote-wait")
        # A runtime that busy-waits for other ranks, or for its team, is a wrapper like any other.
        frames = situation.frames(tid)
        for_others = inside(frames, "mpi") or _waits_for_team(frames)
        return blame(Suspicion.CROWD if for_others else Suspicion.SPIN, "spinning")
    edges = situation.graph.edges[tid]
    if thread.state == "D" and not edges:
        in_driver = bool(wait and any(channel.kind == "device" for channel in wait.channels))
        return blame(Suspicion.KERNEL, "device-wait" if in_driver else "io-wait")
    if thread.state == "t" or not wait or wait.kind == "other":
        return blame(Suspicion.SERVICE if tier == Tier.SIDE else Suspicion.DOUBT, "unknown")
    if cycle := _lock_cycle(situation, tid):
        kind: CauseKind = "lock-wait" if wait.kind == "lock" else "deadlock"
        # A program may lock a mutex twice so as to wait for another thread to unlock it.
        proven = tid in main and (len(cycle) > 1 or len(change.process.threads) == 1)
        return [
            Suspect(Suspicion.PROVEN if proven else Suspicion.CYCLE, tier, kind, tid, _first(wait), cycle)
        ]
    found = [
        Suspect(rank, tier, kind, tid, channel)
        for channel in wait.channels
        for rank, kind in _channel_causes(situation, wait, channel, tier, edges)
        if kind != "input-wait" or not wait.timed or _loops(situation, change)
    ]
    if wait.timed and _loops(situation, change):
        return found + blame(_waiting_rank(situation, change, tier), "polling")
    if wait.kind in ("futex", "mutex") and not wait.timed and situation.rhythms.keeps_waking(change):
        return blame(Suspicion.DOUBT, "unknown")  # as in a queue of jobs that mostly sleep
    if edges:
        return found + blame(Suspicion.SERVICE, "sleeping" if wait.timed else "deadlock")
    if wait.timed or (wait.kind == "signal" and change.process.has_timer and tier != Tier.SIDE):
        return found + _sleeper(situation, change, tier)
    if wait.kind == "fifo":
        return blame(Suspicion.WAIT, "pipe-wait")
    if wait.kind == "child":  # for one that has just ended
        return blame(Suspicion.WRAPPER, "polling" if _loops(situation, change) else "unknown")
    return found + blame(_waiting_rank(situation, change, tier), "deadlock")


def _waits_for_team(frames: Sequence[Frame]) -> bool:
    return bool(inside([frame for frame in frames if not frame.in_c_runtime][:1], "openmp"))


def _first(wait: Wait) -> Channel | None:
    return wait.channels[0] if wait.channels else None


def _lock_cycle(situation: Situation, tid: int) -> tuple[int, ...]:
    cycle = situation.graph.cycle(tid, _LOCKS)
    members = [situation.changes[member] for member in cycle]
    # Threads are read one by one, so a cycle is real only if none of them has moved since the last look.
    still = all(not member.wakes and not member.new for member in members)
    # Any thread of a process can release its file lock.
    alone = all(len(m.process.threads) == 1 for m in members if m.wait and m.wait.kind == "lock")
    return tuple(cycle) if still and alone else ()


def _has_ranks_elsewhere(situation: Situation, change: ThreadChange) -> bool:
    ranks = {c.process.pid for tid, c in situation.changes.items() if inside(situation.frames(tid), "mpi")}
    launched_elsewhere = change.process.pid == situation.look.snapshot.root and len(ranks) == 1
    return bool(change.process.remote_peers) or launched_elsewhere


def _channel_causes(
    situation: Situation, wait: Wait, channel: Channel, tier: Tier, edges: list[Edge]
) -> list[tuple[Suspicion, CauseKind]]:
    # A launcher watches its input, and its port, besides its children.
    incidental = tier == Tier.SIDE or (wait.multiplexed and bool(edges))
    outside = [pid for pid in channel.peers if pid not in situation.graph.processes]
    elsewhere = bool(channel.remote) or any(_outsider_lives(situation, pid) for pid in outside)
    if channel.is_output:
        return [(Suspicion.DOUBT, "remote-wait")]
    if channel.kind == "terminal" or (channel.is_stdin and not elsewhere):
        if incidental and wait.multiplexed:
            return []
        return [(Suspicion.WAIT if incidental else Suspicion.INPUT, "input-wait")]
    if channel.is_stdin:
        return [] if incidental and wait.multiplexed else [(Suspicion.DOUBT, "remote-wait")]
    if wait.kind == "lock":
        return [(Suspicion.DOUBT, "remote-wait")] if elsewhere else [(Suspicion.LOCK, "lock-wait")]
    if channel.remote or outside or (channel.kind == "listener" and not incidental):
        return [(Suspicion.DOUBT, "remote-wait")]
    if channel.kind == "device" and not incidental and not wait.timed:
        return [(Suspicion.KERNEL, "device-wait")]
    if not wait.timed and any(edge.label == channel.target for edge in edges):
        # A helper process that waits for orders is idle; one that cannot write is not.
        helper = tier == Tier.SIDE or (tier == Tier.PROCESS and not channel.writing)
        return [(Suspicion.SERVICE if helper else Suspicion.WAIT, "pipe-wait")]
    return []


def _outsider_lives(situation: Situation, pid: int) -> bool:
    interval = situation.interval
    before, after = ({o.pid: o for o in s.outsiders}.get(pid) for s in (interval.before, interval.after))
    if not before or not after:
        return True
    napping = any(o.nap_s is not None and o.nap_s <= situation.horizon_s for o in (before, after))
    # Its time comes in clock ticks.
    return napping or after.cpu_s - before.cpu_s > _OUTSIDER_FLOOR * interval.length_s + 0.02


def _waiting_rank(situation: Situation, change: ThreadChange, tier: Tier) -> Suspicion:
    wait, frames = change.wait, situation.frames(change.thread.tid)
    # A member of an OpenMP team that waits in the program's own code holds the others up.
    if inside(frames, "openmp"):
        return Suspicion.WRAPPER if _waits_for_team(frames) else Suspicion.WAIT
    if tier == Tier.SIDE:
        return Suspicion.SERVICE
    has_children = any(
        not situation.changes[child.threads[0].tid].new
        for child in situation.graph.children[change.process.pid]
    )
    beside_ranks = any(inside(situation.frames(tid), "mpi") for tid in situation.readings)
    if wait and (
        (wait.kind == "signal" and not beside_ranks)
        or (has_children and (wait.timed or wait.kind == "channel"))
    ):
        return Suspicion.WRAPPER
    return Suspicion.WAIT


def _sleeper(situation: Situation, change: ThreadChange, tier: Tier) -> list[Suspect]:
    """One wait that has not expired, unless a loop in its parent starts such sleepers again and again."""
    timeout_s = change.wait.timeout_s if change.wait else None
    parent = situation.graph.processes.get(change.process.ppid)
    if parent and tier != Tier.SIDE:
        shell = situation.changes[parent.threads[0].tid]
        if shell.wait and not shell.wait.timed and situation.rhythms.loops(shell, timeout_s):
            return [Suspect(Suspicion.WAIT, tier, "polling", shell.thread.tid)]
    return [Suspect(Suspicion.DOUBT, tier, "sleeping", change.thread.tid)]


def _without_machine(situation: Situation, suspects: list[Suspect]) -> list[Suspect]:
    """Where a thread is seen to be stuck, a far deadline or an open connection beside it is no excuse."""
    strong = [
        s for s in suspects if Suspicion.STOPPED <= s.rank <= Suspicion.SPIN or s.rank == Suspicion.CROWD
    ]
    evident = strong or [s for s in suspects if s.kind == "polling" and s.tier != Tier.SIDE]
    horizon_s = situation.horizon_s if evident else max(situation.horizon_s, _LEAST_PATIENCE_S)

    def bystander(suspect: Suspect) -> bool:
        wait = situation.changes[suspect.tid].wait
        if suspect.kind == "pipe-wait":  # a launcher that collects the output of ranks that busy-wait
            return any(other.rank == Suspicion.CROWD for other in strong)
        if suspect.kind == "sleeping" and suspect.tier != Tier.MAIN:
            return bool(wait and (wait.timeout_s or 0) > horizon_s)
        return (
            suspect.kind in ("remote-wait", "unknown")
            and suspect.tier == Tier.SIDE
            and bool(strong and wait)
            and suspect.tid not in situation.readings
        )

    return [s._replace(rank=Suspicion.SERVICE) if bystander(s) else s for s in suspects]


def _odd_ones(situation: Situation, suspects: list[Suspect]) -> set[int]:
    """Among ranks or a team that busy-wait in one place, those that are elsewhere."""
    places = {s.tid: _place(situation, s.tid) for s in suspects if s.kind == "spinning"}
    counts = Counter(places.values())
    return {tid for tid, place in places.items() if counts[place] < max(counts.values())}


def _place(situation: Situation, tid: int) -> tuple[str | None, ...]:
    """The program's own frames, and the runtime's function that it called."""
    frames = situation.frames(tid)
    entered = max((i for i, frame in enumerate(frames) if runtime_of(frame) == "MPI"), default=0)
    return tuple(frame.function for frame in frames[entered:] if not frame.in_c_runtime)
