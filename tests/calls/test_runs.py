"""Real programs under `stallscope run`: what the result and the reports say of their calls."""

import json
import subprocess
import sys
from itertools import pairwise

import pytest

from stallscope.model.verdict import STUCK, WORKING
from stallscope.probes.rings.variables import obstacle
from stallscope.recipe.load import load
from support import PROGRAMS, STALLSCOPE, eventually

BRISK = ("--stall-after", "0.3", "--hang-after", "1.5", "--grace", "0.5")


def report(run, form):
    command = [STALLSCOPE, "report", run.out, "--format", form, "-o", "-"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_a_launch_behind_an_event_that_is_never_set_is_named_and_proven(watch, scenes):
    run = watch([scenes, "gate", "500"], "--end-on", "proven")
    result = run.result
    assert run.verdict == ("hung", "deadlock") and "clFinish" in result["summary"]
    assert result["summary"].endswith(
        "Launch 500 of kernel step_once (global 1024, local 64) has not started: "
        "it waits for a user event that was never set. 499 launches completed."
    )
    for calls in (result["calls"], result["stalls"][-1]["calls"]):
        (launch,) = calls["pending"]
        shown = [launch[key] for key in ("kernel", "number", "global_size", "local_size", "state", "options")]
        assert shown == ["step_once", 500, [1024], [64], "waiting", "-DWIDTH=4 -cl-mad-enable"]
    page = (run.out / "report.html").read_text()
    assert "step_once, launch 500" in page and "The last calls before the stall" in page
    assert "atomic_inc" not in page + json.dumps(result)
    assert "| clFinish | queue 1 | has not returned |" in report(run, "markdown")
    slices = [event for event in json.loads(report(run, "perfetto"))["traceEvents"] if event["ph"] == "X"]
    assert sum(event["name"] == "step_once" for event in slices) == 500
    for a, b in pairwise(sorted(slices, key=lambda event: (event["tid"], event["ts"], event["dur"]))):
        assert a["tid"] != b["tid"] or a["ts"] + a["dur"] <= b["ts"] + 1e-3


def test_an_endless_launch_is_held_against_its_like(watch, scenes):
    run = watch([scenes, "endless", "50"])
    cause = run.result["cause"]
    assert (run.verdict, cause["confidence"]) == (("hung", "device-wait"), "likely")
    assert "Launch 50 of kernel churn" in cause["summary"] and "the 49 before it took" in cause["summary"]
    assert [launch["state"] for launch in run.result["calls"]["pending"]] == ["running"] + ["queued"] * 3


@pytest.mark.long
def test_a_long_launch_through_pyopencl_is_named_and_left_alone(start):
    run = start([sys.executable, PROGRAMS / "calls/calibrated.py"], *BRISK, "--details", "never")
    named = "Launch 3 of kernel churn (global 1, local 1) has run"
    eventually(lambda: named in run.journal(), 200)
    run.process.terminate()
    outcome, cause = run.finish().verdict
    assert outcome == "interrupted" and cause not in STUCK


@pytest.mark.long
def test_a_silent_program_whose_launches_complete_is_working(watch, scenes):
    result = watch([scenes, "silent", "50"]).result
    assert result["outcome"] == "passed" and result["stalls"][-1]["cause"]["kind"] in WORKING


@pytest.mark.long
def test_every_process_is_counted_through_fork_and_exec(watch, scenes):
    calls = watch([scenes, "family", "3"]).result["calls"]
    assert sorted(process["launches"] for process in calls["processes"]) == [3, 4, 5]
    assert (calls["launches"], calls["completed"], calls["pending"]) == (12, 12, [])


@pytest.mark.long
def test_a_failed_run_names_its_last_failed_call_and_keeps_no_source(watch, scenes):
    run = watch(["sh", "-c", f"{scenes} errors; exit 1"])
    assert "clCreateBuffer, which gave CL_INVALID_BUFFER_SIZE" in run.findings["failed-call"]
    build = run.result["calls"]["builds"][1]
    assert (build["options"], build["error"]) == ("-DBROKEN", -11)
    assert "undeclared_secret_sauce" in build["message"] and "a[0]" not in build["message"]


@pytest.mark.long
def test_the_record_outlives_a_crash(watch, scenes):
    run = watch([scenes, "crash"])
    assert run.verdict[0] == "crashed" and "Launch 1 of kernel churn" in run.findings["unfinished-launch"]


@pytest.mark.long
def test_timing_only_the_last_of_three_kernels_is_a_finding(watch, scenes):
    assert "it timed 1 of 3 kernels" in watch([scenes, "time-last", "50000000"]).findings["suspect-timing"]
    assert "suspect-timing" not in watch([scenes, "time-all", "50000000"]).findings


@pytest.mark.long
def test_cuda_needs_the_preload_and_the_stall_says_so(watch, build_for_gpu):
    unseen = watch([build_for_gpu(), "cuda-stuck"], timeout=2)
    assert unseen.result["calls"] is None and "--calls on" in unseen.stderr
    seen = watch([build_for_gpu(), "cuda-stuck"], "--calls", "on", timeout=2)
    assert "Launch 1 of kernel stuck (global 1024×2, local 128×1) has run" in seen.result["summary"]
    assert "--calls on" in seen.result["reproduce"] and "--calls on" not in seen.result["cause"]["next_step"]


@pytest.mark.long
def test_level_zero_names_the_wait_the_kernel_and_the_queued_work(watch, build_for_gpu):
    summary = watch([build_for_gpu(), "ze-stuck"], "--calls", "on", timeout=2).result["summary"]
    assert "zeCommandQueueSynchronize" in summary
    assert (
        "50 launches are queued, starting with launch 1 of kernel stuck (global 1048576, local 256)"
        in summary
    )


def test_garbage_in_the_ring_is_a_gap(watch):
    scribble = (
        "import os, random; fd = os.open(os.environ['STALLSCOPE_RING'].split(':')[1], os.O_RDWR);"
        "os.pwrite(fd, b'sscalls1' + random.Random(1).randbytes(4 << 20), 1 << 16);"
        "os.pwrite(fd, b'\\1\\1', 0)"  # last, or the keeper could free these places while they are blank
    )
    result = watch([sys.executable, "-c", scribble]).result
    assert result["outcome"] == "passed"
    assert [gap["why"] for gap in result["gaps"]] == ["the program wrote over their record"]


def test_without_the_library_there_is_a_gap(tmp_path):
    assert "without its recorder" in obstacle(False, str(tmp_path)).why
    (spaced := tmp_path / "a b").mkdir()
    for name in ("layer", "preload"):
        (spaced / f"stallscope-{name}.so").touch()
    assert obstacle(False, str(spaced)) is None and "' '" in obstacle(True, str(spaced)).why


def test_a_built_in_recipe_preloads_unless_it_is_wrapped_or_told_not_to(tmp_path):
    def mode(text):
        (tmp_path / "r.yaml").write_text(text)
        return load(tmp_path / "r.yaml").plan({}).calls

    assert load("clpeak").plan({}).calls == mode("extends: clpeak") == "on"
    assert mode("command: [x]") == mode("extends: clpeak\nwrapper: [apptainer, exec, image]") == "auto"
    assert (mode("extends: clpeak\ncalls: off"), mode("command: [x]\ncalls: on")) == ("off", "on")


@pytest.mark.long
def test_triage_runs_a_faulty_case_again_with_the_preload(start, build_for_gpu):
    limits = ("--stall-after", "0.3", "--timeout", "3", "--budget", "2m")
    result = start([build_for_gpu(), "cuda-stuck"], *limits, verb="triage").finish().result
    (step,) = (step for step in result["steps"] if step["name"] == "calls")
    assert "Launch 1 of kernel stuck" in step["text"]
