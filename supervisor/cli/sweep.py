"""stallscope sweep"""

import re
import shlex
import signal
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from ..experiments.slurm import Slurm
from ..experiments.sweep.api import Sweep, SweepWatcher
from ..model.base import Value, as_text, label
from ..model.errors import StallscopeError
from ..model.run import DURATION
from ..model.sweeps import Cell, SweepResult, SweepTrial
from ..record.store import write_whole
from ..report.formats import csv_table
from ..report.words import number
from ..runner.signals import Interrupted, interrupt_on_signals
from ..runner.target import Target
from ..text.terminal import visible
from ..text.units import format_duration
from .options import OUTPUT_FILE, TargetCommand, assignments, conclude, target_options
from .terminal import LiveLine, print_line, say, shown

_MOST_ROWS = 60
_MOST_METRICS = 3
_COLOURS = {"passed": "green", "hung": "red", "timeout": "red", "crashed": "red", "failed": "red"}


class _Progress(SweepWatcher):
    """A line for each trial that did not pass, and one live line for the rest."""

    def __init__(self, sweep: Sweep) -> None:
        self._cells, self._planned = sweep.result.cells, sweep.result.planned
        self._first: tuple[float, int] | None = None
        self._status = f"0/{self._planned:,}"
        self.line = LiveLine()

    def notice(self, text: str) -> None:
        self.line.clear()
        say(text)

    def started(self, cell: Mapping[str, Value], measured: bool) -> None:
        self.line.show(f"{self._status}; {'running' if measured else 'warming up'} {label(cell)}")

    def ended(self, trial: SweepTrial, measured: bool, done: int) -> None:
        if trial.outcome != "passed":
            place = f"{done:,}/{self._planned:,}" if measured else "warm-up"
            said = ": ".join(filter(None, [label(self._cells[trial.cell].params), trial.summary]))
            self.notice(f"[{place}] {said}")
        if measured:
            since, then = self._first = self._first or (time.monotonic(), done)
            self._status = f"{done:,}/{self._planned:,}"
            if done > then:
                left_s = (time.monotonic() - since) / (done - then) * (self._planned - done)
                self._status += f", about {format_duration(left_s)} left"
            self.line.show(self._status)


def _axes(given: tuple[str, ...]) -> dict[str, str]:
    axes: dict[str, str] = {}
    for name, _, values in (text.partition("=") for text in given):
        axes[name.strip()] = ",".join(filter(None, [axes.get(name.strip()), values]))
    return axes


def _exclusion(text: str) -> dict[str, Value]:
    """`opt=1,2,driver=a` or `opt=1 driver=a`: a name and an equals sign start the next condition."""
    return assignments(tuple(re.split(r"(?<!\\)[,\s]+(?=[A-Za-z_][\w.-]*=)", text)), "--exclude")


def _slurm(wanted: bool, sbatch: tuple[str, ...], **named: Any) -> Slurm | None:
    if not (wanted or sbatch or any(named.values())):
        return None
    options = {name: value if equals else True for name, equals, value in (s.partition("=") for s in sbatch)}
    return Slurm(options=options, **named)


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
@click.option("--slurm", is_flag=True, help="Send the trials to Slurm. The options below imply it.")
@click.option("--partition", metavar="NAME", help="Slurm partition.")
@click.option("--gpus", metavar="[TYPE:]N", help="GPUs for each job.")
@click.option(
    "--time", metavar="LIMIT", help="Slurm's time limit for each job: 1h30m, or as sbatch takes it."
)
@click.option(
    "--nodes", default="", metavar="LIST", help="Run on each of these nodes, and name the odd one out."
)
@click.option(
    "--sbatch", multiple=True, metavar="OPTION[=VALUE]", help="Any other sbatch option, as in qos=low."
)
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
    slurm: bool,
    **cluster: Any,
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
        target,
        vary=_axes(vary),
        exclude=[_exclusion(text) for text in exclude],
        repeat=repeat,
        warmup=warmup,
        jobs=jobs,
        devices=devices,
        slurm=_slurm(slurm, **cluster),
    )
    progress = _Progress(sweep)
    interrupt_on_signals()
    interrupted = 0
    try:
        sweep.run(out, progress, stdin=True)
    except KeyboardInterrupt as interruption:
        if sweep.folder is None:
            raise
        interrupted = (
            interruption.exit_status if isinstance(interruption, Interrupted) else 128 + signal.SIGINT
        )
    finally:
        progress.line.clear()
    assert sweep.folder
    result = sweep.result
    _show(result)
    for note in result.notes:
        say(note)
    say(result.summary, "red" if result.trouble else "green")
    if not (result.complete or result.never_ran):
        say(f"to run the rest, give the same command --out {shlex.quote(str(shown(sweep.folder)))}")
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
