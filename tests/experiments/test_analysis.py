"""Fits, rates and --bad-if."""

import pytest
from simulated_lab import passed

from stallscope.experiments.bisect.condition import Condition
from stallscope.model.run import Metric
from stallscope.stats import fit
from stallscope.stats.rates import rate


def test_a_fit_leaves_out_a_cold_first_run():
    found = fit.fit_points("", [(1, 59.0), (4, 0.9), (16, 2.1), (64, 6.9)])
    assert (found.fixed_s, found.each_s, found.power) == (pytest.approx(0.5), pytest.approx(0.1), 1)


def test_a_fit_follows_a_square():
    found = fit.fit_points("", [(n, 0.2 + 0.01 * n * n) for n in (1, 4, 16, 64)])
    assert found.seconds(256) == pytest.approx(0.2 + 0.01 * 256**2)


def test_a_prediction_is_by_phase_and_reaches_four_times_the_largest_pass():
    timings = [(n, {"": 3.0 + n, "build": 3.0, "kernel": float(n)}) for n in (1, 10)]
    assert fit.expected(timings, 40) == pytest.approx({"": 43, "build": 3, "kernel": 40})
    assert fit.expected(timings, 41) == {}


@pytest.mark.parametrize(
    ("count", "runs", "low", "high"),
    [
        (0, 10, 0, 1 - 0.025**0.1),
        (10, 10, 0.025**0.1, 1),
        (3, 10, 0.06674, 0.65245),
        (50, 100, 0.39832, 0.60168),
    ],
)
def test_rates_have_the_clopper_pearson_interval(count, runs, low, high):
    found = rate(count, runs)
    assert (found.low, found.high) == pytest.approx((low, high), abs=1e-5)


@pytest.mark.parametrize(
    ("text", "judgement"),
    [
        ("duration_s > 1m", "reproduced"),
        ("duration_s>2m", "passed"),
        ("float 4 < 1e3 and duration_s >= 90", "reproduced"),
        ("compute/float 4 < 100 or float 4 > 900", "passed"),
        ("bandwidth/float 4 < 1000", "unusable"),
    ],
)
def test_bad_if(text, judgement):
    run = passed(90, metrics=(Metric("float 4", "compute", 500),))
    assert Condition.parse(text).judge(run, ended_normally=True) == judgement
