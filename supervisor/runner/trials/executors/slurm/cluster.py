"""Sends trials to Slurm as job arrays, and gathers them.

submitit writes and submits the jobs. All of a command's jobs share one name, made from its folder, so that
they can be cancelled, or found again after we were killed, without a list of ids.
"""

import contextlib
import hashlib
import itertools
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from .....model.errors import StallscopeError
from .....model.run import RunResult
from .....record.hiding import hidden
from .....text.units import counted
from ...resume import Resumable
from ...task import Done, Task, load
from .job import work
from .options import Slurm
from .queries import ask, largest_array, node_states, queue, takes_no_jobs
from .secrets import VARIABLE, Packer

_TAKEN = {"BOOT_FAIL", "CANCELLED", "DEADLINE", "LOST", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}
_ENDED = {*_TAKEN, "COMPLETED", "FAILED"}
_HELD = {"REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"}  # until a person releases the job
_USUAL_WAITS = {
    "None",
    "Resources",
    "Priority",
    "JobArrayTaskLimit",
    "BeginTime",
    "Cleaning",
    "Prolog",
    "WaitingForScheduling",
}
_FILE_LAG_S = 60  # NFS may take this long to show what another machine wrote
_OUTAGE_S = 900  # a controller that is restarting must not end the work


class Cluster:
    remote = True

    def __init__(self, place: Resumable, slurm: Slurm, jobs: int | None, tell: Callable[[str], None]) -> None:
        root, self._stdin = place.folder, place.stdin
        if special := [char for char in "%\\" if char in str(root)]:
            raise StallscopeError(
                f"Slurm gives a meaning to the {special[0]} in {root}", hint="give --out another folder"
            )
        self._root, self._slurm, self._jobs, self._tell = root, slurm, jobs, tell
        self._logs = root / "slurm"
        self._name = "stallscope-" + hashlib.sha256(os.fsencode(root.resolve())).hexdigest()[:12]
        self._ours = (f"--name={self._name}", f"--user={os.getuid()}")
        self._wave = 0  # the most jobs in an array, once it is known
        self._told: set[str] = set()
        self._due: dict[str, float] = {}
        self._stranded: dict[str, str] = {}  # jobs that we withdrew, and their nodes' states

    def on_device(self, task: Task, device: str) -> Task:
        return task

    def run(self, tasks: Sequence[Task], starting: Callable[[Task], Task]) -> Generator[Done, None, None]:
        try:
            self._await_earlier()
            waiting: dict[str, list[Task]] = {}  # by node; under "" if any will do
            for task in map(starting, tasks):
                if (left := self._left(task)) and left.judged and not left.note.believed:
                    yield left  # by a job that outlived us
                else:
                    waiting.setdefault(task.note.host, []).append(task)
            yield from self._run(waiting)
        except BaseException:
            self._cancel()
            raise

    def _cancel(self) -> None:
        """Never raises: it is called on the way out of some other trouble."""
        try:
            ask("scancel", *self._ours)
        except StallscopeError as error:
            self._tell(f"{error.message}; to end the jobs, run: scancel --name={self._name}")
            return
        for pickle in self._logs.glob("*.pkl"):
            pickle.unlink(missing_ok=True)

    def _await_earlier(self) -> None:
        """Let the jobs of a command that was killed finish, so that their trials are not run twice."""
        for states in () if self._wave else self._polls():
            if not (live := [job for job, state in states.items() if state not in _ENDED]):
                break
            self._tell_once("earlier", f"waiting for {counted(len(live), 'job')} from an earlier start")
        self._wave = self._wave or largest_array()

    def _left(self, task: Task) -> Done | None:
        saved = load(self._root / task.folder)
        return Done(task, *saved) if saved and saved[0].key == task.note.key else None

    def _run(self, waiting: dict[str, list[Task]]) -> Iterator[Done]:
        for node, state in self._unusable_nodes(any(waiting)).items():
            yield from (_without_node(each, None, state) for each in waiting.pop(node, []))

        flying: dict[str, Task] = {}
        polls = self._polls()
        while flying or any(waiting.values()):
            busy = {task.note.host for task in flying.values()}
            for node in [node for node in waiting if waiting[node] and node not in busy]:
                batch, waiting[node] = waiting[node][: self._wave], waiting[node][self._wave :]
                flying.update(zip(self._submit(node, batch), batch, strict=True))
            states = next(polls)
            for job, each in list(flying.items()):
                if entry := self._gather(job, states.get(job, "LOST"), each):
                    del flying[job]
                    yield from filter(None, map(self._left, each.warmups))
                    yield entry
            self._withdraw({job: each for job, each in flying.items() if states.get(job) == "PENDING"})

    def _unusable_nodes(self, wanted: bool) -> dict[str, str]:
        states = node_states() if wanted else {}
        reservation = "reservation" in self._slurm.parameters()
        return {node: state for node, state in states.items() if takes_no_jobs(state, reservation)}

    def _withdraw(self, pending: Mapping[str, Task]) -> None:
        """Give up on jobs whose node has gone since they were sent: a hung trial can get its node drained."""
        with contextlib.suppress(StallscopeError):  # an outage: the next look tries again
            gone = self._unusable_nodes(any(task.note.host for task in pending.values()))
            if stranded := {
                job: gone[node] for job, each in pending.items() if (node := each.note.host) in gone
            }:
                ask("scancel", "--state=PENDING", *stranded)
                self._stranded |= stranded

    def _gather(self, job: str, state: str, task: Task) -> Done | None:
        """What came of a job; None while it is too early to say."""
        if state not in _ENDED:
            return None
        entry = self._left(task)
        if entry and entry.note.job != job:
            entry = None  # an earlier attempt's
        now = time.monotonic()
        # A job that is no longer listed may well have completed.
        expected = state in ("COMPLETED", "LOST") and job not in self._stranded
        if entry is None and expected and now < self._due.setdefault(job, now + _FILE_LAG_S):
            return None
        for name in (f"{job}_submitted.pkl", f"{job}_0_result.pkl"):
            (self._logs / name).unlink(missing_ok=True)
        if entry and entry.run.outcome != "interrupted":
            return entry
        if job in self._stranded:
            return _without_node(task, job, self._stranded[job])
        if entry and state not in _TAKEN:
            # It was signalled, as in a pre-emption's grace time, and left before Slurm had to end it.
            summary = f"Job {job} was signalled while it ran. That says nothing of the benchmark."
            return _lost(task, job, "SIGNALLED", summary)
        return self._unfinished(task, job, state)

    def _unfinished(self, task: Task, job: str, state: str) -> Done:
        if state not in _TAKEN:
            log = self._logs / f"{job}_0_log.out"
            said = log.read_text(errors="replace").strip().rpartition("\n")[2] if log.exists() else None
            why = f"its log ends: {said}" if said else "can the node see this folder, and this Python?"
            return _lost(task, job, None, f"Job {job} left no result; {why}")
        how = "has no trace of" if state == "LOST" else f"ended, as {state},"
        return _lost(task, job, state, f"Slurm {how} job {job}. That says nothing of the benchmark.")

    def _submit(self, node: str, batch: Sequence[Task]) -> list[str]:
        import submitit

        packer, parameters = Packer(), self._slurm.parameters()
        stdin = self._stdin.shared()
        batch = [packer.pack(replace(task, plan=replace(task.plan, stdin=stdin))) for task in batch]
        variables, overruling = packer.variables(), self._slurm.overruling_variables()
        if variables and (export := parameters.get("export") or os.environ.get("SBATCH_EXPORT")):
            parameters["export"] = (
                VARIABLE if str(export).upper() in ("NONE", "NIL") else f"{export},{VARIABLE}"
            )
            overruling.append("SBATCH_EXPORT")
        executor = submitit.SlurmExecutor(self._logs)
        executor.update_parameters(
            # Left to itself, submitit would end every job after 5 minutes.
            time=None,
            wckey=None,
            nodelist=node or None,
            array_parallelism=self._jobs or (1 if node else len(batch)),
            stderr_to_stdout=True,
            # No step of our own, so that the benchmark can start one. The shell must outlive a TERM, or Slurm
            # would kill us before the trial is saved.
            use_srun=False,
            setup=["trap : TERM"],
            # submitit's warning signal would reach the benchmark's steps and kill them; this one is ignored.
            additional_parameters={**parameters, "job_name": self._name, "signal": "B:URG@1"},
        )
        try:
            with _environment(overruling, variables):
                jobs = executor.map_array(work, [self._root] * len(batch), batch)
        except (submitit.core.utils.FailedJobError, submitit.core.utils.FailedSubmissionError) as error:
            raise StallscopeError(f"Slurm refused the jobs: {str(error).strip()}") from error
        finally:
            self._hide_in_scripts()
        where = f" for {node}" if node else ""
        self._tell(
            f"sent {counted(len(jobs), 'trial')}{where} to Slurm as job {jobs[0].job_id.split('_')[0]}"
        )
        return [job.job_id for job in jobs]

    def _hide_in_scripts(self) -> None:
        """They hold sbatch's options. Slurm has taken its own copy."""
        for script in self._logs.glob("*.sh"):
            with contextlib.suppress(OSError):
                if (shown := hidden(text := script.read_text(errors="replace"))) != text:
                    script.write_text(shown)

    def _polls(self) -> Iterator[dict[str, str]]:
        """Each job's state, ever less often: the controller is everybody's."""
        started = answered = time.monotonic()
        for look in itertools.count():
            time.sleep(min(0.25 + (time.monotonic() - started) / 30, 20) if look else 0)
            try:
                jobs = queue(*self._ours)
            except StallscopeError as error:
                if not look or time.monotonic() - answered > _OUTAGE_S:
                    raise
                self._tell_once("outage", f"{error.message}; trying again")
                continue
            answered = time.monotonic()
            for state, reason in jobs.values():
                if state in _HELD or (state == "PENDING" and reason not in _USUAL_WAITS):
                    why = state if state in _HELD else reason
                    self._tell_once(why, f"Slurm is holding jobs back: {why}")
            yield {job: queued.state for job, queued in jobs.items()}

    def _tell_once(self, topic: str, text: str) -> None:
        if topic not in self._told:
            self._told.add(topic)
            self._tell(text)


def _lost(task: Task, job: str | None, state: str | None, summary: str) -> Done:
    """A trial that never gave an answer: `state` is what the scheduler did, if that is why."""
    signalled = state in ("CANCELLED", "PREEMPTED", "SIGNALLED", "TIMEOUT")
    run = RunResult(outcome="interrupted" if signalled else "error", summary=summary)
    return Done(task, replace(task.note, job=job, scheduler=state), run)


def _without_node(task: Task, job: str | None, state: str) -> Done:
    return _lost(task, job, state.upper(), f"Slurm has the node {task.note.host} as {state}.")


@contextlib.contextmanager
def _environment(unset: Iterable[str], added: Mapping[str, str]) -> Iterator[None]:
    """submitit runs sbatch in our environment, and takes no other."""
    removed = {name: os.environ.pop(name) for name in unset if name in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
        os.environ.update(removed)
