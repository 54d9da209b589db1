"""Starts a keeper and follows its journal, publishing the report while the run goes on."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from msgspec.structs import replace

from ..diagnosis.ending import OUR_ERROR, Stop, stopped
from ..keeper.job import Job, Show
from ..keeper.link import KeeperLink
from ..model.errors import RecordError
from ..model.events import Announced, Began, Ended, Event, StallSeen
from ..model.run import RunResult
from ..model.verdict import STUCK, WORKING
from ..record import journal, store
from ..record.fold import Fold
from ..record.hiding import hidden
from ..record.run_folder import RunFolder
from .publish import publish, rescuing
from .signals import linked, outlasting_terminal_stops

Observer = Callable[[Event], Show | None]
"""Sees each event as it happens, and may answer with text for the terminal."""

_PUBLISH_GAP_S = 1.0
_FIRST_PAGE_S = 2.0
_PAGE_GAP_S = 5.0
_PAGE_SHARE = 0.0003  # of one CPU, for the page of a run that is not in trouble
_STOP_POLL_S = 0.1


def _is_trouble(event: StallSeen | Announced) -> bool:
    """Work in silence is a healthy run, whose page waits for its turn until that silence is announced."""
    return isinstance(event, Announced) or bool(event.stall.cause and event.stall.cause.kind not in WORKING)


def _looks_stuck(event: StallSeen | Announced) -> bool:
    """Only that is worth making a folder under the program's eyes."""
    cause = event.cause if isinstance(event, Announced) else event.stall.cause
    return bool(cause and cause.kind in STUCK - {"input-wait"})


class Unsaved(RecordError):
    """The run is over, and its results could not be stored in their folder."""

    def __init__(self, error: RecordError, result: RunResult) -> None:
        super().__init__(error.message, error.hint)
        self.result = result


class Recording:
    """One run's journal, and the result so far."""

    def __init__(self, folder: RunFolder, skeleton: RunResult, with_report: bool) -> None:
        self.folder = folder
        self.files = folder.begin()
        self._with_report = with_report
        self.fold = Fold(Began(skeleton))
        journal.Writer(self.files).write(Began(skeleton))

    def add(self, event: Event) -> None:
        """Only when the keeper has gone: until then the journal is its alone."""
        journal.Writer(self.files).write(event)
        self.fold.add(event)

    def follow(
        self, job: Job, received: list[int], observer: Observer | None, stop: threading.Event | None
    ) -> None:
        publish_at: float | None = None
        published_at, troubled, stuck = 0.0, False, False
        page_at = time.monotonic() + _FIRST_PAGE_S if self._with_report else None
        with outlasting_terminal_stops(job.group is not None), linked(KeeperLink(job)) as link:
            if received:
                link.interrupt_once(received[0])
            if self._with_report:
                import_module("..report.formats.html", __package__)  # while we would only wait
            while link.open:
                due_at = page_at if publish_at is None else publish_at
                wait_s = None if due_at is None else due_at - time.monotonic()
                for event in link.events(_STOP_POLL_S if stop else wait_s):
                    self.fold.add(event)
                    if observer and (show := observer(event)):
                        link.send(show)
                    if self._with_report and isinstance(event, StallSeen | Announced):
                        was_troubled, troubled = troubled, _is_trouble(event)
                        stuck = stuck or _looks_stuck(event)
                        publish_at = published_at + _PUBLISH_GAP_S if troubled or was_troubled else publish_at
                if stop and stop.is_set():
                    link.interrupt_once(signal.SIGINT)
                if publish_at is not None and publish_at <= time.monotonic() and link.open:
                    with contextlib.suppress(Exception):  # No reason to end a run. It is said at the end.
                        if stuck or self.folder.is_shown():
                            self._save(self.folder.furnish(), self.fold.result())
                    publish_at, published_at, stuck = None, time.monotonic(), False
                elif page_at is not None and page_at <= time.monotonic() and link.open:
                    page_at = time.monotonic() + max(_PAGE_GAP_S, self.refresh_page() / _PAGE_SHARE)
        ended = self.fold.ended
        if ended and received and job.group is not None and not ended.stopped_for:
            # The terminal signals the program and us at once, and the program was the quicker.
            verdict = stopped(Stop("interrupted", signal=received[0]), ended.at_s, None, None)
            self.add(replace(ended, **verdict._asdict(), stopped_for="interrupted"))
        elif not ended:
            summary = "Supervision failed: the keeper process was killed. The evidence up to then is kept."
            self.add(
                Ended(
                    at_s=self.fold.result().duration_s,
                    outcome="error",
                    summary=summary,
                    exit_status=OUR_ERROR,
                    stopped_for="error",
                )
            )

    def refresh_page(self) -> float:
        """Returns the CPU time that it took."""
        began = time.thread_time()
        with contextlib.suppress(Exception):
            # A page that shows an ending is the last one.
            if not self.fold.ended and self.folder.is_shown():
                publish(self.folder.furnish(), self.fold.result(), page_only=True)
        return time.thread_time() - began

    def finish(self) -> RunResult:
        def rescue(folder: Path) -> None:
            self._save(folder, result)
            with contextlib.suppress(RecordError):  # The result is worth having without its logs.
                self.folder.hand_over(folder)

        result = hidden(self.fold.result())
        try:
            with rescuing(rescue, f"the run itself: {result.summary}"):
                self.folder.hand_over(self.folder.furnish())
                self._save(self.folder.results, result)
        except RecordError as error:
            raise Unsaved(error, result) from error
        return store.located(self.folder.results, result)

    def _save(self, folder: Path, result: RunResult) -> None:
        (publish if self._with_report else store.save)(folder, result)
