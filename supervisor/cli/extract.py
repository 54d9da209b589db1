"""stallscope extract"""

from pathlib import Path
from typing import Any

import click

from ..experiments.extract.api import prepare
from ..runner.target import Target
from .options import TargetCommand
from .searching import Progress, answer, search_options


@click.command("extract", cls=TargetCommand)
@click.option("--kernel", metavar="NAME", help="Capture a launch of this kernel, faulty or not.")
@click.option("--launch", metavar="N", type=int, help="Capture its Nth launch, or the Nth of any kernel.")
@click.option("--max-size", metavar="SIZE", help="Buffers beyond this much are left out.  [default: 1GiB]")
@click.option("--quick", is_flag=True, help="Neither shrink it nor try it on other devices.")
@search_options
def command(target: Target, out: Path | None, junit: Path | None, **asked: Any) -> int:
    """Turn an OpenCL hang or crash into a small C program that shows it.

    Exits 0 with a reproducer that was seen to work, and 1 without.

    \b
    Examples:
      stallscope extract demo
      stallscope extract --timeout 2m -- ./simulate --size 4096
      stallscope extract --kernel blur --launch 3 -- ./pipeline
    """
    return answer(prepare(target, **asked), out, junit, Progress()).exit_status
