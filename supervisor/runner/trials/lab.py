"""Answers a strategy's requests: from saved trials, or from the engine while the budget lasts.

A strategy is a function of its trials' results. So resuming is running it again from the start, and
answering from the saved trials for as long as it asks for those.
"""

import contextlib
import hashlib
import math
import os
import time
from collections import deque
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from ...model.errors import StallscopeError
from ...model.plan import Plan
from ...model.run import RunResult
from ...model.searches import RERUNS, Ending, SearchResult
from ...record.store import folder_name
from ...stats.fit import WHOLE_RUN
from ...text.terminal import plain
from ...text.units import counted
from ..target import Target
from .commands import plan_for, supervised_command
from .engine import Engine, Wedged
from .executors.local import Local
from .executors.slurm.cluster import Cluster
from .request import Attempt, NoMoreTrials, Request, tables
from .resume import Resumable
from .saved import load_run
from .task import Done, Note, Task, load

_LONGEST_LINE = 1 << 16


class Watcher:
    """Hears how a search is going."""

    def notice(self, text: str) -> None: ...

    def started(self, request: Request, status: str, left_s: float) -> None: ...

    def ended(self, attempt: Attempt) -> None: ...

    def prepare(self, request: Request) -> bool:
        """Called before each new trial. False: it cannot be run now, and the search pauses."""
        return True


class Trials:
    def __init__(
        self,
        target: Target,
        place: Resumable,
        budget_s: float,
        watcher: Watcher,
        header: SearchResult,
        node: str,
    ) -> None:
        self.target, self.place, self.budget_s, self.watcher = target, place, budget_s, watcher
        self.attempts: list[Attempt] = []
        self.stopped: Ending | None = None  # for good, and not just for a share of the budget
        self.problem = ""  # why the machine is taken to be wedged
        slurm, options, self._header, self._node = target.slurm, target.options, header, node
        executor = Cluster(place, slurm, None, watcher.notice) if slurm else Local(place, watcher.notice)
        self.engine = Engine(place, executor, self._starting, self.so_far)
        relay = options.relay and not executor.remote
        typed = options.stdin and relay and os.isatty(0)  # Only a person who sees the output can type input.
        self._options = replace(options, report=False, on_hang="kill", relay=relay, stdin=typed)
        if not executor.remote:  # Here the details can wait until the end. Only a node can give its own.
            self._options = replace(self._options, details="never")
        self._queued_s = 0.0
        self._end_s = self._share_end_s = self._now() + budget_s
        self._status = ""
        self._saved: dict[str, deque[Attempt]] = {}
        self._keys: dict[int, str] = {}  # by trial number
        self._replaying = True
        self._load()

    def so_far(self) -> SearchResult:
        """For a search that a reboot or SIGKILL ends."""
        rows, controls = tables(self.attempts)
        summary = (
            "This search is still running, or was killed. The same command with the same --out resumes it."
        )
        return replace(
            self._header, ending="running", exit_status=1, summary=summary, trials=rows, controls=controls
        )

    def _now(self) -> float:
        return time.monotonic() - self._queued_s

    @property
    def left_s(self) -> float:
        # Saved trials cost nothing, and the strategy must ask for them as it did before.
        replaying = self._replaying and any(self._saved.values())
        return self.budget_s if replaying else self._share_end_s - self._now()

    @contextlib.contextmanager
    def share(self, part: float) -> Iterator[None]:
        """No trial starts after its end. One that has started may finish."""
        outer, now = self._share_end_s, self._now()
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
            self.engine.recall(self._task(request, attempt.folder, self._limit_s(request)))
            return attempt
        self._replaying = False
        if self.stopped or self.left_s <= 0:
            raise NoMoreTrials(self.stopped or "budget")
        if not self.watcher.prepare(request):
            raise self._stop("paused")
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

    def _limit_s(self, request: Request) -> float:
        return min(
            self.plan(request).limits.timeout_s or math.inf,
            request.limit_s or math.inf,
            max(self.budget_s / 4, 10 * request.expected_s.get(WHOLE_RUN, 0)),
        )

    def _task(self, request: Request, folder: str, limit_s: float) -> Task:
        plan, crash = self.plan(request), request.purpose == "crash"
        timeout_s = limit_s if limit_s < math.inf else None
        limits = replace(plan.limits, timeout_s=timeout_s, expected_s=request.expected_s)
        # A failed assertion or an exception then has a stack.
        trap = {"GTEST_BREAK_ON_FAILURE": "1", "GTEST_CATCH_EXCEPTIONS": "0"} if crash else {}
        note = Note(key=_key(request), purpose=request.purpose, setting=request.setting, host=self._node)
        return Task(
            folder=folder,
            plan=replace(plan, limits=limits, env=plan.env | request.quiet_env | trap),
            reproduce=supervised_command(self.target, request),
            note=replace(note, expected_s=request.expected_s),
            options=replace(self._options, catch_crash=self._options.catch_crash or crash),
            may_control=request.purpose not in RERUNS and request.may_control and self.place.watching,
        )

    def _starting(self, task: Task) -> None:
        self.watcher.started(_request(task.note), self._status, self._end_s - self._now())

    def _fresh(self, request: Request) -> Attempt:
        left_s, own_s, began = self._end_s - self._now(), self._limit_s(request), time.monotonic()
        if left_s <= 0:
            raise self._stop("budget")
        folder = f"trials/{self.engine.count + 1:03}-{folder_name(request.setting, 60)}".rstrip("-")

        def wanted(done: Done) -> None:
            run, predicted_s = done.run, request.expected_s.get(WHOLE_RUN, math.inf)
            cut_short = run.stopped_for == "timeout" and left_s < own_s and run.duration_s > 0.9 * left_s
            if cut_short and run.duration_s < 10 * predicted_s + 1:
                raise self._stop("budget")
            if not run.command or run.outcome == "interrupted":  # Its job was lost.
                raise StallscopeError(run.summary, f"the same command with --out {self.place.folder} resumes")
            if run.outcome == "error" and not self.attempts and self.budget_s < math.inf:
                raise StallscopeError(run.summary, hint=f"see {self.place.folder / folder}")

        try:
            for task, note, run in self.engine.run([self._task(request, folder, min(own_s, left_s))], wanted):
                self._add(note, request if task.folder == folder else _request(note), run, task.folder)
                if self.engine.remote:
                    self._queued_s += time.monotonic() - began - run.duration_s
                    began = time.monotonic()
                if task.folder != folder:
                    self.watcher.ended(self.attempts[-1])
        except Wedged as wedged:
            self.stopped, self.problem = "wedged", f"The search has stopped: {wedged.message}"
        if self.attempts[-1].folder != folder:
            raise NoMoreTrials("wedged")
        self.watcher.ended(self.attempts[-1])
        return self.attempts[-1]

    def _add(self, note: Note, request: Request, run: RunResult, folder: str) -> None:
        stalls = tuple(replace(stall, stacks=(), threads=(), lanes=(), profile=None) for stall in run.stalls)
        output = run.output if stalls else ()
        slim = replace(run, timeline=(), stalls=stalls, output=output, environment=type(run.environment)())
        attempt = Attempt(note.number, request, slim, run.signature, folder, note.command, checks=note.checks)
        attempt.judge(None)
        self._keys[note.number], self.engine.count = note.key, max(note.number, self.engine.count)
        self.attempts.append(attempt)

    def _load(self) -> None:
        for path in (*self.place.folder.glob("trials/*"), *self.place.folder.glob("controls/*")):
            if (saved := load(path)) and saved[0].believed:
                self._add(saved[0], _request(saved[0]), saved[1], f"{path.parent.name}/{path.name}")
        self.attempts.sort(key=lambda attempt: attempt.number)
        if self.attempts:
            self.watcher.notice(f"resuming: {counted(len(self.attempts), 'trial')} already done")
        self.rewind()


def _request(note: Note) -> Request:
    """As much of it as is stored: the rest may hold secrets."""
    return Request(purpose=note.purpose, setting=note.setting, expected_s=note.expected_s)


def _key(request: Request) -> str:
    """The same for two requests that run the same thing."""
    purpose = request.purpose if request.purpose in RERUNS else ""
    what = [request.params, request.args, request.launch, purpose, *filter(None, [request.plan])]
    return hashlib.sha256(msgspec.json.encode(what, order="sorted")).hexdigest()
