"""What a watch on a real process's memory sees."""

import os

import psutil
import pytest

from stallscope.probes.activity import memory_watch
from stallscope.probes.activity.pace import Pacer
from support import eventually, need


def on_one_cpu():
    return need("taskset"), "-c", str(min(os.sched_getaffinity(0)))


@pytest.fixture
def watch_late_start(launch, build, monkeypatch):
    """Watches a scene of late_start.c, which is told to go once the watch has had its first read."""

    def watch(scene):
        # The kernel writes the number of a thread's CPU into its memory whenever it moves.
        child = launch(*on_one_cpu(), build("run/late_start.c"), scene)
        let_run = Pacer.let_run

        def go(pace, cpu_s):
            monkeypatch.setattr(Pacer, "let_run", let_run)
            child.stdin.write(b"\n")
            assert child.stdout.readline() == b"going\n"
            return let_run(pace, cpu_s)

        monkeypatch.setattr(Pacer, "let_run", go)
        return memory_watch.watch(child.pid, child.pid, [], 60)

    return watch


@pytest.mark.parametrize("scene", ["untouched_page", "new_mapping", "deeper_stack"])
def test_work_that_begins_on_a_new_page_is_seen(watch_late_start, scene):
    assert watch_late_start(scene).arithmetic == 1


def test_new_pages_that_stay_blank_are_no_change(watch_late_start):
    found = watch_late_start("blank_pages")
    assert found.complete and not found.changing


@pytest.mark.long
def test_threads_that_share_a_cpu_are_seen_to_hand_work_over(launch, build):
    pid = launch(*on_one_cpu(), build("run/healthy.c"), "ping_pong").pid
    tids = [thread.id for thread in eventually(lambda: psutil.Process(pid).threads()[1:])]
    watches = [found for _ in range(20) if (found := memory_watch.watch(pid, pid, [], others=tids))]
    # Each read finds the turn with either thread, so a rare watch sees it change too seldom, or never.
    assert len(watches) >= 10 and sum(not found.changing for found in watches) <= 1
    assert sum(not found.busy_private for found in watches) <= len(watches) / 4
