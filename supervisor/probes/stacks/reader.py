"""Every stack of a look, native and in each program's own language."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from ...linux.ptrace import Tracer
from ...model.evidence import Look, Process, Thread
from ...model.stacks import Stack
from ...model.verdict import Gap
from ..failure import as_gap
from .languages.asker import LanguageStacks
from .languages.subject import Timers
from .native_stacks import NativeStacks

_MOST_PROCESSES = 128


class StackReader:
    def __init__(self, tracer: Tracer, passive: bool) -> None:
        self._passive = passive
        self._native = NativeStacks(tracer)
        self.unwinder = self._native.unwinder
        self.begin()

    def begin(self) -> None:
        """A new stall."""
        self._languages = LanguageStacks(self.unwinder, self._passive)

    def add_to(self, look: Look, readable: Sequence[Process], *, thorough: bool, doomed: bool) -> Look:
        """The look with its stacks, what is missing from them, and the stops that they took.

        `thorough`: ask each language's runtime again. `doomed`: the tree is about to be ended.
        """
        self._native.keep_only(readable)
        sampled = {burst.tid: burst for burst in look.bursts if burst.samples}
        stacks: list[Stack] = []
        gaps, stops, paused_s = list(look.gaps), dict(look.stops), look.paused_s
        processes = readable[:_MOST_PROCESSES]
        for process in processes:
            stoppable = {t.tid for t in process.threads if self._may_stop(t, doomed) and t.tid not in sampled}
            with as_gap(f"native stacks of {process.name} (pid {process.pid})", gaps.append):
                found, missing = self._native.read(process, stoppable)
                stacks += [stack for stack in found if stack.tids[0] not in sampled]
                gaps += missing
            stacks += [
                Stack(process.pid, (thread.tid,), sampled[thread.tid].samples[0].frames, process=process.name)
                for thread in process.threads
                if thread.tid in sampled
            ]
            stops.update((tid, stops.get(tid, 0) + 2) for tid in self._native.paused_s)
            paused_s += sum(self._native.paused_s.values())
        if left_out := len(look.snapshot.processes) - len(processes):
            too_many = len(readable) > _MOST_PROCESSES
            why = f"only the first {_MOST_PROCESSES} are read" if too_many else "reading their memory blocks"
            gaps.append(Gap(f"stacks of {left_out} processes", why))
        answer = self._languages.read(processes, thorough, doomed)
        self._native.forget_stops()
        stacks += [each for each in answer if isinstance(each, Stack)]
        gaps += [each for each in answer if isinstance(each, Gap)]
        return replace(
            look,
            stacks=tuple(stacks),
            timers={each.pid: _left_s(each) for each in answer if isinstance(each, Timers)},
            gaps=tuple(dict.fromkeys(gaps)),
            stops=stops,
            paused_s=paused_s,
        )

    def _may_stop(self, thread: Thread, doomed: bool) -> bool:
        if thread.state in "Dt" or (self._passive and not doomed):
            return False
        # The kernel restarts these unseen. Most others would fail with EINTR, or lose their place.
        restartable = (
            thread.wait and thread.wait.kind in ("futex", "mutex", "join", "child") and not thread.wait.timed
        )
        return doomed or bool(restartable) or thread.state == "T"


def _left_s(timers: Timers) -> tuple[float, ...]:
    """A server may have thousands, so they are rounded to three digits."""
    now = time.monotonic()
    return tuple(sorted({float(f"{due - now:.3g}") for due in timers.due if due > now}))
