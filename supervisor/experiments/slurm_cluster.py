"""Sends a sweep's trials to Slurm as job arrays, and gathers them.

submitit writes and submits the jobs. All of a sweep's jobs share one name, made from its folder, so that
they can be cancelled, or found again after we were killed, without a list of ids.
"""

import contextlib
import hashlib
import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ..model.errors import StallscopeError
from ..model.sweeps import NODE
from ..record.hiding import hidden
from ..text.units import counted
from . import sweep_trial
from .slurm import Slurm
from .slurm_job import Work, perform
from .slurm_queries import ask, largest_array, node_states, queue, takes_no_jobs
from .slurm_secrets import VARIABLE, Packer
from .sweep.strategy import Finished
from .sweep_trial import Task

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
_OUTAGE_S = 900  # a controller that is restarting must not end a sweep


class Cluster:
    """Runs tasks, each after its warm-ups, and hands over each one's entry as its job ends."""

    def __init__(self, root: Path, slurm: Slurm, jobs: int | None, tell: Callable[[str], None]) -> None:
        if special := [char for char in "%\\" if char in str(root)]:
            raise StallscopeError(
                f"Slurm gives a meaning to the {special[0]} in {root}", hint="give --out another folder"
            )
        self._root, self._slurm, self._jobs, self._tell = root, slurm, jobs, tell
        self._logs = root / "slurm"
        self._name = "stallscope-" + hashlib.sha256(os.fsencode(root.resolve())).hexdigest()[:12]
        self._ours = (f"--name={self._name}", f"--user={os.getuid()}")
        self._told: set[str] = set()
        self._due: dict[str, float] = {}
        self._stranded: dict[str, str] = {}  # jobs that we withdrew, and their nodes' states

    def cancel(self) -> None:
        """Never raises: it is called on the way out of some other trouble."""
        try:
            ask("scancel", *self._ours)
        except StallscopeError as error:
            self._tell(f"{error.message}; to end the jobs, run: scancel --name={self._name}")
            return
        for pickle in self._logs.glob("*.pkl"):
            pickle.unlink(missing_ok=True)

    def await_earlier(self) -> None:
        """Let the jobs of a sweep that was killed finish, so that their trials are not run twice."""
        for states in self._polls():
            live = [job for job, state in states.items() if state not in _ENDED]
            if not live:
                return
            self._tell_once("earlier", f"waiting for {counted(len(live), 'job')} from an earlier start")

    def run(self, work: Sequence[Work]) -> Iterator[Finished]:
        waiting: dict[str, list[Work]] = {}  # by node; under "" if any will do
        for each in work:
            waiting.setdefault(self._node(each), []).append(each)
        for node, state in self._unusable_nodes().items():
            yield from (_without_node(each.task, None, state) for each in waiting.pop(node, []))

        wave = largest_array()
        flying: dict[str, Work] = {}
        polls = self._polls()
        while flying or any(waiting.values()):
            busy = set(map(self._node, flying.values()))
            for node in [node for node in waiting if waiting[node] and node not in busy]:
                batch, waiting[node] = waiting[node][:wave], waiting[node][wave:]
                flying.update(zip(self._submit(node, batch), batch, strict=True))
            states = next(polls)
            for job, each in list(flying.items()):
                if entry := self._gather(job, states.get(job, "LOST"), each.task):
                    del flying[job]
                    yield from filter(None, (sweep_trial.load(self._root, w.folder) for w in each.warmups))
                    yield entry
            self._withdraw({job: each for job, each in flying.items() if states.get(job) == "PENDING"})

    def _unusable_nodes(self) -> dict[str, str]:
        states = node_states() if self._slurm.nodes else {}
        reservation = "reservation" in self._slurm.parameters()
        return {node: state for node, state in states.items() if takes_no_jobs(state, reservation)}

    def _withdraw(self, pending: Mapping[str, Work]) -> None:
        """Give up on jobs whose node has gone since they were sent: a hung trial can get its node drained."""
        with contextlib.suppress(StallscopeError):  # an outage: the next look tries again
            gone = self._unusable_nodes() if pending else {}
            if stranded := {
                job: gone[node] for job, each in pending.items() if (node := self._node(each)) in gone
            }:
                ask("scancel", "--state=PENDING", *stranded)
                self._stranded |= stranded

    def _node(self, work: Work) -> str:
        return str(work.task.params[NODE]) if self._slurm.nodes else ""

    def _gather(self, job: str, state: str, task: Task) -> Finished | None:
        """What came of a job; None while it is too early to say."""
        if state not in _ENDED:
            return None
        entry = sweep_trial.load(self._root, task.folder)
        if entry and entry.trial.job != job:
            entry = None  # an earlier attempt's
        now = time.monotonic()
        # A job that is no longer listed may well have completed.
        expected = state in ("COMPLETED", "LOST") and job not in self._stranded
        if entry is None and expected and now < self._due.setdefault(job, now + _FILE_LAG_S):
            return None
        for name in (f"{job}_submitted.pkl", f"{job}_0_result.pkl"):
            (self._logs / name).unlink(missing_ok=True)
        if entry and entry.trial.outcome != "interrupted":
            return entry
        if job in self._stranded:
            return _without_node(task, job, self._stranded[job])
        if entry and state not in _TAKEN:
            # It was signalled, as in a pre-emption's grace time, and left before Slurm had to end it.
            summary = f"Job {job} was signalled while it ran. That says nothing of the benchmark."
            return sweep_trial.lost(task, job, "SIGNALLED", summary)
        return self._unfinished(task, job, state)

    def _unfinished(self, task: Task, job: str, state: str) -> Finished:
        if state not in _TAKEN:
            log = self._logs / f"{job}_0_log.out"
            said = log.read_text(errors="replace").strip().rpartition("\n")[2] if log.exists() else None
            why = f"its log ends: {said}" if said else "can the node see this folder, and this Python?"
            return sweep_trial.lost(task, job, None, f"Job {job} left no result; {why}")
        how = "has no trace of" if state == "LOST" else f"ended, as {state},"
        return sweep_trial.lost(
            task, job, state, f"Slurm {how} job {job}. That says nothing of the benchmark."
        )

    def _submit(self, node: str, batch: Sequence[Work]) -> list[str]:
        import submitit

        packer, parameters = Packer(), self._slurm.parameters()
        batch = [Work([*map(packer.pack, each.warmups)], packer.pack(each.task)) for each in batch]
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
                jobs = executor.map_array(perform, [self._root] * len(batch), batch)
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


def _without_node(task: Task, job: str | None, state: str) -> Finished:
    return sweep_trial.lost(task, job, state.upper(), f"Slurm has the node {task.params[NODE]} as {state}.")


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
