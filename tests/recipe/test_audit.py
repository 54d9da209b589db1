"""The timing audit catches false claims and accepts honest ones."""

import random

import pytest

from stallscope.model.plan import AuditRule, Plan
from stallscope.model.run import Metric, Phase
from stallscope.recipe.audit import audit, audit_sizes
from stallscope.recipe.load import load


def plan_of(**rule):
    return Plan(name="b", argv=("b",), audits=(AuditRule("time", **rule),) if rule else ())


def said(plan, value, unit, phase_s=1.0, others=()):
    """The audit of a run whose phase begins after half a second and ends with the claim."""
    claim = Metric("time", "work", value, unit, at_s=0.5 + phase_s)
    found = audit(plan, [claim, *others], [Phase("work", 0.5, 0.6 + phase_s)], 0.6 + phase_s)
    assert all(finding.kind == "suspect-timing" for finding in found)
    return " ".join(finding.text for finding in found)


def test_a_claim_for_the_last_kernel_only_is_suspect_and_not_impossible():
    text = said(plan_of(phase="work", count=10_000), 14.303, "us", phase_s=1.42)
    assert "14.303 us × 10,000 = 143 ms is suspect" in text
    assert "1.42 s / 143 ms = 9.9×" in text and "impossible" not in text


def test_a_unit_slip_is_caught_both_ways():
    assert "impossible" in (text := said(plan_of(phase="work"), 998.5, "s")) and "1.5 s" in text
    assert "1,002×" in said(plan_of(phase="work"), 998.5, "us")


def test_a_claim_longer_than_the_run_is_caught_with_nothing_declared():
    assert "624×" in said(plan_of(), 998.5, "s")
    assert said(plan_of(elapsed=False), 998.5, "s") == ""
    assert said(plan_of(), 1, "s", others=[Metric("CPU time", None, 64, "s")]) == ""


def test_honest_timings_pass_despite_overhead_lag_and_rounding():
    rng = random.Random(1)
    for _ in range(2000):
        work_s, count = 10 ** rng.uniform(-5, 2), rng.choice([1, 10, 1000])
        unit, size = rng.choice([("s", 1), ("ms", 1e-3), ("us", 1e-6)])
        value = round(work_s / count / size, rng.randrange(4))
        seen_s = max(0, work_s * rng.uniform(1, 1.8) + rng.uniform(-0.02, 0.04))
        assert said(plan_of(phase="work", count=count), value, unit, seen_s) == ""


def test_output_that_was_buffered_proves_nothing():
    claim = Metric("time", "work", 3.0, "s", at_s=3.2)
    assert audit(plan_of(phase="work"), [claim], [Phase("work", 3.2, 3.2)], 3.2) == []


@pytest.mark.parametrize(("gap_s", "rounds"), [(1, 5), (0.01, 500), (0, 5)])
def test_claims_that_share_a_phase_fill_it_together(gap_s, rounds):
    each_s = gap_s or 1
    claims = [
        Metric("time", "work", each_s * 990, "ms", at_s=n * gap_s or rounds) for n in range(1, rounds + 1)
    ]
    assert audit(plan_of(phase="work"), claims, [Phase("work", 0, 5)], 5) == []


@pytest.mark.parametrize(
    ("size", "cache", "word"),
    [
        (4e7, 6e6, "impossible"),
        (4e7, None, "suspect"),
        (4e9, None, "impossible"),
        (4e7, 5e7, ""),
        (1e7, 0, ""),
    ],
)
def test_impossible_is_said_only_of_data_that_no_cache_holds(size, cache, word):
    text = said(plan_of(bytes=size, bytes_per_s=900e9, cache_bytes=cache), 14303, "ns")
    assert f" is {word}" in text and "900 GB/s takes" in text if word else text == ""


@pytest.mark.parametrize(("reduction_ns", "suspect"), [(14_303, True), (142_000, False), (2_096_000, False)])
def test_the_sycl_recipe_holds_one_kernel_against_the_other(reduction_ns, suspect):
    metrics = [
        Metric("with reduction", None, reduction_ns, "ns"),
        Metric("without reduction", None, 2e5, "ns"),
    ]
    assert bool(audit(load("sycl-reduction").plan({}), metrics, [], 1.0)) == suspect


@pytest.mark.parametrize(
    ("claim_us", "sizes", "suspect"),
    [
        (lambda size: 14, [2**18, 2**22, 2**26], True),
        (lambda size: 14, [2**12, 2**16, 2**20], False),  # a launch's latency, on data in the cache
        (lambda size: 14, [2**25, 2**26], False),
        (lambda size: 10 + size / 9e5, [2**18, 2**22, 2**26], False),
        (lambda size: 85 if size == 2**18 else 10 + size / 9e5, [2**18, 2**22, 2**26], False),  # a cold start
    ],
)
def test_a_time_that_stays_flat_far_past_the_cache_is_suspect(claim_us, sizes, suspect):
    found = audit_sizes(
        [(plan_of(bytes=size), [Metric("time", None, claim_us(size), "us")]) for size in sizes]
    )
    assert ["grows 256×" in finding.text for finding in found] == [True] * suspect
