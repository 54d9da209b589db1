"""Real kernel and host bugs, to learn stallscope on. Each has settings under which it passes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from .device import ComputeDevice
from .errors import BadRequest, DeviceFault

EVENT_POOL = 64
BATCH = 2**16


def _run(device: ComputeDevice, name: str, dtype: DTypeLike, *args: Any, groups: int = 1) -> NDArray[Any]:
    """Runs a kernel whose first arguments are its output and a count."""
    out = device.zeros(8 * groups)
    print("Building")
    program = device.build("faults.cl")
    # Some drivers finish compiling at the first launch.
    device.launcher(program, name, groups, 1, out, np.uint32(0), *args[1:])().wait()
    print(f"Running {name} with a count of {args[0]:,}")
    device.launcher(program, name, groups, 1, out, np.uint32(args[0]), *args[1:])().wait()
    return device.download(out, dtype)


def _expect(what: str, got: float, expected: float) -> None:
    if got != expected:
        raise DeviceFault(f"{what} is {got}, not {expected}")


def float_counter(device: ComputeDevice, count: int) -> None:
    reached, _ = _run(device, "float_counter", np.float32, count)
    _expect("the counter", reached, float(np.float32(count)))


def short_counter(device: ComputeDevice, count: int) -> None:
    got, _ = _run(device, "short_counter", np.uint32, count)
    expected = 1
    for _ in range(count):
        expected = (expected * 1664525 + 1013904223) % 2**32
    _expect("the hash", got, expected)


def build_flag(device: ComputeDevice, count: int) -> None:
    travelled, _ = _run(device, "walk_to_wall", np.float32, count, np.float32(1), np.uint32(10))
    _expect("the distance", travelled, min(count, 2**24))


def straggler(device: ComputeDevice, count: int) -> None:
    groups = 4 * device.info.max_compute_units
    hashes = _run(device, "uneven_rows", np.uint32, count, groups=groups)
    _expect("the number of different short rows", len(set(hashes[: groups - 1])), 1)


def lost_event(device: ComputeDevice, count: int) -> None:
    """Each batch waits for its own event, but the host releases only as many as its pool holds."""
    print("Building")
    total = device.zeros(4)
    add = cl.Kernel(device.build("faults.cl"), "add")
    add(device.queue, (1,), None, total, np.uint32(0)).wait()
    print(f"Running add with a count of {count:,}")
    gates = []
    for first in range(0, count, BATCH):
        gates.append(cl.UserEvent(device.context))
        add(device.queue, (1,), None, total, np.uint32(min(BATCH, count - first)), wait_for=gates[-1:])
    for gate in gates[:EVENT_POOL]:
        gate.set_status(cl.command_execution_status.COMPLETE)
    device.queue.finish()
    _expect("the total", device.download(total, np.uint32)[0], count)


def ordered_tests(device: ComputeDevice, count: int, tests: Sequence[str]) -> None:
    """Tests that share a scratch buffer. `scale` leaves it dirty, and `sum` assumes that it is clear."""
    print("Building")
    add = cl.Kernel(device.build("faults.cl"), "add")
    scratch = device.zeros(4)
    failed = []
    for test in tests:
        print(f"Running test {test}")
        total = scratch if test in ("scale", "sum") else device.zeros(4)
        if test == "scale":
            cl.enqueue_copy(device.queue, total, np.zeros(1, np.uint32))
        add(device.queue, (1,), None, total, np.uint32(count))
        passed = device.download(total, np.uint32)[0] == count
        if test == "sum":
            cl.enqueue_copy(device.queue, total, np.zeros(1, np.uint32))
        print(f"{'PASS' if passed else 'FAIL'} {test}")
        if not passed:
            failed.append(test)
    if failed:
        raise DeviceFault(f"failed tests: {', '.join(failed)}")


ENDLESS = {
    "float-counter": float_counter,
    "short-counter": short_counter,
    "build-flag": build_flag,
    "straggler": straggler,
    "lost-event": lost_event,
}


def run(device: ComputeDevice, fault: str, count: int, tests: Sequence[str], any_device: bool) -> None:
    if fault not in ENDLESS:
        ordered_tests(device, count, tests)
    elif device.is_cpu or any_device:
        ENDLESS[fault](device, count)
    else:
        raise BadRequest(
            f"{fault} would tie up {device.info.name.strip()}, perhaps for ever, and may freeze its display",
            hint="use --device cpu, or insist with --risk-frozen-display",
        )
    print("Finished")
