"""A suite whose cases are listed in a file."""

import dataclasses
import hashlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ... import __version__
from ...model.base import as_text
from ...model.errors import StallscopeError
from ...model.plan import Plan
from ...model.run import RunResult
from ...model.suites import Case, SuiteResult
from ...model.sweeps import SweepTrial
from ...probes.machine.environment import detail
from ...recipe.params import suggestion
from ...record.hiding import hidden
from ...record.store import folder_name
from ...runner.options import flags_of, options_of
from ...runner.shell import in_shell
from ...runner.supervise import started_now
from ...runner.target import Target
from ...runner.trials.engine import Engine
from ...runner.trials.task import Done, Task
from ..sweep.layout import Layout, stored_cell
from ..sweep.strategy import Slot
from .baseline import Baseline
from .file import Entry, read_suite
from .known import fits
from .suite import Night, Suite
from .verdict import Tried


@dataclass
class _Case:
    """One combination of an entry."""

    number: int  # among all of the file's, so that a wider selection can resume a narrower one
    name: str
    entry: Entry
    layout: Layout
    cell: int
    trials: dict[int, SweepTrial] = field(default_factory=dict)  # by repeat
    faulty: dict[str, RunResult] = field(default_factory=dict)  # by folder


class ListedSuite(Suite):
    def __init__(
        self,
        path: Path,
        night: Night,
        keywords: Mapping[str, Any],
        *,
        only: Sequence[str] = (),
        skip: Sequence[str] = (),
        jobs: int | None = None,
        devices: Sequence[str] = (),
        baseline: Baseline | None = None,
    ) -> None:
        self.slurm, self.jobs, self.devices, self._baseline = keywords.get("slurm"), jobs, devices, baseline
        if jobs is not None and jobs < 1:
            raise StallscopeError("jobs must be at least 1")
        if self.slurm and devices:
            raise StallscopeError("Slurm picks the devices", hint="ask for them with --gpus, not --devices")
        self._node = self.slurm.one_node() if self.slurm else ""
        name, entries, texts = read_suite(path, keywords)
        self._all: list[_Case] = []
        for entry in entries:
            with entry.place.blamed():
                self._lay_out(entry)
        self._cases = _selected(self._all, only, skip)
        self._slots: dict[str, tuple[_Case, Slot]] = {}  # by folder
        self._first: Plan | None = None

        options = options_of({key: value for key, value in keywords.items() if key != "slurm"})
        words = [*night.flags, *flags_of(options, "suite"), *(self.slurm.flags() if self.slurm else ())]
        words += [f"--only={word}" for word in only] + [f"--skip={word}" for word in skip]
        words += [f"--jobs={jobs}"] * bool(jobs) + [f"--devices={','.join(devices)}"] * bool(devices)
        shared = (jobs or 1) > 1 and not (self.slurm or devices)
        note = f"Up to {jobs} cases shared the machine, and may have disturbed each other's timings."
        reproduce = in_shell(["stallscope", "suite", str(path), *words])
        header = SuiteResult(version=__version__, name=name, started_at=started_now(), reproduce=reproduce)
        super().__init__(replace(header, notes=(note,) * shared, labels=options.labels, recipes=texts), night)
        if keywords.get("stdin"):
            self.stall_after_s = min(
                self._task(case, True, 0).plan.limits.stall_after_s for case in self._cases
            )

    def _lay_out(self, entry: Entry) -> None:
        target = entry.target
        if isinstance(target.source, str):
            device = target.recipe.device or ("device" if "device" in target.recipe.params else None)
        else:
            device = (
                "device" if any("{{device}}" in word.replace(" ", "") for word in target.source) else None
            )
        spread = device and device not in {*target.given, *entry.matrix}
        vary = {
            name: values if isinstance(values, list) else [values] for name, values in entry.matrix.items()
        }
        layout = Layout(target, vary, entry.exclude, self.devices if spread else (), ())
        for index, cell in enumerate(layout.cells):
            values = ",".join(f"{name}={as_text(value)}" for name, value in stored_cell(cell).items())
            self._all.append(
                _Case(len(self._all) + 1, entry.name + f"[{values}]" * bool(cell), entry, layout, index)
            )
            layout.task(Slot(True, 0, index))  # A faulty plan shows here, with its line.

    def identity(self, seen: Callable[[Plan], object]) -> Mapping[str, object]:
        plans = [(case.name, case.layout.task(Slot(True, 0, case.cell)).plan) for case in self._all]
        digest = hashlib.sha256(ascii(plans).encode()).hexdigest()
        return {"command": "suite", "cases or limits": digest, "working folder": os.getcwd()}

    def _task(self, case: _Case, measured: bool, repeat: int, free: str | None = None) -> Task:
        slot, layout = Slot(measured, repeat, case.cell), case.layout
        task = layout.task(slot, free if layout.devices else None)
        device = free
        if layout.device and not layout.devices and not self.slurm:
            device = as_text(task.plan.params[layout.device])
        parent = "trials" if measured else "warmups"
        folder = f"{parent}/{case.number:03}-{folder_name(case.name, 80)}-run{repeat + 1}"
        self._slots[folder] = case, slot
        note = replace(task.note, key=str(case.number), setting=case.name, device=device, host=self._node)
        return replace(task, folder=folder, note=note)

    def on_device(self, task: Task, device: str) -> Task:
        case, slot = self._slots[task.folder]
        return self._task(case, slot.measured, slot.repeat, device)

    def _tasks(self) -> Iterable[Task]:
        """Every case once, then every one again: a machine that drifts must not favour any."""
        for case in () if self.slurm else self._cases:
            yield from (self._task(case, False, number) for number in range(case.entry.warmup))
        for repeat in range(max(case.entry.repeat for case in self._cases)):
            for case in (case for case in self._cases if repeat < case.entry.repeat):
                task, count = self._task(case, True, repeat), case.entry.warmup if self.slurm else 0
                numbers = range(repeat * count, (repeat + 1) * count)  # A job may land on a cold node.
                yield replace(task, warmups=tuple(self._task(case, False, number) for number in numbers))

    def run_cases(self, engine: Engine) -> None:
        self.complete(engine, list(self._tasks()))
        self.complete_so_far = not any(
            trial.scheduler for case in self._cases for trial in case.trials.values()
        )
        if self._first and not self.slurm:
            self.environment = detail(self.environment, self._first)
        if self._baseline:
            new = [trial for case in self._cases for trial in case.trials.values()]
            self.comparison, notes = self._baseline.held_against(hidden(new))
            self.notes += notes

    def take(self, done: Done) -> None:
        task, _, run = done
        case, slot = self._slots[task.folder]
        if not slot.measured:
            return
        spread = case.layout.device if case.layout.devices else None
        case.trials[slot.repeat] = replace(
            done.row(),
            benchmark=case.name,
            params=stored_cell({name: value for name, value in task.plan.params.items() if name != spread}),
            repeat=slot.repeat,
        )
        if run.signature:
            case.faulty[task.folder] = run
        if done.judged and (
            not self._first or len(run.environment.libraries) > len(self.environment.libraries)
        ):
            self._first, self.environment = task.plan, run.environment

    def tried(self) -> Iterable[Tried]:
        for case in self._cases:
            trials = tuple(trial for _, trial in sorted(case.trials.items()))
            shown = next((trial for trial in trials if not trial.judged), trials[0] if trials else None)
            pending = len(trials) < case.entry.repeat and not (shown and not shown.judged)
            row = Case(
                name=case.name,
                outcome="pending" if pending or not shown else shown.outcome,
                summary=shown.summary if shown else "",
                params=shown.params if shown else {},
                tags=case.entry.tags,
                duration_s=sum(trial.duration_s for trial in trials),
                folder=shown.folder if shown else "",
                trials=trials,
            )
            yield Tried(row, case.faulty)

    def alone(self, case: str) -> Target:
        found = next(each for each in self._cases if each.name == case)
        target, device = found.layout.target, found.layout.device
        used = next((t.device for t in found.trials.values() if t.outcome != "passed"), None)
        where = {device: used} if device and used and found.layout.devices else {}
        return dataclasses.replace(target, given={**target.given, **found.layout.cells[found.cell], **where})


def _selected(cases: Sequence[_Case], only: Sequence[str], skip: Sequence[str]) -> list[_Case]:
    def words(case: _Case) -> tuple[str, ...]:
        return case.name, case.entry.name, *case.entry.tags

    def named(case: _Case, patterns: Sequence[str]) -> bool:
        return any(fits(pattern, word) for pattern in patterns for word in words(case))

    for pattern in (*only, *skip):
        if not any(named(case, [pattern]) for case in cases):
            known = dict.fromkeys(word for case in cases for word in words(case)[1:])
            raise StallscopeError(
                f'no case has the name or tag "{pattern}"', suggestion(pattern, known, "words")
            )
    if not (chosen := [case for case in cases if (not only or named(case, only)) and not named(case, skip)]):
        raise StallscopeError("--skip leaves no case to run")
    return chosen
