"""Keeps the program's output: its head and its tail in the journal, and a log of each stream.

Neither holds a secret, even one that arrives in pieces.
"""

import contextlib
import os
import threading
from collections import Counter, defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from ...model.events import Wrote
from ...model.run import Chunk, Stream
from ...record.excerpt import Excerpt
from ...record.hiding import Filter
from ...record.journal import Files

_MOST_LOG_BYTES = 32 << 20
MOST_WHOLE_LOG_BYTES = 1 << 30
_LAST_TEXT = 2000  # characters


class Transcript:
    def __init__(self, files: Files, write: Callable[[Wrote], None], whole_logs: bool = False) -> None:
        self._most_bytes = MOST_WHOLE_LOG_BYTES if whole_logs else _MOST_LOG_BYTES
        self._files = files
        self._write = write
        self._lock = threading.Lock()
        self._excerpt = Excerpt()
        self._logged_bytes: Counter[Stream] = Counter()
        self._text_filters = defaultdict[Stream, Filter](Filter)
        self._log_filters = defaultdict[Stream, Filter](Filter)
        self._last_at_s = 0.0
        self.last_text = ""

    @property
    def has_head(self) -> bool:
        return self._excerpt.has_head

    def add(self, chunk: Chunk, size_bytes: int) -> None:
        self.last_text = (self.last_text + chunk.text[-_LAST_TEXT:])[-_LAST_TEXT:]
        with self._lock:
            if chunk.skipped_bytes:
                self._text_filters.pop(chunk.stream, None)
            self._last_at_s = chunk.at_s
            self._keep(replace(chunk, text=self._text_filters[chunk.stream].feed(chunk.text)), size_bytes)

    def flush(self) -> None:
        """Put the tail in the journal."""
        self._release(Filter.pause)

    def close(self) -> None:
        """The same, when no more will come."""
        self._release(Filter.close)

    def log(self, stream: Stream, data: memoryview) -> None:
        room = self._most_bytes - self._logged_bytes[stream]
        if room > 0:
            with self._lock:
                self._logged_bytes[stream] += len(data)
                self._append(stream, self._log_filters[stream].feed(str(data[:room], "latin-1")))

    def _release(self, held: Callable[[Filter], str]) -> None:
        with self._lock:
            for stream, each in self._log_filters.items():
                self._append(stream, held(each))
            for stream, each in self._text_filters.items():
                text = held(each)
                self._keep(Chunk(self._last_at_s, stream, text), len(text))
            if chunks := self._excerpt.take_tail():
                self._write(Wrote(chunks))

    def _keep(self, chunk: Chunk, size_bytes: int) -> None:
        if chunk.text and (head := self._excerpt.add(chunk, size_bytes)):
            self._write(Wrote((head,)))

    def _append(self, stream: Stream, text: str) -> None:
        with contextlib.suppress(OSError):  # a full disk is reported once, for the whole folder
            if text:
                os.write(getattr(self._files, stream), text.encode("latin-1"))
