"""What a program asked of OpenCL, Level Zero and CUDA. Times are seconds from the start of the run."""

from typing import Literal

from .base import Frozen

CallsMode = Literal["auto", "on", "off"]
# A gate is an event that only the program can set. Launches, transfers, barriers and host tasks are
# commands: they join a queue.
CallKind = Literal["other", "launch", "transfer", "barrier", "host-task", "wait", "build", "gate"]
CommandState = Literal["unknown", "queued", "submitted", "running", "complete", "failed"]
COMMANDS = frozenset(("launch", "transfer", "barrier", "host-task"))


class Call(Frozen, frozen=True, kw_only=True, omit_defaults=True):
    pid: int
    tid: int  # as the process numbers it
    name: str  # clFinish
    kind: CallKind
    start_s: float
    end_s: float | None = None  # when it returned or, for a command, by when it was complete
    serial: int = 0  # among its process's calls; 0 while it is under way
    queue: int = 0  # 0: none, or every one
    order: int = 0  # a command's place in its queue; for a wait, that of the last command awaited
    state: CommandState = "unknown"
    kernel: str | None = None
    number: int = 0  # among its process's launches of this kernel, from 1
    global_size: tuple[int, ...] = ()  # in work-items or threads
    local_size: tuple[int, ...] = ()  # empty if the driver chooses
    size_bytes: int = 0
    build: int = 0  # the number of this build, or of the one that made this kernel
    events: int = 0  # in its wait list
    awaits: tuple[int, ...] = ()  # the serials of up to two of those that were unfinished
    blocking: bool = False
    every_queue: bool = False
    device_start_ns: int = 0  # on the device's own clock, if the API tells
    device_s: float | None = None
    time_read: bool = False  # the program asked for this command's times
    error: int = 0


class CommandQueue(Frozen, frozen=True, kw_only=True):
    number: int
    ordered: bool = True
    submitted: int = 0
    done: int = 0  # every command up to this one is known to be complete
    launches: int = 0
    launches_done: int = 0
    done_s: float | None = None  # when that was last seen to rise


class KernelUse(Frozen, frozen=True):
    name: str
    launches: int
    timed: int = 0  # how many of them `mean_s` rests on
    mean_s: float | None = None
    # host: from a launch to the end of the wait for it, which includes the driver's overhead.
    clock: Literal["device", "host"] | None = None


class Build(Frozen, frozen=True, kw_only=True):
    pid: int
    number: int  # among its process's builds, from 1
    name: str  # clBuildProgram
    options: str = ""
    start_s: float = 0.0
    end_s: float | None = None
    error: int = 0
    message: str = ""  # the first error in the compiler's log


class DeviceUse(Frozen, frozen=True):
    """An OpenCL device that had a queue."""

    name: str
    driver_version: str = ""
    library: str = ""


class Ring(Frozen, frozen=True, kw_only=True, omit_defaults=True):
    """One reading of one process's record."""

    pid: int
    program: str = ""
    at_s: float = 0.0
    alive: bool = True
    exited: bool = False  # it reached its exit handlers
    fresh: bool = False  # the driver has just been asked for its commands' states
    partial: bool = False  # it may have enqueued commands that were not noted
    damaged: bool = False  # something wrote over part of it
    launches: int = 0
    completed: int = 0
    transfers: int = 0
    transferred_bytes: int = 0
    failures: int = 0
    build_count: int = 0
    build_s: float = 0.0
    in_progress: tuple[Call, ...] = ()
    calls: tuple[Call, ...] = ()  # oldest first
    queues: tuple[CommandQueue, ...] = ()
    kernels: tuple[KernelUse, ...] = ()
    builds: tuple[Build, ...] = ()
    devices: tuple[DeviceUse, ...] = ()


class PendingLaunch(Frozen, frozen=True, kw_only=True):
    """A launch that is not known to have completed."""

    pid: int
    queue: int
    kernel: str
    number: int
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    # running: it is at the head of its queue. waiting: for an event. queued: behind other commands.
    # unknown: it may be any of those, or over. launching: the call has not returned.
    state: Literal["running", "waiting", "queued", "unknown", "launching"]
    start_s: float = 0.0  # when it was enqueued
    api: str = ""
    build: int = 0
    options: str | None = None  # of that build


class ProcessUse(Frozen, frozen=True):
    pid: int
    program: str
    launches: int


class Calls(Frozen, frozen=True, kw_only=True):
    """The calls of a whole tree, at the end of a run or during a stall."""

    apis: tuple[str, ...] = ()
    launches: int = 0
    completed: int = 0  # at least
    transfers: int = 0
    transferred_bytes: int = 0
    failures: int = 0
    build_count: int = 0
    build_s: float = 0.0
    in_progress: tuple[Call, ...] = ()  # had not returned
    pending: tuple[PendingLaunch, ...] = ()  # the first in each queue, the likeliest culprit first
    pending_count: int = 0
    kernels: tuple[KernelUse, ...] = ()  # most time first
    builds: tuple[Build, ...] = ()
    failed: tuple[Call, ...] = ()
    recent: tuple[Call, ...] = ()  # oldest first
    activity: tuple[tuple[float, int], ...] = ()  # launches so far, over time
    processes: tuple[ProcessUse, ...] = ()
    devices: tuple[DeviceUse, ...] = ()
