"""Runs every combination, on this machine or through Slurm, and saves each trial as it ends."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import Unpack

from msgspec.structs import replace

from ... import __version__
from ...model.base import Value
from ...model.errors import RecordError, StallscopeError
from ...model.run import RunResult
from ...model.sweeps import Cell, SweepResult, SweepTrial
from ...probes.machine.environment import detail
from ...record import store
from ...record.hiding import hidden, hidden_values
from ...runner.options import Keywords
from ...runner.publish import publish
from ...runner.supervise import started_now
from ...runner.target import Source, Target
from ...runner.trials.resume import Resumable
from ...runner.trials.saved import run_if_kept, survivors
from ...runner.trials.stdin import Input, our_stdin
from ...text.units import counted
from .. import sweep_trial
from ..slurm import Slurm
from ..slurm_cluster import Cluster
from ..slurm_job import Work
from ..sweep_local import run_here
from .layout import Layout, Values, stored_cell
from .strategy import Finished, Slot, schedule, summarise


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
    slurm: Slurm | None = None,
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
        slurm=slurm,
    ).run(None if out is None else Path(out))


class SweepWatcher:
    """Hears how a sweep is going."""

    def notice(self, text: str) -> None: ...

    def started(self, cell: Mapping[str, Value], measured: bool) -> None: ...

    def ended(self, trial: SweepTrial, measured: bool, done: int) -> None: ...


class Sweep:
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
        slurm: Slurm | None,
    ) -> None:
        if repeat < 1 or warmup < 0 or (jobs is not None and jobs < 1):
            raise StallscopeError("repeat and jobs must be at least 1, and warmup at least 0")
        if slurm and devices:
            raise StallscopeError("Slurm picks the devices", hint="ask for them with --gpus, not --devices")
        self._slurm, self._jobs, self._repeat, self._warmup = slurm, jobs, repeat, warmup
        self.layout = layout = Layout(target, vary, exclude, devices, slurm.node_names() if slurm else ())
        if not layout.axes and repeat == 1:
            raise StallscopeError(
                "there is nothing to vary", hint="add --vary NAME=A,B, or a `matrix` to the recipe"
            )
        notes = [] if slurm else self._share_out()
        flags = layout.flags(bool(vary)) + (slurm.flags() if slurm else [])
        for name, value, default in (("repeat", repeat, 1), ("warmup", warmup, 0), ("jobs", jobs, None)):
            flags += [f"--{name}", str(value)] if value != default else []
        self.folder: Path | None = None
        self.result = self._blank = SweepResult(
            version=__version__,
            name=target.name,
            started_at=started_now(),
            reproduce=target.command_line("sweep", flags=flags),
            axes=hidden_values(layout.axes),
            repeat=repeat,
            planned=len(layout.cells) * repeat,
            cells=tuple(Cell(params=stored_cell(cell)) for cell in layout.cells),
            device=layout.device if layout.devices else None,
            notes=tuple(notes),
        )
        self._done: dict[Slot, Finished] = {}

    def _share_out(self) -> list[str]:
        """Settle how many trials run at once here: never two on one device."""
        layout = self.layout
        if (self._jobs or 1) == 1 or layout.devices or layout.device in layout.axes:
            return []
        if layout.device is None:
            return [
                f"Up to {self._jobs} trials shared the machine, and may have disturbed each other's timings."
            ]
        if layout.device not in layout.asked.given:
            layout.devices = layout.target.recipe.param(layout.device).choices
        if not layout.devices:
            raise StallscopeError(
                "--jobs runs one trial on each device, and only one device is known",
                hint=f"list them, as in --devices 0,1, or vary {layout.device}",
            )
        return []

    def run(self, out: Path | None, listener: SweepWatcher | None = None, stdin: bool = False) -> SweepResult:
        listener = listener or SweepWatcher()
        limits = self.layout.task(self._slots()[0]).plan.limits
        given = our_stdin(limits.stall_after_s, listener.notice) if stdin else Input()
        self._blank = replace(self._blank, reproduce=self._blank.reproduce + given.redirection)
        with Resumable.open(out, self._blank.name, self.layout.identity(), given) as place:
            self.folder = root = place.folder
            cluster = Cluster(root, self._slurm, self._jobs, listener.notice) if self._slurm else None
            try:
                if cluster:
                    cluster.await_earlier()
                left = self._resume(root, listener)
                published = self._publish(place)
                entries = self._on(cluster, place, left) if cluster else self._here(place, left, listener)
                with contextlib.closing(entries):
                    done = self._blank.planned - sum(slot.measured for slot in left)
                    for entry in entries:
                        self._done[entry.slot] = entry
                        done += entry.slot.measured
                        listener.ended(entry.trial, entry.slot.measured, done)
                        if entry.trial.judged and (run := run_if_kept(root / entry.trial.folder)):
                            if cluster:
                                place.watch(run, self.layout.task(entry.slot).plan)
                            else:
                                _check_survivors(run, root)
                        if time.monotonic() > published:
                            published = self._publish(place)
                self._describe_machine(root, detailed=not cluster)
            except BaseException as error:
                if isinstance(error, StallscopeError):
                    why = error.message[0].upper() + error.message[1:].removesuffix(".") + "."
                    self._blank = replace(self._blank, notes=(why, *self._blank.notes))
                if cluster:
                    cluster.cancel()
                self._collect(root)
                raise
            finally:
                place.conclude(self._summarise(root))
        return store.located(root, self.result)

    def _slots(self) -> list[Slot]:
        return schedule(len(self.layout.cells), self._repeat, self._warmup)

    def _collect(self, root: Path) -> None:
        """Take in the trials that have ended without our hearing of it."""
        for slot in self._slots():
            entry = None if slot in self._done else sweep_trial.load(root, self.layout.folder(slot))
            if entry and entry.trial.judged:
                self._done[slot] = entry

    def _resume(self, root: Path, listener: SweepWatcher) -> list[Slot]:
        """The runs still to make. What is left is warmed up again, since the caches may have gone cold."""
        self._collect(root)
        slots = self._slots()
        left = [slot for slot in slots if slot.measured and slot not in self._done]
        if done := self._blank.planned - len(left):
            listener.notice(f"resuming: {counted(done, 'trial')} already done, {len(left):,} to go")
        with contextlib.suppress(RecordError):
            if isinstance(old := store.load(root), SweepResult):
                self._blank = replace(self._blank, started_at=old.started_at, environment=old.environment)
        cells = {slot.cell for slot in left}
        return [slot for slot in slots if not slot.measured and slot.cell in cells] + left

    def _publish(self, place: Resumable) -> float:
        """Write the report so far. Returns when it is next worth doing: it must not crowd the trials."""
        began = time.monotonic()
        publish(place.still_ours(), self._summarise(place.folder))
        return time.monotonic() + max(2, 50 * (time.monotonic() - began))

    def _summarise(self, root: Path) -> SweepResult:
        self._describe_machine(root, detailed=False)
        self.result = hidden(
            summarise(self._blank, self._done.values(), by_node=bool(self._slurm and self._slurm.nodes))
        )
        return self.result

    def _describe_machine(self, root: Path, detailed: bool) -> None:
        """The first trial stands for the sweep. The costly part waits until nothing is being measured."""
        environment = self._blank.environment
        ran = (slot for slot, entry in self._done.items() if slot.measured and entry.trial.judged)
        first = min(ran, default=None)
        if first is None or environment.detailed:
            return
        if run := run_if_kept(root / self.layout.folder(first)):
            environment = (
                detail(run.environment, self.layout.task(first).plan) if detailed else run.environment
            )
        self._blank = replace(self._blank, environment=environment)

    def _on(
        self, cluster: Cluster, place: Resumable, left: Sequence[Slot]
    ) -> Generator[Finished, None, None]:
        """A job may land on a cold node, so each has warm-ups of its own."""
        work, stdin = [], place.stdin.shared()
        for slot in filter(lambda slot: slot.measured, left):
            numbers = range(slot.repeat * self._warmup, (slot.repeat + 1) * self._warmup)
            task = sweep_trial.reading(self.layout.task(slot), stdin)
            task = dataclasses.replace(task, details=(slot.repeat, slot.cell) == (0, 0))
            work.append(
                Work(
                    [
                        sweep_trial.reading(self.layout.task(Slot(False, n, slot.cell)), stdin)
                        for n in numbers
                    ],
                    task,
                )
            )
        yield from cluster.run(work)

    def _here(
        self, place: Resumable, left: Sequence[Slot], listener: SweepWatcher
    ) -> Generator[Finished, None, None]:
        layout = self.layout
        jobs = self._jobs or len(layout.devices) or 1

        def starting(slot: Slot) -> None:
            listener.started(self._blank.cells[slot.cell].params, slot.measured)
            place.still_ours()

        return run_here(place, layout, left, list(self._done.values()), jobs, starting)


def _check_survivors(run: RunResult, root: Path) -> None:
    if left := survivors(run):
        raise StallscopeError(
            f"the sweep has stopped, since later trials could not be trusted: {left}",
            hint=f"end it as root, or reset the device; the same command with --out {root} then resumes",
        )
