"""Puts one whole run of each distinct fault into a result, so that its report can stand alone."""

from pathlib import Path

from msgspec.structs import replace

from ...model.searches import SearchResult
from ...model.sweeps import SweepResult
from ...record.faults.signature import same_fault
from ...record.store import R
from .saved import run_if_kept

MOST_EXAMPLES = 20


def with_examples(result: R, folder: Path) -> R:
    if isinstance(result, SweepResult) and not result.examples:
        folders = [result.trials[fault.trials[0]].folder for fault in result.faults if fault.trials]
    elif isinstance(result, SearchResult) and not result.examples:
        folders = _of_other_faults(result)
    else:
        return result
    runs = filter(None, (run_if_kept(folder / name) for name in folders[:MOST_EXAMPLES]))
    return replace(result, examples=tuple(replace(run, folder="", recipes={}) for run in runs))


def _of_other_faults(search: SearchResult) -> list[str]:
    """Beside its `example`. A trial that the search cut short shows no fault of its own."""
    seen = [search.example.signature] if search.example and search.example.signature else []
    folders = []
    for trial in (*search.trials, *search.controls):
        fault = trial.signature
        if not fault or trial.folder == search.example_folder or trial.judgement == "unusable":
            continue
        if trial.purpose == "replay":  # A compiler or a checker may have quoted the kernel's source.
            continue
        if fault.outcome != "condition" and not any(same_fault(other, fault) for other in seen):
            seen.append(fault)
            folders.append(trial.folder)
    return folders
