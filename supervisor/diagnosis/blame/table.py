"""Who is to blame for a run that is stuck: the party that the others wait for."""

from collections import Counter
from collections.abc import Callable

from ...model.base import Frozen
from ...model.verdict import CauseKind
from ...vendors.threads import COLLECTIVES
from ..crashes import parked_crash
from ..graph import WaitGraph


class Suspect(Frozen, frozen=True):
    tid: int
    kind: CauseKind
    awaited: bool  # by the program's main thread, however indirectly
    leads: bool  # it is the main thread of its process
    own: bool  # it is in the user's code
    member: bool  # it is a rank or a worker
    collective: bool  # it waits for the other ranks, or for its team
    missed: bool  # it is a rank, and others wait in a collective that it is not in
    passes_on: bool  # it waits for some other thread of the tree
    writes: bool
    reader_joins: bool  # its parent should read what it writes, and waits for a child instead
    in_cycle: bool
    crashed: bool
    incidental: bool

    @property
    def matters(self) -> bool:
        return self.awaited or (self.leads and self.own)

    @property
    def holds_up(self) -> bool:
        """The waits end here."""
        return self.matters and not (self.passes_on or self.collective)


# The first row that fits any thread names the culprit.
BLAME: dict[str, Callable[[Suspect], bool]] = {
    "has crashed": lambda s: s.crashed,
    "is stopped": lambda s: s.kind == "stopped",
    "is in a cycle of lock owners": lambda s: s.in_cycle,
    "is stuck in the kernel": lambda s: s.kind == "io-wait" or (s.kind == "device-wait" and s.matters),
    "spins, and not for its peers": lambda s: s.kind == "spinning" and not s.collective,
    "waits for input or for a file's lock": lambda s: s.kind in ("input-wait", "lock-wait") and s.matters,
    "fills a pipe that its waiting parent should read": lambda s: s.writes and s.reader_joins,
    "waits for nobody that we know of": lambda s: s.holds_up and (s.kind != "polling" or s.member),
    "has not come to where its peers wait": lambda s: s.missed and s.own,
    "waits for its peers": lambda s: s.collective,
    "cannot write to a pipe": lambda s: s.writes,
    "polls": lambda s: s.kind == "polling" and s.awaited,
    "reads from a pipe": lambda s: s.kind == "pipe-wait" and s.awaited,
    "is anywhere else": lambda s: True,
}


def culprit(graph: WaitGraph) -> Suspect:
    situation = graph.situation
    gathering = any(situation.duty(pid) in COLLECTIVES for pid in situation.members if pid in graph.stances)
    suspects = [_suspect(graph, tid, gathering) for tid in graph.trap or graph.stances]
    company = Counter(situation.place(s.tid).text for s in suspects if s.member or s.collective)

    def order(suspect: Suspect) -> tuple[int, ...]:
        row = next(number for number, fits in enumerate(BLAME.values()) if fits(suspect))
        # Within a row, the one that is elsewhere: few of its peers are where it is.
        peers = company[situation.place(suspect.tid).text] if suspect.member or suspect.collective else 0
        return (
            suspect.incidental,
            row,
            not suspect.matters,
            not suspect.own,
            suspect.passes_on,
            peers,
            not suspect.awaited,
        )

    return min(suspects, key=order)


def _is_plumbing(graph: WaitGraph, tid: int) -> bool:
    """A library's own thread, which waits for none but idle workers."""
    stance, situation = graph.stances[tid], graph.situation
    if tid in situation.processes or situation.place(tid).own or stance.kind not in ("deadlock", "pipe-wait"):
        return False
    return all(graph.stances[edge.to].incidental for edge in stance.edges)


def _joins(graph: WaitGraph, tid: int) -> bool:
    return any(edge.via == "child" for edge in graph.stances[tid].edges)


def _suspect(graph: WaitGraph, tid: int, gathering: bool) -> Suspect:
    """`gathering`: some rank is in a collective."""
    situation, stance = graph.situation, graph.stances[tid]
    process = situation.changes[tid].process
    pid, collective = process.pid, situation.duty(tid) in COLLECTIVES
    member = situation.members.get(tid)
    return Suspect(
        tid=tid,
        kind=stance.kind,
        awaited=tid in graph.awaited,
        leads=tid == pid,
        own=situation.place(tid).own,
        member=bool(member),
        collective=collective,
        missed=gathering and not collective and bool(member and member.title == "rank"),
        passes_on=any(edge.via != "guess" or not _is_plumbing(graph, edge.to) for edge in stance.edges),
        writes=stance.kind == "pipe-wait" and bool(stance.channel and stance.channel.writing),
        reader_joins=any(process.ppid == edge.to and _joins(graph, edge.to) for edge in stance.edges),
        in_cycle=bool(graph.lock_cycle(tid)),
        crashed=bool(parked_crash(situation, tid)),
        incidental=stance.incidental,
    )
