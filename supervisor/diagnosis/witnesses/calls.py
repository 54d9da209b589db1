"""What the recorded API calls say of a stall. It needs no vendor's counters and no kernel log."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from ...model.calls import Ring
from ...model.verdict import STUCK, Cause
from ...text.calls import RERUN_WITH_CALLS, short_name
from ...text.units import counted, format_duration
from ...vendors.runtimes import Role, inside
from ..calls.heads import heads
from ..calls.ranks import first_difference
from ..calls.summary import of_ring
from ..calls.words import Account, accounts
from ..situation import Situation
from .testimony import Testimony

_DEVICE_CAUSES = ("device-busy", "device-wait")
_BRIEF_S = 0.2  # a call that is younger is one of many, as in a loop that polls


class CallsWitness:
    def hear(self, situation: Situation) -> Iterator[Testimony]:
        if moving := _moving(situation):
            yield _advanced(situation, moving)
            return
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


def _moving(situation: Situation) -> list[tuple[Ring, int]]:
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
    ring, caller = account.ring, _caller(situation, account)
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
    if not any(_inside(situation, tid, "compiler") for tid in busy):
        yield testimony
        yield from (replace(testimony, tid=tid) for tid in busy if _inside(situation, tid, "cpu-device"))


def _inside(situation: Situation, tid: int, *roles: Role) -> bool:
    return any(inside(situation.frames(tid), role) for role in roles)


def _caller(situation: Situation, account: Account) -> int | None:
    process = situation.processes.get(account.ring.pid)
    threads = process.threads if process and account.call else ()
    return next(
        (thread.tid for thread in threads if account.call and thread.inner_tid == account.call.tid), None
    )


def with_calls(cause: Cause, situation: Situation) -> Cause:
    """The same verdict, in the API's terms: the call, and the launch that it waits for."""
    rings = situation.look.rings
    in_driver = cause.tid is not None and _inside(
        situation, cause.tid, "gpu", "cpu-device", "loader", "compiler"
    )
    concerned = in_driver or cause.kind in _DEVICE_CAUSES
    if not any(cause.pid in (None, ring.pid) for ring in rings):
        unseen = concerned and cause.kind != "compiling" and situation.look.calls_mode == "auto"
        cause = replace(cause, next_step=f"{RERUN_WITH_CALLS} {cause.next_step}".strip()) if unseen else cause
    if not rings or _moving(situation):
        return cause
    found = [one for ring in rings for one in accounts(ring) if _lasting(one)]
    account = min(
        found,
        key=lambda one: (_caller(situation, one) != cause.tid, one.ring.pid != cause.pid, not one.head),
        default=None,
    )
    if account:
        own = cause.tid is not None and _caller(situation, account) == cause.tid
        cause = _told(cause, situation, account, own or (concerned and cause.pid in (None, account.ring.pid)))
    ranks = {
        str(m.number): of_ring(r) for r in rings if (m := situation.members.get(r.pid)) and m.title == "rank"
    }
    difference = first_difference(ranks)
    return replace(cause, evidence=(difference, *cause.evidence)) if difference else cause


def _lasting(account: Account) -> bool:
    return bool(account.head or (account.call and account.ring.at_s - account.call.start_s > _BRIEF_S))


def _told(cause: Cause, situation: Situation, account: Account, central: bool) -> Cause:
    caller, call = _caller(situation, account), account.call
    waits = f"{situation.subject(caller)} is in {call.name}." if caller and call else ""
    if not central:
        return replace(cause, evidence=(*cause.evidence, f"{waits} {account.text}".strip()))
    lead, evidence = cause.summary, (*account.evidence, *cause.evidence)
    if cause.kind in STUCK and account.holdup in ("gate", "nothing", "overdue") and not situation.look.fault:
        # What the CPU or the device seems to be doing is beside the point.
        place = situation.where(caller) if caller else ""
        named = caller and call and re.search(rf"\b{re.escape(call.name)}\b", place)
        also = f", in {call.name}" if call and place else f" in {call.name}" if call else ""
        lead = f"{situation.subject(caller)} waits{place}{'' if named else also}." if caller else ""
        cause = replace(cause, next_step=account.next_step)
    elif call and call.name not in lead:
        lead = f"{lead} {waits if caller != cause.tid else f'The call is {call.name}.'}"
    return replace(cause, summary=f"{lead.strip()} {account.text}".strip(), evidence=evidence)
