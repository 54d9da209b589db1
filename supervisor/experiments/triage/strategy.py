"""Climbs to the value asked for and says how the program fares. follow_up.py follows up any fault."""

import contextlib

from msgspec.structs import replace

from ...model.run import Stall
from ...model.searches import Ending, Purpose, Step, TriageResult
from ...record.faults.signature import cut_while_compiling, is_hang, same_fault
from ...runner.trials.request import Attempt, Lab, NoMoreTrials, Request
from ...stats.rates import rate
from ...text.units import counted, format_duration
from .. import patience
from ..bisect.pacing import next_look
from ..bisect.scale import CountSeries
from ..doubts import TIMING, Doubt, doubts
from ..words import all_passed, still_compiling
from . import silences
from . import words as words
from .follow_up import FollowUp
from .subject import Subject

FEWEST_RUNS, MOST_RUNS = 3, 20


class Triage:
    def __init__(self, lab: Lab, subject: Subject, runs: int | None = None) -> None:
        self.lab, self.subject, self.runs = lab, subject, runs
        self.series = CountSeries(lab, subject.scale) if subject.scale else None
        self._repeats_s = min(30.0, lab.left_s / 6)  # for each round of repeats beyond the fewest
        self._position = subject.scale.low if subject.scale else 0
        self._attempts: list[tuple[int, Attempt]] = []
        self._follow_up: FollowUp | None = None
        self._example: Attempt | None = None

    def search(self) -> TriageResult:
        ending: Ending = "finished"
        try:
            if first := self._find_fault():
                self._judge_climb(first)
                self._follow_up = FollowUp(self.lab, self.subject, first, self.series, self._position)
                self._confirm(first)
                self._follow_up.pursue(self._here())
        except NoMoreTrials as stop:
            ending = stop.ending
        for position, attempt in self._attempts:
            if self._follow_up is None and attempt.judgement == "reproduced":
                attempt.judgement = "unusable" if self._slow(position, attempt) else "different"
        result = self._follow_up.result(self._here()) if self._follow_up else self._without_fault(ending)
        scale = self.subject.scale
        result = self._with_doubts(result)
        return replace(
            result,
            scale=scale.param if scale else None,
            asked=int(scale.value(scale.high)) if scale else None,
            notes=(*result.notes, *words.scale_hint(self.subject.counts)),
            fits=self.series.fits() if self.series else (),
            predicted_s=self.series.predicted_s(scale.high) if self.series and scale else None,
            steps=(*self._climb_step(), *result.steps),
            ending=result.ending if ending == "finished" else ending,
            exit_status=int(result.verdict not in ("healthy", "slow")),
        )

    def _judge_climb(self, first: Attempt) -> None:
        """Until now, any fault counted as the fault."""
        for position, attempt in self._attempts:
            attempt.judge(first.signature)
            if self._slow(position, attempt) or patience.on_its_way(attempt, first.signature):
                attempt.judgement = "unusable"

    def _with_doubts(self, result: TriageResult) -> TriageResult:
        """With what the climb saw, and the verdict does not say."""
        passed = [(x, one) for x, one in self._attempts if one.run.outcome == "passed"]
        found = doubts(passed)
        found += [Doubt(one, passed[-1][1], None) for one in self.subject.audit_sizes([a for _, a in passed])]
        summary, grave = result.summary, next((doubt for doubt in found if doubt.grave), None)
        if grave and result.verdict in ("healthy", "slow"):
            but = "its timings cannot be trusted" if grave.finding.kind == TIMING else "not cleanly"
            summary = f"{self.subject.name} passes, but {but}: {grave.sentence(len(passed))}"
            result, self._example = replace(result, verdict="suspect"), grave.attempt
        if scale := self.subject.scale:
            others = [
                (x, one.fault) for x, one in self._attempts if one.fault and one.judgement == "different"
            ]
            if others and not self._follow_up:
                summary += f" But at {scale.setting(others[-1][0])} it {others[-1][1].text}."
            if self._follow_up and self._position < scale.high and any(x == scale.high for x, _ in passed):
                summary += f" At {scale.setting(scale.high)}, the value asked for, it passed."
        findings = dict.fromkeys((*result.findings, *(doubt.finding for doubt in found)))
        return replace(result, summary=summary, findings=tuple(findings))

    def smallest_failure(self) -> Attempt | None:
        return (
            self._follow_up.smallest if self._follow_up and not self._follow_up.cleared() else self._example
        )

    @property
    def example(self) -> Attempt | None:
        return self._follow_up.example if self._follow_up and not self._follow_up.cleared() else self._example

    def _find_fault(self) -> Attempt | None:
        scale = self.subject.scale
        for self._position in scale.rungs() if scale else [0]:
            if self.series and not self.series.affordable(self._position):
                raise NoMoreTrials("budget")
            self.lab.status(f"climbing to {scale.setting(scale.high)}" if scale else "first run")
            attempt = self._run(self._request("search"))
            if self._slow(self._position, attempt):
                raise NoMoreTrials("budget")
            if cut_while_compiling(attempt.run):
                self._example = attempt
                return None
            # Small values may fail checks that were never meant for them; but no value excuses a hang.
            if is_hang(attempt.signature) and not self._finishes_after_all(attempt):
                return self._fault_asked_for(attempt) or attempt
        while not (fault := self._fault_here()) and self._wants_more(
            self.runs or FEWEST_RUNS, self.runs or MOST_RUNS
        ):
            self.lab.status(f"passed {counted(len(self._here()), 'time')}")
            attempt = self._run(self._request("confirmation"))
            if self._slow(self._position, attempt):
                raise NoMoreTrials("budget")
        return fault

    def _fault_here(self) -> Attempt | None:
        return next((attempt for attempt in self._here() if attempt.fault), None)

    def _fault_asked_for(self, hang: Attempt) -> Attempt | None:
        """The fault that the user's own command shows, if a smaller case has met another on the way."""
        series, rung = self.series, self._position
        if not series or not hang.fault or rung == (top := series.axis.high):
            return None
        self.lab.status(f"seeing whether {series.axis.setting(top)} ends in the same way")
        self._position, own = top, None
        with contextlib.suppress(NoMoreTrials):
            while request := next_look(series, hang, top):
                own = self._run(request)
        if own and own.fault and not patience.hurried(own) and not same_fault(hang.fault, own.fault):
            return own
        self._position = rung
        return None

    def _finishes_after_all(self, attempt: Attempt) -> bool:
        """Where that is dear, the patience is saved for the boundary that the bisection finds."""
        longer_s = patience.PATIENCE * attempt.run.duration_s
        if not patience.overdue_at_work(attempt.run) or longer_s > self.lab.left_s / 4:
            return False
        self.lab.status("overdue: running it again, with more time")
        try:
            self._run(patience.patiently(self._request("confirmation"), longer_s))
        except NoMoreTrials:
            return False
        return self._slow(self._position, attempt)

    def _confirm(self, first: Attempt) -> None:
        # Where runs are dear, the budget is better spent on the searches, which meet the fault again anyway.
        dear = self.series is not None and first.run.duration_s > self.lab.left_s / 8
        if first.run.stopped_for != "timeout" and not dear:
            self.lab.status("confirming")
            while self._wants_more(2, self.runs or (10 if self._mixed(first) else 2 if self.series else 6)):
                self._run(self._request("confirmation")).judge(first.signature)

    def _mixed(self, first: Attempt) -> bool:
        return any(attempt.judge(first.signature) == "passed" for attempt in self._here())

    def _wants_more(self, fewest: int, most: int) -> bool:
        runs = self._here()
        spent_s, last_s = sum(attempt.run.duration_s for attempt in runs[1:]), runs[-1].run.duration_s
        wanted = len(runs) < fewest or (len(runs) < most and spent_s + last_s < self._repeats_s)
        return wanted and last_s < self.lab.left_s / 2

    def _request(self, purpose: Purpose) -> Request:
        if self.series:
            return self.series.request(self._position, purpose)
        return Request(purpose=purpose, setting="as given")

    def _run(self, request: Request) -> Attempt:
        return self._note(patience.past_compiling(self.lab, request, self._note))

    def _note(self, attempt: Attempt) -> Attempt:
        if self.series:
            self.series.add(self._position, attempt)
        attempt.judge(None)
        self._attempts.append((self._position, attempt))
        return attempt

    def _slow(self, position: int, attempt: Attempt) -> bool:
        return self.series is not None and self.series.merely_slow(position, attempt)

    def _here(self) -> list[Attempt]:
        """The runs at the present value that show something."""
        runs = (one for x, one in self._attempts if x == self._position and not self._slow(x, one))
        return [one for one in runs if not cut_while_compiling(one.run) and not patience.hurried(one)]

    def _climb_step(self) -> list[Step]:
        scale = self.subject.scale
        passed = [position for position, attempt in self._attempts if attempt.run.outcome == "passed"]
        if not scale or not passed:
            return []
        values = ", ".join(str(scale.value(position)) for position in dict.fromkeys(passed))
        text = f"Climbing towards {scale.setting(scale.high)}, it passed at {values}."
        others = {
            x: one.fault.text
            for x, one in self._attempts
            if one.fault and x < self._position and not self._slow(x, one)
        }
        text += "".join(f" At {scale.value(x)} it {fault}." for x, fault in others.items())
        return [Step("climb", text)]

    def _without_fault(self, ending: Ending) -> TriageResult:
        name, scale = self.subject.name, self.subject.scale
        passed = [(x, attempt) for x, attempt in self._attempts if attempt.run.outcome == "passed"]
        top = [attempt for x, attempt in passed if x == (scale.high if scale else 0)]
        if not top:
            return self._not_reached(passed, ending)
        result = TriageResult(runs=len(top), hang_rate=rate(0, len(top)))
        at = f" at {scale.setting(scale.high)}" if scale else ""
        clean = all_passed(len(top), at)
        usual = min(top, key=lambda attempt: attempt.run.longest_stall_s)
        growing = scale is not None and silences.grow_with_count([(x, one.run) for x, one in passed])
        if paused := self._paused([one for _, one in passed], top, usual, growing):
            self._example, stall = max(paused, key=lambda pair: silences.length_s(pair[1]))
            summary = f"{name} finishes, but {words.pause(stall)}"
            summary += f" It did so in {len(paused)} of {counted(len(passed), 'run')}."
            return replace(result, verdict="stalls", summary=summary)
        if growing and scale and usual.run.stalls:
            summary = (
                f"{name} is slow, not hung: it finishes in {format_duration(usual.run.duration_s)}{at}, "
                f"and its silences grow with {scale.param}, to {format_duration(usual.run.longest_stall_s)}. "
                f"{clean}"
            )
            return replace(result, verdict="slow", summary=summary)
        summary = f"{name} is healthy: {clean}"
        if stalled := max((one.run.longest_stall_s for _, one in passed if one.run.stalls), default=0):
            when = "every run" if usual.run.stalls else "not every run"
            summary += f" Its longest silence was {format_duration(stalled)}, and {when} has one."
        return replace(result, verdict="healthy", summary=summary)

    def _paused(
        self, passed: list[Attempt], top: list[Attempt], usual: Attempt, growing: bool
    ) -> list[tuple[Attempt, Stall]]:
        """The runs that broke their own rhythm, or fell silent for far longer than their fellows."""
        found = []
        for attempt in top if growing else passed:
            first = attempt is passed[0]  # it may have filled a cache
            stall = next(iter(silences.pauses(attempt.run)), None)
            if stall is None and not first and attempt.request.params == usual.request.params:
                stall = silences.pause_beside(attempt.run, usual.run)
            # A long silence that grows with the work is no pause, unless this run's is out of line.
            in_line = growing and attempt.run.longest_stall_s < 3 * usual.run.longest_stall_s
            if stall and not in_line and not (first and len(top) < len(passed)):
                found.append((attempt, stall))
        return found

    def _not_reached(self, passed: list[tuple[int, Attempt]], ending: Ending) -> TriageResult:
        name, scale = self.subject.name, self.subject.scale
        if compiling := still_compiling([one for _, one in self._attempts]):
            return TriageResult(summary=f"Undecided: no run of {name} as asked for finished. {compiling[0]}")
        if not (passed and scale and self.series):
            return TriageResult(summary=f"Undecided: no run of {name} finished.")
        (_, first), (reached, last) = passed[0], passed[-1]
        predicted_s = self.series.predicted_s(scale.high) or 0
        took = f"finishes in {format_duration(last.run.duration_s)} at {scale.setting(reached)}"
        grows = predicted_s > 2 * min(first.run.duration_s, last.run.duration_s) and len(passed) > 1
        if ending != "budget" or not grows:
            return TriageResult(
                summary=f"Undecided: {name} {took}, but did not get to {scale.setting(scale.high)}."
            )
        summary = (
            f"{name} is slow, not hung, as far as it was run: it {took}, and the predicted time at "
            f"{scale.setting(scale.high)} is {format_duration(predicted_s)}. "
            "No trial had the time to finish that."
        )
        return TriageResult(verdict="slow", summary=summary)
