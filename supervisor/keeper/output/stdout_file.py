"""stdout after `> file`. The program gets the file itself, and we read along behind it.

Through a pipe, a program that seeks would write other bytes: zip goes back to fill in a header.
"""

import fcntl
import os
import stat
import time

_READ_WHOLE_BYTES = 32 << 20  # what the raw log keeps
_TAIL_BYTES = 1 << 20
_SHORTEST_WAIT_MS, _LONGEST_WAIT_MS = 10, 200


class StdoutFile:
    def __init__(self, fd: int) -> None:
        self.fd = fd
        self._grew_at = time.monotonic()

    @classmethod
    def behind_stdout(cls) -> "StdoutFile | None":
        """None for a log that others write to as well: it is appended to, begun, or our stderr too."""
        try:
            found = os.fstat(1)
            shared = fcntl.fcntl(1, fcntl.F_GETFL) & os.O_APPEND or os.path.sameopenfile(1, 2)
            if shared or found.st_size or not stat.S_ISREG(found.st_mode):
                return None
            return cls(os.open("/proc/self/fd/1", os.O_RDONLY))
        except OSError:
            return None

    @property
    def unread_bytes(self) -> int:
        return max(os.fstat(self.fd).st_size - os.lseek(self.fd, 0, os.SEEK_CUR), 0)

    def keep_up(self) -> int:
        """Skip what would only be left out of the record anyway, and say how much that was."""
        behind = self.unread_bytes
        if min(behind, os.lseek(self.fd, 0, os.SEEK_CUR)) < _READ_WHOLE_BYTES:
            return 0
        os.lseek(self.fd, behind - _TAIL_BYTES, os.SEEK_CUR)
        return behind - _TAIL_BYTES

    def wait_ms(self, grew: bool) -> float:
        """A file cannot be polled, so it is read again: ever more rarely while it stays as it is."""
        if grew:
            self._grew_at = time.monotonic()
            if self.unread_bytes:
                return 0
        return min(max((time.monotonic() - self._grew_at) * 250, _SHORTEST_WAIT_MS), _LONGEST_WAIT_MS)
