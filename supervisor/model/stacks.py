"""Call stacks."""

from typing import Literal

from .base import Frozen

_C_RUNTIME = ("libc.", "libc-2.", "libpthread", "ld-linux", "ld-2.", "ld-musl", "[vdso")


class Frame(Frozen, frozen=True):
    function: str | None
    module: str  # the object's path; for a Python frame, the source file
    offset: int | None = None  # the address within the module, as addr2line takes it
    build_id: str | None = None
    file: str | None = None
    line: int | None = None

    @property
    def library(self) -> str:
        return self.module.rpartition("/")[2]

    @property
    def in_c_runtime(self) -> bool:
        return self.library.startswith(_C_RUNTIME)


class Stack(Frozen, frozen=True):
    pid: int
    tids: tuple[int, ...]  # every thread that shares it
    frames: tuple[Frame, ...]  # innermost first
    language: Literal["native", "python"] = "native"
    partial: bool = False  # unwinding ended before the thread's first frame
    process: str = ""
    # culprit: names the cause. busy: uses CPU. waiting: on the way to the culprit. idle: the rest.
    role: Literal["culprit", "busy", "waiting", "idle"] = "idle"
