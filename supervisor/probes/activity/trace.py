"""Follows one thread's system calls for a moment: which they are, and the files and addresses in them."""

import socket
import struct
import time
from collections import Counter

from ...linux import procfs
from ...linux.abi import abi_of
from ...linux.memory import Memory
from ...linux.ptrace import Tracer, Unstoppable
from ...model.evidence import Thread, Trace

_MOST_CALLS = 64
_RUNNING_S = 0.01
# A shorter sleep may be what a benchmark times, and a longer one would hold the look up.
_SHORTEST_NAP_S, _LONGEST_NAP_S = 0.02, 2.0
_RESUMED_UNSEEN = {"nanosleep", "clock_nanosleep", "select", "pselect6", "poll", "ppoll"}
_PATH_ARGUMENT = dict.fromkeys(("open", "stat", "lstat", "access", "readlink", "mkdir"), 0)
_PATH_ARGUMENT |= dict.fromkeys(("openat", "newfstatat", "statx", "faccessat", "faccessat2", "mkdirat"), 1)


def running(tracer: Tracer, tid: int) -> Trace | None:
    """Over a few milliseconds."""
    return _trace(tracer, tid, _RUNNING_S) if procfs.state(tid) == "R" else None


def napping(tracer: Tracer, thread: Thread) -> Trace | None:
    """Through one turn of a loop that sleeps, if the kernel resumes that sleep unseen."""
    nap_s = thread.wait.timeout_s if thread.wait and thread.wait.kind == "sleep" else None
    if nap_s and _SHORTEST_NAP_S <= nap_s <= _LONGEST_NAP_S and thread.syscall in _RESUMED_UNSEEN:
        return _trace(tracer, thread.tid, 1.5 * nap_s)
    return None


def _trace(tracer: Tracer, tid: int, length_s: float) -> Trace | None:
    began = time.monotonic()
    targets: Counter[str] = Counter()
    with Memory(tid) as memory:

        def entered(call: str) -> None:
            if target := _target(call, memory):
                targets[target] += 1

        try:
            calls = tracer.run(lambda: tracer.syscalls(tid, abi_of(tid), _MOST_CALLS, length_s, entered))
        except (OSError, Unstoppable):
            return None
    return Trace(
        tid=tid, calls=dict(Counter(calls)), length_s=time.monotonic() - began, targets=dict(targets)
    )


def _target(call: str, memory: Memory) -> str | None:
    if call not in _PATH_ARGUMENT and call not in ("connect", "flock"):
        return None
    arguments = [int(word, 16) for word in procfs.read(f"{memory.tid}/syscall").split()[1:4]]
    if not arguments:
        return None
    if call == "flock":
        return procfs.link(f"{memory.tid}/fd/{arguments[0]}")
    if call == "connect":
        return _address(memory.read(arguments[1], min(arguments[2], 110)).ljust(24, b"\0"))
    return _text(memory.read(arguments[_PATH_ARGUMENT[call]], 512))


def _address(raw: bytes) -> str | None:
    (family,), port = struct.unpack_from("H", raw), int.from_bytes(raw[2:4])
    if family == socket.AF_INET:
        return f"{socket.inet_ntop(family, raw[4:8])}:{port}"
    if family == socket.AF_INET6:
        return f"[{socket.inet_ntop(family, raw[8:24])}]:{port}"
    return _text(raw[2:]) if family == socket.AF_UNIX else None


def _text(raw: bytes) -> str:
    return raw.partition(b"\0")[0].decode(errors="replace")
