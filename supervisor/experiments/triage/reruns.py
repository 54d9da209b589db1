"""Runs a fault again for evidence: its stack, a driver's trace, a checker's word, a control of the device."""

from collections.abc import Callable

from msgspec.structs import replace

from ...diagnosis.calls.words import CALL_FINDINGS
from ...model.searches import Purpose, Step
from ...model.signature import Signature
from ...record.faults.signature import is_hang
from ...runner.trials.request import Attempt, Lab, Request
from .. import patience
from . import words
from .subject import Subject

_OUTPUT_LINES = 60


class Reruns:
    """`first` showed the fault in full. `run` repeats a request if its pass may be luck."""

    def __init__(
        self, lab: Lab, subject: Subject, first: Attempt, fault: Signature, run: Callable[[Request], Attempt]
    ) -> None:
        self._lab, self._subject, self._first, self._fault, self._run = lab, subject, first, fault, run
        self.with_stack: Attempt | None = None
        self.with_calls: Attempt | None = None

    def crash(self, case: Request, of_tests: bool) -> Step | None:
        fault = self._fault
        traps = "crash" in self._subject.reruns or (of_tests and fault.outcome == "failed")
        if is_hang(fault) or not (traps or fault.outcome == "crashed"):
            return None
        attempt = self._again(case, "crash")
        if attempt.run.crash and attempt.run.crash.stacks:
            self.with_stack, attempt.judgement = attempt, "reproduced"
            text = f"With crash catching, it stopped in {words.place(attempt.run.crash.stacks[0])}."
        else:
            text = f"With crash catching it {words.fate(attempt, fault)}, and left no stack."
        return Step("crash", text, attempt.folder)

    def calls(self, case: Request) -> Step | None:
        """A program that only the preloaded recorder can see into gets one run with it."""
        run = self._first.run
        if not self._subject.needs_preload(self._first):
            return None
        attempt = self._again(case, "calls", run.duration_s if run.outcome == "timeout" else None)
        seen = attempt.run
        if not seen.calls:
            return Step("calls", "With every compute call recorded, it made none.", attempt.folder)
        if attempt.judge(self._fault) == "reproduced":
            self.with_calls = attempt
        found = (finding.text for finding in seen.findings if finding.kind in CALL_FINDINGS)
        return Step(
            "calls", " ".join(("With every compute call recorded:", seen.summary, *found)), attempt.folder
        )

    def verbose(self, case: Request, purpose: Purpose) -> Step | None:
        """With the debug variables, or under the checker."""
        if purpose not in self._subject.reruns:
            return None
        attempt = self._again(case, purpose, self._limit_s(purpose))
        found = [
            one.text for one in attempt.run.failures if one.kind == "failure-output" and purpose == "checker"
        ]
        nothing = "" if purpose == "debug" or found else ", and the checker reported nothing"
        text = f"{words.RERUNS[purpose].capitalize()}, it {words.fate(attempt, self._fault)}{nothing}."
        output = "\n".join(line[:400] for line in self._lab.output(attempt)[-_OUTPUT_LINES:])
        return Step(purpose, " ".join((text, *found[:1])), attempt.folder, output)

    def device(self) -> Step | None:
        if not (request := self._subject.device_control(self._first)):
            return None
        self._lab.status("checking the device with our own kernels")
        attempt = self._lab.run(request)
        attempt.judgement = "passed" if attempt.run.outcome == "passed" else "different"
        lines = self._lab.output(attempt)
        return Step("device", words.device(attempt, lines), attempt.folder, "\n".join(lines[-_OUTPUT_LINES:]))

    def _again(self, case: Request, purpose: Purpose, limit_s: float | None = None) -> Attempt:
        self._lab.status(words.RERUNS[purpose])
        return self._run(replace(case, purpose=purpose, expected_s={}, limit_s=limit_s))

    def _limit_s(self, purpose: Purpose) -> float | None:
        """What it prints on the way is the evidence: there is no need to sit out an endless run again."""
        run, slowed = self._first.run, 2 if purpose == "debug" else 5
        stuck_s = patience.stuck_after_s(run) if purpose == "debug" else None
        short_s = patience.hurry(Request(), self._first, stuck_s and slowed * stuck_s).limit_s
        return short_s or (run.duration_s * slowed if run.outcome == "timeout" else None)
