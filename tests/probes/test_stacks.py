"""Stacks, dumps and `attach`, on real processes."""

import ctypes.util
import os
import shutil
import signal
import subprocess
import sys
import threading
import weakref
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import psutil
import pytest

from stallscope.probes.stacks.unwind import Unwinder
from support import PROGRAMS, eventually, missing, need, unshare


def culprit(run):
    return run.result["stalls"][-1]["stacks"][0]


def test_groups_identical_stacks_and_demangles_names(watch, build):
    stacks = watch([build("run/crowd.cpp"), "40"]).result["stalls"][-1]["stacks"]
    assert [(len(stack["tids"]), stack["partial"]) for stack in stacks] == [(1, False), (39, False)]
    assert any("pool::await_work<int>(sem_t*)" in (frame["function"] or "") for frame in stacks[1]["frames"])


def test_a_stripped_frame_has_the_offset_and_build_id_that_addr2line_needs(watch, build, tmp_path):
    program = build("run/stuck.c", "-g")
    subprocess.run([need("strip"), "-o", tmp_path / "vendor", program], check=True)
    frame = culprit(watch(["./vendor", "flag"]))["frames"][0]
    assert (frame["function"], frame["module"]) == (None, str(tmp_path / "vendor"))
    assert frame["build_id"] in subprocess.check_output(["readelf", "-n", program], text=True)
    assert subprocess.check_output(["addr2line", "-fe", program, hex(frame["offset"])]).split()[0] == b"flag"


@pytest.mark.parametrize("symbols", ["vendor.debug", ".debug/other.sym"])
def test_finds_a_separate_debug_file(watch, build, tmp_path, symbols):
    program = build("run/stuck.c", "-g")
    (tmp_path / ".debug").mkdir()
    subprocess.run([need("objcopy"), "--only-keep-debug", program, symbols], cwd=tmp_path, check=True)
    subprocess.run(
        ["objcopy", "-S", f"--add-gnu-debuglink={symbols}", program, "vendor"], cwd=tmp_path, check=True
    )
    frame = culprit(watch(["./vendor", "flag"]))["frames"][0]
    assert (frame["function"], os.path.basename(frame["file"])) == ("flag", "stuck.c")


@pytest.fixture
def symbol_server(build, tmp_path):
    """A debuginfod server that knows the stripped `vendor`: the variables that name it, and its requests."""
    if not ctypes.util.find_library("debuginfod"):
        missing("libdebuginfod is not installed")
    program, served = build("run/stuck.c", "-g"), tmp_path / "served"
    subprocess.run([need("strip"), "-o", tmp_path / "vendor", program], check=True)
    build_id = subprocess.check_output(["readelf", "-n", program], text=True).split("Build ID:")[1].split()[0]
    (served / "buildid" / build_id).mkdir(parents=True)
    shutil.copy(program, served / "buildid" / build_id / "debuginfo")
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        cache = str(tmp_path / "cache")
        yield {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": cache, "no_proxy": "127.0.0.1"}, requests
        server.shutdown()


def test_finds_a_debug_file_that_no_link_names(watch, build, tmp_path):
    program = build("run/stuck.c", "-g")
    (tmp_path / ".debug").mkdir()
    subprocess.run([need("objcopy"), "--only-keep-debug", program, ".debug/vendor"], cwd=tmp_path, check=True)
    subprocess.run(["objcopy", "-S", program, "vendor"], cwd=tmp_path, check=True)
    assert culprit(watch(["./vendor", "flag"]))["frames"][0]["function"] == "flag"


def test_asks_a_symbol_server_when_told_to(watch, symbol_server):
    env, requests = symbol_server
    assert culprit(watch(["./vendor", "flag"], "--debuginfod", env=env))["frames"][0]["function"] == "flag"
    assert requests


def test_otherwise_loads_no_network_client_though_the_program_keeps_the_variable(start, symbol_server):
    env, requests = symbol_server
    script = 'echo "$DEBUGINFOD_URLS"; exec ./vendor flag'
    run = start(["sh", "-c", script], "--stall-after", "0.1", env=env)
    assert run.line() == env["DEBUGINFOD_URLS"]
    keeper = run.lineage()[2]
    eventually(lambda: '"spinning"' in run.journal())
    libraries = [mapping.path for mapping in keeper.memory_maps()]
    run.process.terminate()
    assert culprit(run.finish())["frames"][0]["function"] is None and not requests
    assert any("libdw" in path for path in libraries) and not any(
        "libdebuginfod" in path for path in libraries
    )


def test_a_closed_unwinder_leaves_no_garbage():
    unwinder = Unwinder(os.getpid())
    unwinder.close()
    left = weakref.ref(unwinder)
    del unwinder
    assert left() is None


def test_names_frames_in_a_deleted_program(watch, build, tmp_path):
    shutil.copy(build("run/stuck.c"), tmp_path / "gone")
    run = watch(["sh", "-c", "exec 3<gone; rm gone; exec /proc/self/fd/3 never_woken"])
    assert "never_woken" in run.functions("culprit")


def test_names_frames_in_another_mount_and_pid_namespace(watch, build, tmp_path):
    script = f"mount -t tmpfs none /mnt && cp {build('run/stuck.c')} /mnt/inside && /mnt/inside lock_order"
    run = watch([*unshare("-rmpf"), "sh", "-c", script])
    assert len(run.result["cause"]["cycle"]) == 2
    assert "take_second_then_first" in run.functions("culprit")


def test_completes_a_stack_that_needs_its_frame_pointer(watch, build):
    stack = culprit(watch([build("run/stuck.c", "-O0"), "timed_semaphore"]))
    assert not stack["partial"]
    assert "main" in [frame["function"] for frame in stack["frames"]]


@pytest.mark.parametrize("bits", [64, 32])
def test_unwinds_from_a_linker_stub(watch, build_x86, bits):
    flags = "-fno-pie", "-no-pie", "-fcf-protection=none", "-Wl,-z,lazy"
    run = watch([build_x86(bits, "run/in_stub.c", *flags)])
    assert [frame["function"] for frame in culprit(run)["frames"][1:3]] == ["calls_the_stub", "main"]


@pytest.mark.parametrize(("scene", "cause"), [("lock_order", "deadlock"), ("yield", "spinning")])
def test_reads_a_32_bit_program(watch, build_x86, scene, cause):
    program = build_x86(32, "run/stuck.c")
    run = watch([program, scene])
    assert run.verdict == ("hung", cause)
    assert scene in run.functions("culprit")


@pytest.mark.parametrize(
    ("scene", "wrapper", "number", "frame"),
    [
        ("in_a_thread", "exec", signal.SIGSEGV, "write_to_nowhere"),
        ("past_a_handler", "exec", signal.SIGSEGV, "write_to_nowhere"),
        ("aborts", "", signal.SIGABRT, "abort"),
    ],
)
def test_catches_the_stack_of_a_crash(watch, build, scene, wrapper, number, frame):
    run = watch(["sh", "-c", f"{wrapper} {build('run/crash.c')} {scene}; exit $?"], "--catch-crash")
    crash = run.result["crash"]
    assert (run.status, run.result["outcome"], crash["signal"]) == (128 + number, "crashed", number)
    assert any(frame in (each["function"] or "") for each in crash["stacks"][0]["frames"])
    assert crash["address"] == (16 if number == signal.SIGSEGV else None)


def test_a_crash_without_the_flag_suggests_it(watch, build):
    run = watch([build("run/crash.c"), "in_a_thread"])
    assert (run.result["crash"]["name"], run.result["crash"]["stacks"]) == ("SIGSEGV", [])
    assert "--catch-crash" in run.stderr


@pytest.mark.parametrize(("scene", "cause"), [("worker_spins", "spinning"), ("child_stopped", "stopped")])
def test_hangs_are_still_named_while_crashes_are_caught(watch, build, scene, cause):
    run = watch([build("run/stuck.c"), scene], "--catch-crash")
    assert run.verdict == ("hung", cause)
    assert scene in run.functions()


def test_passive_stops_nothing_before_the_verdict(watch, build):
    result = watch([build("run/stuck.c"), "flag"], "--passive", timeout=3).result
    assert (result["outcome"], result["cause"]["kind"]) == ("timeout", "unknown")
    assert all(pause["at_s"] >= 3 for pause in result["pauses"])
    assert result["stalls"][-1]["stacks"][0]["frames"][0]["function"] == "flag"


def test_saves_dumps_and_runs_the_recipes_hook_before_the_kill(start, build, tmp_path):
    program = build("run/stuck.c")
    hook = "before_kill: [[sh, -c, 'cat /proc/$STALLSCOPE_PID/comm']]"
    (tmp_path / "r.yaml").write_text(f"command: [{program}, lock_order]\n{hook}\n")
    need("gdb")
    run = start([], "r.yaml", "--stall-after", "0.2", "--dump", "core", "--dump", "gdb").finish()
    core = f"core.{run.result['pid']}"
    assert sorted(run.result["attachments"]) == ["before-kill-1.txt", core, "gdb.txt"]
    assert (run.out / "before-kill-1.txt").read_text() == "stuck\n"
    assert "take_second_then_first" in (run.out / "gdb.txt").read_text()
    read = subprocess.run(
        ["gdb", "-batch", "-ex", "thread apply all bt", program, run.out / core], capture_output=True
    )
    assert b"take_second_then_first" in read.stdout


@pytest.mark.long
def test_a_missing_or_hanging_py_spy_costs_only_the_python_frames(watch, tmp_path):
    (tmp_path / "py-spy").write_text("#!/bin/sh\nexec /bin/sleep 1000\n")
    (tmp_path / "py-spy").chmod(0o755)
    run = watch(
        [sys.executable, PROGRAMS / "run/scenes.py", "takes_a_lock_twice"], env={"PATH": str(tmp_path)}
    )
    assert run.verdict == ("hung", "deadlock")
    assert "py-spy did not finish" in run.stderr
    assert run.functions("culprit")


@pytest.mark.parametrize(
    ("source", "scene", "cause"),
    [
        ("run/stuck.c", "yield", "spinning"),
        ("run/stuck.c", "lock_order", "deadlock"),
        ("run/healthy.c", "computes_between_fragile_waits", "computing"),
    ],
)
def test_attach_names_the_cause_and_leaves_the_process_running(start, build, launch, source, scene, cause):
    target = psutil.Process(launch(build(source), scene).pid)
    run = start([], str(target.pid), "--for", "1.5", verb="attach").finish()
    assert (run.status, run.result["kind"], run.verdict) == (0, "attach", ("running", cause)), run.stderr
    assert run.result["stalls"][-1]["end_s"] is None and scene in run.functions()
    assert target.status() in (psutil.STATUS_RUNNING, psutil.STATUS_SLEEPING)


def test_attach_leaves_a_stopped_process_stopped(start, build, launch):
    target = psutil.Process(launch(build("run/stuck.c", "-O0"), "flag").pid)
    used = sum(target.cpu_times())
    eventually(lambda: sum(target.cpu_times()) > used + 0.05)
    target.suspend()
    run = start([], str(target.pid), "--for", "0.5", verb="attach").finish()
    assert run.verdict == ("running", "stopped") and "flag" in run.functions()
    assert target.status() == psutil.STATUS_STOPPED


@pytest.mark.long
@pytest.mark.parametrize("attempt", range(12))
def test_killing_the_keeper_in_mid_capture_leaves_its_target_running(start, build, launch, attempt):
    target = psutil.Process(launch(build("run/stuck.c"), "yield").pid)
    run = start([], str(target.pid), "--for", "1m", verb="attach")
    keeper = eventually(lambda: psutil.Process(run.process.pid).children(recursive=True)[1:])[0]
    with open(f"/proc/{target.pid}/status") as status:
        while "TracerPid:\t0" in status.read():
            status.seek(0)
    keeper.kill()
    run.finish()
    used = sum(target.cpu_times())
    eventually(lambda: sum(target.cpu_times()) > used)


@pytest.mark.long
def test_someone_elses_debugger_pauses_the_clocks(start, build):
    run = start(
        [build("run/healthy.c"), "computes"], "--stall-after", "30", "--timeout", "4", "--details", "never"
    )
    program = run.lineage()[-1]
    subprocess.run(
        [need("gdb"), "-batch", "-p", str(program.pid), "-ex", "shell sleep 6"], capture_output=True
    )
    assert program.is_running()
    assert run.finish().result["pauses"][0]["reason"] == "debugger"
