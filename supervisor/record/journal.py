"""The append-only journal of a run: one JSON event a line, each written as it happens."""

import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..model.errors import RecordError
from ..model.events import AnyEvent, Began, Event
from ..model.run import RunResult
from .fold import Fold
from .hiding import encode
from .version import check_format

JOURNAL = "journal.jsonl"
NAMES = (JOURNAL, "stdout.log", "stderr.log", "tty.log")  # of Files
_decode = msgspec.json.Decoder(AnyEvent).decode


class Files(NamedTuple):
    """Open descriptors, which outlast a folder that vanishes."""

    journal: int
    stdout: int
    stderr: int
    tty: int

    @classmethod
    def create(cls, folder: Path) -> "Files":
        opened: list[int] = []
        for path in (folder / name for name in NAMES):
            try:
                opened.append(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_EXCL, 0o666))
            except OSError as error:
                for fd in opened:
                    os.close(fd)
                hint = "give --out a new folder that you can write to"
                raise RecordError(f"cannot create {path}: {error.strerror}", hint) from error
        return cls(*opened)


class Writer:
    def __init__(self, files: Files, overflow: Callable[[bytes], None] | None = None) -> None:
        """`overflow` gets the first line that the disk refuses, and every line after it."""
        self._files = files
        self._overflow = overflow
        self._lock = threading.Lock()
        last = max(os.fstat(files.journal).st_size - 1, 0)
        self._overflowing = bool(overflow) and os.pread(files.journal, 1, last) != b"\n"

    def write(self, event: Event) -> None:
        line = encode(event) + b"\n"
        with self._lock:
            try:
                self._overflowing = self._overflowing or os.write(self._files.journal, line) < len(line)
            except OSError:
                self._overflowing = True
            if self._overflowing and self._overflow:
                self._overflow(line)


class Follower:
    """Reads events as they are written. A torn last line is not an event."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._offset = 0
        self.overflow = b""  # Add to this what the writer could not put on the disk.

    def lines(self) -> Iterator[bytes]:
        size, rest = os.fstat(self._fd).st_size, b""
        while (at := self._offset + len(rest)) < size and (data := os.pread(self._fd, 1 << 18, at)):
            *lines, rest = (rest + data).split(b"\n")
            for line in lines:
                self._offset += len(line) + 1
                yield line
        *lines, self.overflow = self.overflow.split(b"\n")
        yield from lines

    def events(self) -> Iterator[Event]:
        for line in self.lines():
            try:
                yield _decode(line)
            except msgspec.DecodeError:
                continue  # torn by a keeper that was killed, and then appended to


def rebuild(path: Path) -> RunResult:
    try:
        with path.open("rb") as file:
            follower = Follower(file.fileno())
            began = next(follower.events(), None)
            if not isinstance(began, Began):
                raise RecordError(f"{path} does not begin a run", hint="the run was ended before it started")
            check_format(began.result.format, path)
            fold = Fold(began)
            for event in follower.events():
                fold.add(event)
    except OSError as error:
        raise RecordError(f"cannot read {path}: {error.strerror}") from error
    return fold.result()
