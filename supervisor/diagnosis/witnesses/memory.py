"""Whether the memory of a thread that seems to spin shows work after all."""

from typing import Literal

from ...model.evidence import MemoryWatch

_MOST_FLICKERING_WORDS = 200  # an interpreter's idle loop changes its stack and a few reference counts


def shows_work(
    watch: MemoryWatch, seen: Literal["waiting", "repeating", "wandering"], takes_turns: bool
) -> str | None:
    """The less that the registers say against a thread, the less it takes from its memory."""
    if takes_turns:
        return "memory shows that it takes turns with other threads"
    if seen == "waiting":  # A wait may count its turns, and keep the time.
        works = watch.arithmetic or watch.widely
        return "it often waits, but its memory shows work between the waits" if works else None
    if watch.racing:
        return "its registers repeat, but its memory keeps changing"
    if seen == "repeating":
        return None
    if not watch.complete:
        return "its state keeps changing"
    return "its memory keeps changing" if watch.creeping or watch.changing > _MOST_FLICKERING_WORDS else None


def leaves_doubt(watch: MemoryWatch | None) -> str | None:
    """Why the memory of a spin is no proof that nobody will end it."""
    if not watch or not (watch.complete or watch.in_reach):
        return "not all of its memory could be watched"
    if watch.racing or watch.creeping:
        return "its memory still changes"
    return "it shares memory that any process may write" if watch.named else None
