"""The machine and the software under a run. Nothing here ever holds a secret-looking value."""

from .base import Frozen
from .verdict import Gap


class Gpu(Frozen, frozen=True, kw_only=True):
    id: str  # the PCI address: 0000:03:00.0
    pci_id: str = ""  # vendor and device: 8086:4905
    name: str = ""
    driver: str = ""  # the kernel module: i915, xe, amdgpu, nvidia
    driver_version: str = ""  # empty for a module that comes with the kernel
    firmware: dict[str, str] = {}
    settings: dict[str, str] = {}  # the driver's time limits and the PCIe link


class Library(Frozen, frozen=True, kw_only=True):
    """A program or shared object that a process of the tree really had mapped."""

    path: str
    layer: str = ""  # its part in the compute stack ("OpenCL", "PoCL", "CUDA"); empty for any other library
    version: str = ""  # from its file name
    build_id: str | None = None
    package: str | None = None  # "libpocl2 3.1-3"; in the costly part
    deleted: bool = False  # removed or replaced on disk since it was loaded


class ProcessVariables(Frozen, frozen=True):
    """The variables that a process started with, where they are not the run's."""

    process: str
    pid: int
    variables: dict[str, str]


class OpenClDevice(Frozen, frozen=True, kw_only=True):
    name: str
    type: str = ""  # GPU, CPU
    driver_version: str = ""
    compute_units: int = 0
    memory_bytes: int = 0


class OpenClPlatform(Frozen, frozen=True, kw_only=True):
    name: str
    version: str = ""
    devices: tuple[OpenClDevice, ...] = ()


class Collected(Frozen, frozen=True, kw_only=True):
    """One of a recipe's `collect` commands."""

    command: tuple[str, ...]
    status: int | None = None
    output: str = ""  # stdout, then stderr
    problem: str | None = None


class Environment(Frozen, frozen=True, kw_only=True):
    host: str = ""
    user: str = ""
    home: str = ""
    kernel: str = ""
    distribution: str = ""
    cpu: str = ""
    architecture: str = ""
    cpus: int = 0  # that the run may use
    memory_bytes: int = 0
    governor: str = ""  # of the CPU's frequency
    container: str | None = None  # docker, podman, apptainer, kubernetes, ...
    gpus: tuple[Gpu, ...] = ()
    # Those that compute runtimes read or the recipe names, as the program was given them.
    variables: dict[str, str] = {}
    processes: tuple[ProcessVariables, ...] = ()  # those that saw other values, say behind a wrapper
    libraries: tuple[Library, ...] = ()  # the compute stack first
    detailed: bool = False  # whether the costly part was gathered: packages, and the fields below
    opencl: tuple[OpenClPlatform, ...] = ()
    collected: tuple[Collected, ...] = ()
    gaps: tuple[Gap, ...] = ()


class Difference(Frozen, frozen=True):
    """Something underneath that is not the same in two runs. None: that run did not have it."""

    what: str  # "kernel", "library libpocl.so", "variable OMP_NUM_THREADS"
    old: str | None
    new: str | None
