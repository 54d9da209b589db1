"""stallscope order"""

from pathlib import Path

import click

from ..experiments.order.api import prepare
from ..runner.target import Target
from .options import TargetCommand, target_options
from .searching import budget_option, carry_out, kernel_log_option
from .slurm import slurm_options


@click.command("order", cls=TargetCommand)
@click.option("--victim", metavar="TEST", help="The test that breaks.  [default: the first that fails]")
@click.option("--param", metavar="NAME", help="The list of tests, for a program other than GoogleTest.")
@budget_option
@kernel_log_option
@target_options
@slurm_options
def command(
    target: Target,
    victim: str | None,
    param: str | None,
    budget: float | None,
    out: Path | None,
    junit: Path | None,
) -> int:
    """Find the earlier test that breaks another, and an order that passes.

    Exits 0 if it names a culprit, and 1 if not.

    \b
    Examples:
      stallscope order -- ./test_svd
      stallscope order -- ctest -R svd
      stallscope order --param tests -p tests=a,b,c -- ./suite {{tests}}
    """
    return carry_out(prepare(target, victim, param, budget), out, junit)
