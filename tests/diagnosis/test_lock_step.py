"""Busy-waiters with a CPU each and none to spare, so that stallscope runs only in the place of one."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from stallscope.linux import cpus
from stallscope.probes.activity import memory_watch
from support import eventually, missing, need

pytestmark = [pytest.mark.long, pytest.mark.alone]


@pytest.fixture
def pair():
    allowed = sorted(os.sched_getaffinity(0))
    return set(allowed[:2]) if len(allowed) > 1 else missing("a second CPU")


def confined(allowed, job):
    """What the job returns on a thread that has only these CPUs."""
    with ThreadPoolExecutor(1, initializer=os.sched_setaffinity, initargs=(0, allowed)) as pool:
        return pool.submit(job).result()


def both_threads(pid):
    return [pid, *(thread.id for thread in eventually(lambda: psutil.Process(pid).threads()[1:]))]


@pytest.mark.parametrize(
    ("source", "scene", "verdict"),
    [
        ("healthy", "ping_pong", ("timeout", "computing")),
        ("healthy", "bare_ping_pong", ("timeout", "computing")),
        ("healthy", "threads_pass_a_baton", ("timeout", "computing")),
        ("healthy", "processes_pass_a_baton", ("timeout", "computing")),
        ("stuck", "everyone_spins", ("hung", "spinning")),
    ],
)
def test_those_that_take_turns_are_told_from_those_that_only_wait(watch, build, pair, source, scene, verdict):
    pinned = [need("taskset"), "-c", ",".join(map(str, pair))]
    run = watch([build(f"run/{source}.c"), scene], prefix=pinned, timeout=5 if source == "healthy" else 60)
    assert run.verdict == verdict, run.stderr


@pytest.mark.parametrize("scene", ["threads_pass_a_baton", "processes_pass_a_baton"])
def test_pinning_stallscope_to_one_of_their_cpus_changes_nothing(watch, build, pair, scene):
    taskset = [need("taskset"), "-c"]
    program = [*taskset, ",".join(map(str, pair)), build("run/healthy.c"), scene]
    run = watch(program, prefix=[*taskset, str(min(pair))], timeout=5)
    assert run.verdict == ("timeout", "computing"), run.stderr


@pytest.mark.parametrize("shared", [True, False])
def test_cpus_are_borrowed_only_from_a_program_that_shares_ours(launch, build, pair, shared):
    ours = {min(pair)}
    pid = launch(build("run/healthy.c"), "one_long_sleep").pid
    os.sched_setaffinity(pid, pair if shared else pair - ours)

    def during_and_after():
        with cpus.room_to_leave([pid]):
            during = os.sched_getaffinity(0)
        return during, os.sched_getaffinity(0)

    assert confined(ours, during_and_after) == (pair if shared else ours, ours)


@pytest.mark.parametrize("scene", ["ping_pong", "threads_pass_a_baton"])
def test_every_watch_sees_the_turn_change_hands(launch, build, pair, scene):
    pid = launch(build("run/healthy.c"), scene).pid
    tids = both_threads(pid)
    for tid, cpu in zip(tids, pair, strict=True):
        os.sched_setaffinity(tid, {cpu})
    for _ in range(5):
        assert confined(pair, lambda: memory_watch.watch(pid, pid, [], 60, tids, roam=True)).busy_private


@pytest.mark.parametrize("count", [1, 2])
def test_leaving_a_cpu_neither_widens_nor_narrows_the_choice(pair, count):
    allowed = set(sorted(pair)[:count])
    assert confined(allowed, lambda: (cpus.leave(cpus.current()), os.sched_getaffinity(0))[1]) == allowed


@pytest.mark.parametrize("policy", ["--fifo", "--rr"])
def test_no_read_waits_for_the_cpu_of_a_real_time_thread(launch, build, pair, monkeypatch, policy):
    chrt = [need("chrt"), "--reset-on-fork", policy, "1"]
    if subprocess.run([*chrt, "true"]).returncode:
        pytest.skip("this user may not start real-time threads")
    pid = launch(*chrt, build("run/healthy.c"), "many_short_bursts").pid
    left = []
    monkeypatch.setattr(cpus, "leave", left.append)
    assert memory_watch.watch(pid, pid, [], 60, roam=True).changing and not left
