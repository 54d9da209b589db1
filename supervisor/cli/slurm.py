"""The options that send a command's trials to Slurm."""

import dataclasses
import functools
from typing import Any

import click

from ..runner.target import Target
from .options import Callback

_OPTIONS = (
    click.option("--slurm", is_flag=True, help="Send the trials to Slurm. The options below imply it."),
    click.option("--partition", metavar="NAME", help="Slurm partition."),
    click.option("--gpus", metavar="[TYPE:]N", help="GPUs for each job."),
    click.option(
        "--time", metavar="LIMIT", help="Slurm's time limit for each job: 1h30m, or as sbatch takes it."
    ),
    click.option(
        "--nodes", default="", metavar="LIST", help="The node to use. A sweep runs on each of several."
    ),
    click.option("--sbatch", multiple=True, metavar="OPTION[=VALUE]", help="Any other, as in qos=low."),
)


def slurm_flags(callback: Callback) -> Callback:
    return functools.reduce(lambda inner, option: option(inner), reversed(_OPTIONS), callback)


def slurm_from(given: dict[str, Any]) -> Any:
    """Takes those flags out of `given`. Returns a Slurm, or None."""
    wanted, sbatch = given.pop("slurm"), given.pop("sbatch")
    named = {name: given.pop(name) for name in ("partition", "gpus", "time", "nodes")}
    if not (wanted or sbatch or any(named.values())):
        return None
    from ..experiments.slurm import Slurm

    options = {name: value if equals else True for name, equals, value in (s.partition("=") for s in sbatch)}
    return Slurm(options=options, **named)


def slurm_options(callback: Callback) -> Callback:
    """Use below `target_options`. They go into the target."""

    @functools.wraps(callback)
    def with_slurm(target: Target, **rest: Any) -> Any:
        target = dataclasses.replace(target, slurm=slurm_from(rest))
        return callback(target=target, **rest)

    return slurm_flags(with_slurm)
