import os
import select
import subprocess
import sys

import psutil

from stallscope.linux import helper
from stallscope.linux.helper import Helper, run_helper


def ends(pid):
    try:
        descriptor = os.pidfd_open(pid)
    except ProcessLookupError:
        return True
    with open(descriptor) as process:
        return bool(select.select([process], [], [], 30)[0])


def test_gives_status_streams_and_the_last_error_line(tmp_path):
    script = 'echo "$GREETING $PWD"; printf "first\\nlast \\377\\n" >&2; exit 3'
    result = run_helper(["sh", "-c", script], 30, env={"GREETING": "hello"}, cwd=tmp_path)
    assert (result.status, result.stdout) == (3, f"hello {tmp_path}\n")
    assert result.problem == "sh exited with status 3: last \ufffd"


def test_says_why_a_tool_could_not_run(tmp_path):
    assert run_helper(["no-such-tool"], 30).problem == "no-such-tool is not installed"
    assert "could not start" in run_helper(["true"], 30, cwd=tmp_path / "gone").problem
    assert "signal 11" in run_helper(["sh", "-c", "kill -SEGV $$"], 30).problem


def test_a_tool_reads_an_empty_stdin():
    assert run_helper(["cat"], 30).status == 0


def test_a_tool_past_its_deadline_is_ended_with_its_children():
    running = Helper(["sh", "-c", "trap '' TERM; sleep 1000 & echo $!; wait"])
    child = int(running.receive(30))
    result = running.finish(0.1)
    running.close()
    assert (result.status, result.problem) == (None, "sh did not finish within 0.1 s")
    assert ends(child) and ends(running.pid)


def test_a_child_left_holding_the_pipe_does_not_hold_us():
    result = run_helper(["bash", "-mc", "sleep 1000 & echo $!"], 200)  # -m: in a process group of its own
    assert result.status == 0
    assert ends(int(result.stdout))


def test_output_is_bounded():
    result = run_helper(["head", "-c", "20M", "/dev/zero"], 100)
    assert (result.status, len(result.stdout)) == (0, helper.OUTPUT_LIMIT_BYTES)


def test_every_process_that_it_starts_is_in_a_listed_session():
    before = set(psutil.Process().children(recursive=True))
    running = Helper(["sh", "-c", "sleep 1000 & echo; wait"])
    running.receive(30)
    started = set(psutil.Process().children(recursive=True)) - before
    assert len(started) >= 2
    assert {os.getsid(process.pid) for process in started} <= helper.sessions()
    running.close()
    assert set(psutil.Process().children()) <= before


def test_a_tool_dies_with_the_process_that_started_it():
    script = (
        "from stallscope.linux.helper import Helper; h = Helper(['sleep', '1000']); print(h.pid); input()"
    )
    with subprocess.Popen([sys.executable, "-uc", script], stdin=-1, stdout=-1) as owner:
        tool = int(owner.stdout.readline())
        owner.kill()
    assert ends(tool)
