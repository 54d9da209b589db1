"""stallscope triage"""

from pathlib import Path

import click

from ..experiments.triage.api import prepare
from ..runner.target import Target
from .options import TargetCommand, target_options
from .searching import budget_option, carry_out, kernel_log_option
from .slurm import slurm_options


@click.command("triage", cls=TargetCommand)
@click.option("--scale", metavar="NAME", help="The parameter that counts the work.  [default: the recipe's]")
@click.option(
    "--runs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Runs before it is called healthy.  [default: 3 to 20]",
)
@budget_option
@kernel_log_option
@target_options
@slurm_options
def command(
    target: Target,
    scale: str | None,
    runs: int | None,
    budget: float | None,
    out: Path | None,
    junit: Path | None,
) -> int:
    """Tell slow from hung, find the trigger, and write the bug report.

    Exits 0 if the program is healthy or only slow, and otherwise 1.

    \b
    Examples:
      stallscope triage ze_peak
      stallscope triage --scale n -p n=5000 -- ./bench -n {{n}}
    """
    return carry_out(prepare(target, scale, runs, budget), out, junit)
