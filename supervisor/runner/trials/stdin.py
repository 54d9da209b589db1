"""Gives every trial the stdin that we were given.

A file is opened again. A pipe may be slow, endless or idle, so it is read only as far as a trial reads it,
and what was read is kept for the next in a file that has no name. If no trial reads it, nothing is taken.
"""

import contextlib
import ctypes
import fcntl
import hashlib
import os
import select
import shlex
import socket
import stat
import tempfile
import termios
import threading
import time
from collections.abc import Callable, Iterator

from ...linux.libc import libc
from ...model.errors import StallscopeError
from ...text.units import format_bytes

IDLE_S = 5.0  # A pipe that is silent for so long from the start was only inherited, and counts as empty.
MOST_BYTES = 1 << 30  # of a pipe
_CHUNK = 1 << 16
_POLL_S = 0.02
_HINT = "save the input to a file, and give it with < FILE"

Mark = tuple[int, str]
"""A length, and the hash of that many bytes from the start."""


class Input:
    """Nothing to read: trials get /dev/null."""

    path: str | None = None  # by which a person, or another machine, can read the same

    @property
    def redirection(self) -> str:
        """To follow a shell command that is to read it."""
        return f" < {shlex.quote(os.fsencode(self.path).decode(errors='replace'))}" if self.path else ""

    @contextlib.contextmanager
    def opened(self) -> Iterator[str | None]:
        """The file for one trial to read. Raises afterwards if it may not have got what the others did."""
        yield None

    def shared(self) -> str | None:
        """The file for trials on other machines."""
        return self.path

    def mark(self) -> Mark | None:
        """What trials have been given so far. None: they have not asked."""
        return 0, ""

    def matches(self, mark: Mark) -> bool:
        return mark == self.mark()

    def close(self) -> None: ...


def our_stdin(stall_after_s: float, notice: Callable[[str], None]) -> Input:
    try:
        status = os.fstat(0)
    except OSError:
        return Input()
    if stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode):
        return _Stream(stall_after_s, notice)
    empty = stat.S_ISREG(status.st_mode) and os.lseek(0, 0, os.SEEK_CUR) >= status.st_size > 0
    if empty or os.isatty(0) or os.path.samestat(status, os.stat(os.devnull)):
        return Input()
    if stat.S_ISREG(status.st_mode) and (os.lseek(0, 0, os.SEEK_CUR) or not os.access(_own(0), os.R_OK)):
        return _Stream(stall_after_s, notice)  # opened again, it would not be the same
    return _File()


def _own(descriptor: int) -> str:
    return f"/proc/{os.readlink('/proc/self')}/fd/{descriptor}"


def _hashed(descriptor: int, size: int) -> Mark:
    digest = hashlib.sha256()
    for at in range(0, size, _CHUNK):
        digest.update(os.pread(descriptor, min(_CHUNK, size - at), at))
    return size, digest.hexdigest() if size else ""


class _File(Input):
    def __init__(self) -> None:
        self._status = status = os.fstat(0)
        self.path = os.readlink(_own(0)) if status.st_nlink else None
        small = status.st_size <= MOST_BYTES
        self._mark = _hashed(0, status.st_size) if small else (status.st_size, str(status.st_mtime_ns))

    @contextlib.contextmanager
    def opened(self) -> Iterator[str]:
        yield _own(0)
        then, now = self._status, os.fstat(0)
        if stat.S_ISREG(now.st_mode) and (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns):
            raise StallscopeError(f"the file on stdin, {self.path}, has changed since the first trial")

    def shared(self) -> str:
        if self.path is None:
            raise StallscopeError("Slurm's nodes cannot read our stdin", _HINT)
        return self.path

    def mark(self) -> Mark:
        return self._mark


class _Stream(Input):
    def __init__(self, stall_after_s: float, notice: Callable[[str], None]) -> None:
        self._kept = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._size, self._digest = 0, hashlib.sha256()
        self._lock = threading.Lock()
        self._idle_at = time.monotonic() + IDLE_S
        self._ended = self._idle = False
        self._problem, self._notice = "", notice
        # Under short limits, a trial that waited to learn that the pipe is idle would seem to stall.
        _readable(max(0, IDLE_S - stall_after_s / 2))

    @contextlib.contextmanager
    def opened(self) -> Iterator[str | None]:
        if not self._size and self._peek() == b"":
            yield None
            return
        theirs, ours = os.pipe()
        done = threading.Event()
        feeder = threading.Thread(target=self._feed, args=(ours, done), daemon=True)
        feeder.start()
        try:
            yield _own(theirs)
        finally:
            done.set()
            feeder.join()
            os.close(theirs)
        if self._problem:
            raise StallscopeError(f"trials cannot all be given the same stdin: {self._problem}", _HINT)

    def shared(self) -> None:
        _readable(max(0, self._idle_at - time.monotonic()))
        if self._size or self._peek():
            raise StallscopeError("Slurm's nodes cannot read our stdin", _HINT)

    def mark(self) -> Mark | None:
        with self._lock:
            if self._size:
                return self._size, self._digest.hexdigest()
            return (0, "") if self._ended else None

    def matches(self, mark: Mark) -> bool:
        while self._size < max(mark[0], 1) and not self._ended and _readable(IDLE_S):
            self._take()
        if not mark[0]:
            self._idle = True
            return not self._size
        return self._size >= mark[0] and _hashed(self._kept.fileno(), mark[0]) == mark

    def close(self) -> None:
        self._kept.close()

    def _peek(self) -> bytes | None:
        """The first bytes, left where they are. Empty if there will be none, and None if it is too early."""
        with self._lock:
            if self._size:
                return os.pread(self._kept.fileno(), _CHUNK, 0)
            if not self._ended and _readable(0):
                first = _first_bytes()
                self._ended = not first
                return first
            if not (self._ended or self._idle) and time.monotonic() > self._idle_at:
                self._idle = True
                self._notice(f"nothing came on stdin in {IDLE_S:g} s, so trials read it as empty")
            return b"" if self._ended or self._idle else None

    def _take(self) -> None:
        with self._lock:
            if not self._ended and _readable(0):
                chunk = os.read(0, _CHUNK)
                self._kept.write(chunk)
                self._digest.update(chunk)
                self._size, self._ended = self._size + len(chunk), not chunk

    def _feed(self, pipe: int, done: threading.Event) -> None:
        os.set_blocking(pipe, False)
        try:
            while (first := self._peek()) is None and not done.wait(_POLL_S):
                pass
            at = os.write(pipe, first) if first else 0
            while at and not self._size and _unread(pipe) == at and not done.wait(_POLL_S):
                pass
            if at and (self._size or _unread(pipe) < at):
                self._feed_rest(pipe, at, done)
        except OSError as error:
            self._problem = f"it cannot be kept in {tempfile.gettempdir()}: {error.strerror}"
        finally:
            os.close(pipe)

    def _feed_rest(self, pipe: int, at: int, done: threading.Event) -> None:
        """The program does read its stdin, so the pipe is its own to use up."""
        if self._idle:
            self._problem = f"it began only after {IDLE_S:g} s, when earlier trials had been given none"
        if not self._size:
            self._take()
        while not (done.is_set() or self._problem or (self._ended and at >= self._size)):
            if at > MOST_BYTES:
                self._problem = f"it is over {format_bytes(MOST_BYTES)}"
            elif at >= self._size:
                if _readable(_POLL_S):
                    self._take()
            elif select.select([], [pipe], [], _POLL_S)[1]:
                at += os.write(pipe, os.pread(self._kept.fileno(), _CHUNK, at))


def _readable(wait_s: float) -> bool:
    return bool(select.select([0], [], [], wait_s)[0])


def _unread(pipe: int) -> int:
    count = ctypes.c_int()
    fcntl.ioctl(pipe, termios.FIONREAD, count)
    return count.value


def _first_bytes() -> bytes:
    mode = os.fstat(0).st_mode
    if stat.S_ISREG(mode):
        return os.pread(0, _CHUNK, os.lseek(0, 0, os.SEEK_CUR))
    if stat.S_ISSOCK(mode):
        with socket.socket(fileno=os.dup(0)) as source:
            return source.recv(_CHUNK, socket.MSG_PEEK)
    copy, into = os.pipe()
    with open(copy, "rb") as copied:
        libc.tee(0, into, ctypes.c_size_t(_CHUNK), os.SPLICE_F_NONBLOCK)
        os.close(into)
        return copied.read()
