import runpy
from pathlib import Path

import pytest

from stallscope.stats.significance import exact_test, more_runs_for_rates, outliers, shift, t_quantile

SIMULATION = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "compare_simulation.py")


@pytest.mark.parametrize(
    ("alpha", "freedom", "tabulated"),
    [
        (0.05, 1, 12.706),
        (0.05, 2, 4.303),
        (0.05, 10, 2.228),
        (0.001, 4, 8.610),
        (0.01, 30, 2.750),
        (0.1, 1000, 1.646),
    ],
)
def test_t_quantiles_match_the_tables(alpha, freedom, tabulated):
    assert t_quantile(alpha, freedom) == pytest.approx(tabulated, abs=0.001)


def test_fishers_test_gives_the_tea_tasters_odds():
    assert exact_test([(0, 4, 4, 4)]) == (pytest.approx(2 / 70), 2)
    assert exact_test([(3, 4, 1, 4)]) == (pytest.approx(34 / 70), -1)


def test_more_runs_of_a_combination_that_always_hangs_prove_nothing():
    assert exact_test([(1, 1, 20, 20), (0, 20, 0, 1)]) == (pytest.approx(1), 0)


def test_strata_add_up_to_evidence_that_none_has_alone():
    assert exact_test([(0, 1, 1, 1)])[0] == pytest.approx(1)
    assert exact_test([(0, 1, 1, 1)] * 6)[0] == pytest.approx(2 / 2**6)


def test_says_how_many_more_runs_would_prove_a_rate():
    assert more_runs_for_rates((0, 3, 3, 3), 0.05) == 1
    assert more_runs_for_rates((2, 10, 2, 10), 0.05) is None


@pytest.mark.parametrize(
    ("old", "new", "direction"),
    [
        ([100, 101, 99], [100, 101, 99.5], "same"),
        ([100, 100.1, 99.9], [102, 102.1, 101.9], "same"),  # real, but inside the threshold
        ([100, 101, 99], [104, 105, 103], "unknown"),  # real, and perhaps beyond it
        ([100, 101, 99], [120, 121, 119], "up"),
        ([100, 140, 70], [110, 150, 80], "unknown"),
        ([100], [10], "unknown"),
        ([5, 5, 5], [5, 5, 5], "same"),
        ([0, 0], [0, 0], "same"),
        ([0, 0, 0], [7, 8, 7], "up"),
        ([-10, -10.1, -9.9], [-20, -20.1, -19.9], "down"),
        ([1e-300, 2e-300], [1e300, 2e300], "up"),
    ],
)
def test_direction(old, new, direction):
    assert shift(old, new, threshold=0.05, alpha=0.05).direction == direction


def test_the_runs_asked_for_do_settle_it():
    old, new = [100, 110, 91], [108, 119, 98]
    more = shift(old, new, threshold=0.05, alpha=0.05).more_runs
    times = -(-(3 + more) // 3)
    assert shift(old * times, new * times, threshold=0.05, alpha=0.05).direction == "up"
    assert shift(old * (times // 2), new * (times // 2), threshold=0.05, alpha=0.05).direction == "unknown"


def test_two_outliers_do_not_hide_each_other():
    assert sorted(outliers([100, 101, 50, 99, 100.5, 51, 99.5, 100], 0.05)) == [2, 5]
    assert outliers([100, 101, 98, 99, 103, 97, 99.5, 100], 0.05) == []


@pytest.mark.long
@pytest.mark.parametrize("metrics", [1, 30])
@pytest.mark.parametrize("runs", [3, 10])
@pytest.mark.parametrize("noise", [0.01, 0.2])
def test_identical_sides_seldom_show_a_change(metrics, runs, noise):
    assert SIMULATION["simulate"](SIMULATION["ours"], metrics, runs, noise, 0.0, 1000) <= 65


@pytest.mark.parametrize("metrics", [1, pytest.param(30, marks=pytest.mark.long)])
def test_a_slowdown_of_a_tenth_is_found(metrics):
    assert SIMULATION["simulate"](SIMULATION["ours"], metrics, 10, 0.03, 0.1, 1000) >= 950
