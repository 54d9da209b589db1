"""stallscope history"""

import gc
from pathlib import Path

import click

from ..experiments.history.api import history
from ..model.history import HistoryResult
from ..text.history import describe_change, describe_fault
from ..text.terminal import visible
from .compare import threshold_option
from .options import conclude, junit_option, out_option
from .terminal import LiveLine, print_line, say, shown

_COLOURS = {"worse": "red", "new": "red", "better": "green", "old": "yellow", "changed": "yellow"}
_MOST_LINES = 20


@click.command("history")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@threshold_option
@click.option(
    "--metric", "metrics", multiple=True, metavar="NAME", help="Follow only this; duration_s is one."
)
@click.option("--since", metavar="DATE", help="Leave out earlier results, and so accept what changed before.")
@click.option(
    "--ignore-param",
    "ignore_params",
    multiple=True,
    metavar="NAME",
    help="Another value of this parameter is still the same case.",
)
@out_option
@junit_option
def command(
    folder: Path,
    threshold: float,
    metrics: tuple[str, ...],
    since: str | None,
    ignore_params: tuple[str, ...],
    out: Path | None,
    junit: Path | None,
) -> int:
    """When did it change, what changed underneath, and which faults recur?

    Reads every result below DIR and writes one dashboard. Exits 1 if a regression or a new fault still
    stands in the latest run.

    \b
    Examples:
      stallscope history nights/ --out dashboard
      stallscope history nights/ --since 2026-03-01 --threshold 10%
    """
    gc.freeze()  # Or each full collection goes through all our modules again.
    line = LiveLine()
    try:
        result = history(
            folder,
            threshold=threshold,
            metrics=metrics,
            since=since,
            ignore_params=ignore_params,
            out=out,
            progress=lambda count: line.show(f"{count:,} results read"),
        )
    finally:
        line.clear()
    _show(result)
    for one in result.skipped[:_MOST_LINES]:
        say(f"skipped {shown(Path(one.folder))}: {one.why}", "yellow")
    for note in result.notes:
        say(note)
    say(result.summary, "red" if result.trouble else "green")
    conclude(Path(result.folder), result, junit)
    return int(result.trouble)


def _show(result: HistoryResult) -> None:
    words = {"worse": "mended", "better": "better", "unknown": "changed"}
    changes = [("worse" if c.stands else words[c.verdict], c) for c in result.changes]
    rates = [(fault, rate) for fault in result.faults for rate in fault.rates]
    for count, lines in (
        (len(changes), [(word, describe_change(result, change)) for word, change in changes[:_MOST_LINES]]),
        (
            len(rates),
            [(rate.standing, describe_fault(result, fault, rate)) for fault, rate in rates[:_MOST_LINES]],
        ),
    ):
        for word, text in lines:
            print_line(f"{click.style(word.ljust(8), fg=_COLOURS.get(word))} {visible(text)}")
        if count > _MOST_LINES:
            print_line(f"         and {count - _MOST_LINES:,} more in the report")
