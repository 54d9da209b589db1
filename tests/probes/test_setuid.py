"""An ordinary user supervises a real setuid program."""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest

from support import STALLSCOPE, missing, need

USER, OWNER = 61001, 61002
LIMITS = ("--stall-after", "0.3", "--hang-after", "1", "--grace", "0.2", "--details", "never")
WRAPPER = ("sh", "-c", '"$@"; exit $?', "sh")


def running(program):
    return [
        p for p in psutil.process_iter(["cmdline", "status"]) if str(program) in (p.info["cmdline"] or ())
    ]


@pytest.fixture
def program(build, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root can make another user's setuid program")
    if os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        missing("the temporary folder is mounted nosuid")
    program = tmp_path / "privileged"
    shutil.copy(build("machine/privileged.c"), program)
    os.chown(program, OWNER, OWNER)
    program.chmod(0o4755)
    os.chown(tmp_path, USER, USER)
    yield program
    for process in running(program):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    program.unlink()


def supervised(program, scene, timeout_s, wrapper=(), prefix=()):
    # Python may be installed in root's home. This capability opens folders, and gives no right to trace.
    reading = ("--inh-caps", "+dac_read_search", "--ambient-caps", "+dac_read_search")
    user = (need("setpriv"), "--reuid", str(USER), "--regid", str(USER), "--clear-groups", *reading)
    out = program.with_name("out")
    words = [*prefix, *user, STALLSCOPE, "run", "--out", out, *LIMITS, "--timeout", str(timeout_s), "--"]
    done = subprocess.run(
        [*words, *wrapper, program, scene],
        cwd=program.parent,
        env=os.environ | {"HOME": str(program.parent)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    result = json.loads((out / "result.json").read_text())
    return SimpleNamespace(status=done.returncode, stdout=done.stdout, stderr=done.stderr, result=result)


def test_it_keeps_its_privileges_and_its_output_and_status_are_relayed(program):
    run = supervised(program, "exits", 60)
    assert (run.status, run.stdout) == (7, f"{USER} {OWNER}\n")
    assert "to stderr\n" in run.stderr
    assert (run.result["outcome"], run.result["exit_code"]) == ("failed", 7)


@pytest.mark.parametrize(("scene", "wrapper"), [("waits", ()), ("waits", WRAPPER), ("computes", ())])
def test_it_is_never_called_hung_and_the_missing_stacks_are_explained(program, scene, wrapper):
    run = supervised(program, scene, 4, wrapper)
    assert (run.status, run.result["outcome"]) == (124, "timeout")
    assert run.result["cause"]["kind"] in ("unknown", "computing")
    [gap] = [gap for gap in run.result["stalls"][-1]["gaps"] if "stacks of privileged" in gap["what"]]
    assert "setuid" in gap["why"] and "as root" in gap["fix"]
    assert gap["why"] in run.stderr
    assert not running(program)


def test_one_that_may_not_be_signalled_is_reported_as_left_running(program):
    run = supervised(program, "escapes", 3)
    [survivor] = running(program)
    assert (run.status, run.stdout) == (124, f"{OWNER} {OWNER}\n")
    [finding] = [finding["text"] for finding in run.result["findings"] if finding["kind"] == "survivors"]
    assert f"pid {survivor.pid}" in finding and "only root may signal" in finding
    assert finding in run.stderr


@pytest.mark.parametrize("wrapper", [(), WRAPPER])
def test_one_that_hidepid_conceals_is_explained_and_is_ended_at_the_limit(program, wrapper):
    script = 'mount -t proc -o hidepid=2 proc /proc && "$@"; grep -sl ^Name:.privileged /proc/*/status; true'
    hidden = (need("unshare"), "-mpf", "sh", "-c", script, "sh")
    if subprocess.run([*hidden, "true"]).returncode:
        missing("namespaces are closed to this user")
    run = supervised(program, "waits", 4, wrapper, hidden)
    assert (run.result["outcome"], run.result["cause"]["kind"]) == ("timeout", "unknown")
    assert "hidepid" in run.stderr
    assert run.stdout == f"{USER} {OWNER}\n"  # and grep found none left
