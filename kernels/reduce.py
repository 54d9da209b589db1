"""A sum in several passes, timed three ways: by its last event, by all of them, and by the host."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import pyopencl as cl

from .device import ComputeDevice, KernelLaunch
from .errors import BadRequest, DeviceFault
from .events import Reading, judge
from .timing import ProgressPrinter


def _queued_s() -> float:
    total_ns = 0
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # a driver's thread may end meanwhile, and some kernels keep no such count
            total_ns += int((task / "schedstat").read_text().split()[1])
    return total_ns / 1e9


def _read(passes: Sequence[KernelLaunch]) -> Reading:
    queued_s = _queued_s()
    started = perf_counter()
    events = [launch() for launch in passes]
    events[-1].wait()
    host_s = perf_counter() - started
    return Reading(
        [(event.profile.start, event.profile.end) for event in events], host_s, _queued_s() - queued_s
    )


def run(device: ComputeDevice, element: str, size: int | None, iterations: int) -> None:
    group, reads = (1, 256) if device.is_cpu else (device.group_size(256), 8)
    block = 4 * group * reads
    most = device.info.max_mem_alloc_size // 4 // block * block
    size = size or min(2**24 if device.is_cpu else 2**27, most)
    if size > most:
        raise BadRequest(f"{size:,} elements do not fit in one buffer", hint=f"use --size {most} or less")
    scalar, dtype = ("float", np.float32) if element == "float" else ("uint", np.uint32)
    print("Building")
    program = device.build("reduce.cl", SCALAR=scalar, GROUP=group, READS=reads)

    values = np.zeros(size + -size % block, dtype)
    values[:size] = np.random.default_rng(0).integers(1, 16, size, np.uint8)
    expected = int(values.sum(dtype=np.float64))
    source, left = device.upload(values), size
    passes: list[KernelLaunch] = []
    idle: list[KernelLaunch] = []
    while left > 1 or not passes:
        left = -(-left // block)
        out = device.zeros(4 * (left + -left % block))
        passes.append(device.launcher(program, "reduce_pass", left * group, group, out, source))
        idle.append(device.launcher(program, "reduce_pass", group, group, device.zeros(4), source))
        source = out
    _read(passes + idle)

    print(f"Summing {size:,} {element}s in {len(passes)} {'pass' if len(passes) == 1 else 'passes'}")
    progress, readings, overheads_s = ProgressPrinter(iterations, "iterations"), [], []
    got = np.zeros(1, dtype)
    for done in range(iterations):
        cl.enqueue_copy(device.queue, source, np.zeros(1, dtype))
        overheads_s.append(_read(idle).host_s)
        readings.append(_read(passes))
        cl.enqueue_copy(device.queue, got, source)
        right = abs(got[0] / expected - 1) < 1e-5 if element == "float" else got[0] == expected % 2**32
        if not right:
            raise DeviceFault(f"wrong answer in iteration {done + 1}: the sum is {got[0]}, not {expected}")
        progress.reach(done + 1)

    host_s = median(reading.host_s for reading in readings)
    print(f"  last-event : {median(reading.last_s for reading in readings) * 1e6:.2f} us")
    print(f"  all-events : {median(reading.all_s for reading in readings) * 1e6:.2f} us")
    print(f"  host       : {host_s * 1e6:.2f} us")
    print(f"  bandwidth  : {4 * size / host_s / 1e9:.3f} GB/s")
    trusted, why = judge(readings, median(overheads_s), device.info.profiling_timer_resolution / 1e9)
    print(f"Event times can be trusted: {trusted} ({why})")
    if trusted == "no":
        raise DeviceFault(f"this driver's event times are wrong: {why}")
