import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from stallscope.kernels.cli import program
from support import need


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("peak -i 0", '"0" is not a whole number from 1'),
        ("peak -i 1.5", '"1.5" is not a whole number'),
        ("photon -n nan", '"nan" is not a whole number'),
        ("photon -n 1e10", "from 1 to 4,294,967,295"),
        ("peak --tests single,quad", "'quad' is not one of"),
        ("peak --widths 3", "'3' is not one of"),
        ("peak --tests ,", "at least one value"),
        ("photon --save no/such/folder.npy", "missing or read-only"),
    ],
)
def test_bad_usage_is_refused_before_a_driver_is_loaded(words, complaint):
    result = CliRunner().invoke(program, words.split())
    assert result.exit_code == 2
    assert complaint in result.output


def test_an_unknown_device_is_answered_with_the_list(kernels):
    ran = kernels("peak --device voodoo", status=2)
    assert re.match(r'error: no OpenCL device matches "voodoo"\nhint: this machine has 0: ', ran.err)


@pytest.mark.long
def test_a_device_is_named_by_its_number_or_part_of_its_name(kernels):
    number, description = re.findall(r"(\d+): (.* \(cpu;.*)", kernels("devices").out)[-1]
    for name in (number, f" {description[2:].upper()} "):
        assert f"Device: {description}\n" in kernels("faults float-counter -i 1 --device", name).out


@pytest.mark.long
def test_a_machine_with_no_device_is_told_what_to_install(kernels):
    ran = kernels("devices", env={"POCL_DEVICES": "none"}, status=2)
    assert "error: no OpenCL device found\nhint: install" in ran.err


@pytest.mark.long
def test_a_failed_build_shows_the_compiler_s_words(kernels):
    ran = kernels("reduce --flags -DSCALAR=banana", status=1)
    assert "reduce.cl did not build" in ran.err
    assert "unknown type name 'banana'" in ran.err


GPU_SHAPES = """
from stallscope.kernels import peak, photon, reduce
from stallscope.kernels.device import ComputeDevice
from stallscope.kernels.timing import Pace

device = ComputeDevice("oclgrind")
device.is_cpu = False
peak.bandwidth(device, [1, 16], Pace(1, True), 2**16)
reduce.run(device, "int", 9000, 1)
photon.run(device, photon.Scene(reflect=True, sphere=True), 8, 3, 0)
"""


@pytest.mark.long
def test_oclgrind_finds_no_race_or_stray_access_in_the_code_for_gpus(tmp_path):
    command = [need("oclgrind"), "--data-races", "--log", tmp_path / "log", sys.executable, "-c", GPU_SHAPES]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "log").read_text() == ""
