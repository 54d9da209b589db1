"""Keeps the program's output: its head and its tail in the journal, and a raw log of each stream."""

import contextlib
import os
import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from ..model.events import Wrote
from ..model.run import Chunk, Stream
from ..record.excerpt import Excerpt

_MOST_LOG_BYTES = 32 << 20
_LAST_TEXT = 2000  # characters


class Transcript:
    def __init__(self, folder: Path, write: Callable[[Wrote], None]) -> None:
        self._folder = folder
        self._write = write
        self._lock = threading.Lock()
        self._excerpt = Excerpt()
        self._logs: dict[Stream, int] = {}
        self._logged_bytes: Counter[Stream] = Counter()
        self.last_text = ""

    @property
    def has_head(self) -> bool:
        return self._excerpt.has_head

    def add(self, chunk: Chunk, size_bytes: int) -> None:
        self.last_text = (self.last_text + chunk.text[-_LAST_TEXT:])[-_LAST_TEXT:]
        with self._lock:
            if chunk.text and (head := self._excerpt.add(chunk, size_bytes)):
                self._write(Wrote((head,)))

    def flush(self) -> None:
        """Put the tail in the journal."""
        with self._lock:
            if chunks := self._excerpt.take_tail():
                self._write(Wrote(chunks))

    def log(self, stream: Stream, data: memoryview) -> None:
        room = _MOST_LOG_BYTES - self._logged_bytes[stream]
        if room > 0:
            self._logged_bytes[stream] += len(data)
            with contextlib.suppress(OSError):  # a full disk is reported once, for the whole folder
                if stream not in self._logs:
                    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
                    self._logs[stream] = os.open(self._folder / f"{stream}.log", flags, 0o666)
                os.write(self._logs[stream], data[:room])
