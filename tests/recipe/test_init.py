"""`init` drafts a recipe that reads the run that it came from."""

from pathlib import Path

import pytest

from stallscope.experiments.init.draft import draft
from stallscope.model.run import Chunk, Metric, Phase, RunResult
from stallscope.recipe.reader import OutputReader
from stallscope.recipe.readings import readings
from support import need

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
        found = [event for event in events if isinstance(event, Metric)]
        assert len(phases) + len(found) == len(events)
        assert all(readings(plan, rule.name, found) for rule in plan.metrics)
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


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (
            "fio",
            "read IOPS, IOPS; read BW, KiB/s; clat avg, usec; lat avg, usec; write IOPS, IOPS; "
            "write BW, KiB/s; READ bw, KiB/s; WRITE bw, KiB/s",
        ),
        ("stress-ng", "cpu, ops/s; switch, ops/s"),
        ("sysbench-cpu", "events per second, events/s; total time, s; avg, ms; 95th percentile, ms"),
        ("hashcat", "Speed.#1, MH/s"),
        ("iperf3", "rate, Mbits/sec"),
        ("osu-allreduce", "Avg Latency at size 4, us; Avg Latency at size 8, us; Avg Latency at size 16, us"),
    ],
)
def test_a_draft_has_a_real_tools_results_and_nothing_else(drafted, file, expected):
    plan, _, metrics = drafted([(1, (OUTPUT / f"{file}.txt").read_text())])
    assert "; ".join(dict.fromkeys(f"{name}, {unit}" for _, name, _, unit in metrics)) == expected
    for rule in plan.metrics:
        assert rule.better == (rule.unit and ("lower" if rule.unit in ("usec", "s", "us") else "higher"))


def test_a_status_line_and_a_warning_are_no_metric_or_phase(drafted):
    status = "Jobs: 2 (f=2): [r(2)][100.0%][r=10.0MiB/s][r=2560 IOPS][eta 00m:00s]\n"
    _, phases, metrics = drafted(
        [(0, "WARNING: a debug build\n"), (5, f"{status}rate: 5 MB/s\n")], duration_s=5
    )
    assert (phases, metrics) == ([], [(None, "rate", 5, "MB/s")])


def test_a_draft_follows_fio_into_other_units(drafted):
    text = (OUTPUT / "fio.txt").read_text()
    plan = drafted([(1, text)])[0]
    later = text.replace("IOPS=502, BW=2010KiB/s", "IOPS=11.5k, BW=45.0MiB/s").replace(
        "(usec): min", "(msec): min"
    )
    found = {
        (m.phase, m.name): m.value
        for m in OutputReader(plan).feed(0, "stdout", later)
        if isinstance(m, Metric)
    }
    assert (found["read", "read IOPS"], found["read", "read BW"]) == (11500, 45 * 1024)
    assert (found["read", "clat avg"], found["write", "clat avg"]) == (174820, 9.59209)


@pytest.mark.parametrize(
    "text",
    [
        '{"date": 17, "runs": [{"name": "copy", "size": 8, '
        '"time_ms": 1.5, "max_ms": 2.5, "bytes_per_second": 9}]}',
        "name,size,time (ms),max (ms),bytes_per_second\ncopy,8,1.5,2.5,9\n",
    ],
)
def test_json_and_csv_are_drafted_by_their_fields(drafted, text):
    assert [each[1:] for each in drafted([(0, text)])[2]] == [
        ("copy size 8 time", 1.5, "ms"),
        ("copy size 8 bytes per second", 9, "bytes/s"),
    ]


def test_a_draft_from_a_log_holds_no_secret(cli, tmp_path):
    cli("init", "--from", "-", "--", "./b", "--password", "hunter22222", input="rate: 5.5 MB/s hunter22222\n")
    text = (tmp_path / "b.yaml").read_text()
    assert "hunter" not in text and "--password, '{{ secret_1 }}']" in text


def test_a_draft_without_its_secret_asks_for_it(cli, tmp_path):
    (tmp_path / "b.sh").write_text('test "$1" = --password=hunter22222 && echo "rate for ${1#*=}: 5.5 MB/s"')
    assert cli("init", "--", "sh", "b.sh", "--password=hunter22222").returncode == 0
    assert "-p secret_1=" in cli("run", "b.yaml").stderr
    assert cli("run", "b.yaml", "-p", "secret_1=hunter22222").returncode == 0


def test_init_drafts_from_a_log_and_runs_nothing(cli, tmp_path):
    log = OUTPUT / "stress-ng.txt"
    assert cli("init", "--from", log, "--", "./absent", "-n", "5").returncode == 0
    assert "cpu = 280.73 ops/s" in cli("recipes", "check", "absent.yaml", "--against", log).stdout
    assert "-p binary=PATH" in cli("init", "--from", "-", input=log.read_text()).stderr
    assert cli("recipes", "check", "recipe.yaml", "--against", log).returncode == 0
    assert "is empty" in cli("init", "--from", "-", "-o", "empty.yaml").stderr


@pytest.mark.long
@pytest.mark.parametrize(
    "command",
    [
        "fio --name=r --rw=randrw --size=1m",
        "stress-ng --cpu 1 --cpu-ops 20 --metrics-brief",
        "sysbench memory --memory-total-size=20M run",
    ],
)
def test_a_real_tools_draft_passes_its_next_run(cli, supervised, command):
    need(command.split()[0])
    assert cli("init", "-o", "draft.yaml", "--", *command.split()).returncode == 0
    _, result = supervised("draft.yaml")
    assert (result["outcome"], result["failures"]) == ("passed", [])
    assert "higher" in {metric["better"] for metric in result["metrics"]}
