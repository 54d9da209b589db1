"""What a GPU's state means for a host that waits. A healthy wait and a hung one look the same on the CPU."""

import re
from collections.abc import Iterator, Sequence

from ...model.evidence import Look, Process
from ...model.machine import Device, KernelMessage
from ...vendors.runtimes import inside
from ..situation import Situation
from .testimony import Testimony

_NO_PROOF = "a kernel that waits for ever keeps a GPU just as busy"
_ADDRESS = r"[\da-f]{4}:[\da-f]{2}:"


class DeviceWitness:
    def hear(self, situation: Situation) -> Iterator[Testimony]:
        look = situation.look
        faulted = {process.pid for process in _faulted(look)}
        in_driver = [tid for tid in situation.changes if _in_driver(situation, tid)]
        waiters = [tid for tid in in_driver if not situation.serves(tid)]
        # Where the driver gave up on our only work, the load that is left is that work's.
        sure = look.fault if look.fault and look.fault.ours == "proven" and faulted else None
        lost = [one for one in look.devices if sure and _is_on(sure, one) and faulted.issuperset(one.pids)]
        others = [device for device in look.devices if device not in lost]
        if busy := [device for device in others if device.state == "busy-for-us"]:
            yield _at_work(situation, busy, waiters)
            return
        unsettled = [device for device in others if device.state != "idle"]
        idle = bool(look.devices) and all(device.state == "idle" for device in look.devices)
        evidence = tuple(device.why for device in look.devices)
        if unsettled:  # A guess must not settle it for a process that is not even seen to wait for a GPU.
            faulted &= {situation.changes[tid].process.pid for tid in in_driver}
        if look.fault and faulted:
            yield from _after_fault(situation, look.fault, faulted, in_driver, unsettled, idle)
        if idle:
            yield Testimony(state="still", about="device", evidence=evidence)
            yield from (_waits(situation, tid, "is idle") for tid in in_driver)
        elif look.devices or any(inside(situation.frames(tid), "gpu") for tid in waiters):
            shared = any(device.state == "busy" for device in look.devices)
            why = "is busy, perhaps for this program" if shared else "cannot be observed from here"
            # Another process's fault says nothing of the work that these wait for.
            users = {situation.changes[tid].process.pid for tid in waiters}
            users.update(pid for device in look.devices for pid in device.pids)
            unseen: list[int | None] = [*sorted(users - faulted)] if faulted else [None]
            for pid in unseen:
                yield Testimony(
                    state="blind", about="device", pid=pid, evidence=evidence, doubt=f"the GPU {why}"
                )


def _faulted(look: Look) -> list[Process]:
    """The live processes that the kernel's fault names, if it is on a GPU that they may be using."""
    fault, processes = look.fault, look.snapshot.processes
    if not fault or (look.devices and not any(_is_on(fault, device) for device in look.devices)):
        return []
    if fault.by_name:
        return [process for process in processes if process.name[:15] == fault.process]
    return [p for p in processes if fault.pid in (p.pid, *(thread.tid for thread in p.threads))]


def _is_on(fault: KernelMessage, device: Device) -> bool:
    """Or may be: not every message or driver gives the address."""
    return fault.device in (None, device.id) or not re.match(_ADDRESS, device.id)


def _at_work(situation: Situation, busy: Sequence[Device], waiters: Sequence[int]) -> Testimony:
    host = min(waiters, key=lambda tid: not situation.changes[tid].busy, default=None)
    waits = f", while {situation.who(host)} waits{situation.where(host)}" if host else ""
    return Testimony(
        state="advanced",
        about="device",
        tid=host,
        kind="device-busy",
        summary=f"The GPU ({busy[0].name or busy[0].id}) is busy for this program{waits}.",
        evidence=(*(device.why for device in busy), f"That is no proof of progress: {_NO_PROOF}."),
        doubt=_NO_PROOF,
    )


def _after_fault(
    situation: Situation,
    fault: KernelMessage,
    faulted: set[int],
    in_driver: Sequence[int],
    unsettled: Sequence[Device],
    idle: bool,
) -> Iterator[Testimony]:
    doubt = "it may be waiting for other work on a GPU" * bool(unsettled)
    if fault.ours != "proven" and not idle:
        doubt = "the kernel's message may be about another process"
    evidence = (f"The kernel logged a GPU fault against this program: {fault.text}",)
    for pid in sorted(faulted):
        yield Testimony(
            state="still",
            about="device",
            pid=pid,
            evidence=evidence,
            next_step=fault.explanation,
            doubt=doubt,
        )
    for tid in in_driver:
        if situation.changes[tid].process.pid in faulted:
            yield _waits(situation, tid, "has faulted", doubt)


def _waits(situation: Situation, tid: int, state: str, doubt: str = "") -> Testimony:
    change, subject = situation.changes[tid], f"{situation.who(tid)} waits{situation.where(tid)}"
    return Testimony(
        state="still",
        about="device",
        pid=change.process.pid,
        tid=tid,
        kind="spinning" if change.busy else "device-wait",
        summary="" if change.busy else f"Asleep in the driver: {subject} for a GPU that {state}.",
        doubt=doubt,
    )


def _in_driver(situation: Situation, tid: int) -> bool:
    wait = situation.changes[tid].wait
    on_device = bool(wait and any(channel.kind == "device" for channel in wait.channels))
    return on_device or bool(inside(situation.frames(tid), "gpu"))
