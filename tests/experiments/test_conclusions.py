"""No conclusion of a search is contradicted by one of its own trials. The programs are simulated."""

import math
import random
from dataclasses import dataclass, field

import pytest
from msgspec.structs import replace
from simulated_lab import SimulatedLab, failed, passed

from stallscope.experiments.bisect.scale import Axis, CountSeries
from stallscope.experiments.bisect.strategy import Bisection
from stallscope.experiments.reduce.strategy import Reduction
from stallscope.experiments.repeat.strategy import Repetition
from stallscope.experiments.triage.strategy import Triage
from stallscope.experiments.triage.subject import Subject
from stallscope.model.run import Chunk, Phase, RunResult, Stall
from stallscope.model.stacks import Frame, Stack
from stallscope.model.verdict import Cause, Finding

HANGS = {"proven": "pipe-wait", "spin": "spinning", "loop": "computing", "cold": "compiling"}
ERRORS = ("ZeroDivisionError", "AssertionError")


@dataclass
class Program:
    """It has the phases "setup" and "work", and is ended as the default limits would end it."""

    fate: object  # of the parameters: None, one of HANGS or ERRORS, or the seconds that it needs
    top: int = 50
    each_s: float = 0.01
    budget_s: float = 1800
    defaults: dict = field(default_factory=dict)

    def __call__(self, request):
        params = {"n": self.top, **self.defaults, **request.params}
        return replace(self._run(request, params, self.fate(params)), params=params)

    def _run(self, request, params, fate):
        setup_s = 0.1 if params.get("only") else 1 + params["n"] * self.each_s
        setup = () if params.get("only") else (Phase("setup", 0.1, setup_s),)
        if fate in ERRORS:
            text = f'Traceback (most recent call last):\n  File "a.py", line 1, in f\n{fate}\n'
            return failed(1, setup_s, output=(Chunk(0, "stderr", text),))
        needed_s = math.inf if fate in HANGS else setup_s + (fate or params["n"] * self.each_s)
        predicted_s = request.expected_s.get("")
        ends = {"timeout": min(request.limit_s or math.inf, max(self.budget_s / 4, 10 * (predicted_s or 0)))}
        if predicted_s is not None and fate != "cold":
            ends["overdue"] = max(10 * predicted_s, predicted_s + 300)
        if fate == "proven":
            ends["hung"] = setup_s + 300
        why = min(ends, key=ends.get)
        if needed_s <= ends[why]:
            return passed(needed_s, phases=(*setup, Phase("work", setup_s, needed_s)))
        there = ends[why] > setup_s
        place = (fate if fate in HANGS else "work") if there else "setup"
        cause = Cause(HANGS.get(place, "computing"), "likely", "It is there.")
        stall = Stall(start_s=setup_s * there, cause=cause, stacks=(Stack(1, (1,), (Frame(place, "a"),)),))
        return RunResult(
            outcome="hung" if why == "hung" else "timeout",
            stopped_for=why,
            duration_s=ends[why],
            cause=cause,
            stalls=(stall,),
            phases=(*setup, Phase("work", setup_s))[: len(setup) + there],
        )

    def triage(self, narrows=True, **more):
        self.lab = SimulatedLab(self, self.budget_s)
        narrow = {"narrow": lambda phase: {"only": phase}} if narrows else {}
        self.search = Triage(self.lab, Subject("bench", Axis("n", 1, self.top), **narrow, **more))
        return self.search.search()

    def bisect(self):
        self.lab = SimulatedLab(self, self.budget_s)
        return Bisection(CountSeries(self.lab, Axis("n", 1, self.top, anchor=self.top))).search()


def any_program(seed):
    """A program, and the first value from which it surely has the fault of its top value, if there is one."""
    rng = random.Random(seed)
    top = rng.choice([20, 50, 1000])
    start, chance = rng.randint(1, int(top * 1.2)), rng.choice([1, 1, 1, 0.5])
    fault, other = rng.sample(["proven", "spin", "loop", *ERRORS], 2)
    stretch = range(low := rng.randint(1, top), low + rng.choice([0, 0, 3, top]))

    def fate(params):
        if params["n"] >= start:
            return fault if rng.random() < chance else None
        return other if params["n"] in stretch else None

    program = Program(fate, top, rng.choice([1e-4, 0.01, 0.1]), rng.choice([8, 200, 1800, 1800, 20_000]))
    return program, start if chance == 1 and start <= top else None, fault


def contradictions(bisect, said, attempts):
    def values(judgement):
        return [one.run.params["n"] for one in attempts if one.judgement == judgement]

    good, bad = [one.run.params["n"] for one in attempts if one.run.outcome == "passed"], values("reproduced")
    if bisect.answer == "always" and (good or 1 not in bad):
        yield "always"
    if bisect.answer == "no-fault" and bad:
        yield "no fault"
    if bisect.confidence > 0.9 and len(good + bad) < 3:
        yield "sure, from next to nothing"
    if bisect.answer == "threshold":
        if bisect.exact and (bisect.last_good not in good or bisect.first_bad not in bad):
            yield "a boundary that was not run"
        if any(n >= bisect.first_bad for n in good) and "intermittent" not in said:
            yield "a pass above the boundary"
        if any(n <= (bisect.last_good or 0) for n in bad) and "also struck" not in said:
            yield "a failure below the boundary"


@pytest.mark.parametrize(
    "seeds", [[*range(98, 160), 222, 317], pytest.param(range(400, 550), marks=pytest.mark.long)]
)
def test_no_conclusion_is_contradicted_by_a_trial(seeds):
    for seed in seeds:
        program, start, fault = any_program(seed)
        result = program.triage(narrows=seed % 2)
        attempts, bisect = program.lab.attempts, result.bisect
        asked = [one for one in attempts if one.run.params["n"] == program.top]
        # A phase alone stands for the whole run only if it shows the fault.
        narrowed = any("alone shows" in step.text for step in result.steps)
        along = [one for one in attempts if narrowed or "only" not in one.request.params]
        if bisect:
            assert not list(contradictions(bisect, result.summary, along)), (seed, result.summary)
        if result.verdict in ("healthy", "slow"):
            assert all(one.judgement in ("passed", "unusable") for one in asked), seed
            assert "But at" in result.summary or all(one.judgement != "different" for one in attempts), seed
        if result.verdict in ("hung", "failed"):
            assert program.search.smallest_failure().judgement == "reproduced", seed
        if "whatever n is" in result.summary:
            assert bisect.answer == "chance", seed
        if start and result.signature and result.ending == "finished":
            assert fault in result.signature.key, (seed, result.summary)
            assert bisect.first_bad == start or (bisect.answer, start) == ("always", 1), (
                seed,
                result.summary,
            )

        program = any_program(seed)[0]
        result = program.bisect()
        assert not list(contradictions(result, result.summary, program.lab.attempts)), (seed, result.summary)


@pytest.mark.parametrize("fault", ["proven", "spin", "loop"])
@pytest.mark.parametrize("start", [2, 17, 26, 49, 50])
def test_the_default_budget_finds_the_count_and_sits_it_out(fault, start):
    program = Program(lambda params: fault if params["n"] >= start else None)
    result = program.triage()
    assert (result.verdict, result.ending, result.bisect.first_bad) == ("hung", "finished", start)
    there = [one.run.duration_s for one in program.lab.attempts if one.run.params["n"] == start]
    assert result.bisect.exact and max(there) >= 300


def test_a_small_budget_goes_on_the_open_interval():
    program = Program(lambda params: "loop" if params["n"] > 20 else None, each_s=0, budget_s=60)
    result = program.triage()
    assert (result.bisect.last_good, result.bisect.first_bad) == (20, 21)
    assert sum(one.run.params["n"] == 50 for one in program.lab.attempts) <= 3


@pytest.mark.parametrize("narrows", [False, True])
def test_a_step_in_cost_that_haste_took_for_a_hang_is_not_the_boundary(narrows):
    program = Program(lambda params: "spin" if params["n"] >= 40 else 100 * (params["n"] >= 20), budget_s=1e5)
    assert program.triage(narrows).bisect.first_bad == 40


@pytest.mark.parametrize("narrows", [False, True])
def test_a_step_in_cost_is_no_hang_where_patience_is_dear(narrows):
    program = Program(lambda params: 350 * (params["n"] >= 30), budget_s=3000)
    assert program.triage(narrows).verdict in ("slow", "undecided")


@pytest.mark.parametrize(("small", "own"), [ERRORS, ("proven", "spin"), ("spin", "AssertionError")])
@pytest.mark.parametrize("gap", [range(10, 700), range(0)])
def test_the_fault_followed_is_that_of_the_users_own_command(small, own, gap):
    def fate(params):
        return own if params["n"] >= 700 else None if params["n"] in gap else small

    for result in (
        Program(fate, 1000, budget_s=1e5).triage().bisect,
        Program(fate, 1000, budget_s=1e5).bisect(),
    ):
        assert (result.answer, result.first_bad) == ("threshold", 700) and own in result.signature.key
        assert result.last_good == (699 if gap else None)


def test_warm_ups_that_hang_by_themselves_are_searched_too():
    program = Program(lambda p: "spin" if max(p["n"], p["w"]) > 5 else None, defaults={"w": 10})
    result = program.triage(other_counts=[Axis("w", 0, 10)])
    assert (result.verdict, result.bisect.param, result.bisect.first_bad) == ("hung", "w", 6)
    assert "With w=0: It does not finish from n=6" in result.summary


@pytest.mark.parametrize(("cold_runs", "minimal"), [(1, ("b",)), (math.inf, None)])
def test_a_trial_ended_while_compiling_shows_nothing(cold_runs, minimal):
    runs = []

    def fate(params):
        runs.append(params["f"])
        return "cold" if runs.count(params["f"]) <= cold_runs else "spin" if "b" in params["f"] else None

    result = Reduction(SimulatedLab(Program(fate)), "f", "ab").search()
    assert result.minimal == minimal and "even with no" not in result.summary
    assert ("still compiling" in " ".join(result.notes)) == (minimal is None)


def test_triage_runs_again_what_was_ended_while_compiling():
    fates = iter(["cold"])
    assert Program(lambda params: next(fates, None)).triage().verdict == "healthy"
    result = Program(lambda params: "cold", budget_s=1e4).triage()
    assert result.verdict == "undecided" and "still compiling" in result.summary


@pytest.mark.parametrize("kind", ["suspect-timing", "kernel-fault"])
def test_a_finding_in_some_runs_reaches_the_verdict(kind):
    found = iter([(), (Finding(kind, "It is odd."),)])
    lab = SimulatedLab(lambda request: passed(findings=next(found, ())))
    result = Triage(lab, Subject("bench"), runs=5).search()
    assert result.verdict == "suspect" and "It is odd. That was found in 1 of 5 runs." in result.summary
    found = iter([(), (Finding(kind, "It is odd."),)])
    assert "It is odd. That was found in 1 of 5 runs." in Repetition(lab, 5).search().summary
