"""Keeps the program's output: its head and its tail in the journal, and a raw log of each stream."""

import contextlib
import os
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from ..model.events import Wrote
from ..model.run import Chunk, Stream

_HEAD = _TAIL = 256 << 10  # characters
_CHUNK_COST = 40
_LONGEST_CHUNK = 16 << 10
_MOST_LOG_BYTES = 32 << 20


class Transcript:
    def __init__(self, folder: Path, write: Callable[[Wrote], None]) -> None:
        self._folder = folder
        self._write = write
        self._lock = threading.Lock()
        self._head_left = _HEAD
        self._tail: deque[tuple[Chunk, int]] = deque()  # not yet in the journal, with their sizes in bytes
        self._tail_size = self._skipped_bytes = 0
        self._logs: dict[Stream, int] = {}
        self._logged_bytes = {"stdout": 0, "stderr": 0, "tty": 0}
        self.last_text = ""

    def add(self, at_s: float, stream: Stream, text: str, data: bytes) -> None:
        self._log(stream, data)
        self.last_text = (self.last_text + text[-2000:])[-2000:]
        with self._lock:
            for start in range(0, len(text), _LONGEST_CHUNK):
                chunk = Chunk(at_s, stream, text[start : start + _LONGEST_CHUNK])
                cost = len(chunk.text) + _CHUNK_COST
                if self._head_left > 0:
                    self._head_left -= cost
                    self._write(Wrote((chunk,)))
                    continue
                self._tail.append((chunk, len(data) * len(chunk.text) // len(text)))
                self._tail_size += cost
            while self._tail_size > _TAIL:
                dropped, size = self._tail.popleft()
                self._tail_size -= len(dropped.text) + _CHUNK_COST
                self._skipped_bytes += size

    def flush(self) -> None:
        """Put the tail in the journal."""
        with self._lock:
            if chunks := [chunk for chunk, _ in self._tail]:
                self._write(Wrote((replace(chunks[0], skipped_bytes=self._skipped_bytes), *chunks[1:])))
            self._tail.clear()
            self._tail_size = self._skipped_bytes = 0

    def _log(self, stream: Stream, data: bytes) -> None:
        room = _MOST_LOG_BYTES - self._logged_bytes[stream]
        if room > 0:
            self._logged_bytes[stream] += len(data)
            with contextlib.suppress(OSError):  # a full disk is reported once, for the whole folder
                if stream not in self._logs:
                    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
                    self._logs[stream] = os.open(self._folder / f"{stream}.log", flags, 0o666)
                os.write(self._logs[stream], data[:room])
