"""The program's stdout, stderr and controlling terminal."""

import contextlib
import fcntl
import os
import termios
from typing import NamedTuple

from ..model.run import Stream

_DEFAULT_SIZE = (24, 80)


class Line(NamedTuple):
    ours: int
    theirs: int  # we keep this open too, so that the program may close and reopen it


def _pty() -> Line:
    line = Line(*os.openpty())
    attributes = termios.tcgetattr(line.theirs)
    attributes[1] &= ~termios.OPOST  # or every newline would gain a carriage return
    attributes[3] &= ~termios.ECHO
    termios.tcsetattr(line.theirs, termios.TCSANOW, attributes)
    return line


def share_a_destination() -> bool:
    """As after 2>&1, where only one line for both streams keeps their order."""
    return os.path.sameopenfile(1, 2) and not os.path.samestat(os.fstat(1), os.stat(os.devnull))


class Terminals:
    def __init__(self, pty: bool, attended: bool, merged: bool) -> None:
        """At a person's terminal the program stays on it. Otherwise we lead a session with one of its own:
        if the program led it, its exit would hang up its children."""
        self.lines: dict[Stream, Line] = {
            s: _pty() if pty else Line(*os.pipe()) for s in ("stdout", "stderr")
        }
        if merged:
            self.lines["stderr"] = self.lines["stdout"]
        self.outlets: dict[Stream, int] = {"stdout": 1, "stderr": 2}
        if not attended:
            with contextlib.suppress(OSError):
                self.outlets["tty"] = os.open("/dev/tty", os.O_WRONLY)
            self.lines["tty"] = _pty()
            os.setsid()
            fcntl.ioctl(self.lines["tty"].theirs, termios.TIOCSCTTY, 0)
        for line in self.lines.values():
            os.set_blocking(line.ours, False)
        self._size = (0, 0)
        self.resize()

    def resize(self) -> None:
        """Follow the size of our own terminal."""
        size = next((termios.tcgetwinsize(fd) for fd in (1, 2) if os.isatty(fd)), _DEFAULT_SIZE)
        if size != self._size:
            self._size = size
            for line in self.lines.values():
                with contextlib.suppress(termios.error):
                    termios.tcsetwinsize(line.ours, size)
