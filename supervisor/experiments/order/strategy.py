"""Finds the fewest earlier tests that break a test, or that it cannot do without."""

import difflib
import re
from collections.abc import Callable
from typing import Literal

from msgspec.structs import replace

from ...model.errors import StallscopeError
from ...model.searches import Ending, OrderResult, Purpose
from ...model.signature import Signature
from ...runner.trials.request import Attempt, Lab, NoMoreTrials, Request, tables
from ...text.units import counted
from ..reduce.shrink import Oracle, shrink
from ..words import does, listed
from .frameworks import Seen, Suite, Tests

OrderAnswer = Literal["polluted", "dependent", "fails-anyway", "no-fault", "undecided"]


class OrderSearch:
    """`baseline` is a run of the whole suite, if there has been one."""

    def __init__(
        self, lab: Lab, suite: Suite, victim: str | None = None, baseline: Attempt | None = None
    ) -> None:
        self.lab, self.suite, self.victim = lab, suite, victim
        self.fault: Signature | None = None
        self.tests: Tests = ()
        self._baseline = baseline
        self._attempts = [baseline] if baseline else []
        self._ran: dict[int, Tests] = {}  # by trial: what really ran
        self._echoed: set[str] = set()  # tests that a program with no known format mentions as it runs them
        self._oracle = Oracle(self._after)  # keyed by the tests before the victim
        self._ran_is_known = False
        self._answer: OrderAnswer = "undecided"
        self._culprits: Tests = ()
        self._passing: Attempt | None = None
        self._notes: list[str] = []

    def search(self) -> OrderResult:
        ending: Ending = "finished"
        try:
            self._solve()
        except NoMoreTrials as stop:
            ending = stop.ending
        return self._result(ending)

    def _solve(self) -> None:
        whole, seen = self._whole()
        if self.victim is None and whole.signature:
            self.victim = self._first_casualty(whole, seen)
        if self.victim is None:
            if whole.signature:
                self._notes.append("The run failed, but in none of its tests.")
            elif self._fails_alone() or self._fails_reversed():
                self._search_from_found()
            else:
                self._answer = "no-fault"
            return
        earlier = self.tests[: self.tests.index(self.victim)]
        if seen:
            self._judge(whole, self.tests, seen)
            self._oracle.tried.setdefault(earlier, [whole])
        if self._oracle.shows(earlier):
            self._polluted(earlier)
        elif self._oracle.shows(()):
            self._dependent(earlier)
        elif any(self._oracle.again(earlier).judgement == "reproduced" for _ in range(3)):
            self._polluted(earlier)
        elif self._fails_reversed():
            self._search_from_found()
        elif self._oracle.passes(earlier):
            self._answer = "no-fault"

    def _whole(self) -> tuple[Attempt, Seen | None]:
        whole = self._baseline or self._run(self.suite.whole(), "every test", "search")
        whole.judge(None)
        lines = self.lab.output(whole)
        seen = self.suite.read(lines)
        # A crash keeps later tests from starting.
        self.tests = tuple(dict.fromkeys((*(seen.started if seen else ()), *self.suite.listed())))
        if not self.tests:
            raise StallscopeError(
                "the run started no test", hint="check its filter, or name a list of tests with --param"
            )
        if self.victim is not None and self.victim not in self.tests:
            close = difflib.get_close_matches(self.victim, self.tests, n=1)
            hint = f'did you mean "{close[0]}"?' if close else f"the first that did is {self.tests[0]}"
            raise StallscopeError(f'the test "{self.victim}" did not run', hint=hint)
        self._echoed = set() if seen else _mentioned(self.tests, lines)
        return whole, seen

    def _first_casualty(self, whole: Attempt, seen: Seen | None) -> str | None:
        if seen:
            return next(iter(seen.failed), seen.unfinished)
        # The program does not say which test failed: it is the last of the shortest run that still fails.
        low, high = 0, len(self.tests)
        while high - low > 1:
            middle = (low + high) // 2
            attempt = self._run(
                self.suite.only(self.tests[:middle]), f"the first {counted(middle, 'test')}", "search"
            )
            low, high = (low, middle) if attempt.judge(whole.signature) == "reproduced" else (middle, high)
        return self.tests[high - 1]

    def _fails_alone(self) -> bool:
        for test in self.tests[1:]:
            self.victim = test
            self._oracle.tried.clear()
            if self._oracle.shows(()):
                return True
        self.victim = None
        self._oracle.tried.clear()
        return False

    def _fails_reversed(self) -> bool:
        """A test that comes later may be the polluter. Only a list can be put in that order."""
        backwards = self.suite.listed()[::-1]
        if len(backwards) < 2:
            return False
        if self.victim:
            backwards = (*(test for test in backwards if test != self.victim), self.victim)
        attempt = self._run(self.suite.only(backwards), "in reverse", "search")
        if attempt.judge(None) != "reproduced":
            return False
        self.tests = backwards
        self._oracle.tried.clear()
        self.victim = self.victim or self._first_casualty(attempt, self.suite.read(self.lab.output(attempt)))
        return self.victim is not None

    def _search_from_found(self) -> None:
        earlier = self.tests[: self.tests.index(self.victim)]
        if self._oracle.shows(earlier):
            self._polluted(earlier)
        elif self._oracle.shows(()):
            self._dependent(earlier)

    def _polluted(self, earlier: Tests) -> None:
        oracle = self._oracle
        if oracle.shows(()):
            self._answer = "fails-anyway"
            return
        if not oracle.passes(()):
            self._notes.append("Alone, it does not run, or fails in another way.")
            return
        while True:
            needed = oracle.passes_needed
            culprits = _fewest(earlier, oracle.shows)
            oracle.confirm(culprits, 2)
            oracle.confirm((), 4 if oracle.passes_needed == 1 else 10)
            if oracle.shows(()):
                self._answer = "fails-anyway"
                self._notes.append("It fails only some of the time, so this is chance and not order.")
                return
            if oracle.passes_needed <= needed:
                break
        if (
            not self._ran_is_known
            and self._run(self.suite.only(culprits), listed(culprits), "confirmation").judge(None) != "passed"
        ):
            self._notes.append(f"The run fails with {listed(culprits)} even without {self.victim}.")
            return
        self._answer, self._culprits = "polluted", culprits
        self._passing = self._passing_order()

    def _dependent(self, earlier: Tests) -> None:
        oracle = self._oracle
        if not oracle.passes(earlier):
            return
        needed = _fewest(earlier, oracle.passes)
        oracle.confirm(needed, 4)
        oracle.confirm((), 3)
        if oracle.passes(needed) and oracle.passes_needed == 1:
            self._answer, self._culprits, self._passing = "dependent", needed, oracle.tried[needed][0]
        else:
            self._answer = "fails-anyway"
            self._notes.append("It fails only some of the time, so this is chance and not order.")

    def _passing_order(self) -> Attempt | None:
        """Best with the victim before every culprit; failing that, any order of them that passes."""
        assert self.victim is not None
        fallback = None
        for tests, request in self.suite.reorderings(self.tests, self.victim, (*self._culprits, self.victim)):
            attempt = self._run(request, "in another order", "search")
            self._judge(attempt, tests, self.suite.read(self.lab.output(attempt)))
            ran = self._ran[attempt.number]
            if attempt.judgement == "passed" and attempt.run.outcome == "passed" and set(tests) <= set(ran):
                if ran[0] == self.victim:
                    return attempt
                fallback = fallback or attempt
        return fallback

    def _run(self, request: Request, setting: str, purpose: Purpose) -> Attempt:
        self._attempts.append(self.lab.run(replace(request, setting=setting, purpose=purpose)))
        return self._attempts[-1]

    def _after(self, earlier: Tests, purpose: Purpose) -> Attempt:
        assert self.victim is not None
        suspects = len(self._oracle.smallest_shown() or ())
        self.lab.status(f"{self.victim}: {counted(suspects, 'suspect')}" if suspects else self.victim)
        others = listed(earlier) if 0 < len(earlier) <= 2 else counted(len(earlier), "test")
        tests = (*earlier, self.victim)
        attempt = self._run(
            self.suite.only(tests),
            f"{self.victim} after {others}" if earlier else f"{self.victim} alone",
            purpose,
        )
        lines = self.lab.output(attempt)
        seen = self.suite.read(lines)
        self._judge(attempt, tests, seen)
        if seen and self.victim in seen.started:
            before = set(seen.started[: seen.started.index(self.victim)])
            if unasked := before - set(earlier):
                raise StallscopeError(
                    f"asked for {counted(len(tests), 'test')}, the program also ran {min(unasked)}",
                    hint="something overrides the selection: run the test program itself, not a script",
                )
            if before != set(earlier) and attempt.judgement == "passed":
                attempt.judgement = "unusable"
        elif attempt.judgement == "passed" and self.victim in self._echoed - _mentioned(tests, lines):
            attempt.judgement = "unusable"
        return attempt

    def _judge(self, attempt: Attempt, asked: Tests, seen: Seen | None) -> None:
        """By what became of the victim, where the program says; otherwise by the run as a whole."""
        self._ran[attempt.number] = seen.started if seen else asked
        self._ran_is_known = seen is not None
        if seen and self.victim not in seen.started:
            attempt.judgement = "different" if attempt.signature else "unusable"
        elif seen and self.victim not in (*seen.failed, seen.unfinished):
            attempt.judgement = "passed"
        elif seen and self.victim in seen.failed:
            # However the run went on to end, this test failed an assertion.
            self.fault = self.fault or Signature(
                outcome="failed", cause="a test failed", text="a test failed"
            )
            attempt.judgement = "reproduced" if self.fault.outcome == "failed" else "different"
        elif attempt.judge(self.fault) == "reproduced":
            self.fault = self.fault or attempt.signature

    def smallest_failure(self) -> Attempt | None:
        fewest = self._oracle.smallest_shown()
        runs = self._attempts if fewest is None else self._oracle.tried[fewest]
        return next((attempt for attempt in runs if attempt.judgement == "reproduced"), None)

    def _result(self, ending: Ending) -> OrderResult:
        trials, controls = tables(self._attempts)
        passing = self._passing
        if self._answer == "polluted" and ending == "finished" and not passing:
            self._notes.append("No order of these tests that was tried passes.")
        return OrderResult(
            answer=self._answer,
            victim=self.victim if self.fault or self._answer == "no-fault" else None,
            culprits=self._culprits,
            passing_order=self._ran[passing.number] if passing else None,
            passing_command=passing.command if passing else "",
            test_count=len(self.tests),
            summary=self._summary(),
            notes=tuple(self._notes),
            signature=self.fault,
            ending=ending,
            exit_status=int(not self._culprits),
            trials=trials,
            controls=controls,
        )

    def _summary(self) -> str:
        victim, verb, several = self.victim, does(self.fault), len(self._culprits) > 1
        match self._answer:
            case "polluted":
                who = listed(self._culprits) + (
                    " have all run"
                    if len(self._culprits) > 2
                    else " have both run"
                    if several
                    else " has run"
                )
                cure = " and when the order is changed" if self._passing else ""
                return f"{victim} {verb} once {who} before it, and passes alone{cure}."
            case "dependent":
                return f"{victim} {verb} alone: it depends on {listed(self._culprits)} running before it."
            case "fails-anyway":
                return f"Order is not the cause: {victim} {verb} alone too."
            case "no-fault":
                return f"{victim or 'Every test'} passes, both alone and among all {len(self.tests):,}."
        if suspects := self._oracle.smallest_shown():
            return (
                f"Undecided: {victim} {verb} after {counted(len(suspects), 'test')}, from {suspects[0]} on."
            )
        return "Undecided: no test was shown to depend on another."


def _fewest(tests: Tests, effective: Callable[[Tests], bool]) -> Tests:
    """Shrinking finds the earliest set that will do. A smaller one may lie beyond it."""
    best = found = shrink(tests, effective)
    for _ in range(3):
        tests = tuple(test for test in tests if test != found[0]) if found else ()
        if len(best) < 2 or not effective(tests):
            break
        found = shrink(tests, effective)
        best = min(best, found, key=len)
    return best


def _mentioned(tests: Tests, lines: list[str]) -> set[str]:
    words = {word.strip(".:,") for line in lines for word in re.split(r"[\s\"'()\[\]]+", line)}
    return words.intersection(tests)
