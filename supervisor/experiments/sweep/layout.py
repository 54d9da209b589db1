"""Turns what the user asked to vary into checked combinations, and each of those into a task."""

import dataclasses
import hashlib
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from ...model.base import Value, as_text, label
from ...model.errors import StallscopeError
from ...model.plan import Plan
from ...model.sweeps import NODE
from ...recipe.bare import bare
from ...record.hiding import hidden_values
from ...record.store import folder_name
from ...runner.target import Target
from ...runner.trials.task import Note, Task
from ...runner.varying import varied
from ...text.secrets.known import KNOWN
from .strategy import Params, Slot, combinations, matches

Values = str | Sequence[Value]
"""A list, or text as on the command line: `a,b,c`, with `\\,` for a comma within a value."""

_MOST_CELLS = 100_000


def _listed(values: Values | Value) -> list[Value]:
    if isinstance(values, str):
        return [item.strip().replace("\\,", ",") for item in re.split(r"(?<!\\),", values)]
    return list(values) if isinstance(values, Sequence) else [values]


def stored_cell(cell: Params) -> Params:
    """Trials are matched to cells after they have been stored, so both are hidden from the start."""
    return hidden_values(cell)


class Layout:
    def __init__(
        self,
        target: Target,
        vary: Mapping[str, Values],
        exclude: Sequence[Mapping[str, Values | Value]],
        devices: Values,
        nodes: Sequence[str],
    ) -> None:
        self.asked = target
        self.target = target = _declaring(target, vary, devices)
        recipe = target.recipe
        for name, values in vary.items():
            recipe = recipe.among(name, self._values(name, values))
        self.target = target = dataclasses.replace(target, recipe=recipe)
        self.device = recipe.device or ("device" if "device" in recipe.params else None)
        if both := [name for name in vary if name in self.asked.given]:
            raise StallscopeError(f'"{both[0]}" is both set and varied', hint="drop its -p or its --vary")
        matrix = {name: values for name, values in recipe.matrix.items() if name not in target.given}
        self.axes = {name: self._values(name, values) for name, values in (vary or matrix).items()}
        KNOWN.learn_alternatives(self.axes)
        self.exclusions = [{n: self._values(n, _listed(v)) for n, v in each.items()} for each in exclude]
        self.devices = self._devices(devices)
        if nodes:
            if NODE in recipe.params:
                raise StallscopeError(f'--nodes adds an axis "{NODE}", but {target.name} has that parameter')
            self.axes[NODE] = tuple(nodes)
        self._nodes = bool(nodes)
        if (size := math.prod(map(len, self.axes.values()))) > _MOST_CELLS:
            raise StallscopeError(f"that is {size:,} combinations", hint="vary fewer things at a time")
        full = [(cell, target.params(self._changed(cell))) for cell in combinations(self.axes)]
        for each in self.exclusions:
            if not any(matches(params, each) for _, params in full):
                raise StallscopeError(f"the exclusion {self._spelt(each)} matches no combination")
        self.cells = [cell for cell, params in full if not self._excluded(params)]
        if not self.cells:
            raise StallscopeError("every combination is excluded")

    def _values(self, name: str, values: Values) -> tuple[Value, ...]:
        param = self.target.recipe.param(name)
        listed = _listed(values) if values else param.choices
        parsed = [
            param.parse(value) for value in listed if value != "" or param.is_list or param.default == ""
        ]
        if not parsed:
            raise StallscopeError(f'no values are given for "{name}"', hint=f"write {name}=A,B")
        return tuple({as_text(value): value for value in parsed}.values())

    def _devices(self, devices: Values) -> tuple[Value, ...]:
        """The devices that trials are spread over, where the device is not itself an axis."""
        if not devices:
            return ()
        if self.device is None:
            raise StallscopeError(
                f"{self.target.name} has no parameter that picks a device",
                hint="name it under `device` in the recipe, or write {{device}} in a command",
            )
        if self.device in self.axes or self.device in self.asked.given:
            raise StallscopeError(f'--devices sets "{self.device}", which is already set or varied')
        return self._values(self.device, devices)

    def _changed(self, cell: Params) -> Params:
        return {name: value for name, value in cell.items() if not (self._nodes and name == NODE)}

    def _excluded(self, params: Params) -> bool:
        return self.target.recipe.excludes(params) or any(matches(params, each) for each in self.exclusions)

    def identity(self, seen: Callable[[Plan], object]) -> dict[str, object]:
        """What must not change if trials are to be resumed. A faulty plan shows here, before any has run."""
        plans = hashlib.sha256()
        for cell in self.cells:
            plan = self.target.plan(self._changed(cell))
            plans.update(ascii([cell, seen(plan), plan.cwd or os.getcwd()]).encode())
        return {"command": "sweep", "recipe, values, limits or working folder": plans.hexdigest()}

    def folder(self, slot: Slot) -> str:
        cell = folder_name(label(stored_cell(self.cells[slot.cell])), 80)
        parts = [f"{slot.cell + 1:03}", cell, f"run{slot.repeat + 1}"]
        return f"{'trials' if slot.measured else 'warmups'}/{'-'.join(filter(None, parts))}"

    def task(self, slot: Slot, device: str | None = None) -> Task:
        cell = self.cells[slot.cell]
        changed = self._changed(cell) | ({self.device: device} if self.device and device is not None else {})
        device = as_text(cell[self.device]) if self.device in cell else device
        host = as_text(cell[NODE]) if self._nodes else ""
        return Task(
            folder=self.folder(slot),
            plan=self.target.plan(changed),
            reproduce=self.target.command_line("run", changed),
            note=Note(key=str(slot.cell), setting=label(stored_cell(cell)), device=device, host=host),
            options=replace(self.target.options, details="never", stdin=False),
            warmup=not slot.measured,
        )

    def _spelt(self, lists: Mapping[str, Sequence[Value]]) -> str:
        """`opt=1,2,driver=a`"""
        texts = {name: [self.target.recipe.spell(name, v) for v in values] for name, values in lists.items()}
        return ",".join(f"{name}=" + ",".join(t.replace(",", "\\,") for t in texts[name]) for name in texts)

    def flags(self, with_axes: bool) -> list[str]:
        """The options that lay this sweep out again."""
        axes = [name for name in self.axes if with_axes and not (self._nodes and name == NODE)]
        words = [word for name in axes for word in ("--vary", self._spelt({name: self.axes[name]}))]
        words += [word for each in self.exclusions for word in ("--exclude", self._spelt(each))]
        if self.device and self.devices:
            words += ["--devices", self._spelt({self.device: self.devices}).partition("=")[2]]
        return words


def _declaring(target: Target, vary: Mapping[str, Values], devices: Values) -> Target:
    """With a bare command, varying a parameter declares it."""
    if isinstance(target.source, str):
        return target
    firsts = {name: _listed(values)[0] for name, values in {"device": devices, **vary}.items() if values}
    declared = dataclasses.replace(target, recipe=bare(target.source, {**firsts, **target.given}))
    for name in firsts:
        varied(declared, name)
    return declared
