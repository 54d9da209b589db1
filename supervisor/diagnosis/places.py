"""Says in a few words where a thread is: the user's own frame, and the library call that it is in."""

from collections.abc import Sequence
from itertools import takewhile

from ..model.base import Frozen
from ..model.stacks import Frame, Stack
from ..vendors.ownership import is_users, user_place


class ThreadPlace(Frozen, frozen=True):
    text: str = ""  # "all_reduce called from train (train.py:9)"; empty without a stack
    own: bool = False  # it is in the user's code
    calls: tuple[tuple[Frame, ...], ...] = ()  # of each stack, the frames inside the user's innermost

    @property
    def tells(self) -> bool:
        """A bare address in a stripped program tells the reader nothing."""
        return self.own and "+0x" not in self.text


def short_name(frame: Frame) -> str:
    return frame.function.partition("(")[0] or frame.function if frame.function else frame.library


def place_of(stacks: Sequence[Stack]) -> ThreadPlace:
    """`stacks`: all of one thread's."""
    place = user_place(stacks)
    if not place:
        return ThreadPlace()
    calls = tuple(_library_frames(stack) for stack in stacks)
    # Which call of the C library it is in is among the evidence.
    native = (frames for stack, frames in zip(stacks, calls, strict=True) if stack.language == "native")
    plain = place.language == "native" and all(frame.in_c_runtime for frame in next(native, ()))
    if place.own and place.call and not plain:
        return ThreadPlace(f"{place.call} called from {place.text}", True, calls)
    runtime = f" ({place.runtime})" if place.runtime and not place.own else ""
    return ThreadPlace(place.text + runtime, place.own, calls)


def _library_frames(stack: Stack) -> tuple[Frame, ...]:
    return tuple(takewhile(lambda frame: not is_users(frame, stack.language), stack.frames))
