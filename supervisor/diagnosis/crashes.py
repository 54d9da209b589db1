"""Knows a thread that has crashed, and lives on only because its handler of that signal has not returned."""

import signal

from msgspec.structs import replace

from ..model.base import Frozen
from ..model.stacks import Stack
from .situation import Situation

_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)


class ParkedCrash(Frozen, frozen=True):
    signal: signal.Signals
    stack: Stack  # from the faulting frame outwards


def parked_crash(situation: Situation, tid: int) -> ParkedCrash | None:
    """A signal is blocked while its handler runs. One that blocks them all does not say which it handles."""
    mask = situation.changes[tid].thread.blocked
    blocked = [number for number in _FAULTS if mask >> (number - 1) & 1]
    for stack in situation.stacks.get(tid, ()) if len(blocked) == 1 else ():
        if depths := [depth for depth, frame in enumerate(stack.frames) if frame.interrupted]:
            return ParkedCrash(blocked[0], replace(stack, frames=stack.frames[depths[-1] :], role="culprit"))
    return None
