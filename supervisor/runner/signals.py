"""Passes the signals that we get on to the keepers of the runs under way."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from ..keeper.job import ENDING, PROGRAMS_OWN, Forward, Interrupt, Order, Suspend, TerminalWanted
from ..keeper.link import KeeperLink
from ..model.run import RunResult

_FORWARDED = (*ENDING, *PROGRAMS_OWN, signal.SIGTSTP)
_links: set[KeeperLink] = set()
leaving = threading.Event()  # This process is to end, and must not wait for ever on its way out.


class Interrupted(KeyboardInterrupt):
    """A signal ended a series of runs, or came too late to change the outcome of `run`."""

    def __init__(self, exit_status: int, run: RunResult | None = None) -> None:
        super().__init__(exit_status)
        self.exit_status, self.run = exit_status, run


def interrupt_on_signals() -> None:
    """Between runs, treat TERM and its kin as Ctrl-C. A second one is ignored: it would cost the report."""
    leaving.clear()

    def interrupt(number: int, _: FrameType | None) -> None:
        if number in ENDING and not leaving.is_set():
            leaving.set()
            raise Interrupted(128 + number)

    for number in (*ENDING, *PROGRAMS_OWN):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)


def interrupt_all(number: int = signal.SIGINT) -> None:
    """End every run of this process, on whichever thread. Each returns the outcome `interrupted`."""
    _tell_all(Interrupt(number))


def _tell_all(order: Order) -> None:
    for link in list(_links):
        link.send(order)


def _suspend() -> None:
    _tell_all(Suspend(True))
    handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    os.kill(os.getpid(), signal.SIGTSTP)
    signal.signal(signal.SIGTSTP, handler)
    _tell_all(Suspend(False))


@contextmanager
def forwarding() -> Iterator[list[int]]:
    """Yields the ending signals received so far. Only the main thread gets any; ignored ones stay so."""
    received: list[int] = []

    def forward(number: int, _: FrameType | None) -> None:
        if number == signal.SIGTSTP:
            _suspend()
        elif number in PROGRAMS_OWN:
            _tell_all(Forward(number))
        else:
            received.append(number)
            leaving.set()
            interrupt_all(number)

    main = threading.current_thread() is threading.main_thread()
    numbers = [n for n in _FORWARDED if main and signal.getsignal(n) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, forward) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def outlasting_terminal_stops(shares_our_group: bool) -> Iterator[None]:
    """A terminal stops the whole group of a process that uses it from the background. We must go on."""
    able = shares_our_group and threading.current_thread() is threading.main_thread()
    numbers = [n for n in (signal.SIGTTIN, signal.SIGTTOU) if able and signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda number, _: _tell_all(TerminalWanted(number)))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def linked(link: KeeperLink) -> Iterator[KeeperLink]:
    _links.add(link)
    try:
        yield link
    finally:
        _links.discard(link)
        link.close()
