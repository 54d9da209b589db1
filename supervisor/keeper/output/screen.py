"""Fits our notices and status line in between the program's output, on a terminal that they share."""

import os
import re
import stat

from ...text.terminal import UNFINISHED_ESCAPE

_ERASE_BELOW = b"\x1b[J"
# Make room for a line below without leaving the column, draw there, and come back.
_BELOW = b"\x1bD\x1bM\x1b7\n\r%s\x1b[K\x1b8"
_TAKES_THE_SCREEN = re.compile(rb"\x1b\[(\?1049h|\d*(;\d*)?[HAF])")
# An escape code, or a character, of which more is to come.
_UNFINISHED = re.compile(
    UNFINISHED_ESCAPE.encode() + rb"|([\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})\Z"
)
_LAST_BYTES = 256


class Screen:
    """Each method gives the bytes to write to stderr."""

    def __init__(self) -> None:
        self.shared = {fd for fd in (1, 2) if os.path.sameopenfile(fd, 2)}
        self._terminal = os.isatty(2)
        self._status_shown = False
        self._mid_line = False
        self._last = b""
        # A pipe may lead to this terminal too, as with `| tee`, and we cannot know when it writes.
        self._another_draws = stat.S_IFMT(os.fstat(1).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK)

    def before_output(self, data: memoryview) -> bytes:
        """Call this for output to a descriptor in `shared`."""
        self._mid_line = data[-1] != ord("\n")
        if self._terminal:
            self._last = (self._last + data[-_LAST_BYTES:])[-_LAST_BYTES:]
            self._another_draws = self._another_draws or bool(_TAKES_THE_SCREEN.search(data))
        return self._erase()

    def status(self, text: bytes) -> bytes:
        if not text or not self._terminal or self._another_draws or _UNFINISHED.search(self._last):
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
