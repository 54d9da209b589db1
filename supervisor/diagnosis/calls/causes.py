"""Puts a verdict in the API's terms: the call, and the launch that it waits for."""

import re

from msgspec.structs import replace

from ...model.verdict import STUCK, Cause
from ..situation import Situation
from ..witnesses.calls import caller_of, completing
from .ranks import first_difference
from .summary import of_ring
from .words import Account, accounts

_BRIEF_S = 0.2  # a call that is younger is one of many, as in a loop that polls


def in_api_terms(cause: Cause, situation: Situation, concerned: bool) -> Cause:
    """`concerned`: the cause lies in a driver or a device."""
    rings = situation.look.rings
    if completing(situation):
        return cause
    found = [one for ring in rings for one in accounts(ring) if _lasting(one)]
    account = min(
        found,
        key=lambda one: (caller_of(situation, one) != cause.tid, one.ring.pid != cause.pid, not one.head),
        default=None,
    )
    if account:
        own = cause.tid is not None and caller_of(situation, account) == cause.tid
        cause = _told(cause, situation, account, own or (concerned and cause.pid in (None, account.ring.pid)))
    ranks = {
        str(m.number): of_ring(r) for r in rings if (m := situation.members.get(r.pid)) and m.title == "rank"
    }
    difference = first_difference(ranks)
    return replace(cause, evidence=(difference, *cause.evidence)) if difference else cause


def _lasting(account: Account) -> bool:
    return bool(account.head or (account.call and account.ring.at_s - account.call.start_s > _BRIEF_S))


def _told(cause: Cause, situation: Situation, account: Account, central: bool) -> Cause:
    caller, call = caller_of(situation, account), account.call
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
