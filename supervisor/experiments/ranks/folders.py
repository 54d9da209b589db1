"""Gives each rank of `srun stallscope run …` its own folder, and merges what they left."""

import contextlib
import os
import re
from pathlib import Path

from ...model.base import Result
from ...model.errors import RecordError
from ...model.run import RunResult
from ...record import store

# A launcher's variables for the rank and the number of ranks. MPI's come first: mpirun starts its daemons
# through srun, whose variables then count nodes. SLURM_NTASKS is of no use, since a batch script has it too.
_RANK_VARIABLES = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
# The same in every rank of one launch, and different in the next launch.
_LAUNCH_VARIABLES = ("SLURM_JOB_ID", "SLURM_STEP_ID", "PMIX_NAMESPACE", "I_MPI_HYDRA_UUID")


def rank_folder(out: Path | None, name: str) -> Path | None:
    """Where this process should write: `out` itself, unless it is one of several ranks."""
    for rank_variable, size_variable in _RANK_VARIABLES:
        rank, size = os.environ.get(rank_variable, ""), os.environ.get(size_variable, "")
        if rank.isdecimal() and size.isdecimal():
            if int(size) < 2:
                break
            launch = [os.environ[variable] for variable in _LAUNCH_VARIABLES if variable in os.environ]
            shared = out or store.DEFAULT_PARENT / re.sub(r"[^\w.]+", "-", "-".join([name, "ranks", *launch]))
            return shared / f"rank-{rank}-of-{size}"
    return out


def merge(folder: Path) -> Result | None:
    """One result from a folder of per-rank folders; None if it holds none."""
    from .merge import merge_ranks

    names = [re.fullmatch(r"rank-(\d+)-of-(\d+)", path.name) for path in folder.glob("rank-*")]
    found = [name for name in names if name]
    sizes = {int(name[2]) for name in found}
    if not sizes:
        return None
    if len(sizes) > 1:
        raise RecordError(
            f"{folder} holds the ranks of several launches", hint="give each launch its own --out"
        )
    runs = {}
    for name in found:
        # A node that died leaves a folder with nothing readable in it. That rank counts as missing.
        with contextlib.suppress(RecordError):
            if isinstance(run := store.load(folder / name[0]), RunResult):
                runs[int(name[1])] = name[0], run
    if not runs:
        raise RecordError(f"none of the ranks in {folder} left a result")
    return merge_ranks(runs, sizes.pop())
