"""Asks a process when its alarm(2) is due, which no file in /proc says.

An alarm may end a benchmark's loop of sleeps, or a child whose parent then goes on. Only the process itself
may ask, so one of its threads is made to call getitimer, and is then put back as it was. That is more than a
look, and is done only to a run that is about to be ended. x86-64 only.
"""

import os
import struct
from contextlib import suppress

from ...linux import procfs, ptrace
from ...linux.abi import X86_64, abi_of
from ...linux.memory import Memory, mappings
from ...linux.ptrace import Registers, Tracer, Unstoppable

_GETITIMER, _FIRST_ARGUMENT = 36, 14
_POKEDATA = 5
_ANSWER = "qqqq"  # the interval, then what is left, each in seconds and microseconds
_PATIENCE_S = 5.0


def can_ask(tid: int) -> bool:
    """A seccomp filter of the program's own may kill it for a call that it never makes."""
    theirs, ours = procfs.status(tid), procfs.status(os.getpid())
    inherited = theirs.get("Seccomp_filters") == ours.get("Seccomp_filters", "before Linux 5.9")
    unfiltered = theirs.get("Seccomp", "0") == "0" or (theirs["Seccomp"] == ours["Seccomp"] and inherited)
    return bool(theirs) and unfiltered and abi_of(tid) is X86_64


def due_in_s(tracer: Tracer, tid: int) -> float | None:
    """0 if no alarm is set, and None if there was no answer."""
    if not can_ask(tid):
        return None
    with Memory(tid) as memory, suppress(OSError, Unstoppable):
        for code in (mapping for mapping in mappings(tid, only_code=True) if mapping.path == "[vdso]"):
            if (offset := memory.read(code.start, code.end - code.start).find(X86_64.call)) >= 0:
                return tracer.run(lambda at=code.start + offset: _ask(tid, memory, at))  # type: ignore[misc]
    return None


def _ask(tid: int, memory: Memory, call_at: int) -> float | None:
    ptrace.request(ptrace.SEIZE, tid, 0, ptrace.TRACESYSGOOD)
    status = ptrace.interrupt(tid)
    Registers.read(tid, X86_64).hide_interruption()
    saved = Registers.read(tid, X86_64)
    sp = saved.unsigned(X86_64.sp)
    kept = memory.unpack(_ANSWER, sp)
    answer = None
    if kept and not ptrace.pending_signal(status):
        assert X86_64.syscall
        changed = {X86_64.pc: call_at, X86_64.result: _GETITIMER, X86_64.syscall: -1}
        changed |= {_FIRST_ARGUMENT: 0, X86_64.second_argument: sp}
        Registers(tid, X86_64, [changed.get(i, word) for i, word in enumerate(saved.general)]).write()
        for _ in ("entry", "exit"):
            ptrace.request(ptrace.SYSCALL, tid)
            status = ptrace.await_stop(tid, _PATIENCE_S) or ptrace.interrupt(tid)
            if status != ptrace.SYSCALL_STOP:
                break  # A signal came first, and is passed on below.
        else:
            answer = (
                memory.unpack(_ANSWER, sp)
                if Registers.read(tid, X86_64).general[X86_64.result] == 0
                else None
            )
        for index, word in enumerate(kept):
            ptrace.request(_POKEDATA, tid, sp + index * struct.calcsize("q"), word)
        saved.write()
    ptrace.request(ptrace.DETACH, tid, 0, ptrace.pending_signal(status))
    return answer[2] + answer[3] / 1e6 if answer else None
