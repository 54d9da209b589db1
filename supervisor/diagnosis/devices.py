"""What a GPU's state means for a host that waits. A healthy wait and a hung one look the same on the CPU."""

from msgspec.structs import replace

from ..model.verdict import Cause
from ..vendors.runtimes import inside
from .explain import NEXT_STEPS, SETTLE
from .places import where, who
from .situation import Situation

_MAY_AWAIT_DEVICE = ("spinning", "polling", "deadlock", "device-wait", "io-wait")


def device_at_work(situation: Situation) -> Cause | None:
    busy = [device for device in situation.look.devices if device.state == "busy-for-us"]
    if not busy or situation.look.fault:
        return None
    in_runtime = (tid for tid in situation.changes if inside(situation.frames(tid), "gpu"))
    tid = min(in_runtime, key=lambda tid: (tid not in situation.readings, tid), default=None)
    host = f", while {who(situation, tid)} waits{where(situation, tid)}" if tid else ""
    return Cause(
        kind="device-busy",
        confidence="proven",
        summary=f"The GPU ({busy[0].name or busy[0].id}) is working for this program{host}.",
        evidence=tuple(device.why for device in busy),
        next_step=SETTLE,
        pid=situation.changes[tid].process.pid if tid else None,
        tid=tid,
    )


def in_view_of_devices(situation: Situation, cause: Cause) -> Cause:
    """A host that may be waiting for a GPU is stuck only if that is proven idle, or has faulted."""
    if cause.kind not in _MAY_AWAIT_DEVICE or cause.cycle or cause.tid is None:
        return cause
    devices, fault = situation.look.devices, situation.look.fault
    waiters = [cause.tid, *(link.tid for link in cause.chain), *situation.readings]
    runtime = next(filter(None, (inside(situation.frames(tid), "gpu") for tid in waiters)), None)
    if not (devices or runtime or fault):
        return cause
    subject = f"{who(situation, cause.tid)} waits{where(situation, cause.tid)}"
    if fault:
        facts: tuple[str, ...] = (f"The kernel logged a GPU fault against this program: {fault.text}",)
        cause = replace(cause, next_step=f"{fault.explanation} {NEXT_STEPS['device-wait']}".strip())
    elif devices and all(device.state == "idle" for device in devices):
        facts = tuple(device.why for device in devices)
    else:
        shared = any(device.state == "busy" for device in devices)
        why = "is busy, perhaps for this program" if shared else "cannot be observed from here"
        return replace(
            cause,
            kind="unknown",
            confidence="likely",
            summary=f"Cannot tell: {subject}, and the GPU {why}.",
            evidence=(*(device.why for device in devices), *cause.evidence),
            next_step=SETTLE,
        )
    if cause.kind == "deadlock" and runtime:
        state = "that has faulted" if fault else "that is idle"
        cause = replace(
            cause, kind="device-wait", summary=f"Asleep in the driver: {subject} for a GPU {state}."
        )
    return replace(cause, evidence=(*facts, *cause.evidence))
