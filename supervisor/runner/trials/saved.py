"""Reads back the runs that a search or a sweep has saved."""

from pathlib import Path

from ...model.errors import RecordError
from ...model.run import RunResult
from ...record import store


def load_run(folder: Path) -> RunResult:
    run = store.load(folder)
    if not isinstance(run, RunResult):
        raise RecordError(f"{folder} does not hold a run")
    return run


def run_if_kept(folder: Path) -> RunResult | None:
    try:
        return load_run(folder)
    except RecordError:
        return None
