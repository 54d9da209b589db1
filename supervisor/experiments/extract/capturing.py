"""Runs the target again with the capture library in it."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ...model.errors import StallscopeError
from ...probes.rings.variables import LIBRARIES
from ...runner.trials.lab import Trials
from ...runner.trials.request import Attempt, Request
from ...vendors.variables import PREFIXES
from .assemble import FOR_CAPTURING, Captured, of_build, of_launches
from .log import ProcessLog, read_logs, readable
from .suspect import Fault, NoReproducer, Suspect, fault_of, kind_of, not_in_a_kernel

LIBRARY = os.path.join(LIBRARIES, "stallscope-capture.so")
MOST_EARLIER = 64  # launches; recorder/capture/launches.c keeps as many
_ENDLESS = 2**63
_SPARE_DISK_BYTES = 64 << 20
_WATCHES = 4
_STOPS = ("never", "before", "after")


class Ask(NamedTuple):
    """As recorder/capture/capture.h has it. The defaults copy nothing, and follow every launch."""

    kernel: str = ""
    first: int = 1
    last: int = 0
    stop: Literal["never", "before", "after"] = "never"
    build: int = 0


def obstacle() -> StallscopeError | None:
    if not os.path.isfile(LIBRARY):
        return StallscopeError("stallscope was installed without its recorder", "install it again")
    if set(LIBRARY) & set(": $"):
        return StallscopeError(f"the dynamic loader cannot preload {LIBRARY}", "install stallscope elsewhere")
    return None


class Capturer:
    def __init__(self, trials: Trials, scratch: Path, most_bytes: int, first: Attempt | None) -> None:
        self._trials, self._scratch, self._most_bytes, self._first = trials, scratch, most_bytes, first
        self._runs = 0
        self.last: Attempt | None = None

    def candidates(self, suspect: Suspect, fault: Fault) -> Iterator[Captured]:
        """Ever dearer captures of the fault, for as long as none has shown it."""
        number = suspect.number
        if suspect.sure and suspect.build:  # Then there is no need to sit through the hang again.
            for log in self._run(Ask(first=_ENDLESS, build=suspect.build), "the build"):
                if log.stopped and suspect.build in log.building:
                    yield of_build(log, log.building[suspect.build])
        elif suspect.sure:
            ask = Ask(suspect.kernel, number, number, "before")
            for log in self._run(ask, f"launch {number} of {suspect.kernel}"):
                if log.stopped and log.copied:
                    yield of_launches(log, max(log.copied))
        log = self._caught(Ask(suspect.kernel, number, number) if suspect.kernel else Ask(), fault)
        if log.building and (suspect.build or not log.culprit):
            yield of_build(log, next(iter(log.building.values())))
            return
        assert log.culprit
        ordinal = log.culprit.ordinal
        yield of_launches(log, ordinal)
        if ordinal > 1:
            ask = Ask("", max(1, ordinal - MOST_EARLIER), ordinal, "before")
            logs = self._run(ask, "the launches before it")
            for whole in [one for one in logs if ordinal in one.copied and len(one.copied) > 1][:1]:
                if whole.copied[ordinal][0].kernel == log.culprit.kernel:
                    yield of_launches(whole, ordinal, earlier=True)

    def _caught(self, ask: Ask, fault: Fault) -> ProcessLog:
        """The log of a run in which the fault struck a build, or a launch that had been copied."""
        for _ in range(_WATCHES):
            logs = self._run(ask, f"up to the fault{f' in {ask.kernel}' if ask.kernel else ''}")
            assert self.last
            if kind_of(self.last.run) != fault.kind:
                continue
            self.last.judgement = "reproduced"
            struck = [log for log in logs if log.culprit or log.building]
            for log in struck:
                if not log.culprit or log.culprit.ordinal in log.copied:
                    return log
            if culprit := next((log.culprit for log in struck), None):
                # Its number may differ from run to run.
                ask = Ask(readable(culprit.kernel), 1 if ask.last == _ENDLESS else culprit.number, _ENDLESS)
            elif ask == Ask():
                raise not_in_a_kernel(self.last.run, "run one at a time, every launch had finished before it")
            else:
                ask = Ask()
        raise NoReproducer(
            "not-isolated",
            f"The fault could not be isolated: in {_WATCHES} more runs it struck no captured launch.",
            "Capturing makes launches run one at a time, which can hide a race.",
        )

    def by_hand(self, kernel: str, number: int) -> tuple[Captured, Fault | None, float]:
        """The launch, the fault if it did not finish, and otherwise the time that it took."""
        logs = self._run(Ask(kernel, number, number, "after"), f"launch {number}{kernel and ' of '}{kernel}")
        assert self.last
        for log in (log for log in logs if log.copied):
            ordinal = max(log.copied)
            status, seconds = log.ended.get(ordinal, (None, 0.0))
            fault = None if status == 0 else fault_of(self.last.run, error=status or 0)
            return of_launches(log, ordinal), fault, seconds
        seen = {name: count for log in logs for name, count in log.tallies.items()}
        listed = ", ".join(
            f"{name} ({count:,})" if count else name for name, count in list(seen.items())[:30]
        )
        hint = f"it launched {listed}" if seen else f"it launched no OpenCL kernel. {self.last.run.summary}"
        raise StallscopeError(f"there was no launch {number:,}" + (f' of "{kernel}"' if kernel else ""), hint)

    def _run(self, ask: Ask, what: str) -> list[ProcessLog]:
        self._runs += 1
        folder = self._scratch / f"capture-{self._runs}"
        done = folder / "done"
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(mode=0o700)
            if shutil.disk_usage(folder).free < _SPARE_DISK_BYTES:
                raise NoReproducer(
                    "undecided", f"The disk of {folder.parent.parent} is too full for a capture."
                )
        self._trials.status("capturing")
        self.last = self._trials.run(self._request(ask, folder, what))
        self.last.judge(self._first.signature if self._first else None)
        done.touch()
        if not (logs := read_logs(folder)):
            raise NoReproducer(
                "not-covered",
                "Nothing could be captured: the capture library saw no OpenCL program.",
                "It needs LD_PRELOAD, which does not reach into a container, or a static or setuid program.",
                self.last.run.summary,
            )
        return logs

    def _request(self, ask: Ask, folder: Path, what: str) -> Request:
        plan = self._trials.plan(self._first.request if self._first else Request())
        around = os.environ | plan.env
        most_bytes = self._most_bytes // 2 if ask.stop == "after" else self._most_bytes
        numbers = (ask.first, ask.last, ask.build, most_bytes, _STOPS.index(ask.stop))
        added = {
            "LD_PRELOAD": f"{around.get('LD_PRELOAD', '')}:{LIBRARY}".lstrip(":"),
            "ASAN_OPTIONS": f"{around.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0".lstrip(":"),
            **FOR_CAPTURING,
            "STALLSCOPE_CAPTURE": str(folder),
            "STALLSCOPE_CAPTURE_KERNEL": ask.kernel,
            "STALLSCOPE_CAPTURE_NUMBERS": " ".join(map(str, numbers)),
            "STALLSCOPE_CAPTURE_VARIABLES": " ".join((*PREFIXES, "LD_LIBRARY_PATH=")),
        }
        plan = replace(plan, env=plan.env | added, calls="off")
        if ask.stop != "never":  # It is cut short, so it owes no results.
            plan = replace(plan, metrics=(), checks=(), audits=())
        limit_s = None
        if self._first and self._first.run.stopped_for in ("timeout", "overdue"):
            took_s = self._first.run.duration_s
            limit_s = 1.25 * took_s + 2 if ask.stop == "never" else 2 * took_s + 30
            plan = replace(plan, limits=replace(plan.limits, timeout_s=None))
        return Request(plan=plan, purpose="capture", setting=what, limit_s=limit_s, may_control=False)
