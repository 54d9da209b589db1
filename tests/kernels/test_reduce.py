import pytest

from stallscope.kernels.events import Reading, judge

long = pytest.mark.long


def test_a_sum_is_timed_three_ways(kernels):
    ran = kernels("reduce -i 5 --size 5000001")
    last, every, host = (ran.figures[label, "us"] for label in ("last-event", "all-events", "host"))
    assert "5,000,001 floats in 3 passes" in ran.out
    assert last < every <= host


def test_a_driver_with_wrong_event_times_is_caught(kernels, build):
    shim = build("kernels/wrong_event_times.c", "-shared", "-fPIC")
    ran = kernels("reduce -i 2 --size 5000", env={"LD_PRELOAD": shim, "STEP_NS": str(10**11)}, status=1)
    assert "Event times can be trusted: no (the events span" in ran.out


@long
def test_a_driver_that_leaves_time_out_is_caught(kernels, build):
    shim = build("kernels/wrong_event_times.c", "-shared", "-fPIC")
    ran = kernels("reduce -i 9 --size 2e8", env={"LD_PRELOAD": shim, "STEP_NS": "1000"}, status=1)
    assert "the events cover at most 0.0%" in ran.err


@long
@pytest.mark.parametrize(("size", "passes"), [(1, "1 pass"), (1024, "1 pass"), (1025, "2 passes")])
def test_sizes_at_the_edge_of_a_pass(kernels, size, passes):
    assert f"ints in {passes}\n" in kernels(f"reduce -i 1 --type int --size {size}").out


@long
def test_a_wrong_sum_is_not_timed(kernels):
    ran = kernels("reduce --size 1e5 --flags -DREADS=128", status=1)
    assert "wrong answer in iteration 1" in ran.err
    assert not ran.figures


def microseconds(events, host):
    return Reading([(start * 1000, end * 1000) for start, end in events], host / 1e6)


SOUND = [(0, 120), (122, 130), (132, 142)]


@pytest.mark.parametrize(
    ("readings", "verdict", "why"),
    [
        ([microseconds(SOUND, 160)] * 5, "yes", "86%"),
        ([microseconds(SOUND, 9000)] * 4 + [microseconds(SOUND, 160)], "yes", "in order"),
        ([microseconds([(0, 4), (5, 9), (10, 14)], 160)] * 5, "no", "at most 8.3%"),
        ([microseconds([(0, 4), (5, 9), (10, 14)], 160)], "unknown", "--iterations"),
        ([microseconds([(0, 0)] * 3, 160)] * 5, "no", "at most 0.0%"),
        ([microseconds([(0, 120), (100, 130)], 160)], "no", "starts before"),
        ([microseconds([(120, 0)], 160)], "no", "ends before"),
        ([microseconds(SOUND, 71)], "no", "span 2 times"),
        ([microseconds([(0, 2)], 20)] * 5, "unknown", "--size"),
    ],
)
def test_event_times_are_judged_against_the_host(readings, verdict, why):
    trusted, reason = judge(readings, overhead_s=15e-6, tick_s=1e-9)
    assert (trusted, why in reason) == (verdict, True), reason


@pytest.mark.parametrize(("queued_s", "verdict"), [(0, "no"), (0.006, "unknown")])
def test_a_host_that_waited_for_a_cpu_does_not_blame_the_driver(queued_s, verdict):
    readings = [Reading([(0, 3_000_000)], 0.01, queued_s)] * 5
    assert judge(readings, overhead_s=15e-6, tick_s=1e-9)[0] == verdict
