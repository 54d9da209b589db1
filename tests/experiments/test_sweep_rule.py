from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stallscope.experiments.sweep.rule import Observation, fit

AXES = {"bench": ["a", "b", "c"], "opt": [0, 1, 2, 3], "driver": ["1.7", "1.8", "pro"]}


def cells(axes):
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def when(faults, axes=AXES, runs=1):
    return fit(axes, [Observation(cell, int(faults(**cell)), runs) for cell in cells(axes)]).when


@pytest.mark.parametrize(
    ("faults", "text"),
    [
        (lambda bench, opt, driver: opt == 1 and driver == "1.7", "exactly when opt=1 and driver=1.7"),
        (lambda bench, opt, driver: opt >= 2, "exactly when opt≥2"),
        (lambda bench, opt, driver: opt in (1, 2), "exactly when opt in {1, 2}"),
        (lambda bench, opt, driver: opt != 2 and bench == "c", "exactly when bench=c and opt≠2"),
        (
            lambda bench, opt, driver: (opt == 1 and driver != "pro") or (bench == "b" and driver == "1.7"),
            "exactly when opt=1 and driver in {1.7, 1.8}, or when bench=b and driver=1.7",
        ),
        (lambda **_: True, "in every trial"),
    ],
)
def test_states_the_simplest_rule(faults, text):
    assert when(faults) == text


def test_names_the_flag_that_lists_share():
    axes = {"flags": [[], ["-a"], ["-a", "-b"], ["-b", "-c"]]}
    assert when(lambda flags: "-b" in flags, axes) == "exactly when flags has -b"
    assert when(lambda flags: "-a" not in flags, axes) == "exactly when flags lacks -a"


def test_a_fault_that_comes_and_goes_is_never_called_exact():
    def faults(bench, opt, driver):
        return (opt == 1) * {"a": 1, "b": 2, "c": driver != "pro"}[bench]

    assert when(faults, runs=4) == "only when opt=1 (in 11 of those 36 trials)"


def test_scattered_faults_get_no_rule():
    def faults(bench, opt, driver):
        return (AXES["bench"].index(bench) + opt + AXES["driver"].index(driver)) % 3 == 0

    assert when(faults) == ""


def test_combinations_that_never_ran_say_nothing():
    rows = [
        Observation({"a": 0, "b": 0}, 0, 1),
        Observation({"a": 0, "b": 1}, 0, 1),
        Observation({"a": 1, "b": 0}, 1, 1),
    ]
    assert (
        fit({"a": [0, 1], "b": [0, 1]}, [*rows, Observation({"a": 1, "b": 1}, 0, 0)]).when
        == "exactly when a=1"
    )


def test_finds_a_boundary_among_a_thousand_sizes():
    assert when(lambda n: n > 700, {"n": list(range(1000))}) == "exactly when n≥701"


@settings(max_examples=60)
@given(st.dictionaries(st.integers(0, 35), st.integers(1, 2), min_size=1))
def test_every_rule_is_true_of_the_table(faults):
    rows = [Observation(cell, faults.get(index, 0), 2) for index, cell in enumerate(cells(AXES))]
    found = fit(AXES, rows)
    for row in rows if found.clauses else []:
        inside = any(all(row.params[axis] in allowed for axis, allowed in c.items()) for c in found.clauses)
        assert inside or not row.faults
        assert not found.exact or row.faults == 2 * inside
