"""What the recorded API calls say of a stall. It needs no vendor's counters and no kernel log."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ...model.calls import Ring
from ...text.calls import short_name
from ...text.units import counted, format_duration
from ..situation import Situation
from .testimony import Testimony

if TYPE_CHECKING:
    from ..calls.words import Account


class CallsWitness:
    def hear(self, situation: Situation) -> Iterator[Testimony]:
        if not situation.look.rings:
            return
        if moving := completing(situation):
            yield _advanced(situation, moving)
            return
        from ..calls.heads import heads
        from ..calls.words import accounts

        found = [account for ring in situation.look.rings for account in accounts(ring)]
        overdue = {
            (one.ring.pid, one.head.queue.number) for one in found if one.head and one.holdup == "overdue"
        }
        # Whatever else may be running could yet set an event or free the device.
        for ring in situation.look.rings:
            for head in heads(ring):
                if head.state not in ("gated", "waiting") and (ring.pid, head.queue.number) not in overdue:
                    return
        for account in found:
            if account.holdup in ("gate", "nothing", "overdue"):
                yield from _still(situation, account)


def completing(situation: Situation) -> list[tuple[Ring, int]]:
    """The processes whose launches have completed since the last look, and how many."""
    # A process has a ring for each copy of the library in it.
    gained: Counter[int] = Counter()
    for sign, look in ((1, situation.look), (-1, situation.earlier)):
        for ring in look.rings:
            gained[ring.pid] += sign * ring.completed
    counts = ((ring, gained.pop(ring.pid, 0)) for ring in situation.look.rings)
    return [(ring, count) for ring, count in counts if count > 0]


def _advanced(situation: Situation, moving: list[tuple[Ring, int]]) -> Testimony:
    ring = max(moving, key=lambda pair: pair[1])[0]
    count = counted(sum(count for _, count in moving), "launch", "launches")
    kernel = next((call.kernel for call in reversed(ring.calls) if call.kernel), None)
    latest = f" The latest is of kernel {short_name(kernel)}." if kernel else ""
    length = format_duration(situation.interval.length_s)
    # As data, it gives way to a witness that has seen a thread or a device at work.
    return Testimony(
        state="advanced",
        about="data",
        pid=ring.pid,
        kind="device-busy",
        summary=f"Its launches keep completing: {count} in {length}.{latest}",
        evidence=(
            f"{ring.program} (pid {ring.pid}) has completed {counted(ring.completed, 'launch', 'launches')}.",
        ),
    )


def _still(situation: Situation, account: Account) -> Iterator[Testimony]:
    ring, caller = account.ring, caller_of(situation, account)
    doubts = {
        "gate": "it may have enqueued work that was not noted" * ring.partial,
        "nothing": "its driver may yet wake it",
        "overdue": "this launch may have more to do than the others",
    }
    testimony = Testimony(
        state="still",
        about="device",
        pid=ring.pid,
        tid=caller,
        kind="deadlock" if account.holdup == "gate" else "device-wait",
        doubt=doubts[account.holdup],
        overrules=account.holdup == "overdue",
    )
    if account.holdup != "overdue":
        yield from [testimony] if caller else []
        return
    # On a CPU device the launch is these threads, and it may first be compiled anew.
    busy = [
        tid for tid, change in situation.changes.items() if change.process.pid == ring.pid and change.busy
    ]
    if not any(situation.inside(tid, "compiler") for tid in busy):
        yield testimony
        yield from (replace(testimony, tid=tid) for tid in busy if situation.inside(tid, "cpu-device"))


def caller_of(situation: Situation, account: Account) -> int | None:
    process = situation.processes.get(account.ring.pid)
    threads = process.threads if process and account.call else ()
    return next(
        (thread.tid for thread in threads if account.call and thread.inner_tid == account.call.tid), None
    )
