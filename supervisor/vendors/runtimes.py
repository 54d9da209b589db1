"""Recognises runtimes in stacks: by library first, since release builds are stripped, then by symbol."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal, NamedTuple

from ..model.stacks import Frame

Role = Literal["gpu", "cpu-device", "loader", "compiler", "mpi", "openmp"]


class Runtime(NamedTuple):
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

COMPILER_PROGRAMS = re.compile(
    r"(cc1(plus)?|lto1|f951|clang(\+\+)?(-\d+)?|llc|opt|ptxas|cicc|nvcc|ocloc|as|(.*-)?ld(\.\w+)?|lld)$"
)
_WAIT_CALL = re.compile(r"Synchronize|^clFinish|^clWaitForEvents|hsa_signal_wait|baseWaitFunction")
_KERNEL_SYMBOL = re.compile(r"_pocl_(?:kernel|launcher)_(.+?)(?:_workgroup(?:_fast)?)?$")
_KERNEL_OBJECT = re.compile(r"/([^/]+)/\d+-\d+-\d+[^/]*/\1\.so(?: \(deleted\))?$")


@cache
def _find(module: str, function: str) -> Runtime | None:
    library = module.rpartition("/")[2]
    return next((r for r in RUNTIMES if re.match(r.library, library) or re.match(r.symbol, function)), None)


def runtime_of(frame: Frame) -> str | None:
    """The name of the driver or runtime that a frame belongs to."""
    runtime = _find(frame.module, frame.function or "")
    return runtime and runtime.name


def inside(frames: Iterable[Frame], role: Role) -> str | None:
    """The name of the innermost runtime with this role."""
    runtimes = (_find(frame.module, frame.function or "") for frame in frames)
    return next((runtime.name for runtime in runtimes if runtime and runtime.role == role), None)


def awaits_gpu(frames: Sequence[Frame]) -> bool:
    """Inside a GPU runtime, under one of the calls that wait for its device."""
    in_driver = inside(frames, "gpu") and not inside(frames, "compiler")
    return bool(in_driver) and any(
        _WAIT_CALL.search(frame.function or "") for frame in frames if runtime_of(frame)
    )


def kernel_name(frames: Iterable[Frame]) -> str | None:
    """The OpenCL kernel that a CPU runtime's thread is running."""
    for frame in frames:
        if found := _KERNEL_SYMBOL.match(frame.function or "") or _KERNEL_OBJECT.search(frame.module):
            return found[1]
    return None
