"""The run's clock, which stands still while the run cannot be expected to move."""

import threading
import time
from collections.abc import Callable
from typing import Literal

from ..model.run import Pause

Reason = Literal["suspended", "debugger"]
HEARTBEAT_S = 1.0  # the keeper reads the clock at least this often
_FROZEN_S = 3.0  # a longer gap means that we were stopped along with the tree, or the machine slept


def _boot_time() -> float:
    """Unlike the monotonic clock this counts a machine's sleep, which so shows as a pause."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class RunClock:
    def __init__(self, on_pause: Callable[[Pause], None], source: Callable[[], float] = _boot_time) -> None:
        self._on_pause = on_pause
        self._source = source
        self._lock = threading.Lock()
        self._read_at = source()
        self._now_s = 0.0
        self._holds: dict[Reason, float] = {}
        self.beating = True  # Once the run is over, the keeper may take as long as it likes between readings.

    @property
    def held(self) -> bool:
        return bool(self._holds)

    def restart(self) -> None:
        self._read_at, self._now_s = self._source(), 0.0

    def now(self) -> float:
        with self._lock:
            at = self._source()
            gap_s, self._read_at = at - self._read_at, at
            if gap_s > _FROZEN_S and self.beating and not self._holds:
                self._on_pause(Pause(round(self._now_s, 3), round(gap_s, 3), "suspended"))
            elif not self._holds:
                self._now_s += gap_s
            return round(self._now_s, 6)

    def hold(self, reason: Reason, on: bool) -> None:
        now_s = self.now()
        if on:
            self._holds.setdefault(reason, self._source())
        elif reason in self._holds:
            self._on_pause(Pause(now_s, round(self._source() - self._holds.pop(reason), 3), reason))
