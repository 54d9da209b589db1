"""Says whether a stuck run is proven stuck: nothing could wake it or move it on."""

from collections.abc import Iterator

from msgspec.structs import replace

from ..model.evidence import Channel, Wait
from ..model.verdict import STUCK, Cause
from ..vendors.runtimes import inside
from .interval import ThreadChange
from .places import who
from .situation import Situation
from .spin import reads_clock


def weighed(situation: Situation, cause: Cause) -> Cause:
    """The cause with the confidence that it has earned, and with what might yet end the stall."""
    if cause.kind not in STUCK or cause.tid is None:
        return cause
    if deadline := next(_deadlines(situation, cause.tid), None):
        return replace(cause, confidence="likely", doubt=deadline, has_deadline=True)
    doubt = next(_doubts(situation, cause.tid), "")
    return replace(cause, confidence="likely" if doubt else "proven", doubt=doubt)


def _deadlines(situation: Situation, tid: int) -> Iterator[str]:
    """A wrapper with a time limit will end the stuck program, and perhaps go on to the next."""
    process = situation.changes[tid].process
    while parent := situation.graph.processes.get(process.ppid):
        process, lead = parent, situation.changes[parent.threads[0].tid]
        if situation.rhythms.keeps_waking(lead) or not lead.wait:
            continue  # What keeps ringing has had its chance.
        if process.has_timer or (lead.wait.timed and not situation.rhythms.loops(lead, lead.wait.timeout_s)):
            yield f"{who(situation, lead.thread.tid)} has a deadline of its own"


def _doubts(situation: Situation, culprit: int) -> Iterator[str]:
    look = situation.look
    if look.snapshot.relayed[1] > situation.interval.before.relayed[0]:
        yield "it still prints"
    device_is_still = bool(look.fault or (look.devices and all(d.state == "idle" for d in look.devices)))
    for tid in sorted(situation.changes, key=lambda tid: tid != culprit):
        change = situation.changes[tid]
        if change.process.has_timer:
            yield f"{change.process.name} may have set an alarm"
        in_driver = inside(situation.frames(tid), "gpu") or (
            change.wait and any(channel.kind == "device" for channel in change.wait.channels)
        )
        # A driver reads the clock and polls as it waits, but only its device can end that wait.
        if not (device_is_still and in_driver) and (doubt := _doubt(situation, change)):
            yield f"{who(situation, tid)} {doubt}"


def _doubt(situation: Situation, change: ThreadChange) -> str | None:
    thread, wait = change.thread, change.wait
    if thread.state in "Tt":
        return "may be continued"
    if thread.tid in situation.readings:
        return _spin_doubt(situation, change)
    if not wait or wait.kind == "other":
        return "waits for something that cannot be seen"
    if wait.timed:
        return "is in a timed wait"
    if change.wakes or change.new:
        return "is still being woken"
    if thread.state == "D" and wait.kind != "child":
        return "waits for a disk or a driver"
    return "waits for something outside the run" if _reaches_out(situation, change, wait) else None


def _spin_doubt(situation: Situation, change: ThreadChange) -> str | None:
    look, tid = situation.look, change.thread.tid
    samples = [sample for burst in look.bursts if burst.tid == tid for sample in burst.samples]
    if any(map(reads_clock, samples)):
        return "reads a clock"
    if any(sample.syscall not in (None, "sched_yield") for sample in samples):
        return "polls"
    memory = next((watch for watch in look.memory if watch.pid == change.process.pid), None)
    still = memory and memory.complete and not (memory.racing or memory.creeping)
    if not (situation.readings[tid].exact and still):
        return "does not repeat its state exactly"
    return "may be waiting for another machine" if change.process.remote_peers else None


def _reaches_out(situation: Situation, change: ThreadChange, wait: Wait) -> bool:
    def leaves(channel: Channel) -> bool:
        outsiders = set(channel.peers) - situation.graph.processes.keys()
        open_to_all = channel.kind in ("listener", "terminal", "device") or channel.is_stdin
        return bool(open_to_all or channel.remote or outsiders)

    if wait.kind in ("signal", "child"):
        return not situation.graph.edges[change.thread.tid]
    shared = wait.shared and wait.kind != "join"
    return wait.kind == "fifo" or shared or any(map(leaves, wait.channels))
