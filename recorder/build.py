"""Compiles the recorder with the C compiler in the `ziglang` package, for glibc 2.17 and later.

`python recorder/build.py` rebuilds a checkout's libraries; setup.py calls `build` for every install.
"""

import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

SOURCES = Path(__file__).parent
PLACE = "probes/rings/lib"  # in the package
LAYER, PRELOAD, CAPTURE = "stallscope-layer.so", "stallscope-preload.so", "stallscope-capture.so"
BESIDE_LAYER = "stallscope-preload-no-opencl.so"  # for use beneath the user's own OpenCL layers
FLAGS = (
    *("-std=gnu11", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-fasynchronous-unwind-tables"),
    *("-Wall", "-Wextra", "-Wl,-z,nodelete", "-Wl,-z,defs", "-Wl,-Bsymbolic"),
)
# Thread variables at fixed offsets are safe only in a library that is there from the start.
_TUNING = {LAYER: ("-flto",)} | dict.fromkeys((PRELOAD, BESIDE_LAYER), ("-flto", "-ftls-model=initial-exec"))
LIBRARIES = ("-ldl", "-lpthread")
# What the dynamic loader may put for $PLATFORM in LD_PRELOAD: in a native process, and in a 32-bit one. That
# gets an empty library, since the loader would complain of a missing one on the program's stderr.
PLATFORMS = {
    "x86_64": (("x86_64", "haswell", "xeon_phi"), "x86-linux-gnu", ("i686", "i586")),
    "aarch64": (("aarch64",), "arm-linux-gnueabihf", ("v8l",)),
}


def sources(library: str) -> list[str]:
    """The flags and files that differ between them. A new file joins the preload by being there."""
    files = sorted(SOURCES.glob("*.c"))
    if library == CAPTURE:
        return ["-DPRELOAD", *map(str, (SOURCES / "preload.c", *sorted(SOURCES.glob("capture/*.c"))))]
    if library in (PRELOAD, BESIDE_LAYER):
        left_out = "opencl_layer" if library == PRELOAD else "opencl"
        return ["-DPRELOAD", *(str(file) for file in files if not file.stem.startswith(left_out))]
    shared = ("ring", "notes", "queues", "kernels", "marks", "opencl")
    return [str(file) for file in files if file.stem.startswith(shared)]


def build(folder: Path, machine: str = platform.machine(), flags: Sequence[str] = ()) -> None:
    """Raises OSError or CalledProcessError if it cannot."""
    if machine not in PLATFORMS:
        raise OSError(f"the recorder is not written for {machine}")
    names, narrow_target, narrow_names = PLATFORMS[machine]
    with tempfile.TemporaryDirectory() as scratch:
        for library in (LAYER, PRELOAD, BESIDE_LAYER, CAPTURE):
            arguments = (*FLAGS, *_TUNING.get(library, ()), *flags, *sources(library), *LIBRARIES)
            _compile(f"{machine}-linux-gnu.2.17", Path(scratch, library), *arguments)
        empty = Path(scratch, "empty.c")
        empty.write_text("typedef int nothing;\n")
        _compile(narrow_target, empty.with_suffix(".so"), "-O2", "-shared", "-nostdlib", str(empty))
        for library in (LAYER, CAPTURE):
            _install(Path(scratch, library), folder / library)
        for library in (PRELOAD, BESIDE_LAYER):
            # "." serves a script that lets a shell expand $PLATFORM to nothing.
            for name in (".", *names):
                _install(Path(scratch, library), folder / name / library)
            for name in narrow_names:
                _install(empty.with_suffix(".so"), folder / name / library)


def _compile(target: str, output: Path, *arguments: str) -> None:
    if not importlib.util.find_spec("ziglang"):
        raise OSError("the ziglang package is not installed")
    environment = dict(os.environ)
    if not os.access(os.path.expanduser("~"), os.W_OK):
        environment.setdefault("ZIG_GLOBAL_CACHE_DIR", str(output.parent / "cache"))
    # No debug information, which would hold this machine's paths; the symbols name our frames in stacks.
    command = (sys.executable, "-m", "ziglang", "cc", "-target", target, "-g0", *arguments, "-o", str(output))
    subprocess.run(command, check=True, env=environment)


def _install(built: Path, path: Path) -> None:
    """By renaming, since a running program may have the old file mapped."""
    path.parent.mkdir(parents=True, exist_ok=True)
    os.replace(shutil.copy(built, f"{path}.new"), path)


if __name__ == "__main__":
    build(SOURCES.parent / "supervisor" / PLACE, flags=["-Werror"])
