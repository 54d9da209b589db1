"""Finds what stays the same in a fault's stacks: the user's function, and the call that it is in."""

import itertools
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ...model.run import Profile
from ...model.stacks import Frame, Stack
from ...vendors.entry_points import api_call, api_of
from ...vendors.languages import language
from ...vendors.ownership import is_users, user_place
from ...vendors.runtimes import kernel_name

PROGRAM = "the program"
_VERSION = re.compile(r"(?<=\.so)[.\d]+$|[-_.]?\d+(\.\d+)+")
_COMMONPLACE = (
    r"lib(m|dl|rt|gcc_s|ffi|stdc\+\+)[.-]|\[|.*vdso"  # like the C runtime, under nearly every stack
)
_STREAM_CALLS = ("read", "write")
_USUALLY = 0.8  # of a busy thread's samples


class Site(NamedTuple):
    place: str | None = None
    api: str | None = None
    call: str | None = None
    modules: tuple[str, ...] = ()
    callers: tuple[str, ...] = ()


def function_name(text: str) -> str:
    """Without types, arguments, or the marks of a compiler's copy."""
    name = text.replace("(anonymous namespace)::", "").partition(" [with ")[0]
    while (shorter := re.sub(r"<[^<>]*>", "", name)) != name:
        name = shorter
    name = re.sub(r"(?<!\.)\(.*", "", name).strip().rpartition(" ")[2]
    return re.sub(r"@.*|\.(cold|part|isra|constprop|_omp_fn)\b.*|::h[0-9a-f]{16}$", "", name) or text


def site(stacks: Sequence[Stack], program: str, *, looping: bool, profile: Profile | None = None) -> Site:
    """Of the first thread that is not a library's own. A `looping` one may be caught anywhere in its loop."""
    for stack in stacks:
        if stack.role == "idle" and stack is not stacks[0]:
            break
        thread = [one for one in stacks if _same_thread(one, stack)]
        native = next((one.frames for one in thread if one.language == "native"), ())
        if kernel := kernel_name(native):
            return Site(f"the kernel {kernel}", "OpenCL")
        script = _script_places([one for one in thread if one.language != "native"])
        if script or any(_is_own(frame) or _in_executable(frame) for frame in native):
            return _site(native, script, os.path.basename(program), looping, profile)
    return Site(api=_api(stacks[0].frames) if stacks else None)


def _same_thread(one: Stack, other: Stack) -> bool:
    return one is other or (one.pid == other.pid and not set(one.tids).isdisjoint(other.tids))


def _script_places(stacks: Sequence[Stack]) -> list[str]:
    """Innermost first."""
    if (found := user_place(stacks)) is None:
        return []
    name = language(found.language).name
    return [f"{name(frame.function or '?')} ({frame.library})" for frame in found.frames]


def _site(
    native: Sequence[Frame], names: list[str], program: str, looping: bool, profile: Profile | None
) -> Site:
    # Below a runtime's entry lie its plug-ins, which may look like the user's code.
    entered = max((index for index, frame in enumerate(native) if api_of(frame)), default=-1)
    own = [index for index, frame in enumerate(native) if index > entered and _is_own(frame)]
    called, frames = native[: own[0]] if own else native, [native[index] for index in own]
    if looping and profile and (usual := _usual(frames, profile)) != frames:
        called, frames = (), usual
    libraries = [frame for frame in called if own and ".so" in frame.library and not _is_commonplace(frame)]
    if api := _api(called):
        call = next(filter(None, map(api_call, reversed(called))), None)
    elif libraries:
        api, entry = _library(libraries[-1]), libraries[-1].function
        call = function_name(entry) if entry and not looping else None
    else:
        call = None if looping else _c_call(called)
        call = call if own or call in _STREAM_CALLS else None  # an interpreter's locks are its own affair
    home = frames[:1] or [frame for frame in native if _in_executable(frame)][:1]
    modules = [_library(frame) for frame in libraries[-1:]]
    modules += [PROGRAM if frame.library == program else _library(frame) for frame in home]
    # An offset is no place: it moves with each build, and with each copy of an inlined function.
    names = names or [function_name(frame.function) for frame in frames if frame.function]
    if not names and not looping:
        names = [name for name in modules[-1:] if name != PROGRAM]
    place, callers = next(iter(names), None), tuple(dict.fromkeys(names))[1:]
    return Site(place, api, call, tuple(modules), callers if looping and not api else ())


def _api(frames: Sequence[Frame]) -> str | None:
    return next(filter(None, map(api_of, reversed(frames))), None)


def _c_call(frames: Sequence[Frame]) -> str | None:
    inner = itertools.takewhile(lambda frame: frame.in_c_runtime, frames)
    names = [_c_name(frame.function) for frame in inner if frame.function]
    # Which printf fills the buffer is chance.
    return None if not names else names[0] if names[0] in _STREAM_CALLS else names[-1]


def _usual(frames: list[Frame], profile: Profile) -> list[Frame]:
    """Without the innermost, that the loop only passes through."""
    names = [(frame.function or frame.library).partition("(")[0] for frame in frames]
    samples = [(stack, count) for stack, count in profile.stacks if names[-1] in stack] if frames else []
    needed = _USUALLY * sum(count for _, count in samples)
    for index, name in enumerate(names):
        if sum(count for stack, count in samples if name in stack) >= needed:
            return frames[index:]
    return frames


def _is_own(frame: Frame) -> bool:
    """A stripped library is taken for somebody else's."""
    return is_users(frame) and (_in_executable(frame) or bool(frame.function))


def _in_executable(frame: Frame) -> bool:
    return ".so" not in frame.library and not _is_commonplace(frame)


def _is_commonplace(frame: Frame) -> bool:
    return frame.in_c_runtime or not frame.library or bool(re.match(_COMMONPLACE, frame.library))


def _library(frame: Frame) -> str:
    """Without folder and version, which are what a bisection over drivers changes."""
    return _VERSION.sub("", frame.library)


def _c_name(function: str) -> str:
    return re.sub(r"^(_|GI_|libc_|IO_|new_)+|(64)?(_nocancel)?$", "", function_name(function))
