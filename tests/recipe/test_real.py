"""Recipes under `stallscope run`, on real programs."""

import importlib.util
import json
import os
import sys

import pytest

from support import PROGRAMS, missing, need


def kinds(result):
    return [finding["kind"] for finding in result["findings"]]


def test_clpeak_gives_a_metric_under_its_phase(supervised):
    need("clpeak")
    process, result = supervised("clpeak", "-p", "tests=kernel-latency", "-p", "platform=0")
    assert (process.returncode, result["outcome"]) == (0, "passed")
    assert {(each["phase"], each["unit"]) for each in result["metrics"]} == {("Kernel launch latency", "us")}


@pytest.mark.long
@pytest.mark.timeout(900)
def test_all_of_clpeak_passes(supervised):
    need("clpeak")
    process, result = supervised("clpeak")
    assert (process.returncode, result["outcome"]) == (0, "passed")
    units = {(each["phase"], each["name"]): each["unit"] for each in result["metrics"]}
    assert units["Global memory bandwidth", "float4"] == "GBPS"
    assert units["Single-precision compute", "float4"] == "GFLOPS"
    assert units["Integer compute Fast 24bit", "int16"] == "GIOPS"
    assert len(units) >= 30 and all(phase for phase, _ in units)
    assert "suspect-timing" not in kinds(result)


def test_clpeak_with_no_platform_fails_though_it_exits_0(supervised, tmp_path):
    need("clpeak")
    process, result = supervised("clpeak", env=os.environ | {"OCL_ICD_VENDORS": str(tmp_path)})
    assert (process.returncode, result["outcome"], result["exit_code"]) == (1, "failed", 0)
    assert "no OpenCL driver is installed" in process.stderr


def test_ctest_gives_each_test_a_phase(supervised, tmp_path):
    need("ctest")
    (tmp_path / "CTestTestfile.cmake").write_text('add_test(good "true")\nadd_test(bad.one "false")\n')
    process, result = supervised("ctest")
    assert (process.returncode, result["outcome"]) == (8, "failed")
    assert [phase["name"] for phase in result["phases"]] == ["good", "bad.one"]
    assert any("bad.one" in finding["text"] for finding in result["findings"])
    process, result = supervised("ctest", "-p", "tests=good", "-p", f"build={tmp_path}", cwd="/")
    assert (process.returncode, [metric["name"] for metric in result["metrics"]]) == (
        0,
        ["good", "total time"],
    )


def test_ctest_selects_a_test_by_its_exact_name(supervised, tmp_path):
    need("ctest")
    names = ["c++ (1-d)", "a.b", "a_b"]
    (tmp_path / "CTestTestfile.cmake").write_text("".join(f'add_test("{name}" "true")\n' for name in names))
    _, result = supervised("ctest", "-p", 'tests=["c++ (1-d)", "a.b"]')
    assert (result["outcome"], [phase["name"] for phase in result["phases"]]) == ("passed", names[:2])


@pytest.mark.parametrize(("by", "outcome"), [(0, "passed"), (1, "failed")])
def test_oclgrind_as_a_wrapper_finds_an_overrun(supervised, build, tmp_path, by, outcome):
    need("oclgrind")
    (tmp_path / "r.yaml").write_text(f"""
command: [{build("recipes/overrun.c", "-lOpenCL")}, {by}]
wrapper: [oclgrind]
metrics: [{{name: items, pattern: 'items: (?P<value>\\d+)'}}]
fail_on: '^Invalid write'
""")
    _, result = supervised("r.yaml")
    assert (result["outcome"], result["exit_code"], result["metrics"][0]["value"]) == (outcome, 0, 16)


@pytest.mark.parametrize(
    ("mode", "word"), [("honest", None), ("last-kernel", "suspect"), ("unit-slip", "impossible")]
)
def test_a_claimed_time_is_held_against_the_clock(supervised, tmp_path, mode, word):
    (tmp_path / "r.yaml").write_text(f"""
command: [{sys.executable}, {PROGRAMS / "recipes/timer.py"}, {mode}]
phases: [{{name: reduce, start: reducing}}]
metrics: [{{name: time, pattern: 'time: (?P<value>\\S+) ms', unit: ms}}]
audit: [{{metric: time, phase: reduce}}]
""")
    _, result = supervised("r.yaml")
    said = [finding["text"] for finding in result["findings"] if finding["kind"] == "suspect-timing"]
    assert result["outcome"] == "passed"
    assert [f" is {word}: " in text for text in said] == [True] * bool(word)


def test_steps_prompts_and_a_result_file_in_a_folder_with_an_awkward_name(supervised, tmp_path):
    folder = tmp_path / "mes données"
    folder.mkdir()
    (folder / "le banc").write_text(
        '#!/bin/sh\nprintf "Size? "; read size; echo "size=$size" >out; echo run >>log\n'
    )
    (folder / "le banc").chmod(0o755)
    (folder / "r.yaml").write_text("""
command: [./le banc]
params: {size: 12}
setup: [[sh, -c, echo setup >>log]]
warmup: [[sh, -c, echo warmup >>log]]
cleanup: [[sh, -c, echo cleanup >>log]]
answers: [{prompt: 'Size\\?', send: "{{ size }}"}]
metrics: [{name: size, file: out, pattern: 'size=(?P<value>\\d+)'}]
checks: [{metric: size, max: 20}]
""")
    process, result = supervised(folder / "r.yaml", "-p", "size=21")
    assert (process.returncode, result["metrics"][0]["value"]) == (1, 21)
    assert "check-failed" in kinds(result)
    assert (folder / "log").read_text().split() == ["setup", "warmup", "run", "cleanup"]


@pytest.mark.long
@pytest.mark.timeout(900)
def test_mcxcl_on_a_cold_cache_is_compiling_and_not_hung(supervised, tmp_path):
    if not importlib.util.find_spec("pmcxcl"):
        missing("pmcxcl is not installed")
    # Without the preload, PoCL 3.1 fails to find its own headers when pmcxcl loads it.
    env = os.environ | {"POCL_CACHE_DIR": str(tmp_path / "cache"), "LD_PRELOAD": "libstdc++.so.6"}
    params = [f"binary={PROGRAMS / 'recipes/pmcxcl_cli.py'}", "bench=cube60b", "photons=1e5", "opt=0"]
    limits = ["--stall-after", "2s", "--hang-after", "4s"]
    process, result = supervised("mcxcl", *(f"-p{param}" for param in params), *limits, env=env)
    assert (process.returncode, result["outcome"]) == (0, "passed")
    longest = max(result["stalls"], key=lambda stall: stall["end_s"] - stall["start_s"])
    assert longest["cause"]["kind"] == "compiling" and longest["end_s"] - longest["start_s"] > 4
    assert 27 < next(each["value"] for each in result["metrics"] if each["name"] == "absorbed") < 28


def test_googletest_under_the_arrayfire_recipe(supervised, build):
    if not os.path.exists("/usr/include/gtest/gtest.h"):
        missing("GoogleTest is not installed")
    binary = build("recipes/device_test.cc", "-O0", "-lgtest_main", "-lgtest")
    process, result = supervised("arrayfire", "-p", f"binary={binary}", "-p", "device=1")
    assert (process.returncode, result["metrics"][0]["value"]) == (0, 2)
    assert [phase["name"] for phase in result["phases"]] == ["Device.Exists", "Device.IsChosen"]
    process, result = supervised("arrayfire", "-p", f"binary={binary}")
    assert process.returncode == 1 and "Device.IsChosen" in result["summary"]


def test_a_run_that_prints_nan_fails_for_that_alone(supervised, tmp_path):
    (tmp_path / "r.yaml").write_text("command: [echo, x=nan]\nmetrics: [{name: x, pattern: 'x=(.+)'}]")
    process, result = supervised("r.yaml")
    assert (process.returncode, kinds(result)) == (1, ["bad-metric"])


@pytest.mark.parametrize("words", ["bisect --param v --choices 1.9,1.10", "sweep --vary v=1.9,1.10"])
def test_versions_on_the_command_line_are_stored_alike(cli, tmp_path, words):
    cli(*words.split(), "--out", "out", "--", "test", "{{v}}", "=", "1.9")
    trials = json.loads((tmp_path / "out/result.json").read_text())["trials"]
    assert {(t["params"]["v"], t["outcome"]) for t in trials} == {("1.9", "passed"), ("1.10", "failed")}
