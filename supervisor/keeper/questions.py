"""What is asked of a sleeping program once in a stall, and only when the look before makes it matter."""

import os
from collections.abc import Callable

from msgspec.structs import replace

from ..linux.ptrace import Tracer
from ..model.evidence import Look, Process
from ..model.verdict import Cause, Gap
from ..probes.activity import trace
from ..probes.failure import as_gap
from ..probes.threads import alarms
from .activity import with_trace

_STOPS_FOR_ALARM = 4


class Questions:
    def __init__(self, tracer: Tracer, readable: Callable[[Process], bool]) -> None:
        self._tracer = tracer
        self._readable = readable
        self._traced: set[int] = set()
        self._alarms: dict[int, float | None] = {}  # by pid

    def asked(self, look: Look, earlier: Cause) -> Look:
        """The look with the answers: what a loop polls for, and whether an alarm will end a deadlock."""
        gaps: list[Gap] = []
        for process in filter(self._readable, look.snapshot.processes):
            for thread in process.threads if earlier.kind == "polling" else ():
                if thread.tid == earlier.tid and thread.tid not in self._traced:
                    self._traced.add(thread.tid)
                    with as_gap("what a loop polls for", gaps.append):
                        look = with_trace(look, trace.napping(self._tracer, thread))
        for process in self._unasked(look, earlier):
            self._alarms[process.pid], tid = None, process.threads[0].tid
            with as_gap("a child's alarm", gaps.append):
                self._alarms[process.pid] = alarms.due_in_s(self._tracer, tid)
            look = replace(look, stops=look.stops | {tid: look.stops.get(tid, 0) + _STOPS_FOR_ALARM})
        processes = tuple(replace(p, alarm_s=self._alarms.get(p.pid)) for p in look.snapshot.processes)
        return replace(look, snapshot=replace(look.snapshot, processes=processes), gaps=(*look.gaps, *gaps))

    def are_open(self, look: Look, cause: Cause) -> bool:
        """Whether this proof must wait for the next look's answers."""
        return bool(self._unasked(look, cause))

    def _unasked(self, look: Look, cause: Cause) -> list[Process]:
        """The program's own alarm would end the run anyway, and a run that is not ours is never ended."""
        root, processes = look.snapshot.root, look.snapshot.processes
        if not (cause.ends_run("proven") and any(p.pid == root and p.ppid == os.getpid() for p in processes)):
            return []
        children = (p for p in processes if p.pid != root and p.pid not in self._alarms)
        return [p for p in children if p.threads[0].state in "RS" and self._readable(p)]
