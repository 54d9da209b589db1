"""Every trial meets what the user's own run would: the same input, values, variables and drivers."""

import json
import os
import subprocess

import pytest

import stallscope
from stallscope.model.errors import StallscopeError
from stallscope.recipe.load import load
from stallscope.runner.trials import stdin
from support import STALLSCOPE


@pytest.fixture
def shell(tmp_path):
    def run(script, **more):
        done = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True, **more)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


def test_triage_reads_a_file_and_its_reproducer_names_it(shell, tmp_path):
    (tmp_path / "in.txt").write_text("good\nbad\n")
    words = "stallscope triage --out o -- sh -c 'if grep -q bad; then exit 1; fi' < in.txt"
    shell(words)
    result = stallscope.load(tmp_path / "o")
    assert result.verdict == "failed" and shell(result.reproducer).returncode == 1
    (tmp_path / "in.txt").write_text("good\n")
    assert "stdin has changed" in shell(words).stderr


@pytest.mark.parametrize(
    "given", ["cat in.txt | {}", "(sleep 1; head -c 9 in.txt; sleep 0.3; tail -c +10 in.txt) | {}"]
)
@pytest.mark.parametrize("verb", ["run --repeat 3", "sweep --repeat 3 --jobs 2"])
def test_every_trial_reads_all_of_a_pipe_and_none_of_it_is_stored(shell, tmp_path, given, verb):
    (tmp_path / "in.txt").write_text("unmistakable\n" * 50_000)
    done = shell(given.format(f"stallscope {verb} --out o -- cmp - in.txt"))
    assert done.returncode == 0, done.stderr
    assert shell("grep -r unmistakable o").returncode == 1


def test_an_endless_pipe_and_a_file_that_is_partly_read(shell):
    assert shell("yes | stallscope run --repeat 2 -- head -n 1").stdout == "y\ny\n"
    assert shell("seq 3 > in; { read; stallscope run --repeat 2 -- cat; } < in").stdout == "2\n3\n2\n3\n"


def test_a_pipe_that_no_trial_reads_is_left_for_the_next_command(shell):
    assert shell("seq 3 | { stallscope run --repeat 2 -- true; cat; }").stdout == "1\n2\n3\n"


def test_resuming_takes_the_same_pipe_and_no_other(shell):
    words = "stallscope run --out o --repeat {} -- cat"
    assert shell("echo a | " + words.format(1)).stdout == "a\n"
    assert "stdin has changed" in shell("echo b | " + words.format(2)).stderr
    assert shell("echo a | " + words.format(2)).stdout == "a\n"


@pytest.fixture
def idle_stdin(monkeypatch):
    """Our own stdin becomes a pipe. Yields its other end."""
    monkeypatch.setattr(stdin, "IDLE_S", 0.1)
    before, (theirs, ours) = os.dup(0), os.pipe()
    os.dup2(theirs, 0)
    yield ours
    os.dup2(before, 0)
    for descriptor in (before, theirs, ours):
        os.close(descriptor)


def test_an_idle_pipe_reads_as_empty_and_input_that_comes_too_late_is_refused(idle_stdin):
    given = stdin.our_stdin(10, print)
    with given.opened() as path, open(path or os.devnull) as file:
        assert file.read() == ""
    os.write(idle_stdin, b"late")
    with given.opened():
        pass  # A program that does not read it is none the worse.
    with pytest.raises(StallscopeError, match="began only after"), given.opened() as path, open(path) as file:
        file.read()
    given.close()


def test_an_idle_pipe_does_not_hold_a_search_up(idle_stdin, tmp_path):
    words = [STALLSCOPE, "triage", "--runs", "2", "--out", tmp_path / "o", "--", "true"]
    assert subprocess.run(words, timeout=60).returncode == 0


def test_a_sweep_resumes_in_a_new_login_but_not_with_other_variables(shell):
    words = "stallscope sweep --out o --repeat 2 -- true"
    assert shell(f"OMP_NUM_THREADS=1 {words}").returncode == 0
    refused = shell(f"OMP_NUM_THREADS=2 MY_SIZE=5 {words}")
    assert refused.returncode == 125 and "MY_SIZE, OMP_NUM_THREADS have changed" in refused.stderr
    login = "TERM=vt100 SSH_TTY=/dev/pts/9 CI_JOB_ID=7 MY_SIZE=5 STALLSCOPE_RESUME_DESPITE=MY_SIZE"
    assert shell(f"OMP_NUM_THREADS=1 {login} {words}").returncode == 0


@pytest.mark.parametrize(
    ("verb", "variable", "file"),
    [("triage", "OCL_ICD_VENDORS", "new.icd"), ("sweep --repeat 4", "LD_LIBRARY_PATH", "libcuda.so.1")],
)
def test_a_driver_installed_on_the_way_stops_it(shell, tmp_path, verb, variable, file):
    script = f"echo >> runs; [ $(wc -l < runs) != 2 ] || echo libnew.so > drivers/{file}"
    words = f"{variable}=$PWD/drivers stallscope {verb} --out o -- sh -c '{script}'"
    for done in (shell(f"mkdir drivers; {words}"), shell(words)):
        assert done.returncode == 125 and f"the driver {tmp_path}/drivers/{file} has changed" in done.stderr
    assert len(json.loads((tmp_path / "o/result.json").read_text())["trials"]) == 1


def test_only_what_is_declared_a_number_is_rewritten(shell, tmp_path):
    assert shell("stallscope run -p commit=12345e7 -- echo {{commit}}").stdout == "12345e7\n"
    (tmp_path / "r.yaml").write_text("""
command: [echo, "{{ n }}", "{{ size }}", "{{ commit }}"]
params:
  n: 5
  size: {default: 1e3, choices: [1e3, 1e6]}
  commit: {default: 12345e7, choices: [12345e7, abc1234]}
""")
    plan = load(str(tmp_path / "r.yaml")).plan({"n": "1e2", "size": "1e6"})
    assert plan.argv[1:] == ("100", "1000000", "12345e7")
