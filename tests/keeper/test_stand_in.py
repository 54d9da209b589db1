"""`run` in the place of timeout(1): bytes, streams, input and exit statuses."""

import os
import random
import signal
import subprocess
import sys

import pytest

import stallscope
from support import STALLSCOPE, eventually


def python(code):
    return [sys.executable, "-c", code]


@pytest.mark.parametrize("flags", [(), ("--pty",)])
def test_passes_every_byte_on_and_keeps_the_streams_apart(start, tmp_path, flags):
    out, err = (random.Random(seed).randbytes(300_000) + b"\r\n\n\x04\x03" for seed in (1, 2))
    (tmp_path / "o").write_bytes(out)
    (tmp_path / "e").write_bytes(err)
    with open(tmp_path / "seen", "wb") as seen:
        run = start(["sh", "-c", "cat o & cat e >&2; wait"], "--quiet", *flags, stderr=seen).finish()
    assert (run.status, run.stdout, (tmp_path / "seen").read_bytes()) == (0, out, err)
    assert (run.out / "stdout.log").read_bytes() == out


@pytest.mark.parametrize(("flags", "seen"), [(("--pty",), b"True True\n"), ((), b"False False\n")])
def test_the_program_sees_terminals_in_place_of_pipes_only_if_told_so(start, flags, seen):
    assert start(python("import os; print(os.isatty(1), os.isatty(2))"), *flags).finish().stdout == seen


def test_passes_stdin_and_other_descriptors_on(tmp_path):
    script = f"printf 'a\\0b' | {STALLSCOPE} run -- cat - /dev/fd/3 3<<E\nc\nE"
    assert subprocess.run(script, shell=True, cwd=tmp_path, capture_output=True).stdout == b"a\0bc\n"


def test_arguments_that_are_not_text_arrive_whole(start):
    run = start(["printf", "%s", os.fsdecode(b"caf\xe9 {{x}}")]).finish()
    assert (run.status, run.stdout) == (0, b"caf\xe9 {{x}}")


def test_the_program_starts_with_ordinary_signal_handling(start):
    run = start(["grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"]).finish()
    bare = subprocess.run(["grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"], capture_output=True)
    assert run.stdout == bare.stdout


@pytest.mark.parametrize(
    ("command", "status", "outcome", "for_git"),
    [
        (["true"], 0, "passed", 0),
        (["sh", "-c", "exit 7"], 7, "failed", 1),
        (["sh", "-c", "kill -SEGV $$"], 139, "crashed", 1),
        (["/dev/null"], 126, "error", 125),
        (["no-such-program"], 127, "error", 125),
    ],
)
def test_exit_statuses(start, command, status, outcome, for_git):
    runs = [start(command, "--details", "never", *flags) for flags in ((), ("--git-bisect",))]
    assert [run.finish().status for run in runs] == [status, for_git]
    assert runs[0].result["outcome"] == outcome
    assert (runs[0].out / "report.html").exists()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["run"], "nothing to run"),
        (["run", "sleep", "1"], "put -- before"),
        (["run", "--timeout", "soon", "--", "true"], '"soon" is not a duration'),
        (["run", "-p", "n", "--", "true"], "NAME=VALUE"),
        (["run", "--hang-after", "0", "--", "true"], "longer than 0"),
        (["attach", "4194304"], "no running process"),
    ],
)
def test_bad_usage_exits_125_and_names_the_cause(tmp_path, words, said):
    done = subprocess.run([STALLSCOPE, *words], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, list(tmp_path.iterdir())) == (125, [])
    assert said in done.stderr


def test_runs_a_script_without_an_interpreter_line(start, tmp_path):
    (tmp_path / "script").write_text("echo ran\n")
    (tmp_path / "script").chmod(0o755)
    assert start(["./script"]).finish().stdout == b"ran\n"


def test_a_time_limit_ends_a_program_that_keeps_printing(watch):
    run = watch(["sh", "-c", "while :; do echo row; sleep 0.1; done"], timeout=1)
    assert (run.status, run.result["outcome"], run.result["stalls"][-1]["end_s"]) == (124, "timeout", None)
    assert run.result["stalls"][-1]["stacks"]


def test_a_stall_that_ends_is_kept_and_the_report_exists_while_it_lasts(start):
    run = start(["sh", "-c", "echo one; read go; echo two"], "--stall-after", "0.2")
    page = run.out / "report.html"
    eventually(lambda: page.exists() and "input-wait" in page.read_text())
    assert run.verdict == ("running", "input-wait")
    run.process.stdin.write(b"\n")
    run.process.stdin.flush()
    assert run.finish().verdict == ("passed", None)
    (stall,) = run.result["stalls"]
    assert stall["end_s"] > stall["start_s"] and stall["cause"]["kind"] == "input-wait"


def test_answers_prompts_on_any_stream(start, tmp_path):
    (tmp_path / "ask.yaml").write_text(
        "command: [sh, -c, 'printf Device?; read a; printf Sure? >/dev/tty; read b </dev/tty; echo $a$b']\n"
        "answers: [{prompt: 'Device\\?', send: '1'}, {prompt: 'Sure', send: y}]\n"
    )
    assert start([], "ask.yaml").finish().stdout == b"Device?1y\n"


def test_a_memory_cap_ends_the_run(start, tmp_path):
    grow = "import time; hoard = b'x' * (200 << 20); time.sleep(1000)"
    (tmp_path / "cap.yaml").write_text(
        f'command: [{sys.executable}, -c, "{grow}"]\nwatch: {{max_rss: 100MB}}\n'
    )
    run = start([], "cap.yaml", "--details", "never").finish()
    assert (run.status, run.result["outcome"]) == (1, "failed")
    assert "over the limit" in run.findings["memory-limit"]


def test_steps_run_around_the_program_and_a_failed_set_up_is_our_error(start, tmp_path):
    steps = "warmup: [[sh, -c, 'echo warm >>log']]\ncleanup: [[sh, -c, 'echo clean >>log']]\n"
    for name, setup in (("good", "echo set >>log"), ("bad", "exit 3")):
        recipe = f"command: [sh, -c, 'echo run >>log']\nsetup: [[sh, -c, '{setup}']]\n{steps}"
        (tmp_path / f"{name}.yaml").write_text(recipe)
    assert [start([], f"{name}.yaml").finish().status for name in ("good", "bad")] == [0, 125]
    assert (tmp_path / "log").read_text().split() == ["set", "warm", "run", "clean", "clean"]


def test_the_python_api_returns_the_result_and_restores_signal_handlers(tmp_path, capfd):
    handler = signal.getsignal(signal.SIGINT)
    result = stallscope.run(
        ["sh", "-c", "echo {{n}}; exit 3"], {"n": 42}, out=tmp_path / "out", details="never"
    )
    assert (result.outcome, result.exit_code, result.output[0].text) == ("failed", 3, "42\n")
    assert stallscope.load(tmp_path / "out") == result
    assert capfd.readouterr() == ("", "")
    assert signal.getsignal(signal.SIGINT) is handler


def test_any_recipes_claimed_time_is_held_against_the_clock(start, tmp_path):
    metric = r"{name: time, pattern: 'time: (?P<value>\d+)', unit: s}"
    (tmp_path / "r.yaml").write_text(f"command: [echo, 'time: 5000']\nmetrics: [{metric}]\n")
    run = start([], "r.yaml").finish()
    assert run.status == 0 and "suspect-timing" in run.findings


def test_streams_that_go_to_one_place_keep_their_order(start):
    run = start(
        ["sh", "-c", "for i in $(seq 50); do echo o$i; echo e$i >&2; done"], "-q", stderr=subprocess.STDOUT
    )
    assert run.finish().stdout.decode().split() == [f"{side}{i}" for i in range(1, 51) for side in "oe"]


def test_a_user_signal_is_the_programs_own(start):
    run = start(["sh", "-c", "trap 'echo saved; exit 0' USR1; echo armed; while :; do sleep 0.1; done"])
    assert run.line() == "armed"
    for process in run.lineage()[:3]:
        process.send_signal(signal.SIGUSR1)
    assert (run.finish().status, run.stdout) == (0, b"saved\n")


def test_the_program_gets_our_environment_and_on_a_terminal_only_pagers_besides(tmp_path):
    done = subprocess.run(
        [STALLSCOPE, "run", "--pty", "--calls", "off", "--", "/usr/bin/env"],
        env={},
        cwd=tmp_path,
        capture_output=True,
    )
    assert all(line.endswith(b"PAGER=cat") for line in done.stdout.split()) and done.stdout
