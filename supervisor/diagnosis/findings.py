"""Facts beside the cause: a straggler, a hang at exit, a starved or swapping machine."""

from ..model.verdict import STUCK, Finding
from ..text.units import counted, format_bytes
from ..vendors.matching import match
from ..vendors.runtimes import inside, kernel_name
from .diagnoser import Assessment
from .interval import Interval
from .witnesses.sampling import shape

_EXITING = r"(__GI_)?(exit|__run_exit_handlers|_dl_fini|__cxa_finalize|Py_Finalize(Ex)?|_shutdown)$"
_EXITING += r"|jni_DestroyJavaVM$"
_SWAP_PER_S = 1 << 20


def of_look(assessment: Assessment) -> list[Finding]:
    interval = assessment.situation.interval
    found = [_straggler(assessment), _exit_hang(assessment), _swapping(interval)]
    if (share := starved_share(assessment)) > 0.5 and assessment.cause.kind not in STUCK:
        text = f"It got {1 - share:.0%} of the CPU time that it asked for, so its timings mean little."
        found.append(Finding("starved", text))
    return [finding for finding in found if finding]


def starved_share(assessment: Assessment) -> float:
    """Threads that queue behind each other are not starved, so no more is wanted than the CPUs can give."""
    interval, said = assessment.situation.interval, assessment.graph.said
    # A thread that only spins or yields loses nothing by waiting for a CPU.
    cpu = {tid: one.state for (about, tid), one in said.items() if about == "cpu"}
    bursts = assessment.situation.look.bursts
    waiting = {burst.tid for burst in bursts if shape(interval.changes[burst.tid], burst) == "waiting"}
    idle = {tid for tid, state in cpu.items() if state == "still" or (state == "blind" and tid in waiting)}
    wanting = [change for tid, change in interval.changes.items() if tid not in idle]
    got_s, queued_s = sum(change.cpu_s for change in wanting), sum(change.queued_s for change in wanting)
    wanted_s = min(got_s + queued_s, interval.after.cpus * interval.length_s)
    return max(1 - got_s / wanted_s, 0) if wanted_s > interval.length_s / 2 else 0.0


def _straggler(assessment: Assessment) -> Finding | None:
    situation, tid = assessment.situation, assessment.cause.tid
    busy = {one.tid: one.state for one in assessment.graph.heard if one.about == "cpu" and one.tid}
    workers = [worker for worker, state in busy.items() if state != "still"]
    if assessment.cause.kind != "computing" or tid is None or workers != [tid]:
        return None
    process = situation.changes[tid].process
    ranks = [other for other in busy if other != tid and inside(situation.frames(other), "mpi")]
    # A main thread that works beside idle service threads is the ordinary case.
    in_pool = (
        tid != process.pid or inside(situation.frames(tid), "openmp") or kernel_name(situation.frames(tid))
    )
    if ranks:
        others = counted(len(ranks), "other rank")
    elif in_pool and len(process.threads) > 2:
        others = counted(len(process.threads) - 1, "other thread")
    else:
        return None
    return Finding(
        "straggler", f"Only {situation.who(tid)} works,{situation.where(tid)}, beside {others} waiting."
    )


def _exit_hang(assessment: Assessment) -> Finding | None:
    situation, cause = assessment.situation, assessment.cause
    if cause.kind not in STUCK or cause.tid is None:
        return None
    for tid in (*(link.tid for link in cause.chain), cause.pid or 0, cause.tid):
        frames = (frame for stack in situation.stacks.get(tid, ()) for frame in stack.frames)
        if any(match(_EXITING, frame.function or "") for frame in frames):
            who, where = situation.who(cause.tid), situation.where(tid)
            if tid == cause.tid:
                text = f"The program had finished: {who} is stuck{where} on its way out. The"
            else:  # A main thread may leave all the work to others, and return at once.
                text = f"The program's exit waits{where * situation.place(tid).own} for {who}."
                text += " If that has no work left, the"
            return Finding("exit-hang", f"{text} results that it printed may be good.")
    return None


def _swapping(interval: Interval) -> Finding | None:
    rate = (interval.after.swapped_in_bytes - interval.before.swapped_in_bytes) / interval.length_s
    if rate < _SWAP_PER_S:
        return None
    return Finding("swapping", f"The machine reads {format_bytes(rate)}/s from swap: timings mean little.")
