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


def test_the_runtime_that_nvcc_links_in_is_not_the_users_code():
    assert "cudaDeviceSynchronize called from main" in causes(recorded("stuck-stream"))[-1].summary


def test_a_busy_gpu_is_no_proof_of_work():
    assert {cause.confidence for cause in causes(recorded("long-kernel"))} == {"likely"}


DEAD, ELSEWHERE = 4_000_000, "0000:ff:00.0"


@pytest.mark.parametrize(
    ("state", "fault_has", "more", "kind", "doubt"),
    [
        ("busy-for-us", {}, None, "spinning", None),
        ("unknown", {}, None, "spinning", None),
        ("busy-for-us", {"pid": DEAD}, None, "device-busy", ""),
        ("unknown", {"pid": DEAD}, None, "unknown", ""),
        ("busy-for-us", {"device": ELSEWHERE}, None, "device-busy", ""),
        ("busy-for-us", {}, {"id": ELSEWHERE}, "device-busy", ""),  # its other GPU works on
        ("busy-for-us", {}, {"pids": (DEAD + 1,)}, "device-busy", ""),  # so does another process
        ("unknown", {}, {"id": ELSEWHERE}, "spinning", "other work on a GPU"),
        ("busy-for-us", {"ours": "likely", "by_name": True, "pid": DEAD}, None, "device-busy", ""),
        (
            "unknown",
            {"ours": "likely", "by_name": True, "pid": DEAD},
            None,
            "spinning",
            "about another process",
        ),
    ],
)
def test_a_fault_counts_only_against_the_live_process_that_waits_on_its_device(
    state, fault_has, more, kind, doubt
):
    series = with_state(recorded("stuck-stream"), state)
    process, device = series[-1].snapshot.processes[0], series[-1].devices[0]
    fields = {"ours": "proven", "pid": process.pid, "process": process.name, "device": device.id} | fault_has
    fault = KernelMessage(at_s=1, text="NVRM: Xid", kind="nvidia-xid", gpu_fault=True, **fields)
    devices = (device, replace(device, **more)) if more else (device,)
    cause = causes([replace(look, fault=fault, devices=devices) for look in series])[-1]
    assert cause.kind == kind
    # With none of its own, the fault is as good as an idle GPU.
    assert (
        cause.doubt == causes(recorded("stuck-stream"))[-1].doubt if doubt is None else doubt in cause.doubt
    )
