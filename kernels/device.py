"""Picks an OpenCL device, and builds and launches kernels on it."""

import sys
from collections.abc import Callable
from importlib import resources
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from . import pypi_pocl
from .errors import BadRequest, DeviceFault

KINDS = {"gpu": cl.device_type.GPU, "cpu": cl.device_type.CPU, "accelerator": cl.device_type.ACCELERATOR}
KernelLaunch = Callable[[], cl.Event]


def all_devices() -> list[cl.Device]:
    found: list[cl.Device] = []
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        platforms = []
    for platform in platforms:
        try:
            found += platform.get_devices()
        except cl.Error as error:
            print(f"warning: {platform.name} cannot list its devices: {error}", file=sys.stderr)
    if not found:
        raise BadRequest(
            "no OpenCL device found",
            hint="install the vendor's OpenCL driver, or pocl-opencl-icd for the CPU; "
            "OCL_ICD_VENDORS may name a folder of .icd files",
        )
    return found


def kind(device: cl.Device) -> str:
    kinds = [name for name, bit in KINDS.items() if device.type & bit]
    # A simulator such as Oclgrind claims every type, and runs on the CPU.
    return "cpu" if "cpu" in kinds else next(iter(kinds), "other")


def describe(device: cl.Device) -> str:
    return f"{device.name.strip()} ({kind(device)}; {device.platform.name} {device.driver_version})"


def choose(wanted: str) -> cl.Device:
    """The device named by `auto`, a kind, its number in the list, or part of its description."""
    devices, word = all_devices(), wanted.strip().lower()
    if word == "auto":
        matches = sorted(devices, key=lambda device: kind(device) != "gpu")
    elif word in KINDS:
        matches = [device for device in devices if kind(device) == word]
    elif word.isdecimal() and len(word) <= 2:  # a longer number is a model's, as in 4090
        matches = devices[int(word) :]
    else:
        matches = [device for device in devices if word in describe(device).lower()]
    if not matches:
        listing = "; ".join(f"{index}: {describe(device)}" for index, device in enumerate(devices))
        raise BadRequest(f'no OpenCL device matches "{wanted}"', hint=f"this machine has {listing}")
    return matches[0]


class ComputeDevice:
    """One device, with an in-order queue whose events carry times."""

    def __init__(self, wanted: str, flags: str = "") -> None:
        self.info = choose(wanted)
        self.flags = flags
        self.is_cpu = kind(self.info) == "cpu"
        print(f"Device: {describe(self.info)}")
        self._driver_options = pypi_pocl.prepare(self.info)
        self.context = cl.Context([self.info])
        self.queue = cl.CommandQueue(self.context, properties=cl.command_queue_properties.PROFILING_ENABLE)

    def has(self, extension: str) -> bool:
        return extension in self.info.extensions.split()

    def build(self, file: str, flags: str = "", **macros: object) -> cl.Program:
        """Compiles one of our .cl files. The user's flags come last, so that they win."""
        source = resources.files(__package__).joinpath(file).read_text()
        options = [f"-D{name}={value}" for name, value in macros.items()] + f"{flags} {self.flags}".split()
        program = cl.Program(self.context, source)
        try:
            program.build(self._driver_options + options)
        except cl.Error as error:
            raise DeviceFault(f"{file} did not build: {error}") from error
        return program

    def launcher(
        self, program: cl.Program, name: str, items: int, group: int | None, *args: Any
    ) -> KernelLaunch:
        """A function that queues the kernel once."""
        kernel = cl.Kernel(program, name)
        kernel.set_args(*args)
        sizes = (items,), (group,) if group else None

        def launch(_keep_alive: object = args) -> cl.Event:
            return cl.enqueue_nd_range_kernel(self.queue, kernel, *sizes)

        return launch

    def group_size(self, wanted: int) -> int:
        """The largest power of two, up to `wanted`, that may be a work-group's size."""
        most: int = min(wanted, self.info.max_work_group_size, self.info.max_work_item_sizes[0])
        return 1 << most.bit_length() - 1

    def upload(self, array: NDArray[Any]) -> cl.Buffer:
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=array)

    def zeros(self, size_bytes: int) -> cl.Buffer:
        return self.upload(np.zeros(size_bytes, np.uint8))

    def download(self, buffer: cl.Buffer, dtype: DTypeLike) -> NDArray[Any]:
        array = np.empty(buffer.size // np.dtype(dtype).itemsize, dtype)
        cl.enqueue_copy(self.queue, array, buffer)
        return array
