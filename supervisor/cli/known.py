"""stallscope known"""

from pathlib import Path

import click

from ..experiments.suite.known import update_known
from ..text.units import counted
from .options import OUTPUT_FILE
from .terminal import say


@click.command("known")
@click.argument("result", metavar="DIR", type=click.Path(exists=True, path_type=Path))
@click.argument("file", type=OUTPUT_FILE)
@click.option("--prune", is_flag=True, help="Also drop the expected faults that have gone.")
def command(result: Path, file: Path, prune: bool) -> int:
    """Add a suite's faults to a file of known ones.

    FILE is for `stallscope suite --known`. Its notes and comments are kept.

    \b
    Example:
      stallscope known last-night/ known.yaml
    """
    added, dropped = update_known(result, file, prune=prune)
    for verb, faults in (("added", added), ("dropped", dropped)):
        for fault in faults:
            say(f"{verb} {fault.case}: {fault.signature}")
    say(f"{file}: {counted(len(added), 'fault')} added" + f", {len(dropped):,} dropped" * prune)
    return 0
