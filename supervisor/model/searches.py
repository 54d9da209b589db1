"""What the searches found: bisect, reduce, order, repeat, extract and triage."""

from typing import Literal

from .base import Frozen, Result, Scalar, Value
from .environment import Environment
from .run import Better, RunResult
from .signature import Signature
from .verdict import Finding, Outcome

# How a trial bears on the fault being searched for.
Judgement = Literal["reproduced", "passed", "different", "unusable"]
Purpose = Literal[
    "search",
    "confirmation",
    "control",  # a known-good case, after a kill
    "narrow",  # the stuck phase alone
    "choice",  # another value of a parameter with choices
    "debug",  # with the recipe's debug_env
    "crash",  # with crash catching
    "calls",  # with every compute call recorded
    "checker",  # under the recipe's checker
    "device",  # our own kernels on the same device
    "capture",  # with the capture library in it
    "replay",  # not the target, but what was captured of it
]
RERUNS: tuple[Purpose, ...] = ("debug", "crash", "calls", "checker", "device")  # these change what is run
# Why a search ended. `running` is a report written on the way; `paused` waits for a manual step.
Ending = Literal["finished", "budget", "interrupted", "wedged", "paused", "running"]
TriageVerdict = Literal[
    "healthy", "slow", "stalls", "hung", "flaky", "failed", "crashed", "suspect", "undecided"
]
BisectAnswer = Literal[
    "threshold",  # exact if last_good and first_bad are neighbours, otherwise an interval
    "gradual",  # a boundary that moves from run to run, between last_good and first_bad
    "no-fault",  # every trial passed
    "always",  # even the smallest value shows the fault
    "chance",  # a constant chance per run
    "chance-per-iteration",
    "scattered",  # some values always fail, between others that pass
    "undecided",
]


class Trial(Frozen, frozen=True, kw_only=True):
    """One run of a search. Its whole record is in its folder."""

    number: int  # from 1, in the order run, controls included
    folder: str  # relative to the results folder
    params: dict[str, Value] = {}
    outcome: Outcome
    judgement: Judgement = "unusable"
    purpose: Purpose = "search"
    setting: str = ""  # what was varied, as a phrase: "iterations=16"
    summary: str = ""
    signature: Signature | None = None
    duration_s: float = 0.0
    longest_stall_s: float = 0.0
    predicted_s: float | None = None
    phase: str | None = None  # in which a fault struck
    command: str = ""  # the program's own command line, for a shell


class Fit(Frozen, frozen=True):
    """seconds = fixed_s + each_s * count ** power, from the trials that passed."""

    phase: str  # "" for the whole run
    fixed_s: float
    each_s: float
    power: int = 1

    def seconds(self, count: float) -> float:
        return self.fixed_s + self.each_s * float(count) ** self.power


class Rate(Frozen, frozen=True):
    """`count` in `runs`, with the exact (Clopper-Pearson) 95% interval."""

    count: int
    runs: int
    rate: float
    low: float
    high: float


class SearchResult(Result, frozen=True, kw_only=True):
    summary: str = ""  # the answer; its first sentence stands alone
    notes: tuple[str, ...] = ()  # further sentences
    ending: Ending = "finished"
    exit_status: int = 0
    duration_s: float = 0.0  # of its trials and controls together
    trials: tuple[Trial, ...] = ()
    controls: tuple[Trial, ...] = ()  # controls and confirmations
    signature: Signature | None = None  # the fault searched for
    reproducer: str = ""  # the smallest command seen to show the fault: the program's own, for a shell
    reproducer_supervised: str = ""  # the same through `stallscope run`
    # One run that shows the fault, with its stacks. The searches within a triage leave these three to it.
    example: RunResult | None = None
    example_folder: str | None = None
    examples: tuple[RunResult, ...] = ()  # one run of each other fault that its trials showed
    environment: Environment = Environment()


class BisectResult(SearchResult, frozen=True, kw_only=True, tag="bisect"):
    param: str = ""
    choices: tuple[Scalar, ...] = ()  # in order; empty for an integer parameter
    answer: BisectAnswer = "undecided"
    last_good: Scalar | None = None
    first_bad: Scalar | None = None
    exact: bool = False  # nothing lies between the two
    confidence: float = 0.0  # 0 to 1: the probability of the answer
    failure_rate: Rate | None = None  # from first_bad up; over all trials if there is no threshold
    fits: tuple[Fit, ...] = ()  # the whole run first
    predicted_at: int | None = None  # where nothing failed: the top of the range
    predicted_s: float | None = None  # and the time that the fit gives it
    time_limit_s: float | None = None  # set if the boundary is really a length of time


class ReduceResult(SearchResult, frozen=True, kw_only=True, tag="reduce"):
    param: str = ""
    items: tuple[Scalar, ...] = ()  # all that were considered
    minimal: tuple[Scalar, ...] | None = None  # empty: it fails with none of them. None: no fault found.
    cure: tuple[Scalar, ...] | None = None  # the smallest addition to `minimal` that passes
    exhaustive: bool = False  # every smaller set was tried; otherwise no single item can be dropped


class OrderResult(SearchResult, frozen=True, kw_only=True, tag="order"):
    # polluted: it fails after the culprits. dependent: it fails unless they run first.
    answer: Literal["polluted", "dependent", "fails-anyway", "no-fault", "undecided"] = "undecided"
    victim: str | None = None
    culprits: tuple[str, ...] = ()
    passing_order: tuple[str, ...] | None = None  # as it really ran
    passing_command: str = ""
    test_count: int = 0


class FaultGroup(Frozen, frozen=True):
    signature: Signature
    rate: Rate
    trials: tuple[int, ...]  # their numbers
    summary: str = ""  # of the first


class Repeated(Frozen, frozen=True, kw_only=True):
    """One metric over the runs that passed."""

    name: str
    phase: str | None = None
    place: str | None = None  # in a series of readings: "size 4096"
    unit: str | None = None
    better: Better | None = None
    mean: float
    stdev: float | None = None  # None for one run
    median: float
    min: float
    max: float
    values: tuple[float, ...] = ()  # in the order run

    @property
    def title(self) -> str:
        return f"{self.name} at {self.place}" if self.place else self.name


class RepeatResult(SearchResult, frozen=True, kw_only=True, tag="repeat"):
    """`run --repeat N`."""

    outcome: Outcome = "passed"  # passed if every run did; otherwise that of the gravest fault
    requested: int = 0
    runs: int = 0
    counts: dict[str, int] = {}  # by outcome
    hangs: int = 0
    hang_rate: float = 0.0
    hang_rate_interval: tuple[float, float] = (0.0, 1.0)  # exact, 95%
    failure_rate: Rate | None = None  # of faults of every kind
    faults: tuple[FaultGroup, ...] = ()  # the commonest first
    metrics: tuple[Repeated, ...] = ()  # the run time comes last


class Step(Frozen, frozen=True):
    """One thing that triage or extract tried, and what came of it."""

    name: str  # climb, confirm, narrow, bisect, choices, reduce, order, debug, crash, extract, ...
    text: str  # a sentence
    folder: str | None = None  # of the trial that holds the evidence
    output: str = ""  # the end of that trial's output, as plain text, where it is the evidence


ExtractAnswer = Literal[
    "reproduced",
    "captured",  # a launch that was picked by hand and finished, or a capture that could not be replayed
    "not-isolated",  # no replay showed the fault
    "not-in-a-kernel",
    "not-covered",  # it is in a launch or a build of which no reproducer can be made
    "no-fault",
    "undecided",
]
Blame = Literal["kernel", "compiler", "driver", "unknown"]
OutputMatch = Literal["same", "close", "different"]


class Elsewhere(Frozen, frozen=True):
    """How the reproducer fared under other conditions."""

    what: Literal["device", "unoptimised", "oclgrind"]
    where: str
    outcome: Literal["same", "finished", "errors", "unclear"]
    text: str
    folder: str  # of its trial


class ExtractResult(SearchResult, frozen=True, kw_only=True, tag="extract"):
    """It describes reproducer/, and holds none of its source or data."""

    answer: ExtractAnswer = "undecided"
    reproduced: bool = False  # the replay was run, and showed the fault
    replayed_by: Literal["c", "pyopencl"] | None = None
    kernel: str | None = None  # None for a build
    launch: int | None = None  # among that kernel's, from 1
    device: str = ""
    # These four are as shrinking left them.
    work: str = ""
    options: tuple[str, ...] = ()
    zeroed: tuple[str, ...] = ()  # buffers whose data does not matter
    earlier_launches: int = 0
    outputs: OutputMatch | None = None  # against the application's, for a launch that finished
    blame: Blame = "unknown"
    elsewhere: tuple[Elsewhere, ...] = ()
    steps: tuple[Step, ...] = ()
    reproducer_folder: str | None = None
    reproducer_bytes: int = 0


class TriageResult(SearchResult, frozen=True, kw_only=True, tag="triage"):
    """`trials` and `controls` hold every run, those of the searches within it too."""

    verdict: TriageVerdict = "undecided"
    scale: str | None = None  # the parameter climbed
    asked: int | None = None  # the value that it climbed towards
    fits: tuple[Fit, ...] = ()
    predicted_s: float | None = None  # for that value
    runs: int = 0  # at the value that the verdict is about
    hang_rate: Rate | None = None  # how often those showed the fault; `high` is the rate still allowed
    steps: tuple[Step, ...] = ()
    findings: tuple[Finding, ...] = ()
    bisect: BisectResult | None = None
    reduce: ReduceResult | None = None
    order: OrderResult | None = None
    extract: ExtractResult | None = None
