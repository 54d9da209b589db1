"""The one wait graph. A run is stuck when nothing advanced, and nothing that it waits for can advance.

Its nodes are threads. Each has edges to the threads that it waits for, and carries the deadline, device or
outside party that might end its wait. A wait that names nobody may be ended by any thread, so every thread's
hope counts, unless the main thread is caught in a cycle of lock owners.
"""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from ..model.verdict import Link
from .edges import Via, leads
from .situation import Situation
from .stances import stance_of
from .witnesses.testimony import Testimony

_LOCKS: tuple[Via, ...] = ("mutex", "join", "lock")


class WaitGraph:
    def __init__(self, situation: Situation, heard: Sequence[Testimony]) -> None:
        self.situation, self.heard = situation, heard
        # The first witness to speak of a thread is the most telling, but any one's proof is proof.
        ordered = sorted(heard, key=lambda one: one.state == "still" and bool(one.doubt))
        self.said = said = {(one.about, one.tid): one for one in reversed(ordered)}
        self.stances = {
            tid: stance_of(situation, change, said.get(("cpu", tid)), said.get(("device", tid)))
            for tid, change in situation.changes.items()
        }
        root = situation.processes.get(situation.look.snapshot.root)
        self._starts = leads(root) if root else []
        self.awaited = self._reach(self._starts)

    @cached_property
    def trap(self) -> list[int]:
        """The path from the main thread into a cycle of lock owners, if it has no other way out."""
        path = self._starts[:1] if len(self._starts) == 1 else []
        while path and not self.lock_cycle(path[-1]):
            following = {edge.to for edge in self.stances[path[-1]].edges if edge.via != "guess"}
            path = [*path, *following] if len(following) == 1 and following.isdisjoint(path) else []
        return [*path, *self.lock_cycle(path[-1])[1:]] if path and self.is_locked_for_good(path[-1]) else []

    def is_locked_for_good(self, tid: int) -> bool:
        """A program may lock a mutex twice so as to wait for another thread to unlock it."""
        length = len(self.lock_cycle(tid))
        return length > 1 or (length == 1 and len(self.situation.changes[tid].process.threads) == 1)

    @cached_property
    def hopes(self) -> list[int]:
        """The threads that may yet move the run on, the main thread's own first."""
        found = (
            tid
            for tid in self.trap or self.stances
            if (hope := self.stances[tid].hope) == "always" or (hope == "if-awaited" and tid in self.awaited)
        )
        return sorted(found, key=lambda tid: (tid not in self.awaited, self.stances[tid].incidental))

    def wraps(self, tid: int) -> bool:
        """It waits for others, up to a deadline. That delays the verdict, but they are still the cause."""
        stance = self.stances[tid]
        return stance.kind == "sleeping" and any(edge.to != tid for edge in stance.edges)

    def doubt(self, culprit: int) -> str:
        """Why a stuck run is not proven stuck; empty if it is."""
        for tid in sorted(self.stances, key=lambda tid: tid != culprit):
            if doubt := self.stances[tid].doubt:
                name = self.situation.who(tid)
                return (
                    doubt
                    if tid == culprit
                    else f"{name}{doubt[2:]}"
                    if doubt[:3] == "it "
                    else f"{doubt} ({name})"
                )
        return ""

    def chain(self, tid: int) -> list[int]:
        """From the main thread, or failing that from the start of some process, to this thread."""
        processes = self.situation.processes.values()
        reached = self.awaited if tid in self.awaited else self._reach(t for p in processes for t in leads(p))
        chain = [tid]
        while (before := reached.get(chain[0])) is not None:
            chain.insert(0, before)
        return chain

    def _reach(self, starts: Iterable[int]) -> dict[int, int | None]:
        """Every thread that these wait for, however indirectly, and the thread that it was reached from."""
        reached: dict[int, int | None] = dict.fromkeys(starts)
        queue = deque(reached)
        while queue:
            tid = queue.popleft()
            for edge in self.stances[tid].edges:
                if edge.to not in reached:
                    reached[edge.to] = tid
                    queue.append(edge.to)
        return reached

    def cycle(self, start: int, vias: Collection[Via]) -> list[int]:
        """A cycle through this thread in which each waits for exactly one other."""
        path = [start]
        while True:
            edges = self.stances[path[-1]].edges
            if len(edges) != 1 or edges[0].via not in vias:
                return []
            if edges[0].to in path:
                return path if edges[0].to == start else []
            path.append(edges[0].to)

    def lock_cycle(self, tid: int) -> list[int]:
        cycle = self.cycle(tid, _LOCKS)
        for change in map(self.situation.changes.__getitem__, cycle):
            wait = change.wait
            # Threads are read one by one, so a cycle is real only if none has moved since the last look.
            moved = change.wakes or change.new or not wait or wait.timed
            # Any thread of a process can release its file lock.
            if (moved and self.situation.duty(change.thread.tid) != "monitor") or (
                wait and wait.kind == "lock" and len(change.process.threads) > 1
            ):
                return []
        return cycle

    def links(self, tids: Sequence[int]) -> tuple[Link, ...]:
        links = []
        for tid, following in zip(tids, [*tids[1:], *tids[:1]], strict=True):
            change, edges = self.situation.changes[tid], self.stances[tid].edges
            label = next((e.label for e in edges if e.to == following), edges[0].label if edges else "")
            links.append(Link(change.process.pid, tid, change.thread.name, label))
        return tuple(links)
