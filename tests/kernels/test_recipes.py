import json
import subprocess

import pytest

from support import STALLSCOPE

long = pytest.mark.long


@pytest.fixture
def stallscope(tmp_path):
    """Runs a command from another folder, with our programs off the PATH, and returns its result."""

    def run(words, status=0):
        command = ["env", "PATH=/usr/bin:/bin", STALLSCOPE, *words.split(), "--out", "out"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads((tmp_path / "out/result.json").read_text())

    return run


def metrics(result):
    return [(metric["phase"], metric["name"], metric["unit"]) for metric in result["metrics"]]


def test_peak_names_its_metrics_by_type(stallscope):
    result = stallscope("run peak -p device=cpu -p short=true")
    assert metrics(result) == [("bandwidth", "float4", "GB/s"), ("single", "float4", "GFLOPS")]


@long
def test_photon_reports_speed_and_absorbed(stallscope):
    result = stallscope("run photon -p device=cpu -p photons=5e4 -p reflect=true")
    assert metrics(result) == [("simulate", "speed", "photon/ms"), ("simulate", "absorbed", "%")]
    assert result["metrics"][1]["value"] == pytest.approx(27.24, abs=0.6)


@long
def test_reduce_reports_three_times(stallscope):
    result = stallscope("run reduce -p device=cpu -p size=1e6 -p type=int")
    assert [name for _, name, _ in metrics(result)] == ["last-event", "all-events", "host", "bandwidth"]


@long
@pytest.mark.parametrize(
    ("target", "kernel"), [("demo", "float_counter"), ("faults -p fault=build-flag", "walk_to_wall")]
)
def test_an_endless_kernel_is_caught_and_named(stallscope, target, kernel):
    result = stallscope(f"run {target} --timeout 60", status=124)
    assert (result["outcome"], result["cause"]["kind"]) == ("hung", "spinning")
    assert kernel in result["cause"]["summary"]


@long
def test_an_event_that_never_completes_is_a_hang(stallscope):
    assert stallscope("run faults -p fault=lost-event --timeout 60", status=124)["outcome"] == "hung"


@long
def test_a_straggler_is_left_to_finish(stallscope):
    assert stallscope("run faults -p fault=straggler -p count=6e6")["outcome"] == "passed"


@long
def test_the_polluting_test_is_found(stallscope):
    result = stallscope("order faults -p fault=test-order")
    assert (result["victim"], result["culprits"]) == ("sum", ["scale"])
