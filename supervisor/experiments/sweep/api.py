"""`sweep`: which combinations pass, and how fast are they?"""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Unpack

from msgspec.structs import replace

from ... import __version__
from ...model.base import Value, as_text
from ...model.environment import Environment
from ...model.errors import StallscopeError
from ...model.plan import Plan
from ...model.sweeps import Cell, SweepFault, SweepResult
from ...probes.machine.environment import detail
from ...record.hiding import hidden_values
from ...report.charts.stacks import telling_stack
from ...runner.options import Keywords
from ...runner.supervise import started_now
from ...runner.target import Source, Target
from ...runner.trials.batch import Batch
from ...runner.trials.engine import Engine
from ...runner.trials.task import Done, Task
from .layout import Layout, Values, stored_cell
from .strategy import Finished, Slot, schedule, summarise

_FRAMES = 12


def sweep(
    target: Source,
    params: Mapping[str, Value] | None = None,
    *,
    vary: Mapping[str, Values] | None = None,
    exclude: Sequence[Mapping[str, Values | Value]] = (),
    repeat: int = 1,
    warmup: int = 0,
    jobs: int | None = None,
    devices: Values = (),
    args: Sequence[str] = (),
    out: str | os.PathLike[str] | None = None,
    **options: Unpack[Keywords],
) -> SweepResult:
    """Run the product of the `vary` lists, or else the recipe's matrix.

    On Ctrl-C the partial result is saved and KeyboardInterrupt is raised. The same call with the same `out`
    resumes.
    """
    return Sweep(
        Target.of(target, params, args, **options),
        vary=vary or {},
        exclude=exclude,
        repeat=repeat,
        warmup=warmup,
        jobs=jobs,
        devices=devices,
    ).run(None if out is None else Path(out))


class Sweep(Batch[SweepResult]):
    def __init__(
        self,
        target: Target,
        *,
        vary: Mapping[str, Values],
        exclude: Sequence[Mapping[str, Values | Value]],
        repeat: int,
        warmup: int,
        jobs: int | None,
        devices: Values,
    ) -> None:
        slurm = target.slurm
        if repeat < 1 or warmup < 0 or (jobs is not None and jobs < 1):
            raise StallscopeError("repeat and jobs must be at least 1, and warmup at least 0")
        if slurm and devices:
            raise StallscopeError("Slurm picks the devices", hint="ask for them with --gpus, not --devices")
        self.slurm, self.jobs, self._repeat, self._warmup = slurm, jobs, repeat, warmup
        self.layout = layout = Layout(target, vary, exclude, devices, slurm.node_names() if slurm else ())
        if not layout.axes and repeat == 1:
            raise StallscopeError(
                "there is nothing to vary", hint="add --vary NAME=A,B, or a `matrix` to the recipe"
            )
        notes = [] if slurm else self._share_out()
        flags = layout.flags(bool(vary)) + (slurm.flags() if slurm else [])
        for name, value, default in (("repeat", repeat, 1), ("warmup", warmup, 0), ("jobs", jobs, None)):
            flags += [f"--{name}", str(value)] if value != default else []
        self.header = SweepResult(
            version=__version__,
            name=target.name,
            started_at=started_now(),
            reproduce=target.command_line("sweep", flags=flags),
            labels=target.options.labels,
            recipes=target.options.recipes,
            axes=hidden_values(layout.axes),
            repeat=repeat,
            running=True,
            planned=len(layout.cells) * repeat,
            cells=tuple(Cell(params=stored_cell(cell)) for cell in layout.cells),
            device=layout.device if layout.devices else None,
            notes=tuple(notes),
        )
        self.devices = [as_text(device) for device in layout.devices]
        self._done: dict[Slot, Finished] = {}
        self._slots: dict[str, Slot] = {}  # by folder
        self._first: tuple[Slot, Environment] | None = None  # The first trial stands for the sweep.
        if target.options.stdin:
            self.stall_after_s = self._task(Slot(True, 0, 0)).plan.limits.stall_after_s

    def _share_out(self) -> list[str]:
        """Settle how many trials run at once here: never two on one device."""
        layout = self.layout
        if (self.jobs or 1) == 1 or layout.devices or layout.device in layout.axes:
            return []
        if layout.device is None:
            return [
                f"Up to {self.jobs} trials shared the machine, and may have disturbed each other's timings."
            ]
        if layout.device not in layout.asked.given:
            layout.devices = layout.target.recipe.param(layout.device).choices
        if not layout.devices:
            raise StallscopeError(
                "--jobs runs one trial on each device, and only one device is known",
                hint=f"list them, as in --devices 0,1, or vary {layout.device}",
            )
        return []

    def identity(self, seen: Callable[[Plan], object]) -> Mapping[str, object]:
        return self.layout.identity(seen)

    def on_device(self, task: Task, device: str) -> Task:
        return self.layout.task(self._slots[task.folder], device)

    def work(self, engine: Engine) -> None:
        slots = schedule(len(self.layout.cells), self._repeat, 0 if self.slurm else self._warmup)
        try:
            self.complete(engine, [*map(self._job if self.slurm else self._task, slots)])
        finally:
            self.header = replace(self.header, running=False)
        if self._first and not self.slurm:  # The costly part has waited until nothing is being measured.
            slot, environment = self._first
            self._first = slot, detail(environment, self.layout.task(slot).plan)

    def _task(self, slot: Slot) -> Task:
        task = self.layout.task(slot)
        self._slots[task.folder] = slot
        return task

    def _job(self, slot: Slot) -> Task:
        """It may land on a cold node, so it has warm-ups of its own."""
        task, numbers = self._task(slot), range(slot.repeat * self._warmup, (slot.repeat + 1) * self._warmup)
        options = replace(task.options, details="always" if slot == (True, 0, 0) else "never")
        return replace(
            task, options=options, warmups=tuple(self._task(Slot(False, n, slot.cell)) for n in numbers)
        )

    def take(self, done: Done) -> None:
        task, note, run = done
        slot, fault = self._slots[task.folder], None
        if run.signature:
            stack = telling_stack(run)
            fault = SweepFault(
                signature=run.signature.text,
                outcome=run.outcome,
                summary=run.summary,
                cause=run.cause,
                frames=stack.frames[:_FRAMES] if stack else (),
                reproduce=task.reproduce,
            )
        cell = self.layout.cells[slot.cell]
        trial = replace(
            done.row(),
            params=stored_cell(cell | {n: v for n, v in task.plan.params.items() if n not in cell}),
            cell=slot.cell,
            repeat=slot.repeat,
            device=note.device if self.devices else None,
        )
        self._done[slot] = Finished(slot, trial, run.signature, fault)
        if slot.measured and done.judged and (not self._first or slot < self._first[0]):
            self._first = slot, run.environment

    def so_far(self) -> SweepResult:
        environment = self._first[1] if self._first else Environment()
        notes = (*filter(None, [self.stopped]), *self.header.notes)
        blank = replace(self.header, stopped=self.stopped, notes=notes, environment=environment)
        return summarise(blank, self._done.values(), by_node=bool(self.slurm and self.slurm.nodes))
