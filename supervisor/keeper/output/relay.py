"""Copies the program's output to ours, unchanged, on a thread of its own: a write may block for ever."""

import contextlib
import errno
import math
import os
import select
import stat
import threading
import time
from collections import deque
from collections.abc import Callable

from ...model.run import Stream
from ..clock import RunClock
from ..job import Show
from .back_pressure import WriteTimer
from .batch import Batch, Inlet, Piece
from .screen import Screen
from .terminals import Terminals, void

_BATCH_S = 0.02  # the longest that output waits to be examined
_MOST_LAST_READS = 256


class Relay:
    def __init__(
        self,
        terminals: Terminals,
        clock: RunClock,
        copy: bool,
        examine: Callable[[list[Piece], bool], None],
        lost: Callable[[Stream, OSError], None],
    ) -> None:
        """`examine` is told whether its batch overflowed. If so, it will soon be called again."""
        lines = reversed(terminals.lines.items())  # Of two streams that share a line, the first names it.
        self._sources = {line.ours: Inlet(line.ours, stream) for stream, line in lines}
        self._outlets = dict(terminals.outlets) if copy else {}
        self._terminals = terminals
        self._poller = select.poll()
        self._unread: list[Stream] = []  # pipes whose reader has just gone
        self._clock = clock
        self._examine = examine
        self._lost = lost
        self._screen = Screen()
        self._shows: deque[Show] = deque(maxlen=100)
        self._wake = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._finishing = False
        self._batch = Batch()
        self._batch_lock = threading.Lock()
        self._examined_at = 0.0
        self._owed = False  # a call of `examine`
        self.drained = threading.Event()
        self.closed = threading.Event()  # stdout and stderr have ended, and all of them is passed on
        self._read_bytes = 0
        self.writes = WriteTimer()
        self.ended_at_s = math.inf  # Output that is read later was written by then.
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def total_bytes(self) -> int:
        file = self._terminals.file
        return self._read_bytes + (file.unread_bytes if file else 0)

    def show(self, show: Show) -> None:
        self._shows.append(show)
        os.eventfd_write(self._wake, 1)

    def finish(self, then: Callable[[], None], go_on: bool) -> None:
        """Pass on what is buffered and set `drained`. Later output is not recorded, and needs `go_on`."""
        self._then, self._go_on, self._finishing = then, go_on, True
        os.eventfd_write(self._wake, 1)

    def salvage(self) -> None:
        """Examine, on the caller's thread, what has been read but is stuck in a write."""
        if self.writes.read()[1]:
            self._hand_over(overflowed=False)

    def _run(self) -> None:
        poller, readers = self._poller, self._readers()
        file = self._terminals.file
        for fd in {*self._sources, self._wake} - {file and file.fd}:
            poller.register(fd, select.POLLIN)
        for fd in readers:
            poller.register(fd, 0)  # Only its reader's leaving is reported.
        while not self._finishing:
            waits_ms = [file.wait_ms(self._copy(file.fd))] if file else []
            for fd, _ in poller.poll(min(waits_ms + [_BATCH_S * 1000] * self._owed, default=None)):
                if fd == self._wake:
                    os.eventfd_read(fd)
                    self._draw()
                elif fd in readers:
                    poller.unregister(fd)
                    self._lose(readers.pop(fd), OSError(errno.EPIPE, os.strerror(errno.EPIPE)))
                else:
                    self._copy(fd)
            self._break_pipes()
            if self._owed and time.monotonic() - self._examined_at >= _BATCH_S:
                self._hand_over(overflowed=False)
        for fd in self._sources:
            for _ in range(_MOST_LAST_READS):  # a program that is left running may never stop writing
                if not self._copy(fd):
                    break
        self._hand_over(overflowed=False)
        self._draw()
        self._say(self._screen.notice(b""))
        self.drained.set()
        self._then()
        for fd in (self._wake, *readers):
            poller.unregister(fd)
        if file:
            del self._sources[file.fd]
        self._serve_leftovers()

    def _readers(self) -> dict[int, Stream]:
        """The outlets of the program's pipes that someone else can close."""
        piped = self._terminals.piped & {source.stream for source in self._sources.values()}
        return {
            fd: stream
            for stream, fd in self._outlets.items()
            if stream in piped and stat.S_IFMT(os.fstat(fd).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK)
        }

    def _lose(self, stream: Stream, error: OSError) -> None:
        if self._outlets.pop(stream, None) is not None:
            self._lost(stream, error)
            if error.errno == errno.EPIPE and stream in self._terminals.piped:
                self._unread.append(stream)

    def _break_pipes(self) -> None:
        """As in a bare run, only a process that writes again gets SIGPIPE."""
        while self._unread:
            fd = self._terminals.lines[self._unread.pop()].ours
            if not self.drained.is_set():
                self._copy(fd)
            self._drop(fd)
            void(fd)

    def _drop(self, fd: int) -> None:
        self._poller.unregister(fd)
        del self._sources[fd]

    def _serve_leftovers(self) -> None:
        """Our reader sees the end of a stream when the last process that holds it lets go."""
        if not self._go_on:
            self._outlets.clear()
        while True:
            self._break_pipes()
            streams = {source.stream for source in self._sources.values()}
            if self._go_on and not self.closed.is_set():
                if "stdout" not in streams:
                    void(1)
                if ("stdout" if self._terminals.merged else "stderr") not in streams:
                    void(2)
                if streams <= {"tty"}:
                    self.closed.set()
            for fd, _ in self._poller.poll():
                stream = self._sources[fd].stream
                try:
                    data = os.read(fd, 1 << 16)
                except BlockingIOError:
                    continue
                except OSError:  # a terminal's way to end
                    data = b""
                if not data:
                    self._drop(fd)
                elif stream in self._outlets:
                    self._pass_on(stream, data)

    def _copy(self, fd: int) -> bool:
        if self._batch.full:
            self._hand_over(overflowed=True)
        source = self._sources[fd]
        stream = source.stream
        if (file := self._terminals.file) and fd == file.fd:
            self._read_bytes += file.keep_up()
        with self._batch_lock:
            data = self._batch.read(source, min(self._clock.now(), self.ended_at_s))
        if not data:
            return False
        self._read_bytes += len(data)
        self._owed = True
        outlet = self._outlets.get(stream)
        if outlet is not None:
            if outlet in self._screen.shared and (erase := self._screen.before_output(data)):
                self._say(erase)
            self._pass_on(stream, data)
        return True

    def _pass_on(self, stream: Stream, data: bytes | memoryview) -> None:
        try:
            self._write(self._outlets[stream], data)
        except OSError as error:
            self._lose(stream, error)

    def _hand_over(self, overflowed: bool) -> None:
        self._examined_at, self._owed = time.monotonic(), overflowed
        with self._batch_lock:
            self._examine(self._batch.take(), overflowed)

    def _draw(self) -> None:
        while self._shows:
            show = self._shows.popleft()
            draw = self._screen.status if show.transient else self._screen.notice
            self._say(draw(show.text.encode()))

    def _say(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            self._write(2, data)

    def _write(self, fd: int, data: bytes | memoryview) -> None:
        with self.writes:
            while data:
                try:
                    data = data[os.write(fd, data) :]
                except BlockingIOError:  # whoever shares the descriptor made it non-blocking
                    select.select([], [fd], [])
