"""`stallscope attach`."""

from pathlib import Path
from typing import Any

import click

from ..experiments.attach import look_at
from ..runner.options import options_of
from .narrator import tell
from .options import DURATION, conclude, evidence_options, junit_option, label_option, out_option


@click.command("attach")
@click.argument("pid", type=click.IntRange(min=1))
@click.option("--for", "for_s", type=DURATION, default="10s", show_default=True, help="How long to watch.")
@label_option
@out_option
@junit_option
@evidence_options
def command(pid: int, for_s: float, out: Path | None, junit: Path | None, **settings: Any) -> int:
    """Say what a process that seems stuck is doing. It is left as it was found.

    \b
    Examples:
      stallscope attach 4711
      stallscope attach "$(pgrep -n ze_peak)" --for 30s --passive
    """
    folder, result = look_at(pid, for_s, out, options_of(settings))
    tell(result)
    conclude(folder, result, junit)
    return result.exit_status
