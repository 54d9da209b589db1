"""What every search shares: resuming, Ctrl-C, the budget, controls; and `run --repeat` and `--like`."""

import fcntl
import json
import os
import shutil
import signal
import subprocess

import pytest

from support import STALLSCOPE, eventually


def test_ctrl_c_leaves_a_partial_report_and_the_same_command_resumes(search, tmp_path):
    os.mkfifo(tmp_path / "ready")
    script = "echo {{n}} >> runs; [ {{n}} = 16 -a -p ready ] && { echo > ready; sleep 60; }; test {{n}} -lt 9"
    words = ("--param", "n", "-p", "n=1000", "--", "sh", "-c", script)
    first = subprocess.Popen([STALLSCOPE, "bisect", "--out", "out", *words], cwd=tmp_path)
    (tmp_path / "ready").read_text()
    process, _ = search("bisect", *words, limits=())
    assert process.returncode == 125 and "another stallscope" in process.stderr
    first.send_signal(signal.SIGINT)
    assert first.wait() == 130
    partial = json.loads((tmp_path / "out/result.json").read_text())
    assert (partial["ending"], len(partial["trials"])) == ("interrupted", 2)
    assert "Interrupted" in (tmp_path / "out/report.html").read_text()

    (tmp_path / "ready").unlink()
    process, result = search("bisect", *words, limits=())
    assert (process.returncode, result["first_bad"], result["trials"][:2]) == (0, 9, partial["trials"])
    ran = (tmp_path / "runs").read_text().split()
    assert ran[:4] == ["1", "4", "16", "16"] and result["controls"][0]["purpose"] == "control"
    assert len(ran) == len(result["trials"]) + len(result["controls"]) + 1

    _, again = search("bisect", *words, limits=())
    assert (tmp_path / "runs").read_text().split() == ran and again["trials"] == result["trials"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_between_trials_leaves_a_partial_report_although_nobody_reads(tmp_path, ending):
    ours, theirs = os.pipe()
    with open(ours, "rb"), open(theirs, "wb", buffering=0) as full:
        full.write(bytes(fcntl.fcntl(theirs, fcntl.F_GETPIPE_SZ)))
        words = ("bisect", "--out", "out", "--param", "n", "-p", "n=1000", "--", "true", "{{n}}")
        search = subprocess.Popen([STALLSCOPE, *words], cwd=tmp_path, stderr=full)
        stored = tmp_path / "out/result.json"
        eventually(lambda: stored.exists() and json.loads(stored.read_text())["trials"])
        # It cannot get past its line about that trial.
        search.send_signal(signal.SIGUSR1)
        search.send_signal(ending)
        assert search.wait() == 130
    partial = json.loads((tmp_path / "out/result.json").read_text())
    assert (partial["ending"], len(partial["trials"])) == ("interrupted", 1)


def test_refuses_to_resume_with_another_binary_driver_or_command(search, bench, tmp_path):
    program = shutil.copy(bench, tmp_path / "bench")
    words = ("run", "--repeat", "2", "--", program, "fine", "1")
    assert search(*words)[0].returncode == 0
    before = (tmp_path / "out/result.json").read_bytes()

    process, _ = search(*words[:-1], "2")
    assert process.returncode == 125 and "another command" in process.stderr
    process, _ = search(*words, env={"OCL_ICD_VENDORS": "/opt/other"})
    assert process.returncode == 125 and "OCL_ICD_VENDORS has changed" in process.stderr
    with open(program, "ab") as file:
        file.write(b"rebuilt")
    process, _ = search(*words)
    assert process.returncode == 125 and f"{program} has changed" in process.stderr
    assert (tmp_path / "out/result.json").read_bytes() == before

    shutil.copy(bench, program)
    assert search(*words)[0].returncode == 0


@pytest.mark.long
def test_refuses_to_resume_with_another_library(search, build, tmp_path):
    library = shutil.copy(
        build("searches/ze_peak_standin.c", "-DDRIVER", "-shared", "-fPIC"), tmp_path / "libd.so"
    )
    words = ("run", "--repeat", "1", "--", "env", f"LD_PRELOAD={library}", "sleep", "0.8")
    assert search(*words)[0].returncode == 0
    with open(library, "ab") as file:
        file.write(b"upgraded")
    process, _ = search(*words)
    assert process.returncode == 125 and "libd.so has changed" in process.stderr


def test_stops_when_a_kill_leaves_a_stale_lock(search, bench, tmp_path):
    words = ("bisect", "--param", "n", "--bad", "64", "--", bench, "lock", "{{n}}", "lock")
    process, result = search(*words)
    assert (process.returncode, result["ending"]) == (1, "wedged")
    assert "stale lock" in result["summary"] and not result["exact"]
    assert [trial["params"]["n"] for trial in result["trials"]] == [1, 4, 16, 64]
    (tmp_path / "lock").unlink()
    assert len(search(*words)[1]["trials"]) > 4


@pytest.mark.long
def test_the_budget_ends_a_bisection_with_an_interval(search, bench):
    script = "sleep 0.4; test {{n}} -lt 700001"
    words = ("--param", "n", "--good", "300000", "--bad", "1000000", "--budget", "8")
    process, result = search("bisect", *words, "--", "sh", "-c", script)
    assert (process.returncode, result["ending"], result["exact"]) == (0, "budget", False)
    assert result["last_good"] < 700001 <= result["first_bad"]


def test_repeat_gives_the_hang_rate_and_groups_the_faults(search, bench):
    process, result = search("run", "--repeat", "6", "--", bench, "every-third", "1", "runs")
    assert (process.returncode, result["outcome"], len(result["trials"])) == (124, "hung", 6)
    assert result["counts"] == {"passed": 3, "hung": 2, "crashed": 1}
    assert result["hang_rate_interval"] == pytest.approx([0.0433, 0.7772], abs=1e-4)
    assert [(fault["signature"]["outcome"], fault["trials"]) for fault in result["faults"]] == [
        ("hung", [3, 6]),
        ("crashed", [5]),
    ]


def test_a_larger_repeat_adds_runs(search):
    search("run", "--repeat", "2", "--", "echo", "ran")
    process, result = search("run", "--repeat", "3", "--", "echo", "ran")
    assert (process.returncode, process.stdout, result["runs"]) == (0, "ran\n", 3)
    assert "up to 71%" in result["summary"]


def test_like_ends_an_endless_loop_as_overdue_within_the_reach_of_the_fit(search, bench):
    command = ("--", bench, "short-counter", "{{n}}")
    search("run", "-p", "n=60000", *command, out="good")
    process, result = search("run", "--like", "good", "-p", "n=70000", *command)
    assert (process.returncode, result["outcome"], result["stopped_for"]) == (124, "timeout", "overdue")
    process, _ = search("run", "--like", "good", "-p", "n=300000", *command, out="far")
    assert process.returncode == 125 and "too far above 60000" in process.stderr
