"""The five cases of docs/cases.md, each with its built-in recipe and a stand-in for the program."""

import os
import shutil

import pytest

from support import PROGRAMS, need


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a stand-in on the PATH under the real program's name."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return lambda program, name: shutil.copy(program, tmp_path / "bin" / name)


def step(result, name):
    return next(step for step in result["steps"] if step["name"] == name)


@pytest.mark.long
def test_ze_peak_hangs_once_one_wait_outlasts_the_fence(search, build, install, tmp_path):
    name = "libze_intel_gpu.so.1"
    driver = build("searches/ze_peak_standin.c", "-DDRIVER", "-shared", "-fPIC", "-s", f"-Wl,-soname,{name}")
    install(driver, name)
    install(build("searches/ze_peak_standin.c", driver, "-Wl,-rpath,$ORIGIN"), "ze_peak")
    (tmp_path / "kmsg").touch()
    _, result = search("triage", "ze_peak", env={"STALLSCOPE_KERNEL_LOG": str(tmp_path / "kmsg")})
    bisect = result["bisect"]
    assert (result["verdict"], bisect["last_good"], bisect["first_bad"]) == ("hung", 5, 6)
    assert result["reproducer"].endswith("ze_peak -i 6 -t sp_compute")
    assert 0.7 < bisect["time_limit_s"] < 1.2
    for conclusion in ("Single Precision Compute", "i915.request_timeout_ms", "once a phase passes about"):
        assert conclusion in result["summary"]
    assert result["signature"]["modules"][0] == "libze_intel_gpu.so"
    assert "sched_yield" in result["example"]["stalls"][-1]["profile"]["syscalls"]


@pytest.mark.long
def test_the_pocl_stall_is_in_perform_ls_and_in_one_version(search, build, install, tmp_path):
    install(build("searches/ocladock_standin.c"), "autodock_gpu_128wi")
    (tmp_path / "docking.yaml").write_text("""
extends: autodock-gpu
params:
  maps: 1stp_protein.maps.fld
  ligand: 1stp_ligand.pdbqt
  runs: 1
  max_energy: -5
  pocl: {default: "1.0", choices: ["0.14", "1.0"]}
env: {STANDIN_POCL: "{{ pocl }}"}
""")
    _, result = search("triage", "docking.yaml")
    assert result["verdict"] == "failed"
    for conclusion in ("binding energy", "pauses for", "perform_LS", "it passes with pocl=0.14"):
        assert conclusion in result["summary"]
    stacks = max(result["example"]["stalls"], key=lambda stall: stall["end_s"] - stall["start_s"])["stacks"]
    assert sorted(len(stack["tids"]) for stack in stacks) == [1, 1, 11]


@pytest.mark.long
def test_mcxcl_hangs_with_two_flags_and_two_more_cure_it(search, build, install):
    install(build("searches/mcxcl_flags_standin.c"), "mcxcl")
    _, result = search("reduce", "mcxcl", "-p", "opt=0")
    assert result["minimal"] == ["-cl-mad-enable", "-DMCX_USE_NATIVE"]
    assert result["cure"] == ["-DMCX_SIMPLIFY_BRANCH", "-DMCX_VECTOR_INDEX"]


def test_the_sycl_reduction_times_only_its_last_kernel(search, install):
    install(PROGRAMS / "searches/reduction_standin.sh", "reduction_timing")
    process, result = search("triage", "sycl-reduction", "--runs", "1")
    assert (process.returncode, result["verdict"]) == (1, "suspect")
    assert any("stays flat" in one["text"] and "last kernel" in one["text"] for one in result["findings"])
    process, result = search("triage", "sycl-reduction", "--runs", "1", out="honest", env={"HONEST": "1"})
    assert (process.returncode, result["verdict"]) == (0, "healthy")


@pytest.mark.long
def test_arrayfire_svd_fails_unless_doubles_run_before_floats(search, build_gtest, tmp_path):
    need("ctest")
    (tmp_path / "test").mkdir()
    program = shutil.copy(build_gtest("svd_standin.cc"), tmp_path / "test/svd_dense_opencl")
    (tmp_path / "CTestTestfile.cmake").write_text(f'add_test(test_svd_dense_opencl "{program}")')
    for recipe in ("ctest", "arrayfire"):
        _, result = search("triage", recipe, out=recipe)
        order = result["order"]
        assert (result["verdict"], order["victim"], order["culprits"]) == (
            "failed",
            "svd/1.Square",
            ["svd/0.Square"],
        )
        assert order["passing_order"] == ["svd/1.Square", "svd/0.Square"]
        assert "svd_standin.cc:16" in step(result, "crash")["text"]
        assert "Invalid Command Queue" in result["summary"]
    assert "[jit]" in step(result, "debug")["output"]
    assert ["clinfo"] in [one["command"] for one in result["environment"]["collected"]]
