"""Really runs the trials that a strategy asks for: within a budget, saving each, with controls after kills.

A strategy is a function of its trials' results. So resuming is running it again from the start, and
answering from the saved trials for as long as it asks for those.
"""

import contextlib
import hashlib
import math
import os
import re
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ...keeper import warden  # noqa: F401  Loaded once here, and not in each trial's fork.
from ...model.base import Frozen
from ...model.errors import RecordError, StallscopeError
from ...model.plan import Plan
from ...model.run import RunResult
from ...model.searches import RERUNS, Ending, Purpose
from ...recipe.checks import verdicts
from ...record import store
from ...record.faults.signature import same_fault, signature
from ...stats.fit import WHOLE_RUN, phase_seconds
from ...text.terminal import plain
from ...text.units import counted
from ..supervise import supervise
from ..target import Target
from .commands import own_command, plan_for, supervised_command
from .request import Attempt, NoMoreTrials, Request
from .resume import Resumable
from .saved import load_run, survivors

TRIALS = "trials"
_RECORD = "trial.json"
_LONGEST_LINE = 1 << 16


class Watcher:
    """Hears how a search is going."""

    def notice(self, text: str) -> None: ...

    def started(self, request: Request, status: str, left_s: float) -> None: ...

    def ended(self, attempt: Attempt) -> None: ...

    def prepare(self, request: Request) -> bool:
        """Called before each new trial. False: it cannot be run now, and the search pauses."""
        return True


class _Record(Frozen, frozen=True):
    """Written last, so a trial that has one is complete. Its request is not kept: that may hold secrets."""

    number: int
    key: str
    command: str = ""
    purpose: Purpose = "search"
    setting: str = ""
    expected_s: dict[str, float] = {}
    checks: dict[str, bool] = {}


class Trials:
    def __init__(
        self,
        target: Target,
        place: Resumable,
        budget_s: float,
        watcher: Watcher,
        controls: bool,
    ) -> None:
        self.target, self.place, self.budget_s, self.watcher = target, place, budget_s, watcher
        self.attempts: list[Attempt] = []
        self.stopped: Ending | None = None  # for good, and not just for a share of the budget
        self.problem = ""  # why the machine is taken to be wedged
        options = target.options
        self._options = replace(options, details="never", report=False, on_hang="kill")
        # Only a person who sees the output can type the input.
        self._options = replace(self._options, stdin=options.stdin and options.relay and os.isatty(0))
        self._end_s = self._share_end_s = time.monotonic() + budget_s
        self._status = ""
        self._controls = controls
        self._killed: Attempt | None = None  # no trial is believed until a control has passed
        self._saved: dict[str, deque[Attempt]] = {}
        self._keys: dict[int, str] = {}  # by trial number
        self._trusted: set[int] = set()  # controls from times when the machine proved sound
        self._replaying = True
        self._next_number = 1
        self._load()

    @property
    def left_s(self) -> float:
        # Saved trials cost nothing, and the strategy must ask for them as it did before.
        return (
            self.budget_s
            if any(self._saved.values()) and self._replaying
            else self._share_end_s - time.monotonic()
        )

    @contextlib.contextmanager
    def share(self, part: float) -> Iterator[None]:
        """No trial starts after its end. One that has started may finish."""
        outer, now = self._share_end_s, time.monotonic()
        self._share_end_s = now + part * (outer - now)
        try:
            yield
        finally:
            self._share_end_s = outer

    def status(self, text: str) -> None:
        self._status = text

    def run(self, request: Request) -> Attempt:
        if saved := self._saved.get(_key(request)):
            attempt = saved.popleft()
            then = attempt.request
            attempt.request = replace(request, purpose=then.purpose, expected_s=then.expected_s)
            self.attempts.append(attempt)
            return attempt
        self._replaying = False
        if self.stopped or self.left_s <= 0:
            raise NoMoreTrials(self.stopped or "budget")
        if not self.watcher.prepare(request):
            raise self._stop("paused")
        if self._killed and self._controls and request.purpose != "device":
            self._check_machine(self._killed)
        return self._fresh(request)

    def rewind(self) -> None:
        """Put every trial back, for a strategy that starts again."""
        for attempt in reversed(self.attempts):
            if attempt.request.purpose != "control":
                self._saved.setdefault(self._keys[attempt.number], deque()).appendleft(attempt)
        self.attempts = [attempt for attempt in self.attempts if attempt.request.purpose == "control"]
        self._replaying = True

    def output(self, attempt: Attempt) -> list[str]:
        lines: list[str] = []
        for name in ("stdout.log", "stderr.log"):
            with (
                contextlib.suppress(FileNotFoundError),
                open(self.place.folder / attempt.folder / name, "rb") as log,
            ):
                pieces = iter(lambda log=log: log.readline(_LONGEST_LINE), b"")  # type: ignore[misc]
                lines += (plain(piece.decode(errors="replace").rstrip("\r\n")) for piece in pieces)
        return lines

    def stored(self, attempt: Attempt) -> RunResult:
        """The whole record, of which an attempt keeps only what strategies read."""
        return load_run(self.place.folder / attempt.folder)

    def plan(self, request: Request) -> Plan:
        return plan_for(self.target, request)

    def _stop(self, ending: Ending) -> NoMoreTrials:
        self.stopped = ending
        return NoMoreTrials(ending)

    def _fresh(self, request: Request) -> Attempt:
        plan, left_s = self.plan(request), self._end_s - time.monotonic()
        if left_s <= 0:
            raise self._stop("budget")
        predicted_s = request.expected_s.get(WHOLE_RUN)
        own_s = min(
            plan.limits.timeout_s or math.inf,
            request.limit_s or math.inf,
            max(self.budget_s / 4, 10 * (predicted_s or 0)),
        )
        timeout_s = min(own_s, left_s)
        limits = replace(
            plan.limits, timeout_s=timeout_s if timeout_s < math.inf else None, expected_s=request.expected_s
        )
        # A failed GoogleTest assertion then traps, and so has a stack.
        trap = {"GTEST_BREAK_ON_FAILURE": "1"} if request.purpose == "crash" else {}
        options = replace(self._options, catch_crash=self._options.catch_crash or request.purpose == "crash")

        number, self._next_number = self._next_number, self._next_number + 1
        label = store.folder_name(request.setting, 60)
        folder = self.place.folder / TRIALS / "-".join(filter(None, (f"{number:03}", label)))
        self.watcher.started(request, self._status, left_s)
        self.place.still_ours()
        self.place.expect(plan)
        with self.place.stdin.opened() as stdin:
            run = supervise(
                replace(plan, limits=limits, env=plan.env | request.quiet_env | trap, stdin=stdin),
                store.claim(folder, plan.name),
                options,
                reproduce=supervised_command(self.target, request),
            )
        if run.outcome == "interrupted":
            raise self._stop("interrupted")
        if left := survivors(run):
            self.stopped = "wedged"
            self.problem = f"The search has stopped: a process of trial {number} could not be killed. {left}"
        cut_short = run.stopped_for == "timeout" and left_s < own_s and run.duration_s > 0.9 * left_s
        if cut_short and run.duration_s < 10 * (math.inf if predicted_s is None else predicted_s) + 1:
            raise self._stop("budget")
        if run.outcome == "error" and not self.attempts and self.budget_s < math.inf:
            raise StallscopeError(run.summary, hint=f"see {folder}")
        self.place.watch(run, plan)
        record = _Record(
            number,
            _key(request),
            own_command(plan, run.command),
            request.purpose,
            request.setting,
            request.expected_s,
            verdicts(plan, run.metrics),
        )
        store.write_record(folder / _RECORD, record)
        attempt = self._attempt(record, request, run, folder)
        self.attempts.append(attempt)
        self._killed = attempt if run.stopped_for else self._killed
        self.watcher.ended(attempt)
        return attempt

    def _attempt(self, record: _Record, request: Request, run: RunResult, folder: Path) -> Attempt:
        stalls = tuple(replace(stall, stacks=(), threads=(), lanes=(), profile=None) for stall in run.stalls)
        slim = replace(
            run,
            timeline=(),
            stalls=stalls,
            output=run.output if stalls else (),
            environment=type(run.environment)(),
        )
        self._keys[record.number] = record.key
        return Attempt(
            record.number,
            request,
            slim,
            signature(run),
            f"{TRIALS}/{folder.name}",
            record.command,
            checks=record.checks,
        )

    def _check_machine(self, killed: Attempt) -> None:
        """Run the cheapest case that has always passed. If a kill broke the machine, it no longer does."""
        usable = [one for one in self.attempts if one.request.purpose not in ("control", *RERUNS)]
        spoiled = {self._keys[one.number] for one in usable if one.run.outcome != "passed"}
        passed = [one for one in usable if one.run.outcome == "passed"]
        good = min(
            passed, key=lambda one: (self._keys[one.number] in spoiled, one.run.duration_s), default=None
        )
        if good is None:
            return
        request = replace(good.request, purpose="control", expected_s=phase_seconds(good.run))
        # The fault under study may strike a good case by chance. It must not pass for a wedged machine.
        history = [
            one for one in self.attempts if one.request.purpose != "control" or one.number in self._trusted
        ]
        sound = [one.run.outcome == "passed" for one in history if self._keys[one.number] == _key(request)]
        chance = (sound.count(False) + 0.5) / (len(sound) + 1)
        tries = []
        while not self.stopped:
            tries.append(control := self._fresh(request))
            if control.judge(killed.signature) == "passed" and not self.stopped:
                self._killed = None
                self._trusted.update(one.number for one in tries)
                return
            same = control.signature and killed.signature and same_fault(control.signature, killed.signature)
            enough = min(12, max(3, math.log(0.001) / math.log(chance))) if same else 2
            if len(tries) >= enough and not self.stopped:
                self.stopped = "wedged"
                self.problem = (
                    f"The machine is wedged, or a stale lock is left: {good.request.setting} passed before "
                    f"trial {killed.number} was killed, and has failed {counted(len(tries), 'time')} since. "
                    f"{control.run.summary}"
                )
        raise NoMoreTrials(self.stopped)

    def _load(self) -> None:
        paths = (self.place.folder / TRIALS).glob("*")
        folders = {int(found[0]): path for path in paths if (found := re.match(r"[0-9]+(?=-|$)", path.name))}
        for number, folder in sorted(folders.items()):
            self._next_number = number + 1
            try:
                record = msgspec.json.decode((folder / _RECORD).read_bytes(), type=_Record)
                request = Request(
                    purpose=record.purpose, setting=record.setting, expected_s=record.expected_s
                )
                attempt = self._attempt(record, request, load_run(folder), folder)
            except (OSError, msgspec.DecodeError, RecordError):
                # It was cut short, so it was killed too.
                self._killed = Attempt(number, Request(), RunResult(outcome="interrupted"), None)
                continue
            self.attempts.append(attempt)
            if attempt.request.purpose == "control" and attempt.judge(None) == "passed":
                self._killed = None
                self._trusted.add(number)
            elif attempt.run.stopped_for and attempt.request.purpose != "control":
                self._killed = attempt
        if self.attempts:
            self.watcher.notice(f"resuming: {counted(len(self.attempts), 'trial')} already done")
        self.rewind()


def _key(request: Request) -> str:
    """The same for two requests that run the same thing."""
    purpose = request.purpose if request.purpose in RERUNS else ""
    what = [request.params, request.args, request.launch, purpose]
    return hashlib.sha256(msgspec.json.encode(what, order="sorted")).hexdigest()
