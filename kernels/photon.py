"""Monte Carlo photon transport in a 60 mm cube: the host's side of photon.cl."""

import math
from dataclasses import dataclass
from time import perf_counter

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from .device import ComputeDevice
from .errors import DeviceFault
from .timing import ProgressPrinter

EDGE = 60  # voxels of 1 mm
SIDE = EDGE + 2  # with a border of air
SOURCE = (29, 29, 0)
FULL_WEIGHT = 2**31
LIGHT_MM_PER_NS = 299.792458
LAUNCH_S = 0.25  # short enough for steady progress, and for a display's watchdog
MOST_PER_LAUNCH = 2**30
# Each level adds its flags to those before it.
LEVELS = ("", "-cl-mad-enable -DNATIVE_MATH", "-DSERIES_MATH", "-DBALANCE_LOAD")


@dataclass(frozen=True)
class Medium:
    mua: float  # absorption, per mm
    mus: float  # scattering, per mm
    g: float  # the mean cosine of a scattering


@dataclass(frozen=True)
class Scene:
    reflect: bool = False
    sphere: bool = False  # of radius 15 mm, in the middle
    medium: Medium = Medium(0.005, 1.0, 0.01)
    sphere_medium: Medium = Medium(0.002, 5.0, 0.9)
    n: float = 1.37
    gate_ns: float = 5.0

    def labels(self) -> NDArray[np.uint8]:
        """Each voxel's medium, by z, y and x."""
        z, y, x = np.ogrid[:EDGE, :EDGE, :EDGE]
        inside = sum((axis + 0.5 - EDGE / 2) ** 2 for axis in (x, y, z)) < 15**2
        return (1 + np.logical_and(inside, self.sphere)).astype(np.uint8)


# The percentage absorbed according to mcxcl, an independent simulator, from 10^8 photons.
KNOWN = {Scene(): 17.69, Scene(reflect=True): 27.24}


@dataclass(frozen=True)
class Tally:
    fluence: NDArray[np.float64]  # per mm² and per packet launched, by z, y and x
    absorbed: float  # a share of the weight launched
    unabsorbed: float  # what left, or was still in flight when the gate closed
    elapsed_s: float


def _shape(device: ComputeDevice) -> tuple[int, int, int, int]:
    """Work-items, work-group size, copies of the sums, and packets claimed at a time."""
    units = device.info.max_compute_units
    if device.is_cpu:
        return units, 1, units, 16
    # Few copies make packets queue for the voxels at the source. Too many overflow the cache.
    return units * 1024, device.group_size(128), 16, 4


def simulate(device: ComputeDevice, scene: Scene, photons: int, level: int = 3, seed: int = 0) -> Tally:
    items, group, copies, claim = _shape(device)
    flags = " ".join(LEVELS[: level + 1]) + " -DREFLECT" * scene.reflect
    print(f"Building with {' '.join(f'{flags} {device.flags}'.split()) or 'no flags'}")
    program = device.build(
        "photon.cl", flags, SIDE=SIDE, COPIES=copies, CLAIM=claim, ON_CPU=int(device.is_cpu)
    )
    labels, media = scene.labels(), [scene.medium, scene.medium, scene.sphere_medium]
    absorbed, unabsorbed, claimed = (
        device.zeros(8 * copies * SIDE**3),
        device.zeros(8 * items),
        device.zeros(4),
    )
    arguments = (
        absorbed,
        unabsorbed,
        claimed,
        device.upload(np.pad(labels, 1)),
        device.upload(np.array([(m.mua, m.mus, 1 / m.mus, m.g) for m in media], np.float32)),
        np.int32(sum((place + 1) * SIDE**axis for axis, place in enumerate(SOURCE))),
        np.float32(scene.n),
        np.float32(scene.gate_ns * LIGHT_MM_PER_NS / scene.n),
    )
    kernel = cl.Kernel(program, "transport")

    def launch(first: int, count: int) -> float:
        started = perf_counter()
        cl.enqueue_fill_buffer(device.queue, claimed, np.zeros(1, np.uint32), 0, 4)
        kernel(device.queue, (items,), (group,), *arguments, np.uint64(first), np.uint32(count)).wait()
        return perf_counter() - started

    launch(0, 0)  # some drivers finish compiling here
    print(f"Simulating {photons:,} photons")
    progress, done, elapsed_s, count = ProgressPrinter(photons, "photons"), 0, 0.0, 4 * items * claim
    while done < photons:
        count = min(count, photons - done, MOST_PER_LAUNCH)
        took_s = launch((seed << 32) + done, count)
        done, elapsed_s = done + count, elapsed_s + took_s
        count = max(items, int(count * LAUNCH_S / took_s))
        progress.reach(done)

    launched = photons * FULL_WEIGHT
    sums = device.download(absorbed, np.uint64).reshape(copies, SIDE, SIDE, SIDE).sum(axis=0)
    shares = sums[1:-1, 1:-1, 1:-1] / float(launched)
    mua = np.array([medium.mua for medium in media])[labels]
    remainder = int(device.download(unabsorbed, np.uint64).sum()) / launched
    return Tally(shares / mua, float(shares.sum()), remainder, elapsed_s)


def check(scene: Scene, outcome: Tally, photons: int) -> None:
    if abs((total := outcome.absorbed + outcome.unabsorbed) - 1) > 1e-4:
        raise DeviceFault(f"wrong answer: energy is not conserved, {total:.4%} of it is accounted for")
    if known := KNOWN.get(scene):
        # The reference's own error, and five standard errors: a packet's loss deviates by under 35 points.
        allowed = 0.05 + 5 * 35 / math.sqrt(photons)
        if abs(100 * outcome.absorbed - known) > allowed:
            raise DeviceFault(f"wrong answer: {outcome.absorbed:.2%} absorbed, not {known} ± {allowed:.2f}%")


def run(device: ComputeDevice, scene: Scene, photons: int, level: int, seed: int) -> Tally:
    outcome = simulate(device, scene, photons, level, seed)
    check(scene, outcome, photons)
    print(f"  speed    : {photons / outcome.elapsed_s / 1000:.2f} photon/ms")
    print(f"  absorbed : {100 * outcome.absorbed:.4f} %")
    return outcome
