"""Which CPU the calling thread is on, and moving it to another."""

import ctypes
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from .libc import libc


def current() -> int:
    return int(libc.sched_getcpu())


def leave(cpu: int) -> None:
    """Moves the calling thread off this CPU, if it is there and may use another. It stays free to return."""
    allowed = os.sched_getaffinity(0)
    if current() == cpu and allowed - {cpu}:
        _confine(allowed - {cpu})
        _confine(allowed)


@contextmanager
def room_to_leave(tids: Iterable[int]) -> Iterator[None]:
    """If the calling thread is pinned to one of the CPUs of these threads, it borrows the rest."""
    allowed = os.sched_getaffinity(0)
    theirs: set[int] = set()
    for tid in tids if len(allowed) == 1 else ():
        with suppress(OSError):  # it has ended
            theirs |= os.sched_getaffinity(tid)
    if not allowed < theirs:
        yield
        return
    _confine(theirs)
    try:
        yield
    finally:
        _confine(allowed)


def is_real_time(tid: int) -> bool:
    return libc.sched_getscheduler(tid) & ~os.SCHED_RESET_ON_FORK in (os.SCHED_FIFO, os.SCHED_RR)


def _confine(cpus: set[int]) -> None:
    """`os.sched_setaffinity` would hold up our other threads while this one is queued for its new CPU."""
    mask = sum(1 << cpu for cpu in cpus).to_bytes(8 * (max(cpus) // 64 + 1), "little")
    libc.sched_setaffinity(0, ctypes.c_size_t(len(mask)), mask)
