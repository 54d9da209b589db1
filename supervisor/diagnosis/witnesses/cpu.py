"""Whether CPU time got anything done. In doubt, it did."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ...model.evidence import Burst
from ...model.verdict import CauseKind
from ...text.units import format_duration
from ...vendors.runtimes import inside, is_compiler
from ..interval import WORK_FLOOR, ThreadChange
from ..situation import Situation
from . import memory, samples
from .data import is_trickle, moved
from .sampling import any_works, moves_bulk, shape
from .testimony import Testimony

# The time of reaped children comes in ticks, and a running thread's is read a tick late.
_SLACK_S = 0.025


class CpuWitness:
    def __init__(self) -> None:
        self._lately: list[tuple[float, float]] = []  # (length, CPU) of the intervals since work was seen

    def hear(self, situation: Situation) -> Iterator[Testimony]:
        busy = [c for c in situation.changes.values() if c.busy and c.thread.state not in "Tt"]
        crowd = Counter(change.process.pid for change in busy)
        beside_work = any_works(situation.interval, situation.look.bursts)
        for change in sorted(busy, key=lambda change: -change.cpu_s):
            heard = _of_thread(situation, change, crowd, beside_work)
            self._lately = [] if heard.state == "advanced" else self._lately
            yield heard
        yield from self._small_amounts(situation)

    def _small_amounts(self, situation: Situation) -> Iterator[Testimony]:
        """They add up: brief children, a low duty cycle, many threads that each do little."""
        quiet = (c for tid, c in situation.changes.items() if not c.busy and not situation.ticks_over(tid))
        used_s = sum(change.net_cpu_s for change in quiet) + situation.interval.unseen_cpu_s
        self._lately = [*self._lately[-63:], (situation.interval.length_s, used_s)]
        length_s = cpu_s = 0.0
        for interval_s, used_s in reversed(self._lately):
            length_s, cpu_s = length_s + interval_s, cpu_s + used_s
            if cpu_s - _SLACK_S > WORK_FLOOR * length_s:
                self._lately = []
                used = f"It used {format_duration(cpu_s)} of CPU in the last {format_duration(length_s)}."
                yield Testimony(
                    state="advanced",
                    about="cpu",
                    kind="computing",
                    summary="It works in short bursts, or in short-lived children.",
                    evidence=(used,),
                    doubt="no thread was seen at it",
                )
                return


def _of_thread(
    situation: Situation, change: ThreadChange, crowd: Counter[int], beside_work: bool
) -> Testimony:
    """`crowd`: the busy threads of each process. `beside_work`: another thread is seen to work."""
    pid, tid, look = change.process.pid, change.thread.tid, situation.look
    burst = next((burst for burst in look.bursts if burst.tid == tid), None) or Burst(pid=pid, tid=tid)
    watch = next((watch for watch in look.memory if watch.pid == pid), None)
    count, states = len(burst.samples), {sample.state for sample in burst.samples}
    seen = shape(change, burst)
    if moves_bulk(situation.interval, change):
        return _works(situation, change, burst, "it may be moving data, so it was not stopped for samples")
    if seen == "advancing":
        return _works(situation, change, burst, f"{count} samples showed {len(states)} register states")
    if seen == "too-few" and (burst.samples or change.thread.wait) and situation.duty(tid) == "rendezvous":
        used = _uses(change, "it naps between its checks for its peers")
        return Testimony(state="still", about="cpu", pid=pid, tid=tid, evidence=used, doubt="it polls")
    if seen == "too-few" or not (watch or (seen == "waiting" and beside_work)):
        if seen != "waiting" and change.works_between_waits:
            return _works(situation, change, burst, "it runs in bursts between waits", "no sample shows that")
        why = "it may be spinning, but its memory could not be watched"
        why = why if seen != "too-few" else burst.refused or "it could not be sampled"
        return Testimony(state="blind", about="cpu", pid=pid, tid=tid, doubt=why)
    if seen == "repeating" and samples.interpreted(burst):
        seen = "wandering"
    # Threads that take turns at a spin lock, or ranks that play ping-pong, are mostly seen waiting.
    takes_turns = bool(crowd[pid] > 1 and watch and watch.busy_private) or (
        len(crowd) > 1 and any(other.busy_shared for other in look.memory)
    )
    if watch and (work := memory.shows_work(watch, seen, takes_turns)):
        return _works(situation, change, burst, work)
    earlier = {sample.state for one in situation.earlier.bursts if one.tid == tid for sample in one.samples}
    if seen == "repeating" and earlier and states.isdisjoint(earlier):
        return _works(situation, change, burst, "its registers have moved on since the last look")
    doubt = samples.leave_doubt(burst) or memory.leaves_doubt(watch) or ""
    why = samples.spin_evidence(burst, seen)
    return Testimony(state="still", about="cpu", pid=pid, tid=tid, evidence=_uses(change, why), doubt=doubt)


def _uses(change: ThreadChange, why: str) -> tuple[str]:
    return (f"It uses {min(change.share, 1):.0%} of a core, and {why}.",)


def _works(situation: Situation, change: ThreadChange, burst: Burst, why: str, doubt: str = "") -> Testimony:
    tid = change.thread.tid
    stacks = [sample.frames for sample in burst.samples] or [tuple(situation.frames(tid))]
    compilers: Sequence[str] = list(filter(None, (inside(frames, "compiler") for frames in stacks)))
    kind: CauseKind = "computing"
    # The stack of a thread that has since gone to sleep shows its wait, and of its work only the caller.
    at_it = burst.samples or not change.thread.wait or situation.place(tid).own
    doing = f"is computing{situation.where(tid) if at_it else ''}"
    if is_compiler(change.process.name) or len(compilers) > len(stacks) / 2:
        kind, doing = "compiling", "is compiling" + (f" in {compilers[0]}" if compilers else "")
    elif change.kernel_share > 0.5 and (data := moved(situation)) and not is_trickle(situation, data[0]):
        kind, doing = "transferring", f"is moving data{situation.where(tid)}: {data[1]}"
    elif not burst.samples:
        doubt = "it was not sampled"
    return Testimony(
        state="advanced",
        about="cpu",
        pid=change.process.pid,
        tid=tid,
        kind=kind,
        summary=f"{situation.subject(tid)} {doing}.",
        evidence=_uses(change, why),
        doubt=doubt,
    )
