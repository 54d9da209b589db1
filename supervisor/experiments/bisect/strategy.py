"""Finds the count, size or version at which a fault starts. changepoint.py weighs the evidence."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from typing import TYPE_CHECKING

from ...model.searches import BisectAnswer, BisectResult, Ending, Purpose
from ...model.signature import Signature
from ...record.faults.signature import is_hang, only_wrong_values
from ...runner.trials.request import Attempt, NoMoreTrials, Request, tables
from ...stats.fit import REACH
from ...stats.rates import rate
from .. import patience
from . import words as words
from .condition import Condition
from .pacing import Pacing, next_look
from .scale import CountSeries, Tally

if TYPE_CHECKING:
    from .changepoint import Belief

MOST_TRIALS = 400
MOST_CONFIRMATIONS = 24  # in a row, all as expected: more would say next to nothing
CLEAN_RUNS = 6  # at the top, before saying that nothing fails: a coin-flip fault escapes 1 time in 64
_NO_THRESHOLD: tuple[BisectAnswer, ...] = ("chance", "chance-per-iteration", "scattered")


class Bisection:
    """Carries on from whatever `series` already holds. Without `fault`, it finds out which one matters.

    `seen` is a run from outside the series that showed the fault in full.
    """

    def __init__(
        self,
        series: CountSeries,
        fault: Signature | None = None,
        condition: Condition | None = None,
        seen: Attempt | None = None,
    ) -> None:
        self.series, self.axis, self.lab, self.condition = series, series.axis, series.lab, condition
        self.fault = condition.signature if condition else fault
        self.tallies: dict[int, Tally] = {}
        self.skipped: set[int] = set()  # they fail in another way, and say nothing of this fault
        self.too_slow: set[int] = set()
        self.caveats: list[str] = []  # sentences without which the answer would say too much
        self._floor = self.axis.low  # below it, the program rejects the value
        self._pacing = Pacing(series, seen)
        self._out_of_time = False
        self._describing = self._confirming = 0

    def search(self) -> BisectResult:
        ending: Ending = "finished"
        try:
            while (step := self._next()) is not None:
                if len(self.series.attempts) >= MOST_TRIALS:
                    raise NoMoreTrials("budget")
                attempt = self.series.add(step[0], self.lab.run(step[1]))
                if self.condition and attempt.run.outcome == "passed" and not self.tallies:
                    self.condition.check(attempt.run)
        except NoMoreTrials as stop:
            ending = stop.ending
        self._judge()
        return self._result("budget" if self._out_of_time and ending == "finished" else ending)

    def _next(self) -> tuple[int, Request] | None:
        if self.fault is None and (asked := self._identify()):
            return asked
        self._judge()
        if step := self._next_value():
            request = self.series.request(*step)
            return step[0], request if self.condition else self._pacing.paced(step[0], request)
        last = None if self.condition else self._pacing.last_word()
        self._out_of_time |= last is None and self._pacing.provisional() is not None
        return last

    def _next_value(self) -> tuple[int, Purpose] | None:
        belief = self._belief()
        if belief and (below := self._untried_below()) is not None:
            self.lab.status("looking for a value that passes")
            return below, "search"
        if belief is None:
            self.lab.status(words.climbing(self.axis, self.tallies))
            return self._climb()
        self.lab.status(words.narrowing(self.axis, belief))
        position = belief.next_value(self.skipped, self._cost())
        if position is None:
            return self._describe(belief)
        if belief.bracket and belief.bracket[0] < (reach := self._reach()) < position < belief.bracket[1]:
            position = reach
        bracket = belief.bracket
        closed = bracket is not None and not bracket[0] < position < bracket[1]
        self._confirming = self._confirming + 1 if closed else 0
        if self._confirming > MOST_CONFIRMATIONS:
            return None
        return position, "confirmation" if closed else "search"

    def _untried_below(self) -> int | None:
        """While nothing has passed, nothing is known of the values below the first that failed."""
        if any(tally.passes for tally in self.tallies.values()):
            return None
        lowest = min(self.tallies)
        untried = (rung for rung in self.axis.rungs() if rung < lowest and rung not in self.skipped)
        other = max((x for x in self.skipped if x < lowest), default=lowest)
        return next(untried, (other + lowest) // 2 if lowest - other > 1 else None)

    def _identify(self) -> tuple[int, Request] | None:
        """Settle which fault is meant, or name the trial that would settle it."""
        axis, series = self.axis, self.series
        faults = [(x, one) for x, one in series.attempts if one.fault and not series.merely_slow(x, one)]
        faults = [(x, one) for x, one in faults if not patience.on_its_way(one, faults[0][1].fault)]
        passed = [x for x, one in series.attempts if one.run.outcome == "passed"]
        if axis.counts and passed and not any(is_hang(one.signature) for x, one in faults if x < min(passed)):
            self._floor = min(passed)
        faults = [(x, one) for x, one in faults if x >= self._floor]
        if not faults:
            return None
        position, first = faults[0]
        if axis.anchor is not None and axis.anchor > position:
            if is_hang(first.signature):
                if request := next_look(series, first, axis.anchor):
                    return axis.anchor, request
            elif not series.at(axis.anchor):
                if not passed and len(faults) < 3:
                    return None  # perhaps only too small a value: climb on
                if series.affordable(axis.anchor):
                    return axis.anchor, series.request(axis.anchor, "confirmation")
        self.fault = next((one.signature for x, one in faults if x == axis.anchor), first.signature)
        return None

    def _judge(self) -> None:
        """Judge every trial afresh: a better fit can clear one that seemed overdue."""
        self.tallies, self.skipped, self.too_slow = {}, set(), set()
        self._pacing.review(self.fault)
        for position, attempt in self.series.attempts:
            normal = attempt.run.outcome == "passed" or only_wrong_values(attempt.signature)
            if self.condition:
                attempt.judgement = self.condition.judge(attempt.run, normal)
            elif self._pacing.void(attempt, self.fault):
                attempt.judgement = "unusable"
                continue
            elif self.series.merely_slow(position, attempt):
                attempt.judgement = "unusable"
                if attempt.run.stopped_for != "overdue" and not patience.hurried(attempt):
                    self.too_slow.add(position)
                continue
            elif attempt.judge(self.fault) == "reproduced" and (self.fault is None or position < self._floor):
                attempt.judgement = "different"
            passes, failures = self.tallies.get(position, Tally())
            if attempt.judgement == "passed":
                self.tallies[position] = Tally(passes + 1, failures)
            elif attempt.judgement == "reproduced":
                self.tallies[position] = Tally(passes, failures + 1)
            else:
                self.skipped.add(position)
        # One stray fault of another kind does not disqualify a value that has given an answer.
        strays = {
            x
            for x in self.skipped
            if x in self.tallies and 2 * sum(self.tallies[x]) >= len(self.series.at(x))
        }
        self.skipped = (self.skipped - strays) | self.too_slow

    def _belief(self) -> Belief | None:
        if not any(tally.failures for tally in self.tallies.values()):
            return None
        from .changepoint import Belief  # and numpy with it

        high = self.axis.high
        if self.fault and self.fault.outcome in ("overdue", "unfinished"):
            high = min(high, max(self._reach(), *self.tallies))  # nothing would end a run beyond it early
        return Belief(self.tallies, min(self.tallies), high, self.axis.counts, self.condition is not None)

    def _reach(self) -> int:
        """The largest value that is only one rung above those without the fault."""
        sound = [x for x, tally in self.tallies.items() if tally.passes]
        return max(1, REACH * max([*sound, *self.skipped], default=0)) if self.axis.counts else self.axis.high

    def _climb(self) -> tuple[int, Purpose] | None:
        """Nothing has shown the fault yet: go up a rung, or try the top again."""
        axis, series = self.axis, self.series
        top = max(self.tallies, default=axis.low)
        for rung in axis.rungs():
            if rung in self.too_slow:
                # Make sure of the fit that excused it.
                middle = (top + rung) // 2
                if len(self.tallies) < 4 and middle > top and not series.at(middle):
                    return middle, "search"
                break
            if rung in self.tallies or rung in self.skipped or (rung < top and not series.at(rung)):
                continue
            if not series.affordable(rung):
                self._out_of_time = True
                return None
            return rung, "search"
        if top in self.tallies and top not in self.skipped and self.tallies[top].passes < CLEAN_RUNS:
            self._out_of_time = not series.affordable(top)
            return None if self._out_of_time else (top, "confirmation")
        return None

    def _describe(self, belief: Belief) -> tuple[int, Purpose] | None:
        """There is no threshold. A few repeats tell which of the other accounts holds."""
        likeliest = max(belief.accounts[account] for account in _NO_THRESHOLD)
        runs = sum(map(sum, self.tallies.values()))
        never_passed = not any(tally.passes for tally in self.tallies.values())
        clear = runs >= 4 and (never_passed or likeliest > 0.9 * belief.no_threshold)
        usable = [x for x in belief.tried if x not in self.skipped]
        if belief.no_threshold < 0.5 or clear or self._describing >= 12 or not usable:
            return None
        self._describing += 1
        failed = [x for x in usable if self.tallies[x].failures] or usable
        turn = (
            usable[0]
            if never_passed or self._describing % 2
            else min(failed, key=lambda x: sum(self.tallies[x]))
        )
        return turn, "confirmation"

    def _cost(self) -> Callable[[int, float], float]:
        shown = [one.run.duration_s for _, one in self.series.attempts if one.judgement == "reproduced"]
        fault_s, whole = statistics.median(shown), self.series.whole_run()
        present = self.series.attempts[-1][0]

        def cost(position: int, chance: float) -> float:
            pass_s = whole.seconds(max(position, 0)) if whole else fault_s
            seconds = 0.2 + (1 - chance) * pass_s + chance * fault_s
            # The root keeps cheap trials that say almost nothing from crowding out the rest.
            return float(seconds**0.5) * (5 if self.axis.manual and position != present else 1)

        return cost

    def _conclusion(
        self, belief: Belief | None, ending: Ending
    ) -> tuple[BisectAnswer, tuple[int, int] | None, float]:
        if belief is None:
            if not self.tallies or ending not in ("finished", "budget"):
                return "undecided", None, 0.0
            return "no-fault", None, 1 - 0.5 ** self.tallies[max(self.tallies)].passes
        if not any(tally.passes for tally in self.tallies.values()):
            # With no pass there is nothing to weigh. All that is known is how far down it was seen.
            if self._untried_below() is not None or belief.no_threshold < 0.95:
                return "undecided", None, 0.0
            runs = sum(tally.failures for tally in self.tallies.values())
            answer: BisectAnswer = "always" if min(self.tallies) == self.axis.low else "threshold"
            return answer, None, min(belief.no_threshold, 1 - 0.5**runs)
        best = belief.likeliest()
        if best and best.probability >= 0.95:
            return "threshold", best[:2], best.probability
        if belief.no_threshold >= 0.95 and (ending == "finished" or not belief.bracket):
            return max(_NO_THRESHOLD, key=belief.accounts.__getitem__), None, belief.no_threshold
        if belief.no_threshold > 0.5 and not belief.bracket:
            return "undecided", None, 0.0
        if belief.bracket:
            return "threshold", belief.bracket, belief.within(*belief.bracket)
        last_good, first_bad, probability = belief.interval()
        moving = belief.accounts["gradual"] > belief.accounts["threshold"]
        return "gradual" if moving else "threshold", (last_good, first_bad), probability

    def _result(self, ending: Ending) -> BisectResult:
        axis, belief = self.axis, self._belief()
        answer, ends, confidence = self._conclusion(belief, ending)
        counted = [tally for x, tally in self.tallies.items() if ends is None or x >= ends[1]]
        predicted = answer == "no-fault" and axis.counts
        trials, controls = tables(attempt for _, attempt in self.series.attempts)
        result = BisectResult(
            param=axis.param,
            choices=tuple(axis.choices) if isinstance(axis.choices, tuple | list) else (),
            answer=answer,
            last_good=axis.value(ends[0]) if ends else None,
            first_bad=axis.value(ends[1] if ends else min(self.tallies))
            if ends or answer == "threshold"
            else None,
            exact=ends is not None and ends[1] - ends[0] == 1,
            confidence=round(confidence, 4),
            failure_rate=rate(sum(tally.failures for tally in counted), sum(map(sum, counted))),
            fits=self.series.fits(),
            predicted_at=axis.high if predicted else None,
            predicted_s=self.series.predicted_s(axis.high) if predicted else None,
            signature=self.fault if belief else None,
            ending=ending,
            exit_status=int(answer == "undecided"),
            trials=trials,
            controls=controls,
        )
        self.caveats = words.caveats(result, self.series, self.tallies, ends, self._pacing.provisional())
        return words.explained(result, self.series, self.tallies, belief, ends, self.condition, self.caveats)

    def smallest_failure(self) -> Attempt | None:
        shown = [(x, one) for x, one in self.series.attempts if one.judgement == "reproduced"]
        return (
            min(
                shown, key=lambda pair: (pair[0], patience.hurried(pair[1]), pair[1].run.outcome == "timeout")
            )[1]
            if shown
            else None
        )
