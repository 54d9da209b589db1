"""Runs a reproducer's capture.json through pyopencl, for a machine with no C compiler.

It does and prints what reproducer.c does: `extract` reads the same lines from both.
"""

import time
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import msgspec
import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from . import pypi_pocl
from .device import all_devices, kind
from .errors import BadRequest, DeviceFault

if TYPE_CHECKING:  # Until they are installed, the two packages lie side by side.
    from supervisor.model import captures
else:
    from ..model import captures

_AGAIN = "give the folder as `stallscope extract` wrote it"


def _described(device: cl.Device) -> captures.CapturedDevice:
    return captures.CapturedDevice(
        name=device.name,
        platform=device.platform.name,
        driver=device.driver_version,
        index=device.platform.get_devices().index(device),
        is_cpu=kind(device) == "cpu",
    )


def list_devices() -> None:
    for device in all_devices():
        print(msgspec.json.encode(_described(device)).decode())


def _choose(like: captures.CapturedDevice, asked: str | None) -> cl.Device:
    print("Looking for devices")
    devices = [(_described(device).label, device) for device in all_devices()]
    for number, (label, _) in enumerate(devices):
        print(f"  {number}: {label}")
    if asked is None:
        parts = (like.label, like.name, like.platform, "")
        found = [pair for part in parts for pair in devices if part in pair[0]]
    else:
        found = [p for n, p in enumerate(devices) if (asked == str(n) if len(asked) < 3 else asked in p[0])]
    if not found:
        raise BadRequest(
            f"there is no OpenCL device {asked}", hint="give a number from the list, or part of a name"
        )
    label, device = found[0]
    print(
        f"Opening {label}",
        "" if asked or label == like.label else ", in place of the application's device",
        sep="",
    )
    return device


def run(folder: Path, asked: str | None) -> None:
    warnings.filterwarnings("ignore", "Pre-build attribute access")
    try:
        capture = msgspec.json.decode((folder / captures.CAPTURE_FILE).read_bytes(), type=captures.Capture)
        _Replay(folder, capture, _choose(capture.device, asked)).run()
    except (OSError, msgspec.DecodeError) as error:
        raise BadRequest(f"{folder} is not a whole reproducer: {error}", hint=_AGAIN) from error
    except cl.Error as error:
        print(error)  # It holds the log of a build.
        raise DeviceFault(f"{error.routine} returned {error.code}") from error


class _Replay:
    def __init__(self, folder: Path, capture: captures.Capture, device: cl.Device) -> None:
        self.folder, self.capture, self.device = folder, capture, device
        self.needed_options = pypi_pocl.prepare(device)
        self.context = cl.Context([device])
        self.queue = cl.CommandQueue(self.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        self.memories = {memory.name: memory for memory in capture.memories}
        self.objects: dict[str, Any] = {}

    def run(self) -> None:
        began = time.monotonic()
        programs = [self._program(program) for program in self.capture.programs]
        if not self.capture.launches:
            print(f"Finished in {time.monotonic() - began:.6f} s")
            return
        print("Preparing the arguments")
        for memory in self.capture.memories:
            self.objects[memory.name] = self._create(memory)
        for launch in self.capture.launches:
            self._launch(launch, programs[launch.program])

    def _unbuilt(self, unit: captures.CodeUnit) -> cl.Program:
        code = (self.folder / unit.file).read_bytes()
        if unit.form == "binary":
            return cl.Program(self.context, [self.device], [code])
        return cl.Program(self.context, code if unit.form == "il" else code.decode(errors="replace"))

    def _program(self, program: captures.CapturedProgram) -> Any:
        parts = []
        for unit in program.units:
            text, part = " ".join(unit.options), self._unbuilt(unit)
            options = [*self.needed_options, text]
            if program.link_options is None:
                print(f'Building with "{text}"')
                return part.build(options)
            print(f'Building a part with "{text}"')
            parts.append(part if unit.form == "binary" else part.compile(options))
        print(f'Building the whole with "{program.link_options}"')
        link: Any = cl.link_program
        return link(self.context, parts, [program.link_options or ""])

    def _create(self, memory: captures.DeviceMemory) -> Any:
        parent = self.objects.get(memory.parent or "")
        if memory.address:
            return cl.svm_empty(self.context, cast(Any, memory.flags), memory.size, np.uint8, alignment=0)
        if not (image := memory.image):
            if parent:
                return parent.get_sub_region(memory.offset, memory.size, memory.flags)
            return cl.Buffer(self.context, memory.flags, memory.size)
        shape: Any = cl.ImageDescriptor()
        shape.image_type, shape.shape, shape.pitches = image.type, image.region, (image.row_pitch, 0)
        shape.array_size = image.region[1 if image.type == cl.mem_object_type.IMAGE1D_ARRAY else 2]
        shape.num_mip_levels, shape.num_samples, shape.buffer = 0, 0, parent
        create: Any = cl.Image
        return create(self.context, memory.flags, cl.ImageFormat(*image.format), desc=shape)

    def _contents(self, memory: captures.DeviceMemory, file: str | None) -> NDArray[np.uint8]:
        data = np.fromfile(self.folder / file, np.uint8) if file else np.zeros(memory.size, np.uint8)
        if data.size != memory.size:
            raise BadRequest(f"{file} has {data.size} bytes, not {memory.size}", hint=_AGAIN)
        if memory.address:  # Pointers that are stored in SVM move with what they point to.
            words = data[: memory.size // 8 * 8].view(np.uint64)
            were = words.copy()
            for other in (other for other in self.capture.memories if other.address):
                inside = were - np.uint64(other.address) < other.size
                words[inside] += np.uint64((self.objects[other.name].ctypes.data - other.address) % 2**64)
        return data

    def _copy(self, memory: captures.DeviceMemory, data: NDArray[np.uint8], to_device: bool) -> None:
        there = cl.SVM(self.objects[memory.name]) if memory.address else self.objects[memory.name]
        place: Any = {"origin": (0, 0, 0), "region": memory.image.region} if memory.image else {}
        pair: Any = (there, data) if to_device else (data, there)
        cl.enqueue_copy(self.queue, pair[0], pair[1], **place)

    def _value(self, argument: captures.KernelArgument) -> Any:
        if argument.kind == "svm":
            return cl.SVM(self.objects[argument.memory][argument.offset :]) if argument.memory else None
        if argument.kind == "sampler":
            normalised, addressing, filtering = argument.modes
            return cl.Sampler(self.context, bool(normalised), addressing, filtering)
        if argument.kind == "local":
            return cl.LocalMemory(argument.size)
        return self.objects[argument.memory] if argument.memory else bytes.fromhex(argument.value)

    def _launch(self, launch: captures.CapturedLaunch, program: cl.Program) -> None:
        for name, file in launch.inputs.items():
            print(f"Filling {name} ({self.memories[name].size} bytes) with {file or 'zeros'}")
            self._copy(self.memories[name], self._contents(self.memories[name], file), to_device=True)
        kernel, values = cl.Kernel(program, launch.kernel), [self._value(one) for one in launch.arguments]
        for index, value in enumerate(values):
            kernel.set_arg(index, value)
        print("Launching" if launch is self.capture.launches[-1] else "First launching", launch.kernel)
        sizes = (launch.global_size, launch.local_size or None, launch.offset or None)
        event = cl.enqueue_nd_range_kernel(self.queue, kernel, *sizes)
        self.queue.finish()
        if event.command_execution_status < 0:
            raise DeviceFault(f"the kernel returned {event.command_execution_status}")
        print(f"Finished in {(event.profile.end - event.profile.start) / 1e9:.6f} s")
        for name, file in launch.outputs.items():
            self._compare(self.memories[name], file)

    def _compare(self, memory: captures.DeviceMemory, file: str | None) -> None:
        got = np.empty(memory.size, np.uint8)
        self._copy(memory, got, to_device=False)
        if differing := np.count_nonzero(got != self._contents(memory, file)):
            print(
                f"{memory.name} differs from the application's in {differing} of {memory.size} bytes; "
                f"saving it as {memory.name}.result"
            )
            got.tofile(self.folder / f"{memory.name}.result")
        else:
            print(f"{memory.name} is the same as in the application")
