"""Programs that end if they can tell that they were stopped, stopped far more often than a run would be."""

import pytest

from stallscope.linux import procfs, ptrace
from stallscope.linux.abi import abi_of
from stallscope.probes.activity import trace

pytestmark = pytest.mark.long

SCENES = ["whole_random_reads", "random_reads_among_signals", "eintr_without_a_signal", "fragile_waits"]


@pytest.mark.parametrize("bits", [64, 32])
@pytest.mark.parametrize("scene", [*SCENES, "fragile_waits_among_ignored_signals"])
def test_stops_in_quick_succession_go_unnoticed(launch, build_x86, bits, scene):
    child = launch(build_x86(bits, "run/touchy.c"), scene)
    tracer, abi = ptrace.Tracer(), abi_of(child.pid)

    def stop_often():
        for _ in range(5000):
            with tracer.held(child.pid, abi):
                pass

    tracer.run(stop_often)
    assert child.poll() is None


@pytest.mark.parametrize("bits", [64, 32])
@pytest.mark.parametrize("scene", SCENES)
def test_traces_of_system_calls_go_unnoticed(launch, build_x86, bits, scene):
    child = launch(build_x86(bits, "run/touchy.c"), scene)
    traces = [trace.running(ptrace.Tracer(), child.pid) for _ in range(400)]
    assert procfs.status(child.pid)["TracerPid"] == "0" and child.poll() is None
    # A signal ends a trace, and on a slow machine one is always pending before the first call.
    assert any(one and (one.calls or scene == "random_reads_among_signals") for one in traces)


# Every signal is then a stop, so frequent ones would leave the program no time to notice anything.
@pytest.mark.parametrize(
    "scene", ["random_reads_among_rare_signals", "fragile_waits_among_rare_ignored_signals"]
)
def test_catching_crashes_goes_unnoticed(watch, build_x86, scene):
    run = watch([build_x86(64, "run/touchy.c"), scene], "--catch-crash", "--hang-after", "1h", timeout=1.5)
    assert run.verdict[0] == "timeout", run.stderr
