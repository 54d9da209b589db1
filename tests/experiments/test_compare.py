import pytest

from stallscope.experiments.compare.gate import compare_runs
from stallscope.experiments.sweep.nodes import odd_nodes
from stallscope.model.errors import StallscopeError
from stallscope.model.run import Metric
from stallscope.model.sweeps import SweepTrial


def runs(*values, outcome="passed", better="higher", seconds=1.0, **params):
    return [
        SweepTrial(
            params=params,
            outcome=outcome,
            folder="",
            duration_s=seconds,
            metrics=(Metric("speed", None, value, "x", better),),
        )
        for value in values
    ]


def verdicts(result):
    return [change.verdict for change in result.changes]


STEADY = (100, 101, 99)
HALVED = (50, 50.5, 49.5)


def test_gives_the_ratio_with_an_interval_around_it():
    result = compare_runs({"old": runs(*STEADY), "new": runs(*HALVED)})
    (change,) = result.changes
    assert (change.metric, change.verdict, change.ratio) == ("speed", "worse", pytest.approx(0.5))
    assert (change.low, change.high) == (pytest.approx(0.4888, abs=1e-4), pytest.approx(0.5115, abs=1e-4))
    assert result.trouble
    assert result.summary.startswith("Worse: speed went from 99.997 to 49.998 x: 0.5×")


def test_knows_which_way_is_better():
    sides = {"old": runs(*STEADY, better="lower"), "new": runs(*HALVED, better="lower")}
    assert verdicts(compare_runs(sides)) == ["better"]


def test_a_change_with_no_known_direction_is_told_but_not_judged():
    result = compare_runs({"old": runs(*STEADY, better=None), "new": runs(*HALVED, better=None)})
    assert [(c.metric, c.verdict) for c in result.changes] == [("speed", "unknown"), ("duration_s", "same")]
    assert "went down" in result.changes[0].note


def test_killed_runs_are_never_averaged_in():
    new = (
        runs(*STEADY) + runs(1, outcome="hung") + runs(1, outcome="timeout") + runs(1, outcome="interrupted")
    )
    result = compare_runs({"old": runs(*STEADY), "new": new})
    assert [(change.ratio, change.new_runs) for change in result.changes] == [(1, 3)]
    assert [(rate.new_faults, rate.new_runs, rate.verdict) for rate in result.rates] == [(2, 5, "unknown")]


def test_readings_within_one_run_are_one_sample():
    def chatty(value):
        metrics = tuple(Metric("speed", None, value + n / 100, None, "higher") for n in range(50))
        return [SweepTrial(params={}, outcome="passed", folder="", metrics=metrics)]

    (change,) = compare_runs({"old": chatty(100), "new": chatty(80)}).changes
    assert (change.verdict, change.old_runs, change.more_runs) == ("unknown", 1, 2)


def test_a_hang_rate_is_judged_by_the_exact_test():
    result = compare_runs(
        {"old": runs(*[100] * 10), "new": runs(*[100] * 5) + runs(*[0] * 5, outcome="hung")}
    )
    (rate,) = result.rates
    assert (rate.verdict, rate.p_value) == ("worse", pytest.approx(2 * 252 / 15504))
    assert result.trouble


def test_the_gate_fails_when_nothing_passes_any_more_however_few_the_runs():
    result = compare_runs({"old": runs(100), "new": runs(0, outcome="hung")})
    assert result.rates[0].verdict == "unknown"
    assert result.problems == ("no new run passed (1 hung), against 1 of 1 before",)


def test_a_combination_that_always_hung_does_not_fail_the_gate():
    side = runs(*STEADY, opt=3) + runs(0, 0, 0, outcome="hung", opt=1)
    result = compare_runs({"old": side, "new": side}, strict=True)
    assert not result.trouble
    assert {rate.verdict for rate in result.rates} == {"same"}


def test_strict_fails_on_what_is_not_settled():
    sides = {"old": runs(100, 130, 80), "new": runs(90, 140, 85)}
    assert not compare_runs(sides).trouble
    assert "more runs a side" in compare_runs(sides, strict=True).problems[0]


def test_matches_sweeps_by_what_they_vary_and_lists_the_rest():
    old = runs(*STEADY, n=1, driver="a") + runs(*HALVED, n=2, driver="a") + runs(1, n=3, driver="a")
    new = runs(*HALVED, n=2, driver="b") + runs(*HALVED, n=1, driver="b")
    result = compare_runs({"old": old, "new": new, "again": old[:6]})
    assert [(c.side, c.params["n"], c.verdict) for c in result.changes] == [
        ("new", 1, "worse"),
        ("new", 2, "same"),
        ("again", 1, "same"),
        ("again", 2, "same"),
    ]
    assert [(d.what, d.old, d.new, d.side) for d in result.differences] == [
        ("parameter driver", "a", "b", "new")
    ]
    assert "no new run finished on new with n=3, where 1 of 1 passed before" in result.problems
    assert "n=3" in compare_runs({"old": old, "new": new}, allow_missing=True).notes[0]


def test_a_longer_run_with_the_same_metrics_is_noted_and_can_be_judged():
    sides = {"old": runs(*STEADY), "new": runs(*STEADY, seconds=2)}
    assert not compare_runs(sides).trouble
    assert "2× as long" in compare_runs(sides).notes[0]
    assert verdicts(compare_runs(sides, metrics=["duration_s"])) == ["worse"]


def test_refuses_what_cannot_be_compared():
    with pytest.raises(StallscopeError, match="no finished combination in common"):
        compare_runs({"old": runs(1, n=1) + runs(1, n=2), "new": runs(1, n=3)})
    with pytest.raises(StallscopeError, match='no run has the metric "sped"'):
        compare_runs({"old": runs(1), "new": runs(1)}, metrics=["sped"])


def odd(*nodes):
    return {found.node: found.why for found in odd_nodes([run for node in nodes for run in node], ["node"])}


def once(*values):
    return [runs(value, node=f"n{index}") for index, value in enumerate(values)]


def test_names_the_slow_node():
    assert odd(*once(100, 101, 60, 99)) == {"n2": "speed is 60 x, 0.6× that of n0"}
    assert list(odd(runs(*STEADY, node="a"), runs(*HALVED, node="b"))) == ["b"]


def test_names_no_node_on_thin_evidence():
    assert odd(*once(100, 60)) == {}
    assert odd(*once(100, 125, 80, 95, 112)) == {}
    assert odd(*once(100, 100, 97, 100)) == {}
    assert odd(runs(*STEADY, node="a"), runs(100, 100, node="b") + runs(0, outcome="hung", node="b")) == {}


def test_names_the_node_that_hangs_but_not_one_that_the_scheduler_took():
    assert odd(*once(100, 100), runs(0, outcome="hung", node="x")) == {
        "x": "hung in 1 of 1, while the others passed"
    }
    assert odd(*once(100, 100), runs(0, outcome="interrupted", node="x")) == {}
