"""Examines stalls on a thread that can be abandoned, and journals what is found."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from ..diagnosis import findings
from ..diagnosis.diagnoser import Assessment
from ..diagnosis.history import StallHistory
from ..model.events import Event, Noted, Paused, StallSeen
from ..model.evidence import Look
from ..model.machine import KernelMessage
from ..model.run import Pause, Stall
from ..model.verdict import Cause, Finding, Gap
from ..probes.failure import describe_failure
from ..record import looks
from ..text.secrets.known import KNOWN
from .examiner import Examiner
from .mailbox import Mailbox, Worker

T = TypeVar("T")
_Seen = tuple[Look, Assessment | None]
_LOOK_LIMIT_S = 20.0
_LONGEST_UNSAVED_S = 1800.0


class Stalls:
    def __init__(
        self,
        mailbox: Mailbox,
        write: Callable[[Event], None],
        folder: Path,
        examiner: Callable[[bool], Examiner],
    ) -> None:
        """`examiner` makes one, given whether it must be wary."""
        self._mailbox = mailbox
        self._write = write
        self._looks = looks.LookWriter(folder)
        self._new_examiner = examiner
        self._examiner, self._worker = examiner(False), Worker(mailbox)
        self._history: StallHistory | None = None
        self._pending: tuple[Future[_Seen], float] | None = None
        self._noted: set[str] = set()
        self.gpu_share: float | None = None

    @property
    def cause(self) -> Cause | None:
        return self._history.cause if self._history else None

    @property
    def has_questions(self) -> bool:
        return self._examiner.has_questions

    def open(self, stall: Stall, hang_after_s: float) -> None:
        self._history, self._start_s, self._hang_after_s = StallHistory(stall), stall.start_s, hang_after_s
        self._saved: tuple[object, float] = (None, 0.0)  # the cause and the age at the last save
        self._changes_saved = 0
        self._seen: dict[str, Finding] = {}
        examiner = self._examiner
        self._worker.submit(lambda: examiner.begin(hang_after_s))
        self._write(StallSeen(stall))

    def close(self, end_s: float | None) -> None:
        """With no end, the stall lasted until the run was ended."""
        if self._history:
            self._store(self._history.stall(end_s, overall=end_s is not None))
            self._mailbox.poke_caller()
            self._worker.submit(self._examiner.rest)
        self._history = self._pending = self.gpu_share = None

    def examine(self, fault: KernelMessage | None, deciding: bool = False) -> None:
        examiner = self._examiner
        self._pending = self._submit(lambda: examiner.look(fault, deciding)), time.monotonic()

    def _submit(self, take: Callable[[], _Seen]) -> Future[_Seen]:
        start_s = self._start_s

        def job() -> _Seen:
            look, assessment = take()
            self._looks.append(start_s, look)
            return look, assessment

        return self._worker.submit(job)

    def answered(self) -> bool:
        """Whether `take` has a look, or the failure of one, to give."""
        return bool(
            self._pending and (self._pending[0].done() or time.monotonic() > self._pending[1] + _LOOK_LIMIT_S)
        )

    def take(self) -> Assessment | None:
        assert self._pending and self._history
        future, self._pending = self._pending[0], None
        look, assessment = self._outcome(future) or (None, None)
        if look:
            self._add(look, assessment)
        if assessment:
            self._note(findings.of_look(assessment))
            self._save(assessment.cause, assessment.situation.look.snapshot.at_s - self._start_s)
        return assessment

    def conclude(
        self, doomed: bool, fault: KernelMessage | None, hurried: Callable[[], bool]
    ) -> Cause | None:
        """The final dump. A run that was not stalled first gets two quick looks, to say what it was doing."""
        for _ in range(2):
            if self.cause or hurried():
                break
            if not self._pending:
                self.examine(fault)
            while not (self.answered() or hurried()):
                self._mailbox.wait(0.1)
            if self.answered() and not self.take():
                time.sleep(0.1)
        examiner = self._examiner
        future = self._submit(lambda: examiner.dump(doomed))
        deadline = time.monotonic() + _LOOK_LIMIT_S
        while not future.done() and time.monotonic() < deadline and not hurried():
            self._mailbox.wait(0.1)
        if (future.done() or not hurried()) and (seen := self._outcome(future)):
            self._add(*seen)
        self._note(list(self._seen.values()))
        cause = self.cause
        self.close(None)
        return cause

    def _store(self, stall: Stall) -> None:
        """What was held back in a stall that has ended will be among the output."""
        self._write(
            StallSeen(
                replace(
                    stall, unflushed=KNOWN.hide_rest(self._examiner.unflushed) if stall.end_s is None else ""
                )
            )
        )

    def _outcome(self, future: Future[T]) -> T | None:
        if not future.done():
            why = f"reading the process blocked for over {_LOOK_LIMIT_S:g} s, as under a wedged driver"
            self._examiner, self._worker = self._new_examiner(True), Worker(self._mailbox)
            self._examiner.begin(self._hang_after_s)
        elif error := future.exception():
            # A probe's bug must not end a run.
            why = describe_failure(error)
        else:
            return future.result()
        self._write(Noted(gaps=(Gap("one look at the stall", why),)))
        return None

    def _add(self, look: Look, assessment: Assessment | None) -> None:
        assert self._history
        self._history.add(look, assessment)
        shares = [device.busy_share for device in look.devices if device.busy_share is not None]
        self.gpu_share = max(shares, default=None)
        if look.paused_s:
            self._write(Paused(Pause(round(look.snapshot.at_s, 3), round(look.paused_s, 6), "sampling")))

    def _note(self, found: list[Finding]) -> None:
        """A finding counts if two looks in a row show it, and once in a run."""
        fresh = tuple(f for f in found if f.kind in self._seen and f.kind not in self._noted)
        self._seen = {finding.kind: finding for finding in found}
        self._noted.update(finding.kind for finding in fresh)
        if fresh:
            self._write(Noted(findings=fresh))

    def _save(self, cause: Cause, age_s: float) -> None:
        """When the cause changes, unless it keeps doing so, and otherwise ever more rarely."""
        assert self._history
        kind, saved_age_s = self._saved
        changed = kind != (cause.kind, cause.tid) and self._changes_saved < 8 + age_s / 60
        if changed or age_s >= min(2 * saved_age_s, saved_age_s + _LONGEST_UNSAVED_S):
            self._saved, self._changes_saved = ((cause.kind, cause.tid), age_s), self._changes_saved + changed
            self._store(self._history.stall())
            self._mailbox.poke_caller()
