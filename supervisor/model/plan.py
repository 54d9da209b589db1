"""One run, fully decided: a recipe with its parameters filled in."""

from typing import Literal

from .base import Frozen, Value
from .limits import Limits

Command = tuple[str, ...]


class PhaseRule(Frozen, frozen=True):
    name: str
    start: str  # a pattern
    # Limits that hold instead of the run's while this phase lasts.
    stall_after_s: float | None = None
    hang_after_s: float | None = None
    timeout_s: float | None = None  # for this phase alone


class MetricRule(Frozen, frozen=True):
    name: str
    pattern: str
    unit: str | None = None
    better: Literal["higher", "lower"] | None = None
    optional: bool = False


class CheckRule(Frozen, frozen=True):
    metric: str
    min: float | None = None
    max: float | None = None


class Answer(Frozen, frozen=True):
    prompt: str  # a pattern
    send: str


class Plan(Frozen, frozen=True, kw_only=True):
    name: str
    argv: Command
    cwd: str | None = None
    env: dict[str, str] = {}  # on top of the caller's environment
    params: dict[str, Value] = {}
    limits: Limits = Limits()
    progress: str | None = None  # if set, only output that matches is progress
    ignore: str | None = None  # output that matches is not progress
    phases: tuple[PhaseRule, ...] = ()
    metrics: tuple[MetricRule, ...] = ()
    checks: tuple[CheckRule, ...] = ()
    answers: tuple[Answer, ...] = ()
    setup: tuple[Command, ...] = ()
    warmup: tuple[Command, ...] = ()
    cleanup: tuple[Command, ...] = ()
    before_kill: tuple[Command, ...] = ()  # run at the verdict, with STALLSCOPE_PID and STALLSCOPE_OUT set
    collect: tuple[Command, ...] = ()
