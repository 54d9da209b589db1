"""Our own messages. All but answers go to stderr, and text from elsewhere cannot act on the terminal.

None shows a secret.
"""

import contextlib
import os
import select
from pathlib import Path

import click

from ..model.errors import StallscopeError
from ..text.secrets.known import KNOWN
from ..text.terminal import visible

_ERASE_LINE = "\r\x1b[K"
_PATIENCE_MS = 2000


def write(text: str) -> None:
    # A closed stderr must not cost the run its report or its exit status.
    with contextlib.suppress(OSError):
        _await_reader()
        click.echo(KNOWN.hide(text), err=True, nl=False)


def _await_reader() -> None:
    """After a signal or a time limit, a stderr that nobody reads is given up."""
    room = select.poll()
    room.register(2, select.POLLOUT)
    while not room.poll(_PATIENCE_MS):
        from ..runner.signals import leaving

        if leaving.is_set():
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def print_line(text: str) -> None:
    """To stdout. A reader that leaves early, such as `head`, does not change our exit status."""
    with contextlib.suppress(BrokenPipeError):
        click.echo(KNOWN.hide(text))


def prefixed(text: str, colour: str | None = None) -> str:
    return f"{click.style('stallscope:', bold=True, fg=colour)} {visible(KNOWN.hide(text))}\n"


def say(text: str, colour: str | None = None) -> None:
    write(prefixed(text, colour))


def shown(path: Path) -> Path:
    """Relative to the current folder, if it is inside that."""
    with contextlib.suppress(ValueError, OSError):
        return path.relative_to(Path.cwd())
    return path


def live_width() -> int:
    """The columns for a status line; 0 unless we are in a terminal's foreground."""
    with contextlib.suppress(OSError):
        if os.environ.get("TERM") != "dumb" and os.tcgetpgrp(2) == os.getpgrp():
            return os.get_terminal_size(2).columns or 80
    return 0


def complain(error: StallscopeError) -> None:
    write(f"{click.style('error:', bold=True, fg='red')} {visible(error.message)}\n")
    if error.hint:
        write(f"{click.style('hint:', bold=True)} {visible(error.hint)}\n")


class LiveLine:
    """One line that is redrawn in place. It shows only when we are in a terminal's foreground."""

    def __init__(self) -> None:
        self._shown = False

    def show(self, text: str) -> None:
        if not (width := live_width()):
            return
        write(_ERASE_LINE + click.style(visible(KNOWN.hide(text)).replace("\n", " ")[: width - 1], dim=True))
        self._shown = True

    def clear(self) -> None:
        if self._shown:
            write(_ERASE_LINE)
            self._shown = False
