"""What a keeper is told: its job at the start, and orders while it runs."""

import signal

from ..model.base import Frozen
from ..model.environment import Environment
from ..model.options import Options
from ..model.plan import Plan
from ..record.journal import Files

ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
PROGRAMS_OWN = (signal.SIGUSR1, signal.SIGUSR2)  # passed on: Slurm warns of its time limit with one
DISMISSED = signal.SIGRTMIN  # tells the warden that the tree is to be left running


class Job(Frozen, frozen=True, kw_only=True):
    plan: Plan
    options: Options
    folder: str
    files: Files
    environment: Environment
    secrets: str = ""  # those that the caller knows, for a keeper that is not its fork
    control: int = -1  # the keeper's end of a socket to its caller
    caller: int = 0
    group: int | None = None  # the caller's process group, if a person's terminal is the program's stdin
    watched: bool = False  # someone reads a status line, so keep it fresh
    # How the caller was started, for the program to start likewise.
    ignored_signals: frozenset[int] = frozenset()
    blocked_signals: frozenset[int] = frozenset()
    closed_streams: frozenset[int] = frozenset()
    attach: int | None = None  # a process to look at, for the plan's timeout, instead of running the plan


class Order(Frozen, frozen=True, tag=True):
    pass


class Interrupt(Order, frozen=True):
    signal: int


class Forward(Order, frozen=True):
    signal: int


class Suspend(Order, frozen=True):
    on: bool


class TerminalWanted(Order, frozen=True):
    """The terminal has stopped the program, which used it from the background."""

    signal: int


class Show(Order, frozen=True):
    """Text for our stderr. The keeper writes it, since only it knows where the program's output stands."""

    text: str
    transient: bool  # a status line, which the next output replaces


AnyOrder = Interrupt | Forward | Suspend | TerminalWanted | Show
