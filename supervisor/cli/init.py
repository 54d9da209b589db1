"""`stallscope init`: draft a recipe from one run, or from a log."""

import shlex
from pathlib import Path
from typing import Any, TextIO

import click

from ..experiments.init.api import builtin_for, init, init_from_log
from ..runner.target import Target
from .options import DURATION, end_on_option
from .terminal import say


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("words", nargs=-1, metavar="-- COMMAND...")
@click.option(
    "--from",
    "log",
    type=click.File(encoding="utf-8-sig", errors="replace"),
    metavar="LOG",
    help="Draft from this saved output, and run nothing; - reads stdin.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The recipe file to write.  [default: PROGRAM.yaml]",
)
@click.option("--hang-after", type=DURATION, help="Time stuck that ends the run.  [default: 5m]")
@end_on_option
@click.option("--timeout", type=DURATION, help="Wall limit for the run.  [default: none]")
def command(words: tuple[str, ...], log: TextIO | None, output: Path | None, **options: Any) -> int:
    """Run a program once, and draft a recipe from what it prints.

    A run that fails or hangs still gives a draft, and its own exit status.

    \b
    Examples:
      stallscope init -- ./bench --size 4096
      stallscope init -o bench.yaml --timeout 10m -- ./bench
      stallscope init --from saved.log -- ./bench --size 4096
    """
    status = 0
    if log:
        log.reconfigure(newline="")  # type: ignore[attr-defined]
        path = init_from_log(log, words, output)
    elif words:
        path, run = init(Target.of(words, **options), output)
        status = run.exit_status
        if run.outcome != "passed":
            say(f"{run.outcome}: {run.summary}", "yellow")
    else:
        raise click.UsageError("give a command after --, or a log with --from")
    if known := builtin_for(words):
        say(f"there is a built-in recipe for this program, too: stallscope recipes show {known}")
    program = "" if words else " -p binary=PATH"
    say(f"drafted {path}; look it over, then: stallscope run {shlex.quote(str(path))}{program}")
    return status
