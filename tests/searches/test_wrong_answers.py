"""Boundaries that look like one thing and are another."""

import os
import random
import sys
from pathlib import Path

import pytest
from simulated_lab import SimulatedLab, failed, hung, passed

from stallscope.experiments.bisect import OPEN_END
from stallscope.experiments.repeat import prepare
from stallscope.experiments.target import Target
from stallscope.experiments.trials import Watcher
from stallscope.model.limits import Options
from stallscope.model.run import Phase
from stallscope.search.bisect import Bisection
from stallscope.search.condition import Condition
from stallscope.search.scale import Axis, Series
from support import STALLSCOPE


def bisect(program, high, condition=None):
    lab = SimulatedLab(lambda request: program(request.params["n"]))
    return Bisection(Series(lab, Axis("n", 1, high)), condition=condition).search()


def test_a_boundary_sharper_than_any_clock_is_a_count():
    def program(n):
        if n > 2**24 + 1:
            return hung(phases=(Phase("kernel" if n < 2 * 10**7 else "build", 0),))
        return passed(n * 2e-8, phases=(Phase("kernel", 0, n * 2e-8, n * 2e-8),))

    result = bisect(program, 10**8)
    assert (result.first_bad, result.time_limit_s) == (2**24 + 2, None)
    assert "passes about" not in " ".join((result.summary, *result.notes))


def test_a_noisy_figure_that_crosses_its_bound_has_a_boundary():
    def once(rng):
        def noisy(n):
            return passed(0.11 + 0.01 * n + rng.uniform(-0.08, 0.08))

        result = bisect(noisy, 1000, Condition.parse("duration_s > 0.25"))
        return result.first_bad is not None and result.last_good >= 4 and result.first_bad <= 24

    assert sum(once(random.Random(seed)) for seed in range(20)) >= 18


def test_where_a_check_starts_to_apply_is_not_where_the_fault_starts(search, tmp_path):
    (tmp_path / "r.yaml").write_text("""
command: [echo, "{{ n }} {{ bench }} absorbed: 20"]
params: {n: {default: 16, min: 1}, bench: {default: a, choices: [a, b]}}
scale: n
metrics: [{name: absorbed, pattern: 'absorbed: (?P<value>.*)'}]
checks: [{metric: absorbed, max: 18, when: "bench == 'a' and n >= 8"}]
""")
    _, result = search("triage", "r.yaml")
    assert "from n=8, below which the recipe does not check it" in result["summary"]
    assert "passes" not in result["summary"]
    assert "applies only from n=8" in result["bisect"]["summary"]
    assert any("it is not checked with bench=b" in step["text"] for step in result["steps"])


def test_progress_does_not_call_a_bad_value_passed(search, tmp_path):
    (tmp_path / "r.yaml").write_text("""
command: [echo, "size: {{ n }}"]
params: {n: {default: 1, choices: [1, 2]}}
metrics: [{name: size, pattern: 'size: (?P<value>.*)'}]
""")
    process, _ = search("bisect", "r.yaml", "--param", "n", "--bad-if", "size > 1")
    assert "n=2: size > 1" in process.stderr and "n=2: passed" not in process.stderr


def test_the_reproducer_names_our_own_program_without_its_folder(search, tmp_path):
    (tmp_path / "r.yaml").write_text("command: [stallscope-kernels, '{{ f }}']\nparams: {f: [--absent]}\n")
    path = f"{Path(STALLSCOPE).parent}:{os.environ['PATH']}"
    _, result = search("reduce", "r.yaml", "--param", "f", env={"PATH": path})
    assert "&& stallscope-kernels" in result["reproducer"]


def test_another_error_with_the_same_exit_status_is_not_the_fault(search):
    script = """
    [ {{n}} -lt 12 ] || { echo "result mismatch at $$" >&2; exit 1; }
    [ {{n}} -lt 3 -o {{n}} -gt 8 ] || { echo "size{{n}}.dat: No such file or directory" >&2; exit 1; }
    """
    _, result = search("bisect", "--param", "n", "--bad", "20", "--", "sh", "-c", script)
    assert (result["first_bad"], result["signature"]["errors"]) == (12, ["wrong results"])
    assert any("another fault" in note and "a missing file" in note for note in result["notes"])


class HungryLab(SimulatedLab):
    """Its runs take `share(n)` of the machine's memory."""

    def __init__(self, program, share):
        super().__init__(lambda request: program(request.params["n"]))
        self.share_at = share

    def run(self, request):
        attempt = super().run(request)
        attempt.memory_share = self.share_at(request.params["n"])
        return attempt


def without_max(program, share=lambda n: 0.0, condition=None):
    """The result of a bisection from n=50, and the largest value that it ran."""
    lab = HungryLab(program, share)
    axis = Axis("n", 1, OPEN_END, anchor=50, open_ended=True)
    result = Bisection(Series(lab, axis), condition=condition).search()
    return result, max(attempt.request.params["n"] for attempt in lab.attempts)


def test_without_a_max_it_climbs_only_while_runs_are_quick_and_says_how_far():
    result, highest = without_max(lambda n: passed(n / 100))
    assert (result.answer, highest) == ("no-fault", 800)
    assert "n has no max, so the search went above 50, as far as 800. --bad sets a top." in result.notes


@pytest.mark.parametrize("power", [1, 2, 3])
@pytest.mark.parametrize("fails_from", [OPEN_END, 3000])
def test_without_a_max_it_does_not_fill_the_memory(power, fails_from):
    def share(n):
        return 1e-4 + 0.2 * (n / 3200) ** power

    _, highest = without_max(lambda n: failed() if n >= fails_from else passed(0.01), share)
    assert highest == 3200


def test_without_a_max_it_does_not_climb_through_runs_that_fail_in_another_way():
    _, highest = without_max(
        lambda n: failed() if n > 500 else passed(0.01), condition=Condition.parse("duration_s > 5")
    )
    assert highest == 800


@pytest.mark.parametrize("seed", range(10))
def test_without_a_max_it_stays_within_a_rung_of_the_first_failure(seed):
    rng, failures = random.Random(seed), []

    def program(n):
        if n >= 50 and (not failures or rng.random() < 0.3):
            failures.append(n)
            return failed(seconds=0.01)
        return passed(0.01)

    assert without_max(program)[1] <= 4 * failures[0]


def test_a_trials_memory_is_measured_against_the_machines(tmp_path):
    script = (
        "import pathlib, sys, time\n"
        "held = b'x' * 2**26\n"
        "journal = next(pathlib.Path(sys.argv[1]).glob('trials/*/journal.jsonl'))\n"
        "size = journal.read_text().count('rss_bytes')\n"
        "while journal.read_text().count('rss_bytes') < size + 2: time.sleep(0.05)"
    )
    shares = []

    class Noting(Watcher):
        def ended(self, attempt):
            shares.append(attempt.memory_share)

    target = Target.of([sys.executable, "-c", script, str(tmp_path)], timeout=60)
    result = prepare(target, 1, Options()).run(tmp_path, Noting())
    assert 2**26 < shares[0] * result.environment.memory_bytes < 2**28
