"""Runs the same thing many times: how often does it hang, and in how many ways does it fail?"""

from collections import Counter
from collections.abc import Sequence
from statistics import mean, median, stdev

from msgspec.structs import replace

from ...model.run import RunResult
from ...model.searches import Ending, FaultGroup, Repeated, RepeatResult
from ...model.signature import Signature
from ...model.verdict import Outcome
from ...record.faults.signature import same_fault
from ...runner.trials.request import Attempt, Lab, NoMoreTrials, Request, tables
from ...stats.rates import in_words, rate
from ...stats.series import measurements
from ...text.units import counted
from ..doubts import doubts
from ..words import all_passed

_GRAVEST_FIRST: tuple[Outcome, ...] = ("hung", "timeout", "crashed", "failed", "error")


class Repetition:
    """`known_good` is a smaller case. If it passes, the lab has a control to run after each kill."""

    def __init__(
        self,
        lab: Lab,
        count: int,
        known_good: Request | None = None,
        expected_s: dict[str, float] | None = None,
    ) -> None:
        self.lab, self.count, self.known_good = lab, count, known_good
        self._request = Request(expected_s=expected_s or {}, may_control=False)
        self.attempts: list[Attempt] = []

    def search(self) -> RepeatResult:
        ending: Ending = "finished"
        try:
            if self.known_good:
                self.lab.run(self.known_good).judge(None)
            for number in range(1, self.count + 1):
                faults = sum(attempt.signature is not None for attempt in self.attempts)
                self.lab.status(f"{faults} of {number - 1} failed so far")
                self.attempts.append(
                    self.lab.run(replace(self._request, setting=f"run {number} of {self.count}"))
                )
                self.attempts[-1].judge(None)
                if self.attempts[0].run.outcome == "error":
                    break  # it cannot be started
        except NoMoreTrials as stop:
            ending = stop.ending
        return self._result(ending)

    def smallest_failure(self) -> Attempt | None:
        runs = (one for outcome in _GRAVEST_FIRST for one in self.attempts if one.run.outcome == outcome)
        return next(runs, None)

    def _result(self, ending: Ending) -> RepeatResult:
        runs, gravest = len(self.attempts), self.smallest_failure()
        counts = Counter[str](attempt.run.outcome for attempt in self.attempts)
        hangs, failures = rate(counts["hung"], runs), rate(runs - counts["passed"], runs)
        groups = group_faults(self.attempts)
        if gravest is None:
            summary = all_passed(runs)
        elif counts["error"] == runs:
            summary = gravest.run.summary
        elif ended := counts["hung"] or counts["timeout"]:
            summary = f"It {'hung' if hangs.count else 'did not finish'} in {in_words(rate(ended, runs))}."
            summary += f" With faults of other kinds, {failures.count} did not pass." * (
                failures.count > ended
            )
        else:
            summary = f"It did not pass in {in_words(failures)}, and never hung."
        passed = [(0, one) for one in self.attempts if one.run.outcome == "passed"]
        if grave := next((doubt for doubt in doubts(passed) if doubt.grave), None):
            summary += f" But a pass is in doubt: {grave.sentence(len(passed))}"
        notes = [f"{counted(group.rate.count, 'run')}: {group.signature.text}." for group in groups]
        killed = next((index for index, one in enumerate(self.attempts) if one.run.stopped_for), runs)
        after = self.attempts[killed + 1 :]
        if killed and len(after) >= 3 and all(attempt.signature for attempt in after):
            notes.append(
                f"Every run after the first kill (run {killed + 1}) failed. If that kill wedged the machine "
                "or left a stale lock, these rates are too high."
            )
        return RepeatResult(
            outcome=gravest.run.outcome if gravest else "passed" if runs == self.count else "interrupted",
            requested=self.count,
            runs=runs,
            counts=dict(counts),
            hangs=hangs.count,
            hang_rate=hangs.rate,
            hang_rate_interval=(hangs.low, hangs.high),
            failure_rate=failures,
            faults=groups,
            metrics=repeated([attempt.run for attempt in self.attempts]),
            summary=summary if runs else "No run finished.",
            notes=tuple(notes),
            signature=gravest.signature if gravest else None,
            ending=ending,
            exit_status=gravest.run.exit_status if gravest else 0,
            trials=tables(self.attempts)[0],
        )


def repeated(runs: Sequence[RunResult]) -> tuple[Repeated, ...]:
    return tuple(
        Repeated(
            **measure._asdict(),
            better=found.better,
            mean=mean(found.values),
            stdev=stdev(found.values) if found.values[1:] else None,
            median=median(found.values),
            min=min(found.values),
            max=max(found.values),
            values=tuple(found.values),
        )
        for measure, found in measurements([runs])[0].items()
    )


def group_faults(attempts: list[Attempt]) -> tuple[FaultGroup, ...]:
    groups: dict[Signature, list[Attempt]] = {}
    for attempt in attempts:
        if fault := attempt.signature:
            groups.setdefault(
                next((known for known in groups if same_fault(known, fault)), fault), []
            ).append(attempt)
    found = (
        FaultGroup(
            fault, rate(len(runs), len(attempts)), tuple(one.number for one in runs), runs[0].run.summary
        )
        for fault, runs in groups.items()
    )
    return tuple(sorted(found, key=lambda group: -group.rate.count))
