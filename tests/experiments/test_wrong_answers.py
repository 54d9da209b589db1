"""Boundaries that look like one thing and are another."""

import os
import random
from pathlib import Path

import pytest
from simulated_lab import SimulatedLab, hung, passed

from stallscope.experiments.bisect.condition import Condition
from stallscope.experiments.bisect.scale import Axis, CountSeries
from stallscope.experiments.bisect.strategy import Bisection
from stallscope.model.run import Phase
from support import STALLSCOPE


def bisect(program, high, condition=None):
    lab = SimulatedLab(lambda request: program(request.params["n"]))
    return Bisection(CountSeries(lab, Axis("n", 1, high)), condition=condition).search()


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
    assert result["reproducer"].endswith(" stallscope-kernels")


def test_another_error_with_the_same_exit_status_is_not_the_fault(search):
    script = """
    [ {{n}} -lt 12 ] || { echo "result mismatch at $$" >&2; exit 1; }
    [ {{n}} -lt 3 -o {{n}} -gt 8 ] || { echo "size{{n}}.dat: No such file or directory" >&2; exit 1; }
    """
    _, result = search("bisect", "--param", "n", "--bad", "20", "--", "sh", "-c", script)
    assert (result["first_bad"], result["signature"]["errors"]) == (12, ["wrong results"])
    assert any("another fault" in note and "a missing file" in note for note in result["notes"])


@pytest.mark.parametrize(
    ("declared", "words", "top"),
    [
        ("{default: 4}", (), 4),
        ("{default: 4}", ("-p", "n=8"), 8),
        ("{default: 4, max: 30}", (), 30),
        ("{default: 4, max: 30}", ("-p", "n=8"), 8),
        ("{default: 4}", ("--bad", "2e1"), 20),
    ],
)
def test_nothing_runs_above_a_value_that_was_given(search, tmp_path, declared, words, top):
    (tmp_path / "r.yaml").write_text(f"command: [echo, '{{{{ n }}}}']\nparams: {{n: {declared}}}\n")
    _, result = search("bisect", "r.yaml", "--param", "n", *words)
    assert max(trial["params"]["n"] for trial in result["trials"] + result["controls"]) == top
    assert f"Nothing above n={top} was run. A larger --bad searches higher." in result["notes"]


def test_with_no_value_above_the_smallest_it_asks_for_one(search):
    process, result = search("bisect", "--param", "mb", "-p", "mb=1", "--", "echo", "{{mb}}")
    assert (process.returncode, result) == (125, None) and "--bad" in process.stderr
