"""Holds the durations that a benchmark claims against the clock, each other, a bandwidth and its size.

"Impossible" is said only of a broken bound. Whatever has an innocent explanation is "suspect".
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from ..model.plan import AuditRule, Plan
from ..model.run import Metric, Phase
from ..model.verdict import Finding
from ..text.quantities import seconds_per
from ..text.units import format_bytes
from .readings import MAX_READINGS, readings

# We see a line a little after it is printed, and a device's clock is not ours.
LAG_S = 0.05
DRIFT = 1.05
MAX_FINDINGS = 10
# For a recipe that gives no cache size.
LARGEST_CACHE_BYTES = 256 * 2**20
LARGE_DATA_BYTES = 32 * 2**20  # by this size, time should have begun to grow
FLAT_DATA_GROWTH = 8
FLAT_TIME_GROWTH = 1.5
_NOT_ELAPSED = re.compile(r"(?i)cpu|user|sys|\beta\b|remain|estimat|limit|timeout|simulated|sum|uptime|stamp")


def audit(plan: Plan, metrics: Sequence[Metric], phases: Sequence[Phase], duration_s: float) -> list[Finding]:
    """At most one finding for each audited metric: the first comparison that it fails."""
    texts: dict[str, str] = {}
    for rule in plan.audits:
        claims = _claims(plan, metrics, rule.metric)
        verdicts = [_against_run(rule, claim, duration_s) for claim in claims]
        verdicts += [_against_bandwidth(rule, claim) for claim in claims]
        # Past the limit some claims were dropped, and the rest no longer add up.
        if rule.elapsed and len(metrics) < MAX_READINGS:
            verdicts += [_against_phase(rule, *each, duration_s) for each in _by_phase(rule, claims, phases)]
        verdicts.append(_against_metric(rule, claims, _claims(plan, metrics, rule.like)))
        if text := next(filter(None, verdicts), None):
            texts.setdefault(rule.metric, text)
    audited = {claim for rule in plan.audits for claim in _claims(plan, metrics, rule.metric)}
    for claim in metrics:
        undeclared = claim not in audited and not _NOT_ELAPSED.search(claim.name)
        if undeclared and _seconds(claim) - _rounding_s(claim) > duration_s * DRIFT + LAG_S:
            texts.setdefault(
                claim.name,
                f"{_claimed(claim)} is suspect: the whole run took {_time(duration_s)}, and "
                f"{_ratio(_seconds(claim), duration_s)}. Unless it adds up parallel work, check its unit.",
            )
    return [Finding("suspect-timing", text) for text in list(texts.values())[:MAX_FINDINGS]]


def audit_sizes(runs: Sequence[tuple[Plan, Sequence[Metric]]]) -> list[Finding]:
    """Claims that stay flat while the data grows far past the cache, over passing runs of one recipe."""
    times: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
    large = {}
    for plan, metrics in runs:
        for rule in plan.audits:
            if rule.bytes and (claims := _claims(plan, metrics, rule.metric)):
                times[rule.metric][rule.bytes].append(median(map(_seconds, claims)))
                large[rule.metric] = 4 * rule.cache_bytes if rule.cache_bytes else LARGE_DATA_BYTES
    findings = []
    for name, by_size in times.items():
        most = max(by_size)
        # The least at each size, and over the smaller sizes: a cold run must not make the rest look flat.
        smaller = [
            (min(claimed), size) for size, claimed in by_size.items() if size * FLAT_DATA_GROWTH <= most
        ]
        if most < large[name] or not smaller:
            continue
        (early_s, size), late_s = min(smaller), min(by_size[most])
        if early_s / FLAT_TIME_GROWTH <= late_s <= early_s * FLAT_TIME_GROWTH:
            text = (
                f"{name} is suspect: it stays flat, at {_time(early_s)} and then {_time(late_s)}, "
                f"while the data grows {most / size:,.0f}× from {format_bytes(size)} "
                f"to {format_bytes(most)}. It may time only a part of the work, such as the last kernel."
            )
            findings.append(Finding("suspect-timing", text))
    return findings


def _against_run(rule: AuditRule, claim: Metric, duration_s: float) -> str | None:
    # Buffering can only delay a line, so the time at which we saw it is a true bound.
    bound_s = claim.at_s or duration_s
    if not rule.elapsed or (_seconds(claim) - _rounding_s(claim)) * rule.count <= bound_s * DRIFT + LAG_S:
        return None
    return (
        f"{_claimed(claim, rule.count)} is impossible: the program had run for only {_time(bound_s)} when it "
        f"said so, and {_ratio(_seconds(claim) * rule.count, bound_s)}. Check its unit."
    )


def _by_phase(
    rule: AuditRule, claims: list[Metric], phases: Sequence[Phase]
) -> list[tuple[Phase, list[Metric]]]:
    """Each time that the rule's phase ran, with the claims made before it ran again."""
    turns = [phase for phase in phases if phase.name == rule.phase]
    starts = [phase.start_s for phase in turns]
    made = defaultdict(list)
    for claim in claims:
        # One turn's claim often arrives together with the next turn's first line.
        turn = bisect_left(starts, claim.at_s) - 1
        if turn >= 0:
            made[turn].append(claim)
    return [(turns[turn], each) for turn, each in made.items()]


def _against_phase(rule: AuditRule, phase: Phase, claims: list[Metric], duration_s: float) -> str | None:
    seen_s = min(duration_s if phase.end_s is None else phase.end_s, claims[-1].at_s) - phase.start_s
    total_s, rounding_s = (sum(map(part, claims)) * rule.count for part in (_seconds, _rounding_s))
    claimed = _claimed(claims[0], rule.count)
    if len(claims) > 1:
        claimed = f"{rule.metric}, whose {len(claims):,} values come to {_time(total_s)},"
    seen = f'{claimed} is suspect: phase "{phase.name}" was seen to take {_time(seen_s)}'
    if total_s + rounding_s < rule.covers * (seen_s - LAG_S):
        return (
            f"{seen}, and {_ratio(seen_s, total_s)}. "
            "It may time only a part of the work, such as the last kernel, or have the wrong unit."
        )
    # Lines that arrive together were buffered, and say nothing of the time between them.
    if seen_s > LAG_S and total_s - rounding_s > 2 * seen_s + LAG_S:
        return f"{seen}, and {_ratio(total_s, seen_s)}."
    return None


def _against_bandwidth(rule: AuditRule, claim: Metric) -> str | None:
    longest_s = _seconds(claim) + _rounding_s(claim)
    if not rule.bytes or not rule.bytes_per_s or rule.bytes <= rule.bytes_per_s * longest_s * DRIFT:
        return None
    cache = LARGEST_CACHE_BYTES if rule.cache_bytes is None else rule.cache_bytes
    least_s = rule.bytes / rule.bytes_per_s
    arithmetic = (
        f"moving {format_bytes(rule.bytes)} at {rule.bytes_per_s / 1e9:,.4g} GB/s takes "
        f"{_time(least_s)}, and {_ratio(least_s, _seconds(claim))}"
    )
    if rule.bytes - cache > rule.bytes_per_s * longest_s * DRIFT:
        allowing = f", even with {format_bytes(cache)} of the data in a cache" if cache else ""
        return f"{_claimed(claim)} is impossible{allowing}: {arithmetic}."
    if rule.cache_bytes is None:
        return f"{_claimed(claim)} is suspect: {arithmetic}. Only a cache could explain it."
    return None


def _against_metric(rule: AuditRule, claims: list[Metric], others: list[Metric]) -> str | None:
    if not claims or not others:
        return None
    claim, other = (sorted(each, key=_seconds)[len(each) // 2] for each in (claims, others))
    short, long = sorted((claim, other), key=_seconds)
    allowed = (long is claim and rule.slower_by) or rule.within
    if _seconds(long) <= (_seconds(short) + _rounding_s(short)) * allowed:
        return None
    return (
        f"{_claimed(claim)} is suspect: {_claimed(other)} for comparable work, and "
        f"{_ratio(_seconds(long), _seconds(short))}, where the recipe allows {allowed:g}×."
    )


def _claims(plan: Plan, metrics: Sequence[Metric], name: str | None) -> list[Metric]:
    return [metric for metric in readings(plan, name, metrics) if seconds_per(metric.unit)]


def _seconds(claim: Metric) -> float:
    return claim.value * (seconds_per(claim.unit) or 0)


def _rounding_s(claim: Metric) -> float:
    """One in its last digit: a program that prints whole seconds may say 0 or 1 for the same work."""
    decimals = len(f"{claim.value:.9f}".rstrip("0").partition(".")[2])
    return 10.0**-decimals * (seconds_per(claim.unit) or 0)


def _claimed(claim: Metric, count: float = 1) -> str:
    times = f" × {count:,.10g} = {_time(_seconds(claim) * count)}" if count != 1 else ""
    return f"{claim.name} = {claim.value:,.10g} {claim.unit}{times}"


def _ratio(long_s: float, short_s: float) -> str:
    if short_s <= 0:
        return "no work takes no time"
    ratio = long_s / short_s
    return f"{_time(long_s)} / {_time(short_s)} = {ratio:,.{0 if ratio >= 10 else 1}f}×"


def _time(seconds: float) -> str:
    for unit, size in (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s" if seconds < 999.5 else f"{seconds:,.0f} s"
