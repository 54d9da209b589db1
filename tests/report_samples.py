"""Results of every kind, for reports. `text` goes wherever other people's text can reach a report."""

import itertools
import tempfile
from pathlib import Path

from msgspec.structs import replace
from nightly_samples import ten_nights

import stallscope
from stallscope.experiments.suite.verdict import Tried, judge, worded
from stallscope.model import comparisons, searches, sweeps
from stallscope.model.environment import Collected, Environment, Gpu, Library, ProcessVariables
from stallscope.model.machine import Device, KernelLog, KernelMessage
from stallscope.model.ranks import Rank, RanksResult, RankStack
from stallscope.model.run import (
    AttachResult,
    Chunk,
    Crash,
    Lane,
    Metric,
    Pause,
    Phase,
    Point,
    Profile,
    RunResult,
    Stall,
    ThreadRow,
)
from stallscope.model.stacks import Frame, Stack
from stallscope.model.suites import Case, KnownFault, SuiteResult
from stallscope.model.verdict import Cause, Finding, Gap, Link
from stallscope.record.faults.signature import signature

STARTED = "2026-03-01T14:05:09+00:00"
LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"
DRIVER = "/usr/lib/x86_64-linux-gnu/libze_intel_gpu.so.1.3"


def frames(*names, module=LIBC):
    return tuple(Frame(name, module, 0x1000 + 16 * len(name)) for name in names)


def environment(text=""):
    return Environment(
        host="gpu7.lab.example",
        user="ada",
        home="/home/ada",
        kernel="6.8.0-45-generic",
        distribution="Ubuntu 24.04" + text,
        cpu="Xeon Gold 6338",
        cpus=16,
        gpus=(Gpu(id="0000:03:00.0", pci_id="8086:4905", name="Iris Xe MAX" + text, driver="i915"),),
        variables={"ZE_AFFINITY_MASK": "0" + text},
        processes=(ProcessVariables("bench" + text, 4100, {"OMP_NUM_THREADS": "2" + text}),),
        libraries=(Library(path=DRIVER + text, layer="Level Zero", version="1.3", build_id="ab12"),),
        collected=(Collected(command=("clinfo", text), status=1, output="no platforms" + text),),
    )


def passed(text=""):
    return RunResult(
        name="bench" + text,
        started_at=STARTED,
        outcome="passed",
        summary="bench passed in 2 s." + text,
        exit_code=0,
        duration_s=2.0,
        reproduce="stallscope run -- /home/ada/bench" + text,
        command=("/home/ada/bench", text),
        cwd="/home/ada/work",
        output=(Chunk(0.5, "stdout", f"rate: 12.5{text}\n"),),
        output_bytes=11,
        metrics=(Metric("rate" + text, None, 12.5, "GB/s" + text),),
        timeline=(Point(1, 0.9, 2**24, 11), Point(2, 1.0, 2**25, 0)),
        environment=environment(text),
    )


def hung(text=""):
    main = frames("__libc_start_main", "_start")
    driver = tuple(Frame(None, DRIVER, offset, "ab12") for offset in (0x2A1F40, 0x1B0C22))
    app = (Frame("run_kernel" + text, "/home/ada/bench", 0x4410, None, "peak.cpp" + text, 212),)
    pool = frames("start_thread", "clone3")
    cause = Cause(
        "spinning",
        "likely",
        "The main thread spins in sched_yield under Level Zero, waiting for work that the driver gave up on.",
        (
            "It used a full core for 5 min with no output." + text,
            "All 20 samples fell in `sched_yield`.",
            "The kernel logged a fence expiry for this process 20 s into the stall.",
        ),
        "Find the count at which it starts: `stallscope triage bench`." + text,
        pid=4100,
        tid=4100,
    )
    stall = Stall(
        start_s=96,
        phase="compute" + text,
        cause=cause,
        usual_gap_s=8,
        stacks=(
            Stack(4100, tuple(range(4102, 4113)), frames("futex_wait", "pthread_cond_wait") + pool),
            Stack(4100, (4101,), frames("poll") + driver[:1] + pool, process="bench"),
            Stack(
                4100,
                (4100,),
                frames("sched_yield") + driver + app + main,
                process="bench" + text,
                role="culprit",
            ),
        ),
        threads=(
            ThreadRow(4100, 4100, "bench" + text, "R", "spinning", 1.0, "sched_yield()" + text),
            ThreadRow(4100, 4101, "events", "S", "polling", 0.001, "poll(5</dev/dri/renderD128>)", "do_poll"),
        ),
        lanes=(
            Lane(4100, tuple(range(4102, 4113)), "worker", ((106, "working"), (140, "waiting"))),
            Lane(4100, (4101,), "events", ((106, "polling"), (200, "blocked"), (260, "stopped"))),
            Lane(4100, (4100,), "bench" + text, ((106, "spinning"),)),
        ),
        profile=Profile(
            samples=40,
            user_s=80,
            kernel_s=220,
            libraries={"libc.so.6": 31, "libze_intel_gpu.so.1.3" + text: 9},
            functions={"sched_yield": 31, "wait" + text: 9},
            stacks=(
                (("main", "run_kernel", "wait" + text, "sched_yield"), 31),
                (("main", "run_kernel", "wait" + text), 9),
            ),
            syscalls={"sched_yield": 900},
            syscalls_per_s=13000,
        ),
        devices=(
            Device(
                id="0000:03:00.0", name="Iris Xe MAX", state="idle", why="No engine ran." + text, busy_share=0
            ),
        ),
        gaps=(
            Gap("Python frames" + text, "ptrace is not allowed" + text, "Run `stallscope doctor`." + text),
        ),
    )
    earlier = Stall(
        start_s=40, end_s=62, usual_gap_s=4, cause=Cause("compiling", "likely", "It compiles." + text)
    )
    message = KernelMessage(
        at_s=116,
        text="Fence expiration time out i915-0000:03:00.0:bench[4100]:1e!" + text,
        kind="i915-fence-expiry",
        explanation="The driver cancels a request after 20 s.",
        ours="proven",
    )
    return replace(
        passed(text),
        outcome="hung",
        summary=cause.summary + text,
        cause=cause,
        exit_code=-15,
        stopped_for="hung",
        duration_s=396,
        stalls=(earlier, stall),
        params={"iterations": 50, "flags": ["-O2", text]},
        findings=(Finding("kernel-fault", "The i915 driver cancelled a request of this program." + text),),
        phases=(Phase("bandwidth", 1, 70, 22), Phase("compute" + text, 70, None, 300)),
        metrics=(
            Metric("float" + text, "bandwidth", 56.2, "GB/s"),
            Metric("float2", "bandwidth", 58.9, "GB/s"),
        ),
        timeline=tuple(
            Point(s, 0.3 + 0.7 * (s > 70) + s % 7 / 50, 2**27 + min(s, 80) * 2**21, 0, 0.95 * (s < 116))
            for s in range(2, 397, 2)
        ),
        pauses=(Pause(107, 0.003, "sampling"), Pause(150, 0.003, "sampling"), Pause(30, 9, "suspended")),
        output=(
            *(Chunk(s, "stdout", f"float{s} : \x1b[1;32m{s + 50}.2\x1b[0m GB/s\n") for s in range(4, 41, 4)),
            Chunk(62, "stderr", f"\x1b[38;5;208mwarning\x1b[0m: \x1b[41mslow\x1b[m build{text}\n"),
            Chunk(96, "stdout", "Single Precision Compute (GFLOPS)\n"),
        ),
        output_bytes=400,
        kernel_log=KernelLog("/dev/kmsg", None, (message,)),
        attachments=("core" + text,),
    )


def deadlocked(text=""):
    cycle = (Link(70, 71, "reader" + text, "mutex 0x55d0c0" + text), Link(70, 72, "writer", "mutex 0x55d100"))
    chain = (Link(70, 70, "bench", "thread 71"), cycle[0])
    cause = Cause(
        "deadlock", "proven", "Two threads each hold the lock that the other wants.", cycle=cycle, chain=chain
    )
    return AttachResult(
        outcome="running", cause=cause, duration_s=10, stalls=(Stall(start_s=0, cause=cause),)
    )


def crashed(text=""):
    stack = Stack(70, (70,), frames("memcpy", "upload" + text, "main"), partial=True)
    return replace(
        passed(text),
        outcome="crashed",
        summary="bench crashed with SIGSEGV.",
        crash=Crash(11, "SIGSEGV", (stack,), 0),
        kernel_log=KernelLog(None, "/dev/kmsg: permission denied"),
    )


def day_long():
    """24 hours, 2,000 stalls and 1,000 threads with long names and stacks that all differ."""
    run = hung()
    last = run.stalls[-1]
    name = "std::vector<std::pair<int, float>>::" * 12
    tids = range(5000, 6000)
    last = replace(
        last,
        start_s=86_000,
        stacks=last.stacks
        + tuple(Stack(4100, (t,), frames(*(f"{name}{t * d}" for d in range(40)))) for t in tids),
        threads=tuple(ThreadRow(4100, t, "worker", "S", "waiting", 0, "futex()") for t in tids),
        lanes=tuple(
            Lane(
                4100,
                (t,),
                "worker",
                tuple((86_000 + s, ("polling", "waiting")[s % 2]) for s in range(0, 400, 5)),
            )
            for t in tids
        ),
    )
    colours = "".join(f"\x1b[3{n % 7}m<{n}" for n in range(8))
    return replace(
        run,
        duration_s=86_400,
        stalls=(*(replace(run.stalls[-1], start_s=s, end_s=s + 20) for s in range(0, 86_000, 43)), last),
        phases=tuple(Phase(f"step {s}", s, s + 10) for s in range(0, 86_400, 10)),
        metrics=tuple(Metric("rate", f"step {s}", s / 7) for s in range(0, 86_400, 10)),
        timeline=tuple(Point(s, s % 5, 2**30 + s, 9, s % 3 / 2) for s in range(0, 86_400, 4)),
        pauses=tuple(Pause(s, 0.003, "sampling") for s in range(0, 86_400, 10)),
        output=(
            Chunk(0, "stdout", "the first line\n"),
            *(Chunk(s, "stdout", f"step {s} {colours}\n") for s in range(1, 86_000, 4)),
            Chunk(86_000, "stdout", "the last line\n", skipped_bytes=2**30),
        ),
        kernel_log=replace(run.kernel_log, messages=run.kernel_log.messages * 2000),
    )


def _trials(text, param, values, fails, first=1):
    return tuple(
        searches.Trial(
            number=number,
            folder=f"trials/{number}{text}",
            params={param: value},
            outcome="hung" if fails(value) else "passed",
            judgement="reproduced" if fails(value) else "passed",
            setting=f"{param}={value}{text}",
            signature=_signature(text) if fails(value) else None,
            duration_s=40 if fails(value) else 0.2 + 0.002 * (value if isinstance(value, int) else 1),
        )
        for number, value in enumerate(values, first)
    )


def _signature(text):
    return searches.Signature(outcome="hung", text="spinning in Level Zero" + text)


def _search(text):
    return {
        "name": "bench" + text,
        "started_at": STARTED,
        "reproduce": "stallscope triage bench" + text,
        "reproducer": "/home/ada/bench -i 3001" + text,
        "duration_s": 310,
        "notes": ("The phase moved as the count shrank." + text,),
        "environment": environment(text),
    }


def bisect(text=""):
    counts = (1, 4, 16, 64, 256, 1024, 4096, 2048, 3072, 2560, 3000, 3001, 3001)
    return searches.BisectResult(
        **_search(text),
        summary="bench hangs from iterations=3001 up. Below that it passes." + text,
        param="iterations",
        trials=_trials(text, "iterations", counts, lambda n: n > 3000),
        answer="threshold",
        last_good=3000,
        first_bad=3001,
        confidence=0.998,
        failure_rate=searches.Rate(4, 4, 1, 0.4, 1),
        fits=(searches.Fit("", 0.2, 0.002),),
    )


def reduce(text=""):
    flags = ("-cl-mad-enable", "-DNATIVE" + text, "-DSIMPLE")
    sets = [list(used) for size in range(4) for used in itertools.combinations(flags, size)]
    return searches.ReduceResult(
        **_search(text),
        summary="Two flags together hang it." + text,
        param="flags",
        trials=_trials(text, "flags", sets, lambda used: used == list(flags[:2]), 20),
        items=flags,
        minimal=flags[:2],
        cure=flags[2:],
        exhaustive=True,
    )


def order(text=""):
    return searches.OrderResult(
        **_search(text),
        summary="Svd.Double fails after Svd.Float." + text,
        ending="budget",
        answer="polluted",
        victim="Svd.Double" + text,
        culprits=("Svd.Float" + text,),
        passing_command="./tests --gtest_shuffle --gtest_random_seed=3" + text,
    )


def repeat(text=""):
    return searches.RepeatResult(
        **_search(text),
        summary="2 of 20 runs hung." + text,
        outcome="hung",
        trials=_trials(text, "seed", range(20), lambda seed: seed in (4, 13)),
        runs=20,
        hangs=2,
        hang_rate=0.1,
        hang_rate_interval=(0.012, 0.317),
        faults=(
            searches.FaultGroup(_signature(text), searches.Rate(2, 20, 0.1, 0.012, 0.317), (5, 14), text),
        ),
    )


def triage(text=""):
    return searches.TriageResult(
        **_search(text),
        summary="bench hangs from iterations=3001 up, spinning under Level Zero." + text,
        verdict="hung",
        example=hung(text),
        scale="iterations",
        trials=bisect(text).trials + reduce(text).trials,
        steps=(
            searches.Step("climb", "It passed up to 1,024 and hung at 4,096." + text),
            searches.Step(
                "debug", "Ran it again with ZE_DEBUG=1.", output="zeCommandQueueSynchronize" + text
            ),
        ),
        bisect=bisect(text),
        reduce=reduce(text),
        order=order(text),
    )


def extract(text=""):
    return searches.ExtractResult(
        **_search(text),
        summary="Reproduced: launch 3 of kernel blur hangs by itself, in a stand-alone C program." + text,
        answer="reproduced",
        reproduced=True,
        replayed_by="c",
        signature=_signature(text),
        kernel="blur" + text,
        launch=3,
        device="Arc A770" + text,
        work="global 64, local 64",
        options=("-DRADIUS=3" + text,),
        zeroed=("weights" + text,),
        steps=(searches.Step("shrink", "The fault stays with 1 of 5 build options." + text),),
        elsewhere=(searches.Elsewhere("device", "PoCL", "finished", "On PoCL it finishes." + text, ""),),
        reproducer_folder="reproducer",
        reproducer_bytes=9000,
    )


def sweep(text="", benches=3):
    axes = {
        "bench": tuple(f"cube{n}{text}" for n in range(benches)),
        "driver": ("1.7", "2.0" + text),
        "opt": (0, 1, 2, 3, 4),
    }
    trials, cells = [], []
    for index, values in enumerate(itertools.product(*axes.values())):
        params = dict(zip(axes, values, strict=True))
        outcome = "hung" if values[1:] == ("1.7", 1) else "passed"
        speed = (1500 + 90.5 * params["opt"]) / (1 if params["driver"] == "1.7" else 10)
        spreads = tuple(
            sweeps.Spread(name=name, unit=unit, better=better, median=value, min=value, max=value, runs=1)
            for name, unit, better, value in (
                ("duration_s", "s", "lower", 3000 / speed),
                ("speed" + text, "photon/ms", "higher", speed),
            )
        )
        summary = hung(text).summary if outcome == "hung" else ""
        trials.append(
            sweeps.SweepTrial(params=params, outcome=outcome, folder=f"trials/{index}{text}", summary=summary)
        )
        cells.append(
            sweeps.Cell(
                params=params,
                outcome=outcome,
                counts={outcome: 1},
                trials=(index,),
                metrics=spreads * (outcome == "passed"),
            )
        )
    run = hung(text)
    fault = sweeps.SweepFault(
        signature="hung, spinning" + text,
        outcome="hung",
        summary=run.summary,
        cause=run.cause,
        frames=run.stalls[-1].stacks[-1].frames,
        reproduce=run.reproduce,
        trials=tuple(i for i, trial in enumerate(trials) if trial.outcome == "hung"),
        when="exactly when opt=1 and driver=1.7",
    )
    return sweeps.SweepResult(
        name="mcxcl" + text,
        summary="It hangs exactly when opt=1 and driver=1.7." + text,
        reproduce="stallscope sweep mcxcl --vary opt=0,1,2,3,4" + text,
        axes=axes,
        trials=tuple(trials),
        cells=tuple(cells[:-1]),
        faults=(fault,),
        examples=(run, crashed(text)),
        labels={"driver" + text: "24.35" + text},
        recipes={"mcxcl.yaml" + text: "command: [mcxcl]\n# " + text},
        environment=environment(text),
    )


def compare(text=""):
    def change(metric, verdict, ratio, spread, **more):
        ends = {"low": ratio / spread, "high": ratio * spread, "old": 1500, "new": 1500 * ratio}
        return comparisons.Change(
            metric=metric + text,
            ratio=ratio,
            verdict=verdict,
            unit="GB/s",
            old_runs=5,
            new_runs=5,
            old_values=(1480, 1510, 1500, 1525, 1490),
            new_values=tuple(ratio * value for value in (1470, 1500, 1530, 1510, 1490)),
            **ends,
            **more,
        )

    return comparisons.CompareResult(
        summary="Worse: float4 went from 1500 to 930 GB/s." + text,
        sides=(
            comparisons.Side(name="1.7" + text, host="gpu7", counts={"passed": 5}),
            comparisons.Side(name="2.0", folder="/home/ada/new", counts={"hung": 3, "passed": 5}),
        ),
        changes=(
            change("float", "same", 1.01, 1.02),
            change("float2", "unknown", 0.95, 1.2, more_runs=12),
            change("float4", "worse", 0.62, 1.05, params={"opt": "1" + text}),
            change("float8", "better", 1.3, 1.04),
            comparisons.Change(
                metric="half", ratio=None, verdict="unknown", note="not reported on the new side"
            ),
        ),
        rates=(
            comparisons.RateChange(
                fault="hang",
                verdict="unknown",
                old_faults=0,
                old_runs=5,
                new_faults=3,
                new_runs=8,
                p_value=0.23,
            ),
        ),
        differences=(comparisons.SideDifference("library libamdocl64.so" + text, "1.7" + text, None),),
    )


def ranks(text=""):
    main = frames("solve", "main", module="/home/ada/bench")
    barrier = Stack(
        9, (9,), frames("opal_progress", "MPI_Barrier", module="libmpi.so.40") + main, role="culprit"
    )
    stuck = Stack(9, (9,), frames("read", "load" + text) + main, role="culprit")
    return RanksResult(
        summary="Rank 5 on node1 is not where the rest are." + text,
        outcome="hung",
        ranks=tuple(
            Rank(
                rank=n,
                folder=f"rank-{n}-of-8",
                outcome="hung",
                host=f"node{n // 4}",
                summary="It hung." + text,
            )
            for n in range(8)
        ),
        stacks=(RankStack((5,), 1, stuck), RankStack((0, 1, 2, 3, 4, 6, 7), 7, barrier)),
        odd_ranks=(5,),
    )


def history(text=""):
    with tempfile.TemporaryDirectory() as name:
        top = Path(name, "nights")
        ten_nights(top, text, host="gpu7")
        (top / "torn").mkdir()
        (top / "torn/result.json").write_text("{")
        return stallscope.history(top, out=Path(name, "out"))


def suite(text=""):
    def case(name, run):
        run = replace(run, signature=signature(run))
        return Tried(Case(name=name + text, outcome=run.outcome), {f"trials/{name}": run})

    tried = [case("stuck", hung(text)), case("old", crashed(text))]
    tried += [Tried(Case(name=f"fine{n}{text}", outcome="passed", duration_s=n)) for n in range(50)]
    known = [KnownFault(case="old*", signature="*", note="Reported." + text, link="https://example.org/1")]
    return worded(judge(SuiteResult(name="nightly" + text, comparison=compare(text)), tried, known))


ALL = (
    suite,
    passed,
    hung,
    deadlocked,
    crashed,
    repeat,
    bisect,
    reduce,
    order,
    triage,
    extract,
    sweep,
    compare,
    ranks,
    history,
)
