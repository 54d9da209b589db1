"""The recipes for common tools, against their saved output and against the tools themselves."""

import subprocess
import sys
from pathlib import Path

import pytest

from stallscope.model.run import Metric
from stallscope.model.verdict import Finding
from stallscope.recipe.checks import failures
from stallscope.recipe.load import load
from stallscope.recipe.reader import OutputReader
from support import PROGRAMS, missing, need

OUTPUT = Path(__file__).parent / "output"


def read(name, text):
    recipe = load(name)
    plan = recipe.plan(recipe.stand_ins())
    reader = OutputReader(plan)
    events = reader.feed(0, "stdout", text.replace("\n", "\r\n")) + reader.finish(0)
    metrics = [event for event in events if isinstance(event, Metric)]
    found = [event for event in events if isinstance(event, Finding)] + failures(plan, metrics, text)
    return [(each.name, each.value, each.unit, each.better) for each in metrics], [
        each.kind for each in found
    ]


@pytest.mark.parametrize(
    ("name", "file", "count", "expected"),
    [
        ("sysbench", "sysbench-cpu", 5, ("speed", 222.73, "events/s", "higher")),
        ("sysbench", "sysbench-memory", 6, ("bandwidth", 2458.62, "MiB/s", "higher")),
        ("sysbench", "sysbench-fileio", 9, ("writes", 3893.6, "ops/s", "higher")),
        ("stress-ng", "stress-ng", 2, ("switch rate", 31823.32, "bogo ops/s", "higher")),
        ("hashcat", "hashcat", 1, ("device 1 speed", 120.5e6, "H/s", "higher")),
        ("pytest", "pytest", 2, ("tests passed", 3, None, "higher")),
        ("osu", "osu-bw", 3, ("16 B", 59.31, "MB/s", "higher")),
        ("osu", "osu-allreduce", 3, ("4 B", 4.13, "us", "lower")),
        (
            "nccl-tests",
            "published-nccl-tests",
            9,
            ("bus bandwidth at 1048576 B float sum", 11.17, "GB/s", "higher"),
        ),
        ("nccl-tests", "published-nccl-tests", 9, ("in-place time at 8 B float sum", 17.72, "us", "lower")),
    ],
)
def test_saved_output_is_read_right(name, file, count, expected):
    metrics, found = read(name, (OUTPUT / f"{file}.txt").read_text())
    assert (len(metrics), found) == (count, [])
    assert expected in metrics


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        # As the issues 176, 37 and 287 of NVIDIA/nccl-tests show them: with no root, no operation, no check.
        (" 4096 1024 float sum 93.73 0.04 0.09 1e-06 93.15 0.04 0.09 1e-06", [93.73, 93.15]),
        (
            " 4294967296 134217728 float 29122 129.05 129.05 1e+00 29169 128.84 128.84 1e+00",
            [29122, 29169, 129.05],
        ),
        (" 33554432 8388608 float none -1 19.56 1715.44 0.00 0 0.78 43046.10 0.00 N/A", [19.56, 0.78]),
        ("[1,0]<stdout>: 8 2 float sum -1 12.90 0.00 0.00 0 12.87 0.00 0.00 0", [12.9, 12.87]),
    ],
)
def test_the_rows_of_each_version_of_nccl_tests(row, expected):
    assert [value for _, value, _, _ in read("nccl-tests", row)[0]] == expected


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("nccl-tests", "# Out of bounds values : 2 FAILED"),
        ("osu", "16                      1.30              Fail"),
        ("fio", "fio: pid=6580, err=2/file:filesetup.c:805, func=open(x), error=No such file or directory"),
    ],
)
def test_a_failure_is_seen(name, line):
    assert read(name, line)[1][0] == "failure-output"


def test_of_google_benchmarks_statistics_only_the_median_is_kept():
    metrics, found = read("gbench", (OUTPUT / "gbench.txt").read_text())
    assert found == [] and {name.split()[0] for name, *_ in metrics} == {
        "BM_copy/64",
        "BM_copy/64_median",
        "BM_sum<int,long>",
        "BM_sum<int,long>_median",
    }


@pytest.mark.long
@pytest.mark.parametrize(
    ("words", "metric"),
    [
        ("fio -- --name=r --rw=read --size=1m", "r read bandwidth"),
        ("sysbench -p events=20", "speed"),
        ("stress-ng -- --cpu-ops 20", "cpu rate"),
    ],
)
def test_the_real_program_passes(supervised, words, metric):
    need(words.split()[0])
    _, result = supervised(*words.split())
    assert result["outcome"] == "passed", result["summary"]
    assert [each["better"] for each in result["metrics"] if each["name"] == metric and each["value"]] == [
        "higher"
    ]


@pytest.mark.long
def test_google_benchmark_is_read_and_its_errors_fail_the_run(supervised, tmp_path):
    if subprocess.run(
        [need("g++"), PROGRAMS / "recipes/copy_bench.cc", "-lbenchmark", "-o", tmp_path / "bench"]
    ).returncode:
        missing("Google Benchmark is not installed")
    _, result = supervised("gbench", "-p", "binary=./bench")
    found = {each["name"]: each["value"] for each in result["metrics"]}
    assert found["copy/4096 bandwidth"] == pytest.approx(4096e9 / found["copy/4096 CPU time"], rel=0.015)
    assert result["outcome"] == "failed" and "no device" in result["summary"]


def test_each_test_of_pytest_is_a_phase_that_can_run_alone(supervised, tmp_path):
    (tmp_path / "test_a.py").write_text(
        "import pytest\n@pytest.mark.parametrize('n', [1, 'a b'])\ndef test_p(n): pass\n"
    )
    binary = f"binary={Path(sys.executable).with_name('pytest')}"
    _, result = supervised("pytest", "-p", binary, "--", "--disable-plugin-autoload")
    names = [phase["name"] for phase in result["phases"]]
    assert (result["outcome"], names[:2]) == ("passed", ["test_a.py::test_p[1]", "test_a.py::test_p[a b]"])
    recipe = load("pytest")
    assert recipe.plan(recipe.narrow(names[1])).argv[-1] == names[1]
