import csv
import json
import signal
import subprocess
from itertools import pairwise

import pytest

import stallscope
from support import PROGRAMS, STALLSCOPE

QUICK = ("--stall-after", "0.3", "--hang-after", "1")
NOTE = ("--", "sh", "-c", 'echo "$*" >> starts', "sh")


def starts(folder):
    path = folder / "starts"
    return path.read_text().splitlines() if path.exists() else []


def recipe(folder, **keys):
    (folder / "bench.yaml").write_text(json.dumps(keys))
    return folder / "bench.yaml"


@pytest.mark.long
def test_the_mcxcl_table_rule_and_slowdown_come_from_one_sweep_and_one_compare(cli, build, stored):
    target = (PROGRAMS / "sweeps/mcxcl_standin.yaml", "-p", f"binary={build('sweeps/mcxcl_standin.c')}")
    cli("sweep", *target, "--repeat", 3, "--out", "table", status=1)
    table = stored("table")
    assert {tuple(cell["params"].values()) for cell in table["cells"] if cell["counts"] == {"passed": 3}} == {
        *((bench, opt, "amdgpu-pro") for bench in table["axes"]["bench"] for opt in (1, 3)),
        *((bench, 3, "rocm-1.7.1b3") for bench in table["axes"]["bench"]),
        ("benchmark1", 3, "rocm-1.7"),
    }
    assert [rule["text"] for rule in table["rules"]] == [
        "hangs exactly when opt=1 and driver in {rocm-1.7, rocm-1.7.1b3}, "
        "or when bench in {benchmark2, benchmark2a} and driver=rocm-1.7"
    ]
    (fault,) = table["faults"]
    assert (fault["cause"]["kind"], len(fault["trials"])) == ("spinning", 24)
    assert "wait_for_kernel" in [frame["function"] for frame in fault["frames"]]

    cli("compare", "table", "--by", "driver", "--out", "drivers", status=1)
    drivers = stored("drivers")
    measured = [change for change in drivers["changes"] if change["ratio"]]
    assert [(c["verdict"], c["ratio"]) for c in measured] == [("worse", pytest.approx(0.1, rel=0.02))] * 4
    assert [rate["verdict"] for rate in drivers["rates"] if not rate["params"]] == ["worse", "worse"]
    assert ("variable STANDIN_DRIVER", "amdgpu-pro", "rocm-1.7") in [
        (difference["what"], difference["old"], difference["new"]) for difference in drivers["differences"]
    ]


def test_interleaves_warms_up_and_excludes(cli, stored, tmp_path):
    axes = ("--vary", "a=1, 2,", "--vary", r"b=x\,y,3.10", "--exclude", "a=2,b=3.10")
    cli("sweep", *axes, "--repeat", 2, "--warmup", 1, "--out", "out", *NOTE, "{{a}}", "{{b}}")
    assert starts(tmp_path) == ["1 x,y", "1 3.10", "2 x,y"] * 3
    result = stored("out")
    assert (len(result["trials"]), len(result["warmups"]), result["complete"]) == (6, 3, True)
    assert result["trials"][1]["params"] == {"a": 1, "b": "3.10"}
    assert all((tmp_path / "out" / trial["folder"] / "report.html").exists() for trial in result["trials"])

    again = result["reproduce"].replace(" -- ", " --out out -- ", 1)
    subprocess.run(again, shell=True, cwd=tmp_path, check=True)
    assert len(starts(tmp_path)) == 9


def test_groups_faults_and_states_a_rule_for_each(cli, stored, tmp_path):
    script = "case $1-$2 in 1-b) kill -STOP $$;; 2-*) kill -SEGV $$;; esac"
    axes = ("--vary", "opt=1,2", "--vary", "driver==a,b")
    argv = (
        *axes,
        *QUICK,
        "--out",
        "out",
        "--csv",
        "t.csv",
        "--",
        "sh",
        "-c",
        script,
        "sh",
        "{{opt}}",
        "{{driver}}",
    )
    done = cli("sweep", *argv, status=1)
    assert "It hangs exactly when opt=1 and driver=b; it crashes exactly when opt=2." in done.stderr
    assert done.stdout.splitlines()[2].split()[:3] == ["1", "b", "hung"]
    assert [(fault["outcome"], fault["trials"]) for fault in stored("out")["faults"]] == [
        ("hung", [1]),
        ("crashed", [2, 3]),
    ]
    with open(tmp_path / "t.csv", newline="") as table:
        assert [(row["driver"], row["outcome"]) for row in csv.DictReader(table)][:2] == [
            ("'=a", "passed"),
            ("b", "hung"),
        ]


def test_a_matrix_is_narrowed_by_a_parameter_and_a_choice_sets_variables(tmp_path):
    path = recipe(
        tmp_path,
        command=["sh", "-c", "echo $ICD {{ n }} {{ m }} >> starts"],
        cwd=".",
        params={
            "n": 1,
            "m": 1,
            "driver": {"default": "a", "choices": ["a", "b"], "env": {"a": {"ICD": "A"}, "b": {"ICD": "B"}}},
        },
        matrix={
            "vary": {"n": [1, 2], "m": [1, 2], "driver": ["a", "b"]},
            "exclude": [{"n": 2, "driver": "a"}],
        },
    )
    result = stallscope.sweep(path, {"m": 7}, out=tmp_path / "out")
    assert starts(tmp_path) == ["A 1 7", "B 1 7", "B 2 7"]
    assert not result.trouble


@pytest.mark.parametrize(
    "ending", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.long), signal.SIGKILL]
)
def test_resumes_after_an_interruption(cli, stored, until, tmp_path, ending):
    script = "echo $1 >> starts; [ $1 != 2 ] || [ -e go ] || exec sleep 600"
    argv = ("sweep", "--vary", "n=1,2,3", "--out", "out", "--", "sh", "-c", script, "sh", "{{n}}")
    with subprocess.Popen([STALLSCOPE, *argv], cwd=tmp_path) as sweep:
        until(lambda: "2" in starts(tmp_path), "the second trial")
        sweep.send_signal(ending)
    if ending != signal.SIGKILL:
        assert sweep.returncode == 128 + ending
        assert stored("out")["summary"] == "Of 3 trials: 1 passed, 2 still to run."
    # A killed sweep's keeper holds the folder until it has ended the trial.
    subprocess.run(["flock", tmp_path / "out", "touch", tmp_path / "go"], check=True)
    cli(*argv)
    assert starts(tmp_path) == ["1", "2", "2", "3"]
    assert stored("out")["summary"] == "All 3 trials passed."


def test_one_signal_leaves_trials_side_by_side_their_grace_period(until, tmp_path):
    script = "trap 'sleep 1.5; echo tidied >> starts; exit' TERM; echo $1 >> starts; sleep 600 & wait"
    argv = (
        "sweep",
        "--vary",
        "n=1,2",
        "--jobs",
        "2",
        "--grace",
        "1m",
        "--",
        "sh",
        "-c",
        script,
        "sh",
        "{{n}}",
    )
    with subprocess.Popen([STALLSCOPE, *argv], cwd=tmp_path) as sweep:
        until(lambda: len(starts(tmp_path)) == 2, "both trials")
        sweep.terminate()
    assert (sweep.returncode, starts(tmp_path)[2:]) == (143, ["tidied"] * 2)


def test_more_repeats_can_be_added_but_another_sweep_is_refused(cli, tmp_path):
    cli("sweep", "--vary", "n=1", "--out", "out", *NOTE, "{{n}}")
    cli("sweep", "--vary", "n=1", "--repeat", 2, "--out", "out", *NOTE, "{{n}}")
    cli("sweep", "--vary", "n=1", "--repeat", 3, "--out", "out", *NOTE, "{{n}}0", status=125)
    assert starts(tmp_path) == ["1", "1"]


@pytest.mark.parametrize(
    "devices", [{"devices": [0, 1]}, {"vary": {"device": [0, 1], "n": [1, 2]}, "jobs": 3}]
)
def test_each_device_runs_one_trial_at_a_time_and_both_run_at_once(tmp_path, devices):
    # No trial can end until both devices have started one.
    script = """
    cd $0; echo in >> log{{device}}; : {{n}}
    until [ -e log0 -a -e log1 ]; do sleep 0.05; done; sleep 0.1; echo out >> log{{device}}
    """
    options = {"vary": {"n": [1, 2, 3, 4]}, **devices}
    result = stallscope.sweep(["sh", "-c", script, tmp_path], out=tmp_path / "out", timeout=60, **options)
    assert not result.trouble
    logs = [(tmp_path / f"log{device}").read_text().split() for device in (0, 1)]
    assert sum(map(len, logs)) == 8
    assert all(one != following for log in logs for one, following in pairwise(log))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to vary"),
        ({"vary": {"sise": "1,2"}}, 'no parameter "sise"'),
        ({"vary": {"size": "1,200"}}, "200 is too large"),
        ({"vary": {"size": ""}}, "no values"),
        ({"vary": {"size": ","}}, "no values"),
        ({"vary": {"size": "1,2"}, "params": {"size": 3}}, "both set and varied"),
        ({"vary": {"size": "1,2"}, "exclude": [{"size": [1, 2]}]}, "every combination is excluded"),
        ({"vary": {"size": "1,2"}, "exclude": [{"size": 7}]}, "matches no combination"),
        ({"vary": {"size": "1,2"}, "jobs": 2}, "only one device is known"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(tmp_path, options, message):
    params = {"size": {"default": 1, "min": 1, "max": 100}, "gpu": 0}
    path = recipe(tmp_path, command=["echo", "{{ size }}", "{{ gpu }}"], params=params, device="gpu")
    with pytest.raises(stallscope.StallscopeError, match=message):
        stallscope.sweep(path, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_secret_is_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter2hunter2")
    stallscope.sweep(["true", "{{key}}"], vary={"key": ["hunter2hunter2", "other"]}, out=tmp_path)
    for path in tmp_path.rglob("*"):
        assert "hunter2" not in path.name
        assert path.is_dir() or b"hunter2" not in path.read_bytes(), path


def test_a_command_must_use_what_is_varied(cli):
    assert "write {{n}} where" in cli("sweep", "--vary", "n=1,2", "--", "echo", "{n}", status=125).stderr


def test_compare_gates_on_sweeps_repeats_and_folders_of_runs(cli, stored, tmp_path):
    path = recipe(
        tmp_path,
        command=["echo", "speed: {{ speed }}"],
        params={"speed": 100},
        metrics=[{"name": "speed", "pattern": r"speed: (?P<value>\d+)", "better": "higher"}],
    )
    stallscope.sweep(path, repeat=2, out=tmp_path / "sweep")
    stallscope.repeat(path, {"speed": 101}, count=2, out=tmp_path / "repeat")
    for name in ("one", "two"):
        stallscope.run(path, {"speed": 80}, out=tmp_path / "runs" / name)

    cli("compare", "sweep", "repeat/result.json", "--out", "verdict")
    done = cli("compare", "sweep", "repeat", "runs", "--out", "verdict", "--junit", "verdict.xml", status=1)
    changes = stored("verdict")["changes"]
    assert [(c["metric"], c["side"], round(c["ratio"], 2), c["verdict"]) for c in changes] == [
        ("speed", "repeat", 1.01, "same"),
        ("speed", "runs", 0.8, "worse"),
    ]
    assert "parameter speed on runs: 100 → 80" in done.stdout
    cli("compare", "sweep", "runs", "--threshold", "25%")
    assert "which cannot be compared" in cli("compare", "sweep", "verdict", status=125).stderr
    assert "already holds files" in cli("compare", "sweep", "runs", "--out", "sweep", status=125).stderr


def test_a_lock_left_by_a_kill_stops_the_sweep_and_blames_no_combination(cli, stored, tmp_path):
    script = "mkdir lock || exit 9; [ {{n}} != 2 ] || while :; do kill -STOP $$; done; rmdir lock"
    limits = ["--stall-after", "0.2", "--hang-after", "0.5", "--grace", "0.1"]
    argv = ["sweep", "--vary", "n=1,2,3", *limits, "--out", "s", "--", "sh", "-c", script]
    for _ in ("at first", "and when resumed too early"):
        assert "stale lock" in cli(*argv, status=125).stderr
        assert [trial["outcome"] for trial in stored("s")["trials"]] == ["passed", "hung"]
    (tmp_path / "lock").rmdir()
    cli(*argv, status=1)
    assert [trial["outcome"] for trial in stored("s")["trials"]] == ["passed", "hung", "passed"]


def test_a_fault_after_a_kill_is_believed_once_a_control_passes(cli, stored, tmp_path):
    script = "echo {{n}} >> ran; [ {{n}} != 2 ] || while :; do kill -STOP $$; done; [ {{n}} -lt 3 ]"
    limits = ["--stall-after", "0.2", "--hang-after", "0.5", "--grace", "0.1"]
    cli("sweep", "--vary", "n=1,2,3,4", *limits, "--out", "s", "--", "sh", "-c", script, status=1)
    assert [trial["outcome"] for trial in stored("s")["trials"]] == ["passed", "hung", "failed", "failed"]
    assert (tmp_path / "ran").read_text().split() == ["1", "2", "3", "1", "4"]


def test_a_secret_parameter_is_hidden_but_commits_on_an_axis_are_not(cli, stored, tmp_path):
    good, bad = "9fceb02d0ae598e95dc970b74767f19372d61af8", "1c002dd4b536e7479fe34593e72e6c6c1819e53b"
    (tmp_path / "r.yaml").write_text(
        f"command: [test, '{{{{ commit }}}}', '=', {good}]\n"
        "params: {commit: main, api_token: hunter2hunter2}\n"
    )
    cli("sweep", "r.yaml", "--vary", f"commit={good},{bad}", "--out", "s", status=1)
    assert f"fails exactly when commit={bad}" in stored("s")["summary"]
    assert "hunter2" not in (tmp_path / "s/result.json").read_text()


def test_versions_stay_as_they_were_typed(cli, stored, tmp_path):
    done = cli("sweep", "--vary", "v=1.9,1.10,1.1", "--exclude", "v=1.1", "--out", "s", *NOTE, "{{v}}")
    assert starts(tmp_path) == [line.split()[0] for line in done.stdout.splitlines()[1:]] == ["1.9", "1.10"]
    assert stored("s")["axes"] == {"v": ["1.9", "1.10", "1.1"]}
    assert [trial["params"]["v"] for trial in stored("s")["trials"]] == ["1.9", "1.10"]


def test_a_missing_program_is_an_error_and_not_trouble_found(cli, stored, tmp_path):
    done = cli(
        "sweep", "--vary", "n=1,2", "--out", "s", "--junit", "j.xml", "--", "./absent", "{{n}}", status=125
    )
    assert "no trial could be run. Cannot run ./absent" in done.stderr
    assert [trial["outcome"] for trial in stored("s")["trials"]] == ["error", "error"]
    assert (tmp_path / "j.xml").exists()
    cli("sweep", "--vary", "program=./absent,true", "--", "{{program}}", status=1)
