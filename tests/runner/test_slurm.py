"""Against a real Slurm, whose arrays hold at most four jobs."""

import os
import signal
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest

from support import STALLSCOPE

pytestmark = pytest.mark.long

# Notes each start with its job. `held` works until the file `go` exists.
BENCH = """
echo "$1 ${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" >> starts
case $1 in
hang) kill -STOP $$ ;;
held*) until [ -e go ]; do echo working; sleep 0.1; done ;;
esac
"""
COMMAND = ("--", "sh", "-c", BENCH, "sh", "{{mode}}")
QUICK = ("--stall-after", "0.5", "--hang-after", "2")


def starts(folder):
    path = folder / "starts"
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def outcomes(result):
    return {trial["params"]["mode"]: trial["outcome"] for trial in result["trials"]}


def test_tells_a_hang_from_a_cancelled_job_and_resumes(cluster, cli, stored, until, tmp_path):
    argv = (
        "sweep",
        "--slurm",
        "--vary",
        "mode=a,hang,held,b,c",
        *QUICK,
        "--out",
        "out",
        "--junit",
        "j.xml",
        *COMMAND,
    )
    with cluster.running(STALLSCOPE, *argv, cwd=tmp_path) as sweep:
        cluster.run(
            "scancel", until(lambda: dict(starts(tmp_path)).get("held"), "the held trial"), check=True
        )
    assert sweep.returncode == 1
    result = stored("out")
    assert outcomes(result) == {
        "a": "passed",
        "hang": "hung",
        "held": "interrupted",
        "b": "passed",
        "c": "passed",
    }
    assert [trial["scheduler"] for trial in result["trials"]] == [None, None, "CANCELLED", None, None]
    assert [rule["text"] for rule in result["rules"]] == ["hangs exactly when mode=hang"]
    assert len({trial["job"].split("_")[0] for trial in result["trials"][:4]}) == 1
    assert {trial["host"] for trial in result["trials"] if not trial["scheduler"]} <= {"n1", "n2"}
    assert stored(f"out/{result['trials'][2]['folder']}")["outcome"] == "interrupted"
    junit = ElementTree.parse(tmp_path / "j.xml")
    assert [(e.tag, e.get("type")) for e in junit.iterfind(".//testcase/*[@type]")] == [
        ("failure", "hung"),
        ("error", "scheduler"),
    ]

    (tmp_path / "go").touch()
    cli(*argv, status=1, prefix=cluster.prefix)
    assert outcomes(stored("out"))["held"] == "passed"
    assert Counter(mode for mode, _ in starts(tmp_path)) == {"a": 1, "hang": 1, "held": 2, "b": 1, "c": 1}


def test_interrupting_cancels_our_jobs_and_no_others(cluster, stored, until, tmp_path):
    theirs = cluster.run(
        "sbatch", "--parsable", "--hold", "--wrap=true", cwd=tmp_path, check=True
    ).stdout.strip()
    argv = ("sweep", "--slurm", "--jobs", "1", "--vary", "mode=a,held,b", "--out", "out", *COMMAND)
    with cluster.running(STALLSCOPE, *argv, cwd=tmp_path) as sweep:
        until(lambda: "held" in dict(starts(tmp_path)), "the held trial")
        sweep.send_signal(signal.SIGINT)
    assert sweep.returncode == 130
    until(lambda: cluster.queue() == [theirs], "our jobs to leave the queue")
    cluster.run("scancel", theirs)
    assert outcomes(stored("out"))["a"] == "passed"
    assert "b" not in dict(starts(tmp_path))


def test_jobs_that_outlive_us_are_waited_for_and_not_sent_again(cluster, stored, until, tmp_path):
    argv = (STALLSCOPE, "sweep", "--slurm", "--vary", "mode=held1,held2", "--out", "out", *COMMAND)
    with cluster.running(*argv, cwd=tmp_path) as sweep:
        until(lambda: len(starts(tmp_path)) == 2, "both trials")
        sweep.kill()
    with cluster.running(*argv, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as sweep:
        assert any("from an earlier start" in line for line in sweep.stderr)
        (tmp_path / "go").touch()
        sweep.communicate()
    assert outcomes(stored("out")) == {"held1": "passed", "held2": "passed"}
    assert len(starts(tmp_path)) == 2


def test_names_the_odd_node(cluster, cli, stored):
    script = '[ "$SLURMD_NODENAME" = n1 ] || kill -STOP $$'
    cli(
        "sweep",
        "--nodes",
        "n[1-2]",
        *QUICK,
        "--out",
        "out",
        "--",
        "sh",
        "-c",
        script,
        status=1,
        prefix=cluster.prefix,
    )
    assert [odd["node"] for odd in stored("out")["odd_nodes"]] == ["n2"]


def test_a_drained_node_is_not_waited_for(cluster, cli, stored):
    cluster.run("scontrol", "update", "nodename=n2", "state=drain", "reason=test", check=True)
    try:
        cli("sweep", "--nodes", "n1,n2", "--out", "out", "--", "true", status=1, prefix=cluster.prefix)
    finally:
        cluster.run("scontrol", "update", "nodename=n2", "state=resume", check=True)
    result = stored("out")
    assert result["trials"][0]["outcome"] == "passed"
    assert result["trials"][1]["scheduler"].startswith("DRAIN")
    assert result["odd_nodes"] == []


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            ("--partition", "second", "--gpus", "1", "--time", "1h30m", "--sbatch", "comment=two words"),
            "second|gres:gpu:1|1:30:00|two words",
        ),
        ((), "main|N/A|2:00:00|(null)"),
    ],
)
def test_options_reach_slurm(cluster, cli, tmp_path, options, expected):
    script = 'squeue --noheader --format="%P|%b|%l|%k" --jobs="$SLURM_JOB_ID" > seen'
    cli(
        "sweep",
        "--slurm",
        *options,
        "--repeat",
        "1",
        "--vary",
        "n=1",
        "--",
        "sh",
        "-c",
        script,
        "{{n}}",
        prefix=cluster.prefix,
    )
    assert (tmp_path / "seen").read_text().strip() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--partition", "nowhere"), "nvalid partition"),
        (("--nodes", "n1,n9"), 'no node "n9"'),
        (("--sbatch", "job-name=mine"), '"job-name" cannot be set'),
        (("--sbatch", "parsable"), '"parsable" cannot be set'),
        (("--nodes", "n1", "--sbatch", "nodelist=n2"), '"nodelist" cannot be set'),
        (("--slurm", "--out", "a\\b"), "a meaning to the \\"),
    ],
)
def test_says_what_slurm_refuses(cluster, cli, options, message):
    done = cli("sweep", *options, "--vary", "mode=a,b", *COMMAND, status=125, prefix=cluster.prefix)
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_srun_ranks_write_apart_and_merge(cluster, cli, build, stored, tmp_path):
    program = build("sweeps/ranks.c")
    srun = [*cluster.prefix, "srun", "--nodes=2", "--ntasks=3"]
    cli("run", *QUICK, "--out", "out", "--", program, "SLURM_PROCID", status=124, prefix=srun)
    cli("report", "out")
    assert "wait_for_message" in (tmp_path / "out" / "report.html").read_text()
    assert [stored(f"out/rank-{rank}-of-3")["outcome"] for rank in range(3)] == ["hung"] * 3


def test_the_users_variables_do_not_overrule_the_sweeps_options(cluster, cli, stored, tmp_path):
    variables = {
        "SBATCH_JOB_NAME": "mine",
        "SBATCH_PARTITION": "main",
        "SBATCH_TIMELIMIT": "7",
        "SBATCH_ARRAY_INX": "2-3",
        "SBATCH_OUTPUT": "elsewhere.log",
        "SBATCH_GPUS_PER_NODE": "1",  # no option of the sweep's contradicts this one
        "SLURM_ARRAY_JOB_ID": "999",
        "SLURM_ARRAY_TASK_ID": "3",
    }
    script = 'squeue --noheader --format="%P|%l|%b|%j" --jobs="$SLURM_JOB_ID" >> seen'
    options = ("--partition", "second", "--time", "5", "--vary", "n=1", "--out", "out")
    cli(
        "sweep",
        *options,
        "--",
        "sh",
        "-c",
        script,
        "{{n}}",
        prefix=cluster.prefix,
        env=os.environ | variables,
    )
    (seen,) = (tmp_path / "seen").read_text().splitlines()
    assert seen.startswith("second|5:00|gres:gpu:1|stallscope-")
    assert stored("out")["trials"][0]["job"].isdecimal()
    assert not (tmp_path / "elsewhere.log").exists()


def test_a_step_that_dies_in_a_preemptions_grace_time_is_no_fault(cluster, stored, until, tmp_path):
    argv = (
        "sweep",
        "--partition",
        "second",
        "--vary",
        "mode=held",
        "--out",
        "out",
        "--",
        "srun",
        *COMMAND[1:],
    )
    with cluster.running(STALLSCOPE, *argv, cwd=tmp_path):
        until(lambda: starts(tmp_path), "the trial")
        cluster.run("sbatch", "--partition=urgent", "--exclusive", "--wrap=true", cwd=tmp_path, check=True)
    result = stored("out")
    assert (outcomes(result), result["rules"]) == ({"held": "interrupted"}, [])
    assert result["trials"][0]["scheduler"] in ("PREEMPTED", "SIGNALLED")


def test_a_requeued_job_is_waited_for_and_its_second_run_counts(cluster, stored, until, tmp_path):
    argv = (STALLSCOPE, "sweep", "--slurm", "--vary", "mode=a,held", "--out", "out", *COMMAND)
    with cluster.running(*argv, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as sweep:
        job = until(lambda: dict(starts(tmp_path)).get("held"), "the held trial")
        cluster.run("scontrol", "requeuehold", "State=SpecialExit", job, check=True)
        assert any("holding jobs back: SPECIAL_EXIT" in line for line in sweep.stderr)
        (tmp_path / "go").touch()
        cluster.run("scontrol", "release", job, check=True)
        # slurmd refuses to launch a job in the second in which it revoked that job's credential.
        cluster.run("scontrol", "update", f"JobId={job}", "StartTime=now+2")
        sweep.communicate()
    assert (sweep.returncode, outcomes(stored("out"))) == (0, {"a": "passed", "held": "passed"})
    assert Counter(mode for mode, _ in starts(tmp_path)) == {"a": 1, "held": 2}


def test_a_node_under_maintenance_is_used_only_with_its_reservation(cluster, cli, stored, until):
    reservation = ("ReservationName=fix", "StartTime=now", "Duration=30", "Users=root", "Nodes=n2")
    cluster.run("scontrol", "create", "reservation", *reservation, "Flags=maint,ignore_jobs", check=True)
    try:
        state = ("sinfo", "--noheader", "--nodes=n2", "--format=%T")
        until(lambda: "maint" in cluster.run(*state).stdout, "the maintenance to begin")
        cli("sweep", "--nodes", "n2", "--out", "without", "--", "true", status=1, prefix=cluster.prefix)
        cli("sweep", "--nodes", "n2", "--sbatch", "reservation=fix", "--", "true", prefix=cluster.prefix)
    finally:
        cluster.run("scontrol", "delete", "ReservationName=fix", check=True)
    assert stored("without")["trials"][0]["scheduler"].startswith("MAINT")


def test_a_node_that_is_drained_in_mid_sweep_is_not_waited_for(cluster, stored, until, tmp_path):
    argv = (STALLSCOPE, "sweep", "--nodes", "n1", "--vary", "mode=held,a,b,c,d", "--out", "out", *COMMAND)
    try:
        with cluster.running(*argv, cwd=tmp_path):
            until(lambda: starts(tmp_path), "the held trial")
            cluster.run("scontrol", "update", "nodename=n1", "state=drain", "reason=test", check=True)
            (tmp_path / "go").touch()
    finally:
        cluster.run("scontrol", "update", "nodename=n1", "state=resume", check=True)
    first, *rest = stored("out")["trials"]
    assert first["outcome"] == "passed"
    assert [trial["scheduler"][:5] for trial in rest] == ["DRAIN"] * 4
    assert len(starts(tmp_path)) == 1


def test_a_trial_that_fails_by_itself_is_not_put_down_to_slurm(cluster, cli, stored):
    argv = ("sweep", "--slurm", "--vary", "mode=a,b", "--out", "out", "--", "test", "{{mode}}", "=", "a")
    cli(*argv, status=1, prefix=cluster.prefix)
    assert outcomes(stored("out")) == {"a": "passed", "b": "failed"}


def test_a_job_gets_its_secret_but_no_file_does(cluster, cli, stored, tmp_path):
    # The job's files are there while it runs.
    script = 'echo "$0"; echo "$0" >> got; ! grep -rF "$0" out && [ -z "$STALLSCOPE_SECRETS" ]'
    tokens = ["hunter2-first", "hunter2-second"]
    argv = ("sweep", "--slurm", "--vary", f"api_token={','.join(tokens)}", "--out", "out")
    with cluster.running(STALLSCOPE, *argv, "--", "sh", "-c", script, "{{api_token}}", cwd=tmp_path) as sweep:
        pass
    assert sweep.returncode == 0
    assert sorted((tmp_path / "got").read_text().split()) == tokens
    assert [trial["params"]["api_token"] for trial in stored("out")["trials"]] == ["[hidden-1]", "[hidden-2]"]
    assert not [p for p in (tmp_path / "out").rglob("*") if p.is_file() and b"hunter2" in p.read_bytes()]


@pytest.mark.parametrize("verb", [("bisect", "--param", "n"), ("triage", "--scale", "n")], ids=lambda v: v[0])
def test_a_search_runs_as_jobs_and_resumes_after_a_kill(cluster, cli, stored, until, tmp_path, verb):
    script = """
    echo {{n}} $SLURM_JOB_ID >> starts; read word; [ $word = given ] || exit 9
    [ {{n}} = 1 ] || { until [ -e go ]; do echo working; sleep 0.1; done; exit 1; }
    """
    (tmp_path / "in").write_text("given\n")
    argv = (*verb, "-p", "n=2", "--nodes", "n2", "--out", "out", "--", "sh", "-c", script)
    with (
        open(tmp_path / "in") as given,
        cluster.running(STALLSCOPE, *argv, cwd=tmp_path, stdin=given) as first,
    ):
        until(lambda: "2" in dict(starts(tmp_path)), "the second trial")
        first.kill()
    (tmp_path / "go").touch()
    with open(tmp_path / "in") as given:
        cli(*argv, status=int(verb[0] == "triage"), prefix=cluster.prefix, stdin=given)
    result = stored("out")
    assert (result.get("bisect") or result)["first_bad"] == 2 and "--nodes=n2" in result["reproduce"]
    jobs = {job for _, job in starts(tmp_path)}
    assert len(jobs) == len(starts(tmp_path)) == len(result["trials"] + result["controls"])


def test_time_in_the_queue_costs_no_budget(cluster, cli, stored):
    argv = ("triage", "--runs", "2", "--budget", "3", "--sbatch", "begin=now+3", "--out", "out", "--", "true")
    cli(*argv, prefix=cluster.prefix)
    assert (stored("out")["ending"], stored("out")["runs"]) == ("finished", 2)


def test_a_suite_runs_as_jobs(cluster, cli, stored, tmp_path):
    cases = "[{name: a, command: 'true', warmup: 1}, {name: b, command: 'false'}]"
    (tmp_path / "s.yaml").write_text(f"cases: {cases}")
    cli("suite", "s.yaml", "--nodes", "n1", "--out", "out", status=1, prefix=cluster.prefix)
    cases = [(case["outcome"], case["trials"][0]["host"]) for case in stored("out")["cases"]]
    assert cases == [("passed", "n1"), ("failed", "n1")] and len(list(tmp_path.glob("out/warmups/*"))) == 1
