"""What the searches share on the command line: --budget, live progress, and the answer."""

import math
import os
import threading
import time
from importlib import import_module
from pathlib import Path
from typing import TypeVar

import click

from ..experiments.bisect.condition import Condition
from ..model.searches import BisectResult, ExtractResult, RepeatResult, SearchResult, TriageResult
from ..runner.signals import interrupt_on_signals
from ..runner.trials.lab import Watcher
from ..runner.trials.request import Attempt, Request
from ..runner.trials.search import Search
from ..text.units import format_duration
from .figures import tell_spreads
from .options import DURATION, Callback, conclude, target_options
from .slurm import slurm_options
from .terminal import LiveLine, live_width, say

R = TypeVar("R", bound=SearchResult)
_LONGEST_COMMAND = 2000


def search_options(callback: Callback) -> Callback:
    """As `target_options`, with what every search takes."""
    budget = click.option("--budget", type=DURATION, help="Time for the whole search.  [default: 30m]")
    file = click.Path(exists=True, dir_okay=False)
    log = click.option("--kernel-log", type=file, metavar="FILE", help="Read this in place of /dev/kmsg.")
    return budget(log(target_options(slurm_options(callback))))


class Progress(Watcher):
    """A line for each trial as it ends; on a terminal, a live one for the trial in hand."""

    def __init__(self, live: bool = True, condition: Condition | None = None, quiet: bool = False) -> None:
        """If `quiet`, only trouble is told."""
        self._condition, self.quiet = condition, quiet
        self._line, self._live = LiveLine(), live and not quiet and live_width() > 0
        self._ticker: threading.Thread | None = None
        self._ended = threading.Event()
        self._status, self._left_s, self._end_s = "", math.inf, math.inf

    def notice(self, text: str) -> None:
        self._line.clear()
        if not self.quiet:
            say(text)

    def started(self, request: Request, status: str, left_s: float) -> None:
        self.clear()
        self._status, self._left_s, self._end_s = status, left_s, time.monotonic() + left_s
        if self._live:
            self._ended.clear()
            self._ticker = threading.Thread(target=self._tick, args=(request,), daemon=True)
            self._ticker.start()

    def ended(self, attempt: Attempt) -> None:
        self.clear()
        self._end_s = time.monotonic() + self._left_s - attempt.run.duration_s  # A queue costs none of it.
        if self.quiet and attempt.run.outcome == "passed":
            return
        how = attempt.signature.text if attempt.signature else attempt.run.outcome
        if self._condition and how == "passed" and self._condition.judge(attempt.run, True) == "reproduced":
            how = self._condition.text
        took = format_duration(attempt.run.duration_s)
        say(f"{attempt.number:>3} {_named(attempt.request)}: {how}, {took}  [{self._standing()}]")

    def clear(self) -> None:
        self._ended.set()
        if self._ticker:
            self._ticker.join()
        self._line.clear()

    def _standing(self) -> str:
        left_s = max(0.0, self._end_s - time.monotonic())
        return "; ".join(
            filter(None, (self._status, f"{format_duration(left_s)} left" if left_s < math.inf else ""))
        )

    def _tick(self, request: Request) -> None:
        began, predicted_s = time.monotonic(), request.expected_s.get("")
        of = f" of about {format_duration(predicted_s)}" if predicted_s else ""
        while not self._ended.wait(0.5):
            self._line.show(
                f"{_named(request)}: {format_duration(time.monotonic() - began)}{of}  [{self._standing()}]"
            )


def _named(request: Request) -> str:
    setting = request.setting if len(request.setting) < 90 else request.setting[:87] + "..."
    return setting if request.purpose == "search" else f"{setting} ({request.purpose})"


def _load_numpy_without_threads() -> None:
    """With no other thread, each trial's keeper can be forked. The benchmark must not see the variable."""
    name = "OPENBLAS_NUM_THREADS"
    before = os.environ.get(name)
    os.environ[name] = "1"
    try:
        import_module("numpy")
    finally:
        del os.environ[name]
        os.environ.update({} if before is None else {name: before})


def answer(search: Search[R], out: Path | None, junit: Path | None, progress: Progress) -> R:
    if search.kind in (BisectResult, TriageResult):
        _load_numpy_without_threads()
    search.target = search.target.with_options(stdin=not search.manual)  # --pause reads it for Enter
    interrupt_on_signals()
    try:
        result = search.run(out, progress)
    finally:
        progress.clear()
    assert search.folder is not None
    if progress.quiet and not result.exit_status:
        conclude(search.folder, result, junit, speak=False)
        return result
    if isinstance(result, RepeatResult):
        tell_spreads(result.metrics)
    if isinstance(result, TriageResult):
        for step in result.steps:
            say(f"{step.name}: {step.text}")
    if isinstance(result, ExtractResult):
        shrinking = [step.text for step in result.steps if step.name == "shrink"]
        for text in shrinking + [row.text for row in result.elsewhere]:
            say(text)
    say(result.summary, "red" if result.signature or result.exit_status else "green")
    for note in result.notes:
        say(note)
    if 0 < len(result.reproducer) < _LONGEST_COMMAND:
        say(f"to reproduce: {result.reproducer}")
    if isinstance(result, TriageResult) and result.extract and result.extract.reproduced:
        say(f"stand-alone reproducer: {result.extract.reproducer}")
    conclude(search.folder, result, junit)
    return result
