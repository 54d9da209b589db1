"""The lines of a run's journal. Folding them gives its result."""

from .base import Frozen
from .calls import Calls
from .environment import Environment
from .machine import KernelLog
from .run import AttachResult, Chunk, Crash, Metric, Pause, Phase, Point, RunResult, Stall, StopReason
from .verdict import Cause, Finding, Gap, Outcome


class Event(Frozen, frozen=True, tag=True, tag_field="event"):
    """One line of the journal."""


class Began(Event, frozen=True):
    result: RunResult | AttachResult  # all that is known beforehand


class Launched(Event, frozen=True):
    pid: int


class Sampled(Event, frozen=True):
    point: Point
    quiet_s: float  # since the last progress


class Wrote(Event, frozen=True):
    chunks: tuple[Chunk, ...]


class PhaseSeen(Event, frozen=True):
    """A phase began; or, with the same start, ended."""

    phase: Phase


class Measured(Event, frozen=True):
    metric: Metric


class StallSeen(Event, frozen=True):
    """All that is known of a stall so far. It replaces an earlier line with the same start."""

    stall: Stall


class Announced(Event, frozen=True):
    """The stall has outlasted hang_after, or waits for a person, and the run will not be ended."""

    cause: Cause


class Paused(Event, frozen=True):
    pause: Pause


class Noted(Event, frozen=True):
    """Further facts. A log's messages add to the earlier ones; an environment or calls replace the last."""

    findings: tuple[Finding, ...] = ()
    failures: tuple[Finding, ...] = ()
    gaps: tuple[Gap, ...] = ()
    attachments: tuple[str, ...] = ()
    kernel_log: KernelLog | None = None
    environment: Environment | None = None
    calls: Calls | None = None


class Ended(Event, frozen=True, kw_only=True):
    at_s: float
    outcome: Outcome
    summary: str
    exit_status: int
    exit_code: int | None = None
    stopped_for: StopReason | None = None
    crash: Crash | None = None
    longest_stall_s: float = 0.0
    output_bytes: int = 0


AnyEvent = (
    Began | Launched | Sampled | Wrote | PhaseSeen | Measured | StallSeen | Announced | Paused | Noted | Ended
)
