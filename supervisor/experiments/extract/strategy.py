"""Finds the launch, captures it, and proves that a replay shows the fault. refining.py goes on from there."""

import dataclasses
import errno
import shlex
import shutil
from dataclasses import dataclass

from msgspec.structs import replace

from ...model.errors import RecordError, StallscopeError
from ...model.searches import Elsewhere, Ending, ExtractAnswer, ExtractResult, Step
from ...record.hiding import hidden, hidden_values
from ...runner.trials.lab import Trials
from ...runner.trials.request import Attempt, NoMoreTrials, Request
from ...text.units import format_duration
from . import words
from .assemble import Captured, NotCovered
from .blame import blame
from .capturing import Capturer
from .elsewhere import Comparer
from .folder import REPRODUCER, scratch_in, write_reproducer
from .outputs import compared
from .refining import Refiner
from .replays import Replayer
from .shrinking import work
from .suspect import Fault, NoReproducer, find

MOST_BYTES = 1 << 30
_LEAST_S, _FOR_PROOF_S = 3.0, 30.0  # that a replay is given


class NoRoom(RecordError):
    pass


@dataclass(frozen=True)
class Wishes:
    kernel: str | None = None
    launch: int | None = None
    most_bytes: int = MOST_BYTES
    quick: bool = False  # neither shrink it nor try it elsewhere


class Extraction:
    def __init__(self, trials: Trials, wishes: Wishes, first: Attempt | None = None) -> None:
        self._trials, self._wishes, self.example = trials, wishes, first
        self._result = ExtractResult()
        self._steps: list[Step] = []
        self._whole: Captured | None = None
        self._best: Captured | None = None
        self._replayer: Replayer | None = None
        self._fault: Fault | None = None  # as the replay showed it
        self._evidence: list[Elsewhere] = []
        self._compared = False
        self._finished = False  # a launch that was picked by hand, in its replay
        self._ending: Ending = "finished"

    def smallest_failure(self) -> None:
        """The reproducer is no trial's command."""

    def search(self) -> ExtractResult:
        self._scratch = scratch_in(self._trials.place.folder)
        try:
            self._pursue()
            result = self._concluded()
        except (OSError, StallscopeError) as error:
            shutil.rmtree(self._scratch, ignore_errors=True)
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise NoRoom(
                    "the disk has no room for the capture", "free some, or lower --max-size"
                ) from error
            raise
        if self._ending != "finished" and any(self._scratch.iterdir()):
            kept = f"{self._scratch} keeps the captured source and data, for resuming."
            return replace(result, notes=(*result.notes, kept))
        shutil.rmtree(self._scratch, ignore_errors=True)
        return result

    def _pursue(self) -> None:
        try:
            if self._wishes.kernel or self._wishes.launch:
                self._by_hand()
            else:
                self._from_the_fault()
        except NoMoreTrials as stop:
            self._ending = stop.ending
        except NotCovered as why:
            if not self._best:  # Otherwise it is about the launches before one that was sound by itself.
                self._say("not-covered", f"There is no reproducer for this launch or build: {why}.")
        except NoReproducer as why:
            self._result = replace(self._result, notes=why.notes, kernel=why.kernel)
            self._say(why.answer, why.summary)
            self._best = self._best if why.answer == "not-isolated" else None

    def _say(self, answer: ExtractAnswer, summary: str) -> None:
        self._result = replace(self._result, answer=answer, summary=summary)

    def _step(self, name: str, text: str, attempt: Attempt | None = None) -> None:
        self._steps.append(Step(name, text, attempt.folder if attempt else None))

    def _from_the_fault(self) -> None:
        if not self.example:
            self._trials.status("looking for the fault")
            plan = self._trials.target.plan()
            watched = None if plan.calls == "on" else replace(plan, calls="on")
            self.example = self._trials.run(Request(plan=watched, setting="as given", may_control=False))
            self.example.judge(None)
        first = self.example
        self._result = replace(self._result, signature=first.signature)
        self.example = first if first.signature else None
        suspect, fault = find(self._trials.stored(first))
        self._step("run", first.run.summary, first)
        capturer = Capturer(self._trials, self._scratch, self._wishes.most_bytes, first)
        for captured in capturer.candidates(suspect, fault):
            if self._settled_by(captured, fault):
                return

    def _settled_by(self, captured: Captured, fault: Fault) -> bool:
        capture, patience_s = captured.capture, self._patience_s(fault)
        if not (replayer := self._opened(captured)):
            return True
        what, how = words.subject(capture), f"{words.company(capture)}, in {words.program(replayer.language)}"
        self._trials.status("replaying")
        fault = dataclasses.replace(fault, compiling=fault.compiling or not capture.launches)
        fate = replayer.run(captured, words.company(capture), patience_s, fault)
        if fate.fault and fate.shows(fault):
            self._step("replay", f"{_capital(what)} {words.does(fate.fault)} {how}.", fate.attempt)
            self._refine(
                replayer, captured, dataclasses.replace(fate.fault, compiling=fault.compiling), patience_s
            )
            return True
        if fate.seconds is not None:
            went = f"finishes in {format_duration(fate.seconds)}"
        else:
            went = words.does(fate.fault) if fate.fault else f"could not be run ({fate.trouble})"
        self._step("replay", f"{_capital(what)} {went} {how}.", fate.attempt)
        if fault.cut_short and fate.seconds is not None and fault.age_s < 1 + 2 * fate.seconds:
            self._say(
                "not-isolated",
                f"Not reproduced: {what} had run for only {format_duration(fault.age_s)} at the time limit, "
                f"and {went} by itself. The program may be merely slow.",
            )
            return True
        self._not_isolated(f"{what} {went} {how}")
        return False

    def _opened(self, captured: Captured) -> Replayer | None:
        self._whole = self._best = captured
        self._say("captured", f"Captured {words.subject(captured.capture)}, but it has not been replayed.")
        if not self._replayer:
            self._replayer = Replayer(self._trials, self._scratch, captured)
            self._replayer.open()
        if not self._replayer.can_build(captured):
            self._step(
                "replay", "Neither the C program nor pyopencl could run a kernel on the application's device."
            )
            return None
        return self._replayer

    def _patience_s(self, fault: Fault) -> float:
        """As long as the application waited, and long enough for proof if there was some."""
        waited_s = min(fault.age_s, self._trials.budget_s / 8)
        if fault.kind != "hang":
            return 10 * waited_s + 60
        return max(waited_s, _FOR_PROOF_S if fault.proven else _LEAST_S)

    def _by_hand(self) -> None:
        capturer = Capturer(self._trials, self._scratch, self._wishes.most_bytes, None)
        captured, fault, took_s = capturer.by_hand(self._wishes.kernel or "", self._wishes.launch or 1)
        if fault:
            self.example = capturer.last
            self._result = replace(self._result, signature=self.example and self.example.signature)
            self._settled_by(captured, fault)
            return
        if not (replayer := self._opened(captured)):
            return
        what, patience_s = words.subject(captured.capture), 10 * took_s + 30
        fate = replayer.run(captured, "by itself", patience_s, None)
        if fate.seconds is None:
            went = words.does(fate.fault) if fate.fault else f"could not be run: {fate.trouble}"
            self._say(
                "not-isolated", f"Captured {what}, which finished in the application. Its replay {went}."
            )
            return
        self._finished = True
        match, text = compared(captured, fate.folder) if captured.capture.launches[-1].outputs else (None, "")
        summary = (
            f"Captured {what}. In {words.program(replayer.language)} it takes {format_duration(fate.seconds)}"
        )
        self._say("captured", summary + (f", and its outputs {text}." if match else "."))
        self._result = replace(self._result, outputs=match)
        if not self._wishes.quick:
            comparer = Comparer(replayer, None, min(patience_s, 120), captured.capture.device)
            self._trials.status("trying it elsewhere")
            self._evidence += comparer.everywhere(captured)

    def _refine(self, replayer: Replayer, whole: Captured, fault: Fault, patience_s: float) -> None:
        self._fault, refiner = fault, Refiner(self._trials, replayer, whole, fault, patience_s)
        try:
            refiner.refine(self._wishes.quick)
        finally:
            self._best, self._evidence = refiner.best, refiner.evidence
            self._ending = "budget" if refiner.out_of_budget else self._ending
            if refiner.shrinking:
                self._step("shrink", refiner.shrinking)
        self._compared = refiner.compared
        if not refiner.held:
            self._fault = None
            self._not_isolated(f"{words.subject(whole.capture)} showed it in one replay, but not in the next")

    def _not_isolated(self, why: str) -> None:
        self._say("not-isolated", f"The fault could not be isolated: {why}.")

    def _concluded(self) -> ExtractResult:
        result = replace(self._result, ending=self._ending, steps=tuple(self._steps), exit_status=1)
        if not (self._best and self._whole):
            return replace(result, summary=result.summary or "Undecided: nothing was captured.")
        best, capture = self._best, self._best.capture
        language = self._replayer.language if self._replayer else None
        if self._fault:
            what = f"{words.subject(capture)} {words.does(self._fault)} {words.company(capture)}"
            summary = f"Reproduced: {what}, in {words.program(language)}."
            result = replace(result, answer="reproduced", reproduced=True, summary=summary)
            if self._compared:
                whose, why = blame(words.verb(self._fault), not capture.launches, self._evidence)
                result = replace(result, blame=whose, summary=f"{summary} {why}")
        notes = list(best.gaps)
        others = [row.where for row in self._evidence if row.what == "device" and row.outcome == "same"]
        if others and all(name.startswith("PoCL") for name in (words.device(capture.device), *others)):
            notes.append(
                "Those devices are all PoCL's, so a bug that its versions share would look the same."
            )
        if language == "pyopencl" and self._replayer:
            notes.append(f"reproducer.c itself was not run: {self._replayer.without_c}.")
        remarks = [
            *(step.text for step in self._steps if step.name == "shrink"),
            *(row.text for row in self._evidence),
            *notes,
        ]
        expected = words.expectation(capture, self._fault) if language else "it has not been run."
        readme = words.readme(capture, result.summary, expected, remarks, hidden_values(best.variables))
        size = write_reproducer(self._trials.place.folder, self._scratch, best, hidden(readme))
        folder, launch = self._trials.place.folder / REPRODUCER, next(reversed(capture.launches), None)
        faithful = result.answer == "captured" and self._finished and result.outputs != "different"
        command = words.THROUGH_PYOPENCL if language == "pyopencl" else words.BUILD_AND_RUN
        return replace(
            result,
            notes=(*result.notes, *notes, words.contents(capture, str(folder), size)),
            exit_status=int(not (result.reproduced or faithful)),
            reproducer=f"cd {shlex.quote(str(folder))} && {command}",
            reproducer_folder=REPRODUCER,
            reproducer_bytes=size,
            replayed_by=language,
            kernel=launch and launch.kernel,
            launch=launch and launch.number,
            work=work(launch) if launch else "",
            options=capture.options,
            zeroed=words.zeroed(self._whole.capture, capture),
            earlier_launches=max(len(capture.launches) - 1, 0),
            device=capture.device.label,
            elsewhere=tuple(self._evidence),
        )


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
