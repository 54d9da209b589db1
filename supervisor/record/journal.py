"""The append-only journal of a run: one JSON event a line, each written as it happens."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..model.errors import RecordError
from ..model.events import AnyEvent, Began, Event
from ..model.run import RunResult
from .fold import Fold
from .store import check_format

JOURNAL = "journal.jsonl"
_decode = msgspec.json.Decoder(AnyEvent).decode


class Files(NamedTuple):
    """Open descriptors, which outlast a folder that vanishes."""

    disk: int
    overflow: int  # in memory: the journal goes on here when the disk is full

    @classmethod
    def create(cls, folder: Path) -> "Files":
        try:
            disk = os.open(folder / JOURNAL, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_EXCL, 0o666)
        except OSError as error:
            hint = "give --out a new folder that you can write to"
            raise RecordError(f"cannot create {folder / JOURNAL}: {error.strerror}", hint) from error
        return cls(disk, os.memfd_create("journal"))

    def close(self) -> None:
        for fd in self:
            os.close(fd)


class Writer:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._lock = threading.Lock()
        self._overflowing = os.fstat(files.overflow).st_size > 0

    def write(self, event: Event) -> None:
        line = msgspec.json.encode(event) + b"\n"
        with self._lock:
            try:
                self._overflowing = self._overflowing or os.write(self._files.disk, line) < len(line)
            except OSError:
                self._overflowing = True
            if self._overflowing:
                os.write(self._files.overflow, line)


class Follower:
    """Reads events as they are written. A torn last line is not an event."""

    def __init__(self, *fds: int) -> None:
        self._offsets = dict.fromkeys(fds, 0)

    def lines(self) -> Iterator[bytes]:
        # Sizes are taken last file first, so that nothing in it overtakes what the first has yet to give.
        sizes = {fd: os.fstat(fd).st_size for fd in reversed(self._offsets)}
        for fd in self._offsets:
            rest = b""
            while (at := self._offsets[fd] + len(rest)) < sizes[fd] and (data := os.pread(fd, 1 << 18, at)):
                *lines, rest = (rest + data).split(b"\n")
                for line in lines:
                    self._offsets[fd] += len(line) + 1
                    yield line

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
