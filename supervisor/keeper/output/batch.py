"""Output that has been passed on and is yet to be examined, in two buffers that take turns.

A pty gives about 4 KiB a read. To examine a flood read by read, or even to allocate memory for it, would
slow the program that writes it.
"""

import contextlib
import io
import mmap
import select
from typing import NamedTuple

from ...model.run import Stream
from ...record.excerpt import TAIL

_FULL_BYTES = TAIL + (32 << 10)
_READ_BYTES = 1 << 16  # room for the read that fills a batch
_SHORT_READ = 512  # a line or two: another read would find nothing
# A flood runs dry whenever its writer has to be woken. Waiting that out lets many reads share one write.
_LULL_MS, _MOST_LULLS = 1, 10
# Pieces keep their own times until there are this many, or one is this long.
_FLOOD_PIECES, _FLOOD_BYTES = 16, 16 << 10


class Piece(NamedTuple):
    at_s: float
    stream: Stream
    data: memoryview  # valid until the next batch has been taken
    skipped_bytes: int = 0  # of its stream, just before it, that will not be read


class Inlet:
    """A non-blocking descriptor, which stays its owner's."""

    def __init__(self, fd: int, stream: Stream) -> None:
        self.stream = stream
        self.readinto = io.FileIO(fd, closefd=False).readinto
        poller = select.poll()
        poller.register(fd, select.POLLIN)
        self.ready_within_ms = poller.poll


class Batch:
    def __init__(self) -> None:
        self._buffer, self._spare = (
            memoryview(mmap.mmap(-1, _FULL_BYTES + _READ_BYTES, mmap.MAP_PRIVATE)) for _ in range(2)
        )
        self._pieces: list[Piece] = []
        self._filled = 0

    @property
    def full(self) -> bool:
        """It must be taken before the next read."""
        return self._filled >= _FULL_BYTES

    def read(self, source: Inlet, at_s: float) -> memoryview:
        """What the source has ready, and in a flood what follows it closely."""
        buffer, stream, readinto = self._buffer, source.stream, source.readinto
        start = end = self._filled
        lulls = 0
        with contextlib.suppress(OSError):  # EIO, if the program has hung its terminal up
            while end < _FULL_BYTES:
                if count := readinto(buffer[end:]):
                    end += count
                    if end - start < _SHORT_READ:
                        break
                elif (
                    end - start < _FLOOD_BYTES or lulls == _MOST_LULLS or not source.ready_within_ms(_LULL_MS)
                ):
                    break
                else:
                    lulls += 1
        if end > start:
            self._filled, begins = end, start
            if self._floods(stream):
                begins -= len(self._pieces.pop().data)
            self._pieces.append(Piece(at_s, stream, buffer[begins:end]))
        return buffer[start:end]

    def take(self) -> list[Piece]:
        pieces, self._pieces, self._filled = self._pieces, [], 0
        self._buffer, self._spare = self._spare, self._buffer
        return pieces

    def _floods(self, stream: Stream) -> bool:
        if not self._pieces or (last := self._pieces[-1]).stream != stream:
            return False
        return len(self._pieces) >= _FLOOD_PIECES or len(last.data) >= _FLOOD_BYTES
