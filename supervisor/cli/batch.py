"""What a sweep and a suite share on the command line: live progress, and Ctrl-C."""

import shlex
import signal
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..runner.signals import Interrupted, interrupt_on_signals
from ..runner.trials.batch import Batch, BatchWatcher
from ..runner.trials.task import Done, Task
from ..text.units import format_duration
from .terminal import LiveLine, say, shown

_BAR = 20


class BatchProgress(BatchWatcher):
    """A line for each trial that did not pass, and one live line for the rest."""

    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None
        self._status = ""
        self._running: dict[str, str] = {}  # by folder
        self.line = LiveLine()

    def notice(self, text: str) -> None:
        self.line.clear()
        say(text)

    def started(self, task: Task) -> None:
        self._running[task.folder] = task.note.setting + " (warm-up)" * task.warmup
        self._show()

    def ended(self, done: Done, count: int, planned: int) -> None:
        self._running.pop(done.task.folder, None)
        if done.run.outcome != "passed" and done.note.purpose != "control":
            place = "warm-up" if done.task.warmup else f"{count:,}/{planned:,}"
            self.notice(f"[{place}] {': '.join(filter(None, [done.task.note.setting, done.run.summary]))}")
        self.progress(count, planned)

    def progress(self, count: int, planned: int, running: Sequence[str] | None = None) -> None:
        self._running = self._running if running is None else {name: name for name in running}
        since, then = self._first = self._first if self._first and count else (time.monotonic(), count)
        self._status = f"[{'#' * (_BAR * count // max(planned, 1)):-<{_BAR}}] {count:,}/{planned:,}"
        if count > then:
            left_s = (time.monotonic() - since) / (count - then) * (planned - count)
            self._status += f", about {format_duration(left_s)} left"
        self._show()

    def _show(self) -> None:
        running = "; ".join(list(self._running.values())[:8])
        self.line.show(self._status + f"  running {running}" * bool(running))


def carry_through(batch: Batch[Any], out: Path | None) -> int:
    """Returns the exit status of an interruption, or 0."""
    progress = BatchProgress()
    interrupt_on_signals()
    try:
        batch.run(out, progress)
    except KeyboardInterrupt as interruption:
        if batch.folder is None:
            raise
        return interruption.exit_status if isinstance(interruption, Interrupted) else 128 + signal.SIGINT
    finally:
        progress.line.clear()
    return 0


def say_how_to_resume(folder: Path) -> None:
    say(f"to run the rest, give the same command --out {shlex.quote(str(shown(folder)))}")
