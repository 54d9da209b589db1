"""stallscope order"""

from pathlib import Path
from typing import Any

import click

from ..experiments.order.api import prepare
from ..runner.target import Target
from .options import TargetCommand
from .searching import Progress, answer, search_options


@click.command("order", cls=TargetCommand)
@click.option("--victim", metavar="TEST", help="The test that breaks.  [default: the first that fails]")
@click.option("--param", metavar="NAME", help="The list of tests, for a program other than GoogleTest.")
@search_options
def command(target: Target, out: Path | None, junit: Path | None, **asked: Any) -> int:
    """Find the earlier test that breaks another, and an order that passes.

    Exits 0 if it names a culprit, and 1 if not.

    \b
    Examples:
      stallscope order -- ./test_svd
      stallscope order -- ctest -R svd
      stallscope order --param tests -p tests=a,b,c -- ./suite {{tests}}
    """
    return answer(prepare(target, **asked), out, junit, Progress()).exit_status
