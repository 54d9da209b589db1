"""What one job does, on its node."""

import os
import signal
from pathlib import Path

from msgspec.structs import replace

from ....publish import publish
from ...task import Done, Task, perform, save
from .queries import being_ended
from .secrets import Unpacker


def work(root: Path, task: Task) -> None:
    """A job that Slurm requeues comes here again, and starts afresh."""
    # submitit has us ignore TERM, to the point of SIGKILL.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    job = "_".join(filter(None, map(os.environ.get, ("SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"))))
    job = job or os.environ["SLURM_JOB_ID"]
    for each in map(Unpacker().unpack, (*task.warmups, task)):
        _, note, run = perform(root, each, task.plan.stdin)
        if run.outcome in ("failed", "crashed") and being_ended(job):
            # Slurm signals every process of a job, so the benchmark can die of it before we hear.
            summary = "Slurm ended the job while it ran."
            run = replace(run, outcome="interrupted", summary=summary, crash=None, cause=None, failures=())
            publish(root / each.folder, run)
        host = os.environ.get("SLURMD_NODENAME", run.environment.host)
        save(root, Done(each, replace(note, job=job, host=host, believed=False), run))
        if run.outcome == "interrupted":
            break
