"""A program that must share its only CPU with us."""

import os
import subprocess

from support import STALLSCOPE, need


def test_what_a_stall_needs_is_loaded_before_the_program_starts(tmp_path):
    pinned = [need("taskset"), "-c", str(min(os.sched_getaffinity(0)))]
    run = subprocess.run(
        [*pinned, STALLSCOPE, "run", "--", "sh", "-c", "echo started >&2"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=True,
    )
    before, started, _ = run.stderr.partition("started\n")
    assert started and "stallscope.diagnosis.diagnoser" in before
