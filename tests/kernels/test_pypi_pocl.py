import ctypes
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from stallscope.kernels.linker import link
from support import need

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="PyPI has PoCL for x86-64 only")


@pytest.fixture
def bare(tmp_path):
    """The variables of a machine with no OpenCL driver, no linker and nothing cached."""
    (tmp_path / "empty").mkdir()
    empty = str(tmp_path / "empty")
    return {"PATH": empty, "OCL_ICD_VENDORS": empty, "POCL_CACHE_DIR": str(tmp_path / "cache")}


def test_the_demo_kernel_runs_on_a_bare_machine(kernels, bare):
    ran = kernels("faults float-counter -i 16777217", env=bare)
    assert "3.0-rc2" in ran.out
    assert ran.out.endswith("Finished\n")


@pytest.mark.parametrize("works", [True, False], ids=["whole", "without-libraries"])
def test_the_systems_linker_is_tried_first(kernels, bare, tmp_path, works):
    linker, status = Path(bare["PATH"], "ld"), tmp_path / "status"
    words = f'{need("ld")} "$@"' + ("" if works else " -lno-such-library")
    linker.write_text(f"#!/bin/sh\n{words}; s=$?; echo $s > {status}; exit $s\n")
    linker.chmod(0o755)
    assert kernels("faults float-counter -i 10", env=bare).out.endswith("Finished\n")
    assert (status.read_text() == "0\n") == works


def test_a_cpu_that_the_compiler_does_not_know_still_runs_kernels(bare):
    script = """
from stallscope.kernels import cli, device, pypi_pocl
target = pypi_pocl.llvm_cpu(device.choose("cpu"))
assert device.choose("cpu").version.endswith("-" + target.value.decode())
target.value = b"generic"
cli.main()
"""
    command = [sys.executable, "-c", script, "reduce", "--size", "1e5"]
    ran = subprocess.run(command, capture_output=True, text=True, env=os.environ | bare)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert "bandwidth" in ran.stdout


@pytest.mark.long
@pytest.mark.parametrize("words", ["peak --short", "photon -n 1e4 -o 0 --reflect", "reduce --size 1e5"])
def test_every_benchmark_runs_on_a_bare_machine(kernels, bare, words):
    assert kernels(words, env=bare).figures


@pytest.mark.parametrize("flags", [(), ("-g", "-fno-plt")])
def test_code_data_and_imports_are_linked(build, tmp_path, flags):
    source = Path(build("kernels/linked.c", "-c", "-fPIC", *flags))
    (tmp_path / "linked.so").write_bytes(link(source.read_bytes()))
    library = ctypes.CDLL(str(tmp_path / "linked.so"))
    library.name.restype = ctypes.c_char_p
    library.filled.restype = ctypes.c_void_p
    assert library.name(2) == b"two"
    assert (library.count(), library.count()) == (41, 42)
    assert library.root(343) == 7
    assert library.filled(5000) % 64 == 0
    assert ctypes.string_at(library.filled(5000)) == b"x" * 5000
