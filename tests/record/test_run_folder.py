"""With no --out, the program sees nothing of ours in its folder, and no result is lost for that."""

import os
import signal
import subprocess
import tempfile

import psutil
import pytest

import stallscope
from stallscope.record.run_folder import RunFolder
from support import STALLSCOPE, eventually

RUN = [STALLSCOPE, "run", "-q", "--details", "never"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return folder


def results(here):
    return [stallscope.load(folder) for folder in sorted(here.glob("stallscope-results/*/"))]


def waiting(here):
    return list(here.parent.glob("state/stallscope/*"))


@pytest.fixture
def begin():
    started = []

    def begin(script, *flags):
        words = [*RUN, *flags, "--", "sh", "-c", f"echo ready; {script}"]
        started.append(run := subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert run.stdout.readline() == b"ready\n"
        return run

    yield begin
    for run in started:
        run.kill()
        run.communicate()


def test_the_program_finds_nothing_and_may_delete_everything(here):
    done = subprocess.run([*RUN, "--", "sh", "-c", "find .; rm -rf ./*; exit 3"], capture_output=True)
    [result] = results(here)
    assert (done.returncode, done.stdout, result.exit_code, waiting(here)) == (3, b".\n", 3, [])
    assert sorted(os.listdir(result.folder)) == ["journal.jsonl", "report.html", "result.json", "stdout.log"]


def test_a_program_that_deletes_its_working_folder_keeps_its_status(here):
    done = subprocess.run([*RUN, "--", "sh", "-c", 'rmdir "$PWD"; echo gone'], capture_output=True)
    [log] = here.parent.glob("stallscope-*/stdout.log")
    assert (done.returncode, here.exists(), log.read_text(), waiting(here)) == (0, False, "gone\n", [])
    assert str(log.parent).encode() in done.stderr and stallscope.load(log.parent).outcome == "passed"


def test_the_folder_appears_while_the_program_looks_stuck(here, begin):
    os.mkfifo(gate := here.parent / "gate")
    run = begin(f"read x <{gate}; rm -r ./*", "--stall-after", "0.2")
    eventually(lambda: list(here.glob("stallscope-results/*/report.html")))
    assert results(here)[0].stalls[-1].cause.kind == "pipe-wait"
    gate.write_text("\n")
    run.communicate()
    [result] = results(here)
    assert (run.returncode, result.outcome) == (0, "passed") and "looks.jsonl.gz" in os.listdir(result.folder)


@pytest.mark.parametrize(("wait", "hang_after"), [("read x", "1h"), ("exec sleep 1000", "1")])
def test_the_folder_stays_away_from_a_program_that_only_waits(here, begin, wait, hang_after):
    begin(wait, "--stall-after", "0.2", "--hang-after", hang_after)
    [work] = waiting(here)
    eventually(lambda: (run := stallscope.load(work)).stalls and run.duration_s > 3)  # A page was due at 2 s.
    assert os.listdir(here) == []


def test_report_shows_a_run_that_is_under_way(here, begin):
    run = begin("read x")
    page = subprocess.check_output([STALLSCOPE, "report"], text=True).strip()
    assert os.path.isfile(page) and [result.outcome for result in results(here)] == ["running"]
    run.communicate(b"\n")
    assert [(f"{result.folder}/report.html", result.outcome) for result in results(here)] == [
        (page, "passed")
    ]
    assert b"no run is under way" in subprocess.run([STALLSCOPE, "report"], capture_output=True).stderr


def test_the_results_of_a_killed_command_are_delivered(here, begin):
    begin("read x").kill()
    eventually(lambda: not waiting(here))
    assert [result.outcome for result in results(here)] == ["interrupted"]


def test_the_next_run_delivers_what_a_killed_job_left(here, begin):
    top = psutil.Process(begin("read x").pid)
    job = [top, *top.children(recursive=True)]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for process in reversed(job):
            process.send_signal(number)
    psutil.wait_procs(job[:1])
    eventually(lambda: not [one for one in job if os.path.exists(f"/proc/{one.pid}/fd/0")])
    stallscope.run(["true"])
    assert ([result.name for result in results(here)], waiting(here)) == (["sh", "true"], [])


def test_files_never_wait_below_the_working_folder(here, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(here / "state"))
    assert stallscope.run(["find", "."]).output[0].text.split() == ["."]


def test_files_never_wait_where_they_would_go_with_a_killed_job(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        monkeypatch.setenv("XDG_STATE_HOME", memory)
        assert stallscope.run(["find", memory]).output[0].text.split() == [memory]


def test_a_home_folder_that_is_missing_is_not_made(here, monkeypatch):
    monkeypatch.delenv("XDG_STATE_HOME")
    monkeypatch.setenv("HOME", str(here.parent / "home"))
    assert stallscope.run(["find", "."]).output[0].text.split() == ["."]
    assert not (here.parent / "home").exists()


def test_an_error_of_ours_leaves_nothing_waiting(here, monkeypatch):
    monkeypatch.setattr("stallscope.runner.supervise.findings_after", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        stallscope.run(["true"])
    assert ([result.outcome for result in results(here)], waiting(here)) == (["passed"], [])


def test_a_step_that_cannot_be_stored_does_not_stand_in_for_the_run(here):
    spoil = "rm d/setup-1/*; echo mine >d/setup-1/result.json"
    (here / "r.yaml").write_text(f"name: r\ncommand: [sh, -c, exit 3]\nsetup: [[sh, -c, '{spoil}']]\n")
    assert subprocess.run([*RUN, "--out", "d", "r.yaml"], capture_output=True).returncode == 3


def test_a_name_that_another_machine_took_meanwhile_is_left_to_it(here):
    folder = RunFolder.claim(None, "bench", may_wait=True)
    os.write(folder.begin().journal, b"ours\n")
    (theirs := folder.results).mkdir(parents=True)
    (theirs / "journal.jsonl").write_text("theirs\n")
    assert folder.furnish() == folder.furnish() == theirs.with_name(f"{theirs.name}-2")
    folder.close()
    assert (theirs / "journal.jsonl").read_text() == "theirs\n"
