"""`init` drafts a recipe that reads the run that it came from."""

from pathlib import Path

import pytest

from stallscope.model.run import Chunk, Metric, Phase, RunResult
from stallscope.recipe.draft import draft
from stallscope.recipe.reader import OutputReader

OUTPUT = Path(__file__).parent / "output"


@pytest.fixture
def drafted(recipe, tmp_path):
    """The plan drafted from (time, text) output, and the phases and metrics that it reads there."""

    def draft_and_read(output, command=("./bench",), duration_s=1.0, **rest):
        chunks = tuple(Chunk(at_s, "stdout", text) for at_s, text in output)
        run = RunResult(
            outcome="passed", command=command, cwd=str(tmp_path), output=chunks, duration_s=duration_s, **rest
        )
        plan = recipe(draft(run, "bench", str(tmp_path))).plan({})
        reader = OutputReader(plan)
        events = [event for at_s, text in output for event in reader.feed(at_s, "stdout", text)]
        events += reader.finish(duration_s)
        phases = [event.name for event in events if isinstance(event, Phase)]
        metrics = [(m.phase, m.name, m.value, m.unit) for m in events if isinstance(m, Metric)]
        assert {name for _, name, _, _ in metrics} == {rule.name for rule in plan.metrics}
        return plan, phases, metrics

    return draft_and_read


def test_headings_become_phases_and_lend_their_unit(drafted):
    _, phases, metrics = drafted([(1, (OUTPUT / "clpeak-2.1.txt").read_text())])
    assert phases[:2] == ["Single-precision compute", "Integer compute Fast 24bit"]
    assert ("Single-precision compute", "float2", 3.1, "GFLOPS") in metrics
    assert len(metrics) == 20


def test_a_table_gives_its_first_column(drafted):
    _, _, metrics = drafted([(1, (OUTPUT / "babelstream-omp.txt").read_text())])
    assert (None, "Triad", 22681.094, "MB/s") in metrics
    assert "Version" not in [name for _, name, _, _ in metrics]


@pytest.mark.parametrize("file", sorted(OUTPUT.glob("*.txt")), ids=lambda file: file.stem)
def test_every_drafted_metric_is_found_again(drafted, file):
    lines = file.read_text().splitlines(keepends=True)
    assert drafted(list(enumerate(lines)), duration_s=len(lines))[2]


def test_counters_are_left_out_and_limits_follow_the_cadence(drafted):
    output = [
        (0, "bench 1.2.3 on 2024-01-02 12:30:01\nLoading /data/a.bin ...\n"),
        (40, "Solving 500 rows\n"),
    ]
    output += [(40 + n, f"iteration {n}: time = 0.{n}5 s, rate 1,20{n}.5 MB/s, {n}0%\n") for n in range(1, 9)]
    plan, phases, metrics = drafted(output, duration_s=49, longest_stall_s=40)
    assert phases == ["Loading", "Solving"]
    assert metrics[-2:] == [("Solving", "time", 0.85, "s"), ("Solving", "rate", 1208.5, "MB/s")]
    assert (plan.limits.stall_after_s, plan.limits.hang_after_s, plan.limits.timeout_s) == (120, 600, None)


def test_awkward_arguments_and_output_survive(drafted):
    command = ("bench", "--iters=20", "{{x}}", "it's: #1", "a\nb\\", "", "null", "010", "-", "[é]", "*")
    plan, phases, metrics = drafted([(0, "{{ odd }} (one) 'x'\n"), (1, "a{b}'s [x]: 1.5 ms\n")], command)
    assert (plan.argv, plan.params) == (command, {"n": 20})
    assert len(phases) == 1 and metrics[0][2:] == (1.5, "ms")


def test_init_writes_a_recipe_that_passes_and_never_overwrites(cli, supervised, tmp_path):
    (tmp_path / "fft.sh").write_text('echo "Transforming $2 points"; sleep 0.5; echo "rate: 12.5 GFLOPS"\n')
    assert cli("init", "--", "sh", "fft.sh", "-n", "64").returncode == 0
    process, result = supervised("fft.yaml", "-p", "n=128")
    assert process.returncode == 0 and "128 points" in process.stdout
    assert [(each["name"], each["value"], each["unit"]) for each in result["metrics"]] == [
        ("rate", 12.5, "GFLOPS")
    ]
    again = cli("init", "--", "sh", "fft.sh")
    assert (again.returncode, again.stdout) == (125, "") and "already exists" in again.stderr


def test_init_writes_nothing_for_a_program_that_is_not_there(cli, tmp_path):
    process = cli("init", "--", "./absent")
    assert process.returncode == 125 and "absent" in process.stderr
    assert list(tmp_path.iterdir()) == []
