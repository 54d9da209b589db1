"""Real programs that share one CPU with many others, and so are mostly queued for it."""

import os

import pytest

from stallscope.linux import ptrace
from stallscope.probes.activity import memory_watch, sampler
from stallscope.probes.stacks.native_stacks import NativeStacks
from support import eventually, missing, need

pytestmark = [pytest.mark.long, pytest.mark.alone]


@pytest.fixture
def crowded(build, launch):
    """crowded(n) starts n programs that compute on one CPU, and gives the words that put another there."""

    def crowded(count):
        pinned = [need("taskset"), "-c", str(min(os.sched_getaffinity(0)))]
        for _ in range(count):  # The kernel may share a CPU out by session.
            launch(need("setsid"), *pinned, build("run/healthy.c"), "computes")
        return pinned

    return crowded


@pytest.mark.parametrize(
    ("scene", "causes"),
    [
        ("computes_between_fragile_waits", "computing"),
        ("yields_between_steps", "computing unknown"),
        ("hashes_until_a_deadline", "computing unknown"),
        ("hashes_between_many_yields", "computing unknown"),
        ("whole_reads", "transferring computing unknown"),
    ],
)
def test_a_healthy_program_is_neither_ended_nor_disturbed(watch, build, crowded, scene, causes):
    run = watch([*crowded(40), build("run/healthy.c"), scene], timeout=10)
    assert run.verdict[0] == "timeout" and run.verdict[1] in causes.split(), run.stderr


def test_finds_a_starved_program_and_does_not_call_it_hung(watch, build, crowded):
    run = watch([*crowded(5), "nice", "-n", "5", build("run/healthy.c"), "computes"], timeout=8)
    assert run.verdict[0] == "timeout"
    assert "starved" in run.findings


@pytest.mark.parametrize(
    ("scene", "cause"),
    [
        ("timed_semaphore", "polling"),
        ("flag", "spinning"),
        ("counted_yield", "spinning"),
        ("yield_beside_a_monitor", "spinning"),
    ],
)
def test_a_stuck_program_is_still_found(watch, build, crowded, scene, cause):
    run = watch([*crowded(16), build("run/stuck.c"), scene])
    assert run.verdict == ("hung", cause), run.stderr


def test_a_queued_thread_is_not_stopped_again_until_it_has_run(build, crowded, launch):
    child = launch(need("setsid"), *crowded(16), build("run/healthy.c"), "computes")
    tracer = ptrace.Tracer()
    unwinder = NativeStacks(tracer).unwinder(child.pid, child.pid)
    [burst] = sampler.sample(tracer, unwinder, child.pid, [child.pid], 12, 30)
    assert len(burst.samples) == 12
    assert burst.stops <= 3 * 12


def test_memory_is_watched_at_the_pace_of_the_thread_that_gets_least_cpu(build, crowded, launch):
    if len(os.sched_getaffinity(0)) < 2:
        missing("a second CPU")
    child = launch(need("setsid"), *crowded(24), build("run/healthy.c"), "host_spins_on_another_cpu")
    eventually(lambda: len(os.listdir(f"/proc/{child.pid}/task")) == 2)
    tids = list(map(int, os.listdir(f"/proc/{child.pid}/task")))
    assert memory_watch.watch(child.pid, child.pid, [], 30, tids).arithmetic
