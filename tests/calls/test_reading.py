"""What is made of a ring, without a process."""

import random

import msgspec
import pytest
from msgspec.structs import replace

from stallscope.diagnosis.calls import summary, words
from stallscope.diagnosis.calls.ranks import first_difference
from stallscope.diagnosis.calls.timing import partly_timed
from stallscope.experiments.compare.gate import compare_runs
from stallscope.model.calls import Build, Call, Calls, CommandQueue, KernelUse, Ring
from stallscope.model.run import RunResult
from stallscope.model.sweeps import SweepTrial
from stallscope.probes.rings import layout
from stallscope.report.formats import html, markdown, perfetto
from stallscope.text.calls import short_name


def launch(order, kernel="k", **more):
    fields = {
        "serial": order,
        "number": order,
        "start_s": order / 100,
        "queue": 1,
        "global_size": (64,),
    } | more
    return Call(
        pid=1, tid=1, name="clEnqueueNDRangeKernel", kind="launch", order=order, kernel=kernel, **fields
    )


def wait(order, **more):
    return Call(
        pid=1, tid=1, name="clFinish", kind="wait", order=order, **{"start_s": 1.0, "queue": 1} | more
    )


def account(calls, done, at_s=300.0, **more):
    count = len(calls)
    queue = CommandQueue(number=1, submitted=count, done=done, launches=count, launches_done=done, done_s=0.9)
    fields = {"fresh": True, "in_progress": (wait(count),), "queues": (queue,), "completed": done} | more
    return words.accounts(Ring(pid=1, at_s=at_s, calls=tuple(calls), **fields))[0]


def history(count, device_s=0.002, **last):
    return [*(launch(n, device_s=device_s) for n in range(1, count + 1)), launch(count + 1, **last)]


def test_a_launch_far_beyond_its_like_is_overdue():
    found = account(history(49, state="submitted"), done=49)
    assert found.holdup == "overdue"
    assert found.text.startswith(
        "Launch 50 of kernel k (global 64) has run for 4 min 59 s; the 49 before it took 2 ms"
    )


def test_times_of_launches_that_were_seen_to_end_late_are_given_as_bounds():
    calls = [*(launch(n, end_s=0.8 + n / 1e6, state="complete") for n in (1, 2)), launch(3, state="running")]
    text = account(calls, done=2, at_s=1.3).text
    assert "has run for at least 0.4 s; the 2 before it took at most" in text
    calls[:2] = (replace(call, end_s=call.start_s + 0.002) for call in calls[:2])
    assert "has run for 4 min 59 s; the 2 before it took 2 ms each" in account(calls, done=2).text


@pytest.mark.parametrize(
    "calls",
    [
        history(3, state="running"),
        history(49, state="running", global_size=(1 << 20,)),
        history(49, state="running", build=2),
        history(49, device_s=5, state="running"),
        [replace(call, device_s=40) if call.order == 9 else call for call in history(49, state="running")],
    ],
    ids=["a calibration", "another size", "another build", "long like", "one was long before"],
)
def test_other_long_launches_are_not(calls):
    assert account(calls, done=len(calls) - 1).holdup == "command"


def test_a_call_that_outlasts_its_work_is_the_drivers_fault_only_if_we_saw_all():
    assert account(history(4), done=5).holdup == "nothing"
    assert account(history(4), done=5, partial=True).holdup == "unknown"
    assert account(history(4), done=5, fresh=False).holdup == "unknown"
    assert account(history(4), done=5, at_s=1.2).holdup == "unknown"


def test_launches_without_events_narrow_to_a_range():
    calls = [launch(1), launch(2, "a"), launch(3, "b"), launch(4, "c", state="submitted"), launch(5)]
    found = account(calls, done=1)
    assert "4 launches are queued, starting with launch 2 of kernel a" in found.text
    assert "One of the first 3 has not been seen to complete" in found.text
    assert [one.state for one in summary.of_ring(found.ring).pending] == ["unknown"] * 3 + ["queued"]


def test_a_wait_is_followed_into_the_queue_that_holds_it_up():
    calls = (launch(1, "producer", queue=2, state="running"), launch(1, "consumer", serial=2, awaits=(1,)))
    queues = tuple(CommandQueue(number=n, submitted=1, launches=1) for n in (1, 2))
    assert account(calls, 0, queues=queues, in_progress=(wait(1),)).head.command.kernel == "producer"


def test_a_collective_is_named_as_one():
    kernel = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
    assert "of the NCCL collective AllReduce" in account([launch(1, kernel, state="running")], 0).text


def test_a_slow_build_is_named_with_its_options():
    options = "-DDEPTH=9 -I /env/site-packages/pyopencl/cl"
    build = Build(pid=1, number=1, name="clBuildProgram", options=options, start_s=1)
    call = Call(pid=1, tid=1, name=build.name, kind="build", start_s=1, build=1)
    assert account([], 0, in_progress=(call,), builds=(build,)).text == (
        'Build 1 has taken 4 min 59 s so far, with the options "-DDEPTH=9".'
    )
    (finding,) = words.findings(Calls(builds=(replace(build, end_s=60),)), "passed")
    assert "took 59 s" in finding.text and "-DDEPTH=9" in finding.text


def rank(*kernels, earlier=0):
    uses = (*(KernelUse(name, kernels.count(name)) for name in set(kernels)), KernelUse(kernels[0], earlier))
    return Calls(kernels=uses, recent=tuple(launch(n, name) for n, name in enumerate(kernels, 1)))


def test_ranks_differ_at_their_first_unlike_collective():
    reduce, gather = "ncclDevKernel_AllReduce_Sum_f32_RING_LL", "ncclDevKernel_AllGather_RING_LL"
    ranks = {"0": rank(reduce, "log", reduce), "1": rank(reduce, reduce), "2": rank(reduce, gather)}
    assert first_difference(ranks) == (
        "The ranks first differ at collective 2: ranks 0 and 1 launched AllReduce; rank 2 launched AllGather."
    )
    assert first_difference({"0": ranks["0"], "1": ranks["1"]}) is None
    behind = {"0": rank(reduce, reduce, earlier=999), "1": rank(reduce, reduce, earlier=998)}
    assert "collective 1,001" in first_difference(behind) and "rank 1 never launched it" in first_difference(
        behind
    )


def timed(*launches):
    calls = [
        launch(n, name, device_s=us / 1e6, time_read=read) for n, (name, us, read) in enumerate(launches, 1)
    ]
    return [*calls, wait(len(calls))]


REDUCTION = timed(("partial", 100, False), ("combine", 27.7, False), ("last", 14.303, True))


@pytest.mark.parametrize(
    "line", ["Runtime = 14303 ns", "took 14.3us", "0.0143 ms", "time,1.4303e-05", "14 µs"]
)
def test_the_time_of_one_kernel_printed_as_the_whole_is_a_finding(line):
    (finding,) = partly_timed(REDUCTION, f"n = 10485760\n{line}\n")
    assert "it timed 1 of 3 kernels: 14.3 µs of 142 µs" in finding.text


@pytest.mark.parametrize(
    ("calls", "line"),
    [
        (REDUCTION, "Runtime = 142003 ns, on 14 cores"),
        (REDUCTION, "kernel last: 14303 ns"),
        (timed(("clear", 2, False), ("main", 14.303, True)), "14303 ns"),
        (timed(("main", 90, False), ("main", 15, False), ("main", 14.303, True)), "14303 ns"),
        (
            [launch(1, "fill", device_s=1), wait(1), launch(2, device_s=14303e-9, time_read=True), wait(2)],
            "14303 ns",
        ),
    ],
    ids=["another number", "named", "small change", "warm-up", "waited before"],
)
def test_timing_one_kernel_rightly_is_none(calls, line):
    assert partly_timed(calls, line) == []


def test_compare_names_the_kernel_that_added_most_time_and_fails_no_gate_for_it():
    def side(**means_s):
        uses = [
            [KernelUse(k, 9, 9, s * drift, "device") for k, s in means_s.items()] for drift in (1, 1.01, 0.99)
        ]
        return [
            SweepTrial(params={}, outcome="passed", folder="", duration_s=1, kernels=tuple(u)) for u in uses
        ]

    result = compare_runs({"old": side(a=1e-6, b=1e-3, c=1), "new": side(a=9e-6, b=2e-3, c=1)})
    assert result.summary.endswith("Kernel b got slower, from 1 ms to 2 ms a launch (2×), as did 1 more.")
    assert [change.verdict for change in result.kernels] == ["worse", "worse", "same"] and not result.trouble
    assert "The time of one launch" in markdown.render(result) and 'id="kernels"' in html.render(result)


def test_a_cpp_name_keeps_what_tells_it_apart():
    assert (
        short_name("void ns::(anonymous namespace)::scale<float>(float*, void (*)(int))")
        == "ns::scale<float>"
    )
    assert (
        short_name(f"void at::loop<4, at::Add<{'Deep<int>, ' * 9}float> >(int)") == "at::loop<4, at::Add<…> >"
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_ring_never_breaks_what_reads_it(recording, build_for_gpu, seed):
    recording.run("on", [build_for_gpu(), "busy"])
    data, draw = bytearray(recording.file.read(0)), random.Random(seed)
    for _ in range(20 * 10**seed):
        data[8 + int(draw.triangular(0, 800_000, 0))] = draw.choice((0, 1, 255, draw.randrange(256)))
    ring = replace(
        layout.decode(bytes(data), bytes(data), layout.Moment(9.0, 2**50), 200), exited=False, fresh=True
    )
    assert all(one.text.isprintable() for one in words.accounts(ring))
    calls = msgspec.json.decode(msgspec.json.encode(summary.summarise([ring], 200)), type=Calls)
    run = RunResult(outcome="crashed", duration_s=9, calls=calls)
    assert all(form.render(run) for form in (html, markdown, perfetto))
