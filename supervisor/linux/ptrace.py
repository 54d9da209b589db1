"""Stops one thread for a moment, in such a way that the thread cannot tell.

All tracing is done from a short-lived thread of ours. When that thread ends, or we are killed, the
kernel detaches whatever is still traced, so nothing is ever left stopped.
"""

import ctypes
import errno
import os
import signal
import struct
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

from msgspec import Struct

from . import procfs
from .abi import Abi, syscall_name
from .libc import libc
from .memory import Memory

T = TypeVar("T")

CONT, DETACH, SYSCALL = 7, 17, 24
GETSIGINFO, GETREGSET, SETREGSET, SEIZE, INTERRUPT, LISTEN = 0x4202, 0x4204, 0x4205, 0x4206, 0x4207, 0x4208
EVENT_STOP = 128
# Without this option, a thread at a system call stop gets SIGTRAP if its tracer dies.
TRACESYSGOOD = 1
SYSCALL_STOP = signal.SIGTRAP | 0x80
WALL, WNOTHREAD = 0x4000_0000, 0x2000_0000

AS_ROOT = "run stallscope as root"

_PRSTATUS, _ARM_SYSTEM_CALL = 1, 0x404
_ARM_CALL_NUMBER = 8  # x8, which a call leaves as it was
_ERESTARTNOINTR, _ERESTARTNOHAND = 513, 514
_PATIENCE_S = 1.0  # a runnable thread must get a CPU before it can stop
_LEAVING_S = 50e-6


class Unstoppable(Exception):
    """The thread was asked to stop, and has not. The tracing thread must end to take the request back."""


def refusal(tid: int, error: OSError | None = None) -> str:
    """Why a thread cannot be traced or read."""
    if error and error.errno != errno.EPERM:
        return str(error.strerror)
    if debugger := procfs.debugger(procfs.status(tid)):
        return f"process {debugger} is tracing it"
    if _is_anothers(tid):
        return "this user may not trace it, since it is setuid or another user's"
    return "this user may not trace it"


def remedy(tid: int) -> str:
    """What to do about a refusal."""
    return AS_ROOT if _is_anothers(tid) else "`stallscope doctor` gives the fix for this machine"


def _is_anothers(tid: int) -> bool:
    """Whether it takes root to trace a thread, whatever the machine's settings."""
    ids = procfs.status(tid).get("Uid", "").split()[:3]  # real, effective and saved
    return os.getuid() != 0 and any(int(one) != os.getuid() for one in ids)


def request(operation: int, tid: int, address: int = 0, data: int = 0) -> None:
    if libc.ptrace(operation, tid, ctypes.c_void_p(address), ctypes.c_void_p(data)) == -1:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))


def _register_set(operation: int, tid: int, kind: int, data: bytes) -> bytes:
    buffer = ctypes.create_string_buffer(data, len(data))
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(buffer), len(data))
    request(operation, tid, kind, ctypes.addressof(vector))
    return buffer.raw[: vector[1]]


class Registers(Struct):
    """Of a stopped thread."""

    tid: int
    abi: Abi
    general: list[int]  # signed

    @classmethod
    def read(cls, tid: int, abi: Abi) -> "Registers":
        data = _register_set(GETREGSET, tid, _PRSTATUS, bytes(512))
        return cls(tid, abi, [word for (word,) in struct.iter_unpack(abi.word, data)])

    def write(self) -> None:
        data = struct.pack(self.abi.word * len(self.general), *self.general)
        _register_set(SETREGSET, self.tid, _PRSTATUS, data)

    def unsigned(self, index: int) -> int:
        return self.general[index] % (1 << 8 * self.abi.word_bytes)

    def vector(self) -> bytes:
        for kind in self.abi.vector_sets:
            with suppress(OSError):
                return _register_set(GETREGSET, self.tid, kind, bytes(4096))
        return b""

    def syscall(self) -> str | None:
        """The call that the thread is entering or leaving."""
        if self.abi.syscall is None:
            (number,) = struct.unpack("i", _register_set(GETREGSET, self.tid, _ARM_SYSTEM_CALL, bytes(4)))
            if number < 0 and self._beside_call():  # Arm forgets the call before it lets us stop the thread.
                number = self.general[_ARM_CALL_NUMBER]
        else:
            number = self.general[self.abi.syscall]
        return syscall_name(self.abi, number) if number >= 0 else None

    def hide_interruption(self) -> bool:
        """Have the kernel make a call again that our stop cut short, and say whether there was one.
        x86 only: Arm has lost its argument.

        A thread seen running may enter epoll_wait before the stop arrives, and would get EINTR. With
        this code, it still gets EINTR if a signal's handler runs.
        """
        if self.abi.syscall is None:
            return False
        name, result = self.syscall(), self.general[self.abi.result]
        if name == "getrandom" and 0 < result < self.general[self.abi.second_argument]:
            restart = _ERESTARTNOINTR
        elif result == -errno.EINTR and name not in (None, "close"):
            restart = _ERESTARTNOHAND
        else:
            return False
        if not self._just_after_call():
            return False
        patched = self.general.copy()
        patched[self.abi.result] = -restart
        Registers(self.tid, self.abi, patched).write()
        return True

    def _beside_call(self) -> bool:
        """Past the instruction, or stepped back to it for a restart."""
        with Memory(self.tid) as memory:
            size = len(self.abi.call)
            code = memory.read(self.unsigned(self.abi.pc) - size, 2 * size)
        return self.abi.call in (code[:size], code[size:])

    def _just_after_call(self) -> bool:
        """A restart steps back one instruction. Until a thread leaves the kernel it still names its call,
        although it may have been stepped back already, or sent to a signal's handler."""
        with Memory(self.tid) as memory:
            size = len(self.abi.call)
            return memory.read(self.unsigned(self.abi.pc) - size, size) == self.abi.call


def await_stop(tid: int, patience_s: float) -> int | None:
    """The stop's status, or None if it has not come. The status stays with the kernel, which thus
    delivers a signal that the thread stopped for, even if we die."""
    deadline = time.monotonic() + patience_s
    delay_s = 0.0
    while True:
        found = os.waitid(os.P_PID, tid, os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT | WALL)
        if found:
            if found.si_code != os.CLD_TRAPPED:
                raise ProcessLookupError(errno.ESRCH, "it has ended")
            return found.si_status
        if time.monotonic() > deadline or (delay_s > 0.002 and procfs.state(tid) == "D"):
            return None
        time.sleep(delay_s)
        delay_s = min(delay_s * 1.5 + 1e-5, 0.003)


def interrupt(tid: int) -> int:
    request(INTERRUPT, tid)
    status = await_stop(tid, _PATIENCE_S)
    if status is None:
        raise Unstoppable
    return status


def pending_signal(status: int) -> int:
    """The signal that a thread stopped to receive, which must be passed on; otherwise 0."""
    return status if status >> 8 == 0 and status != SYSCALL_STOP else 0


class Tracer:
    """Traces a thread only while it is held."""

    def run(self, job: Callable[[], T]) -> T:
        """`held` works only inside a job. What the job leaves traced is free again when this returns."""
        with ThreadPoolExecutor(1) as thread:
            task = thread.submit(os.readlink, "/proc/thread-self").result()
            done = thread.submit(job)
        # A thread can be joined before the kernel has detached it from what it traced.
        while os.path.exists(f"/proc/{task}"):
            time.sleep(_LEAVING_S)
        return done.result()

    @contextmanager
    def held(self, tid: int, abi: Abi) -> Iterator[Registers]:
        request(SEIZE, tid, 0, TRACESYSGOOD)
        status = interrupt(tid)
        try:
            registers = Registers.read(tid, abi)
            registers.hide_interruption()
            yield registers
        finally:
            with suppress(ProcessLookupError):
                request(DETACH, tid, 0, pending_signal(status))

    def syscalls(
        self, tid: int, abi: Abi, most: int, length_s: float, entered: Callable[[str], None]
    ) -> list[str]:
        """The calls that a thread makes, until there are `most` or the time is up. `entered` hears of each.

        It must be the last step of its job: a thread that is still in a call is let go when the job ends.
        """
        request(SEIZE, tid, 0, TRACESYSGOOD)
        status = interrupt(tid)
        deadline = time.monotonic() + length_s
        calls: list[str] = []
        entering = interrupted = False
        while True:
            registers = Registers.read(tid, abi)
            entering = status == SYSCALL_STOP and not entering
            over = len(calls) >= most or time.monotonic() > deadline
            # Detaching flags a signal as pending. At a call's entry, that would interrupt the call. At its
            # exit, a restart needs it: the program would otherwise get the kernel's own error code.
            if entering:
                calls.append(registers.syscall() or "?")
                entered(calls[-1])
            elif (
                (registers.hide_interruption() and status == SYSCALL_STOP)
                or over
                or (status != SYSCALL_STOP and calls)
                or pending_signal(status)
            ):
                request(DETACH, tid, 0, pending_signal(status))
                return calls
            request(SYSCALL, tid)
            # A call that was entered as we interrupted may be cut short, so its end must be seen.
            stop = await_stop(tid, _PATIENCE_S if interrupted else max(deadline - time.monotonic(), 0))
            if not stop and entering:
                return calls  # To stop it now would cut that call short.
            status, interrupted = stop or interrupt(tid), not stop
