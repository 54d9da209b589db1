"""What is asked of a sleeping program once in a stall, and only when the look before makes it matter."""

import os
from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from ..linux.ptrace import Tracer
from ..model.evidence import Look, Process
from ..model.limits import EndOn
from ..model.verdict import Cause, Gap
from ..probes.activity import trace
from ..probes.failure import as_gap
from ..probes.threads import alarms
from .activity import with_trace

_STOPS_FOR_ALARM = 4
_TRIES_FOR_ALARM = 3  # A signal, or a thread that gets no CPU in time, spoils one.


class Questions:
    def __init__(self, tracer: Tracer, readable: Callable[[Process], bool], end_on: EndOn) -> None:
        self._tracer = tracer
        self._readable = readable
        self._end_on = end_on
        self._traced: set[int] = set()
        self._alarms: dict[int, float] = {}  # by pid, when each is due in the run; 0 if none is set
        self._tries: Counter[int] = Counter()

    def asked(self, look: Look, earlier: Cause) -> Look:
        """The look with the answers: what a loop polls for, and whether an alarm will end the stall."""
        gaps: list[Gap] = []
        at_s = look.snapshot.at_s
        for process in filter(self._readable, look.snapshot.processes):
            for thread in process.threads if earlier.kind == "polling" else ():
                if thread.tid == earlier.tid and thread.tid not in self._traced:
                    self._traced.add(thread.tid)
                    with as_gap("what a loop polls for", gaps.append):
                        look = with_trace(look, trace.napping(self._tracer, thread))
        for process in self._unasked(look, earlier):
            tid = process.threads[0].tid
            self._tries[process.pid] += 1
            with as_gap("an alarm", gaps.append):
                if (left_s := alarms.due_in_s(self._tracer, tid)) is not None:
                    self._alarms[process.pid] = at_s + left_s if left_s else 0.0
            look = replace(look, stops=look.stops | {tid: look.stops.get(tid, 0) + _STOPS_FOR_ALARM})
        left = {pid: due_s - at_s for pid, due_s in self._alarms.items() if due_s > at_s}
        processes = tuple(replace(p, alarm_s=left.get(p.pid)) for p in look.snapshot.processes)
        return replace(look, snapshot=replace(look.snapshot, processes=processes), gaps=(*look.gaps, *gaps))

    def are_open(self, look: Look, cause: Cause) -> bool:
        """Whether this verdict must wait for the next look's answers."""
        return bool(self._unasked(look, cause))

    def _unasked(self, look: Look, cause: Cause) -> list[Process]:
        """Only a run that would otherwise be ended is asked, and one that is not ours never is."""
        root, processes = look.snapshot.root, look.snapshot.processes
        if not (
            cause.ends_run(self._end_on) and any(p.pid == root and p.ppid == os.getpid() for p in processes)
        ):
            return []
        # With no handler, the program's own alarm would end the run anyway.
        asked = (p for p in processes if p.has_timer or p.pid != root)
        unanswered = (p for p in asked if p.pid not in self._alarms and self._tries[p.pid] < _TRIES_FOR_ALARM)
        return [p for p in unanswered if p.threads[0].state in "RS" and self._readable(p)]
