"""Who waits for whom, across the threads and processes of a tree."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from ..model.evidence import Process, Wait
from ..model.stacks import Frame
from ..model.verdict import Link
from .interval import ThreadChange

Via = Literal["mutex", "join", "lock", "pipe", "child", "thread"]
_JOINS = ("join", "_wait_for_tstate_lock", "_shutdown")


class Edge(NamedTuple):
    to: int  # a thread
    via: Via
    label: str


class WaitGraph:
    def __init__(self, changes: Mapping[int, ThreadChange], python: Mapping[int, Sequence[Frame]]) -> None:
        self._changes = changes
        self._python = python
        self.processes = {change.process.pid: change.process for change in changes.values()}
        self.children: dict[int, list[Process]] = defaultdict(list)
        for process in self.processes.values():
            self.children[process.ppid].append(process)
        self.edges = {tid: self._edges(c, c.wait) if c.wait else [] for tid, c in changes.items()}

    @staticmethod
    def leads(process: Process) -> list[int]:
        """The threads whose end the process waits for: its main thread, or all, once that has exited."""
        tids = [thread.tid for thread in process.threads]
        return tids[:1] if tids[0] == process.pid else tids

    def _to(self, processes: Iterable[Process], via: Via, label: str) -> list[Edge]:
        return [Edge(tid, via, label.format(p.pid)) for p in processes for tid in self.leads(p)]

    def _edges(self, change: ThreadChange, wait: Wait) -> list[Edge]:
        process = change.process
        children = self.children[process.pid]
        if wait.kind in ("mutex", "join"):
            scope = self.processes.values() if wait.shared and wait.kind == "mutex" else [process]
            owners = [t.tid for p in scope for t in p.threads if t.inner_tid == wait.owner]
            if wait.kind == "join":
                return [Edge(tid, "join", f"the end of thread {tid}") for tid in owners]
            return [Edge(tid, "mutex", f"mutex {wait.on}") for tid in owners]
        if wait.kind in ("child", "signal"):
            named = [child for child in children if child.threads[0].inner_tid == wait.owner]
            return self._to(named or children, "child", "child {}")
        if wait.kind == "futex":
            inner = self._python.get(change.thread.tid, ())[:1]
            if any(f.module.endswith("threading.py") and (f.function or "").endswith(_JOINS) for f in inner):
                tids = (t.tid for t in process.threads if t is not change.thread and t.tid in self._python)
                return [Edge(tid, "thread", "a Python thread") for tid in tids]
        edges = []
        for channel in wait.channels:
            peers = [self.processes[pid] for pid in channel.peers if pid in self.processes]
            others = [peer for peer in peers if peer is not process]
            # An event loop watches a pipe of its own so that it can be woken.
            ends = others or ([] if wait.multiplexed else peers)
            label = channel.target.replace("{", "{{").replace("}", "}}")
            if wait.kind == "lock":
                edges += self._to(ends, "lock", f"the lock on {label}")
            else:
                edges += self._to(ends, "pipe", label)
        return edges

    def reach(self, starts: Iterable[int]) -> dict[int, int | None]:
        """Every thread that these wait for, however indirectly, and the thread that it was reached from."""
        reached: dict[int, int | None] = dict.fromkeys(starts)
        queue = deque(reached)
        while queue:
            tid = queue.popleft()
            for edge in self.edges[tid]:
                if edge.to not in reached:
                    reached[edge.to] = tid
                    queue.append(edge.to)
        return reached

    def cycle(self, start: int, vias: Iterable[Via]) -> list[int]:
        """A cycle through this thread in which each waits, without a deadline, for exactly one other."""
        path = [start]
        while True:
            edges, wait = self.edges[path[-1]], self._changes[path[-1]].wait
            if len(edges) != 1 or edges[0].via not in vias or not wait or wait.timed:
                return []
            if edges[0].to in path:
                return path if edges[0].to == start else []
            path.append(edges[0].to)

    def links(self, tids: Sequence[int]) -> tuple[Link, ...]:
        links = []
        for tid, following in zip(tids, [*tids[1:], tids[0]], strict=True):
            change, edges = self._changes[tid], self.edges[tid]
            label = next((e.label for e in edges if e.to == following), edges[0].label if edges else "")
            links.append(Link(change.process.pid, tid, change.thread.name, label))
        return tuple(links)
