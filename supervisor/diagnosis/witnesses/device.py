"""What a GPU's state means for a host that waits. A healthy wait and a hung one look the same on the CPU."""

from collections.abc import Iterator

from ...vendors.runtimes import inside
from ..situation import Situation
from .testimony import Testimony


class DeviceWitness:
    def hear(self, situation: Situation) -> Iterator[Testimony]:
        devices, fault = situation.look.devices, situation.look.fault
        in_driver = [tid for tid in situation.changes if _in_driver(situation, tid)]
        waiters = [tid for tid in in_driver if not situation.serves(tid)]
        host = min(waiters, key=lambda tid: not situation.changes[tid].busy, default=None)
        waits = f"{situation.who(host)} waits{situation.where(host)}" if host else ""
        evidence = tuple(device.why for device in devices)
        busy = [device for device in devices if device.state == "busy-for-us"]
        if busy and not fault:
            name = busy[0].name or busy[0].id
            yield Testimony(
                state="advanced",
                about="device",
                tid=host,
                kind="device-busy",
                summary=f"The GPU ({name}) is working for this program{f', while {waits}' * bool(host)}.",
                evidence=tuple(device.why for device in busy),
            )
        elif fault or (devices and all(device.state == "idle" for device in devices)):
            if fault:
                evidence = (f"The kernel logged a GPU fault against this program: {fault.text}",)
            state, advice = ("has faulted", fault.explanation) if fault else ("is idle", "")
            yield Testimony(state="still", about="device", evidence=evidence, next_step=advice)
            for tid in in_driver:
                asleep = not situation.changes[tid].busy
                subject = f"{situation.who(tid)} waits{situation.where(tid)}"
                yield Testimony(
                    state="still",
                    about="device",
                    pid=situation.changes[tid].process.pid,
                    tid=tid,
                    kind="device-wait" if asleep else "spinning",
                    summary=f"Asleep in the driver: {subject} for a GPU that {state}." * asleep,
                )
        elif devices or any(inside(situation.frames(tid), "gpu") for tid in waiters):
            shared = any(device.state == "busy" for device in devices)
            why = "is busy, perhaps for this program" if shared else "cannot be observed from here"
            yield Testimony(state="blind", about="device", evidence=evidence, doubt=f"the GPU {why}")


def _in_driver(situation: Situation, tid: int) -> bool:
    wait = situation.changes[tid].wait
    on_device = bool(wait and any(channel.kind == "device" for channel in wait.channels))
    return on_device or bool(inside(situation.frames(tid), "gpu"))
