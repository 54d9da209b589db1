"""Traces a whole tree from its start, so as to read a thread's stack when a fatal signal reaches it."""

import ctypes
import os
import signal
import struct
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from queue import SimpleQueue

from ...linux import procfs, ptrace
from ...linux.abandonable import settle
from ...linux.abi import Abi, abi_of
from ...linux.memory import Memory
from ...linux.ptrace import Registers, T, Tracer, request
from ...model.run import FAULT_SIGNALS, Crash
from ...model.stacks import Stack
from .unwind import Start, Unwinder

_FOLLOW_CHILDREN = 0x2 | 0x4 | 0x8  # fork, vfork and clone
_MOST_HANDLED = 20  # some runtimes fault on purpose, all the time


class CrashCatcher(Tracer):
    """A thread has one tracer, so sampling goes through this one's thread as well."""

    def __init__(self, on_exit: Callable[[os.waitid_result], None]) -> None:
        self._on_exit = on_exit
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._faults: dict[int, Crash] = {}  # the latest of each process, which it may yet survive
        self._handled = 0
        self.crashes: list[Crash] = []
        threading.Thread(target=self._serve, daemon=True).start()

    def follow(self, pid: int) -> None:
        self.run(lambda: request(ptrace.SEIZE, pid, 0, _FOLLOW_CHILDREN))

    def poke(self) -> None:
        """Call this on every SIGCHLD."""
        self._jobs.put(lambda: None)

    def fault_of(self, pid: int, number: int) -> Crash | None:
        fault = self._faults.get(pid)
        return fault if fault and fault.signal == number else None

    def run(self, job: Callable[[], T]) -> T:
        future: Future[T] = Future()
        self._jobs.put(lambda: settle(future, job))
        return future.result()

    @contextmanager
    def held(self, tid: int, abi: Abi) -> Iterator[Registers]:
        self._resume_all()
        status = ptrace.interrupt(tid)
        try:
            yield Registers.read(tid, abi)
        finally:
            self._resume(tid, status)

    def syscalls(
        self, tid: int, abi: Abi, most: int, length_s: float, entered: Callable[[str], None]
    ) -> list[str]:
        raise OSError("system calls are not traced while crashes are caught")

    def _serve(self) -> None:
        while True:
            self._jobs.get()()
            self._resume_all()

    def _resume_all(self) -> None:
        flags = os.WEXITED | os.WSTOPPED | os.WNOHANG | ptrace.WALL | ptrace.WNOTHREAD
        with suppress(ChildProcessError):
            while found := os.waitid(os.P_ALL, 0, flags):
                if found.si_code in (os.CLD_TRAPPED, os.CLD_STOPPED):
                    self._resume(found.si_pid, found.si_status)
                    continue
                if found.si_code != os.CLD_EXITED and (crash := self.fault_of(found.si_pid, found.si_status)):
                    self.crashes.append(crash)
                self._on_exit(found)

    def _resume(self, tid: int, status: int) -> None:
        with suppress(OSError):
            number = ptrace.pending_signal(status)
            if status >> 8 == ptrace.EVENT_STOP and status & 0xFF != signal.SIGTRAP:
                request(ptrace.LISTEN, tid)  # stopped by a signal: it stays so until SIGCONT
                return
            try:
                status_file = procfs.status(tid)
                if number in FAULT_SIGNALS and status_file:
                    self._record(tid, number, status_file)
                # Under a tracer even an ignored signal interrupts a call. One with a handler would anyway.
                if not (number and procfs.catches(status_file, number)):
                    Registers.read(tid, abi_of(tid)).hide_interruption()
            finally:
                request(ptrace.CONT, tid, 0, number)

    def _record(self, tid: int, number: int, status: dict[str, str]) -> None:
        pid = int(status["Tgid"])
        information = ctypes.create_string_buffer(128)
        request(ptrace.GETSIGINFO, tid, 0, ctypes.addressof(information))
        (code,) = struct.unpack_from("i", information, 8)
        (address,) = struct.unpack_from("P", information, 16)
        self._handled += procfs.catches(status, number)
        # A handler that raises the signal again would hide where the fault was.
        raised_again = code <= 0 and self.fault_of(pid, number)
        if raised_again or (procfs.catches(status, number) and self._handled > _MOST_HANDLED):
            return
        unwinder = Unwinder(tid)
        try:
            unwinder.refresh(tid)
            with Memory(tid) as memory:
                frames, partial = unwinder.unwind(
                    Start.stopped(Registers.read(tid, unwinder.abi), memory), memory
                )
        finally:
            unwinder.close()
        stack = Stack(pid, (tid,), frames, "native", partial, status["Name"], "culprit")
        self._faults[pid] = Crash(
            number, signal.Signals(number).name, (stack,), address if 0 < code < 128 else None
        )
