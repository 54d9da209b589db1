"""stallscope reduce"""

from pathlib import Path
from typing import Any

import click

from ..experiments.reduce.api import prepare
from ..runner.target import Target
from .options import TargetCommand
from .searching import Progress, answer, search_options


@click.command("reduce", cls=TargetCommand)
@click.option("--param", metavar="NAME", help="The list parameter.  [default: the only one]")
@click.option("--add", metavar="ITEM", multiple=True, help="A further item to try, as a cause or a cure.")
@search_options
def command(target: Target, out: Path | None, junit: Path | None, **asked: Any) -> int:
    """Find the flags that cause a fault, and those that cure it.

    Exits 0 with an answer, and 1 without.

    \b
    Examples:
      stallscope reduce mcxcl --param flags -p opt=0
      stallscope reduce --param flags -p flags=-O3,-ffast-math,-g -- ./build-and-run {{flags}}
    """
    return answer(prepare(target, **asked), out, junit, Progress()).exit_status
