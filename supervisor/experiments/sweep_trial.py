"""One trial of a sweep: running it, here or on a cluster's node, and the small file that says it is done."""

import dataclasses
import shutil
import threading
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..model.base import Value
from ..model.options import Options
from ..model.plan import Plan
from ..model.run import RunResult
from ..model.sweeps import SweepFault, SweepTrial
from ..record import store
from ..record.faults.signature import signature
from ..report.charts.stacks import telling_stack
from ..runner.publish import publish
from ..runner.supervise import supervise
from ..stats.series import as_trial
from .sweep.strategy import Finished, Slot

_ENTRY = "trial.json"
_FRAMES = 12


@dataclass(frozen=True)
class Task:
    slot: Slot
    folder: str  # within the sweep's
    params: dict[str, Value]  # the plan's, and the node
    plan: Plan
    reproduce: str
    device: str | None = None
    details: bool = False  # gather the costly part of the environment


def reading(task: Task, stdin: str | None) -> Task:
    return dataclasses.replace(task, plan=replace(task.plan, stdin=stdin))


def run(root: Path, task: Task, stop: threading.Event | None = None) -> RunResult:
    shutil.rmtree(root / task.folder, ignore_errors=True)  # what an interrupted attempt left
    folder = store.claim(root / task.folder, task.plan.name)
    options = Options(details="always" if task.details else "never")
    return supervise(task.plan, folder, options, reproduce=task.reproduce, stop=stop)


def disown(root: Path, task: Task, result: RunResult) -> RunResult:
    """Record that a run died by the scheduler's hand and not its own."""
    summary = "Slurm ended the job while it ran."
    result = replace(result, outcome="interrupted", summary=summary, crash=None, cause=None, failures=())
    publish(root / task.folder, result)
    return result


def _placed(task: Task, trial: SweepTrial) -> SweepTrial:
    return replace(
        trial, params=task.params, cell=task.slot.cell, repeat=task.slot.repeat, device=task.device
    )


def entry(task: Task, result: RunResult) -> Finished:
    fault = None
    if found := signature(result):
        stack = telling_stack(result)
        fault = SweepFault(
            signature=found.text,
            outcome=result.outcome,
            summary=result.summary,
            cause=result.cause,
            frames=stack.frames[:_FRAMES] if stack else (),
            reproduce=task.reproduce,
        )
    return Finished(task.slot, _placed(task, as_trial(result, task.folder)), found, fault)


def lost(task: Task, job: str | None, state: str | None, summary: str) -> Finished:
    """A trial that never gave an answer: `state` is what the scheduler did, if that is why."""
    trial = SweepTrial(
        params={},
        outcome="interrupted" if state in ("CANCELLED", "PREEMPTED", "SIGNALLED", "TIMEOUT") else "error",
        folder=task.folder,
        summary=summary,
        job=job,
        scheduler=state,
    )
    return Finished(task.slot, _placed(task, trial))


def save(root: Path, finished: Finished) -> None:
    store.write_record(root / finished.trial.folder / _ENTRY, finished)


def load(root: Path, folder: str) -> Finished | None:
    """None if the trial has yet to end, or a crash of the machine cost us its file."""
    try:
        return msgspec.json.decode((root / folder / _ENTRY).read_bytes(), type=Finished)
    except (OSError, msgspec.DecodeError):
        return None
