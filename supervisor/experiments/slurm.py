"""Sends a sweep's trials to Slurm as job arrays, and gathers them.

submitit writes and submits the jobs. Their states come from squeue, since submitit asks sacct, which
needs an accounting database that many clusters lack. All of a sweep's jobs share one name, made from its
folder, so that they can be cancelled, or found again after we were killed, without a list of ids.
"""

import hashlib
import itertools
import math
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from ..model.errors import StallscopeError
from ..model.sweeps import NODE
from ..model.units import counted, parse_duration
from ..search.sweep import Finished
from . import sweep_trial
from .sweep_trial import Task

_TAKEN = {"BOOT_FAIL", "CANCELLED", "DEADLINE", "LOST", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}
_ENDED = {*_TAKEN, "COMPLETED", "FAILED"}
_USUAL_WAITS = frozenset(["None", "Resources", "Priority", "JobArrayTaskLimit", "BeginTime"])
_FILE_LAG_S = 60  # NFS may take this long to show what another machine wrote
_OUTAGE_S = 900  # a controller that is restarting must not end a sweep


@dataclass(frozen=True)
class Slurm:
    """Where a sweep's jobs go. Whatever is left out is the cluster's default."""

    partition: str | None = None
    gpus: int | str | None = None  # for each job: 1, or "a100:1"
    time: str | None = None  # for each job: as sbatch takes it, or like 1h30m
    nodes: str | Sequence[str] = ()  # run everything on each of these: "gpu[01-04]"
    options: Mapping[str, str | bool] = field(default_factory=dict)  # any other of sbatch's: {"qos": "low"}

    def parameters(self) -> dict[str, Any]:
        limit = self.time
        if limit and not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", limit):
            limit = str(math.ceil(parse_duration(limit) / 60))
        given = {"partition": self.partition, "gpus_per_node": self.gpus, "time": limit}
        return {
            **{name: value for name, value in given.items() if value},
            **{name.lstrip("-").replace("-", "_"): value for name, value in self.options.items()},
        }

    def _node_list(self) -> str:
        return self.nodes if isinstance(self.nodes, str) else ",".join(self.nodes)

    def flags(self) -> list[str]:
        named = {
            "partition": self.partition,
            "gpus": self.gpus,
            "time": self.time,
            "nodes": self._node_list(),
        }
        words = ["--slurm", *(f"--{name}={value}" for name, value in named.items() if value)]
        return words + [
            f"--sbatch={name}" + ("" if v is True else f"={v}") for name, v in self.options.items()
        ]

    def node_names(self) -> list[str]:
        """Also checks that Slurm can be used from here."""
        _check_available()
        listed = self._node_list()
        names = _ask("scontrol", "show", "hostnames", listed).split() if listed else []
        known = _node_states()
        if unknown := [name for name in names if name not in known]:
            raise StallscopeError(f'Slurm has no node "{unknown[0]}"', hint="`sinfo --Node` lists them")
        if listed and not names:
            raise StallscopeError(f'"{listed}" is not a list of nodes', hint="write it like gpu[01-04],gpu09")
        return list(dict.fromkeys(names))


class Work(NamedTuple):
    warmups: Sequence[Task]
    task: Task


def _check_available() -> None:
    try:
        import submitit  # noqa: F401
    except ImportError:
        raise StallscopeError("--slurm needs submitit", hint="pip install 'stallscope[slurm]'") from None
    if not shutil.which("sbatch"):
        raise StallscopeError("sbatch is not on the PATH", hint="run this on the cluster's login node")


def _ask(*argv: str) -> str:
    # People set these to shape their own listings.
    env = {name: value for name, value in os.environ.items() if not re.match("S(QUEUE|CANCEL|INFO)_", name)}
    try:
        done = subprocess.run(argv, env=env, capture_output=True, text=True, errors="replace", timeout=120)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise StallscopeError(f"{argv[0]} failed: {error}") from error
    if done.returncode:
        raise StallscopeError(f"{argv[0]} failed: {done.stderr.strip()}")
    return done.stdout


def _node_states() -> dict[str, str]:
    listing = _ask("sinfo", "--all", "--Node", "--noheader", "--format=%N %T")
    return dict(line.split() for line in listing.splitlines())


def _work(root: Path, work: Work) -> None:
    """What a job does, on its node."""
    # submitit has us ignore TERM, to the point of SIGKILL.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    job = "_".join(filter(None, map(os.environ.get, ("SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"))))
    job = job or os.environ["SLURM_JOB_ID"]
    for each in (*work.warmups, work.task):
        run = sweep_trial.run(root, each)
        if run.outcome in ("failed", "crashed") and _being_ended(job):
            # Slurm signals every process of a job, so the benchmark can die of it before we hear.
            run = sweep_trial.disown(root, each, run)
        entry = sweep_trial.entry(each, run)
        trial = replace(entry.trial, job=job, host=os.environ.get("SLURMD_NODENAME", entry.trial.host))
        sweep_trial.save(root, replace(entry, trial=trial))
        if run.outcome == "interrupted":
            break


def _being_ended(job: str) -> bool:
    try:
        return (
            _ask("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job}").strip() != "RUNNING"
        )
    except StallscopeError:
        return False


class Cluster:
    """Runs tasks, each after its warm-ups, and hands over each one's entry as its job ends."""

    def __init__(self, root: Path, slurm: Slurm, jobs: int | None, tell: Callable[[str], None]) -> None:
        if "%" in str(root):
            raise StallscopeError(f"Slurm would expand the % in {root}", hint="give --out another folder")
        self._root, self._slurm, self._jobs, self._tell = root, slurm, jobs, tell
        self._logs = root / "slurm"
        self._name = "stallscope-" + hashlib.sha256(os.fsencode(root.resolve())).hexdigest()[:12]
        self._ours = (f"--name={self._name}", f"--user={os.getuid()}")
        self._told: set[str] = set()
        self._due: dict[str, float] = {}

    def cancel(self) -> None:
        _ask("scancel", *self._ours)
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
        for node, state in _node_states().items() if self._slurm.nodes else ():
            # A job for such a node would wait in the queue for ever.
            if re.match(r"down|drain|fail|future|inval|maint|.*\*", state):
                for each in waiting.pop(node, []):
                    summary = f"Slurm has the node {node} as {state}."
                    yield sweep_trial.lost(each.task, None, state.upper(), summary)

        found = re.search(r"^MaxArraySize\s*=\s*(\d+)", _ask("scontrol", "show", "config"), re.MULTILINE)
        wave = max(1, min(int(found[1]), 1000)) if found else 1000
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
        if entry is None and state == "COMPLETED" and now < self._due.setdefault(job, now + _FILE_LAG_S):
            return None
        # A pickle holds the plan's variables, secret or not.
        for name in (f"{job}_submitted.pkl", f"{job}_0_result.pkl"):
            (self._logs / name).unlink(missing_ok=True)
        return entry if entry and entry.trial.outcome != "interrupted" else self._unfinished(task, job, state)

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
            additional_parameters={**self._slurm.parameters(), "job_name": self._name, "signal": "B:URG@1"},
        )
        try:
            jobs = executor.map_array(_work, [self._root] * len(batch), batch)
        except submitit.core.utils.FailedJobError as error:
            raise StallscopeError(f"Slurm refused the jobs: {str(error).strip()}") from error
        where = f" for {node}" if node else ""
        self._tell(
            f"sent {counted(len(jobs), 'trial')}{where} to Slurm as job {jobs[0].job_id.split('_')[0]}"
        )
        return [job.job_id for job in jobs]

    def _polls(self) -> Iterator[dict[str, str]]:
        """Each job's state, ever less often: the controller is everybody's."""
        started = answered = time.monotonic()
        for look in itertools.count():
            time.sleep(min(0.25 + (time.monotonic() - started) / 30, 20) if look else 0)
            try:
                listing = _ask(
                    "squeue",
                    "--all",
                    "--array",
                    "--noheader",
                    "--states=all",
                    "--format=%i|%T|%r",
                    *self._ours,
                )
            except StallscopeError as error:
                if not look or time.monotonic() - answered > _OUTAGE_S:
                    raise
                self._tell_once("outage", f"{error.message}; trying again")
                continue
            answered = time.monotonic()
            rows = [line.split("|", 2) for line in listing.splitlines()]
            for _, state, reason in rows:
                if state == "PENDING" and reason not in _USUAL_WAITS:
                    self._tell_once(reason, f"Slurm is holding jobs back: {reason}")
            yield {job: state for job, state, _ in rows}

    def _tell_once(self, topic: str, text: str) -> None:
        if topic not in self._told:
            self._told.add(topic)
            self._tell(text)
