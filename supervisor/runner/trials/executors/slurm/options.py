"""What a user asks of Slurm. cluster.py sends the jobs."""

import math
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .....model.errors import StallscopeError
from .....text.units import parse_duration
from .queries import ask, node_states

# With any of these, the jobs or their logs could not be found again, or a signal would reach the benchmark.
_OURS = (
    "array",
    "clusters",
    "job_name",
    "output",
    "parsable",
    "quiet",
    "signal",
    "test_only",
    "wait",
    "wrap",
)
# sbatch's variable for an option is SBATCH_ and its name, but for these.
_VARIABLES = {"array": "ARRAY_INX", "switches": "REQ_SWITCH", "time": "TIMELIMIT"}


@dataclass(frozen=True)
class Slurm:
    """Where the jobs go. Whatever is left out is the cluster's default."""

    partition: str | None = None
    gpus: int | str | None = None  # for each job: 1, or "a100:1"
    time: str | None = None  # for each job: as sbatch takes it, or like 1h30m
    nodes: str | Sequence[str] = ()  # run everything on each of these: "gpu[01-04]"
    options: Mapping[str, str | bool] = field(default_factory=dict)  # any other of sbatch's: {"qos": "low"}

    def _options(self) -> dict[str, str | bool]:
        return {name: value for name, value in self.options.items() if value is not False}

    def parameters(self) -> dict[str, Any]:
        limit = self.time
        if limit and not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", limit):
            limit = str(math.ceil(parse_duration(limit) / 60))
        given = {"partition": self.partition, "gpus_per_node": self.gpus, "time": limit}
        return {
            **{name: value for name, value in given.items() if value},
            **{name.lstrip("-").replace("-", "_"): value for name, value in self._options().items()},
        }

    def overruling_variables(self) -> list[str]:
        """Those that must be unset to submit: the options go in a script, and a variable outranks that."""
        options = (*self.parameters(), *_OURS)
        names = [f"SBATCH_{_VARIABLES.get(option, option.upper())}" for option in options]
        # From within another job array, these would be handed down to a job that is in none.
        return names + [name for name in os.environ if name.startswith("SLURM_ARRAY_")]

    def _check_options(self) -> None:
        reserved = (*_OURS, "nodelist") if self.nodes else _OURS
        if taken := [name.replace("_", "-") for name in self.parameters() if name in reserved]:
            raise StallscopeError(
                f'the sbatch option "{taken[0]}" cannot be set',
                hint="leave it out: stallscope could not follow its jobs",
            )
        if os.environ.get("SBATCH_CLUSTERS"):
            raise StallscopeError(
                "SBATCH_CLUSTERS would send the jobs where they cannot be followed",
                hint="unset it, and run this on that cluster's login node",
            )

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
            f"--sbatch={name}" + ("" if v is True else f"={v}") for name, v in self._options().items()
        ]

    def one_node(self) -> str:
        """Empty if any will do."""
        if len(names := self.node_names()) > 1:
            raise StallscopeError(
                "only a sweep runs on each of several nodes", hint="give --nodes one, or none"
            )
        return "".join(names)

    def node_names(self) -> list[str]:
        """Also checks that Slurm can be used from here."""
        self._check_options()
        _check_available()
        listed = self._node_list()
        names = ask("scontrol", "show", "hostnames", listed).split() if listed else []
        known = node_states()
        if unknown := [name for name in names if name not in known]:
            raise StallscopeError(f'Slurm has no node "{unknown[0]}"', hint="`sinfo --Node` lists them")
        if listed and not names:
            raise StallscopeError(f'"{listed}" is not a list of nodes', hint="write it like gpu[01-04],gpu09")
        return list(dict.fromkeys(names))


def _check_available() -> None:
    try:
        import submitit  # noqa: F401
    except ImportError:
        raise StallscopeError("--slurm needs submitit", hint="pip install 'stallscope[slurm]'") from None
    # submitit refuses to work without srun, though it is not used.
    for program in ("sbatch", "squeue", "scancel", "scontrol", "sinfo", "srun"):
        if not shutil.which(program):
            raise StallscopeError(
                f"{program} is not on the PATH", hint="run this on the cluster's login node"
            )
