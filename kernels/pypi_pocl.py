"""Makes the PoCL from PyPI work on a machine with no linker, or with a CPU newer than its compiler.

Its LLVM 14 calls a CPU that it does not know "generic", and then refuses to compile for that name (pocl issue
1049). This PoCL has no setting for the name, so we change it in the device's own record.
"""

import ctypes
import os
import sys
from pathlib import Path

import pyopencl as cl

# The one build of pocl-binary-distribution 3.0, and where `struct _cl_device_id` holds `llvm_cpu` in it.
VERSION = "OpenCL 3.0 PoCL 3.0-rc2  Linux, Release, RELOC, LLVM 14.0.6, SLEEF, DISTRO, POCL_DEBUG"
LLVM_CPU_OFFSET = 0x280
# PoCL picks its built-in functions by the CPU's features, and a kernel must pass vectors as they do.
# These names stay allocated, as they must while PoCL points at one.
TARGETS = {"avx512f": b"skylake-avx512", "avx2": b"haswell", "avx": b"sandybridge", "sse2": b"x86-64"}


def prepare(device: cl.Device) -> list[str]:
    """Readies the device if it is this PoCL's, and returns the options that every build on it needs."""
    if device.platform.version != VERSION:
        return []
    os.environ["PATH"] = os.pathsep.join([str(Path(__file__).parent), *os.get_exec_path()])  # see linker.py
    os.environ["STALLSCOPE_PYTHON"] = sys.executable
    target = llvm_cpu(device)
    if target.value == b"generic":
        features = Path("/proc/cpuinfo").read_text().split()
        target.value = next(name for feature, name in TARGETS.items() if feature in features)
    # PoCL's cache files all unknown CPUs under "generic", and a cluster's nodes may share that cache.
    return [f"-DSTALLSCOPE_CPU={os.fsdecode(target.value or b'')}"]


def llvm_cpu(device: cl.Device) -> ctypes.c_char_p:
    """The name of the CPU that PoCL compiles for; setting its value changes it."""
    return ctypes.c_char_p.from_address(device.int_ptr + LLVM_CPU_OFFSET)
