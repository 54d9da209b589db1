"""Says in a few words which thread is meant, and where it is."""

import re
from collections.abc import Sequence

from ..model.stacks import Frame
from ..vendors.runtimes import kernel_name, runtime_of
from .situation import Situation

_PLUMBING = ("libm.", "libstdc++", "[")
_LIBRARY_FUNCTION = re.compile(r"(\w+ )?(std::|__gnu_cxx::|__gthread)")
_PYTHON_PLUMBING = ("threading.py", "subprocess.py", "selectors.py", "queue.py")


def short_name(frame: Frame) -> str:
    return frame.function.partition("(")[0] or frame.function if frame.function else frame.library


def who(situation: Situation, tid: int) -> str:
    change = situation.changes[tid]
    process = change.process
    if len(process.threads) == 1 and tid == process.pid:
        return f"{process.name} (pid {process.pid})"
    return f"the main thread of {process.name}" if tid == process.pid else f"thread {tid} of {process.name}"


def where(situation: Situation, tid: int) -> str:
    """A phrase with a space in front, or nothing if there is no stack."""
    native = situation.frames(tid)
    if kernel := kernel_name(native):
        return f" in the OpenCL kernel {kernel}"
    python = [f for f in situation.python.get(tid, ()) if not f.module.endswith(_PYTHON_PLUMBING)]
    if python and not any(map(runtime_of, native)):
        return f" in {python[0].function} ({python[0].library}:{python[0].line})"
    return _native_place(native)


def _native_place(frames: Sequence[Frame]) -> str:
    own = [
        f
        for f in frames
        if not f.in_c_runtime
        and not f.library.startswith(_PLUMBING)
        and not _LIBRARY_FUNCTION.match(f.function or "")
    ]
    if not (own := own or list(frames)):
        return ""
    if runtime := runtime_of(own[0]):
        entry = [frame for frame in own if runtime_of(frame) and frame.function]
        return (
            f" in {short_name(entry[-1])} ({runtime})" if entry else f" in {runtime} ({short_name(own[0])})"
        )
    return f" in {short_name(own[0])}" + ("" if own[0].function else f"+{own[0].offset or 0:#x}")
