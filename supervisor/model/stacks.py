"""Call stacks."""

from typing import Literal

from .base import Frozen

_C_RUNTIME = ("libc.", "libc-2.", "libpthread", "ld-linux", "ld-2.", "ld-musl", "[vdso")


class Frame(Frozen, frozen=True):
    function: str | None
    module: str  # the object's path; in other languages, the source file
    offset: int | None = None  # the address within the module, as addr2line takes it
    build_id: str | None = None
    file: str | None = None
    line: int | None = None
    interrupted: bool = False  # by a signal, whose handler is further in
    number: int | None = None  # of the worker or rank that this function runs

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
    language: str = "native"  # or python, java, go, javascript, shell; a later version may add others
    partial: bool = False  # unwinding ended before the thread's first frame
    process: str = ""
    # culprit: names the cause. busy: uses CPU. waiting: on the way to the culprit. idle: the rest.
    role: Literal["culprit", "busy", "waiting", "idle"] = "idle"
    # Its name in its language: "goroutine 1", "task Task-2". One that is on no thread has the pid in `tids`.
    label: str = ""
    waits_on: str = ""  # as its runtime says: "a java.lang.Object", "chan receive"
    waits_for: int | None = None  # the thread that holds that lock, if the wait has no deadline
