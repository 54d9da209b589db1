"""What a run says of crashes that end nothing, of hidden alarms, and of tests that overlap."""

import os
import subprocess
import sys

import pytest

from stallscope.experiments.order.frameworks import ListedTests
from stallscope.linux.abi import X86_64
from stallscope.linux.ptrace import Tracer
from stallscope.model.run import Phase
from stallscope.probes.threads import alarms
from stallscope.recipe.reader import OutputReader
from stallscope.runner.target import Target
from support import PROGRAMS

SCENES = [sys.executable, str(PROGRAMS / "run/scenes.py")]
x86_only = pytest.mark.skipif(os.uname().machine != "x86_64", reason="alarms are read on x86-64 only")


def test_a_crash_that_parks_in_its_handler_is_a_crash_at_the_faulting_frame(watch, build):
    run = watch([build("run/stuck.c"), "parked_crash"])
    assert (run.status, run.result["outcome"]) == (139, "crashed"), run.stderr
    assert run.result["crash"]["stacks"][0]["frames"][0]["function"] == "write_to_nowhere"


def test_a_descendant_that_died_of_a_fault_is_a_finding(watch):
    run = watch([*SCENES, "loses_a_child"])
    assert run.result["outcome"] == "passed" and "died of SIGABRT" in run.findings["descendant-died"]


@x86_only
def test_a_childs_alarm_is_waited_for_though_it_has_no_handler(watch):
    run = watch([*SCENES, "gives_a_child_an_alarm"], "--end-on", "proven")
    assert run.result["outcome"] == "passed", run.stderr


@x86_only
@pytest.mark.long
def test_the_short_alarms_of_one_child_after_another_are_no_tick(watch):
    run = watch([*SCENES, "gives_child_after_child_a_short_alarm"], "--end-on", "likely", "--hang-after", "6")
    assert run.result["outcome"] == "passed", run.stderr


@x86_only
@pytest.mark.parametrize(
    ("scene", "outcome"),
    [
        ("naps_until_its_alarm", "passed"),
        ("naps_through_rounds_of_alarms", "passed"),
        ("naps_for_ever_beside_a_watchdog", "hung"),
        ("naps_for_ever_beside_a_tick", "hung"),
    ],
)
def test_a_loop_of_sleeps_is_spared_only_for_an_alarm_that_may_end_it(watch, scene, outcome):
    run = watch([*SCENES, scene], "--end-on", "likely")
    assert run.result["outcome"] == outcome, run.stderr


@x86_only
def test_a_process_with_a_seccomp_filter_of_its_own_is_not_asked(build):
    with subprocess.Popen([build("run/sandboxed.c")], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        assert alarms.due_in_s(Tracer(), child.pid) is None
        child.communicate()
        assert child.returncode == 0


@x86_only
@pytest.mark.parametrize("wait", ["os.read(0, 1)", "select.epoll().poll(0.5)", "sum(range(10**7))"])
def test_asking_for_an_alarm_goes_unnoticed(wait):
    code = f"import os, select, signal; signal.alarm(500); print(flush=True); {wait}; os.read(0, 1)"
    code += "; print(signal.alarm(0))"
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        assert all(400 < alarms.due_in_s(Tracer(), child.pid) <= 500 for _ in range(20))
        assert int(child.communicate(b"xx")[0]) > 400 and child.returncode == 0


@x86_only
def test_a_thread_can_be_asked_straight_after_a_trace_that_ended_in_its_sleep():
    code = "import time; print(flush=True)\nwhile True: time.sleep(0.004)"
    tracer = Tracer()
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            for _ in range(200):
                tracer.run(lambda: tracer.syscalls(child.pid, X86_64, 50, 0.005, lambda call: None))
                assert alarms.due_in_s(tracer, child.pid) == 0
        finally:
            child.kill()


def test_of_tests_that_overlap_the_one_that_never_ended_is_named():
    lines = [
        "    Start 1: quick_a",
        "    Start 2: stuck",
        "1/3 Test #1: quick_a ..........   Passed    0.10 sec",
        "    Start 3: quick_b",
        "2/3 Test #3: quick_b ..........***Skipped   0.10 sec",
    ]
    plan = Target.of("ctest").plan()
    events = OutputReader(plan).feed(0, "stdout", "\n".join(lines) + "\n")
    assert [event.name for event in events if isinstance(event, Phase)] == [
        "quick_a",
        "stuck",
        "quick_b",
        "stuck",
    ]
    assert ListedTests("tests", (), plan.tests).read(lines).unfinished == "stuck"
