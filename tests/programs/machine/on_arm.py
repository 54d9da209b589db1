"""Runs in an aarch64 guest, and prints what stallscope makes of each scene as a line of JSON."""

import json
import subprocess

import stallscope
from stallscope.linux.ptrace import Tracer
from stallscope.probes.activity import sampler
from stallscope.probes.stacks.native_stacks import NativeStacks


def tell(name, **facts):
    print("RESULT", json.dumps({"name": name, **facts}), flush=True)


def samples(program, scene):
    """Until enough of them have been taken inside the scene, however slow the emulation is."""
    child, tracer, taken = subprocess.Popen([f"/programs/{program}", scene]), Tracer(), []
    stacks = NativeStacks(tracer)
    for _ in range(30):
        [burst] = sampler.sample(tracer, stacks.unwinder(child.pid, child.pid), child.pid, [child.pid], 8, 5)
        taken += [one for one in burst.samples if scene in [frame.function for frame in one.frames]]
        if len(taken) >= 8 and any(one.syscall for one in taken):
            break
    child.kill()
    child.wait()
    stacks = [[frame.function for frame in one.frames] for one in taken]
    tell(f"samples of {scene}", calls=[one.syscall for one in taken], stacks=stacks)


def run(program, scene, timeout):
    limits = {"stall_after": 0.3, "hang_after": 1.5, "timeout": timeout}
    result = stallscope.run([f"/programs/{program}", scene], details="never", calls="off", **limits)
    stacks = result.stalls[-1].stacks if result.stalls else ()
    functions = [frame.function for stack in stacks for frame in stack.frames]
    tell(scene, outcome=result.outcome, cause=result.cause and result.cause.kind, functions=functions)


with open("/proc/cpuinfo") as cpu:
    tell("machine", signs="paca" in cpu.read())
samples("stuck", "counted_yield")
run("stuck", "lock_order", 300)
for scene in ("in_the_kernel", "page_faults", "whole_reads"):
    run("healthy", scene, 6)
