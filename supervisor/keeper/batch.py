"""Output that has been passed on and is yet to be examined, in one buffer that is used again and again.

A pty gives about 4 KiB a read. To examine a flood read by read, or even to allocate memory for it, would
slow the program that writes it.
"""

import os
from typing import NamedTuple

from ..model.run import Stream

_FULL_BYTES = 1 << 18
_AT_ONCE_BYTES = 1 << 17  # in a flood, many reads share one write
_SHORT_READ = 512  # the writer has paused, so another read would find nothing
# Pieces keep their own times until there are this many, or one is this long.
_FLOOD_PIECES, _FLOOD_BYTES = 16, 16 << 10


class Piece(NamedTuple):
    at_s: float
    stream: Stream
    data: memoryview  # valid until the batch's next read


class Batch:
    def __init__(self) -> None:
        self._buffer = memoryview(bytearray(_FULL_BYTES + _AT_ONCE_BYTES))
        self._pieces: list[Piece] = []
        self._filled = 0

    def __bool__(self) -> bool:
        return bool(self._pieces)

    @property
    def full(self) -> bool:
        """It must be taken before the next read."""
        return self._filled >= _FULL_BYTES

    def read(self, fd: int, stream: Stream, at_s: float) -> memoryview:
        """What a non-blocking descriptor has ready."""
        buffer, start = self._buffer, self._filled
        end, limit = start, start + _AT_ONCE_BYTES
        try:
            while end < limit:
                count = os.readv(fd, (buffer[end:limit],))
                end += count
                if count < _SHORT_READ:
                    break
        except OSError:
            pass  # There is no more for now.
        if end > start:
            self._filled, begins = end, start
            if self._floods(stream):
                begins -= len(self._pieces.pop().data)
            self._pieces.append(Piece(at_s, stream, buffer[begins:end]))
        return buffer[start:end]

    def take(self) -> list[Piece]:
        pieces, self._pieces, self._filled = self._pieces, [], 0
        return pieces

    def _floods(self, stream: Stream) -> bool:
        if not self._pieces or (last := self._pieces[-1]).stream != stream:
            return False
        return len(self._pieces) >= _FLOOD_PIECES or len(last.data) >= _FLOOD_BYTES
