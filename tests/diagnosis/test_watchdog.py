"""The state machine, with time as an argument."""

import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stallscope.diagnosis.watchdog import CloseStall, End, Examine, OpenStall, Reassure, Watchdog
from stallscope.model.limits import Limits
from stallscope.model.plan import PhaseRule
from stallscope.model.verdict import STUCK, WORKING, Cause

WEEK = 7 * 86400


def found(kind, confidence="proven", **more):
    return Cause(kind, confidence, "", **more) if isinstance(kind, str) else kind


def play(dog, cause_at, until_s, **more):
    """Obey the watchdog in a silent run. Returns (time, action) pairs."""
    log = []
    while (at_s := dog.deadline_s) <= until_s:
        actions = dog.on_tick(at_s)
        if Examine() in actions:
            actions += dog.on_look(at_s, found(cause_at(at_s)) if log else None, **more)
        log += [(at_s, action) for action in actions]
    return log


def ending(log):
    return next(((at_s, action.reason) for at_s, action in log if isinstance(action, End)), None)


def test_silence_opens_a_stall_and_progress_closes_it():
    dog = Watchdog(Limits())
    assert dog.on_progress(2) == dog.on_progress(4) == dog.on_tick(13.9) == []
    assert dog.on_tick(14) == [OpenStall(4, usual_gap_s=2, hang_after_s=300, end_on="proven"), Examine()]
    assert dog.on_progress(20) == [CloseStall(20)]
    assert dog.longest_gap_s == 16


@pytest.mark.parametrize("cause", sorted(STUCK))
def test_a_stuck_run_is_hung_at_hang_after(cause):
    assert ending(play(Watchdog(Limits()), lambda _: cause, WEEK)) == (300, "hung")


@pytest.mark.parametrize("cause", [*sorted(WORKING), "sleeping", "remote-wait", "unknown"])
def test_any_other_run_is_reassured_once_and_looked_at_rarely(cause):
    log = play(Watchdog(Limits()), lambda _: cause, 86400)
    assert ending(log) is None
    assert [action for _, action in log].count(Reassure()) == 1
    assert len(log) < 86400 / 30 + 30


@pytest.mark.parametrize("before", ["computing", "sleeping"])
def test_the_count_starts_again_after_work_or_a_long_sleep(before):
    at_s, _ = ending(play(Watchdog(Limits()), lambda at_s: before if at_s < 1000 else "polling", WEEK))
    assert 1270 <= at_s <= 1300


def test_a_trial_that_only_looks_stuck_is_given_up_but_never_one_that_works():
    def end(cause_at):
        return ending(play(Watchdog(Limits(give_up_after_s=1800)), cause_at, 86400))

    polling = found("polling", "likely")
    at_s, reason = end(lambda _: polling)
    assert 1800 <= at_s <= 1850 and reason == "timeout"
    assert end(lambda _: "deadlock") == (300, "hung")
    assert end(lambda at_s: "computing" if at_s % 1500 < 60 else polling) is None
    assert end(lambda _: "sleeping") is end(lambda _: found("polling", "likely", has_deadline=True)) is None


@pytest.mark.parametrize("announced_late", [False, True])
@pytest.mark.parametrize(
    ("limits", "phase_limit_s", "end"),
    [
        (Limits(), 50, (130, "timeout")),
        (Limits(expected_s={"k": 100}), None, (1080, "overdue")),
        (Limits(expected_s={"": 100}), None, (1065, "overdue")),
        (Limits(timeout_s=100), None, (100, "timeout")),
    ],
)
def test_only_the_runs_own_limit_counts_time_lost_to_our_reader(limits, phase_limit_s, end, announced_late):
    dog = Watchdog(limits, [PhaseRule("k", "", timeout_s=phase_limit_s)])
    dog.on_held_up(10, 5)
    events = [lambda: dog.on_phase(20, "k"), lambda: dog.on_held_up(80, 60)]
    for event in reversed(events) if announced_late else events:
        event()
    dog.on_progress(80)
    assert ending(play(dog, lambda _: "computing", WEEK)) == end


@pytest.mark.parametrize(
    ("recipe", "phase_s", "user", "ended"),
    [
        ({}, None, {}, False),
        ({}, None, {"stall_after_s": 1}, False),
        ({}, None, {"end_on": "likely"}, True),
        ({}, None, {"hang_after_s": 60}, True),
        ({}, None, {"hang_after_s": 60, "end_on": "proven"}, False),
        ({"hang_after_s": 60}, None, {"timeout_s": None}, True),
        ({"hang_after_s": 60}, None, {"end_on": "proven"}, False),
        ({"end_on": "proven"}, None, {"hang_after_s": 60}, False),
        ({}, 60, {}, True),
        ({}, 60, {"end_on": "proven"}, False),
    ],
)
def test_it_takes_proof_unless_somebody_states_a_hang_after(recipe, phase_s, user, ended):
    dog = Watchdog(Limits().stating(**recipe).stating(**user), [PhaseRule("k", "", hang_after_s=phase_s)])
    dog.on_phase(0, "k")
    log = play(dog, lambda _: found("polling", "likely"), 3600)
    assert bool(ending(log)) == ended
    assert [action for _, action in log].count(Reassure()) == (not ended)


def test_a_wrappers_deadline_is_waited_for_under_either_policy():
    cause = found("deadlock", "likely", has_deadline=True)
    assert ending(play(Watchdog(Limits(end_on="likely")), lambda _: cause, 3600, at_once=True)) is None


def test_a_proof_that_comes_and_goes_ends_nothing():
    causes = itertools.cycle([found("deadlock"), found("deadlock", "likely")])
    assert ending(play(Watchdog(Limits(hang_after_s=3)), lambda _: next(causes), 3600)) is None


def test_a_run_that_only_looks_stuck_is_ended_by_its_prediction():
    dog = Watchdog(Limits(expected_s={"": 2}))
    assert ending(play(dog, lambda _: found("polling", "likely"), WEEK)) == (302, "overdue")


def test_the_program_is_questioned_only_once_its_verdict_is_due():
    dog = Watchdog(Limits())
    log = play(dog, lambda _: "deadlock", 300, unasked=True)
    assert ending(log) is None and Examine(deciding=True) not in [action for _, action in log]
    assert dog.on_tick(dog.deadline_s) == [Examine(deciding=True)]
    assert dog.on_look(301, found("deadlock")) == [End("hung")]


def test_a_person_is_never_hurried():
    assert ending(play(Watchdog(Limits(), attended=True), lambda _: "input-wait", 86400)) is None


def test_a_proven_cycle_needs_no_waiting():
    assert ending(play(Watchdog(Limits()), lambda _: "deadlock", WEEK, at_once=True)) == (10.25, "hung")


def test_a_phase_has_its_own_limits():
    dog = Watchdog(Limits(), [PhaseRule("build", "", hang_after_s=900), PhaseRule("copy", "", timeout_s=50)])
    dog.on_phase(0, "build")
    assert ending(play(dog, lambda _: "polling", 800)) is None
    dog.on_progress(800)
    dog.on_phase(800, "copy 4 KiB", rule="copy")
    assert ending(play(dog, lambda _: "computing", WEEK)) == (850, "timeout")


@pytest.mark.parametrize(("expected_s", "at_s"), [(2, 302), (100, 1000)])
def test_overdue_is_past_both_ten_times_the_prediction_and_it_plus_hang_after(expected_s, at_s):
    dog = Watchdog(Limits(expected_s={"": expected_s}))
    assert ending(play(dog, lambda _: "computing", WEEK)) == (at_s, "overdue")


def test_time_spent_compiling_or_starved_is_not_overdue():
    limits = Limits(expected_s={"": 2})
    at_s, _ = ending(play(Watchdog(limits), lambda at_s: "compiling" if at_s < 2000 else "computing", WEEK))
    assert at_s > 2250
    at_s, _ = ending(play(Watchdog(limits), lambda _: "computing", WEEK, starved_share=0.5))
    assert at_s > 550


def test_hung_wins_over_overdue():
    dog = Watchdog(Limits(expected_s={"": 0.01}))
    dog.on_progress(5)
    assert ending(play(dog, lambda _: "spinning", WEEK))[1] == "hung"


CAUSES = st.sampled_from(
    [None, "progress", "computing", "device-busy", "sleeping", "unknown", "spinning", "deadlock"]
)


@settings(max_examples=300)
@given(st.floats(0.1, 100), st.floats(0.1, 100), st.lists(st.tuples(CAUSES, st.integers(1, 30)), max_size=12))
def test_whatever_happens_hung_needs_hang_after_without_progress_or_work(stall_after, hang_after, script):
    dog = Watchdog(Limits(stall_after_s=stall_after, hang_after_s=hang_after))
    active_s, now_s, stalled = 0.0, 0.0, False
    for cause in (cause for cause, times in script for _ in range(times)):
        assert now_s < dog.deadline_s < math.inf
        now_s = dog.deadline_s
        actions = dog.on_tick(now_s)
        assert any(isinstance(action, OpenStall) for action in actions) != stalled
        stalled = cause != "progress"
        actions = dog.on_look(now_s, found(cause)) if stalled else dog.on_progress(now_s)
        if cause == "progress" or cause in WORKING:
            active_s = now_s
        if End("hung") in actions:
            assert cause in STUCK and now_s >= active_s + hang_after
            assert dog.on_tick(now_s + WEEK) == dog.on_progress(now_s) == []
            return
