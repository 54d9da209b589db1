import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from stallscope.experiments.ranks.folders import merge, rank_folder
from stallscope.model.errors import RecordError
from stallscope.model.run import RunResult
from stallscope.record import store
from stallscope.report.formats import junit
from support import STALLSCOPE, need

SRUN = {"SLURM_PROCID": "2", "SLURM_STEP_NUM_TASKS": "4", "SLURM_JOB_ID": "71", "SLURM_STEP_ID": "0"}


@pytest.mark.parametrize(
    ("variables", "out", "expected"),
    [
        ({}, Path("out"), "out"),
        (SRUN, Path("out"), "out/rank-2-of-4"),
        (SRUN, None, "stallscope-results/my-bench-ranks-71-0/rank-2-of-4"),
        ({**SRUN, "SLURM_STEP_NUM_TASKS": "1"}, Path("out"), "out"),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, Path("out"), "out"),  # a batch script
        (
            {**SRUN, "OMPI_COMM_WORLD_RANK": "9", "OMPI_COMM_WORLD_SIZE": "16"},
            Path("out"),
            "out/rank-9-of-16",
        ),
        ({"PMI_RANK": "1", "PMI_SIZE": "2"}, Path("out"), "out/rank-1-of-2"),
    ],
)
def test_each_rank_gets_a_folder(monkeypatch, variables, out, expected):
    monkeypatch.setattr(os, "environ", variables)
    assert rank_folder(out, "my bench") == Path(expected)


def test_finds_the_rank_that_is_elsewhere(build, tmp_path):
    argv = [STALLSCOPE, "run", "--stall-after=0.3", "--hang-after=1", "--out", tmp_path, "--"]
    argv += [build("sweeps/ranks.c"), "PMI_RANK"]
    ranks = [
        subprocess.Popen(argv, env={**os.environ, "PMI_RANK": str(n), "PMI_SIZE": "4"}) for n in range(3)
    ]
    assert [rank.wait() for rank in ranks] == [124] * 3

    merged = merge(tmp_path)
    assert (merged.outcome, merged.odd_ranks, merged.missing_ranks) == ("hung", (1,), (3,))
    odd, usual = merged.stacks
    assert (odd.ranks, usual.ranks) == ((1,), (0, 2))
    assert "wait_for_message" in [frame.function for frame in odd.stack.frames]
    failures = ElementTree.fromstring(junit.render(merged)).findall(".//failure")
    assert ["wait_at_barrier" in failure.text for failure in failures] == [True, False, True]


@pytest.mark.long
def test_a_real_mpi_job_runs_under_us_and_its_deadlock_is_merged(build, tmp_path):
    program = build("sweeps/mpi_mismatch.c", compiler="mpicc")
    mpirun = [need("mpirun"), "--allow-run-as-root", "--oversubscribe", "-n", "3"]
    mpirun += ["--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo", STALLSCOPE, "run"]
    subprocess.run([*mpirun, "--out", tmp_path / "good", "--", program], check=True)
    assert merge(tmp_path / "good").summary == "Of 3 ranks: 3 passed."
    limits = ["--stall-after=1", "--timeout=8"]
    assert subprocess.run([*mpirun, *limits, "--out", tmp_path / "bad", "--", program, "stray"]).returncode
    assert merge(tmp_path / "bad").odd_ranks == (1,)


def test_a_folder_without_ranks_is_not_merged(tmp_path):
    assert merge(tmp_path) is None


def test_two_launches_are_not_mixed(tmp_path):
    for name in ("rank-0-of-2", "rank-2-of-3"):
        store.save(store.claim(tmp_path / name, ""), RunResult(outcome="passed"))
    with pytest.raises(RecordError, match="several launches"):
        merge(tmp_path)
