"""Fits our notices and status line in between the program's output, on a terminal that they share."""

import os
import re

_ERASE_BELOW = b"\x1b[J"
# Make room for a line below without leaving the column, draw there, and come back.
_BELOW = b"\x1bD\x1bM\x1b7\n\r%s\x1b[K\x1b8"
_TAKES_THE_SCREEN = re.compile(rb"\x1b\[(\?1049h|\d*(;\d*)?[HAF])")


class Screen:
    """Each method gives the bytes to write to stderr."""

    def __init__(self) -> None:
        self.shared = {fd for fd in (1, 2) if os.path.sameopenfile(fd, 2)}
        self._terminal = os.isatty(2)
        self._status_shown = False
        self._mid_line = False
        self._program_draws = False

    def before_output(self, data: memoryview) -> bytes:
        """Call this for output to a descriptor in `shared`."""
        self._mid_line = data[-1] != ord("\n")
        if self._terminal and _TAKES_THE_SCREEN.search(data):
            self._program_draws = True
        return self._erase()

    def status(self, text: bytes) -> bytes:
        if not text or not self._terminal or self._program_draws:
            return self._erase()
        self._status_shown = True
        return _BELOW % text if self._mid_line else text + b"\x1b[K\r"

    def notice(self, text: bytes) -> bytes:
        """With no text, it only leaves a terminal's cursor on a clean line."""
        fresh_line = b"\n" if self._mid_line and (text or self._terminal) else b""
        self._mid_line = False
        return self._erase() + fresh_line + text

    def _erase(self) -> bytes:
        shown, self._status_shown = self._status_shown, False
        return _ERASE_BELOW if shown else b""
