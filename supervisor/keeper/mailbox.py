"""The one place where the keeper waits. Threads, signals and the caller's orders all arrive here."""

import contextlib
import os
import select
import signal
import socket
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

import msgspec

from ..linux.abandonable import settle
from .job import ENDING, PROGRAMS_OWN, AnyOrder, Interrupt
from .overflow import POKE, Overflow

T = TypeVar("T")


class Mailbox:
    def __init__(self, control: int, on_order: Callable[[AnyOrder | None], None]) -> None:
        """`on_order` gets None when the caller is gone."""
        self._control = socket.socket(fileno=control)
        self.overflow = Overflow(self._control)
        self._on_order = on_order
        self._calls: deque[Callable[[], object]] = deque()
        self._woken, self._wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._poller = select.poll()
        for fd in (control, self._woken):
            self._poller.register(fd, select.POLLIN)
        self.on_child: Callable[[], object] = lambda: None
        signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: self.on_child())
        for number in ENDING:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda number, _: self.post(on_order, Interrupt(number)))
        for number in PROGRAMS_OWN:  # sent to every process of a job
            signal.signal(number, lambda *_: None)
        # We write to the person's terminal from outside its foreground group.
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

    def post(self, call: Callable[..., object], *arguments: object) -> None:
        """Have the keeper's own thread make a call."""
        self.leave(call, *arguments)
        self.wake()

    def leave(self, call: Callable[..., object], *arguments: object) -> None:
        """The same, but only when that thread next wakes, and before it does anything else."""
        self._calls.append(partial(call, *arguments))

    def wake(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(self._wake, b"!")

    def poke_caller(self) -> None:
        """The journal has something that should not wait."""
        with contextlib.suppress(OSError):
            self._control.send(POKE, socket.MSG_DONTWAIT)

    def hang_up(self) -> None:
        self.overflow.close()
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)

    def wait(self, limit_s: float) -> None:
        for fd, _ in self._poller.poll(max(limit_s, 0) * 1000):
            if fd == self._woken:
                os.read(fd, 1 << 16)
                continue
            try:
                data = self._control.recv(1 << 16)
            except ConnectionResetError:
                data = b""
            if not data:
                self._poller.unregister(fd)
            self._on_order(msgspec.json.decode(data, type=AnyOrder) if data else None)
        for _ in range(len(self._calls)):
            self._calls.popleft()()


class Worker:
    """Runs jobs in turn on a thread that nobody ever waits for."""

    def __init__(self, mailbox: Mailbox) -> None:
        self._mailbox = mailbox
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put(lambda: settle(future, job))
        return future

    def _serve(self) -> None:
        while True:
            self._jobs.get()()
            self._mailbox.wake()
