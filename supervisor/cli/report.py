"""`stallscope report`: render saved results again."""

import contextlib
import os
import sys
from importlib import import_module
from pathlib import Path

import click

from ..experiments.ranks import folders
from ..model.errors import RecordError
from ..record import store
from ..record.hiding import hidden
from ..record.run_folder import fetch, waiting_for
from ..record.store import REPORT
from ..runner.trials.examples import with_examples
from ..text.secrets.known import KNOWN
from ..text.terminal import visible
from .terminal import say

_RENDERERS = {
    "html": "html",
    "markdown": "markdown",
    "junit": "junit",
    "csv": "csv_table",
    "perfetto": "perfetto",
}


@click.command("report")
@click.argument("source", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@click.option("--format", "form", type=click.Choice(list(_RENDERERS)), default="html", show_default=True)
@click.option(
    "--redact", is_flag=True, help="Remove user, host and home folder names, from this report only."
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    metavar="FILE",
    help="Where to write; - is stdout.  [default: DIR/report.html for html, otherwise stdout]",
)
def command(source: Path | None, form: str, redact: bool, output: Path | None) -> None:
    """Render saved results again, as HTML, Markdown, JUnit, CSV or a Perfetto trace.

    It also works on a run that was killed or is still going, and merges the folders of a job's ranks.
    Without DIR it takes the latest run that was started here with no --out and has not finished.

    \b
    Examples:
      stallscope report
      stallscope report results
      stallscope report results --format markdown --redact > issue.md
      stallscope report results --format junit --output junit.xml
    """
    source = _up_to_date(source)
    result = folders.merge(source) or store.load(source)
    KNOWN.learn_command([result.reproduce])  # An earlier version may have stored it.
    result = hidden(result)
    folder = source if source.is_dir() else source.parent
    result = with_examples(result, folder)  # An older result lacks them.
    shown = import_module("..report.redact", __package__).redact(result) if redact else result
    data = import_module(f"..report.formats.{_RENDERERS[form]}", __package__).render(shown).encode()
    if output is None and form == "html":
        output = folder / REPORT
    if output is None or output == Path("-"):
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
    else:
        _write(output, data)
        click.echo(visible(str(output.absolute())))
    if source.is_dir() and (result.kind == "ranks" or not (folder / store.RESULT).exists()):
        # Only a convenience: the folder may be someone else's, or on a read-only disk.
        with contextlib.suppress(RecordError):
            store.save(folder, result)
    if redact:
        _warn_of_the_rest(folder, output)


def _up_to_date(source: Path | None) -> Path:
    """The files of a run with no --out wait elsewhere until it ends."""
    for work in reversed(waiting_for(source.parent if source else store.DEFAULT_PARENT)):
        if (not source or source.name == work.name) and (folder := fetch(work, living_too=True)):
            return source or folder
    if not source:
        raise RecordError(
            "no run is under way in this folder", hint="name a results folder: stallscope report DIR"
        )
    return source


def _warn_of_the_rest(folder: Path, written: Path | None) -> None:
    page = folder / REPORT
    is_clean = written is not None and os.path.realpath(written) == os.path.realpath(page)
    others = "" if is_clean or not page.exists() else f"{REPORT}, "
    say(
        f"only this report is redacted: {others}{store.RESULT}, journals and logs in {folder} "
        "still hold user and host names, so do not share them",
        "yellow",
    )


def _write(path: Path, data: bytes) -> None:
    """In place, so that a link, a FIFO or /dev/stdout is written through, not replaced."""
    try:
        path.write_bytes(data)
    except OSError as error:
        raise RecordError(
            f"cannot write {path}: {error.strerror}", hint="name another place with --output"
        ) from error
