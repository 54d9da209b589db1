"""stallscope run --repeat"""

from pathlib import Path

from ..experiments.repeat import prepare
from ..experiments.target import Target
from ..model.limits import Options
from .searching import Progress, carry_out


def run_repeatedly(
    target: Target,
    count: int,
    out: Path | None,
    options: Options,
    junit: Path | None = None,
    expected_s: dict[str, float] | None = None,
) -> int:
    """Returns 0 if every run passed, and otherwise the exit status of the gravest."""
    return carry_out(
        prepare(target, count, options, expected_s), out, junit, Progress(live=not options.relay)
    )
