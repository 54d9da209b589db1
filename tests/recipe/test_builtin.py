"""The built-in recipes against saved output. output/README.md says which of it is real."""

from pathlib import Path

import pytest

from stallscope.model.run import Metric
from stallscope.model.verdict import Finding
from stallscope.recipe.checks import failures
from stallscope.recipe.load import builtin_names, load
from stallscope.recipe.reader import OutputReader

OUTPUT = Path(__file__).parent / "output"


def judge(name, text, **params):
    recipe = load(name)
    plan = recipe.plan(recipe.stand_ins() | params)
    reader = OutputReader(plan)
    events = reader.feed(0, "stdout", text.replace("\n", "\r\n")) + reader.finish(0)
    metrics = [event for event in events if isinstance(event, Metric)]
    found = [event for event in events if isinstance(event, Finding)] + failures(plan, metrics, text)
    return [(each.phase, each.name, each.value, each.unit) for each in metrics], found


@pytest.mark.parametrize(
    ("name", "file", "count", "expected"),
    [
        ("mcxcl", "mcxcl-2025", 2, ("results", "absorbed", 17.52652, "%")),
        ("mcxcl", "mcxcl-2025", 2, ("results", "speed", 11.34, "photon/ms")),
        ("mcxcl", "sample-mcxcl-2018", 2, ("results", "speed", 1000, "photon/ms")),
        ("clpeak", "clpeak-2.1", 20, ("Integer compute Fast 24bit", "int16", 13.31, "GOPS")),
        ("clpeak2", "clpeak-2.1", 20, ("Kernel launch latency", "roundtrip", 30.74, "US")),
        ("babelstream", "babelstream-omp", 10, ("results", "Triad", 22681.094, "MB/s")),
        ("babelstream", "babelstream-omp", 10, ("results", "Dot time", 0.00866, "s")),
        ("babelstream", "sample-babelstream-5", 2, ("results", "Copy", 12345678.123, "MBytes/sec")),
        ("autodock-gpu", "autodock-gpu", 1, ("docking", "run time", 17.113, "s")),
        ("autodock-gpu", "sample-ocladock", 1, ("docking", "run time", 512.25, "s")),
        ("ze_peak", "sample-ze_peak-old", 5, ("Global memory bandwidth", "float", 55.5, "GBPS")),
        ("ze_peak", "sample-ze_peak-old", 5, ("Single Precision Compute", "float", 2200.5, "GFLOPS")),
        ("ze_peak", "sample-ze_peak-new", 5, ("Integer Compute", "int4", 1.25e6, "GFLOPS")),
        ("ze_peak", "sample-ze_peak-new", 5, ("Kernel latency", "Kernel launch latency", 9.5, "us")),
        ("ze_bandwidth", "sample-ze_bandwidth-old", 4, ("both ways", "bandwidth at 268435456 B", 20, "GB/s")),
        (
            "ze_bandwidth",
            "sample-ze_bandwidth-new",
            2,
            ("device to host", "bandwidth at 1024 B", 0.25, "GB/s"),
        ),
        ("nvbandwidth", "sample-nvbandwidth", 2, (*["host_to_device_memcpy_ce"] * 2, 55.25, "GB/s")),
        ("nvbandwidth", "sample-nvbandwidth", 2, (*["host_device_latency_sm"] * 2, 750.5, "ns")),
        ("sycl-reduction", "sample-sycl-reduction", 2, ("run", "with reduction", 14303, "ns")),
    ],
)
def test_output_is_read_right(name, file, count, expected):
    metrics, found = judge(name, (OUTPUT / f"{file}.txt").read_text())
    assert (len(metrics), found) == (count, [])
    assert expected in metrics


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("clpeak", "      Tests skipped"),
        ("clpeak2", "        float2   : [error] kernel did not build"),
        ("ze_peak", "Specified device 7 is not valid, will default to the first device"),
        ("autodock-gpu", "The job was not successful."),
        ("babelstream", "Validation failed on a[]. Average error 0.5"),
        ("nvbandwidth", "ERROR: Testcase nope not found!"),
        ("mcxcl", "\x1b[31mMCXCL ERROR(-99):Specified GPU does not exist in unit mcx_host.cpp:533"),
    ],
)
def test_a_failure_is_seen_whatever_the_exit_status(name, line):
    assert judge(name, line + "\n")[1][0].kind == "failure-output"


def test_nvbandwidth_fails_if_a_test_that_was_asked_for_is_waived():
    text = (
        OUTPUT / "sample-nvbandwidth.txt"
    ).read_text() + "Running device_to_device_memcpy_read_ce.\nWaived: \n"
    assert judge("nvbandwidth", text)[1] == []
    asked = ["host_to_device_memcpy_ce", "device_to_device_memcpy_read_ce"]
    assert judge("nvbandwidth", text, tests=asked)[1][0].kind == "failure-output"


@pytest.mark.parametrize(
    ("name", "params", "argv"),
    [
        ("clpeak2", {"backend": "cpu", "device": "0"}, "clpeak --cpu -i 20"),
        ("clpeak2", {"backend": "metal", "device": "1"}, "clpeak --metal --mtl-device 1 -i 20"),
        ("ze_bandwidth", {"device": "0"}, "ze_bandwidth -i 500"),
    ],
)
def test_a_device_is_picked_only_with_flags_that_exist(name, params, argv):
    assert " ".join(load(name).plan(params).argv) == argv


def test_clpeak_takes_no_device_property_for_a_metric():
    metrics, found = judge("clpeak", "    Driver version  : 535.54\n    Compute units   : 2\n")
    assert (metrics, found[0].kind) == ([], "missing-metric")


def test_mcxcl_checks_the_physics():
    text = (OUTPUT / "mcxcl-2025.txt").read_text()
    assert [finding.kind for finding in judge("mcxcl", text, bench="cube60b")[1]] == ["check-failed"]


@pytest.mark.parametrize(
    ("name", "phase", "argv"),
    [
        ("ze_peak", "Single Precision Compute", "ze_peak -i 50 -t sp_compute"),
        ("ze_bandwidth", "device to host", "ze_bandwidth -i 500 -t d2h"),
        ("clpeak", "Transfer bandwidth", "clpeak --transfer-bandwidth"),
        ("clpeak2", "Integer compute", "clpeak --opencl -i 20 --integer-compute"),
        ("nvbandwidth", "device_local_copy", "nvbandwidth -i 3 -t device_local_copy"),
        ("ctest", "svd", "ctest -V --no-tests=error -R ^(svd)$"),
        ("ctest", "svd.*", "ctest -V --no-tests=error -R ^(svd.*)$"),
    ],
)
def test_a_phase_can_be_run_alone(name, phase, argv):
    recipe = load(name)
    assert " ".join(recipe.plan(recipe.narrow(phase)).argv) == argv


def test_ze_peak_runs_where_its_kernels_are(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/ze_peak").touch(0o755)
    (tmp_path / "bin/ze_sp_compute.spv").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert load("ze_peak").plan({}).cwd == str(tmp_path / "bin")
    (tmp_path / "ze_sp_compute.spv").touch()
    assert load("ze_peak").plan({}).cwd is None


@pytest.mark.parametrize("name", builtin_names())
def test_a_built_in_recipe_takes_its_program_and_device_from_parameters(name):
    recipe = load(name)
    given = recipe.stand_ins() | {"binary": "/opt/bench"}
    assert recipe.description and recipe.plan(given).program == "/opt/bench"
    if recipe.device:
        plan = recipe.plan(given | {recipe.device: "37"})
        assert "37" in (*plan.argv, *plan.env.values())


def test_the_list_says_what_is_installed_and_how_it_was_checked(cli, tmp_path):
    (tmp_path / "ze_peak").touch(0o755)
    listed = cli("recipes", env={"PATH": str(tmp_path)}).stdout
    rows = {line.split()[0]: " ".join(line.split()[1:]) for line in listed.splitlines()}
    assert rows["ze_peak"].startswith("ze_peak yes the real program")
    assert rows["nvbandwidth"].startswith("nvbandwidth no documented output")
    assert rows["mcxcl"].startswith("mcxcl no the real program")
    assert rows["demo"].startswith("stallscope-kernels yes")


def test_check_shows_what_would_be_extracted(cli):
    log = OUTPUT / "mcxcl-2025.txt"
    good = cli("recipes", "check", "mcxcl", "--against", log)
    assert good.returncode == 0 and "absorbed = 17.52652 %" in good.stdout and "simulate" in good.stdout
    bad = cli("recipes", "check", "mcxcl", "-p", "bench=cube60b", "--against", "-", input=log.read_text())
    assert bad.returncode == 1 and "below the minimum of 26.6" in bad.stdout
    assert "--bench cube60" in cli("recipes", "check", "mcxcl").stdout
