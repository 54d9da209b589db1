"""The result of one supervised run. Times are seconds from its start, not counting pauses."""

import signal
from typing import Literal

from .base import Frozen, Result, Value
from .calls import Calls
from .environment import Environment
from .limits import EndOn, Limits
from .machine import Device, KernelLog
from .signature import Signature
from .stacks import Stack
from .verdict import Cause, Finding, Gap, Outcome

Stream = Literal["stdout", "stderr", "tty"]
StopReason = Literal["hung", "timeout", "overdue", "memory", "interrupted", "error"]
Activity = Literal["working", "spinning", "polling", "waiting", "blocked", "stopped"]
FAULT_SIGNALS = frozenset(
    (
        signal.SIGSEGV,
        signal.SIGBUS,
        signal.SIGILL,
        signal.SIGFPE,
        signal.SIGABRT,
        signal.SIGTRAP,
        signal.SIGSYS,
    )
)


class Metric(Frozen, frozen=True):
    name: str
    phase: str | None
    value: float
    unit: str | None = None
    better: Literal["higher", "lower"] | None = None
    at_s: float = 0.0
    label: str | None = None  # the start of its line, where that has a whole number in it: "size 4096"
    # How many readings it stands for, in a run that had too many to keep. 0: an extreme, kept for checks.
    weight: int = 1


class Phase(Frozen, frozen=True):
    name: str
    start_s: float
    end_s: float | None = None  # None: the run was ended, or still runs, in this phase
    longest_gap_s: float = 0.0  # without progress


class ThreadRow(Frozen, frozen=True):
    pid: int
    tid: int
    name: str
    state: str  # the kernel's letter
    activity: Activity
    cpu_share: float  # of one core
    syscall: str | None = None  # "read(0</dev/pts/3>)"
    wchan: str | None = None


class Lane(Frozen, frozen=True):
    """What some threads did during a stall. Each activity lasts until the next, or the stall's end."""

    pid: int
    tids: tuple[int, ...]
    name: str
    changes: tuple[tuple[float, Activity], ...]


class Profile(Frozen, frozen=True, kw_only=True):
    """Where a stall's CPU time went, from our own samples."""

    samples: int = 0
    user_s: float = 0.0
    kernel_s: float = 0.0
    libraries: dict[str, int] = {}  # samples, most first
    functions: dict[str, int] = {}
    stacks: tuple[tuple[tuple[str, ...], int], ...] = ()  # frame names, outermost first, and their samples
    syscalls: dict[str, int] = {}  # calls seen, most first
    syscalls_per_s: float | None = None  # a lower bound: tracing slows them


class Stall(Frozen, frozen=True, kw_only=True):
    start_s: float  # the last progress before it
    end_s: float | None = None
    phase: str | None = None
    cause: Cause | None = None
    stacks: tuple[Stack, ...] = ()  # the culprit first
    threads: tuple[ThreadRow, ...] = ()
    lanes: tuple[Lane, ...] = ()
    profile: Profile | None = None
    devices: tuple[Device, ...] = ()
    calls: Calls | None = None  # at the last look
    gaps: tuple[Gap, ...] = ()
    usual_gap_s: float | None = None  # the run's median gap in progress before this stall
    unflushed: str = ""  # printed to stdout, but still in the program's buffer; only if the stall has no end
    hang_after_s: float | None = None  # these two as they hold in its phase
    end_on: EndOn | None = None


class Crash(Frozen, frozen=True):
    signal: int
    name: str  # SIGSEGV
    stacks: tuple[Stack, ...] = ()  # the faulting thread first; empty without --catch-crash
    address: int | None = None


class Point(Frozen, frozen=True):
    """The tree's use of the machine since the point before."""

    at_s: float
    cpu_cores: float
    rss_bytes: int
    output_bytes: int
    gpu_share: float | None = None


class Pause(Frozen, frozen=True):
    at_s: float
    length_s: float
    # sampling: we stopped threads, for this long in all. back-pressure: the output waited for our reader.
    # The other two stopped our clocks.
    reason: Literal["sampling", "suspended", "debugger", "back-pressure"]


class Chunk(Frozen, frozen=True):
    """Output as it arrived, escape codes and all. Undecodable bytes are U+FFFD."""

    at_s: float
    stream: Stream
    text: str
    skipped_bytes: int = 0  # left out just before this chunk


class RunResult(Result, frozen=True, kw_only=True, tag="run"):
    outcome: Outcome
    summary: str = ""  # one sentence
    cause: Cause | None = None
    exit_code: int | None = None  # the program's own; -N after signal N; None if it has not ended
    exit_status: int = 0  # what `stallscope run` exits with
    stopped_for: StopReason | None = None  # None: we sent no signal
    duration_s: float = 0.0
    longest_stall_s: float = 0.0  # the longest time without progress, even if under stall_after
    stalls: tuple[Stall, ...] = ()
    crash: Crash | None = None
    signature: Signature | None = None  # None: it shows no fault
    metrics: tuple[Metric, ...] = ()
    findings: tuple[Finding, ...] = ()
    failures: tuple[Finding, ...] = ()  # those of the findings that fail the run
    phases: tuple[Phase, ...] = ()
    command: tuple[str, ...] = ()
    reproducer: str = ""  # the same for a shell, with its folder and the variables that runtimes read
    cwd: str = ""
    pid: int | None = None
    params: dict[str, Value] = {}
    limits: Limits = Limits()
    timeline: tuple[Point, ...] = ()  # thinned to a bounded number
    pauses: tuple[Pause, ...] = ()
    output: tuple[Chunk, ...] = ()  # the head and the tail
    output_bytes: int = 0
    calls: Calls | None = None  # None: no compute call was seen
    kernel_log: KernelLog = KernelLog()
    environment: Environment = Environment()
    gaps: tuple[Gap, ...] = ()
    attachments: tuple[str, ...] = ()  # files in the results folder: dumps, hook output


class AttachResult(RunResult, frozen=True, kw_only=True, tag="attach"):
    """A look at a process that we did not start."""


Better = Literal["higher", "lower"]

DURATION = "duration_s"
"""The metric that every passing run has."""
