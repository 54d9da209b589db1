"""`history`, on stored results."""

import json
import os
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from msgspec.structs import replace
from nightly_samples import failure, hang, run, save, ten_nights

import stallscope
from stallscope.experiments.history import digesting
from stallscope.experiments.history.index import INDEX
from stallscope.model.run import Metric
from stallscope.model.suites import Case, SuiteResult
from stallscope.record.faults.signature import signature
from stallscope.report.formats import csv_table, junit, markdown
from support import STALLSCOPE

RELEASED = Path(__file__).parents[1] / "promises/format-1"


@pytest.fixture
def top(tmp_path):
    return tmp_path / "nights"


@pytest.fixture
def history(top, tmp_path):
    """history(*runs) stores each in a folder of its own, and surveys all that is stored."""

    def survey(*runs, **options):
        for number, result in enumerate(runs):
            save(top / f"r{number}", result)
        return stallscope.history(top, out=tmp_path / "dashboard", **options)

    return survey


def nightly(*times, **fields):
    return [run(night, ms=ms, **fields) for night, ms in enumerate(times, 1)]


def test_it_names_the_night_and_what_changed_there_and_groups_the_hang(top, tmp_path):
    ten_nights(top)
    done = subprocess.run(
        [STALLSCOPE, "history", "nights", "--out", "out"], cwd=tmp_path, capture_output=True, text=True
    )
    result = json.loads((tmp_path / "out/result.json").read_text())
    (change,), (fault,) = result["changes"], result["faults"]
    assert (done.returncode, result["kind"]) == (1, "history")
    assert (change["name"], change["metric"], change["verdict"]) == ("fft", "time", "worse")
    assert (change["ratio"], change["labels"]) == (pytest.approx(2, rel=0.03), {"driver": "24.35"})
    assert "on night6; underneath: label driver 24.31 → 24.35, POCL_MAX_PTHREAD_COUNT 2 → 1" in done.stdout
    assert fault["runs"] == [str(top / f"night{night}/svd") for night in (3, 7, 9)]
    assert "wait_for_queue" in fault["signature"]
    assert "in 3 of 10 runs, first on night3 and last on night9" in done.stdout


@pytest.mark.parametrize(
    ("times", "verdicts", "trouble"),
    [
        ([100] * 10, [], False),
        ([100] * 5 + [50] * 5, ["better"], False),
        ([100] * 9 + [400], ["worse"], True),
        ([100] * 4 + [200] * 4 + [100] * 4, ["better", "worse"], False),
        ([100] * 4 + [200] * 4 + [100], ["better", "worse"], False),
        ([100] * 4 + [200] * 4 + [150] * 4, ["worse", "better"], True),
        ([100] * 4 + [400] + [100] * 4, [], False),
    ],
)
def test_only_a_regression_that_still_stands_is_trouble(history, times, verdicts, trouble):
    result = history(*nightly(*times))
    assert ([change.verdict for change in result.changes], result.trouble) == (verdicts, trouble)


def test_since_accepts_an_earlier_regression(history):
    assert not history(*nightly(*[100] * 5, *[200] * 5), since="2026-03-06").trouble


def test_a_bad_last_night_of_a_jumpy_benchmark_is_only_noted(history):
    result = history(*nightly(100, 100, 150, *[100] * 8, 160))
    assert not result.changes and "Worse in its latest result alone" in result.notes[0]


def unstarted(night):
    return run(night, outcome="error", summary="Cannot run ./fft: No such file or directory.")


def stopped_suite(night, stopped="The suite has stopped: it ran no tests."):
    return SuiteResult(name="tests", started_at=run(night).started_at, stopped=stopped)


@pytest.mark.parametrize(
    ("nights", "standings", "trouble"),
    [
        ((run, run, hang), ["new"], True),
        ((run, hang, run, hang), ["new"], True),
        ((run, hang, run), ["not seen"], False),
        ((hang, hang, hang), ["old"], False),
        ((hang, run, run, hang, run, hang), ["old"], False),
        ((hang, hang, run, run, run, run, hang, hang), ["new"], True),
        ((hang, hang, failure), ["new", "not seen"], True),
        ((hang,), ["new"], True),
        ((run, run, unstarted), ["new"], True),
        ((unstarted, unstarted, unstarted), ["new"], True),
        ((run, unstarted, run), ["not seen"], False),
        ((hang, hang, unstarted), ["new", "old"], True),
        ((run, stopped_suite), ["new"], True),
        ((stopped_suite, lambda night: stopped_suite(night, "")), ["not seen"], False),
    ],
)
def test_only_a_new_fault_in_the_latest_run_is_trouble(history, nights, standings, trouble):
    result = history(*(make(night) for night, make in enumerate(nights, 1)))
    assert [rate.standing for fault in result.faults for rate in fault.rates] == standings
    assert result.trouble == trouble


def test_hangs_in_two_places_are_two_faults_and_an_interrupted_run_mends_neither(history):
    result = history(run(1), hang(2), hang(3, place="flush"), run(4, outcome="interrupted"))
    assert [len(fault.runs) for fault in result.faults] == [1, 1]
    assert result.trouble and "fft (interrupted)" in result.notes[0]


@pytest.mark.parametrize(
    "other",
    [
        {"host": "node2"},
        {"variables": {"CUDA_VISIBLE_DEVICES": "1"}},
        {"params": {"size": 2}},
        {"name": "svd"},
    ],
)
def test_machines_devices_and_parameters_are_never_pooled(history, other):
    result = history(*nightly(*[100] * 5), *(run(night, ms=300, **other) for night in range(6, 11)))
    assert (len(result.cases), result.changes) == (2, ())
    assert result.cases[0].machine != result.cases[1].machine or not other.keys() & {"host", "variables"}


def test_commands_of_one_program_are_cases_of_their_own(history):
    runs = [run(1, "python", ms, minute=n, command=("python", f"{ms}.py")) for n, ms in enumerate([1, 9] * 5)]
    result = history(*runs)
    assert [(case.name, len(case.nights)) for case in result.cases] == [
        ("python 1.py", 5),
        ("python 9.py", 5),
    ]


def test_hosts_and_parameters_that_are_new_each_night_can_be_followed(history):
    runs = [run(n, ms=100 + 100 * (n > 5), host=f"ci-{n}", params={"build": n}) for n in range(1, 11)]
    notes = " ".join(history(*runs).notes)
    assert "--label machine=NAME" in notes and "--ignore-param build" in notes
    labelled = [replace(one, labels={"machine": "ci"}) for one in runs]
    (change,) = history(*labelled, ignore_params=["build"]).changes
    assert "build 5 → 6" in change.underneath_in_words


def test_units_are_converted_and_each_size_has_its_own_trend(history):
    def sizes(night):
        largest = (3.0, "s") if night > 5 else (300.0, "ms")
        readings = [(1, 1.0, "ms"), (64, 20.0, "ms"), (4096, *largest)]
        return tuple(
            Metric("t", None, value, unit, "lower", label=f"size {n}") for n, value, unit in readings
        )

    result = history(*(run(night, metrics=sizes(night)) for night in range(1, 11)))
    (change,) = result.changes
    assert (result.trends[change.trend].place, change.ratio) == ("size 4096", 10)


@pytest.mark.parametrize(
    ("layout", "names"),
    [
        ("n{night}/{name}", ["n1", "n2", "n3"]),
        ("2026/03/0{night}/{name}", ["2026/03/01", "2026/03/02", "2026/03/03"]),
        ("{name}/{night}", ["2026-03-01", "2026-03-02", "2026-03-03"]),
        ("{name}-{night}", ["2026-03-01", "2026-03-02", "2026-03-03"]),
    ],
)
def test_nights_are_found_in_any_layout(top, history, layout, names):
    for night in (1, 2, 3):
        for minute, name in ((0, "fft"), (200, "svd")):  # The second runs after midnight.
            save(top / layout.format(night=night, name=name), run(night, name, minute=minute))
    (top / "latest").symlink_to(next(top.iterdir()))
    result = history()
    assert [night.name for night in result.nights] == names
    assert [len(case.nights) for case in result.cases] == [3, 3] and len(result.results) == 6


def test_every_kind_of_the_released_version_is_read_and_every_format_written(top, history):
    shutil.copytree(RELEASED, top)
    result = history()
    assert result.skipped == ()
    assert {found.kind for found in result.results} == {folder.name for folder in RELEASED.iterdir()}
    assert result.faults and all(fault.signature for fault in result.faults)
    assert "Faults" in markdown.render(result) and "<testcase" in junit.render(result)
    assert csv_table.render(result).count("\n") == 1 + sum(len(trend.values) for trend in result.trends)


def test_a_bare_exit_status_in_two_programs_is_two_faults(history):
    names = ("fft", "fft", "svd")
    result = history(*(run(n, name, outcome="failed", exit_code=1) for n, name in enumerate(names, 1)))
    assert sorted((f.signature, len(f.runs)) for f in result.faults) == [("exit status 1", n) for n in (1, 2)]


@pytest.mark.parametrize("known", [False, True])
def test_each_test_of_a_suite_is_a_case_and_a_known_fault_is_no_trouble(history, known):
    def suite(night, *cases):
        return SuiteResult(name="tests", started_at=run(night).started_at, cases=cases)

    fine, skipped = Case(name="a", outcome="passed"), Case(name="c", outcome="skipped")
    hung = Case(name="b", outcome="hung", signature=signature(hang(2)), known=known, folder="cases/b")
    result = history(suite(1, fine, replace(fine, name="b"), skipped), suite(2, fine, hung, skipped))
    assert ([case.name for case in result.cases], result.trends) == (["a", "b"], ())
    assert result.faults[0].runs[0].endswith("/r1/cases/b") and result.trouble != known


def test_a_damaged_result_is_named_and_skipped(top, history):
    history(*nightly(*[100] * 5))
    whole = (top / "r0/result.json").read_text()
    (top / "r0/result.json").write_text(whole[:200])
    (top / "r1/result.json").write_text(whole.replace('"format": 1', '"format": 99'))
    (top / "r2/result.json").write_text(whole.replace("2026-03-01T", "yesterday "))
    result = history()
    assert [Path(one.folder).name for one in result.skipped] == ["r0", "r1", "r2"]
    assert len(result.results) == 2


def test_a_folder_whose_name_is_not_text_is_read(top, history):
    save(top / os.fsdecode(b"caf\xe9"), hang(1))
    assert [len(history().faults[0].runs) for _ in range(2)] == [1, 1]


def test_the_index_is_only_a_cache(top, history, monkeypatch):
    ten_nights(top)
    first, read, digest_of = history(), [], digesting.digest_of
    monkeypatch.setattr(digesting, "digest_of", lambda folder: read.append(folder) or digest_of(folder))
    assert history().changes == first.changes and read == []
    save(top / "night10/svd", hang(10, "svd", minute=1))
    shutil.rmtree(top / "night3")
    assert [Path(folder).parent.name for folder in history().faults[0].runs] == [
        "night7",
        "night9",
        "night10",
    ]
    assert read == [top / "night10/svd"]
    for spoil in (lambda path: path.write_bytes(b"junk" * 999), Path.unlink):
        spoil(top / INDEX)
        assert history().changes[0].folder == first.changes[0].folder
    (top / INDEX).unlink()
    (top / INDEX).mkdir()  # so it cannot be written
    assert len(history().results) == 18


def test_two_writers_share_one_index(top, tmp_path):
    for night in range(1, 451):
        save(top / f"n{night}", run(night))
    with ThreadPoolExecutor(2) as pool:
        both = list(pool.map(lambda out: stallscope.history(top, out=tmp_path / out), "ab"))
    assert both[0].trends == both[1].trends and len(both[0].results) == 450
    with sqlite3.connect(top / INDEX) as database:
        assert database.execute("SELECT count(*) FROM results").fetchone() == (450,)


def test_its_own_dashboard_below_the_folder_is_no_result(top):
    ten_nights(top)
    assert [len(stallscope.history(top, out=top / "dashboard").results) for _ in range(2)] == [20, 20]


@pytest.mark.parametrize(
    ("runs", "options", "said"),
    [
        ((), {}, "there is no folder"),
        ((run(1),), {"since": "last week"}, "is not a date"),
        ((run(1),), {"since": "2030-01-01"}, "no result since"),
        ((run(1),), {"metrics": ["speed"]}, 'no run has the metric "speed"'),
    ],
)
def test_bad_input_is_named(history, runs, options, said):
    with pytest.raises(stallscope.StallscopeError, match=said):
        history(*runs, **options)
