"""Nights of stored results, made without running anything."""

import random
from datetime import datetime, timedelta

from msgspec.structs import replace

from stallscope.model.environment import Environment
from stallscope.model.run import Chunk, Metric, RunResult, Stall
from stallscope.model.stacks import Frame, Stack
from stallscope.model.verdict import Cause
from stallscope.record import store

FIRST_NIGHT = datetime.fromisoformat("2026-03-01T22:00:00+00:00")


def run(night, name="fft", ms=100.0, *, host="node1", variables=(), minute=0, **fields):
    """A run that passed, with 1% of noise."""
    noise = random.Random(f"{night} {name} {host} {minute}").gauss(1, 0.01)
    passed = RunResult(
        name=name,
        started_at=(FIRST_NIGHT + timedelta(days=night - 1, minutes=minute)).isoformat(),
        outcome="passed",
        command=(name,),
        duration_s=1.0,
        metrics=(Metric("time", None, ms * noise, "ms", "lower"),),
        environment=Environment(host=host, variables=dict(variables)),
    )
    return replace(passed, **fields)


def hang(night, name="fft", place="wait_for_queue", **fields):
    cause = Cause("lock-wait", "proven", f"It waits in {place}.")
    stack = Stack(7, (7,), (Frame(place, f"/bin/{name}", file="fft.c", line=12),), role="culprit")
    stall = Stall(start_s=1, cause=cause, stacks=(stack,))
    return run(night, name, outcome="hung", summary=cause.summary, cause=cause, stalls=(stall,), **fields)


def failure(night, name="fft", **fields):
    output = (Chunk(1, "stderr", "error: no such device\n"),)
    return run(night, name, outcome="failed", exit_code=3, output=output, **fields)


def save(folder, result):
    folder.mkdir(parents=True, exist_ok=True)
    store.save(folder, result)


def ten_nights(top, text="", host="node1"):
    """`fft` takes twice as long from night 6, with fewer threads. `svd` hangs on nights 3, 7 and 9."""
    for night in range(1, 11):
        later = night >= 6
        common = {
            "host": host,
            "variables": {"POCL_MAX_PTHREAD_COUNT": "1" if later else "2"},
            "labels": {"driver": ("24.35" if later else "24.31") + text},
        }
        save(top / f"night{night}/fft", run(night, "fft" + text, 200 if later else 100, **common))
        svd = hang if night in (3, 7, 9) else run
        save(top / f"night{night}/svd", svd(night, "svd" + text, minute=1, **common))
