"""`stallscope init`: draft a recipe from one run."""

import shlex
from pathlib import Path
from typing import Any

import click

from ..experiments.init import init
from ..runner.target import Target
from .options import DURATION, end_on_option
from .terminal import say


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The recipe file to write.  [default: PROGRAM.yaml]",
)
@click.option("--hang-after", type=DURATION, help="Time stuck that ends the run.  [default: 5m]")
@end_on_option
@click.option("--timeout", type=DURATION, help="Wall limit for the run.  [default: none]")
def command(words: tuple[str, ...], output: Path | None, **options: Any) -> int:
    """Run a program once, and draft a recipe from what it prints.

    A run that fails or hangs still gives a draft, and its own exit status.

    \b
    Examples:
      stallscope init -- ./bench --size 4096
      stallscope init -o bench.yaml --timeout 10m -- ./bench
    """
    path, run = init(Target.of(words, **options), output)
    if run.outcome != "passed":
        say(f"{run.outcome}: {run.summary}", "yellow")
    say(f"drafted {path}; look it over, then: stallscope run {shlex.quote(str(path))}")
    return run.exit_status
