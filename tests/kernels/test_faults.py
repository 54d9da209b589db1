import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

from stallscope.kernels import faults
from stallscope.kernels.errors import BadRequest

long = pytest.mark.long


@long
@pytest.mark.parametrize(
    "words",
    [
        "float-counter -i 16777217",
        "short-counter -i 65535",
        "build-flag -i 1000",
        "build-flag -i 1000 --flags=-cl-mad-enable",
        "straggler -i 1000",
        "lost-event -i 4194304",
        "test-order --tests sum,scale,dot",
    ],
)
def test_each_fault_has_settings_that_pass(kernels, words):
    assert kernels(f"faults {words}").out.endswith("Finished\n")


@long
def test_one_more_flag_hides_the_bug_again(kernels):
    assert kernels("faults build-flag -i 1000 --flags", "-DFAST_STEP -DCLAMP_STEP").out.endswith("Finished\n")


@pytest.mark.parametrize(
    "words",
    [
        "float-counter -i 16777218",
        pytest.param("short-counter -i 65536", marks=long),
        pytest.param("build-flag -i 1 --flags=-DFAST_STEP", marks=long),
        pytest.param("lost-event -i 4194305", marks=long),
    ],
)
def test_one_step_further_never_ends_and_yields_to_ctrl_c(words):
    command = [sys.executable, "-P", "-m", "stallscope.kernels", "faults", *words.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert any(line.startswith("Running") for line in child.stdout)
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(2)
            child.send_signal(signal.SIGINT)
            assert child.wait(30) == -signal.SIGINT
        finally:
            child.kill()


def test_one_test_breaks_a_later_one(kernels):
    ran = kernels("faults test-order", status=1)
    assert "PASS scale\n" in ran.out
    assert ran.err.endswith("error: failed tests: sum\n")


@pytest.mark.parametrize("fault", faults.ENDLESS)
def test_an_endless_kernel_is_refused_on_a_gpu(fault):
    gpu = SimpleNamespace(is_cpu=False, info=SimpleNamespace(name="Arc A770"))
    with pytest.raises(BadRequest, match=r"Arc A770.*freeze its display") as refusal:
        faults.run(gpu, fault, 10**8, (), any_device=False)
    assert "--risk-frozen-display" in refusal.value.hint
