"""Stalls recorded on an NVIDIA H200 (driver 580.178.04) by benchmarks/nvidia_runs.py, diagnosed again."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from stallscope.diagnosis.diagnoser import replay
from stallscope.model.machine import KernelMessage
from stallscope.model.verdict import STUCK
from stallscope.record import looks

HANG_AFTER_S = 3


def recorded(case):
    return looks.read(Path(__file__).with_name("records") / f"{case}.jsonl.gz")[-1]


def causes(series):
    return [assessment.cause for assessment in replay(series, HANG_AFTER_S)]


def with_state(series, state):
    return [replace(look, devices=tuple(replace(d, state=state) for d in look.devices)) for look in series]


@pytest.mark.parametrize(
    "case", ["long-kernel", "blocking-sync", "opencl", "copies", "low-duty", "pid-namespace"]
)
def test_a_silent_gpu_at_work_is_device_busy_throughout(case):
    series = recorded(case)
    assert series[-1].snapshot.at_s - series[0].snapshot.at_s > 2 * HANG_AFTER_S
    assert {cause.kind for cause in causes(series)} == {"device-busy"}


@pytest.mark.parametrize(
    ("case", "function"),
    [
        ("long-kernel", "cudaDeviceSynchronize"),
        ("stuck-stream", "cudaDeviceSynchronize"),
        ("flag-spin", "main"),
    ],
)
def test_the_host_has_a_stack_though_there_was_no_gdb(case, function):
    frames = [frame for look in recorded(case) for stack in look.stacks for frame in stack.frames]
    assert function in {frame.function for frame in frames}


@pytest.mark.parametrize("case", ["flag-spin", "stuck-stream"])
def test_a_host_that_spins_beside_an_idle_gpu_is_stuck(case):
    series = recorded(case)
    cause = causes(series)[-1]
    assert (cause.kind, cause.tid) == ("spinning", series[-1].snapshot.root)
    assert series[-1].devices[0].why in cause.evidence


def test_cudas_wait_beside_an_idle_gpu_never_passes_for_work():
    assert "computing" not in {cause.kind for cause in causes(recorded("stuck-stream"))}


@pytest.mark.parametrize("state", ["busy", "unknown"])
@pytest.mark.parametrize("case", ["flag-spin", "stuck-stream", "blocking-sync", "opencl"])
def test_no_wait_is_stuck_unless_the_gpu_is_proven_idle(case, state):
    assert not {cause.kind for cause in causes(with_state(recorded(case), state))} & STUCK


def test_a_fault_against_us_overrides_a_busy_gpu():
    fault = KernelMessage(at_s=1, text="NVRM: Xid", kind="nvidia-xid", gpu_fault=True, ours="proven")
    series = [replace(look, fault=fault) for look in with_state(recorded("stuck-stream"), "busy-for-us")]
    assert causes(series)[-1].kind == "spinning"
