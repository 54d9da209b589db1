"""One trial: what is to be run, running it, and the trial.json that says that it is done."""

import shutil
import threading
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ...model.base import Frozen
from ...model.errors import RecordError
from ...model.options import Options
from ...model.plan import Plan
from ...model.run import RunResult
from ...model.searches import Purpose
from ...model.sweeps import SweepTrial
from ...record import store
from ...stats.series import as_trial
from ..follow import Observer
from ..supervise import supervise
from .saved import load_run

NOTE = "trial.json"


class Note(Frozen, frozen=True, kw_only=True):
    """What a trial's own result.json cannot say. It is written last."""

    number: int = 0  # from 1, in the order that they ended
    key: str = ""  # the same for two trials that run the same thing
    command: str = ""  # the program's own, for a shell
    purpose: Purpose = "search"
    setting: str = ""
    expected_s: dict[str, float] = {}
    checks: dict[str, bool] = {}
    device: str | None = None
    host: str = ""  # Slurm's name for the node
    job: str | None = None
    scheduler: str | None = None  # how Slurm ended the job, if the run did not end by itself
    believed: bool = True  # False: a job wrote it, and the engine has yet to look


class Task(Frozen, frozen=True, kw_only=True):
    folder: str  # within the results folder
    plan: Plan
    reproduce: str
    note: Note  # if it names a device or a host, the trial must run there
    options: Options = Options(details="never")
    warmup: bool = False  # no other kind of trial starts until these have ended
    warmups: tuple["Task", ...] = ()  # to run first in the same job
    may_control: bool = True  # whether it may be run again, to prove the machine sound


class Done(NamedTuple):
    task: Task
    note: Note
    run: RunResult

    @property
    def judged(self) -> bool:
        """Whether it says anything about the benchmark."""
        return self.run.outcome not in ("error", "interrupted", "running")

    def row(self) -> SweepTrial:
        """The little of it that a table of a thousand needs."""
        note, row = self.note, as_trial(self.run, self.task.folder)
        return replace(
            row, host=note.host or row.host, device=note.device, job=note.job, scheduler=note.scheduler
        )


def perform(
    root: Path,
    task: Task,
    stdin: str | None,
    stop: threading.Event | None = None,
    observer: Observer | None = None,
) -> Done:
    shutil.rmtree(root / task.folder, ignore_errors=True)  # what an interrupted attempt left
    folder = store.claim(root / task.folder, task.plan.name)
    run = supervise(
        replace(task.plan, stdin=stdin), folder, task.options, task.reproduce, observer=observer, stop=stop
    )
    return Done(task, task.note, run)


def save(root: Path, done: Done) -> None:
    store.write_record(root / done.task.folder / NOTE, done.note)


def load(folder: Path) -> tuple[Note, RunResult] | None:
    """None if the trial has yet to end, or a crash of the machine cost us its files."""
    try:
        stored = msgspec.json.decode((folder / NOTE).read_bytes(), type=dict)
        # A sweep of release 0.1 has the note's keys one level down.
        return msgspec.convert(stored.get("trial", stored), Note), load_run(folder)
    except (OSError, msgspec.DecodeError, RecordError):
        return None
