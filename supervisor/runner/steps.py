"""A recipe's set-up, warm-up and clean-up: what is run for each, and what a failure comes to."""

import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from ..diagnosis.ending import OUR_ERROR
from ..model.events import Ended, StallSeen, Wrote
from ..model.plan import Plan
from ..model.run import RunResult
from .follow import Recording


def step_plans(plan: Plan, kind: str) -> Iterator[Plan]:
    limits = replace(plan.limits, expected_s={})
    for number, argv in enumerate(getattr(plan, kind), 1):
        yield Plan(
            name=f"{kind}-{number}",
            argv=argv,
            cwd=plan.cwd,
            env=plan.env,
            limits=limits,
            answers=plan.answers,
            pty=plan.pty,
            calls=plan.calls if kind == "warmup" else "off",
        )


def prepared(recording: Recording, steps: Iterator[tuple[str, RunResult]]) -> bool:
    """If a step fails, its evidence becomes the run's. A warm-up's fault is the benchmark's own."""
    for name, step in steps:
        if step.outcome == "passed":
            continue
        own = name.startswith("warmup") or step.outcome == "interrupted"
        for event in (Wrote(step.output), *map(StallSeen, step.stalls)):
            recording.add(event)
        recording.add(
            Ended(
                at_s=step.duration_s,
                outcome=step.outcome if own else "error",
                summary=f"The step {name}, `{shlex.join(step.command)}`, did not pass. {step.summary}",
                exit_status=step.exit_status if own else OUR_ERROR,
                stopped_for=step.stopped_for,
                crash=step.crash,
            )
        )
        return False
    return True
