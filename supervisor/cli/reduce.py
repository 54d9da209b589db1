"""stallscope reduce"""

from pathlib import Path

import click

from ..experiments.reduce.api import prepare
from ..runner.target import Target
from .options import TargetCommand, target_options
from .searching import budget_option, carry_out, kernel_log_option
from .slurm import slurm_options


@click.command("reduce", cls=TargetCommand)
@click.option("--param", metavar="NAME", help="The list parameter.  [default: the only one]")
@click.option("--add", metavar="ITEM", multiple=True, help="A further item to try, as a cause or a cure.")
@budget_option
@kernel_log_option
@target_options
@slurm_options
def command(
    target: Target,
    param: str | None,
    add: tuple[str, ...],
    budget: float | None,
    out: Path | None,
    junit: Path | None,
) -> int:
    """Find the flags that cause a fault, and those that cure it.

    Exits 0 with an answer, and 1 without.

    \b
    Examples:
      stallscope reduce mcxcl --param flags -p opt=0
      stallscope reduce --param flags -p flags=-O3,-ffast-math,-g -- ./build-and-run {{flags}}
    """
    return carry_out(prepare(target, param, add, budget), out, junit)
