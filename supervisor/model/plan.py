"""One run, fully decided: a recipe with its parameters filled in."""

from typing import Literal

from msgspec.structs import replace

from .base import Frozen, Value
from .calls import CallsMode
from .limits import Limits

Command = tuple[str, ...]


class PhaseRule(Frozen, frozen=True):
    name: str
    start: str  # a pattern; its groups `name` and `unit`, if any, name the phase and its metrics' unit
    # Limits that hold instead of the run's while this phase lasts.
    stall_after_s: float | None = None
    hang_after_s: float | None = None
    timeout_s: float | None = None  # for this phase alone
    end: str | None = None  # a pattern, for phases that overlap; its group `name` says which has ended


class MetricRule(Frozen, frozen=True):
    name: str
    pattern: str = ""
    unit: str | None = None
    better: Literal["higher", "lower"] | None = None
    optional: bool = False
    phase: str | None = None  # look only in this phase
    file: str | None = None  # look in this file after the run, not in the output
    json: str | None = None  # a path, or
    csv: str | None = None  # a column, in place of the pattern
    decimal: Literal["point", "comma"] | None = None
    suffix: Literal["decimal", "binary"] | None = None  # whether the k of 11.5k is 1000 or 1024


class CheckRule(Frozen, frozen=True):
    metric: str
    min: float | None = None
    max: float | None = None
    phase: str | None = None


class FailureRule(Frozen, frozen=True):
    pattern: str
    message: str | None = None


class AuditRule(Frozen, frozen=True):
    """What a claimed duration is held against."""

    metric: str
    elapsed: bool = True  # False: a sum over threads, an estimate or the like, which no clock bounds
    count: float = 1  # the claim is for one of this many, done one after another
    phase: str | None = None
    covers: float = 0.5  # the least share of that phase that the claim should account for
    like: str | None = None  # another metric, which times comparable work
    within: float = 10
    slower_by: float | None = None  # in place of `within`, when this one is the slower
    bytes: float | None = None  # that the timed work must move
    bytes_per_s: float | None = None
    cache_bytes: float | None = None


class TestRule(Frozen, frozen=True):
    """How a program lists its tests and reports on them. Each pattern has a group `name`."""

    framework: Literal["gtest", "ctest"] | None = None
    param: str | None = None  # the list parameter that selects tests
    list: Command = ()
    listed: str | None = None
    started: str | None = None
    failed: str | None = None
    ended: str | None = None  # however it fared; for tests that may run side by side


class Answer(Frozen, frozen=True):
    prompt: str  # a pattern
    send: str


class Plan(Frozen, frozen=True, kw_only=True):
    name: str
    argv: Command
    cwd: str | None = None
    env: dict[str, str] = {}  # on top of the caller's environment
    stdin: str | None = None  # a file to read in place of /dev/null
    params: dict[str, Value] = {}
    limits: Limits = Limits()
    # Whether it writes to terminals. None: to one for each of ours, or always if its output is not relayed.
    pty: bool | None = None
    calls: CallsMode = "auto"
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
    wrapper_length: int = 0  # how many words of argv come before the benchmark itself
    fail_on: tuple[FailureRule, ...] = ()
    audits: tuple[AuditRule, ...] = ()
    tests: TestRule | None = None
    debug_env: dict[str, str] = {}
    checker: Command = ()
    checker_fail_on: tuple[FailureRule, ...] = ()
    crash_args: Command = ()
    crash_env: dict[str, str] = {}

    @property
    def program(self) -> str:
        return self.argv[self.wrapper_length]

    def rerun(self, purpose: Literal["debug", "checker", "crash"]) -> "Plan | None":
        """This run as the recipe changes it for more evidence, or None if the recipe does not say how."""
        if purpose == "debug" and self.debug_env:
            return replace(self, env=self.env | self.debug_env)
        if purpose == "crash" and (self.crash_args or self.crash_env):
            return replace(self, argv=self.argv + self.crash_args, env=self.env | self.crash_env)
        if purpose == "checker" and self.checker:
            # Inside the wrapper: it is the ranks that need checking, not mpirun.
            at = self.wrapper_length
            return replace(
                self,
                argv=self.argv[:at] + self.checker + self.argv[at:],
                wrapper_length=at + len(self.checker),
                fail_on=self.fail_on + self.checker_fail_on,
            )
        return None
