"""stallscope compare"""

from pathlib import Path

import click

from ..experiments.compare.api import compare_into
from ..model.comparisons import Change, CompareResult, RateChange
from ..text.changes import describe, place
from ..text.terminal import visible
from .options import conclude, junit_option, out_option
from .terminal import print_line, say

_COLOURS = {"worse": "red", "better": "green", "unknown": "yellow", "same": None}
_MOST_LINES = 30


def _percentage(ctx: click.Context, param: click.Parameter, text: str) -> float:
    try:
        number = float(text.strip().removesuffix("%"))
    except ValueError:
        raise click.BadParameter(f'"{text}" is not a percentage, such as 5%') from None
    if 0 < number < 1 and "%" not in text:
        return number  # 0.05
    return number / 100


threshold_option = click.option(
    "--threshold",
    default="5%",
    show_default=True,
    metavar="PERCENT",
    callback=_percentage,
    help="A change within this counts as the same.",
)


@click.command("compare")
@click.argument("results", nargs=-1, required=True, metavar="OLD NEW...", type=click.Path(path_type=Path))
@click.option("--by", metavar="AXIS[=A,B]", help="Compare the values of this axis within one sweep.")
@threshold_option
@click.option(
    "--metric", "metrics", multiple=True, metavar="NAME", help="Judge only this; duration_s is one."
)
@click.option("--strict", is_flag=True, help="Exit 1 on `unknown` too.")
@click.option("--allow-missing", is_flag=True, help="Pass although a metric or a benchmark has vanished.")
@out_option
@junit_option
def command(
    results: tuple[Path, ...],
    by: str | None,
    threshold: float,
    metrics: tuple[str, ...],
    strict: bool,
    allow_missing: bool,
    out: Path | None,
    junit: Path | None,
) -> int:
    """Did it get slower, or flakier, and what changed underneath?

    Each of OLD and NEW is the folder of a run, a repeat or a sweep, or a folder of such folders.
    Exits 1 if anything is worse, or is no longer measured.

    \b
    Examples:
      stallscope compare before/ after/
      stallscope compare table/ --by driver
      stallscope compare baseline/ nightly/ --metric speed --threshold 10%
    """
    folder, result = compare_into(results, by, threshold, metrics, strict, out, allow_missing)
    _show(result)
    for note in result.notes:
        say(note)
    say(result.summary, "red" if result.trouble else "green")
    conclude(folder, result, junit)
    return int(result.trouble)


def _show(result: CompareResult) -> None:
    several = len(result.sides) > 2
    rows: list[Change | RateChange] = [
        *result.changes,
        *(r for r in result.rates if r.params.keys() <= {"benchmark"} or r.verdict == "worse"),
    ]
    rows.sort(key=lambda row: list(_COLOURS).index(row.verdict))
    changes = [
        f"{click.style(row.verdict.ljust(8), fg=_COLOURS[row.verdict])} {visible(describe(row, several))}"
        for row in rows
    ]
    told = {describe(row, several) for row in rows}
    gate = [
        f"{click.style('gate'.ljust(8), fg='red')} {visible(p)}" for p in result.problems if p not in told
    ]
    differences = [
        visible(f"differs  {d.what}{place(d.side * several, {})}: {d.old or '(none)'} → {d.new or '(none)'}")
        for d in result.differences
    ]
    for lines in (changes, gate, differences):
        for line in lines[:_MOST_LINES]:
            print_line(line)
        if len(lines) > _MOST_LINES:
            print_line(f"         and {len(lines) - _MOST_LINES:,} more in the report")
