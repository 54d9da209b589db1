"""A suite whose cases are the tests of one runner.

The runner is started once. If a test takes it down, or it has to be ended, it is started again with the tests
that are left. Each start is a trial, whose log says what happened: resuming reads those logs again.
"""

import contextlib
import hashlib
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from ... import __version__
from ...keeper.output.transcript import MOST_WHOLE_LOG_BYTES
from ...model.errors import RecordError, StallscopeError
from ...model.plan import PhaseRule, Plan
from ...model.run import RunResult
from ...model.suites import Case, SuiteResult
from ...model.verdict import FAULTS
from ...probes.machine.environment import detail
from ...recipe.readings import MAX_READINGS
from ...record import looks, store
from ...runner.publish import publish
from ...runner.supervise import started_now
from ...runner.target import Target
from ...runner.trials.engine import Engine
from ...runner.trials.saved import run_if_kept
from ...runner.trials.task import NOTE, Done, Note, Task
from ...text.terminal import plain
from ...text.units import counted
from . import evidence
from .runners.base import SeenTest
from .runners.detect import runner_of
from .suite import Night, Suite
from .verdict import Tried

OUTSIDE = "(outside any test)"
_TICK_S = 0.5
_NAMED = 8


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)


class RunnerSuite(Suite):
    def __init__(self, target: Target, night: Night, framework: str | None = None) -> None:
        self._target, plan = target, target.plan()
        self._runner = runner = runner_of(plan, framework)
        flags = [*night.flags, *(["--framework", framework] if framework else [])]
        name, reproduce = os.path.basename(plan.argv[runner.at]), target.command_line("suite", flags=flags)
        header = SuiteResult(version=__version__, name=name, started_at=started_now(), reproduce=reproduce)
        super().__init__(replace(header, framework=runner.name, labels=target.options.labels), night)
        self.stall_after_s = plan.limits.stall_after_s if target.options.stdin else None
        self._faulty: dict[str, dict[str, RunResult]] = {}  # by the test's key, then by folder
        self._outside: dict[str, RunResult] = {}
        self._read_bytes = 0  # of the present start's log
        self._lock = threading.RLock()

    def identity(self, seen: Callable[[Plan], object]) -> Mapping[str, object]:
        digest = hashlib.sha256(ascii(self._runner.plan).encode()).hexdigest()
        return {"command": "suite", "tests or limits": digest, "working folder": os.getcwd()}

    def run_cases(self, engine: Engine) -> None:
        root, runner = engine.place.folder, self._runner
        plan: Plan | None = runner.whole()
        number = 0
        while plan:
            number, before, self._read_bytes = number + 1, len(runner.tests), 0
            folder = f"trials/{number:03}"
            saved = run_if_kept(root / folder) if (root / folder).exists() else None
            if saved is None or saved.outcome == "error":
                saved = self._start(engine, folder, plan)
            elif number == 1:
                self.watcher.notice("resuming")
            self._read(root / folder)
            if self._read_bytes > MOST_WHOLE_LOG_BYTES - (1 << 17):
                raise StallscopeError(
                    "the tests printed over 1 GiB, so it is not known which of them have run"
                )
            cut = not (root / folder / NOTE).exists()  # We were interrupted, or killed.
            again = self._settle(root, folder, saved, cut)
            try:
                plan = runner.rest(root / f"left-{number:03}") if again else None
            except StallscopeError:
                if cut or len(runner.tests) > before:
                    raise
                # Whatever kept this start from its first test has kept the listing from it too.
            if plan and not cut and len(runner.tests) == before:
                self.notes.append("The runner does not get as far as the tests that are left.")
                break
        self.resumable = False
        if not runner.tests and not self._outside:
            raise StallscopeError(
                f"{self.header.name} ran no tests", hint=f"its output is in {root / folder}"
            )
        left = len(runner.unstarted()) or max(runner.planned - len(runner.tests), 0)
        self.complete_so_far = plan is None and not left
        if plan is None and left:
            self.notes.append(f"The runner ended with {counted(left, 'test')} not run.")
        if self._faulty or self._outside:
            self.environment = detail(self.environment, runner.plan)

    def _start(self, engine: Engine, folder: str, plan: Plan) -> RunResult:
        # A phase lasts until the next test starts, so whichever tests run at its limit have had that long.
        runner = self._runner
        phases = [PhaseRule("test", runner.start, timeout_s=plan.limits.timeout_s)]
        if runner.collecting:
            phases.append(PhaseRule("collecting {file}", runner.collecting, timeout_s=runner.preparing_s))
        limits = replace(plan.limits, timeout_s=None, lead_in_s=runner.preparing_s)
        plan = replace(plan, phases=tuple(phases), limits=limits)
        options = replace(self._target.options, details="never", stdin=False, whole_logs=True)
        note = Note(setting=self.header.name)
        task = Task(folder=folder, plan=plan, reproduce="", note=note, options=options, may_control=False)
        shutil.rmtree(engine.place.folder / folder, ignore_errors=True)
        with self._following(engine.place.folder, folder):
            (done,) = engine.run([task])
        if done.run.outcome == "error":
            self.environment = done.run.environment
            raise StallscopeError(done.run.summary)
        return done.run

    def name_of(self, task: Task) -> str:
        with self._lock:
            if self.folder:
                self._read(self.folder / task.folder)
            names = [test.name for test in self._runner.running()]
        if len(names) > 1:
            return f"One of {_some(names)}"
        return names[0] if names else self.header.name

    @contextlib.contextmanager
    def _following(self, root: Path, folder: str) -> Iterator[None]:
        ended, runner = threading.Event(), self._runner

        def follow() -> None:
            due_s = time.monotonic() + 2
            while not ended.wait(_TICK_S):
                self._read(root / folder)
                running = [test.name for test in runner.running()]
                self.watcher.progress(len(runner.tests) - len(running), runner.planned, running)
                if (began := time.monotonic()) > due_s:
                    with contextlib.suppress(RecordError):  # It is said at the end.
                        publish(root, self.so_far())
                    due_s = began + max(2, 200 * (time.monotonic() - began))

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield
        except KeyboardInterrupt:
            # When a CI job's own time limit ends us, this names the test that held it up.
            self._read(root / folder)
            if names := [test.name for test in runner.running()]:
                self.notes.append(f"It was interrupted during {_some(names)}.")
            raise
        finally:
            ended.set()
            follower.join()
            self._read(root / folder)

    def _read(self, folder: Path) -> None:
        with self._lock, contextlib.suppress(FileNotFoundError), open(folder / self._runner.log, "rb") as log:
            log.seek(self._read_bytes)
            while (line := log.readline(1 << 16)).endswith(b"\n") or len(line) == 1 << 16:
                self._read_bytes += len(line)
                self._runner.read(plain(line.decode(errors="replace").rstrip("\r\n")))

    def _settle(self, root: Path, folder: str, run: RunResult, cut: bool) -> bool:
        """Give each fault of this start its evidence. Returns whether tests may be left."""
        runner = self._runner
        self.environment = (
            run.environment if run.environment.libraries or not self.environment.host else self.environment
        )
        # Beyond its last phase, the time limit of one test was that of all the rest.
        cut = cut or (run.outcome == "timeout" and len(run.phases) >= MAX_READINGS)
        running, before = runner.running(), len(self._faulty)
        crashes = sum(t.outcome == "crashed" and key not in self._faulty for key, t in runner.tests.items())
        stall = []
        if running and run.stopped_for and runner.name != "gtest" and (root / folder / looks.LOOKS).exists():
            stall = looks.read(root / folder / looks.LOOKS)[-1]
            for test, pid in zip(running, runner.pids(running, stall[-1].snapshot), strict=True):
                test.pid = pid
        for test in list(runner.tests.values()):
            if test.outcome == "running" and cut:
                del runner.tests[test.key]
            elif test.outcome == "running":
                self._keep(root, test, evidence.of_cut_short(run, test, runner.alone(test), stall))
            elif test.outcome in FAULTS and test.key not in self._faulty:
                self._keep(root, test, evidence.of_ended(run, test, runner.alone(test), crashes == 1))
        abrupt = bool(run.stopped_for) or run.outcome == "crashed"
        explained = len(self._faulty) > before or any(
            test.outcome == "error" for test in runner.tests.values()
        )
        if run.signature and not (cut or running) and (abrupt or not explained):
            self._outside[folder] = run
            self.watcher.notice(f"{OUTSIDE}: {run.summary}")
        # xdist gives up after a number of crashes.
        return cut or abrupt or bool(running) or (runner.name == "pytest" and self._crashed_since(before))

    def _crashed_since(self, count: int) -> bool:
        return any(self._runner.tests[key].outcome == "crashed" for key in list(self._faulty)[count:])

    def _keep(self, root: Path, test: SeenTest, run: RunResult) -> None:
        test.outcome = run.outcome
        folder = f"cases/{len(self._faulty) + 1:03}-{store.folder_name(test.name, 80)}"
        (root / folder).mkdir(parents=True, exist_ok=True)
        self._faulty[test.key] = {folder: publish(root / folder, run)}
        self.watcher.notice(f"{test.name}{f' ({test.parameters})' if test.parameters else ''}: {run.summary}")

    def take(self, done: Done) -> None:
        """Its log is what counts."""

    def tried(self) -> Iterable[Tried]:
        with self._lock:
            tests, unstarted = list(self._runner.tests.values()), self._runner.unstarted()
        for test in tests:
            outcome = "pending" if test.outcome == "running" else test.outcome
            params = {"parameters": test.parameters} if test.parameters else {}
            case = Case(name=test.name, outcome=outcome, summary=test.said, duration_s=test.seconds)
            yield Tried(replace(case, params=params), self._faulty.get(test.key, {}))
        yield from (Tried(Case(name=name, outcome="pending")) for name in unstarted)
        if self._outside:
            yield Tried(Case(name=OUTSIDE, outcome="failed"), self._outside)

    def alone(self, case: str) -> Target | None:
        for test in (test for test in self._runner.tests.values() if test.name == case):
            alone = Target.of(self._runner.alone(test))
            return Target(alone.recipe, alone.source, options=self._target.options)
        return None
