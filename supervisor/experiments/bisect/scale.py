"""Trials along one count, each with limits predicted from those that passed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...model.base import Scalar, Value
from ...model.searches import Fit, Purpose
from ...record.faults.signature import only_wrong_values
from ...runner.trials.request import Attempt, Lab, Request
from ...stats import fit
from ..patience import hurried, looks_stuck


class Tally(NamedTuple):
    passes: int = 0
    failures: int = 0


@dataclass(frozen=True)
class Axis:
    """Positions from `low` to `high`: the values of a count, or indexes into ordered choices."""

    param: str
    low: int
    high: int
    choices: Sequence[Scalar] | None = None
    anchor: int | None = None  # where the user met the fault, or expects to
    manual: bool = False  # changing the value takes a person

    @property
    def counts(self) -> bool:
        return self.choices is None

    def value(self, position: int) -> Scalar:
        return position if self.choices is None else self.choices[position]

    def setting(self, position: int) -> str:
        return f"{self.param}={self.value(position)}"

    def rungs(self) -> Iterator[int]:
        """From the cheap end, in steps that a prediction can reach, by way of the anchor."""
        position = self.low
        while position < self.high:
            yield position
            step = max(1, position * fit.REACH) if self.counts else self.high
            on_the_way = self.anchor is not None and position < self.anchor < step
            position = self.anchor if self.anchor is not None and on_the_way else step
        yield self.high


class CountSeries:
    """No fit carries over to other flags or drivers, so each setting of the rest has its own series."""

    def __init__(self, lab: Lab, axis: Axis, base: Mapping[str, Value] | None = None) -> None:
        self.lab, self.axis, self.base = lab, axis, dict(base or {})
        self.attempts: list[tuple[int, Attempt]] = []
        self._timings: list[tuple[int, dict[str, float]]] = []

    def request(self, position: int, purpose: Purpose = "search") -> Request:
        return Request(
            params={**self.base, self.axis.param: self.axis.value(position)},
            purpose=purpose,
            setting=self.axis.setting(position),
            expected_s=fit.expected(self._timings, position),
        )

    def run(self, position: int, purpose: Purpose = "search") -> Attempt:
        return self.add(position, self.lab.run(self.request(position, purpose)))

    def add(self, position: int, attempt: Attempt) -> Attempt:
        self.attempts.append((position, attempt))
        if self.axis.counts and (attempt.run.outcome == "passed" or only_wrong_values(attempt.signature)):
            self._timings.append((position, fit.phase_seconds(attempt.run)))
        return attempt

    def narrowed(self, only: Mapping[str, Value], phase: str) -> "CountSeries":
        """For one phase alone. What passed as a whole has passed that phase, in the time it took then."""
        series = CountSeries(self.lab, self.axis, {**self.base, **only})
        for position, attempt in self.attempts:
            seconds = fit.phase_seconds(attempt.run)
            if attempt.run.outcome == "passed" and phase in seconds:
                series.attempts.append((position, attempt))
                others_s = sum(s for name, s in seconds.items() if name not in (phase, fit.WHOLE_RUN))
                alone = {fit.WHOLE_RUN: seconds[fit.WHOLE_RUN] - others_s, phase: seconds[phase]}
                series._timings += [(position, alone)] * self.axis.counts
        return series

    def at(self, position: int) -> list[Attempt]:
        return [attempt for tried, attempt in self.attempts if tried == position]

    def fits(self) -> tuple[Fit, ...]:
        return fit.fits(self._timings)

    def whole_run(self) -> Fit | None:
        points = [(count, seconds[fit.WHOLE_RUN]) for count, seconds in self._timings]
        return fit.fit_points(fit.WHOLE_RUN, points) if points else None

    def predicted_s(self, position: int) -> float | None:
        """However far away: good for planning, never for ending a run."""
        whole = self.whole_run()
        return whole.seconds(max(position, 0)) if whole else None

    def needed_s(self, position: int) -> float | None:
        """To pass, where a prediction holds."""
        return fit.expected(self._timings, position).get(fit.WHOLE_RUN)

    def affordable(self, position: int) -> bool:
        # One point cannot tell start-up from work, and would put a cold cache down to the count.
        known = len({count for count, _ in self._timings}) > 2 or self.at(position)
        return not known or (self.predicted_s(position) or 0) < self.lab.left_s

    def merely_slow(self, position: int, attempt: Attempt) -> bool:
        """A limit ended it, and what has passed since says that it needed longer."""
        run = attempt.run
        if run.outcome != "timeout":
            return False
        if looks_stuck(run) or hurried(attempt):
            return run.duration_s < 1.25 * (self.needed_s(position) or 0)
        if run.stopped_for == "overdue":
            # The phase that overran may be a small part of the run.
            now, then = fit.expected(self._timings, position), attempt.request.expected_s
            return any(now.get(phase, 0) > 3 * then[phase] + 0.5 for phase in then)
        return run.duration_s < 1.25 * (self.predicted_s(position) or 0)
