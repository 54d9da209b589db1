"""Where a series of nights is said to change."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallscope.stats.level_shifts import last_strays, level_shifts


def noisy(levels, seed=0, noise=0.03, outliers=0.0):
    rng = random.Random(seed)
    return [
        level * math.exp(rng.gauss(0, noise)) * (rng.uniform(1.15, 2) if rng.random() < outliers else 1)
        for level in levels
    ]


def places(values):
    return [shift.at for shift in level_shifts(values)]


def test_a_tenth_is_placed_within_a_night_among_outliers_and_flat_series_stay_flat():
    placed = false = 0
    for seed in range(500):
        at = 10 + seed % 41
        found = places(noisy([100] * at + [110] * (60 - at), seed, outliers=0.03))
        placed += any(abs(place - at) <= 1 for place in found)
        false += bool(places(noisy([100] * 60, -seed, outliers=0.05)))
    assert placed >= 475 and false <= 10


@pytest.mark.parametrize("at", [2, 3, 4, 5])
def test_a_fourfold_slowdown_within_six_nights_is_put_on_its_night(at):
    (shift,) = level_shifts(noisy([1] * at + [4] * (6 - at)))
    assert (shift.earliest, shift.at, shift.latest) == (at, at, at)
    assert shift.new / shift.old == pytest.approx(4, rel=0.1)


def test_a_regression_that_was_mended_is_two_shifts_and_two_wild_nights_are_none():
    assert places(noisy([1] * 20 + [2] * 3 + [1] * 20)) == [20, 23]
    assert places(noisy([1] * 20 + [2] * 2 + [1] * 20)) == []


def test_one_outlier_at_the_other_level_hides_no_shift():
    assert places(noisy([1, 2, 1, 1, 1, 2, 2, 2, 2, 2])) == [5]


def test_the_last_night_alone_is_a_shift_only_if_nothing_like_it_came_before():
    assert places(noisy([1] * 20 + [1.8])) == [20]
    jumpy = noisy([1] * 5 + [1.6] + [1] * 14 + [1.8])
    assert places(jumpy) == [] and last_strays(jumpy) and not last_strays(jumpy[:-1])


def test_a_benchmark_with_two_modes_or_coarse_figures_does_not_change():
    rng = random.Random(1)
    assert sum(bool(places([rng.choice([1] * 6 + [2]) for _ in range(60)])) for _ in range(200)) <= 10


def test_a_clear_shift_under_the_threshold_does_not_matter():
    values = noisy([100] * 30 + [103] * 30, noise=0.002)
    assert places(values) == [] and [shift.at for shift in level_shifts(values, threshold=0.01)] == [30]


def test_figures_of_zero_and_below_shift_too():
    assert places([0.0] * 6 + [5.0] * 6) == places([-3.0] * 6 + [-6.0] * 6) == [6]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([1.0, 2.0]), max_size=30))
def test_any_series_gives_shifts_in_order(values):
    shifts = level_shifts(values)
    assert all(0 < shift.earliest <= shift.at <= shift.latest < len(values) for shift in shifts)
    assert places(values) == sorted(set(places(values)))
