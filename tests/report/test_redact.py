"""--redact."""

import msgspec
import pytest
import report_samples as samples
from msgspec.structs import replace

from stallscope.model.environment import Environment
from stallscope.model.run import Chunk, RunResult
from stallscope.report.redact import redact

ADA = Environment(user="ada", host="gpu7.lab.example", home="/data/people/lovelace")


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("ada@gpu7:/data/people/lovelace/src", "USER@HOST1:~/src"),
        ("gpu7.lab.example, GPU7", "HOST1, HOST1"),
        ("/scratch/ada/run_ada.log", "/scratch/USER/run_USER.log"),
        ("\x1b[1;32mada\x1b[0m", "\x1b[1;32mUSER\x1b[0m"),
        ("-I/data/people/lovelace/include PATH=/bin:/home/grace/bin", "-I~/include PATH=/bin:~/bin"),
        ("/mnt/nfs/home/grace/x /proc/1/root/data/people/lovelace", "/mnt/nfs~/x /proc/1/root~"),
        ("adapter metadata gpu70 RTX 6000 Ada", "adapter metadata gpu70 RTX 6000 Ada"),
    ],
)
def test_names_go_and_other_words_stay(text, cleaned):
    assert redact(RunResult(outcome="passed", summary=text, environment=ADA)).summary == cleaned


@pytest.mark.parametrize("sample", [s for s in samples.ALL if s not in (samples.deadlocked, samples.ranks)])
def test_no_field_keeps_a_name(sample):
    result = sample(" gpu7:/home/ada/x")
    stored = msgspec.json.encode(redact(result))
    assert b"gpu7" not in stored and b"ada" not in stored
    assert msgspec.json.decode(stored, type=type(result)).kind == result.kind


def test_a_name_split_between_chunks_goes():
    chunks = (
        Chunk(1, "stdout", "on gp"),
        Chunk(2, "stderr", "!"),
        Chunk(3, "stdout", "u"),
        Chunk(4, "stdout", "7 now"),
    )
    run = redact(RunResult(outcome="passed", output=chunks, environment=ADA))
    assert [chunk.text for chunk in run.output] == ["on HOST1", "!", "", " now"]


def test_nodes_can_still_be_told_apart():
    merged = redact(samples.ranks())
    assert [rank.host for rank in merged.ranks] == ["HOST1"] * 4 + ["HOST2"] * 4
    assert merged.summary.startswith("Rank 5 on HOST2 ")


def test_a_name_that_is_one_of_our_words_changes_no_verdict():
    run = redact(replace(samples.hung(), environment=Environment(user="hung", host="spinning")))
    assert (run.outcome, run.cause.kind, run.environment.user) == ("hung", "spinning", "USER")


def test_root_stays_an_ordinary_word():
    summary = "root@box needs root for /root/bench and /proc/1/root/lib"
    run = redact(
        RunResult(outcome="passed", summary=summary, environment=Environment(user="root", home="/root"))
    )
    assert run.summary == "USER@box needs root for ~/bench and /proc/1/root/lib"
