"""Takes a capture that has shown the fault, shrinks it, makes sure of it, and tries it elsewhere."""

import dataclasses

from ...model.captures import Capture
from ...model.searches import Elsewhere
from ...runner.trials.request import Attempt, Lab, NoMoreTrials
from . import words
from .assemble import Captured
from .elsewhere import Comparer
from .replays import Replayer
from .shrinking import Shrinker
from .suspect import Fault

_STEP_S, _ELSEWHERE_S = 10.0, 60.0  # at most, for an unproven hang in a step of shrinking, and elsewhere
_FOR_SHRINKING = 0.6  # of the budget that is left


class Refiner:
    """Its attributes are true at every moment, since the budget may end at any."""

    def __init__(
        self, lab: Lab, replayer: Replayer, whole: Captured, fault: Fault, patience_s: float
    ) -> None:
        self._lab, self._replayer, self._fault, self._patience_s = lab, replayer, fault, patience_s
        self._whole = self.best = whole
        self._unproven = fault.kind == "hang" and not fault.proven
        self._step_s = min(patience_s, _STEP_S) if self._unproven else patience_s
        self.held = True  # False: a second replay did not show the fault
        self.shrinking = ""  # what came of it
        self.out_of_budget = False
        self.compared = False  # everywhere, so that the evidence is complete
        self.evidence: list[Elsewhere] = []

    def refine(self, quick: bool) -> None:
        whole = self._whole
        small = whole if quick else self._shrunk()
        if self._unproven and not self._again(small):
            self.held = small.capture != whole.capture and self._again(whole)
            small = whole
        if quick or not self.held:
            return
        self.best, self.shrinking = small, words.shrunk(whole.capture, small.capture)
        limit_s = min(self._patience_s, _ELSEWHERE_S)
        comparer = Comparer(self._replayer, self._fault, limit_s, whole.capture.device)
        self._lab.status("trying it elsewhere")
        self.evidence += comparer.everywhere(small)
        # Zeros, or a missing option, can give a sound kernel a fault of its own.
        if small.capture != whole.capture and comparer.contradicts(whole, self.evidence):
            self.best, self.evidence = whole, []
            self.shrinking = (
                "Shrinking is undone: elsewhere the smaller one fares otherwise than the whole one."
            )
            self.evidence += comparer.everywhere(whole)
        self.compared = True

    def _shrunk(self) -> Captured:
        shrinker = Shrinker(self._whole.capture, self._try, self._step_s / (5 if self._unproven else 1))
        self._lab.status("shrinking")
        with self._lab.share(_FOR_SHRINKING):
            for done, step in enumerate(shrinker.steps):
                try:
                    with self._lab.share(1 if done == len(shrinker.steps) - 1 else 0.5):
                        step()
                except NoMoreTrials as stop:
                    if stop.ending != "budget":
                        raise
                    self.out_of_budget = True
        return dataclasses.replace(self._whole, capture=shrinker.best)

    def _try(self, capture: Capture, title: str) -> tuple[Attempt, float | None]:
        captured = dataclasses.replace(self._whole, capture=capture)
        fate = self._replayer.run(captured, title, self._step_s, self._fault)
        if self._fault.proven and fate.fault and not fate.fault.proven:
            fate.attempt.judgement = "different"
        return fate.attempt, fate.seconds

    def _again(self, captured: Captured) -> bool:
        """With all the time, and with nothing left for the driver to compile."""
        return self._replayer.run(captured, "to be sure", self._patience_s, self._fault).shows(self._fault)
