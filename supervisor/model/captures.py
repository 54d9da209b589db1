"""OpenCL launches, or one build, with all that is needed to run them again. This is capture.json."""

from typing import Literal

from .base import Frozen

CAPTURE_FILE = "capture.json"


class CapturedDevice(Frozen, frozen=True, kw_only=True):
    name: str
    platform: str
    driver: str
    index: int = 0  # within its platform
    is_cpu: bool = False

    @property
    def label(self) -> str:
        """As the replays print it, and find it."""
        return f"{self.name} ({self.platform} {self.driver}, device {self.index})"


class CodeUnit(Frozen, frozen=True):
    form: Literal["source", "il", "binary"]
    file: str
    options: tuple[str, ...] = ()


class CapturedProgram(Frozen, frozen=True):
    units: tuple[CodeUnit, ...]
    link_options: str | None = None  # None: its one unit is built in one step


class ImageShape(Frozen, frozen=True, kw_only=True):
    type: int  # OpenCL's numbers, here and in `format`
    format: tuple[int, int]
    region: tuple[int, int, int]  # as clEnqueueReadImage takes it
    row_pitch: int = 0  # only if it views a buffer


class DeviceMemory(Frozen, frozen=True, kw_only=True, omit_defaults=True):
    """A buffer, an image or an SVM allocation. One with a parent has no bytes of its own."""

    name: str  # letters, digits and _
    size: int
    flags: int = 0
    parent: str | None = None
    offset: int = 0
    image: ImageShape | None = None
    address: int = 0  # of SVM, in the application: pointers into it are moved with it
    element: str = ""  # the type that the kernel gives it, if known


class KernelArgument(Frozen, frozen=True, kw_only=True, omit_defaults=True):
    kind: Literal["value", "local", "memory", "sampler", "svm"]
    name: str = ""  # these two, if the source could be read
    type: str = ""
    value: str = ""  # in hexadecimal
    size: int = 0
    memory: str | None = None
    offset: int = 0  # into SVM
    modes: tuple[int, ...] = ()  # a sampler's normalisation, addressing and filter


class CapturedLaunch(Frozen, frozen=True, kw_only=True):
    kernel: str
    number: int  # among this kernel's launches
    program: int  # an index
    offset: tuple[int, ...] = ()
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] = ()
    arguments: tuple[KernelArgument, ...] = ()
    # Files by the memory's name: its bytes just before, and what the application then got. None: zeros.
    inputs: dict[str, str | None] = {}
    outputs: dict[str, str | None] = {}


class Capture(Frozen, frozen=True, kw_only=True):
    device: CapturedDevice
    programs: tuple[CapturedProgram, ...]
    memories: tuple[DeviceMemory, ...] = ()  # parents first
    launches: tuple[CapturedLaunch, ...] = ()  # the last is the one in question. Without any, the build is.

    @property
    def program(self) -> int:
        """The one in question."""
        return self.launches[-1].program if self.launches else 0

    @property
    def options(self) -> tuple[str, ...]:
        return tuple(option for unit in self.programs[self.program].units for option in unit.options)

    def files(self) -> list[str]:
        code = [unit.file for program in self.programs for unit in program.units]
        data = [file for one in self.launches for file in (*one.inputs.values(), *one.outputs.values())]
        return list(dict.fromkeys([*code, *filter(None, data)]))
