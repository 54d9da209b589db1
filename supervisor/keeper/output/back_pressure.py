"""Accounts for the time in which whatever reads our output holds the relay up, and with it the program."""

import time
from collections.abc import Callable

from ...model.events import Event, Noted, Paused
from ...model.run import Pause
from ...model.verdict import Finding
from ...text.units import format_duration

_NOTABLE_S, _NOTABLE_SHARE = 0.5, 0.1


class WriteTimer:
    """The relay's thread enters it for each write. Any thread may read it."""

    def __init__(self) -> None:
        self._state: tuple[float, float | None] = 0.0, None  # the waits so far; when this write began
        self._cpu_s = 0.0

    def __enter__(self) -> None:
        self._state, self._cpu_s = (self._state[0], time.monotonic()), time.thread_time()

    def __exit__(self, *_: object) -> None:
        copying_s = time.thread_time() - self._cpu_s
        self._state = self.read()[0] - copying_s, None

    def read(self) -> tuple[float, float]:
        """Seconds waited in all, and in the write that is under way."""
        before_s, since = self._state
        lasted_s = 0.0 if since is None else time.monotonic() - since
        return before_s + lasted_s, lasted_s


class BackPressure:
    def __init__(self, write: Callable[[Event], None]) -> None:
        self._write = write
        self._total_s = 0.0
        self._open: tuple[float, float] | None = None  # a pause's start, and its end so far

    def update(self, timer: WriteTimer, now_s: float, pause_after_s: float) -> tuple[float, bool]:
        """The time waited since the last call, and whether the present wait is long enough for a pause."""
        total_s, blocked_s = timer.read()
        new_s = max(total_s - self._total_s, 0)
        self._total_s += new_s
        if blocked_s > pause_after_s:
            self._open = (self._open[0] if self._open else max(now_s - blocked_s, 0), now_s)
        else:
            self._close()
        return new_s, bool(self._open)

    def finish(self, at_s: float) -> None:
        self._close()
        if self._total_s > max(_NOTABLE_S, _NOTABLE_SHARE * at_s):
            text = (
                f"Whatever reads the output held it up for {format_duration(min(self._total_s, at_s))}, "
                "which may have slowed the program and distorts the times here. Send the output to a file."
            )
            self._write(Noted(findings=(Finding("slow-reader", text),)))

    def _close(self) -> None:
        if self._open:
            (start_s, end_s), self._open = self._open, None
            self._write(Paused(Pause(round(start_s, 3), round(end_s - start_s, 3), "back-pressure")))
