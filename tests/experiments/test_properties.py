"""The strategies against simulated programs: seeded properties, and cases too slow to run for real."""

import math
import random

import pytest
from bisect_simulation import WORLDS, measure
from hypothesis import Phase as Stage
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated_lab import SimulatedLab, failed, hung, passed

from stallscope.experiments.bisect.scale import Axis, CountSeries
from stallscope.experiments.bisect.strategy import Bisection
from stallscope.experiments.order.frameworks import ListedTests
from stallscope.experiments.order.strategy import OrderSearch
from stallscope.experiments.reduce.shrink import shrink, subsets
from stallscope.experiments.reduce.strategy import Reduction
from stallscope.experiments.triage.strategy import Triage
from stallscope.experiments.triage.subject import Subject
from stallscope.model.run import Phase, RunResult
from stallscope.model.verdict import Cause

seeded = settings(max_examples=20, phases=[Stage.generate])


def bisect(program, low=1, high=1000, budget_s=math.inf, **axis):
    lab = SimulatedLab(lambda request: program(request.params["n"]), budget_s)
    return Bisection(CountSeries(lab, Axis("n", low, high, **axis))).search()


def watched(seconds):
    """A program that computes for seconds(n), under the keeper's rule for overdue runs."""

    def program(request):
        wanted_s, predicted_s = seconds(request.params["n"]), request.expected_s.get("", math.inf)
        limit_s = max(10 * predicted_s, predicted_s + 300)
        why = "timeout" if (request.limit_s or math.inf) < limit_s else "overdue"
        limit_s = min(limit_s, request.limit_s or math.inf)
        if wanted_s <= limit_s:
            return passed(wanted_s, longest_stall_s=wanted_s)
        cause = Cause("computing", "likely", "It computes.")
        return RunResult(outcome="timeout", stopped_for=why, cause=cause, duration_s=limit_s)

    return program


@seeded
@given(st.integers(1, 60).flatmap(lambda bits: st.integers(2, 2**bits)), st.integers(1, 1000))
def test_a_sure_fault_has_its_exact_threshold_within_the_bound(threshold, headroom):
    result = bisect(lambda n: hung() if n >= threshold else passed(), high=threshold * headroom)
    assert (result.last_good, result.first_bad) == (threshold - 1, threshold)
    assert result.confidence >= 0.95 and result.ending == "finished"
    assert len(result.trials) <= 2 * math.log2(threshold) + 8
    assert all(int(trial.setting[2:]) <= 4 * threshold for trial in result.trials)


@seeded
@given(st.integers(-50, 0), st.integers(1, 100))
def test_counts_may_start_at_or_below_zero(low, above):
    assert bisect(lambda n: hung() if n >= low + above else passed(), low, 200).first_bad == low + above


@seeded
@given(st.integers(2, 40).flatmap(lambda count: st.tuples(st.just(count), st.integers(1, count - 1))))
def test_ordered_choices(case):
    count, first = case
    names = tuple(f"v{index:02}" for index in range(count))
    result = bisect(lambda v: failed() if v >= names[first] else passed(), 0, count - 1, choices=names)
    assert (result.last_good, result.first_bad) == (names[first - 1], names[first])


@seeded
@given(st.integers(2, 500), st.integers(1, 300), st.integers(1, 400))
def test_a_stretch_that_fails_otherwise_is_never_the_answer(start, width, further):
    def program(n):
        return failed(2) if start <= n < start + width else hung() if n >= start + further else passed()

    result = bisect(program, high=1000, anchor=1000)
    assert result.signature.outcome == "hung" and result.ending == "finished"
    assert (program(result.last_good).outcome, program(result.first_bad).outcome) == ("passed", "hung")
    assert result.exact or further <= width


@seeded
@given(st.integers(2, 10**6), st.floats(10, 5000))
def test_any_budget_gives_an_interval_that_holds_the_threshold_or_no_claim(threshold, budget_s):
    result = bisect(lambda n: hung() if n >= threshold else passed(), high=10**6, budget_s=budget_s)
    if result.first_bad is not None:
        assert result.last_good < threshold <= result.first_bad
    else:
        assert result.answer in ("undecided", "no-fault") and result.ending == "budget"


@seeded
@given(st.sampled_from([0, 1, 2, 3]), st.floats(0, 100), st.floats(1e-6, 1e-2), st.floats(0, 400))
def test_a_program_that_only_gets_slower_is_never_hung(power, fixed_s, each_s, cold_s):
    def slow():
        extra = [cold_s]
        return SimulatedLab(
            watched(lambda n: fixed_s + each_s * n**power + (extra.pop() if extra else 0)), 1e12
        )

    assert Bisection(CountSeries(slow(), Axis("n", 1, 5000))).search().answer == "no-fault"
    assert Triage(slow(), Subject("bench", Axis("n", 1, 5000))).search().verdict in ("healthy", "slow")


def test_a_step_in_cost_is_cleared_by_running_it_with_more_time():
    lab = SimulatedLab(watched(lambda n: 1 if n < 50 else 500), 1e6)
    result = Triage(lab, Subject("bench", Axis("n", 1, 100))).search()
    assert result.verdict == "healthy" and any(one.run.outcome == "timeout" for one in lab.attempts)


def test_an_endless_loop_is_hung_with_its_boundary():
    lab = SimulatedLab(watched(lambda n: 1 + n * 1e-5 if n < 70001 else math.inf), 1e6)
    result = Triage(lab, Subject("bench", Axis("n", 1, 10**7))).search()
    assert (result.verdict, result.bisect.first_bad) == ("hung", 70001)


def test_a_phase_that_moves_with_the_count_shows_a_limit_of_time():
    def program(n):
        phases, now = [], 0.0
        for name, each_s in (("short", 1.5), ("long", 3.5)):
            if n * each_s > 20:
                return hung(phases=(*phases, Phase(name, now)))
            phases.append(Phase(name, now, now + n * each_s, n * each_s))
            now += n * each_s
        return passed(now, phases=tuple(phases))

    result = bisect(program, high=50)
    assert (result.first_bad, round(result.time_limit_s)) == (6, 19)
    assert 'The phase moves with n: "long" at 6, "short" at 16.' in result.notes


def test_a_boundary_that_moves_from_run_to_run_gets_an_interval():
    rng = random.Random(1)
    result = bisect(lambda n: hung() if n * rng.gauss(1, 0.03) > 50_000 else passed(), high=10**6)
    assert (result.answer, result.ending) == ("gradual", "finished")
    assert 40_000 < result.last_good < result.first_bad < 60_000


@pytest.mark.parametrize(
    ("fails", "answer"),
    [
        (lambda n, rng: True, "always"),
        (lambda n, rng: rng.random() < 0.4, "chance"),
        (lambda n, rng: rng.random() > 0.99**n, "chance-per-iteration"),
        (lambda n, rng: n % 64 == 0, "scattered"),
    ],
)
def test_says_why_there_is_no_threshold(fails, answer):
    rng = random.Random(2)
    results = [bisect(lambda n: hung() if fails(n, rng) else passed()) for _ in range(5)]
    said = [(result.answer, result.last_good, result.first_bad, result.exit_status) for result in results]
    assert said.count((answer, None, None, 0)) >= 3


@pytest.mark.long
@pytest.mark.parametrize("world", list(WORLDS)[1:])
def test_a_sample_of_the_simulation_is_consistent_with_its_goal(world):
    # At the goal of 93.5%, fewer than 43 of 50 are right under 2 times in 100.
    assert measure(WORLDS[world], 50, seed=1)[0] >= 43


@seeded
@given(
    st.integers(1, 300).flatmap(lambda n: st.tuples(st.just(n), st.sets(st.integers(0, n - 1), max_size=4)))
)
def test_shrinking_finds_exactly_what_is_needed(case):
    count, needed = case
    assert set(shrink(range(count), lambda part: needed <= set(part))) == needed


@seeded
@given(st.sets(st.sampled_from(list(subsets("abcde"))), min_size=1))
def test_reducing_few_flags_is_exact_in_any_space(faulty):
    lab = SimulatedLab(lambda request: hung() if tuple(request.params["f"]) in faulty else passed())
    result = Reduction(lab, "f", "abcde").search()
    assert result.minimal in faulty and len(result.minimal) == min(map(len, faulty)) and result.exhaustive
    cures = [part for part in subsets("abcde") if set(part) > set(result.minimal) and part not in faulty]
    if cures:
        assert tuple(sorted(result.minimal + result.cure)) in cures
        assert len(result.minimal + result.cure) == len(cures[0])
    else:
        assert result.cure is None


@seeded
@given(st.permutations(range(30)))
def test_reducing_many_flags_finds_cause_and_cure(order):
    cause, cure = set(order[:3]), order[3]
    lab = SimulatedLab(
        lambda r: hung() if cause <= set(r.params["f"]) and cure not in r.params["f"] else passed()
    )
    result = Reduction(lab, "f", [flag for flag in range(30) if flag != cure], [cure]).search()
    assert (set(result.minimal), result.cure) == (cause, (cure,))


def test_reducing_an_intermittent_fault_repeats_its_passes():
    def search(rng):
        lab = SimulatedLab(
            lambda r: hung() if {"b", "d"} <= set(r.params["f"]) and rng.random() < 0.5 else passed()
        )
        result = Reduction(lab, "f", "abcde").search()
        return result.minimal == ("b", "d") and result.cure is None

    assert sum(search(random.Random(seed)) for seed in range(100)) >= 90


TESTS = tuple(f"t{index}" for index in range(60))


def order(breaks, victim=None):
    def program(request):
        tests = request.params["tests"]
        broken = "t50" in tests and breaks(set(tests[: tests.index("t50")]))
        return failed() if broken else passed()

    return OrderSearch(SimulatedLab(program), ListedTests("tests", TESTS, None), victim).search()


@seeded
@given(st.sets(st.sampled_from(TESTS[:50]), min_size=1, max_size=3))
def test_order_finds_polluters_and_dependencies(culprits):
    result = order(lambda before: culprits <= before)
    assert (result.answer, result.victim, set(result.culprits)) == ("polluted", "t50", culprits)
    assert result.passing_order[0] == "t50"
    result = order(lambda before: not culprits <= before)
    assert (result.answer, result.victim, set(result.culprits)) == ("dependent", "t50", culprits)


def test_order_prefers_one_late_polluter_to_an_early_pair():
    assert order(lambda before: {"t1", "t2"} <= before or "t40" in before).culprits == ("t40",)


@pytest.mark.parametrize("victim", [None, "t50"])
def test_order_finds_a_polluter_that_usually_runs_later(victim):
    assert order(lambda before: "t55" in before, victim).culprits == ("t55",)


def test_order_does_not_blame_a_test_for_chance():
    rng = random.Random(1)
    assert sum(bool(order(lambda _: rng.random() < 0.5, "t50").culprits) for _ in range(200)) <= 10
