"""Runs the reproducer on the other devices, without optimisation, and under Oclgrind."""

import dataclasses
import math
import shutil
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

from ...model.captures import CapturedDevice
from ...model.searches import Elsewhere
from ...text.units import format_duration
from . import words
from .assemble import Captured
from .blame import oclgrind_error
from .outputs import compared
from .replays import Fate, Replayer
from .shrinking import unoptimised
from .suspect import Fault

_FEW_ITEMS = 1024  # that a CPU runs about as soon as a GPU would


class Comparer:
    def __init__(
        self, replayer: Replayer, fault: Fault | None, patience_s: float, own: CapturedDevice
    ) -> None:
        self._replayer, self._fault, self._patience_s, self._own = replayer, fault, patience_s, own

    @cached_property
    def _devices(self) -> list[CapturedDevice]:
        return self._replayer.other_devices()

    def contradicts(self, whole: Captured, evidence: Sequence[Elsewhere]) -> bool:
        """Whether the whole capture fares otherwise, anywhere, than the shrunk one did."""
        outcomes = {row.where: row.outcome for row in evidence}
        for device in self._devices if outcomes else ():
            shrunk = outcomes.get(words.device(device))
            if shrunk not in ("same", "finished"):
                continue
            fate = self._on(device, whole, "unshrunk ")
            # The whole one may be merely slow there.
            faulty = fate.fault is not None and (fate.fault.proven or fate.fault.kind != "hang")
            if faulty if shrunk == "finished" else fate.seconds is not None:
                return True
        return (
            outcomes.get("Oclgrind") == "errors" and self._checked(whole, "unshrunk ").outcome == "finished"
        )

    def _on(self, device: CapturedDevice, captured: Captured, title: str = "") -> Fate:
        setting = f"{title}on {words.device(device)}"
        return self._replayer.run(captured, setting, self._patience_s, self._fault, device.label)

    def everywhere(self, captured: Captured) -> Iterator[Elsewhere]:
        if _binary(captured):
            return
        for device in self._devices:
            where, fate = words.device(device), self._on(device, captured)
            slower = device.is_cpu and not self._own.is_cpu and _items(captured) > _FEW_ITEMS
            yield self._row("device", where, f"On {where}", captured, fate, slower)
        if "-cl-opt-disable" not in captured.capture.options:
            plain = dataclasses.replace(captured, capture=unoptimised(captured.capture))
            fate = self._replayer.run(plain, "without optimisation", self._patience_s, self._fault)
            yield self._row(
                "unoptimised", "-cl-opt-disable", "Without optimisation", plain, fate, slower=False
            )
        if captured.capture.launches and shutil.which("oclgrind"):
            yield self._checked(captured)

    def _checked(self, captured: Captured, title: str = "") -> Elsewhere:
        # It never gets past an endless loop, and reports what comes before that at once.
        limit_s = (
            30.0
            if self._fault and self._fault.kind != "hang"
            else 1.5
            if _items(captured) <= _FEW_ITEMS
            else 10.0
        )
        wrapper = ("oclgrind", "--max-errors", "5")
        fate = self._replayer.run(captured, f"{title}under Oclgrind", limit_s, None, "Oclgrind", wrapper)
        row = Elsewhere("oclgrind", "Oclgrind", "unclear", "", fate.attempt.folder)
        if error := oclgrind_error(fate.lines):
            return Elsewhere(row.what, row.where, "errors", f"Oclgrind reports: {error}.", row.folder)
        if fate.seconds is not None:
            return Elsewhere(
                row.what, row.where, "finished", "Under Oclgrind it finishes, with no error.", row.folder
            )
        text = f"Oclgrind could not run it: {fate.trouble}."
        if fate.fault and fate.fault.kind == "hang":
            text = f"Oclgrind reported no error in the {format_duration(fate.fault.age_s)} that it was given."
        return Elsewhere(row.what, row.where, "unclear", text, row.folder)

    def _row(
        self,
        what: Literal["device", "unoptimised"],
        where: str,
        lead: str,
        captured: Captured,
        fate: Fate,
        slower: bool,
    ) -> Elsewhere:
        folder = fate.attempt.folder
        if fate.seconds is not None:
            text = f"{lead} it finishes in {format_duration(fate.seconds)}"
            if not self._fault and captured.capture.launches[-1].outputs:
                text += f", and its outputs {compared(captured, fate.folder)[1]}"
            return Elsewhere(what, where, "finished", f"{text}.", folder)
        if not (there := fate.fault):
            return Elsewhere(what, where, "unclear", f"{lead} it could not be run: {fate.trouble}.", folder)
        text = f"{lead} it {words.does(there)}"
        if (
            there.kind == "hang"
            and not there.proven
            and (slower or (there.compiling and captured.capture.launches))
        ):
            return Elsewhere(what, where, "unclear", f"{text}, where it may be merely slow.", folder)
        # What crashes a CPU makes a GPU's wait fail.
        same = self._fault is not None and (there.kind == "hang") == (self._fault.kind == "hang")
        return Elsewhere(what, where, "same" if same else "unclear", f"{text}.", folder)


def _binary(captured: Captured) -> bool:
    return any(unit.form == "binary" for program in captured.capture.programs for unit in program.units)


def _items(captured: Captured) -> int:
    return sum(math.prod(launch.global_size) for launch in captured.capture.launches)
