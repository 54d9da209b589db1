"""Signatures, fits, rates and --bad-if."""

import pytest
from simulated_lab import failed, hung, passed

from stallscope.diagnosis.signature import same_fault, signature
from stallscope.experiments.bisect.condition import Condition
from stallscope.model.machine import KernelLog, KernelMessage
from stallscope.model.run import Chunk, Metric, Stall
from stallscope.model.stacks import Frame, Stack
from stallscope.stats import fit
from stallscope.stats.rates import rate


def stuck_in(*modules, **fields):
    stack = Stack(1, (1,), tuple(Frame(None, module) for module in modules))
    return signature(hung(stalls=(Stall(start_s=0, stacks=(stack,)),), command=("./bench",), **fields))


def test_a_spin_is_the_same_fault_wherever_in_its_loop_it_is_caught():
    in_driver = stuck_in("/lib/libc.so.6", "/opt/1.2/libdriver.so.1.2", "/x/bench")
    assert in_driver.modules == ("libdriver.so", "the program")
    assert same_fault(in_driver, stuck_in("[vdso]", "/opt/1.3/libdriver-1.3.so", "/x/bench"))
    assert same_fault(in_driver, stuck_in("/x/bench"))


def test_another_library_cause_or_kernel_line_is_another_fault():
    fault = stuck_in("libdriver.so", "bench")
    line = KernelMessage(at_s=1, text="", kind="nvidia-xid", gpu_fault=True, ours="proven")
    assert not same_fault(fault, stuck_in("libmpi.so", "bench"))
    assert not same_fault(fault, stuck_in("libdriver.so", "bench", cause="deadlock"))
    assert not same_fault(fault, stuck_in("libdriver.so", "bench", kernel_log=KernelLog("", None, (line,))))
    assert not same_fault(signature(failed(1)), signature(failed(2)))


def test_a_fit_leaves_out_a_cold_first_run():
    found = fit.fit_points("", [(1, 59.0), (4, 0.9), (16, 2.1), (64, 6.9)])
    assert (found.fixed_s, found.each_s, found.power) == (pytest.approx(0.5), pytest.approx(0.1), 1)


def test_a_fit_follows_a_square():
    found = fit.fit_points("", [(n, 0.2 + 0.01 * n * n) for n in (1, 4, 16, 64)])
    assert found.seconds(256) == pytest.approx(0.2 + 0.01 * 256**2)


def test_a_prediction_is_by_phase_and_reaches_four_times_the_largest_pass():
    timings = [(n, {"": 3.0 + n, "build": 3.0, "kernel": float(n)}) for n in (1, 10)]
    assert fit.expected(timings, 40) == pytest.approx({"": 43, "build": 3, "kernel": 40})
    assert fit.expected(timings, 41) == {}


@pytest.mark.parametrize(
    ("count", "runs", "low", "high"),
    [
        (0, 10, 0, 1 - 0.025**0.1),
        (10, 10, 0.025**0.1, 1),
        (3, 10, 0.06674, 0.65245),
        (50, 100, 0.39832, 0.60168),
    ],
)
def test_rates_have_the_clopper_pearson_interval(count, runs, low, high):
    found = rate(count, runs)
    assert (found.low, found.high) == pytest.approx((low, high), abs=1e-5)


@pytest.mark.parametrize(
    ("text", "judgement"),
    [
        ("duration_s > 1m", "reproduced"),
        ("duration_s>2m", "passed"),
        ("float 4 < 1e3 and duration_s >= 90", "reproduced"),
        ("compute/float 4 < 100 or float 4 > 900", "passed"),
        ("bandwidth/float 4 < 1000", "unusable"),
    ],
)
def test_bad_if(text, judgement):
    run = passed(90, metrics=(Metric("float 4", "compute", 500),))
    assert Condition.parse(text).judge(run, ended_normally=True) == judgement


def failed_saying(text):
    return signature(failed(1, output=(Chunk(0, "stderr", text),)))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("error: cannot allocate 512 MiB", "error: result mismatch at 17", False),
        ("Usage: bench [-n N]", "clBuildProgram: CL_BUILD_PROGRAM_FAILURE", False),
        ("in.dat: No such file or directory", "\x1b[31mVerification FAILED\x1b[0m", False),
        ("CL_MEM_OBJECT_ALLOCATION_FAILURE", "what(): std::bad_alloc", True),
        ("CL_OUT_OF_HOST_MEMORY", "CL_OUT_OF_RESOURCES", True),
        ("mismatch at 3: 0.5", "NaN in element 900 of /tmp/xQwZr", True),
        ("out of memory", "", True),
        ("out of memory", "out of memory\nvalidation failed", True),
        ("out of memory", "warning: cache: No such file or directory\ngiving up", True),
        ("out of memory", "cache: No such file or directory\n" + "step\n" * 5, True),
    ],
)
def test_one_exit_status_is_two_faults_only_if_the_errors_are_plainly_different(one, other, same):
    assert same_fault(failed_saying(one), failed_saying(other)) == same


def test_only_the_c_runtime_is_left_out_of_a_place():
    fault = stuck_in(
        "/lib/libm-2.31.so", "/lib/libc-2.31.so", "/lib/ld-linux-x86-64.so.2", "libc-client.so.2007"
    )
    assert fault.modules == ("libc-client.so",)
