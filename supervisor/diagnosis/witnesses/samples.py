"""Reads a burst of register samples: whether the thread advances, waits or repeats itself."""

import errno
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from ...model.evidence import Burst, Sample
from ...vendors.matching import match
from ...vendors.runtimes import awaits_gpu, inside

SAMPLES = 24
_LEAST_SAMPLES = 12
_WAITING_SHARE = 0.75
_WAITING_SHARE_IN_DRIVER = 0.08  # where no symbol says that it waits
_ADVANCING_SHARE = 0.8

_WAIT_CALLS = {
    "sched_yield",
    "clock_gettime",
    "clock_gettime64",
    "gettimeofday",
    "time",
    "times",
    "getrusage",
}
_SLEEPS = {"nanosleep", "clock_nanosleep", "restart_syscall"}
# Finding nothing, these report our stop even if their timeout is zero.
_EMPTY_IF_CUT_SHORT = {"poll", "ppoll", "select", "pselect6", "io_getevents"}
_EMPTY_IF_ZERO = _EMPTY_IF_CUT_SHORT | {"epoll_wait", "epoll_pwait", "epoll_pwait2"}
_EMPTY_IF_ZERO |= {"wait4", "waitid", "read"}
_TRY_AGAIN = {-errno.EAGAIN, -errno.EBUSY, -errno.ECONNREFUSED, -errno.ETIMEDOUT}
_RESTARTS = range(-516, -511)  # our stop caught it on its way to sleep
_CUT_SHORT = {*_RESTARTS, -errno.EINTR}
_ALIAS = "(__GI_)?_*(vdso_|kernel_)?"
_WAIT_FUNCTION = rf"{_ALIAS}sched_yield$|{_ALIAS}pthread_(spin_lock|yield)$"
_CLOCK_FUNCTION = rf"{_ALIAS}(clock_get)?time$|{_ALIAS}gettimeofday$|std::chrono::.*::now\("
_INTERPRETERS = ("python", "bash", "dash", "perl", "ruby", "lua", "tcl", "zsh", "busybox")

SpinShape = Literal["too-few", "advancing", "waiting", "repeating", "wandering"]
"""advancing: work. The last three may be spins: it lies in wait calls; it is in a few exact states;
or, like an interpreter's loop, in many, with no register that counts."""


def _empty_handed(sample: Sample) -> bool:
    if sample.syscall == "futex":  # EAGAIN here is contention among threads that work
        return sample.result == -errno.ETIMEDOUT
    if sample.syscall in _EMPTY_IF_CUT_SHORT and sample.result in _CUT_SHORT:
        return True
    return sample.result in _TRY_AGAIN or (sample.result == 0 and sample.syscall in _EMPTY_IF_ZERO)


@lru_cache(maxsize=16 * SAMPLES)  # Several witnesses ask about one burst.
def _waits(sample: Sample) -> bool:
    # A driver's wait loop is long: on an H200 only a third of CUDA's lay in clock calls.
    if inside(sample.frames, "mpi") or awaits_gpu(sample.frames):
        return True
    if sample.syscall:
        return sample.syscall in _WAIT_CALLS or _empty_handed(sample)
    inner = sample.frames[:1]
    in_wait = any(match(_WAIT_FUNCTION, frame.function or "") for frame in inner)
    return sample.hint or in_wait or _reads_clock(sample) or bool(inside(inner, "openmp"))


def _reads_clock(sample: Sample) -> bool:
    return any(f.module == "[vdso]" or match(_CLOCK_FUNCTION, f.function or "") for f in sample.frames[:1])


def _telling(burst: Burst, sleeps: bool) -> list[Sample]:
    """A thread that really sleeps is mostly caught as it wakes, which says nothing of what it does next."""
    return [
        sample
        for sample in burst.samples
        if sample.syscall not in _SLEEPS
        and (sample.result not in _RESTARTS or sample.syscall in _EMPTY_IF_CUT_SHORT)
        and not (sleeps and sample.syscall in {*_EMPTY_IF_ZERO, "futex"})
    ]


def shape(burst: Burst, kernel_share: float, sleeps: bool) -> SpinShape:
    samples = _telling(burst, sleeps)
    if len(samples) < _LEAST_SAMPLES:
        return "too-few"
    waiting = [sample for sample in samples if _waits(sample)]
    in_kernel = [sample for sample in samples if sample.syscall]
    # A file that is not found may be the same one every time, or the next of many.
    if sum(not _waits(sample) and sample.result != -errno.ENOENT for sample in in_kernel) > len(samples) / 4:
        return "advancing"
    in_driver = all(inside(s.frames, "gpu") and not inside(s.frames, "compiler") for s in samples)
    # Stops are drawn to system calls, so those count only if the clock ticks agree.
    biased = len(in_kernel) > len(samples) / 2 and kernel_share < 0.2 and not inside(samples[0].frames, "mpi")
    if (
        len(waiting) >= len(samples) * (_WAITING_SHARE_IN_DRIVER if in_driver else _WAITING_SHARE)
        and not biased
    ):
        return "waiting"
    # A loop that only reads the clock spends about a quarter of its time on converting and comparing.
    if sum(map(_reads_clock, samples)) >= len(samples) / 2:
        return "waiting"
    if burst.register_values >= _ADVANCING_SHARE * len(samples):
        return "advancing"
    return "repeating" if _repeats(samples) else "wandering"


def spin_evidence(burst: Burst, seen: SpinShape) -> str:
    count, states = len(burst.samples), len({sample.state for sample in burst.samples})
    if seen == "waiting":
        waiting = sum(map(_waits, burst.samples))
        return f"{waiting} of {count} samples lie in calls that only wait: yield, pause, a clock, a poll"
    if seen == "repeating":
        noun = "one register state" if states == 1 else f"only {states} register states"
        return f"{count} samples showed {noun}, vector registers included"
    return f"in {count} samples no register counted, and no word of its memory moved on"


def leave_doubt(burst: Burst) -> str | None:
    """Why these samples of a spin do not prove that it is endless."""
    if any(map(_reads_clock, burst.samples)):
        return "it reads a clock"
    if any(sample.syscall not in (None, "sched_yield") for sample in burst.samples):
        return "it polls"
    return None if _repeats(burst.samples) and not interpreted(burst) else "its state does not repeat exactly"


def _repeats(samples: Sequence[Sample]) -> bool:
    return len({sample.state for sample in samples}) <= len(samples) / 2


def interpreted(burst: Burst) -> bool:
    """An interpreter keeps its program's state in memory, so equal registers prove little."""
    libraries = (frame.library for sample in burst.samples for frame in sample.frames[:1])
    return any(library.removeprefix("lib").startswith(_INTERPRETERS) for library in libraries)
