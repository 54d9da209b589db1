"""Picks the user's own frame out of a thread's stacks, with the library call that it is in."""

from collections.abc import Iterable, Sequence

from ..model.base import Frozen
from ..model.stacks import Frame, Stack
from .languages import Owner, language, language_of
from .matching import search
from .runtimes import kernel_name, runtime_of

# These start a worker as `python -c ...`, and make proxies with exec. Such code is otherwise the user's.
_STARTS_WORKERS = "/multiprocessing/|/execnet/|/loky/"
_DECORATOR = r"(^|\.)_?wrap\w*$|(^|\.)_?decorat\w*$|(^|\.)inner$"


class Place(Frozen, frozen=True):
    frame: Frame
    name: str  # "next_batch", or "bench+0x11a9" if it has no symbol
    call: str | None  # the library function that it called: "all_reduce", "MPI_Wait"
    own: bool  # False: no frame is the user's, and this is the most telling of the others
    language: str = "native"
    runtime: str | None = None  # the innermost driver or runtime under the call: "CUDA", "MPI"
    frames: tuple[Frame, ...] = ()  # this one and its callers with the same kind of owner

    @property
    def text(self) -> str:
        """ "next_batch (train.py:7)" """
        file = (self.frame.file or "").rpartition("/")[2]
        return f"{self.name} ({file}:{self.frame.line})" if file and self.frame.line else self.name


def is_users(frame: Frame, in_language: str = "native") -> bool:
    return language(in_language).owner(frame) is Owner.USER


def own_frame(frames: Sequence[Frame]) -> Frame | None:
    """The innermost frame of the user's code; failing that, of the most telling library."""
    return min(frames, key=lambda f: (language(language_of(f)).owner(f), f.in_c_runtime), default=None)


def caption(stack: Stack) -> str:
    """What a stack is, where it is more than a thread's native one: 'Java, "main", waits for a Lock'."""
    title = language(stack.language).title * (stack.language != "native")
    return ", ".join(filter(None, (title, stack.label, stack.waits_on and f"waits for {stack.waits_on}")))


def most_telling_first(stacks: Iterable[Stack]) -> list[Stack]:
    """The user's code before libraries, a language before its interpreter, and otherwise as given."""
    return sorted(stacks, key=lambda s: (min(_owners(s), default=len(Owner)), s.language == "native"))


def user_place(stacks: Sequence[Stack]) -> Place | None:
    """`stacks` are all those of one thread, in any languages. None if they have no frame."""
    native = next((stack.frames for stack in stacks if stack.language == "native"), ())
    for frame in native:
        if kernel := kernel_name([frame]):
            return Place(frame, f"the OpenCL kernel {kernel}", None, True, frames=(frame,))
    if any(stack.language == "go" and not stack.label for stack in stacks):  # the native stack, with names
        stacks = [stack for stack in stacks if stack.language == "go"]
    stack = next((stack for stack in most_telling_first(stacks) if stack.frames), None)
    if stack is None:
        return None
    owners = _owners(stack)
    index = owners.index(best := min(owners))
    frame, called = stack.frames[index], stack.frames[:index]
    if stack.language == "native":
        native = called if best is Owner.USER else native
    runtime = next(filter(None, map(runtime_of, native)), None)
    call = _outermost(called, stack.language)
    if not call and stack.language != "native":
        call = _outermost([each for each in native if runtime_of(each)], "native")
    return Place(
        frame,
        language(stack.language).name(frame.function)
        if frame.function
        else f"{frame.library}+{frame.offset or 0:#x}",
        call,
        best is Owner.USER,
        stack.language,
        runtime,
        tuple(each for each, owner in zip(stack.frames, owners, strict=True) if owner is best),
    )


def _owners(stack: Stack) -> list[Owner]:
    owners = [language(stack.language).owner(frame) for frame in stack.frames]
    if stack.language == "python" and any(search(_STARTS_WORKERS, frame.module) for frame in stack.frames):
        typed = [index for index, frame in enumerate(stack.frames) if frame.module == "<string>"]
        in_a_file = owners.count(Owner.USER) > len(typed)
        for outside, index in enumerate(reversed(typed)):
            if in_a_file or index + outside == len(owners) - 1:
                owners[index] = Owner.PLATFORM
    return owners


def _outermost(called: Sequence[Frame], in_language: str) -> str | None:
    """A decorator's wrapper is not what the user wrote."""
    names = (frame.function for frame in reversed(called) if frame.function)
    name = next((name for name in names if not search(_DECORATOR, name)), None)
    return name and language(in_language).name(name)
