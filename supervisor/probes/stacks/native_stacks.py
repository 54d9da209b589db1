"""The native stack of every thread in a snapshot, stopping as few of them as it can."""

import time
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from ...linux import procfs
from ...linux.memory import Memory
from ...linux.ptrace import AS_ROOT, Tracer, Unstoppable, refusal, remedy
from ...model.evidence import Process, Thread
from ...model.stacks import Frame, Stack
from ...model.verdict import Gap
from .unwind import Start, Unwinder

_Unwound = tuple[tuple[Frame, ...], bool]
_HIDDEN = "/proc is mounted with hidepid, which hides a program that is setuid or undumpable"


class NativeStacks:
    """Keeps each process's symbols, and the stack of each thread that has not run since it was read."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._unwinders: dict[int, tuple[str, Unwinder]] = {}
        self._asleep: dict[int, tuple[object, _Unwound]] = {}
        self.paused_s: dict[int, float] = {}  # by thread, in the last `read`

    def keep_only(self, processes: Iterable[Process]) -> None:
        alive = {process.pid: process for process in processes}
        for pid in self._unwinders.keys() - alive.keys():
            self._unwinders.pop(pid)[1].close()
        tids = {thread.tid for process in alive.values() for thread in process.threads}
        self._asleep = {tid: kept for tid, kept in self._asleep.items() if tid in tids}

    def forget_stops(self) -> None:
        """Only a sleeper's registers outlast a look, since it is not stopped again while it stays there."""
        for _, unwinder in self._unwinders.values():
            stops = unwinder.stops.items()
            unwinder.stops = {tid: replace(start, blocks={}) for tid, start in stops if tid in self._asleep}

    def unwinder(self, pid: int, tid: int) -> Unwinder:
        """Raises OSError if libdw is missing."""
        program = procfs.link(f"{tid}/exe")
        if pid in self._unwinders and self._unwinders[pid][0] != program:
            self._unwinders.pop(pid)[1].close()
        if pid not in self._unwinders:
            self._unwinders[pid] = program, Unwinder(tid)
        unwinder = self._unwinders[pid][1]
        unwinder.refresh(tid)
        return unwinder

    def read(self, process: Process, stoppable: Collection[int]) -> tuple[list[Stack], list[Gap]]:
        """One stack per thread. One in `stoppable` is stopped only if its stack is partial otherwise."""
        what = f"native stacks of {process.name} (pid {process.pid})"
        entry = process.threads[0].tid
        if process.threads[0].state == procfs.HIDDEN:
            return [], [Gap(what, _HIDDEN, AS_ROOT)]
        try:
            unwinder = self.unwinder(process.pid, entry)
        except OSError as error:
            return [], [Gap(what, f"libdw could not be loaded: {error}", "reinstall stallscope")]
        stacks, reasons = [], set()
        self.paused_s = {}
        with Memory(entry) as memory:
            for thread in process.threads:
                unwound = self._without_stopping(thread, unwinder, memory)
                if thread.tid in stoppable and (unwound is None or unwound[1]):
                    try:
                        start = self._stop(thread, unwinder, memory)
                    except OSError as error:
                        start = None
                        if procfs.state(thread.tid) not in "ZX":
                            reasons.add(refusal(thread.tid, error))
                    if start:
                        unwound = unwinder.unwind(start, memory)
                        self._asleep[thread.tid] = (thread.sp, thread.pc, None), unwound
                elif thread.state != "R" and thread.sp is None and procfs.state(thread.tid) not in "ZX":
                    reasons.add(refusal(thread.tid))
                if unwound:
                    stacks.append(
                        Stack(process.pid, (thread.tid,), unwound[0], "native", unwound[1], process.name)
                    )
        return stacks, [Gap(what, reason, remedy(entry)) for reason in reasons]

    def _without_stopping(self, thread: Thread, unwinder: Unwinder, memory: Memory) -> _Unwound | None:
        if thread.sp is None or thread.pc is None:
            return None
        key = (thread.sp, thread.pc, thread.cpu_s)
        kept_key, kept = self._asleep.get(thread.tid, (None, None))
        # Our own stop costs a thread some CPU time, so the stack from it is kept under None at first.
        if kept is None or kept_key not in (key, (thread.sp, thread.pc, None)):
            kept = unwinder.unwind(Start.asleep(unwinder.abi, thread.sp, thread.pc), memory)
        self._asleep[thread.tid] = key, kept
        return kept

    def _stop(self, thread: Thread, unwinder: Unwinder, memory: Memory) -> Start | None:
        def job() -> Start:
            with self._tracer.held(thread.tid, unwinder.abi) as registers:
                began = time.monotonic()
                start = Start.stopped(registers, memory)
            self.paused_s[thread.tid] = time.monotonic() - began
            return start

        try:
            return None if procfs.state(thread.tid) == "D" else self._tracer.run(job)
        except Unstoppable:
            return None
