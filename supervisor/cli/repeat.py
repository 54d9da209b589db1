"""stallscope run --repeat"""

from pathlib import Path

from ..diagnosis.ending import OUR_ERROR, for_git
from ..experiments.repeat.api import prepare
from ..runner.target import Target
from .searching import Progress, answer


def run_repeatedly(
    target: Target,
    count: int,
    out: Path | None,
    junit: Path | None = None,
    expected_s: dict[str, float] | None = None,
    git_bisect: bool = False,
    quiet: bool = False,
) -> int:
    """Returns 0 if every run passed, and otherwise the exit status of the gravest."""
    progress = Progress(live=not target.options.relay, quiet=quiet)
    result = answer(prepare(target, count, expected_s), out, junit, progress)
    if git_bisect and result.ending != "interrupted":
        return for_git(result.exit_status, usable=result.exit_status != OUR_ERROR)
    return result.exit_status
