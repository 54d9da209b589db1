"""stallscope triage"""

from pathlib import Path
from typing import Any

import click

from ..experiments.triage.api import prepare
from ..runner.target import Target
from .options import TargetCommand
from .searching import Progress, answer, search_options


@click.command("triage", cls=TargetCommand)
@click.option("--scale", metavar="NAME", help="The parameter that counts the work.  [default: the recipe's]")
@click.option(
    "--runs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Runs before it is called healthy.  [default: 3 to 20]",
)
@search_options
def command(target: Target, out: Path | None, junit: Path | None, **asked: Any) -> int:
    """Tell slow from hung, find the trigger, and write the bug report.

    Exits 0 if the program is healthy or only slow, and otherwise 1.

    \b
    Examples:
      stallscope triage ze_peak
      stallscope triage --scale n -p n=5000 -- ./bench -n {{n}}
    """
    return answer(prepare(target, **asked), out, junit, Progress()).exit_status
