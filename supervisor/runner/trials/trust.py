"""Decides when the machine must prove that a kill has not broken it, and with which trial.

A fault that follows a kill is believed only once a trial that passed before passes again. Any pass shows
the machine sound, so a kill that is followed by one costs nothing.
"""

import math
from collections import Counter

from msgspec.structs import replace

from ...model.signature import Signature
from ...record.faults.signature import only_wrong_values, same_fault
from ...stats.fit import WHOLE_RUN, phase_seconds
from .task import Done, Task

_FALSE_ALARM = 0.001
_MOST_CHANCE = 0.4  # A trial that fails more often than this by itself proves nothing.


def sound(done: Done) -> bool:
    return done.run.outcome == "passed" or only_wrong_values(done.run.signature)


class Trust:
    """What is known of one device."""

    def __init__(self) -> None:
        self.killed: str | None = None  # what may have done the harm
        self._fault: Signature | None = None  # that it was killed for
        self._controls: dict[str, Task] = {}
        self._runs, self._faults = Counter[str](), Counter[str]()

    def believe(self, done: Done) -> None:
        task, note, run = done
        self._runs[task.note.key] += 1
        self._faults[task.note.key] += run.outcome != "passed"
        if run.stopped_for:
            self.killed, self._fault = task.folder, run.signature
        elif run.outcome == "passed" and task.may_control:
            self.killed, expected_s = None, phase_seconds(run)
            plan = replace(task.plan, limits=replace(task.plan.limits, expected_s=expected_s))
            again = replace(task.note, purpose="control", expected_s=expected_s, host=note.host)
            self._controls[task.note.key] = replace(task, plan=plan, note=again, warmup=False, warmups=())

    def control(self, done: Done) -> Task | None:
        """What must pass before this trial is believed: the cheapest that always has, or mostly has."""
        if not self.killed or sound(done):
            return None
        usable = [task for key, task in self._controls.items() if self._chance(key) < _MOST_CHANCE]
        return min(
            usable, key=lambda t: (self._faults[t.note.key] > 0, t.note.expected_s[WHOLE_RUN]), default=None
        )

    def tries(self, failed: Done) -> float:
        """So many failures of a control are not chance. The fault under study may strike a good case too."""
        now = failed.run.signature
        if self._fault and not (now and same_fault(now, self._fault)):
            return 2
        return max(3, math.log(_FALSE_ALARM, self._chance(failed.note.key)))

    def _chance(self, key: str) -> float:
        return (self._faults[key] + 0.5) / (self._runs[key] + 1)
