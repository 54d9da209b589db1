"""Recorded stalls of real programs, diagnosed again and put before the watchdog."""

import lzma
import re
from typing import get_args

import pytest
from recording import HANG_AFTER_S, RECORDS, TRUTHS, unpacked

from stallscope.diagnosis import findings
from stallscope.diagnosis.diagnoser import replay
from stallscope.diagnosis.watchdog import End, Watchdog
from stallscope.model.limits import Limits
from stallscope.model.verdict import CauseKind


def is_ended(assessments, end_on):
    dog = Watchdog(Limits(stall_after_s=0.1, hang_after_s=HANG_AFTER_S, end_on=end_on))
    dog.on_tick(0.1)
    return any(
        End("hung") in dog.on_look(one.situation.look.snapshot.at_s, one.cause, at_once=one.at_once)
        for one in assessments
    )


@pytest.mark.parametrize("name", TRUTHS)
def test_a_recorded_stall_has_its_cause_its_place_and_its_fate(name):
    truth, found = TRUTHS[name], replay(unpacked(name), HANG_AFTER_S)
    cause = found[-1].cause
    assert cause.kind in truth["cause"].split(), cause.summary
    assert [words for words in truth.get("says", ()) if words not in cause.summary] == [], cause.summary
    fate = next((end_on for end_on in ("proven", "likely") if is_ended(found, end_on)), "never")
    assert fate == truth["ends"], cause.doubt


def test_a_thread_that_outlives_main_is_not_said_to_have_finished():
    (finding,) = findings.of_look(replay(unpacked("hang_java_worker"), HANG_AFTER_S)[-1])
    assert finding.text.startswith("The program's exit waits") and "finished" not in finding.text


def test_every_record_is_replayed_and_holds_no_machines_paths():
    assert {path.name.removesuffix(".json.xz") for path in RECORDS.glob("*.xz")} == TRUTHS.keys()
    for path in RECORDS.glob("*.xz"):
        assert not re.search(rb'[" ]/(tmp|opt|root)/', lzma.decompress(path.read_bytes())), path.name


def test_every_cause_on_a_cpu_has_a_record():
    covered = {kind for truth in TRUTHS.values() for kind in truth["cause"].split()}
    assert set(get_args(CauseKind)) - covered == {"device-wait", "device-busy"}
