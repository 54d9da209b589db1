"""A lab whose runs are computed, so that the real strategies can be run thousands of times."""

import contextlib

from stallscope.model.run import RunResult
from stallscope.model.verdict import Cause
from stallscope.record.faults.signature import signature
from stallscope.runner.trials.request import Attempt, NoMoreTrials


def passed(seconds=1.0, **fields):
    return RunResult(outcome="passed", exit_code=0, duration_s=seconds, **fields)


def hung(seconds=300.0, cause="spinning", **fields):
    found = Cause(cause, "likely", "Stuck.")
    return RunResult(outcome="hung", stopped_for="hung", cause=found, duration_s=seconds, **fields)


def failed(status=1, seconds=1.0, **fields):
    return RunResult(outcome="failed", exit_code=status, duration_s=seconds, **fields)


class SimulatedLab:
    """`program(request)` returns the run that would have happened."""

    def __init__(self, program, budget_s=float("inf")):
        self.program, self.deadline_s = program, budget_s
        self.attempts, self.spent_s = [], 0.0

    @property
    def left_s(self):
        return self.deadline_s - self.spent_s

    def run(self, request):
        run = self.program(request)
        if run.duration_s > self.left_s:
            self.spent_s = self.deadline_s
            raise NoMoreTrials("budget")
        self.spent_s += run.duration_s
        self.attempts.append(Attempt(len(self.attempts) + 1, request, run, signature(run)))
        return self.attempts[-1]

    def output(self, attempt):
        return "".join(chunk.text for chunk in attempt.run.output).splitlines()

    def status(self, text):
        pass

    @contextlib.contextmanager
    def share(self, part):
        whole, self.deadline_s = self.deadline_s, self.spent_s + part * self.left_s
        try:
            yield
        finally:
            self.deadline_s = whole
