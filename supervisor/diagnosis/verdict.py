"""Reads the cause of a stall off the witnesses and the wait graph."""

from msgspec.structs import replace

from ..model.verdict import STUCK, Cause
from ..text.calls import RERUN_WITH_CALLS
from .blame import company
from .blame.table import culprit
from .blame.words import NEXT_STEPS, SETTLE, explain
from .graph import WaitGraph
from .situation import Situation
from .witnesses.testimony import Testimony

_MAY_AWAIT_DEVICE = ("spinning", "polling", "deadlock", "device-wait", "io-wait")


def cause_of(graph: WaitGraph) -> Cause:
    return _in_view_of_calls(graph.situation, _plain_cause(graph))


def _plain_cause(graph: WaitGraph) -> Cause:
    advanced = [one for one in graph.heard if one.state == "advanced"]
    if advanced and not graph.trap:
        # A thread that is seen to work says more than a sum over the tree.
        return _working(
            graph, min(advanced, key=lambda one: (one.about != "device", one.tid is None, one.about == "cpu"))
        )
    if hope := next((tid for tid in graph.hopes if not graph.wraps(tid)), None):
        return _undecided(graph, hope)
    tid = culprit(graph).tid
    if graph.stances[tid].kind not in STUCK:
        return _undecided(graph, tid)
    cause = _in_view_of_devices(graph, explain(graph, tid))
    if cause.kind not in STUCK:
        return cause
    if graph.hopes:
        names = tuple(dict.fromkeys(graph.situation.changes[hope].process.name for hope in graph.hopes))
        doubt = f"{graph.situation.who(graph.hopes[0])} has a deadline"
        return replace(cause, doubt=doubt, has_deadline=True, deadlines=names)
    doubt = graph.doubt(tid)
    return replace(cause, confidence="likely" if doubt else "proven", doubt=doubt)


def _undecided(graph: WaitGraph, tid: int) -> Cause:
    cause, change = explain(graph, tid), graph.situation.changes[tid]
    once = change.wait and change.wait.timed and not graph.situation.rhythms.keeps_waking(change)
    certain = cause.kind == "sleeping" and tid in graph.awaited and once
    return replace(cause, confidence="proven") if certain else cause


def _working(graph: WaitGraph, work: Testimony) -> Cause:
    """A side logger may keep a run alive, so a thread that has waited all along is named beside the work."""
    assert work.kind
    situation, summary, tid = graph.situation, work.summary, work.tid
    if work.about != "device" and any(stance.kind in STUCK for stance in graph.stances.values()):
        suspect = culprit(graph)
        unmoved = suspect.kind in STUCK and not situation.rhythms.has_woken(situation.changes[suspect.tid])
        trickles = work.about == "data" and work.doubt and suspect.kind == "polling" and suspect.own
        if (unmoved or trickles) and (suspect.holds_up or suspect.member) and suspect.tid != tid:
            stuck = company.groups(graph, suspect.tid, left_out=graph.stances)[: 1 if tid else None]
            summary, tid = f"{summary.removesuffix('.')}{company.beside(graph, stuck)}.", tid or suspect.tid
    return Cause(
        kind=work.kind,
        confidence="likely" if work.doubt else "proven",
        summary=summary,
        evidence=work.evidence,
        next_step=work.next_step or SETTLE,
        pid=situation.changes[tid].process.pid if tid else work.pid,
        tid=tid,
    )


def _in_view_of_devices(graph: WaitGraph, cause: Cause) -> Cause:
    """A wait that names no other party may be a wait for a device."""
    if cause.kind not in _MAY_AWAIT_DEVICE or cause.cycle or cause.tid is None:
        return cause
    said = [one for one in graph.heard if one.about == "device"]
    if blind := next((one for one in said if one.state == "blind"), None):
        subject = f"{graph.situation.who(cause.tid)} waits{graph.situation.where(cause.tid)}"
        summary = blind.summary or f"Cannot tell: {subject}, and {blind.doubt}."
        evidence = (*blind.evidence, *cause.evidence)
        return replace(cause, kind="unknown", summary=summary, evidence=evidence, next_step=SETTLE)
    ours = [one for one in said if one.tid in (None, cause.tid) and one.pid in (None, cause.pid)]
    advice = next((one.next_step for one in ours if one.next_step), "")
    faulted = f" {NEXT_STEPS['device-wait']}" * bool(graph.situation.look.fault)
    return replace(
        cause,
        summary=next((one.summary for one in ours if one.summary), cause.summary),
        evidence=(*dict.fromkeys(fact for one in ours for fact in one.evidence), *cause.evidence),
        next_step=f"{advice}{faulted}".strip() or cause.next_step,
    )


def _in_view_of_calls(situation: Situation, cause: Cause) -> Cause:
    look = situation.look
    in_driver = cause.tid is not None and situation.inside(
        cause.tid, "gpu", "cpu-device", "loader", "compiler"
    )
    concerned = in_driver or cause.kind in ("device-busy", "device-wait")
    unrecorded = look.calls_mode == "auto" and not any(cause.pid in (None, ring.pid) for ring in look.rings)
    if concerned and unrecorded and cause.kind != "compiling":
        cause = replace(cause, next_step=f"{RERUN_WITH_CALLS} {cause.next_step}".strip())
    if not look.rings:
        return cause
    from .calls.causes import in_api_terms

    return in_api_terms(cause, situation, concerned)
