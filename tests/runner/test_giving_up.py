"""A trial that only looks stuck does not hold up the rest."""

import sys

import pytest

import stallscope
from stallscope.model.limits import Limits
from stallscope.model.options import Options
from stallscope.model.plan import Plan
from stallscope.model.run import RunResult
from stallscope.runner.trials.giving_up import GivingUp
from stallscope.runner.trials.task import Done, Note, Task


def task(key="a", timeout_s=None, **limits):
    plan = Plan(name="bench", argv=("bench",), limits=Limits(**limits))
    return Task(folder=key, plan=plan, reproduce="", note=Note(key=key), options=Options(timeout_s=timeout_s))


@pytest.mark.parametrize(
    ("passed_s", "asked", "limit_s"),
    [
        ([], task(), 1800),
        ([2], task(), 302),
        ([400, 2], task(), 4000),
        ([2], task("other flags"), 1800),
        ([], task(timeout_s=0), None),
        ([], task(end_on="likely"), None),
    ],
)
def test_its_limit_comes_from_the_passes_of_its_own_setting(passed_s, asked, limit_s):
    giving_up = GivingUp()
    for seconds in passed_s:
        giving_up.learn(Done(task(), task().note, RunResult(outcome="passed", duration_s=seconds)))
    assert giving_up.limited(asked).plan.limits.give_up_after_s == limit_s


@pytest.mark.long
def test_a_sweep_and_a_repeat_go_on_past_it_and_say_that_it_did_not_finish(tmp_path):
    command = [sys.executable, "-c", "import time\nwhile {{stuck}}: time.sleep(0.01)"]
    limits = {"stall_after": 0.2, "hang_after": 0.5, "end_on": "proven"}
    swept = stallscope.sweep(command, vary={"stuck": "1,0"}, out=tmp_path / "s", **limits)
    assert [trial.outcome for trial in swept.trials] == ["timeout", "passed"]
    assert swept.faults[0].signature.startswith("did not finish")
    repeated = stallscope.repeat(command, {"stuck": 1}, count=1, out=tmp_path / "r", **limits)
    assert repeated.summary.startswith("It did not finish in 1 of 1 runs") and not repeated.hangs
