"""Scenes on an aarch64 kernel with pointer authentication, as on Grace Hopper. Emulation may be very slow."""

import json
import re

import pytest

from arm_guest import arm_system, run_on_arm
from support import PROGRAMS

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]


def test_samples_stacks_and_verdicts_are_right_on_aarch64(request, tmp_path):
    system = arm_system(request.config.cache.mkdir("debian-arm64"))
    printed = run_on_arm(system, PROGRAMS / "machine/on_arm.py", ["run/stuck.c", "run/healthy.c"], tmp_path)
    print(printed)
    seen = {facts["name"]: facts for facts in map(json.loads, re.findall(r"RESULT (\{.*\})", printed))}
    assert len(seen) == 6 and seen["machine"]["signs"]

    samples = seen["samples of counted_yield"]
    assert "sched_yield" in samples["calls"]
    assert all("main" in stack and stack[-1] == "_start" for stack in samples["stacks"])

    stuck = seen["lock_order"]
    assert (stuck["outcome"], stuck["cause"]) == ("hung", "deadlock")
    assert {"lock_order", "main", "take_second_then_first"} <= set(stuck["functions"])

    # These repeat one system call with the same registers, so only that call tells them from a spin.
    for scene in ("in_the_kernel", "page_faults", "whole_reads"):
        assert seen[scene]["outcome"] in ("timeout", "passed")
        assert seen[scene]["cause"] != "spinning"
