"""`--dump` and `before_kill`, when something cuts across them."""

import os
import signal
import sys
from types import SimpleNamespace

import psutil
import pytest

from stallscope.linux import procfs
from stallscope.probes.stacks.core import write_core
from support import eventually, need

WAITER = (sys.executable, "-uc", "print('ready'); input()")


@pytest.fixture
def slow_core(tmp_path):
    """An environment in which a core takes minutes. The file `dumping` says when one is begun."""
    (tmp_path / "sitecustomize.py").write_text(
        "import pathlib, time\n"
        "from stallscope.probes.stacks import core\n"
        "class Slow(core.Memory):\n"
        "    def read(self, *where):\n"
        "        pathlib.Path('dumping').touch()\n"
        "        time.sleep(0.5)\n"
        "        return super().read(*where)\n"
        "core.Memory = Slow\n"
    )
    return {"PYTHONPATH": str(tmp_path)}


def is_free(pid):
    return procfs.status(pid)["TracerPid"] == "0" and procfs.state(pid) in "RS"


def test_hooks_that_had_ended_keep_their_output_and_no_more_are_begun(start, tmp_path):
    hooks = "[[echo, first], [sh, -c, 'echo >ready; sleep 1000'], [touch, third]]"
    (tmp_path / "r.yaml").write_text(f"command: [sh, -c, 'trap \"\" TERM; cat']\nbefore_kill: {hooks}")
    os.mkfifo(tmp_path / "ready")
    run = start([], "r.yaml", "--timeout", "0.2", "--grace", "1")
    (tmp_path / "ready").read_text()
    run.process.terminate()
    assert (run.finish().status, run.result["attachments"]) == (143, ["before-kill-1.txt"])
    assert run.cut_short == ["`sh -c 'echo >ready; sleep 1000'`", "`touch third`"]
    assert not (tmp_path / "third").exists()


def test_a_cancelled_hook_lets_go_of_a_kept_program_and_its_output_stays(start, build, tmp_path):
    (tmp_path / "hook").write_text(f"exec {need('gdb')} -batch -nx -p $STALLSCOPE_PID -x script")
    (tmp_path / "script").write_text("shell echo so far; echo >ready; sleep 1000")
    program = build("run/stuck.c")
    (tmp_path / "r.yaml").write_text(f"command: [{program}, lock_order]\nbefore_kill: [[sh, hook]]")
    os.mkfifo(tmp_path / "ready")
    run = start([], "r.yaml", "--stall-after", "0.2", "--on-hang", "keep")
    (tmp_path / "ready").read_text()
    run.process.terminate()
    assert (run.finish().status, run.cut_short) == (143, ["`sh hook`"])
    assert is_free(run.result["pid"]) and "kept" in run.findings
    assert "so far" in (run.out / "before-kill-1.txt").read_text()
    psutil.Process(run.result["pid"]).kill()
    eventually(lambda: not run.alive())


def test_a_tool_behind_a_shell_gets_time_to_tidy_up(start, tmp_path):
    (tmp_path / "tool").write_text("trap 'sleep 0.1; echo >tidy; exit' TERM; sleep 1000 & echo >ready; wait")
    (tmp_path / "r.yaml").write_text(
        "command: [cat]\nbefore_kill: [[sh, -c, 'sh tool >log 2>&1; echo done']]"
    )
    os.mkfifo(tmp_path / "ready")
    run = start([], "r.yaml", "--timeout", "0.2")
    (tmp_path / "ready").read_text()
    run.process.terminate()
    assert (run.finish().status, (tmp_path / "tidy").exists()) == (143, True)


def test_the_stuck_process_is_kept_when_its_wrapper_has_gone(start, build, tmp_path):
    (tmp_path / "r.yaml").write_text(
        f"command: [sh, -c, 'echo $$ >wrapper; {build('run/stuck.c')} lock_order; :']\n"
        "before_kill: [[sh, -c, 'echo $STALLSCOPE_PID >ready; cat go']]"
    )
    for name in ("ready", "go"):
        os.mkfifo(tmp_path / name)
    run = start([], "r.yaml", "--stall-after", "0.2", "--on-hang", "keep")
    stuck, wrapper = (int((tmp_path / name).read_text()) for name in ("ready", "wrapper"))
    os.kill(wrapper, signal.SIGKILL)
    eventually(lambda: procfs.state(wrapper) in "ZX")
    (tmp_path / "go").write_text("")
    assert f"gdb -p {stuck}`" in run.finish().findings["kept"]
    os.kill(stuck, signal.SIGKILL)
    eventually(lambda: not run.alive())


def test_attach_lets_a_debugger_finish(start, launch, tmp_path):
    (tmp_path / "gdb").write_text(f"#!/bin/sh\necho >{tmp_path}/ready; sleep 2; echo detached")
    (tmp_path / "gdb").chmod(0o755)
    os.mkfifo(tmp_path / "ready")
    words, path = (str(launch(*WAITER).pid), "--for", "0.1"), f"{tmp_path}:{os.environ['PATH']}"
    run = start([], *words, "--dump", "gdb", verb="attach", env={"PATH": path})
    (tmp_path / "ready").read_text()
    run.process.terminate()
    assert (run.finish().status, (run.out / "gdb.txt").read_text()) == (143, "detached\n")


def test_a_cancelled_core_is_removed_and_the_program_gets_its_grace(start, slow_core, tmp_path):
    code = "import signal; signal.signal(15, lambda *_: exit(7)); input()"
    flags = ("--timeout", "3", "--grace", "20", "--dump", "core")
    run = start([sys.executable, "-c", code], *flags, env=slow_core)
    eventually((tmp_path / "dumping").exists)
    run.process.terminate()
    assert (run.finish().status, run.result["exit_code"], run.cut_short) == (143, 7, ["the core file"])
    assert not list(run.out.glob("core*"))


def test_attach_gives_up_its_dumps_at_a_signal(start, launch, slow_core, tmp_path):
    program = launch(*WAITER)
    flags = ("--for", "0.1", "--dump", "core", "--dump", "gdb")
    run = start([], str(program.pid), *flags, verb="attach", env=slow_core)
    eventually((tmp_path / "dumping").exists)
    run.process.terminate()
    assert (run.finish().status, len(run.cut_short), run.result["attachments"]) == (143, 2, [])
    assert is_free(program.pid) and not list(run.out.glob("core*"))


def test_no_core_is_left_of_a_process_that_is_killed_meanwhile(launch, tmp_path):
    program = launch("sh", "-c", "echo ready; read line")

    def kill():
        os.kill(program.pid, signal.SIGKILL)
        eventually(lambda: procfs.state(program.pid) in "ZX")

    with pytest.raises(OSError):
        write_core(program.pid, tmp_path / "core", cancelled=SimpleNamespace(is_set=kill))
    assert not (tmp_path / "core").exists()


def test_a_reader_that_leaves_cancels_no_hook(start, tmp_path):
    (tmp_path / "bench").write_text("read line; seq 100000; echo >gone; cat")
    hooks = "[[sh, -c, 'echo >ready; cat gone; echo first'], [echo, second]]"
    (tmp_path / "r.yaml").write_text(f"command: [sh, bench]\nbefore_kill: {hooks}")
    for name in ("ready", "gone"):
        os.mkfifo(tmp_path / name)
    run = start([], "r.yaml", "--timeout", "0.2")
    (tmp_path / "ready").read_text()
    run.process.stdout.close()
    run.process.stdin.write(b"\n")
    run.process.stdin.flush()
    assert (run.finish().status, run.cut_short) == (124, [])
    assert run.result["attachments"] == ["before-kill-1.txt", "before-kill-2.txt"]


def test_no_hook_outlives_a_killed_command(start, tmp_path):
    hooks = "[[sh, -c, 'echo >ready; sleep 1000'], [touch, second]]"
    (tmp_path / "r.yaml").write_text(f"command: [cat]\nbefore_kill: {hooks}")
    os.mkfifo(tmp_path / "ready")
    run = start([], "r.yaml", "--timeout", "0.2")
    (tmp_path / "ready").read_text()
    run.process.kill()
    eventually(lambda: not run.alive())
    assert not (tmp_path / "second").exists()
    run.finish()
