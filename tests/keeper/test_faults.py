"""Faults of the machine and of our surroundings: each ends with a clear message and the evidence kept."""

import gc
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

import stallscope
from stallscope.keeper.output import back_pressure
from stallscope.runner.publish import publish
from support import PROGRAMS, STALLSCOPE, eventually, need, unshare


def shell(script, folder):
    return subprocess.run(
        ["bash", "-c", script], cwd=folder, capture_output=True, text=True, errors="replace"
    )


def in_own_mounts(script, folder):
    env = os.environ | {"TMPDIR": str(folder)}
    return subprocess.run(
        [*unshare("-rm"), "sh", "-c", script], cwd=folder, env=env, capture_output=True, text=True
    )


def rescued(stderr):
    return stallscope.load(re.search(r"the results are in (\S+) instead", stderr)[1])


def test_a_full_disk_harms_neither_the_run_nor_its_evidence(tmp_path):
    done = in_own_mounts(
        "mkdir d; mount -t tmpfs -o size=16k none d; stallscope run --out d -- seq 20000", tmp_path
    )
    assert (done.returncode, done.stdout.split()[-1]) == (125, "20000")
    assert "No space left on device" in done.stderr
    result = rescued(done.stderr)
    assert (result.outcome, result.output[-1].text.split()[-1]) == ("passed", "20000")


def test_a_core_that_fills_the_disk_makes_way_for_the_report(tmp_path):
    program = f"{sys.executable} -c 'import signal; signal.pause()'"
    run = f"stallscope run --out d --timeout 3 --dump core -- {program}"
    done = in_own_mounts(f"mkdir d; mount -t tmpfs -o size=1m none d; {run}; echo $?; ls d", tmp_path)
    status, *files = done.stdout.split()
    assert (status, "report.html" in files, [name for name in files if "core" in name]) == ("124", True, [])
    assert "the core file: No space left on device" in done.stderr


def test_a_read_only_folder_is_refused_before_the_program_starts(tmp_path):
    done = in_own_mounts("mkdir d; mount -t tmpfs -o ro none d; stallscope run --out d -- echo ran", tmp_path)
    assert (done.returncode, done.stdout) == (125, "")
    assert "Read-only file system" in done.stderr


@pytest.mark.parametrize("deed", ["rm -r a", "rm a/d/*"])
def test_a_folder_that_vanishes_is_made_again_with_all_its_evidence(tmp_path, deed):
    done = shell(f"stallscope run --out a/d -- sh -c 'echo before; {deed}; echo after >&2'", tmp_path)
    files = {path.name: path.read_text() for path in (tmp_path / "a/d").iterdir()}
    assert (done.returncode, files["stdout.log"], files["stderr.log"]) == (0, "before\n", "after\n")
    assert "report.html" in files and '"Ended"' in files["journal.jsonl"] and len(files) == 5


def test_never_writes_among_someone_elses_files(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    done = shell("stallscope run --out . -- echo ran", tmp_path)
    assert (done.returncode, done.stdout, os.listdir(tmp_path)) == (125, "", ["report.html"])
    assert "already holds files" in done.stderr


@pytest.mark.parametrize("name", ["result.json", "report.html", "journal.jsonl"])
def test_a_folder_that_is_put_to_another_use_in_mid_run_is_left_alone(tmp_path, name):
    script = f"rm d/*; echo mine >d/{name}; exit 3"
    done = shell(f"TMPDIR={tmp_path} stallscope run --out d -- sh -c '{script}'", tmp_path)
    assert (done.returncode, rescued(done.stderr).exit_code) == (3, 3)
    assert {path.name: path.read_text() for path in (tmp_path / "d").iterdir()} == {name: "mine\n"}


def test_someone_elses_looks_are_not_added_to(watch, tmp_path):
    run = watch(["sh", "-c", "cd out-*; rm -f looks*; echo mine >looks.jsonl.gz; read x"])
    assert (run.verdict[0], (run.out / "looks.jsonl.gz").read_text()) == ("hung", "mine\n")


@pytest.mark.parametrize("deed", ["rm -r d", "rm -r d/*; echo mine >d/result.json"])
@pytest.mark.parametrize("words", ["sweep --vary n=1,4,9", "bisect --param n -p n=9"])
def test_a_series_whose_folder_is_taken_away_keeps_its_trials_elsewhere(tmp_path, words, deed):
    script = f"if [ -e ran ]; then {deed}; fi; touch ran; : {{{{n}}}}"
    done = shell(f"TMPDIR={tmp_path} stallscope {words} --out d -- sh -c '{script}'", tmp_path)
    assert (done.returncode, len(rescued(done.stderr).trials)) == (125, 1), done.stderr
    assert [path.read_text() for path in tmp_path.glob("d/*")] == ["mine\n"] * ("mine" in deed)


def test_git_does_not_see_the_results(tmp_path):
    done = shell("git init -q && stallscope run -- git status --porcelain", tmp_path)
    assert (done.returncode, done.stdout) == (0, "")


def test_runs_started_together_get_folders_of_their_own(tmp_path):
    shell("for i in 1 2 3 4; do stallscope run -- echo $i & done; wait", tmp_path)
    folders = tmp_path.glob("stallscope-results/echo-*")
    assert sorted(stallscope.load(folder).output[0].text for folder in folders) == [
        "1\n",
        "2\n",
        "3\n",
        "4\n",
    ]


def test_a_closed_stdout_ends_the_program_as_a_pipe_would(tmp_path):
    done = shell("stallscope run --out d -- yes | head -n 1; echo ${PIPESTATUS[0]}", tmp_path)
    assert done.stdout == "y\n141\n"
    assert "reader of its stdout has gone" in done.stderr


def test_output_that_we_took_and_cannot_write_is_an_error_and_is_kept(tmp_path):
    done = shell("stallscope run --pty --out d -- echo precious >/dev/full", tmp_path)
    assert (done.returncode, (tmp_path / "d/stdout.log").read_text()) == (125, "precious\n")
    assert "No space left" in done.stderr


@pytest.mark.parametrize("words", ["recipes", "recipes show demo", "--help"])
def test_a_full_disk_under_our_own_output_is_not_called_a_bug(tmp_path, words):
    done = shell(f"env -u PYTHONUNBUFFERED stallscope {words} >/dev/full", tmp_path)
    assert (done.returncode, done.stderr) == (125, "error: cannot go on: No space left on device\n")


@pytest.mark.parametrize(
    "words",
    ["sweep --vary n=1,2 --csv table -- true {{n}} | true", "run --repeat 2 -- sh -c 'echo x; :' >&-"],
)
def test_a_series_that_passed_says_so_without_a_stdout(tmp_path, words):
    done = shell(f"stallscope {words}; exit ${{PIPESTATUS[0]}}", tmp_path)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "table").exists() == ("--csv" in words)


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-"])
def test_a_program_on_terminals_runs_with_a_standard_stream_of_ours_closed(tmp_path, closed):
    shell(f"stallscope run --pty --out d -- sh -c 'echo out; echo err >&2' {closed}", tmp_path)
    result = stallscope.load(tmp_path / "d")
    assert (result.outcome, result.output_bytes) == ("passed", 8)
    assert all(map(json.loads, (tmp_path / "d/journal.jsonl").read_text().splitlines()))


def test_a_slow_reader_is_no_hang_of_the_programs(start):
    run = start(["seq", "300000"], "--stall-after", "0.2", "--hang-after", "0.5")
    eventually(lambda: re.search(r'"at_s":[2-9]', run.journal()))
    assert (run.finish().status, run.stdout.split()[-1]) == (0, b"300000")
    assert "back-pressure" in [pause["reason"] for pause in run.result["pauses"]]


def test_a_slow_reader_does_not_use_up_a_phases_time(start, tmp_path):
    (tmp_path / "r.yaml").write_text(
        "command: [sh, -c, 'echo Begin; seq 200000']\nphases: [{name: k, start: Begin, timeout: 3s}]"
    )
    run = start([], "r.yaml")
    eventually(lambda: re.search(r'"at_s":[4-9]|"Ended"', run.journal()))
    assert (run.finish().status, run.stdout.split()[-1]) == (0, b"200000")
    assert "held it up" in run.findings["slow-reader"]


def test_many_short_waits_for_a_reader_add_up(monkeypatch):
    clock = SimpleNamespace(monotonic=itertools.count(0, 0.001).__next__, thread_time=lambda: 0)
    monkeypatch.setattr(back_pressure, "time", clock)
    timer, events = back_pressure.WriteTimer(), []
    for _ in range(2000):
        with timer:
            pass
    account = back_pressure.BackPressure(events.append)
    assert account.update(timer, 4, pause_after_s=0.2) == (pytest.approx(2), False)
    account.finish(4)
    assert [finding.kind for event in events for finding in event.findings] == ["slow-reader"]


def test_a_long_ending_is_no_suspension_and_begins_no_phase(start, tmp_path):
    (tmp_path / "bench").write_text("trap 'echo Cleaning; sleep 3.5; exit' TERM; echo Working; read x")
    (tmp_path / "r.yaml").write_text(
        "command: [sh, bench]\nphases: [{name: a, start: Work}, {name: b, start: Clean}]"
    )
    run = start([], "r.yaml", "--no-pty", "--timeout", "1", "--grace", "30", "--details", "never").finish()
    assert run.stdout.endswith(b"Cleaning\n") and 'in "a"' in run.result["summary"]
    assert "suspended" not in [pause["reason"] for pause in run.result["pauses"]]


def test_output_that_is_read_after_the_exit_is_not_dated_after_it(start, tmp_path):
    script = "head -c 70000 /dev/zero; sleep 1; echo; echo Timing; echo took 1"
    (tmp_path / "r.yaml").write_text(
        f"command: [sh, -c, '{script}']\nphases: [{{name: k, start: Timing}}]\n"
        "metrics: [{name: t, pattern: 'took (.+)'}]"
    )
    run = start([], "r.yaml", "--no-pty")
    program = int(eventually(lambda: re.search(r'"Launched","pid":(\d+)', run.journal()))[1])
    eventually(lambda: not os.path.exists(f"/proc/{program}"))
    result = run.finish().result
    [phase], [metric] = result["phases"], result["metrics"]
    assert phase["start_s"] <= phase["end_s"] and phase["end_s"] == pytest.approx(
        result["duration_s"], abs=0.1
    )
    assert metric["at_s"] <= phase["end_s"]


@pytest.mark.parametrize("terminal", ["--pty", "--no-pty"])
def test_the_time_limit_holds_although_nobody_reads_and_the_reader_is_blamed(start, terminal):
    run = start(["yes"], "--timeout", "2", "--details", "never", terminal)
    assert run.process.wait() == 124
    result = run.finish().result
    assert "its output, which is not being read" in result["summary"]
    assert "back-pressure" in [pause["reason"] for pause in result["pauses"]]
    assert sum(len(c["text"]) + c["skipped_bytes"] for c in result["output"]) == result["output_bytes"] > 0


@pytest.mark.parametrize(
    ("flags", "status"),
    [(["--timeout", "0.5"], 124), ([], 143), pytest.param(["--repeat", "2"], 130, marks=pytest.mark.long)],
)
def test_our_last_words_do_not_wait_for_ever_for_a_reader(start, flags, status):
    run = start(["yes"], *flags, stderr=subprocess.STDOUT)
    if status != 124:
        eventually(lambda: any('"at_s":1.' in path.read_text() for path in run.out.rglob("journal.jsonl")))
        run.process.terminate()
    assert run.process.wait() == status
    run.finish()


def test_a_killed_keeper_has_stored_the_end_of_a_long_output(start):
    run = start(["sh", "-c", "seq 100000; echo LAST$((1 + 1)); read x"], stdout=subprocess.DEVNULL)
    eventually(lambda: "LAST2" in run.journal())
    run.lineage()[2].kill()
    result = run.finish().result
    assert result["output"][-1]["text"].endswith("LAST2\n") and not result["stalls"] and not result["gaps"]


def test_a_program_may_close_and_reopen_its_terminal(start):
    script = "t=$(readlink /proc/$$/fd/1); exec >&- 2>&-; sleep 0.2; echo back >$t"
    assert start(["sh", "-c", script], "--pty").finish().stdout == b"back\n"


@pytest.mark.parametrize("size", [20 << 20, pytest.param(1 << 30, marks=pytest.mark.long)])
def test_one_huge_line_is_relayed_whole_and_stored_by_its_ends(tmp_path, size):
    line = f"printf first; head -c {size} /dev/zero | tr '\\0' x; printf last"
    assert shell(f'stallscope run --out d -- sh -c "{line}" | wc -c', tmp_path).stdout == f"{size + 9}\n"
    output = stallscope.load(tmp_path / "d").output
    assert output[0].text.startswith("first") and output[-1].text.endswith("last")
    assert sum(len(chunk.text) + chunk.skipped_bytes for chunk in output) == size + 9
    assert (tmp_path / "d/result.json").stat().st_size < 1 << 20


def test_a_process_that_we_may_not_trace_is_unknown_and_the_gap_is_explained(watch):
    code = "import ctypes, signal; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); signal.pause()"
    without_privilege = [need("setpriv"), "--bounding-set", "-sys_ptrace"] if os.geteuid() == 0 else []
    run = watch([sys.executable, "-c", code], timeout=4, prefix=without_privilege)
    assert run.verdict == ("timeout", "unknown")
    assert "may not trace" in run.stderr and "stallscope doctor" in run.stderr


def test_a_busy_program_under_another_tracer_is_never_called_hung(watch, build):
    run = watch([need("strace"), "-o", "/dev/null", build("run/healthy.c"), "computes"], timeout=4)
    assert run.verdict == ("timeout", "unknown")
    assert "is tracing it" in run.stderr


def test_a_step_of_the_wall_clock_changes_nothing(watch, build, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import itertools, time\ntime.time = itertools.count(1e9, 86400).__next__\n"
    )
    assert watch(["sleep", "2"], env={"PYTHONPATH": str(tmp_path)}).verdict == ("passed", None)


def test_a_pattern_that_backtracks_without_end_does_not_hold_the_watchdog_up(start, build, tmp_path):
    command = f"[sh, -c, 'echo {'ab' * 60}!; exec {build('run/stuck.c')} never_woken']"
    (tmp_path / "r.yaml").write_text(f"command: {command}\nwatch: {{ignore: '^(ab|abab|(ab)+)+$'}}\n")
    run = start([], "r.yaml", "--stall-after", "0.3", "--hang-after", "3").finish()
    assert run.verdict == ("hung", "deadlock")
    assert "took over" in run.findings["slow-pattern"]


def test_a_torn_last_line_is_no_error_and_a_newer_format_is_refused(start, tmp_path):
    run = start(["echo", "kept"]).finish()
    shutil.copytree(run.out, tmp_path / "torn", ignore=shutil.ignore_patterns("result.json", "report.html"))
    (tmp_path / "torn/journal.jsonl").write_text(run.journal().partition('"Ended"')[0])
    assert subprocess.run([STALLSCOPE, "report", tmp_path / "torn"]).returncode == 0
    assert "kept" in (tmp_path / "torn/report.html").read_text()
    (run.out / "result.json").write_text(json.dumps(run.result | {"format": 99}))
    with pytest.raises(stallscope.StallscopeError, match="format 99"):
        stallscope.load(run.out)


def test_no_secret_from_the_environment_is_stored(start):
    secret = "hunter2-correct-horse"
    run = start(
        ["sh", "-c", "exit 1", f"x{secret}", "{{password}}"],
        "-p",
        f"password={secret[::-1]}",
        env={"HF_TOKEN": secret},
    ).finish()
    assert secret[::-1] not in run.journal()
    assert not [path for path in run.out.iterdir() if secret.encode() in path.read_bytes()]


def test_a_read_of_the_process_that_blocks_is_abandoned(watch, build, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import threading\n"
        "from stallscope.keeper import stalls\n"
        "from stallscope.probes.threads import snapshot\n"
        "stalls._LOOK_LIMIT_S, take = 3, snapshot.take\n"
        "snapshot.take = lambda *given: take(*given) if given[-1] else threading.Event().wait()\n"
    )
    run = watch([build("run/stuck.c"), "never_woken"], env={"PYTHONPATH": str(tmp_path)})
    assert run.verdict == ("hung", "deadlock")
    assert "reading the process blocked" in run.stderr


def test_a_reused_pid_is_not_taken_for_ours(tmp_path):
    (tmp_path / "reuse.py").write_text(
        "import pathlib, subprocess\n"
        "from stallscope.linux.tree import Tree\n"
        "top = subprocess.Popen(['sh', '-c', 'sleep 1000 & echo $!; read x; kill $!; wait; echo; read x'],\n"
        "                       stdin=-1, stdout=-1, bufsize=0)\n"
        "pid, tree = int(top.stdout.readline()), Tree(top.pid)\n"
        "assert [member.pid for member in tree.scan()] == [top.pid, pid]\n"
        "subprocess.run(['sleep', '0.02'])  # start times come in clock ticks\n"
        "top.stdin.write(b'\\n'), top.stdout.readline()\n"
        "pathlib.Path('/proc/sys/kernel/ns_last_pid').write_text(str(pid - 1))\n"
        "assert subprocess.Popen(['sleep', '1000']).pid == pid\n"
        "print([member.pid for member in tree.scan()] == [top.pid])\n"
    )
    done = in_own_mounts(f"unshare -pf --mount-proc {sys.executable} reuse.py", tmp_path)
    assert done.stdout == "True\n", done.stderr


def test_a_stranger_that_gets_a_members_pid_is_neither_examined_nor_ended(tmp_path, build):
    member = "sleep 1000 & echo $!; read x; kill $!; wait; echo; exec $0 never_woken"
    (tmp_path / "reuse.py").write_text(
        "import pathlib, subprocess, sys\n"
        "from support import eventually\n"
        "run = subprocess.Popen(sys.argv[1:], stdin=-1, stdout=-1, bufsize=0)\n"
        "pid = int(run.stdout.readline())\n"
        "eventually(lambda: f'\"pid\":{pid},' in pathlib.Path('out/journal.jsonl').read_text())\n"
        "run.stdin.write(b'\\n'), run.stdout.readline()\n"
        "while True:  # A thread of the keeper's may be the quicker.\n"
        "    pathlib.Path('/proc/sys/kernel/ns_last_pid').write_text(str(pid - 1))\n"
        "    if (stranger := subprocess.Popen(['tail', '-f', '/dev/null'])).pid == pid: break\n"
        "print(run.wait(), stranger.poll())\n"
    )
    limits = ["--stall-after", "0.3", "--hang-after", "3", "--details", "never"]
    command = [STALLSCOPE, "run", "--out", "out", *limits, "--", "sh", "-c", member, build("run/stuck.c")]
    done = subprocess.run(
        [*unshare("-rpf", "--mount-proc"), sys.executable, "reuse.py", *command],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(PROGRAMS.parent)},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "124 None\n", done.stderr
    first, *_, last = stallscope.load(tmp_path / "out").stalls
    assert "sleep" in {stack.process for stack in first.stacks}
    assert {stack.process for stack in last.stacks} == {"stuck"}


def test_a_report_written_again_and_again_piles_up_no_garbage(tmp_path):
    result = stallscope.run(["echo", "row"], out=tmp_path)
    gc.collect()
    gc.disable()
    try:
        publish(tmp_path, result)
        after_one = gc.collect()
        for _ in range(5):
            publish(tmp_path, result)
        assert gc.collect() <= after_one
    finally:
        gc.enable()
