"""The caller's side of a keeper: starts it, follows its journal and passes orders on."""

import contextlib
import os
import select
import signal
import socket
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, NoReturn

import msgspec
from msgspec.structs import replace

from ..linux import inherited, procfs
from ..model.events import Event
from ..record.journal import Follower
from ..text.secrets.known import KNOWN
from .job import Interrupt, Job, Order
from .overflow import PIECE_BYTES, POKE

if TYPE_CHECKING:
    import subprocess


def at_persons_terminal() -> bool:
    try:
        return os.tcgetpgrp(0) > 0
    except OSError:
        return False


def _become_warden(job: Job) -> NoReturn:
    """The import is left until here, so that it runs beside the caller's own."""
    try:
        from .warden import main

        main(job)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)


class KeeperLink:
    def __init__(self, job: Job) -> None:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._follower = Follower(job.files.journal)
        self._process: subprocess.Popen[bytes] | None = None
        self.open = True
        self._interrupted = False
        with theirs:
            job = replace(
                job,
                control=theirs.fileno(),
                caller=os.getpid(),
                ignored_signals=frozenset(inherited.ignored_signals()),
                blocked_signals=frozenset(inherited.blocked_signals()),
                closed_streams=frozenset(inherited.closed_streams),
            )
            if len(procfs.numbers("self/task")) == 1:
                # The warden takes these with sigwait. Until then they must not run the caller's handlers.
                mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
                try:
                    self._pid = os.fork()
                    if self._pid == 0:
                        self._socket.close()
                        _become_warden(job)
                finally:
                    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            else:
                self._pid = self._spawn(job)

    def _spawn(self, job: Job) -> int:
        """A fork would inherit locks that other threads hold. A new interpreter is slower, but safe."""
        import subprocess

        with open(os.memfd_create("job"), "w+b") as file:
            file.write(msgspec.json.encode(replace(job, secrets=KNOWN.export())))
            file.flush()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.warden", str(file.fileno())],
                pass_fds=(file.fileno(), job.control, *job.files),
                process_group=0,
            )
        return self._process.pid

    def send(self, order: Order) -> None:
        self._interrupted |= isinstance(order, Interrupt)
        with contextlib.suppress(OSError):
            self._socket.send(msgspec.json.encode(order), socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)

    def interrupt_once(self, number: int) -> None:
        """The keeper would take a second interruption as the order to skip the grace period."""
        if not self._interrupted:
            self.send(Interrupt(number))

    def events(self, wait_s: float | None) -> Iterator[Event]:
        """What is new in the journal. Once the keeper and its warden are both gone, `open` is false."""
        poller = select.poll()
        poller.register(self._socket, select.POLLIN)
        if poller.poll(None if wait_s is None else max(wait_s, 0) * 1000):
            try:
                message = self._socket.recv(1 + PIECE_BYTES)
            except ConnectionResetError:
                # The keeper left an order unread. What it had sent is still there, for the next call.
                message = POKE
            self.open = bool(message)
            self._follower.overflow += message[1:]
        return self._follower.events()

    def close(self) -> None:
        """A keeper that is still at work takes this as the order to end its tree."""
        self._socket.close()
        if self._process:
            self._process.wait()
        else:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(self._pid, 0)
