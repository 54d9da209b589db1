"""Decides when a sweep must prove that a kill has not broken the machine, and with which combination."""

import math
from typing import NamedTuple

from ...model.sweeps import SweepTrial

_FALSE_ALARM = 0.001


class Control(NamedTuple):
    cell: int
    tries: int  # so many failures in a row are not chance
    killed: str  # the folder of the trial that may have done the harm


class Trust:
    """What is known of one device. Any trial that passes shows it sound, so most kills cost no control."""

    def __init__(self) -> None:
        self._killed: str | None = None
        self._passes: dict[int, list[float]] = {}  # each cell's durations
        self._spoiled: set[int] = set()

    def believe(self, trial: SweepTrial) -> None:
        if trial.outcome == "passed":
            self._killed = None
            self._passes.setdefault(trial.cell, []).append(trial.duration_s)
            return
        self._spoiled.add(trial.cell)
        if trial.outcome in ("hung", "timeout"):
            self._killed = trial.folder

    def control(self, trial: SweepTrial) -> Control | None:
        """What must pass before this trial is believed: the cheapest combination that always has."""
        good = [(min(times), cell) for cell, times in self._passes.items() if cell not in self._spoiled]
        if trial.outcome == "passed" or self._killed is None or not good:
            return None
        _, cell = min(good)
        chance = 0.5 / (len(self._passes[cell]) + 1)
        return Control(cell, max(3, math.ceil(math.log(_FALSE_ALARM, chance))), self._killed)
