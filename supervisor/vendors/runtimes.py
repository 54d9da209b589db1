"""Recognises runtimes in stacks: by library first, since release builds are stripped, then by symbol."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal

from ..model.base import Frozen
from ..model.stacks import Frame
from .matching import match, search

Role = Literal["gpu", "cpu-device", "loader", "compiler", "mpi", "openmp"]


class Runtime(Frozen, frozen=True):
    name: str
    role: Role
    library: str  # matches the start of the file's name
    symbol: str = "(?!)"  # matches the start of a function's name, for a runtime that is linked in


RUNTIMES = (
    Runtime("LLVM", "compiler", r"libLLVM|libclang|libopencl-clang|libcommon_clang", r"(llvm|clang)::"),
    Runtime("Intel Graphics Compiler", "compiler", r"libigc\b|libigdfcl|libiga\d*\b|libocloc"),
    Runtime("NVIDIA JIT", "compiler", r"libnvidia-(ptxjit|nvvm|compiler|gpucomp)|libnvrtc|libnvJitLink"),
    Runtime("AMD comgr", "compiler", r"libamd_comgr|libhiprtc"),
    Runtime(
        "the OpenCL compiler",
        "compiler",
        r"(?!)",
        r"cl(Build|Compile|Link)Program$|zeModuleCreate$|pocl_llvm_|pocl_check_kernel_disk_cache",
    ),
    Runtime("Intel OpenCL", "gpu", r"libigdrcl", r"NEO::"),
    Runtime("Level Zero", "gpu", r"libze_(intel_gpu|loader)", r"ze[A-Z]\w+Synchronize$"),
    Runtime("NVIDIA OpenCL", "gpu", r"libnvidia-opencl"),
    Runtime("CUDA", "gpu", r"libcuda(rt)?\.|libnccl", r"cu(da)?[A-Z]\w+Synchronize"),
    Runtime("AMD OpenCL", "gpu", r"libamdocl"),
    Runtime(
        "ROCm", "gpu", r"libamdhip|libhsa-runtime|libhsakmt|librccl", r"hip\w+Synchronize$|hsa_signal_wait"
    ),
    Runtime("Mesa OpenCL", "gpu", r"libRusticlOpenCL|libMesaOpenCL"),
    Runtime("PoCL", "cpu-device", r"libpocl", r"_?pocl_"),
    Runtime("Intel CPU OpenCL", "cpu-device", r"libintelocl|libcpu_device"),
    Runtime("Oclgrind", "cpu-device", r"liboclgrind"),
    Runtime("OpenCL", "loader", r"libOpenCL"),
    Runtime("the call recorder", "loader", r"stallscope-(layer|preload|capture)\.so"),
    Runtime("SYCL", "loader", r"libsycl|libur_|libpi_", r"(cl::)?sycl::"),
    Runtime("MPI", "mpi", r"libmpi|libopen-pal|mca_|libuc[pst]\.|libfabric", r"P?MPI_[A-Z]"),
    Runtime("OpenMP", "openmp", r"libgomp|libi?omp\d*[.-]", r"GOMP_|gomp_|__kmp"),
)

_COMPILER_PROGRAMS = (
    r"cc1(plus)?$|lto1$|f951$|clang(\+\+)?(-\d+)?$|llc$|opt$|ptxas$|cicc$|nvcc$|ocloc$|as$"
    r"|(.*-)?ld(\.\w+)?$|lld$"
)
_WAIT_CALL = r"Synchronize|^clFinish|^clWaitForEvents|hsa_signal_wait|baseWaitFunction"
_KERNEL_SYMBOL = r"_pocl_(?:kernel|launcher)_(.+?)(?:_workgroup(?:_fast)?)?$"
_KERNEL_OBJECT = r"/([^/]+)/\d+-\d+-\d+[^/]*/\1\.so(?: \(deleted\))?$"


@cache
def _find(module: str, function: str) -> Runtime | None:
    library = module.rpartition("/")[2]
    return next((r for r in RUNTIMES if match(r.library, library) or match(r.symbol, function)), None)


def runtime_of(frame: Frame) -> str | None:
    """The name of the driver or runtime that a frame belongs to."""
    runtime = _find(frame.module, frame.function or "")
    return runtime.name if runtime else None


def inside(frames: Iterable[Frame], role: Role) -> str | None:
    """The name of the innermost runtime with this role."""
    runtimes = (_find(frame.module, frame.function or "") for frame in frames)
    return next((runtime.name for runtime in runtimes if runtime and runtime.role == role), None)


def awaits_gpu(frames: Sequence[Frame]) -> bool:
    """Inside a GPU runtime, under one of the calls that wait for its device."""
    in_driver = inside(frames, "gpu") and not inside(frames, "compiler")
    return bool(in_driver) and any(
        search(_WAIT_CALL, frame.function or "") for frame in frames if runtime_of(frame)
    )


def is_compiler(program: str) -> bool:
    return bool(match(_COMPILER_PROGRAMS, program))


def kernel_name(frames: Iterable[Frame]) -> str | None:
    """The OpenCL kernel that a CPU runtime's thread is running."""
    for frame in frames:
        if found := match(_KERNEL_SYMBOL, frame.function or "") or search(_KERNEL_OBJECT, frame.module):
            return found[1]
    return None
