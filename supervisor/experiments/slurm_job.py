"""What one of a sweep's jobs does, on its node."""

import os
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from . import sweep_trial
from .slurm_queries import being_ended
from .slurm_secrets import Unpacker
from .sweep_trial import Task


class Work(NamedTuple):
    warmups: Sequence[Task]
    task: Task


def perform(root: Path, work: Work) -> None:
    """A job that Slurm requeues comes here again, and starts afresh."""
    # submitit has us ignore TERM, to the point of SIGKILL.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    job = "_".join(filter(None, map(os.environ.get, ("SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"))))
    job = job or os.environ["SLURM_JOB_ID"]
    for each in map(Unpacker().unpack, (*work.warmups, work.task)):
        run = sweep_trial.run(root, each)
        if run.outcome in ("failed", "crashed") and being_ended(job):
            # Slurm signals every process of a job, so the benchmark can die of it before we hear.
            run = sweep_trial.disown(root, each, run)
        entry = sweep_trial.entry(each, run)
        trial = replace(entry.trial, job=job, host=os.environ.get("SLURMD_NODENAME", entry.trial.host))
        sweep_trial.save(root, replace(entry, trial=trial))
        if run.outcome == "interrupted":
            break
