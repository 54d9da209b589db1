"""What is asked of a sleeping program, and only when the look before makes it matter."""

import os
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from ..linux.ptrace import Tracer
from ..model.evidence import Look, Process
from ..model.verdict import Cause, Gap
from ..probes.activity import trace
from ..probes.failure import as_gap
from ..probes.threads import alarms
from .activity import with_trace

_STOPS_FOR_ALARM = 4
# Looks in a row that get no answer, or find only a tick: an alarm that rings as often within `hang_after`.
_TRIES_FOR_ALARM = 3


class Questions:
    def __init__(self, tracer: Tracer, readable: Callable[[Process], bool], hang_after_s: float) -> None:
        self._tracer = tracer
        self._readable = readable
        self._tick_s = hang_after_s / _TRIES_FOR_ALARM
        self._traced: set[int] = set()
        self._alarms: dict[int, float] = {}  # by pid, when each is due in the run
        self._had_one: set[int] = set()
        self._tries = 0
        self.are_open = True  # A verdict cannot rest on the latest look.

    def with_polled(self, look: Look, earlier: Cause) -> Look:
        """The look with what the blamed loop polls for, once in a stall."""
        gaps: list[Gap] = []
        for process in filter(self._readable, look.snapshot.processes):
            for thread in process.threads if earlier.kind == "polling" else ():
                if thread.tid == earlier.tid and thread.tid not in self._traced:
                    self._traced.add(thread.tid)
                    with as_gap("what a loop polls for", gaps.append):
                        look = with_trace(look, trace.napping(self._tracer, thread))
        return replace(look, gaps=(*look.gaps, *gaps))

    def with_alarms(self, look: Look, deciding: bool) -> Look:
        """The look with the alarms that are known. New ones are asked for only if the verdict is due."""
        gaps: list[Gap] = []
        at_s, answers = look.snapshot.at_s, dict[int, float]()
        self._alarms = {pid: due_s for pid, due_s in self._alarms.items() if due_s > at_s}
        for process in self._unasked(look) if deciding else ():
            tid = process.threads[0].tid
            with as_gap("an alarm", gaps.append):
                if (left_s := alarms.due_in_s(self._tracer, tid)) is not None:
                    answers[process.pid] = left_s
            look = replace(look, stops=look.stops | {tid: look.stops.get(tid, 0) + _STOPS_FOR_ALARM})
        found = {pid: left_s for pid, left_s in answers.items() if left_s}
        news = any(left_s > self._tick_s or pid not in self._had_one for pid, left_s in found.items())
        self._tries = 0 if news else self._tries + deciding
        self._had_one.update(found)
        self._alarms |= {pid: at_s + left_s for pid, left_s in found.items()}
        self.are_open = any(process.pid not in answers for process in self._unasked(look))
        left = {pid: due_s - at_s for pid, due_s in self._alarms.items()}
        processes = tuple(replace(p, alarm_s=left.get(p.pid)) for p in look.snapshot.processes)
        return replace(look, snapshot=replace(look.snapshot, processes=processes), gaps=(*look.gaps, *gaps))

    def _unasked(self, look: Look) -> Iterator[Process]:
        root, processes = look.snapshot.root, look.snapshot.processes
        if not any(p.pid == root and p.ppid == os.getpid() for p in processes):
            return  # A run that is not ours is never ended.
        for process in processes if self._tries < _TRIES_FOR_ALARM else ():
            pid, lead = process.pid, process.threads[0]
            # With no handler, the program's own alarm would end the run anyway.
            matters = (process.has_timer or pid != root) and pid not in self._alarms
            if matters and lead.state in "RS" and self._readable(process) and alarms.can_ask(lead.tid):
                yield process
