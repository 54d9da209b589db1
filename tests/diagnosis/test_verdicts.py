"""Real programs, stuck and healthy, through the real command."""

import os
import socket
import subprocess
import sys

import pytest

from stallscope.record import looks
from support import PROGRAMS, missing, need, unshare

SCENES = [sys.executable, str(PROGRAMS / "run/scenes.py")]
LONG_ENOUGH = 5  # over three times hang_after


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


@pytest.mark.parametrize(
    ("scene", "cause", "frame", "said"),
    [
        ("lock_order", "deadlock", "take_second_then_first", "cycle of 2 threads"),
        ("join_holding_lock", "deadlock", "join_holding_lock", "cycle of 2 threads"),
        ("lock_twice", "deadlock", "lock_twice", "already holds"),
        long("owner_ended", "deadlock", "owner_ended", "has ended"),
        ("fork_after_threads", "deadlock", "fork_after_threads", "at the fork"),
        long("never_woken", "deadlock", "never_woken", "main thread"),
        ("never_woken_among_pollers", "deadlock", "never_woken_among_pollers", "main thread"),
        ("main_thread_exited", "deadlock", "idle", "idle"),
        ("flag", "spinning", "flag", "in flag"),
        ("counted_yield", "spinning", "counted_yield", "in counted_yield"),
        long("counted_pause", "spinning", "counted_pause", ""),
        long("back_off", "spinning", "back_off", ""),
        long("spin_then_nap", "spinning", "spin_then_nap", ""),
        long("clock_with_deadline", "spinning", "clock_with_deadline", ""),
        long("try_lock", "spinning", "try_lock", ""),
        long("spin_lock", "spinning", "spin_lock", ""),
        long("empty_reads", "spinning", "empty_reads", ""),
        long("zero_timeout", "spinning", "zero_timeout", ""),
        long("zero_timeout_select", "spinning", "zero_timeout_select", ""),
        long("worker_spins", "spinning", "spin", "Thread"),
        long("everyone_spins", "spinning", "spin", ""),
        long("spin_beside_far_timer", "spinning", "yield", ""),
        ("timed_semaphore", "polling", "timed_semaphore", "expire"),
        long("worker_polls", "polling", "service", "Thread"),
        ("spinner", "polling", "spinner", ""),
        long("own_write_end", "pipe-wait", "own_write_end", "holds open"),
        ("socket_standoff", "pipe-wait", "socket_standoff", "socket:"),
        long("fifo_without_writer", "pipe-wait", "fifo_without_writer", "other end of fifo"),
        ("crossed_file_locks", "lock-wait", "crossed_file_locks", ".lock"),
        ("asks_the_terminal", "input-wait", "asks_the_terminal", "the terminal"),
        ("child_stopped", "stopped", "child_stopped", "stopped by a signal"),
        ("state_d", "deadlock", "state_d", "signal"),
    ],
)
def test_names_what_a_program_is_stuck_in(watch, build, scene, cause, frame, said):
    run = watch([build("run/stuck.c"), scene], *["--pty"] * (scene == "asks_the_terminal"))
    assert (run.status, *run.verdict) == (124, "hung", cause), run.stderr
    assert frame in run.functions("culprit")
    assert said in run.result["cause"]["summary"]
    assert run.result["cause"]["next_step"]


@pytest.mark.long
def test_a_rapid_poll_is_ended_unless_its_wakes_cost_as_much_as_work(watch, build):
    run = watch([build("run/stuck.c"), "rapid_poll"], timeout=15)
    assert "rapid_poll" in run.functions("culprit")
    if run.verdict != ("hung", "polling"):
        last = looks.read(run.out / looks.LOOKS)[-1][-1].snapshot.processes[0].threads[0]
        assert last.cpu_s / last.wakes > 18e-6, run.stderr
        assert run.verdict[0] == "timeout" and run.result["cause"]["confidence"] != "proven"


@pytest.mark.parametrize(
    ("scene", "causes"),
    [
        long("computes", "computing"),
        ("floating_point_only", "computing"),
        ("memory_only", "computing"),
        long("checks_the_clock_every_step", "computing"),
        long("yields_between_steps", "computing"),
        long("polls_between_steps", "computing"),
        ("low_duty", "computing"),
        long("many_short_bursts", "computing"),
        long("bursts_that_leave_no_trace", "computing"),
        long("host_spins", "computing"),
        long("brief_threads_and_children", "computing"),
        long("in_the_kernel", "computing"),
        long("page_faults", "computing"),
        long("whole_reads", "transferring"),
        ("slow_log", "transferring"),
        long("slow_socket", "transferring"),
        ("computes_between_fragile_waits", "computing"),
        long("ping_pong", "computing unknown"),
        long("threads_pass_a_baton", "computing unknown"),
        long("processes_pass_a_baton", "computing unknown"),
        ("one_long_sleep", "sleeping"),
        long("polls_then_sleeps", "sleeping"),
        long("spins_while_worker_sleeps", "sleeping"),
        long("waits_while_worker_sleeps", "sleeping"),
        long("waits_for_alarm", "sleeping"),
        long("blocks_until_alarm", "sleeping"),
        long("socket_with_deadline", "sleeping"),
        ("whole_sends", "computing transferring"),
        long("collects_sleepy_jobs", "unknown"),
        long("hashes_until_a_deadline", "computing"),
        long("waits_for_timerfd", "sleeping"),
    ],
)
def test_leaves_a_silent_healthy_program_to_its_time_limit(watch, build, scene, causes):
    run = watch([build("run/healthy.c"), scene], timeout=LONG_ENOUGH)
    assert run.verdict[0] == "timeout", run.stderr
    assert run.verdict[1] in causes.split(), run.stderr
    assert run.stderr.count("will not be ended") == 1


@pytest.mark.parametrize(
    ("scene", "cause", "frame"),
    [
        ("takes_a_lock_twice", "deadlock", "takes_a_lock_twice"),
        ("spins_on_an_event", "spinning", "spins_on_an_event"),
        long("spins_on_a_file", "spinning", "spins_on_a_file"),
        long("joins_a_poller", "polling", "polls"),
        ("retries_aloud", "polling", "retries_aloud"),
        ("never_reads_its_child", "pipe-wait", None),
        long("wraps_by_polling", "deadlock", "takes_a_lock_twice"),
        long("wraps_by_pidfd", "deadlock", "takes_a_lock_twice"),
    ],
)
def test_names_what_a_python_program_is_stuck_in(watch, scene, cause, frame):
    run = watch([*SCENES, scene])
    assert run.verdict == ("hung", cause), run.stderr
    assert frame is None or frame in run.functions("culprit")


@pytest.mark.parametrize("scene", ["counts", long("recurses"), long("enumerates_bits"), long("scans")])
def test_an_interpreter_that_works_is_not_spinning(watch, scene):
    run = watch([*SCENES, scene], timeout=LONG_ENOUGH)
    assert run.verdict == ("timeout", "computing"), run.stderr


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("until test -e never; do sleep 0.2; done", ("hung", "polling")),
        long("while :; do :; done", ("hung", "spinning")),
        long("out=$({stuck} never_woken)", ("hung", "deadlock")),
        long("yes | {stuck} never_woken", ("hung", "deadlock")),
        ("timeout 1000 {stuck} flag; true", ("timeout", "spinning")),
        long("python -c 'import select\nwhile 1: select.select([0], [], [], 0.1)'", ("hung", "input-wait")),
        ("read answer", ("hung", "input-wait")),
        long("exec 9>lock; flock 9; flock lock true", ("hung", "lock-wait")),
        long("{stuck} flag & sleep 1000", ("timeout", "sleeping")),
        long("sleep 2; sleep 1000", ("timeout", "sleeping")),
        long("while :; do echo row; sleep 0.4; done | tail -n 1", ("timeout", "transferring")),
        long("i=0; while :; do i=$((i + 1)); done", ("timeout", "computing")),
    ],
)
def test_wrappers_never_name_the_cause(watch, build, script, verdict):
    timeout = 60 if verdict[0] == "hung" else LONG_ENOUGH
    run = watch(["sh", "-c", script.replace("{stuck}", build("run/stuck.c"))], timeout=timeout)
    assert run.verdict == verdict, run.stderr


@pytest.mark.long
def test_a_parents_deadline_is_waited_for(watch):
    run = watch([*SCENES, "wraps_with_a_deadline"], timeout=LONG_ENOUGH)
    assert run.verdict == ("timeout", "deadlock"), run.stderr
    assert "takes_a_lock_twice" in run.functions("culprit")


@pytest.mark.parametrize(
    ("scene", "doubt"),
    [
        ("flag", None),
        long("never_woken", None),
        long("socket_standoff", None),
        ("timed_semaphore", "it polls"),
        long("never_woken_among_pollers", "of stuck polls"),
        long("child_stopped", "may be continued"),
    ],
)
def test_only_proof_ends_a_run_and_a_run_without_it_is_announced_once(watch, build, scene, doubt):
    run = watch([build("run/stuck.c"), scene], "--end-on", "proven", timeout=3 if doubt else 60)
    cause = run.result["cause"]
    if doubt:
        assert (run.verdict[0], cause["confidence"]) == ("timeout", "likely") and doubt in cause["doubt"]
        assert run.stderr.count("will not be ended") == 1 and "counts as hung" not in run.stderr
    else:
        assert (run.verdict[0], cause["confidence"]) == ("hung", "proven"), run.stderr


def test_the_notice_gives_the_limit_of_the_phase(start, build, tmp_path):
    (tmp_path / "r.yaml").write_text(
        f"command: [{build('run/stuck.c')}, timed_semaphore]\n"
        "phases: [{name: wait, start: ready, stall_after: 0.2s, hang_after: 2s}]"
    )
    run = start([], "r.yaml", "--details", "never").finish()
    assert run.verdict == ("hung", "polling") and "counts as hung after 2 s" in run.stderr


def test_a_thread_in_state_d_has_a_stack_and_holds_no_probe_up(watch, build):
    if not os.access("/dev/fuse", os.W_OK):
        missing("FUSE is closed to this user")
    run = watch([*unshare("-rm"), build("run/stuck.c"), "dead_mount"])
    assert run.verdict == ("hung", "io-wait"), run.stderr
    assert "dead_mount" in run.functions("culprit")
    assert not run.result["gaps"] and not run.result["pauses"]


@pytest.mark.long
def test_a_trickle_over_tcp_is_work(watch):
    assert watch([*SCENES, "trickles"], timeout=LONG_ENOUGH).verdict == ("timeout", "transferring")


def test_a_peer_outside_the_tree_is_no_hang(watch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        run = watch([*SCENES, "calls_out", str(server.getsockname()[1])], timeout=LONG_ENOUGH)
    assert run.verdict == ("timeout", "remote-wait"), run.stderr


@pytest.mark.parametrize(
    ("scene", "said"),
    [
        ("awaits_a_file", "a change to a file"),
        long("awaits_its_file_watcher", "a change to a file"),
        long("awaits_a_stranger", "end of a process"),
    ],
)
def test_an_event_that_comes_from_outside_the_tree_is_no_hang(watch, scene, said):
    run = watch([*SCENES, scene, str(os.getpid())], timeout=LONG_ENOUGH)
    assert run.verdict == ("timeout", "remote-wait"), run.stderr
    assert said in run.result["cause"]["summary"]


def test_a_stdin_whose_writer_still_works_is_no_hang(watch, build):
    with subprocess.Popen([build("run/healthy.c"), "low_duty"], stdout=subprocess.PIPE) as writer:
        run = watch(["cat"], stdin=writer.stdout, timeout=LONG_ENOUGH)
        writer.kill()
    assert run.verdict == ("timeout", "remote-wait"), run.stderr


def test_a_wait_in_a_gpu_runtime_whose_device_cannot_be_seen_is_unknown(watch, build, tmp_path):
    driver = tmp_path / "libze_intel_gpu.so.1"
    os.link(build("run/stuck.c"), driver)
    run = watch([driver, "yield"], timeout=LONG_ENOUGH)
    assert run.verdict == ("timeout", "unknown"), run.stderr


def test_a_proven_cycle_is_ended_without_waiting_and_printed_as_a_cycle(start, build):
    run = start([build("run/stuck.c"), "lock_order"], "--stall-after", "0.2", "--hang-after", "1h").finish()
    cause = run.result["cause"]
    assert (cause["confidence"], len(cause["cycle"])) == ("proven", 2)
    assert "→ back to the first" in run.stderr


def test_a_spin_has_a_profile_of_its_own_system_calls(watch, build):
    stall = watch([build("run/stuck.c"), "yield"]).result["stalls"][-1]
    assert list(stall["profile"]["syscalls"]) == ["sched_yield"]
    assert next(iter(stall["profile"]["libraries"])).startswith("libc.")
    assert stall["profile"]["kernel_s"] > 0


def test_finds_a_hang_at_exit(watch, build):
    assert "join_idler" in watch([build("run/stuck.c"), "at_exit"]).findings["exit-hang"]


def test_finds_a_straggler(watch, build):
    run = watch([build("run/healthy.c"), "straggler"], timeout=3)
    assert "7 other threads" in run.findings["straggler"]


@pytest.mark.long
def test_tells_a_spinning_host_from_the_thread_that_works_for_it(watch, build):
    threads = watch([build("run/healthy.c"), "host_spins"], timeout=3).result["stalls"][-1]["threads"]
    assert {row["tid"] == row["pid"]: row["activity"] for row in threads} == {
        True: "spinning",
        False: "working",
    }


def test_finds_memory_that_keeps_growing(watch):
    assert "memory-growth" in watch([*SCENES, "grows"], timeout=LONG_ENOUGH).findings


@pytest.mark.long
@pytest.mark.parametrize(
    ("how", "verdict", "frame"),
    [
        ("receives", ("hung", "spinning"), "lost_receive"),
        ("sleeps", ("hung", "deadlock"), "main"),
        ("computes", ("timeout", "computing"), "main"),
        ("talks", ("timeout", "computing"), "main"),
    ],
)
def test_blames_the_mpi_rank_that_is_elsewhere(watch, build, how, verdict, frame):
    mpirun = [
        need("mpirun"),
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "btl",
        "self,vader",
        "-n",
        "3",
    ]
    run = watch(
        [*mpirun, build("run/ranks.c", compiler="mpicc"), how], timeout=60 if verdict[0] == "hung" else 8
    )
    assert run.verdict == verdict, run.stderr
    assert frame in run.functions("culprit")
    assert not any("Barrier" in function for function in run.functions("culprit"))


@pytest.mark.long
@pytest.mark.parametrize("policy", ["active", "passive"])
@pytest.mark.parametrize(
    ("how", "verdict"), [("sleeps", ("hung", "deadlock")), ("computes", ("timeout", "computing"))]
)
def test_blames_the_openmp_thread_that_is_elsewhere(watch, build, policy, how, verdict):
    run = watch([build("run/team.c", "-fopenmp"), how], timeout=8, env={"OMP_WAIT_POLICY": policy})
    assert run.verdict == verdict, run.stderr
    assert "lag_behind" in run.functions("culprit")


def test_a_side_threads_deadline_counts_however_many_descriptors_it_watches(watch):
    assert watch([*SCENES, "waits_on_many"], timeout=LONG_ENOUGH).verdict == ("timeout", "sleeping")
