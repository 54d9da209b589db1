"""stallscope suite"""

from pathlib import Path
from typing import Any

import click

from ..experiments.suite.api import prepare
from ..model.suites import SuiteResult
from ..record.store import write_whole
from ..text.terminal import visible
from .batch import carry_through, say_how_to_resume
from .compare import threshold_option
from .options import DURATION, OUTPUT_FILE, TargetCommand, command_after_dashes, conclude, limit_options
from .slurm import slurm_flags, slurm_from
from .terminal import print_line, say

_MOST_ROWS = 60


class _SuiteCommand(TargetCommand):
    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[OPTIONS]", "(FILE | -- COMMAND...)"]


@click.command("suite", cls=_SuiteCommand)
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--only", multiple=True, metavar="NAME", help="Run the cases with this name or tag; * is any text."
)
@click.option("--skip", multiple=True, metavar="NAME", help="Leave out the cases with this name or tag.")
@click.option("--known", metavar="FILE", help="Faults that do not fail the suite. See stallscope known.")
@click.option("--baseline", metavar="DIR", help="Fail if a metric is worse than in these earlier suites.")
@threshold_option
@click.option("--triage", is_flag=True, help="Triage each new fault afterwards.")
@click.option("--budget", type=DURATION, help="Time for each fault's triage.  [default: 10m]")
@click.option("--jobs", "-j", type=click.IntRange(1), metavar="N", help="Cases at once, one on each device.")
@click.option("--devices", default="", metavar="A,B", help="Spread the cases over these devices.")
@click.option(
    "--framework", type=click.Choice(["gtest", "ctest", "pytest"]), help="What a wrapper script starts."
)
@click.option("--catch-crash", is_flag=True, help="Trace each run, to have the stack if it crashes.")
@limit_options
@click.option("--markdown", type=OUTPUT_FILE, help="Also write a summary for a CI job's page to this file.")
@slurm_flags
def command(
    file: Path | None, out: Path | None, junit: Path | None, markdown: Path | None, **rest: Any
) -> int:
    """Run many cases or tests, past any hang, for one verdict.

    The same command with the same --out resumes. Exits 0 if every case passed or had a known fault, and
    otherwise 1. --timeout is for each run of a case, or each test.

    \b
    Examples:
      stallscope suite nightly.yaml --known known.yaml --baseline last-night/
      stallscope suite --hang-after 1m -- ./unit_tests
      stallscope suite --hang-after 1m -- ctest -j8
      stallscope suite --hang-after 1m -- pytest -n 4 tests/
    """
    words = command_after_dashes()
    if bool(file) == bool(words):
        raise click.UsageError("name a suite file, or put a GoogleTest program, ctest or pytest after --")
    slurm = slurm_from(rest)
    own = (
        "only",
        "skip",
        "known",
        "baseline",
        "threshold",
        "triage",
        "budget",
        "jobs",
        "devices",
        "framework",
    )
    asked = {name: rest.pop(name) for name in own}
    suite = prepare(file or words, **asked, keywords=rest | {"slurm": slurm, "stdin": True})
    try:
        interrupted = carry_through(suite, out)
    finally:
        # A night that stopped early needs its CI files most of all.
        if suite.folder and (result := getattr(suite, "result", None)):
            _show(result)
            if suite.resumable and not result.complete:
                say_how_to_resume(suite.folder)
            if markdown:
                from ..report.formats.markdown import render

                write_whole(markdown, render(result).encode())
            conclude(suite.folder, result, junit)
    return interrupted or int(suite.result.trouble)


def _show(result: SuiteResult) -> None:
    """Every case of a short file, and otherwise those that need a look."""
    every = not result.framework and len(result.cases) <= _MOST_ROWS
    cases = [case for case in result.cases if every or case.outcome not in ("passed", "skipped", "pending")]
    for case in cases[:_MOST_ROWS]:
        colour = "green" if case.outcome == "passed" else "yellow" if case.known else "red"
        key = f"  {'known: ' * case.known}{case.signature.key}" if case.signature else ""
        print_line(click.style(f"{case.outcome:8}", fg=colour) + visible(case.name + key).replace("\n", " "))
    if cases[_MOST_ROWS:]:
        print_line(f"and {len(cases) - _MOST_ROWS:,} more in the report")
    for fault in result.faults:
        if fault.triage:
            say(f"triage of {fault.cases[0]}: {fault.triage}")
    for note in result.notes:
        say(note)
    if result.comparison and not result.comparison.trouble:
        say(f"against the baseline: {result.comparison.summary}")
    say(result.summary, "red" if result.trouble else "green")
