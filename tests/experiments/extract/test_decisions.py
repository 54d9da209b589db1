"""What extract decides without running anything."""

import contextlib
import struct
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from stallscope.experiments.extract import suspect
from stallscope.experiments.extract.assemble import Captured
from stallscope.experiments.extract.blame import blame
from stallscope.experiments.extract.c_program import c_source, literal, string
from stallscope.experiments.extract.outputs import compared
from stallscope.experiments.extract.refining import Refiner
from stallscope.experiments.extract.replays import Fate
from stallscope.experiments.extract.shrinking import Shrinker
from stallscope.experiments.extract.sources import Includes, parameters, split_options
from stallscope.model.calls import Call, Calls, PendingLaunch
from stallscope.model.captures import (
    Capture,
    CapturedDevice,
    CapturedLaunch,
    CapturedProgram,
    CodeUnit,
    DeviceMemory,
    KernelArgument,
)
from stallscope.model.run import RunResult
from stallscope.model.searches import Elsewhere
from stallscope.runner.trials.request import Attempt, NoMoreTrials, Request
from support import need

AWKWARD = 'a"b\\ */ ??/ %s %n\n#error é\t{{ 1 }}'


def capture(options=(), name="k", element="float", **launch):
    fields = {"kernel": name, "number": 1, "program": 0, "global_size": (4096,), "local_size": (64,)} | launch
    return Capture(
        device=CapturedDevice(name=name, platform=name, driver=name),
        programs=(CapturedProgram((CodeUnit("source", "kernel.cl", options),)),),
        memories=(DeviceMemory(name="x", size=8, element=element),),
        launches=(CapturedLaunch(**{"inputs": {"x": "x.bin"}} | fields),),
    )


def test_the_applications_text_and_values_reach_c_exactly(tmp_path):
    values = [
        ("float4", struct.pack("4f", 0.1, -0.0, 1e-45, 3.4028234e38)),
        ("float", bytes.fromhex("0100c07f")),
        ("double", struct.pack("d", 1 / 3)),
        ("long2", struct.pack("2q", -(2**63), 1)),
        ("ulong", b"\xff" * 8),
        ("int", b"abc"),
        ("mine */", bytes(range(200))),
    ]
    arrays = [literal(KernelArgument(kind="value", type=type, value=data.hex())) for type, data in values]
    writes = "".join(f"PUT({text});" for text in (string(AWKWARD), *arrays))
    head = "#define CL_TARGET_OPENCL_VERSION 120\n#include <CL/cl.h>\n#include <stdio.h>\n"
    put = "#define PUT(...) fwrite(__VA_ARGS__, sizeof(__VA_ARGS__), 1, stdout)\n"
    (tmp_path / "values.c").write_text(f"{head}{put}int main(void) {{ {writes} }}\n")
    (tmp_path / "whole.c").write_text(c_source(capture((AWKWARD,), AWKWARD)))
    strict = [need("cc"), "-std=c99", "-Wall", "-Werror"]
    subprocess.run([*strict, "-fsyntax-only", "whole.c"], cwd=tmp_path, check=True)
    subprocess.run([*strict, "values.c"], cwd=tmp_path, check=True)
    expected = AWKWARD.encode() + b"\0" + b"".join(data for _, data in values)
    assert subprocess.check_output([tmp_path / "a.out"]) == expected


def test_an_option_keeps_its_value_and_its_quotes():
    assert split_options('-D A=1  -DB="x y" -I "my dir"\n-w') == ["-D A=1", '-DB="x y"', '-I "my dir"', "-w"]


def test_resolved_includes_preprocess_as_the_originals_did(tmp_path):
    files = {
        "my dir/once.h": '\ufeff#pragma once\r\nonce\r\n#include "sub/near.h"\r\n',
        "my dir/sub/near.h": '#ifndef NEAR\n#define NEAR\nnear\n#include "near.h"\n#include "far.h"\n#endif',
        "my dir/sub/far.h": "far // no newline",
        "twice.h": "twice\n",
        "forced.h": "forced\n",
        "named.h": "named\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    source = (
        '#include <once.h>\n # include "once.h" // again\n#include "twice.h"\n#include "twice.h"\n'
        '/*\n#include "twice.h"\n*/\n'
        '#if 0\n#include "absent.h"\n#endif\n#define NAME "named.h"\n#include NAME\n'
    )
    resolved, left = Includes(['-I "my dir"', "-include forced.h", "-w"], tmp_path, {}).resolve(
        source.encode()
    )
    assert left == ["-w"]
    cpp = [need("cc"), "-E", "-P", "-"]
    before = subprocess.check_output(
        [*cpp, "-Imy dir", "-include", "forced.h"], input=source.encode(), cwd=tmp_path
    )
    assert subprocess.check_output(cpp, input=resolved, cwd="/").split() == before.split()


def test_parameters_are_named_only_where_the_source_is_plain():
    source = b"__kernel void __attribute__((reqd_work_group_size(1,1,1))) k("
    source += b"__global const float *restrict a, /* b, */\n unsigned int n) {"
    assert parameters(source, "k", 2) == [("a", "float*"), ("n", "uint")]
    source = b"kernel void k(\n#if X\nfloat a,\n#endif\nint b) {"
    assert parameters(source, "k", 2) == [("a", "float"), ("b", "int")]
    assert parameters(source, "k", 1) == [("", "")]


def shrunk(whole, faulty, seconds=lambda _: 0.01, budget=99):
    tried = []

    def run(one, title):
        if len(tried) == budget:
            raise NoMoreTrials("budget")
        tried.append(title)
        judgement = "reproduced" if faulty(one) else "passed"
        attempt = Attempt(len(tried), Request(), RunResult(outcome="passed"), None, judgement=judgement)
        return attempt, None if faulty(one) else seconds(one)

    shrinker = Shrinker(whole, run, slow_s=2)
    try:
        for step in shrinker.steps:
            step()
    except NoMoreTrials:
        pass
    assert faulty(shrinker.best)
    return shrinker.best


def has_item(one, item):
    launch = one.launches[-1]
    return 0 <= item - sum(launch.offset) < launch.global_size[0]


def test_shrinking_keeps_the_fault_whenever_the_budget_ends():
    def faulty(one):
        return (
            has_item(one, 3000)
            and {"-b", "-d"} <= set(one.options)
            and "early" in [x.kernel for x in one.launches]
        )

    whole = capture(("-a", "-b", "-c", "-d", "-e"))
    others = tuple(replace(whole.launches[0], kernel=name) for name in ("idle", "early", "idle"))
    whole = replace(whole, launches=others + whole.launches)
    for budget in range(25):
        shrunk(whole, faulty, budget=budget)
    small = shrunk(whole, faulty)
    assert small.options == ("-b", "-d") and small.files() == ["kernel.cl"]
    assert [(x.kernel, x.offset, x.global_size) for x in small.launches] == [
        ("early", (), (4096,)),
        ("k", (2944,), (64,)),
    ]


def test_a_merely_long_kernel_keeps_its_size():
    def seconds(one):
        return one.launches[-1].global_size[0] / 100

    assert shrunk(capture(), lambda one: seconds(one) > 10, seconds).launches[-1].global_size == (4096,)


def refined(hangs, monkeypatch, proven=True):
    """hangs(capture, title, device) stands in for the devices."""
    monkeypatch.setenv("PATH", "")  # no Oclgrind
    fault = suspect.Fault("hang", proven=proven)

    def run(captured, title, patience_s, _, device=None):
        hung = hangs(captured.capture, title, device)
        judgement = "reproduced" if hung else "passed"
        attempt = Attempt(1, Request(), RunResult(outcome="passed"), None, judgement=judgement)
        return Fate(attempt, Path(), [], fault if hung else None, None if hung else 0.01)

    other = CapturedDevice(name="other", platform="", driver="")
    lab = SimpleNamespace(status=lambda _: None, share=lambda _: contextlib.nullcontext())
    replayer = SimpleNamespace(run=run, other_devices=lambda: [other])
    refiner = Refiner(lab, replayer, Captured(capture(), Path()), fault, 30)
    refiner.refine(quick=False)
    return refiner


def test_zeros_that_hang_everywhere_do_not_hide_a_drivers_bug(monkeypatch):
    refiner = refined(lambda one, _, device: device is None or "x.bin" not in one.files(), monkeypatch)
    assert refiner.best.capture == capture()
    assert blame("hangs", False, refiner.evidence)[0] == "driver"


def test_zeros_that_hang_only_here_do_not_blame_the_driver(monkeypatch):
    refiner = refined(lambda one, _, device: device is None or "x.bin" in one.files(), monkeypatch)
    assert blame("hangs", False, refiner.evidence)[0] == "kernel"


def test_an_unproven_hang_must_show_twice(monkeypatch):
    assert not refined(lambda _, title, device: title != "to be sure", monkeypatch, proven=False).held


@pytest.mark.parametrize(
    ("verb", "devices", "plain", "oclgrind", "whose"),
    [
        ("hangs", "same same", "same", "unclear", "kernel"),
        ("hangs", "finished", "finished", "finished", "compiler"),
        ("hangs", "finished unclear", "same", "finished", "driver"),
        ("hangs", "finished", "finished", "errors", "kernel"),
        ("hangs", "finished same", "same", "unclear", "unknown"),
        ("hangs", "same", "finished", "unclear", "unknown"),
        ("hangs", "unclear", "finished", "unclear", "unknown"),
        ("crashes", "finished", "finished", "unclear", "unknown"),
        ("crashes", "finished", "finished", "finished", "compiler"),
    ],
)
def test_blame_follows_the_evidence(verb, devices, plain, oclgrind, whose):
    rows = [*(("device", one) for one in devices.split()), ("unoptimised", plain), ("oclgrind", oclgrind)]
    assert (
        blame(verb, False, [Elsewhere(what, "PoCL", outcome, "", "") for what, outcome in rows])[0] == whose
    )


@pytest.mark.parametrize(
    ("element", "kind", "expected", "got", "match"),
    [
        ("float", "f4", [1, 5], [1.00001, 5], "close"),
        ("float", "f4", [1, 5], [1.1, 5], "different"),
        ("float", "f4", [1e9, 1], [1e9, 2], "different"),
        ("float", "f4", [1, 5], [np.nan, 5], "different"),
        ("uint", "u4", [2**30, 5], [2**30 + 1, 5], "different"),
        ("uint", "u4", [1, 2, 3], [3, 2, 1], "close"),
        ("", "u4", [100000, 5], [100001, 5], "different"),
    ],
)
def test_only_rounding_and_order_are_forgiven(tmp_path: Path, element, kind, expected, got, match):
    np.array(expected, kind).tofile(tmp_path / "x.bin")
    np.array(got, kind).tofile(tmp_path / "x.result")
    assert (
        compared(Captured(capture(element=element, outputs={"x": "x.bin"}), tmp_path), tmp_path)[0] == match
    )


def pending(api="OpenCL", state="running"):
    sizes = {"global_size": (1,), "local_size": ()}
    return Calls(
        pending=(PendingLaunch(pid=1, queue=1, kernel="k", number=5, state=state, api=api, **sizes),)
    )


@pytest.mark.parametrize(
    ("outcome", "calls", "answer", "words"),
    [
        (
            "hung",
            pending("CUDA"),
            "not-covered",
            "launch 5 of kernel k. For CUDA only the launch can be named",
        ),
        ("hung", pending("Level Zero", "unknown"), "not-covered", "probably in launch 5"),
        ("hung", pending(state="waiting"), "not-in-a-kernel", "waits for an event"),
        ("crashed", None, "not-in-a-kernel", "not in a kernel"),
        ("failed", pending(), "not-in-a-kernel", "no launch or build hung or crashed"),
        ("passed", pending(), "no-fault", "nothing to extract"),
    ],
)
def test_says_why_there_is_no_reproducer(outcome, calls, answer, words):
    with pytest.raises(suspect.NoReproducer) as why:
        suspect.find(RunResult(outcome=outcome, calls=calls))
    assert why.value.answer == answer and words in why.value.summary


def test_a_wait_that_fails_is_a_kernels_crash_on_a_gpu():
    wait = Call(pid=1, tid=1, name="clFinish", kind="wait", start_s=0, error=-5)
    _, fault = suspect.find(RunResult(outcome="failed", calls=Calls(launches=3, failed=(wait,))))
    assert (fault.kind, fault.code) == ("error", -5)
