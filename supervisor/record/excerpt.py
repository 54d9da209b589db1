"""The part of a run's output that is stored: its head and its tail, with a count of what lay between."""

from collections import deque

from msgspec.structs import replace

from ..model.run import Chunk

_HEAD = TAIL = 256 << 10  # characters
_CHUNK_COST = 40  # characters that a chunk takes besides its text


class Excerpt:
    """Holds the tail. The head never changes, so it is handed back as it comes."""

    def __init__(self) -> None:
        self._head_left = _HEAD
        self._tail: deque[tuple[Chunk, int]] = deque()  # each with the bytes that it was decoded from
        self._tail_size = self._skipped_bytes = 0

    @property
    def has_head(self) -> bool:
        return self._head_left <= 0

    def add(self, chunk: Chunk, size_bytes: int) -> Chunk | None:
        """As much of the chunk as belongs to the head."""
        head = None
        if (room := self._head_left) > 0:
            self._head_left -= _cost(chunk)
            if len(chunk.text) <= room:
                return chunk
            head = replace(chunk, text=chunk.text[:room])
            size_bytes -= size_bytes * room // len(chunk.text)
            chunk = replace(chunk, text=chunk.text[room:], skipped_bytes=0)
        self._tail.append((chunk, size_bytes))
        self._tail_size += _cost(chunk)
        # The first chunk stays whole while any of its text fits: `tail` cuts it.
        while self._tail_size - len(self._tail[0][0].text) >= TAIL:
            dropped, size_bytes = self._tail.popleft()
            self._tail_size -= _cost(dropped)
            self._skipped_bytes += size_bytes + dropped.skipped_bytes
        return head

    def tail(self) -> tuple[Chunk, ...]:
        if not self._tail:
            return ()
        (first, size_bytes), *rest = self._tail
        cut = max(self._tail_size - TAIL, 0)
        skipped = first.skipped_bytes + self._skipped_bytes + size_bytes * cut // max(len(first.text), 1)
        return (replace(first, text=first.text[cut:], skipped_bytes=skipped), *(chunk for chunk, _ in rest))

    def take_tail(self) -> tuple[Chunk, ...]:
        """The tail so far. A new one begins."""
        chunks = self.tail()
        self._tail.clear()
        self._tail_size = self._skipped_bytes = 0
        return chunks


def _cost(chunk: Chunk) -> int:
    return len(chunk.text) + _CHUNK_COST
