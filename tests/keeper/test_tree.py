"""Nothing is left running, or stopped, whatever happens to the program or to us."""

import os
import random
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

import stallscope
from support import STALLSCOPE, eventually

UNRULY = """
setsid sh -c 'trap "" TERM HUP INT; echo armed; while :; do sleep 1; done' &
(env -i TEST_MARK=$TEST_MARK setsid sleep 1000 &)
"""
# Stands in for init: it adopts orphans, outlasts them, and prints the signals that it was sent.
ADOPTER = """
import contextlib, os, signal, sys
from stallscope.linux.libc import PR_SET_CHILD_SUBREAPER, prctl
prctl(PR_SET_CHILD_SUBREAPER, 1)
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, setsigmask=())
with contextlib.suppress(ChildProcessError):
    while True:
        os.wait()
print(sorted(signal.sigpending() - {signal.SIGCHLD}))
"""


def test_ends_children_that_outlive_the_program_if_told_to_and_says_so(start):
    run = start(["sh", "-c", f"{UNRULY} read go"], "--grace", "0.3", "--leftovers", "end")
    assert run.line() == "armed"
    run.process.stdin.write(b"\n")
    run.process.stdin.flush()
    assert run.finish().status == 0
    assert "sleep" in run.findings["leftovers"]


def test_a_stopped_program_is_woken_to_handle_term(watch):
    run = watch(["sh", "-c", "trap 'echo cleaned up; exit' TERM; kill -STOP $$; while :; do sleep 0.1; done"])
    assert (run.verdict, run.stdout) == (("hung", "stopped"), b"cleaned up\n")


@pytest.mark.long
def test_ends_a_flood_of_forks(watch):
    hop = "import os, signal\nsignal.signal(15, signal.SIG_IGN)\nwhile not os.fork(): pass"
    run = watch(
        ["sh", "-c", f"for i in 1 2 3; do {sys.executable} -c '{hop}' & done; sleep 1000"], timeout=1.5
    )
    assert run.result["outcome"] == "timeout"
    assert "survivors" not in run.findings


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("victim", ["command", "warden", "keeper", "group"])
def test_a_signal_to_any_of_our_processes_ends_the_tree_and_keeps_the_evidence(start, victim, number):
    run = start(["sh", "-c", f"{UNRULY} sleep 1000"], "--grace", "0.3")
    assert run.line() == "armed"
    eventually(lambda: "armed\\n" in run.journal())
    command, warden, keeper, _ = run.lineage()
    os.kill(
        {"command": command.pid, "warden": warden.pid, "keeper": keeper.pid, "group": -command.pid}[victim],
        number,
    )
    run.finish()
    eventually(lambda: not run.alive())
    result = stallscope.load(run.out)
    assert result.outcome == ("error" if (victim, number) == ("keeper", signal.SIGKILL) else "interrupted")
    assert result.output[0].text == "armed\n"
    if number != signal.SIGKILL:
        assert run.status == 128 + number


@pytest.mark.long
@pytest.mark.parametrize("first", range(0, 200, 20))
def test_survives_signals_at_random_moments(start, build, first):
    script = f"setsid {build('run/stuck.c')} yield & {build('run/stuck.c')} never_woken"
    for seed in range(first, first + 20):
        chance = random.Random(seed)
        run = start(
            ["sh", "-c", script],
            "--stall-after",
            "0.05",
            "--hang-after",
            "0.4",
            "--grace",
            "0.1",
            "--details",
            "never",
        )
        eventually(run.journal)
        with suppress(subprocess.TimeoutExpired):
            run.process.wait(chance.uniform(0, 1.3))
        with suppress(psutil.Error, IndexError):  # it may be over by now
            ours = sorted((p for p in run.alive() if p.name() == "stallscope"), key=lambda p: p.pid)
            chance.choice(ours).send_signal(chance.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGHUP]))
        run.finish()
        eventually(lambda run=run: not run.alive())
        assert "Traceback" not in run.stderr, seed
        done = subprocess.run([STALLSCOPE, "report", run.out], capture_output=True, text=True)
        assert done.returncode == 0, (seed, done.stderr)


def test_on_hang_keep_returns_and_leaves_the_program_as_it_was(watch, build):
    run = watch([build("run/stuck.c"), "never_woken"], "--on-hang", "keep")
    program = psutil.Process(run.result["pid"])
    assert (run.status, run.verdict, program.status()) == (124, ("hung", "deadlock"), psutil.STATUS_SLEEPING)
    assert f"gdb -p {program.pid}" in run.stderr
    program.kill()
    eventually(lambda: not run.alive())


def test_a_keeper_that_has_lost_its_warden_signals_no_stranger(start, build, tmp_path):
    (tmp_path / "r.yaml").write_text(
        f"command: [{build('run/stuck.c')}, lock_order]\nbefore_kill: [[sh, -c, 'echo >ready; sleep 1000']]"
    )
    os.mkfifo(tmp_path / "ready")
    run = start(
        [], "r.yaml", "--stall-after", "0.2", "--on-hang", "keep", prefix=(sys.executable, "-c", ADOPTER)
    )
    (tmp_path / "ready").read_text()
    _, warden, _, program = run.lineage()
    warden.kill()
    eventually(lambda: '"Ended"' in run.journal())
    assert program.status() == psutil.STATUS_SLEEPING
    program.kill()
    assert run.finish().stdout.splitlines()[-1] == b"[]"
    assert "kept" in run.findings


def test_being_frozen_with_the_tree_costs_the_program_no_time(start, tmp_path):
    run = start(["sh", "-c", "read go"], "--timeout", "3")
    everyone = run.lineage()
    for process in everyone:
        process.suspend()
    with pytest.raises(subprocess.TimeoutExpired):
        run.process.wait(4)
    for process in everyone:
        process.resume()
    eventually(lambda: "suspended" in run.journal())
    run.process.stdin.write(b"\n")
    run.process.stdin.flush()
    assert run.finish().status == 0
