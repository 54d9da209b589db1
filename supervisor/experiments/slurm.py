"""Where the manual says that `Slurm` is."""

from ..runner.trials.executors.slurm.options import Slurm as Slurm
