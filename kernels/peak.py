"""Bandwidth, arithmetic, transfers and latency. No figure is printed before its answer is checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from .device import ComputeDevice
from .direct import DirectLauncher
from .errors import DeviceFault
from .timing import Pace, ProgressPrinter, time_s

MIB = 2**20
STARTS = 64  # work-items start from this many different values
MOST_ITEMS = 2**24
LAUNCHES_PER_ITERATION = 1000  # in the latency test


@dataclass(frozen=True)
class Arithmetic:
    """x = x * factor + term, `steps` times. The answer moves with every step, so none can be left out."""

    title: str
    unit: str
    label: str
    scalar: str  # in OpenCL C
    scalar_bytes: int
    total: str  # the type of the answer, in OpenCL C
    dtype: type[Any]  # the same, in numpy
    factor: float
    term: float
    steps: int
    tolerance: float  # relative: rounding at each step, fused or not
    extension: str | None = None

    def expected(self, lanes: int) -> NDArray[Any]:
        """The answers of the first STARTS work-items."""
        factor, term = self.factor, self.term
        # The steps are composed exactly, or in double precision, into one.
        scale, shift = type(factor)(1), type(term)(0)
        for _ in range(self.steps):
            scale, shift = scale * factor % 2**32, (shift * factor + term) % 2**32
        starts = [sum(range(first, first + lanes)) for first in range(STARTS)]
        return np.array([(start * scale + lanes * shift) % 2**32 for start in starts], np.float64)


ARITHMETIC = {
    # A half counts exactly up to 2,048, and is too coarse for any other factor.
    "half": Arithmetic(
        "Half-precision", "GFLOPS", "half", "half", 2, "float", np.float32, 1.0, 1.0, 1024, 0, "cl_khr_fp16"
    ),
    "single": Arithmetic(
        "Single-precision", "GFLOPS", "float", "float", 4, "float", np.float32, 1 - 2**-14, 0.75, 4096, 3e-4
    ),
    "double": Arithmetic(
        "Double-precision",
        "GFLOPS",
        "double",
        "double",
        8,
        "double",
        np.float64,
        1 - 2**-14,
        0.75,
        4096,
        1e-11,
        "cl_khr_fp64",
    ),
    "integer": Arithmetic(
        "Integer", "GIOPS", "int", "uint", 4, "uint", np.uint32, 1664525, 1013904223, 4096, 0
    ),
}


def _label(name: str, width: int) -> str:
    return f"{name}{width}" if width > 1 else name


def _report(label: str, value: float, unit: str) -> None:
    print(f"  {label:<12} : {value:.{2 if value >= 1 else 6}f} {unit}")


def _compute_shape(device: ComputeDevice, vector_bytes: int, width: int) -> tuple[int, int, int]:
    """Work-group size, chains, and steps to a turn of the loop."""
    if device.is_cpu:
        # Twelve registers cover the latency of two multiply-add units, and leave room for the constants.
        register_bytes = 4 * device.info.native_vector_width_float
        return 1, max(1, 12 * register_bytes // max(vector_bytes, register_bytes)), 4
    lanes = max(8, width)
    return device.group_size(256), lanes // width, 1024 // lanes


def compute(device: ComputeDevice, kind: Arithmetic, width: int, pace: Pace) -> None:
    label = _label(kind.label, width)
    group, chains, unroll = _compute_shape(device, kind.scalar_bytes * width, width)
    program = device.build(
        "peak.cl",
        SCALAR=kind.scalar,
        TOTAL=kind.total,
        WIDTH=width,
        CHAINS=chains,
        UNROLL=unroll,
        STARTS=STARTS,
    )
    arguments = kind.dtype(kind.factor), kind.dtype(kind.term), np.uint32(kind.steps)
    # Grow the launch until it fills an iteration. A CPU's stays small enough for PoCL to compile it once.
    items, most = group * device.info.max_compute_units, 2**15 if device.is_cpu else MOST_ITEMS
    while True:
        out = device.zeros(items * kind.dtype().itemsize)
        launch = device.launcher(program, "compute", items, group, out, *arguments)
        growth = min(int(pace.iteration_s / min(time_s(launch), time_s(launch))), most // items)
        if growth < 2:
            break
        items *= growth
    launch_s = pace.launch_s(launch)

    got, expected = device.download(out, kind.dtype), np.resize(kind.expected(chains * width), items)
    wrong = np.flatnonzero(~(np.abs(got - expected) <= kind.tolerance * expected))
    if wrong.size:
        raise DeviceFault(
            f"wrong answer from {label} compute in {wrong.size:,} of {items:,} work-items: "
            f"item {wrong[0]} gave {got[wrong[0]]}, not {kind.dtype(expected[wrong[0]])}"
        )
    _report(label, 2 * items * chains * width * kind.steps / launch_s / 1e9, kind.unit)


def _buffer_bytes(device: ComputeDevice, wanted: int) -> int:
    """The largest power of two, up to `wanted`, that leaves the device plenty of room."""
    most: int = min(wanted, device.info.max_mem_alloc_size, device.info.global_mem_size // 4)
    return 1 << most.bit_length() - 1


def _bandwidth_shape(device: ComputeDevice, width: int, size_bytes: int) -> tuple[int, int, int]:
    """Work-group size, streams, and vectors that an item reads from each."""
    if device.is_cpu:
        return 1, 4, 2**16 // width
    # Just enough items to fill a large GPU: each one's write costs the memory many reads.
    return device.group_size(256), 1, max(16, size_bytes // 4 // 2**19) // width


def bandwidth(device: ComputeDevice, widths: Sequence[int], pace: Pace, size_bytes: int) -> None:
    # Small whole numbers, so that every sum is exact.
    tile = np.random.default_rng(0).integers(1, 16, min(size_bytes, 4 * MIB) // 4).astype(np.float32)
    data = cl.Buffer(device.context, cl.mem_flags.READ_ONLY, size_bytes)
    for offset in range(0, size_bytes, tile.nbytes):
        cl.enqueue_copy(device.queue, data, tile, dst_offset=offset)
    expected = tile.sum(dtype=np.float64) * (size_bytes // tile.nbytes)
    for width in widths:
        label = _label("float", width)
        group, streams, reads = _bandwidth_shape(device, width, size_bytes)
        program = device.build(
            "peak.cl", SCALAR="float", WIDTH=width, GROUP=group, STREAMS=streams, READS=reads
        )
        items = size_bytes // (4 * width * streams * reads)
        out = device.zeros(4 * items)
        launch_s = pace.launch_s(device.launcher(program, "bandwidth", items, group, out, data))
        got = device.download(out, np.float32).sum(dtype=np.float64)
        if got != expected:
            raise DeviceFault(
                f"wrong answer from {label} bandwidth: the sum is {got:.0f}, not {expected:.0f}"
            )
        _report(label, size_bytes / launch_s / 1e9, "GB/s")


def transfer(device: ComputeDevice, pace: Pace, size_bytes: int) -> None:
    on_device = cl.Buffer(device.context, cl.mem_flags.READ_WRITE, size_bytes)
    staging = cl.Buffer(device.context, cl.mem_flags.ALLOC_HOST_PTR, size_bytes)
    both: Any = cl.map_flags.READ | cl.map_flags.WRITE
    pinned = cl.enqueue_map_buffer(device.queue, staging, both, 0, (size_bytes // 4,), np.dtype(np.uint32))[0]
    for seed, (suffix, host) in enumerate([("", np.empty(size_bytes // 4, np.uint32)), ("-pinned", pinned)]):
        sent = np.random.default_rng(seed).integers(2**32, size=host.size, dtype=np.uint32)
        # Dropping a host transfer's event waits for it, so these are never queued ahead.
        host[:] = sent
        write_s = pace.launch_s(partial(cl.enqueue_copy, device.queue, on_device, host))
        host[:] = 0
        read_s = pace.launch_s(partial(cl.enqueue_copy, device.queue, host, on_device))
        if wrong := np.count_nonzero(host != sent):
            raise DeviceFault(f"wrong answer from write{suffix} and read{suffix}: {wrong:,} words changed")
        _report(f"write{suffix}", size_bytes / write_s / 1e9, "GB/s")
        _report(f"read{suffix}", size_bytes / read_s / 1e9, "GB/s")


def latency(device: ComputeDevice, pace: Pace) -> None:
    counter = device.zeros(4)
    kernel = cl.Kernel(device.build("peak.cl", SCALAR="float", WIDTH=1), "count_launch")
    kernel.set_args(counter)
    launcher, batch = DirectLauncher(device.context, kernel), LAUNCHES_PER_ITERATION
    launcher.round_trips_s(batch)
    launcher.queued_s(batch)
    launches = pace.iterations * batch
    progress, round_trip_s, queued_s = ProgressPrinter(pace.iterations, "iterations"), 0.0, 0.0
    for done in range(pace.iterations):
        round_trip_s += launcher.round_trips_s(batch)
        if pace.wait_each:
            queued_s += launcher.queued_s(batch)
        progress.reach(done + 1)
    if not pace.wait_each:
        queued_s = launcher.queued_s(launches)
    (counted,), expected = device.download(counter, np.uint32), 2 * (launches + batch)
    if counted != expected % 2**32:
        raise DeviceFault(f"wrong answer from the latency test: {counted} of {expected} launches ran")
    _report("round-trip", round_trip_s / launches * 1e6, "us")
    _report("queued", queued_s / launches * 1e6, "us")


def run(device: ComputeDevice, tests: Sequence[str], widths: Sequence[int], pace: Pace, short: bool) -> None:
    for test in tests:
        if test == "bandwidth":
            # Far more than any cache holds, unless it is only a health check.
            wanted = max((512 if device.is_cpu else 2048) * MIB, 8 * device.info.global_mem_cache_size)
            print("Global memory bandwidth")
            bandwidth(device, widths, pace, _buffer_bytes(device, 64 * MIB if short else wanted))
        elif test == "transfer":
            print("Transfer bandwidth")
            transfer(device, pace, _buffer_bytes(device, (16 if short else 128) * MIB))
        elif test == "latency":
            print("Launch latency")
            latency(device, pace)
        elif (kind := ARITHMETIC[test]).extension and not device.has(kind.extension):
            print(f"Skipped {kind.title.lower()} compute: the device lacks {kind.extension}")
        else:
            print(f"{kind.title} compute")
            for width in widths:
                compute(device, kind, width, pace)
