"""Reads what a process has printed, in C or Python, and not yet flushed. It stops nothing, but may block."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from ...linux import procfs
from ...linux.abi import abi_of
from ...linux.memory import Memory, is_plain, mappings
from ...linux.procfs import Stat
from ...model.base import Frozen
from . import python_stdout

_MAGIC = b"\xad\xfb"  # the high half of the flags that begin every FILE
# Words into glibc's FILE, whose layout compiled programs depend on.
_WRITE_BASE, _WRITE_PTR, _BUF_BASE, _BUF_END, _FILENO = 4, 5, 7, 8, 14
_LIBC = ("libc.so.6", "libc-2.")
_MOST_DATA_BYTES, _MOST_TEXT_BYTES = 4 << 20, 16 << 10
_MOST_PROCESSES = 256
_TRIES = 3  # The C library may not be loaded yet.
# An interpreter takes longer to start. One that has grown is past that, and dear to search.
_PYTHON_TRIES, _BYTES_PER_TRY = 8, 8 << 20


class _File(Frozen, frozen=True):
    address: int
    word_bytes: int


class Held(NamedTuple):
    size_bytes: int
    tail: bytes

    def since(self, earlier: "Held | None") -> bytes:
        if not earlier or earlier.size_bytes > self.size_bytes:
            return self.tail
        cut = max(len(self.tail) - (self.size_bytes - earlier.size_bytes), 0)
        return self.tail[cut:] if earlier.tail.endswith(self.tail[:cut]) else self.tail


class StdoutBuffers:
    """Only of processes whose stdout leads to us: what is on its way elsewhere is not the run's output."""

    def __init__(self) -> None:
        self._files: dict[tuple[int, int, str], tuple[_File | None, int]] = {}  # and the tries so far
        self._streams: dict[tuple[int, int, str], tuple[int | None, int]] = {}  # Python's, likewise

    @cached_property
    def _ours(self) -> set[str]:
        return set(procfs.descriptors(os.getpid()).values()) - {os.devnull}

    def read(self, members: Iterable[Stat]) -> dict[int, Held]:
        """By pid."""
        known, self._files, held = self._files, {}, {}
        streams, self._streams = self._streams, {}
        for member in list(members)[:_MOST_PROCESSES]:
            tid = procfs.live_tid(member)
            if member.state == "D" or procfs.link(f"{tid}/fd/1") not in self._ours:
                continue
            key = member.pid, member.started, procfs.link(f"{tid}/exe")
            file, tries = known.get(key, (None, 0))
            with Memory(tid) as memory:
                found = file and _held(memory, file)
                if found is None and tries < _TRIES:
                    file, tries = _find(memory, key[2]), tries + 1
                    found = file and _held(memory, file)
                self._files[key] = file, tries
                stream, tries = streams.get(key, (None, 0))
                if not stream and tries < _PYTHON_TRIES:
                    stream, tries = python_stdout.find(memory), tries + 1 + member.rss_bytes // _BYTES_PER_TRY
                more = python_stdout.held(memory, stream) if stream else None
                self._streams[key] = stream if more else None, tries
            if parts := [part for part in (found, more) if part and part[0]]:
                held[member.pid] = Held(sum(size for size, _ in parts), b"".join(tail for _, tail in parts))
        return held

    def text(self, members: Iterable[Stat]) -> str:
        texts = [held.tail.decode(errors="replace") for held in self.read(members).values()]
        return "\n".join([text.removesuffix("\n") for text in texts[:-1]] + texts[-1:])[-_MOST_TEXT_BYTES:]


def _find(memory: Memory, program: str) -> _File | None:
    """By its shape and not its name, so that a stripped static program needs no symbol."""
    word_bytes = abi_of(memory.tid).word_bytes
    data = [mapping for mapping in mappings(memory.tid) if is_plain(mapping)]
    in_libc = [mapping for mapping in data if os.path.basename(mapping.path).startswith(_LIBC)]
    for mapping in in_libc or [mapping for mapping in data if mapping.path == program]:
        content = memory.read(mapping.start, min(mapping.end - mapping.start, _MOST_DATA_BYTES))
        for magic in re.finditer(_MAGIC, content):
            file = _File(mapping.start + magic.start() - 2, word_bytes)
            if file.address % word_bytes == 0 and _held(memory, file) is not None:
                return file
    return None


def _held(memory: Memory, file: _File) -> Held | None:
    """None if this is not stdout."""
    words = memory.unpack(f"{_FILENO}{'Q' if file.word_bytes == 8 else 'I'}i", file.address)
    if not words or (words[0] >> 16) & 0xFFFF != int.from_bytes(_MAGIC, "little") or words[_FILENO] != 1:
        return None
    start, end = words[_WRITE_BASE], words[_WRITE_PTR]
    if not words[_BUF_BASE] <= start <= end <= words[_BUF_END]:
        return Held(0, b"")  # caught in the middle of a change
    size = min(end - start, _MOST_TEXT_BYTES)
    return Held(end - start, memory.read(end - size, size))
