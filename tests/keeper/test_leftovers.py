"""Processes that outlive a program which ended by itself."""

import gzip
import os
import subprocess
import sys

import pytest

import stallscope
from support import eventually


@pytest.mark.parametrize("flags", [(), ("--pty",)])
def test_leftovers_are_named_left_running_and_relayed_for(start, tmp_path, flags):
    os.mkfifo(tmp_path / "go")
    run = start(["bash", "-c", "seq 3 > >(read x <go; gzip >log.gz; echo out; echo err >&2)"], *flags)
    assert run.process.wait() == 0
    assert "Left running" in run.findings["leftovers"] and "bash (pid" in run.findings["leftovers"]
    (tmp_path / "go").write_text("\n")
    assert (run.finish().stdout, run.stderr[-4:]) == (b"out\n", "err\n")
    assert gzip.decompress((tmp_path / "log.gz").read_bytes()) == b"1\n2\n3\n"
    eventually(lambda: not run.alive())


@pytest.mark.parametrize("stderr", [subprocess.PIPE, subprocess.STDOUT])
def test_our_reader_does_not_wait_for_a_daemon_that_let_go_of_the_output(start, stderr):
    run = start(["sh", "-c", "setsid sleep 1000 >/dev/null 2>&1 & echo $!"], "-q", stderr=stderr).finish()
    (daemon,) = (process for process in run.alive() if process.pid == int(run.stdout))
    daemon.kill()
    eventually(lambda: not run.alive())


def test_a_leftover_whose_reader_leaves_gets_sigpipe(start, tmp_path):
    os.mkfifo(tmp_path / "go")
    run = start(["sh", "-c", "(read x <go; yes; echo $? >status) &"])
    run.process.wait()
    run.process.stdout.close()
    (tmp_path / "go").write_text("\n")
    run.finish()
    eventually(lambda: not run.alive())
    assert (tmp_path / "status").read_text() == "141\n"


def test_between_steps_work_finishes_and_the_rest_is_ended(start, tmp_path):
    (tmp_path / "work.py").write_text(
        "import time\ntime.sleep(1.2)\nwhile time.process_time() < 0.7: pass\nopen('done', 'w')"
    )
    (tmp_path / "r.yaml").write_text(
        f"setup: [[sh, -c, '{sys.executable} work.py & sleep 1000 &']]\ncommand: [test, -e, done]"
    )
    run = start([], "r.yaml").finish()
    (ended,) = stallscope.load(run.out / "setup-1").findings
    assert run.status == 0 and "sleep" in ended.text and "python" not in ended.text


@pytest.mark.long
def test_repeated_runs_leave_nothing_to_the_next(start, tmp_path):
    script = "echo run >>log; (sleep 1.5; echo late >>log) & sleep 1000 &"
    assert start(["sh", "-c", script], "--repeat", "2").finish().status == 0
    assert (tmp_path / "log").read_text().split() == ["run", "late"] * 2
