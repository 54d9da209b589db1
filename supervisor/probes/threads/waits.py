"""Decodes a sleeping thread's system call into what it waits for, and until when."""

import re
import struct
import time
from collections.abc import Collection, Iterable
from functools import cached_property

from msgspec.structs import replace

from ...linux import procfs
from ...linux.abi import Abi
from ...linux.memory import Mapping, Memory, mappings
from ...model.evidence import Wait, WaitKind
from . import sockets
from .channels import Channels

_READS = {"read", "readv", "pread64", "preadv", "preadv2", "recvfrom", "recvmsg", "recvmmsg"}
_READS |= {"accept", "accept4", "ioctl", "splice", "tee"}
_WRITES = {"write", "writev", "pwrite64", "pwritev", "pwritev2", "sendto", "sendmsg", "sendmmsg", "connect"}
_WRITES |= {"sendfile", "vmsplice", "fsync", "fdatasync"}
# After a stop, a timed call goes on as restart_syscall with its arguments in place.
_RESTARTED = (("futex", "futex"), ("poll", "poll"))

_FUTEX_WAIT, _FUTEX_LOCK_PI, _FUTEX_LOCK_PI2 = 0, 6, 13
_FUTEX_PRIVATE, _FUTEX_REALTIME = 128, 256
_FUTEX_WAITERS, _FUTEX_TID = 0x8000_0000, 0x3FFF_FFFF
_F_SETLKW = (7, 14, 38)
_POLLIN, _POLLOUT = 1, 4
_FOR_EVER_S = 20 * 86400  # a deadline this far off is a way of writing "none"
_MANY_CHANNELS = 256
_MOST_NESTED = 5  # epoll descriptors within one another; the kernel allows no more
_MOST_DESCRIPTORS = 1 << 16


def _int(register: int) -> int:
    return (register + 2**31) % 2**32 - 2**31


def _until(kind: WaitKind, seconds: float | None) -> Wait:
    if seconds is None or seconds > _FOR_EVER_S:
        return Wait(kind="signal" if kind == "sleep" else kind)
    return Wait(kind=kind, timed=True, timeout_s=max(seconds, 0.0))


class WaitReader:
    """Reads the waits of one process's threads."""

    def __init__(self, pid: int, abi: Abi, memory: Memory, channels: Channels, tids: Collection[int]) -> None:
        self._pid = pid
        self._abi = abi
        self._memory = memory
        self._channels = channels
        self._tids = tids  # as the process itself numbers them

    @cached_property
    def _shared(self) -> list[Mapping]:
        return [mapping for mapping in mappings(self._memory.tid) if mapping.permissions.endswith("s")]

    @cached_property
    def _ahead_s(self) -> dict[int, float]:
        """Of its clocks over ours."""
        ours, theirs = procfs.clock_offsets_s("self"), procfs.clock_offsets_s(self._memory.tid)
        return {clock: offset_s - ours[clock] for clock, offset_s in theirs.items()}

    def read(self, syscall: str, args: list[int], wchan: str) -> Wait:
        word = "q" if syscall.endswith("_time64") else self._abi.word
        name = syscall.removesuffix("_time64")
        if name == "restart_syscall":
            name = next((call for part, call in _RESTARTED if part in wchan), name)
        if name in _READS or name in _WRITES:
            return self._on(Wait(kind="channel"), [(_int(args[0]), name in _WRITES)])
        match name:
            case "futex":
                return self._futex(args, word)
            case "nanosleep":
                return _until("sleep", self._seconds(args[0], word))
            case "clock_nanosleep":
                return _until("sleep", self._seconds(args[2], word, args[0] if args[1] & 1 else None))
            case "restart_syscall":
                return Wait(kind="sleep", timed=True)
            case "poll":
                return self._any_of(self._polled(args), self._milliseconds(args[2]))
            case "ppoll":
                return self._any_of(self._polled(args), self._seconds(args[2], word))
            case "select" | "_newselect":
                return self._any_of(self._selected(args), self._seconds(args[4], word, per_s=1e6))
            case "pselect6":
                return self._any_of(self._selected(args), self._seconds(args[4], word))
            case "epoll_wait" | "epoll_pwait":
                return self._any_of(self._registered(args[0]), self._milliseconds(args[3]))
            case "epoll_pwait2":
                return self._any_of(self._registered(args[0]), self._seconds(args[3], "q"))
            case "wait4" | "waitpid":
                return Wait(kind="child", owner=_int(args[0]) if _int(args[0]) > 0 else None)
            case "waitid":
                return Wait(kind="child", owner=args[1] if args[0] == 1 else None)
            case "vfork" | "clone" | "clone3":
                return Wait(kind="child")
            case "flock" | "fcntl" | "fcntl64" if name == "flock" or args[1] in _F_SETLKW:
                return Wait(kind="lock", channels=(self._channels.locked(self._pid, _int(args[0])),))
            case "open" | "openat" if wchan in ("wait_for_partner", "fifo_open", "pipe_wait"):
                path = self._memory.read(args[name == "openat"], 512).partition(b"\0")[0]
                return Wait(kind="fifo", on=path.decode(errors="replace"))
            case "pause" | "rt_sigsuspend":
                return Wait(kind="signal")
            case "rt_sigtimedwait":
                return _until("signal", self._seconds(args[2], word))
        return Wait(kind="other")

    def _seconds(self, address: int, word: str, clock: int | None = None, per_s: float = 1e9) -> float | None:
        """The length of a timeout in memory; given its clock, the time left until a deadline."""
        if not address:
            return None
        whole, part = self._memory.unpack(word * 2, address) or (0, 0)
        if clock is None or clock > time.CLOCK_TAI:
            return whole + part / per_s
        return whole + part / per_s - time.clock_gettime(clock) - self._ahead_s.get(clock, 0)

    @staticmethod
    def _milliseconds(register: int) -> float | None:
        return _int(register) / 1000 if _int(register) >= 0 else None

    def _futex(self, args: list[int], word: str) -> Wait:
        address, flags, expected = args[0], args[1], args[2] % 2**32
        operation = flags & 127
        realtime = flags & _FUTEX_REALTIME or operation == _FUTEX_LOCK_PI
        clock = (
            None if operation == _FUTEX_WAIT else time.CLOCK_REALTIME if realtime else time.CLOCK_MONOTONIC
        )
        wait = _until("futex", self._seconds(args[3], word, clock))
        wait = replace(wait, on=hex(address), shared=not flags & _FUTEX_PRIVATE)
        # The kernel clears a thread's id, and wakes whoever waits on it, when the thread ends. That word is
        # private: one that processes share, such as a barrier's round, only happens to hold the same number.
        mapping = next((m for m in self._shared if m.start <= address < m.end), None) if wait.shared else None
        if wait.shared and expected in self._tids and not mapping:
            return replace(wait, kind="join", owner=expected)
        wait = replace(wait, named=bool(mapping and mapping.is_named_shared))
        value, count, owner, users, kind = self._memory.unpack("IIiIi", address) or (0,) * 5
        if self._abi.word_bytes == 4:
            users, kind = kind, users
        if operation in (_FUTEX_LOCK_PI, _FUTEX_LOCK_PI2):
            return replace(wait, kind="mutex", owner=value & _FUTEX_TID)
        # glibc's pthread_mutex_t records its owner. Other locks wait on a 2 as well, so check the rest.
        contended = expected == 2 or expected == _FUTEX_WAITERS | owner
        if contended and 0 < owner < 2**22 and 0 < users < 2**16 and 0 <= kind < 1024 and count < 2**16:
            return replace(wait, kind="mutex", owner=owner)
        return wait

    def _polled(self, args: list[int]) -> list[tuple[int, bool]]:
        data = self._memory.read(args[0], 8 * min(args[1] % 2**32, _MOST_DESCRIPTORS))
        entries = struct.iter_unpack("ihh", data[: len(data) // 8 * 8])
        return [(fd, events & (_POLLIN | _POLLOUT) == _POLLOUT) for fd, events, _ in entries if fd >= 0]

    def _selected(self, args: list[int]) -> list[tuple[int, bool]]:
        count = min(_int(args[0]), _MOST_DESCRIPTORS)
        found = []
        for address, writing in ((args[1], False), (args[2], True)):
            bits = self._memory.read(address, (count + 7) // 8)
            found += [(fd, writing) for fd in range(min(count, 8 * len(bits))) if bits[fd // 8] >> fd % 8 & 1]
        return found

    def _registered(self, epoll: int) -> list[tuple[int, bool]]:
        tid = self._memory.tid
        entries = re.findall(r"tfd:\s*(\d+) events:\s*(\w+)", procfs.read(f"{tid}/fdinfo/{_int(epoll)}"))
        return [(int(fd), int(events, 16) & (_POLLIN | _POLLOUT) == _POLLOUT) for fd, events in entries]

    def _any_of(self, ends: list[tuple[int, bool]], seconds: float | None) -> Wait:
        for _ in range(_MOST_NESTED):
            if not (inner := {fd for fd, _ in ends if self._channels.is_epoll(self._pid, fd)}):
                break
            ends = [end for end in ends if end[0] not in inner]
            ends += [end for fd in sorted(inner) for end in self._registered(fd)]
        if not ends:
            return _until("sleep", seconds)
        return self._on(replace(_until("channel", seconds), multiplexed=True), ends)

    def _on(self, wait: Wait, ends: Iterable[tuple[int, bool]]) -> Wait:
        channels = tuple(self._channels.describe(self._pid, fd, writing) for fd, writing in ends)
        deadlines = [self._channels.timer_s(self._pid, c.fd) for c in channels if c.kind == "timer"]
        if not wait.multiplexed:
            deadlines += [
                sockets.timeout_s(self._pid, c.fd, c.writing) for c in channels if c.kind == "socket"
            ]
        soonest = min((s for s in (*deadlines, wait.timeout_s) if s is not None), default=None)
        if len(channels) > _MANY_CHANNELS:  # One of each sort says as much as all of them.
            sorts = {(c.kind, c.writing, c.is_stdin, c.peers, bool(c.remote)): c for c in channels}
            channels = tuple(sorts.values())
        return replace(wait, channels=channels, timed=soonest is not None, timeout_s=soonest)
