"""Looks for work anywhere in the tree: CPU time outside spins, and data on the move."""

from ..model.verdict import Cause, CauseKind, Confidence
from ..text.units import format_duration
from ..vendors.runtimes import COMPILER_PROGRAMS, inside
from .explain import SETTLE, sentence
from .interval import WORK_FLOOR, ThreadChange
from .places import where, who
from .situation import Situation

# The time of reaped children comes in ticks, and a running thread's is read a tick late.
_SLACK_S = 0.025


class WorkMeter:
    """Small amounts add up: brief children, a low duty cycle, many threads that each do little."""

    def __init__(self) -> None:
        self._lately: list[tuple[float, float]] = []  # (length, CPU) of the intervals since work was seen

    def find(self, situation: Situation) -> Cause | None:
        changes, readings = situation.changes, situation.readings
        workers = [changes[tid] for tid, reading in readings.items() if reading.spins is False]
        quiet = sum(change.net_cpu_s for tid, change in changes.items() if tid not in readings)
        self._lately = [
            *self._lately[-63:],
            (situation.interval.length_s, quiet + situation.interval.unseen_cpu_s),
        ]
        moved = situation.interval.moved()
        if workers:
            self._lately = []
            return _worker(situation, max(workers, key=lambda change: change.cpu_s), moved)
        if moved:
            return _cause("transferring", "proven", f"Data is moving: {moved}.", [])
        length_s = cpu_s = 0.0
        for interval_s, used_s in reversed(self._lately):
            length_s, cpu_s = length_s + interval_s, cpu_s + used_s
            if cpu_s - _SLACK_S > WORK_FLOOR * length_s:
                self._lately = []
                used = f"It used {format_duration(cpu_s)} of CPU in the last {format_duration(length_s)}."
                return _cause(
                    "computing", "likely", "It works in short bursts, or in short-lived children.", [used]
                )
        return None


def _cause(
    kind: CauseKind, confidence: Confidence, summary: str, evidence: list[str], by: ThreadChange | None = None
) -> Cause:
    pid, tid = (by.process.pid, by.thread.tid) if by else (None, None)
    return Cause(kind, confidence, summary, tuple(evidence), SETTLE, pid, tid)


def _worker(situation: Situation, change: ThreadChange, moved: str | None) -> Cause:
    tid = change.thread.tid
    subject, place = sentence(who(situation, tid)), where(situation, tid)
    evidence = [f"It uses {min(change.share, 1):.0%} of a core, and {situation.readings[tid].evidence}."]
    samples = [sample for burst in situation.look.bursts if burst.tid == tid for sample in burst.samples]
    compilers = list(filter(None, (inside(sample.frames, "compiler") for sample in samples)))
    if COMPILER_PROGRAMS.match(change.process.name) or len(compilers) > len(samples) / 2:
        place = f" in {compilers[0]}" if compilers else ""
        return _cause("compiling", "proven", f"{subject} is compiling{place}.", evidence, change)
    if moved and change.kernel_share > 0.5:
        return _cause(
            "transferring", "proven", f"{subject} is moving data{place}: {moved}.", evidence, change
        )
    confidence: Confidence = "proven" if samples and not situation.readings[tid].inferred else "likely"
    return _cause("computing", confidence, f"{subject} is computing{place}.", evidence, change)
