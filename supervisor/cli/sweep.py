"""stallscope sweep"""

import re
from pathlib import Path

import click

from ..experiments.sweep.api import Sweep
from ..model.base import Value, as_text
from ..model.errors import StallscopeError
from ..model.run import DURATION
from ..model.sweeps import Cell, SweepResult
from ..record.store import write_whole
from ..report.formats import csv_table
from ..report.words import number
from ..runner.target import Target
from ..text.terminal import visible
from .batch import carry_through, say_how_to_resume
from .options import OUTPUT_FILE, TargetCommand, assignments, conclude, target_options
from .slurm import slurm_options
from .terminal import print_line, say

_MOST_ROWS = 60
_MOST_METRICS = 3
_COLOURS = {"passed": "green", "hung": "red", "timeout": "red", "crashed": "red", "failed": "red"}


def _axes(given: tuple[str, ...]) -> dict[str, str]:
    axes: dict[str, str] = {}
    for name, _, values in (text.partition("=") for text in given):
        axes[name.strip()] = ",".join(filter(None, [axes.get(name.strip()), values]))
    return axes


def _exclusion(text: str) -> dict[str, Value]:
    """`opt=1,2,driver=a` or `opt=1 driver=a`: a name and an equals sign start the next condition."""
    return assignments(tuple(re.split(r"(?<!\\)[,\s]+(?=[A-Za-z_][\w.-]*=)", text)), "--exclude")


@click.command("sweep", cls=TargetCommand)
@click.option(
    "--vary",
    multiple=True,
    metavar="NAME=A,B",
    help="An axis; with only NAME, all of that parameter's choices.",
)
@click.option(
    "--exclude", multiple=True, metavar="NAME=A,OTHER=B", help="Leave out what matches all of these."
)
@click.option("--repeat", type=click.IntRange(1), default=1, metavar="N", help="Runs of each combination.")
@click.option("--warmup", type=click.IntRange(0), default=0, metavar="N", help="Uncounted runs before those.")
@click.option("--jobs", "-j", type=click.IntRange(1), metavar="N", help="Trials at once, one on each device.")
@click.option("--devices", default="", metavar="A,B", help="Spread the trials over these devices.")
@click.option("--csv", type=OUTPUT_FILE, help="Also write the trials to this file.")
@target_options
@slurm_options
def command(
    target: Target,
    out: Path | None,
    junit: Path | None,
    csv: Path | None,
    vary: tuple[str, ...],
    exclude: tuple[str, ...],
    repeat: int,
    warmup: int,
    jobs: int | None,
    devices: str,
) -> int:
    """Which combinations pass, and how fast are they?

    Runs the product of the --vary lists, or else the recipe's matrix. The same command with the same
    --out resumes. Exits 0 if every trial passed, 125 if none could be run, and otherwise 1.

    \b
    Examples:
      stallscope sweep mcxcl --vary bench=cube60,cube60b --vary opt=0,1,3 --repeat 3
      stallscope sweep --vary size=1024,4096 -- ./bench --size '{{size}}'
      stallscope sweep peak --nodes 'gpu[01-16]' --gpus 1 --time 10m
    """
    sweep = Sweep(
        target.with_options(stdin=True),
        vary=_axes(vary),
        exclude=[_exclusion(text) for text in exclude],
        repeat=repeat,
        warmup=warmup,
        jobs=jobs,
        devices=devices,
    )
    interrupted = carry_through(sweep, out)
    assert sweep.folder
    result = sweep.result
    _show(result)
    for note in result.notes:
        say(note)
    say(result.summary, "red" if result.trouble else "green")
    if not (result.complete or result.never_ran):
        say_how_to_resume(sweep.folder)
    if csv:
        write_whole(csv, csv_table.render(result).encode())
    conclude(sweep.folder, result, junit)
    if result.never_ran:
        raise StallscopeError(f"no trial could be run. {result.trials[0].summary}")
    return interrupted or int(result.trouble)


def _outcomes(cell: Cell) -> str:
    if len(cell.counts) == 1:
        return str(cell.outcome)
    return ", ".join(f"{count} {outcome}" for outcome, count in cell.counts.items()) or "not run"


def _show(result: SweepResult) -> None:
    """The grid, a combination to a line, with the medians of the first few metrics."""
    found = {(m.name, m.phase): m.unit for cell in result.cells for m in cell.metrics}
    metrics = sorted(found, key=lambda metric: metric[0] == DURATION)[:_MOST_METRICS]
    titles = [
        "/".join(filter(None, m[::-1])) + (f" ({found[m]})" if m[0] != DURATION and found[m] else "")
        for m in metrics
    ]
    rows = [[*result.axes, "outcome", *titles]]
    cells = result.cells[:_MOST_ROWS]
    for cell in cells:
        medians = {(m.name, m.phase): float(f"{m.median:.4g}") for m in cell.metrics}
        values = [as_text(value) or "(none)" for value in cell.params.values()]
        rows.append([*values, _outcomes(cell), *(number(medians.get(metric)) for metric in metrics)])
    rows = [[visible(text).replace("\n", " ") for text in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    outcome = len(result.axes)
    for row, own in zip(rows, [None, *cells], strict=True):
        padded = [
            text.rjust(widths[n]) if n > outcome else text.ljust(widths[n]) for n, text in enumerate(row)
        ]
        if own:
            padded[outcome] = click.style(padded[outcome], fg=_COLOURS.get(own.outcome or "", "yellow"))
        print_line(click.style("  ".join(padded), bold=None if own else True))
    if len(result.cells) > _MOST_ROWS:
        print_line(f"and {len(result.cells) - _MOST_ROWS:,} more in the report")
