"""At a person's terminal, under a real shell with job control."""

import json
import os
import re
import sys

import pexpect
import psutil
import pytest

from support import eventually, need


@pytest.fixture
def shell(tmp_path):
    env = os.environ | {"PS1": "prompt> ", "TERM": "xterm"}
    shell = pexpect.spawn(need("bash"), ["--norc"], cwd=tmp_path, env=env, encoding="utf-8", timeout=60)
    shell.delaybeforesend = None
    shell.expect("prompt> ")
    yield shell
    shell.close(force=True)


def status(shell):
    shell.expect("prompt> ")
    shell.sendline("echo status=$?")
    shell.expect(r"status=(\d+)")
    return int(shell.match[1])


def result(folder):
    return json.loads((folder / "out/result.json").read_text())


@pytest.mark.parametrize("redirect", ["", "</dev/null"])
def test_ctrl_c_reaches_the_program_once(shell, tmp_path, redirect):
    (tmp_path / "bench.py").write_text(
        "import signal\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, {2})\n"
        "print('armed')\n"
        "signal.sigwait({2})\n"
        "print('again' if signal.sigtimedwait({2}, 0.3) else 'once')\n"
    )
    shell.sendline(f"stallscope run --out out --grace 30 -- {sys.executable} bench.py {redirect}")
    shell.expect("armed")
    shell.sendintr()
    assert shell.expect(["once", "again"]) == 0
    assert (status(shell), result(tmp_path)["outcome"]) == (130, "interrupted")


@pytest.fixture
def keeping(shell, build, tmp_path):
    """keeping(script) runs a deadlock, `$0`, under `--on-hang keep`, and returns in the middle of a hook."""

    def keeping(script):
        (tmp_path / "r.yaml").write_text(
            f"command: [sh, -c, '{script}', {build('run/stuck.c')}]\n"
            "before_kill: [[sh, -c, 'echo $STALLSCOPE_PID >ready; sleep 1000']]"
        )
        os.mkfifo(tmp_path / "ready")
        shell.sendline("stallscope run r.yaml --out out --stall-after 0.2 --on-hang keep --grace 1000")
        return psutil.Process(int((tmp_path / "ready").read_text()))

    return keeping


@pytest.mark.parametrize("script", ["exec $0 lock_order", "$0 never_woken & $0 lock_order; :"])
def test_a_program_that_ctrl_c_ends_after_the_verdict_is_not_called_kept(shell, keeping, tmp_path, script):
    keeping(script)
    shell.sendintr()
    shell.expect("it ended after the verdict")
    assert (status(shell), result(tmp_path)["exit_code"]) == (130, -2)
    assert "kept" not in [finding["kind"] for finding in result(tmp_path)["findings"]]


def test_term_cuts_a_hook_short_and_keeps_the_program_at_once(shell, keeping):
    program = keeping("exec $0 lock_order")
    psutil.Process(shell.pid).children()[0].terminate()
    shell.expect(f"gdb -p {program.pid}")
    assert (status(shell), program.status()) == (143, psutil.STATUS_SLEEPING)
    program.kill()


@pytest.mark.parametrize("redirect", ["", "</dev/null"])
def test_ctrl_z_stops_the_program_and_every_clock(shell, tmp_path, redirect):
    os.mkfifo(tmp_path / "go")
    limits = "--stall-after 1 --hang-after 3 --timeout 3"
    shell.sendline(f"stallscope run --out out {limits} -- sh -c 'echo pid=$$; read x <go' {redirect}")
    shell.expect(r"pid=(\d+)")
    program = psutil.Process(int(shell.match[1]))
    shell.sendcontrol("z")
    shell.expect("Stopped")
    eventually(lambda: program.status() == psutil.STATUS_STOPPED)
    shell.sendline("sleep 4; fg")  # longer than every limit
    (tmp_path / "go").write_text("\n")
    shell.expect("Passed")
    (pause,) = (pause for pause in result(tmp_path)["pauses"] if pause["reason"] == "suspended")
    assert pause["length_s"] > 3 > result(tmp_path)["duration_s"]


def test_a_wait_for_a_person_is_announced_and_never_ended(shell, tmp_path):
    shell.sendline(
        "stallscope run --out out --stall-after 0.2 --hang-after 0.5 -- sh -c 'read a; echo got-$a'"
    )
    shell.expect("for input from the terminal")
    eventually(lambda: (tmp_path / "out/journal.jsonl").read_text().count("StallSeen") > 3)
    shell.sendline("it")
    shell.expect("got-it")
    assert status(shell) == 0


def test_the_status_line_says_what_is_going_on_and_output_erases_it(shell, tmp_path):
    os.mkfifo(tmp_path / "go")
    (tmp_path / "r.yaml").write_text(
        "command: [sh, -c, 'echo Copying; read x <go; echo done']\nphases: [{name: copy, start: Copying}]\n"
    )
    shell.sendline("stallscope run r.yaml --out out --stall-after 0.5")
    shell.expect(r"copy · quiet for \d s · pipe-wait")
    (tmp_path / "go").write_text("\n")
    shell.expect(r"\x1b\[Jdone")
    assert status(shell) == 0


@pytest.mark.parametrize(
    ("first", "rest", "pipe", "whole"),
    [
        ("GFLOPS: ", "42", "| cat", "GFLOPS: 42"),
        (r"<\344\270", r"\226>", "", "<世>"),
        (r"<\033[3", "1m>", "", "<\x1b[31m>"),
    ],
)
def test_the_status_line_stays_out_of_output_that_it_would_spoil(shell, tmp_path, first, rest, pipe, whole):
    os.mkfifo(tmp_path / "go")
    (tmp_path / "bench").write_text(f"printf '{first}'; read x <go; printf '{rest}'")
    shell.sendline(f"stallscope run --out out -- sh bench {pipe}")
    journal = tmp_path / "out/journal.jsonl"
    eventually(lambda: journal.exists() and re.search(r'"at_s":[3-9]', journal.read_text()))
    (tmp_path / "go").write_text("\n")
    shell.expect("Passed")
    assert whole in shell.before


def test_reading_the_terminal_from_the_background_does_not_stop_the_clock(shell, tmp_path):
    shell.sendline("stallscope run --out out --timeout 1 --details never -- head -n 1 & wait $!")
    assert status(shell) == 124
    assert result(tmp_path)["cause"]["kind"] == "stopped"
    assert "SIGTTIN" in result(tmp_path)["findings"][0]["text"]


def test_fg_resumes_a_program_that_read_the_terminal_from_the_background(shell):
    shell.sendline("stallscope run --out out -- sed 's/^/got-/;q' &")
    shell.expect("`fg` lets it go on")
    shell.sendline("fg")
    shell.expect("sed")
    shell.sendline("it")
    shell.expect("got-it")
    assert status(shell) == 0
