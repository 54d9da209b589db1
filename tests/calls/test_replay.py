"""Stalls recorded on an NVIDIA H100 (driver 580) by benchmarks/nvidia_calls.py, diagnosed again."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from stallscope.diagnosis.calls.summary import summarise
from stallscope.diagnosis.diagnoser import replay
from stallscope.record import looks


def recorded(case):
    stalls = looks.read(Path(__file__).with_name("records") / f"{case}.jsonl.gz")
    return [look for look in stalls[-1] if any(ring.in_progress for ring in look.rings)]


def last_cause(series):
    return replay(series, 3)[-1].cause


@pytest.mark.parametrize(
    ("case", "named"),
    [
        ("runtime", "Launch 2 of kernel wait_for_peer (global 1024, local 128) has run"),
        ("driver", "Launch 2 of kernel wait_for_peer (global 1024, local 128) has run"),
        ("torch", "Launch 3 of kernel at::cuda::spin_kernel (global 1, local 1) has run"),
        ("triton", "Launch 3 of kernel wait_for_peer (global 256, local 128) has run"),
        ("cupy", "Launch 3 of kernel wait_for_peer (global 1024, local 128) has run"),
        ("opencl", "Launch 3 of kernel wait_for_peer (global 1, local 1) has run"),
    ],
)
def test_the_running_kernel_among_four_is_named_and_is_work(case, named):
    series = recorded(case)
    cause = last_cause(series)
    assert (
        cause.kind == "device-busy" and named in cause.summary and "1 more launch is queued" in cause.summary
    )
    assert [launch.state for launch in summarise(series[-1].rings, 10).pending] == ["running", "queued"]


@pytest.mark.parametrize(
    ("case", "named"), [("graph", "Launch 1 of a CUDA graph has run"), ("host-function", "A host function")]
)
def test_so_is_a_graph_or_a_host_function(case, named):
    assert named in last_cause(recorded(case)).summary


def test_during_a_capture_the_driver_is_not_asked_and_the_answer_is_a_range():
    during, after = ([one.state for one in summarise(look.rings, 10).pending] for look in recorded("capture"))
    assert (during, after) == (["unknown"] * 4, ["running", "queued"])


def test_a_launch_far_beyond_its_like_is_likely_stuck_however_busy_the_gpu():
    series = recorded("like")
    cause = last_cause(series)
    assert series[-1].devices[0].state == "busy-for-us"
    assert (cause.kind, cause.confidence) == ("device-wait", "likely")
    assert "the 49 before it took 2.01 ms each" in cause.summary and not cause.ends_run("proven")


def test_without_the_record_the_message_says_how_to_get_it():
    cause = last_cause([replace(look, rings=(), calls_mode="auto") for look in recorded("like")])
    assert cause.kind == "device-busy" and "--calls on" in cause.next_step


def test_launches_that_complete_are_work_on_a_gpu_that_cannot_be_observed():
    series = [replace(look, devices=()) for look in recorded("runtime")]
    assert last_cause(series).kind == "unknown"
    (ring,) = series[-1].rings
    series[-1] = replace(series[-1], rings=(replace(ring, completed=ring.completed + 1),))
    assert last_cause(series).kind == "device-busy"


def test_an_event_that_is_never_set_is_proof_on_nvidias_opencl_too():
    cause = last_cause(recorded("gate"))
    assert (cause.kind, cause.confidence) == (
        "deadlock",
        "proven",
    ) and "499 launches completed" in cause.summary
