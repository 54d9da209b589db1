"""The program's stdout, stderr and controlling terminal."""

import contextlib
import fcntl
import os
import stat
import termios
from typing import NamedTuple

from ...linux.inherited import copies_of
from ...model.run import Stream
from ..job import Job
from .stdout_file import StdoutFile

_DEFAULT_SIZE = (24, 80)
_DEV_FULL = os.makedev(1, 7)


class Ends(NamedTuple):
    ours: int
    theirs: int  # we keep this open too, so that the program may close and reopen it


def _pty() -> Ends:
    line = Ends(*os.openpty())
    attributes = termios.tcgetattr(line.theirs)
    attributes[1] &= ~termios.OPOST  # or every newline would gain a carriage return
    attributes[3] &= ~termios.ECHO
    termios.tcsetattr(line.theirs, termios.TCSANOW, attributes)
    return line


def void(fd: int) -> None:
    """Close it, but keep its number from being used again."""
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, fd, inheritable=False)
    os.close(null)


def _is_null(fd: int) -> bool:
    return os.path.samestat(os.fstat(fd), os.stat(os.devnull))


def share_a_destination() -> bool:
    """As after 2>&1, where only one line for both streams keeps their order."""
    return os.path.sameopenfile(1, 2) and not _is_null(1)


def _takes_nothing(fd: int) -> bool:
    found = os.fstat(fd)
    full = stat.S_ISCHR(found.st_mode) and found.st_rdev == _DEV_FULL
    return full or fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY


def _wants_terminals(job: Job) -> bool | None:
    """None: the program is to meet what it would meet bare."""
    choices = (job.options.pty, job.plan.pty, None if job.options.relay else True)
    return next((choice for choice in choices if choice is not None), None)


class Terminals:
    def __init__(self, job: Job) -> None:
        """At a person's terminal the program stays on it. Otherwise we lead a session with one of its own:
        if the program led it, its exit would hang up its children."""
        wanted, plan = _wants_terminals(job), job.plan

        def line_for(fd: int) -> Ends:
            return _pty() if wanted or (wanted is None and os.isatty(fd)) else Ends(*os.pipe())

        as_bare = job.options.relay and not wanted
        # The program must meet the error itself. The line of such a stream stays unused.
        self._closed = job.closed_streams & {1, 2} if as_bare else frozenset()
        self._refusing = {fd for fd in (1, 2) if as_bare and _takes_nothing(fd)}
        self._copies = {fd: copies_of(fd) if job.options.relay and not _is_null(fd) else [] for fd in (1, 2)}
        # A warning on stderr must not land in the middle of a metric's line.
        self.merged = job.options.relay and not (plan.metrics or plan.phases) and share_a_destination()
        self.file = StdoutFile.behind_stdout() if as_bare else None
        self.lines: dict[Stream, Ends] = {
            "stdout": Ends(self.file.fd, os.dup(1)) if self.file else line_for(1)
        }
        self.lines["stderr"] = self.lines["stdout"] if self.merged else line_for(2)
        self.piped = {stream for stream, line in self.lines.items() if not os.isatty(line.theirs)}
        self.outlets: dict[Stream, int] = {"stderr": 2} if self.file else {"stdout": 1, "stderr": 2}
        if job.group is None:
            with contextlib.suppress(OSError):
                self.outlets["tty"] = os.open("/dev/tty", os.O_WRONLY)
            os.setsid()
            # Where a bare run has none, a prompt for a password fails at once instead of waiting for ever.
            if "tty" in self.outlets or wanted is not None or plan.answers:
                self.lines["tty"] = _pty()
                fcntl.ioctl(self.lines["tty"].theirs, termios.TIOCSCTTY, 0)
        for line in self.lines.values():
            os.set_blocking(line.ours, False)
        self._size = (0, 0)
        self.resize()

    def install(self) -> None:
        """In the program's process. A stream's copy, as after `3>&1`, shares its line to keep the order."""
        for fd, line in ((2, self.lines["stderr"]), (1, self.lines["stdout"])):
            if fd in self._closed:
                os.close(fd)
            elif fd not in self._refusing:
                for number in (fd, *self._copies[fd]):
                    os.dup2(line.theirs, number)

    def let_go(self) -> None:
        """From now on, stdout and stderr each end when the last of the program's processes closes it."""
        for fd in {self.lines["stdout"].theirs, self.lines["stderr"].theirs}:
            void(fd)

    def resize(self) -> None:
        """Follow the size of our own terminal."""
        size = next((termios.tcgetwinsize(fd) for fd in (1, 2) if os.isatty(fd)), _DEFAULT_SIZE)
        if size != self._size:
            self._size = size
            for line in self.lines.values():
                with contextlib.suppress(termios.error):
                    termios.tcsetwinsize(line.ours, size)
