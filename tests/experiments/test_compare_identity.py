"""The gate holds like against like, and fails a night on which something broke or vanished."""

import subprocess
from types import SimpleNamespace

import pytest

from stallscope.experiments.compare.benchmarks import benchmark_names
from stallscope.experiments.compare.differences import environment_differences, in_words
from stallscope.experiments.compare.gate import compare_runs
from stallscope.experiments.sweep.nodes import odd_nodes
from stallscope.model.environment import Environment, Library
from stallscope.model.plan import MetricRule, Plan
from stallscope.model.run import Metric
from stallscope.model.sweeps import SweepTrial
from stallscope.recipe.reader import OutputReader
from support import STALLSCOPE

PATTERN = r"(?P<name>time|rate): (?P<value>[\d.]+)"


def runs(line, values, benchmark="", outcome="passed", **params):
    """Three runs that print the line once for each value, with a little noise."""
    found = []
    for run in range(3):
        reader = OutputReader(Plan(name="", argv=(), metrics=(MetricRule("metric", PATTERN),)))
        text = "".join(
            line.format(value=f"{value * (1 + ((at + run) % 3 - 1) / 200):.4f}", n=at + 1, size=256 << at % 9)
            + "\n"
            for at, value in enumerate(values)
        )
        metrics = tuple(reader.feed(0, "stdout", text) + reader.finish(0))
        found.append(
            SweepTrial(
                params=params, outcome=outcome, folder="", duration_s=1, metrics=metrics, benchmark=benchmark
            )
        )
    return found


def worse(old, new, **options):
    result = compare_runs({"old": old, "new": new}, **options)
    found = [(c.title, c.ratio and round(c.ratio, 1)) for c in result.changes if c.verdict == "worse"]
    assert result.trouble == bool(found)
    return found


RATE, TIME, SIZED = "rate: {value} GB/s", "time: {value} ms", "size {size}: time: {value} ms"


def test_a_benchmark_that_now_hangs_beside_a_healthy_one_is_named():
    old = runs(RATE, [100], "a") + runs(RATE, [10], "b")
    result = compare_runs({"old": old, "new": old[:3] + runs(RATE, [], "b", "hung")})
    assert result.problems == ("no new run passed with benchmark=b (3 hung), against 3 of 3 before",)


def test_two_benchmarks_with_one_metric_name_are_never_pooled():
    old = runs(RATE, [100], "a") + runs(RATE, [10], "b")
    result = compare_runs({"old": old, "new": old[:3] + runs(RATE, [5], "b")})
    assert [(c.params, c.verdict, c.new) for c in result.changes] == [
        ({"benchmark": "a"}, "same", pytest.approx(100, rel=1e-3)),
        ({"benchmark": "b"}, "worse", pytest.approx(5, rel=1e-3)),
    ]
    assert result.changes[1].new_values == (4.975, 5, 5.025)


@pytest.mark.parametrize(
    ("line", "title"),
    [
        (SIZED, "time at size 4096"),
        ("size {size}: {value:.1} tries, time: {value} ms", "time at size 4096"),
        (TIME, "time at reading 5 of 5"),
        ("step {n}: time: {value} ms", "time at step 5"),
    ],
)
def test_one_place_in_a_series_fails_the_gate(line, title):
    assert worse(runs(line, [0.5, 1, 1.5, 2, 3]), runs(line, [0.5, 1, 1.5, 2, 500])) == [(title, 166.7)]


def test_a_series_is_judged_although_one_run_stopped_short():
    new = runs(SIZED, [1, 2, 300, 8, 16])[:2] + runs(SIZED, [1, 2, 300, 8])[2:]
    assert worse(runs(SIZED, [1, 2, 3, 8, 16]), new) == [("time at size 1024", 100)]


@pytest.mark.parametrize(
    ("line", "title"), [(SIZED, "time at size 65536"), (TIME, "time at the mean of its readings")]
)
def test_one_size_is_judged_in_a_run_that_goes_round_them_for_long(line, title):
    sizes = [1, 2, 3, 4, 5, 6, 7, 8]
    assert [
        found for found, _ in worse(runs(line, [*sizes, 9] * 1200), runs(line, [*sizes, 900] * 1200))
    ] == [title]


def test_a_count_that_is_filed_under_another_phase_has_not_vanished():
    def counted(phase, better):
        metrics = (Metric("tests run", phase, 5, better=better),)
        return [SweepTrial(params={}, outcome="passed", folder="", duration_s=1, metrics=metrics)] * 2

    assert worse(counted("a", None), counted("b", None)) == []
    assert (
        "has it in b" in compare_runs({"old": counted("a", "higher"), "new": counted("b", "higher")}).summary
    )


def test_repeats_of_one_thing_stay_one_measurement():
    line = "iteration {n}: time: {value} ms"
    assert worse(runs(line, [9] + [1] * 30), runs(line, [18] + [2] * 30)) == [("time", 2)]
    assert worse(runs(line, [9] + [1] * 30), runs(line, [9] + [1] * 20)) == []


def test_readings_after_the_first_ten_thousand_count_like_the_rest():
    old = runs(TIME, [1] * 25_000)
    assert worse(old, runs(TIME, [1] * 10_000 + [3] * 15_000)) == [("time", 3)]
    late = worse(old, runs(TIME, [1] * 22_500 + [3] * 2_500))
    assert late == [("time at 90 to 100% of its readings", pytest.approx(3, abs=0.1))]


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        (("rate: {value}MiB/s", [19.5]), ("rate: {value}KiB/s", [1996]), ("rate", 0.1)),
        (("time: {value} ms", [900]), ("time: {value} s", [9]), ("time", 10)),
    ],
)
def test_units_are_converted(old, new, change):
    assert worse(runs(*old), runs(*new)) == [change]


def test_a_figure_stored_with_no_unit_is_never_better_by_a_change_of_unit():
    (change,) = compare_runs(
        {"old": runs("time: {value}", [900]), "new": runs("time: {value} s", [9])}
    ).changes
    assert change.verdict == "unknown" and "no unit" in change.note


def test_a_slow_node_is_found_although_it_prints_a_smaller_unit():
    trials = runs("rate: {value}MiB/s", [19.5], node="a") + runs("rate: {value}KiB/s", [1996], node="b")
    assert [odd.node for odd in odd_nodes(trials, ["node"])] == ["b"]


@pytest.mark.parametrize(
    ("old", "new", "title"),
    [
        ((f"{RATE} {TIME}", [1]), (RATE, [1]), "time"),
        ((SIZED, [1, 2, 4]), (SIZED, [1, 2]), "time at size 1024"),
        ((TIME, [1, 2, 4]), (TIME, [1, 2]), "time"),
    ],
)
def test_a_measurement_that_vanished_fails_the_gate(old, new, title):
    assert worse(runs(*old), runs(*new)) == [(title, None)]
    assert worse(runs(*old), runs(*new), allow_missing=True) == []
    assert (title, None) not in worse(runs(*new), runs(*old))


def test_a_metric_that_came_and_went_before_may_be_absent():
    assert worse(runs(f"{RATE} {TIME}", [1])[:1] + runs(RATE, [1]), runs(RATE, [1])) == []


@pytest.mark.parametrize(
    ("groups", "names"),
    [
        ([["sh a", "sh b"], ["sh b"]], [["sh a", "sh b"], ["sh b"]]),
        (
            [["sh /1/a", "sh /1/b"], ["sh /2/b", "sh /2/a"], ["sh /3/a"]],
            [["sh a", "sh b"], ["sh b", "sh a"], ["sh a"]],
        ),
        ([["sh /mon/a", "sh /tue/a"], ["sh /wed/a"]], [["sh", "sh"], ["sh"]]),
        ([["sh old"], ["sh new"]], [["sh"], ["sh"]]),
    ],
)
def test_commands_tell_benchmarks_of_one_name_apart_where_they_recur(groups, names):
    launches = [[SimpleNamespace(name="sh", command=text.split(), params={}) for text in g] for g in groups]
    assert benchmark_names(launches) == names


def test_what_changed_underneath_is_said_as_a_person_would():
    def machine(pocl, libm, **variables):
        libraries = (
            Library(path="/lib/libm.so.6", version="6", build_id=libm),
            Library(path=f"/lib/libpocl.so.{pocl}", layer="PoCL", version=pocl),
        )
        return Environment(libraries=libraries, variables=variables)

    differences = environment_differences(machine("2.10.0", "aa"), machine("2.15.0", "bb", POCL_DEBUG="1"))
    assert in_words(differences) == ["PoCL 3.1 → 7.1", "POCL_DEBUG unset → 1", "2 libraries"]


def test_the_command_tells_the_benchmarks_of_a_folder_apart(tmp_path):
    def stallscope(*words):
        return subprocess.run([STALLSCOPE, *words], cwd=tmp_path, input="", capture_output=True, text=True)

    for side in ("old", "new"):
        stallscope("run", "--out", f"{side}/1", "--", "sh", "-c", "true")
        stallscope("run", "--out", f"{side}/deeper/2", "--", "sh", "-c", "test ! -d new")
    done = stallscope("compare", "old", "new")
    assert (
        done.returncode == 1 and "no new run passed with benchmark=sh test ! -d new (1 failed)" in done.stderr
    )
    assert stallscope("compare", "old", "new/1").returncode == 1
    assert stallscope("compare", "old", "new/1", "--allow-missing").returncode == 0


def test_two_suites_are_compared_case_by_case(tmp_path):
    (tmp_path / "night.yaml").write_text(
        "cases:\n- {name: steady, command: ['true']}\n- {name: fragile, command: [test, '!', -e, broken]}\n"
    )
    run_in = {"cwd": tmp_path, "input": "", "capture_output": True, "text": True}
    for side in ("old", "new"):
        subprocess.run([STALLSCOPE, "suite", "night.yaml", "--out", side], **run_in)
        (tmp_path / "broken").touch()
    done = subprocess.run([STALLSCOPE, "compare", "old", "new"], **run_in)
    assert done.returncode == 1 and "no new run passed with benchmark=fragile (1 failed)" in done.stderr
