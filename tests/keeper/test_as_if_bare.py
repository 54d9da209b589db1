"""A bare command writes the bytes, and ends with the status, that it would without us."""

import os
import pty
import shlex
import subprocess
import sys

import pytest

import stallscope
from stallscope.linux.memory import Memory
from stallscope.probes.activity import python_stdout
from support import STALLSCOPE, need

QUICK = ["jq . x.json", "git diff --no-index a b", "tar cf - a b", "xz -c a", "ls", "zip -qX - a"]
QUICK += [f"""{sys.executable} -c 'import os; print("held back"); os.system("echo first")'"""]
MORE = [
    "gzip -c a",
    "bzip2 -c a",
    "zstd -c a",
    "grep --color=auto -n 1 a",
    "diff --color=auto a b",
    "ls --color=auto -l a missing",
    "git config --list --file missing",
    "git diff --no-index --stat a b",
    "openssl enc -base64 -in a",
    "cc -fsyntax-only -x c b",
    "make -f b",
    "cmake -P b",
    "objdump -s -b binary b",
    "sort -r a",
    "sed -n 2p a",
    "od -c b",
    "cmp a b",
    "find . -name a -print0",
    "stty -F /dev/tty",
    "bash -c 'test -t 1 || test -t 2'",
    f"{sys.executable} -m json.tool x.json",
]
OURS = f"{STALLSCOPE} run -q --details never --out ../out --"


def shell(script, folder):
    return subprocess.run(["bash", "-c", script], cwd=folder, capture_output=True, start_new_session=True)


@pytest.mark.parametrize("command", [*QUICK, *(pytest.param(c, marks=pytest.mark.long) for c in MORE)])
def test_redirected_output_and_status_equal_the_bare_runs(tmp_path, command):
    need(shlex.split(command)[0])
    (folder := tmp_path / "files").mkdir()
    (folder / "a").write_text("".join(f"{n}\n" for n in range(20000)))
    (folder / "b").write_text("1\ntwo\r\n")
    (folder / "x.json").write_text('{"a": [1, null, "é"]}')
    bare, ours = (
        shell(f"unset PYTHONUNBUFFERED; {prefix} {command} >../{name}; exit $?", folder)
        for name, prefix in (("bare", ""), ("ours", OURS))
    )
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "bare").read_bytes()
    assert (ours.returncode, ours.stderr.partition(b"stallscope: ")[0]) == (bare.returncode, bare.stderr)


SIGNALS = "grep -E 'Sig(Blk|Ign)' /proc/self/status"


@pytest.mark.parametrize(
    "script",
    [
        f"trap '' PIPE XFSZ USR1 CHLD TTOU HUP; env --block-signal=USR2,TERM @ {SIGNALS}",
        "trap '' PIPE; @ yes | head -n 1; exit ${PIPESTATUS[0]}",
        "@ /bin/echo lost >/dev/full",
        "@ sh -c 'echo lost >&2' 2</dev/null",
        "@ sh -c 'for n in 0 1 2; do test -e /proc/$$/fd/$n; echo $? >&3; done' 3>&1 <&- >&- 2>&-",
        "@ sh -c 'echo 1; echo 2 >&3; echo 3; echo 4 >&2; echo 5 >&4; echo 6 >&2' 3>&1 4>&2",
        "ulimit -f 0; @ sh -c 'exit 3'",
        ": >log; @ sh -c 'test -f /proc/$$/fd/9' >>log 9>>log",
    ],
)
def test_the_program_inherits_what_it_would_bare(tmp_path, script):
    (folder := tmp_path / "files").mkdir()
    bare, ours = (shell(script.replace("@", prefix) + "; exit $?", folder) for prefix in ("", OURS))
    assert (ours.returncode, ours.stdout) == (bare.returncode, bare.stdout)
    assert ours.stderr.partition(b"stallscope: ")[0] == bare.stderr


def test_the_environment_gains_only_the_recorders_two_variables(tmp_path):
    (folder := tmp_path / "files").mkdir()
    bare, ours = (set(shell(f"{prefix} env -0u _; :", folder).stdout.split(b"\0")) for prefix in ("", OURS))
    assert sorted(one.partition(b"=")[0] for one in bare ^ ours) == [b"OPENCL_LAYERS", b"STALLSCOPE_RING"]


def test_a_file_that_the_program_writes_itself_is_still_recorded(tmp_path):
    (folder := tmp_path / "files").mkdir()
    script = "import os; os.write(1, b'first\\n'); os.pwrite(1, b'last\\n', 1 << 40)"
    assert shell(f'{OURS} {sys.executable} -c "{script}" >f', folder).returncode == 0
    result = stallscope.load(tmp_path / "out")
    assert result.output_bytes == (folder / "f").stat().st_size == (1 << 40) + 5
    assert result.output[0].text.startswith("first\n") and result.output[-1].text.endswith("last\n")


def test_output_that_is_unflushed_on_its_way_to_a_file_is_shown(watch, build, tmp_path):
    with open(tmp_path / "log", "wb") as log:
        run = watch([build("run/buffered.c"), "2"], stdout=log)
    assert run.result["stalls"][-1]["unflushed"].endswith("row 2\nfloat : ")


def test_a_waiting_message_that_goes_to_a_file_is_no_work(watch, tmp_path):
    script = "import time\nwhile True: print('waiting for the device'); time.sleep(0.05)"
    with open(tmp_path / "log", "wb") as log:
        run = watch([sys.executable, "-c", script], stdout=log)
    assert run.verdict == ("hung", "polling")


def test_both_streams_are_appended_to_one_file_in_their_order(tmp_path):
    (folder := tmp_path / "files").mkdir()
    shell(f"echo 0 >f; {OURS} sh -c 'echo 1; echo 2 >&2; echo 3' >>f 2>&1; echo 4 >>f", folder)
    assert (folder / "f").read_text().split() == list("01234")


def test_a_reader_that_leaves_ends_only_the_process_that_writes_again(tmp_path):
    (folder := tmp_path / "files").mkdir()
    done = shell(f"{OURS} sh -c 'yes; echo $? >saved' | head -n 1; echo ${{PIPESTATUS[0]}}", folder)
    assert (done.stdout, (folder / "saved").read_text()) == (b"y\n0\n", "141\n")


@pytest.mark.parametrize(("stream", "seen"), [("stdout", "out\n"), ("stderr", "err\n")])
def test_only_a_stream_that_is_a_terminal_for_us_is_one_for_the_program(start, tmp_path, stream, seen):
    ours, theirs = pty.openpty()
    script = "test -t 1 && echo out >>seen; test -t 2 && echo err >>seen; :"
    start(["sh", "-c", script], "-q", **{stream: theirs}).finish()
    os.close(ours)
    os.close(theirs)
    assert (tmp_path / "seen").read_text() == seen


def test_recipes_and_trials_keep_terminals_unless_told_otherwise(tmp_path):
    def has_terminal(target, **options):
        folder = tmp_path / str(len(os.listdir(tmp_path)))
        return stallscope.run(target, out=folder, details="never", **options).exit_code == 0

    (plain := tmp_path / "plain.yaml").write_text("command: [test, -t, '1']")
    (piped := tmp_path / "piped.yaml").write_text("command: [test, -t, '1']\npty: false")
    assert has_terminal(["test", "-t", "1"]) and has_terminal(plain, relay=True)
    assert not has_terminal(piped) and has_terminal(piped, pty=True)


@pytest.mark.parametrize("flags", [(), pytest.param(("-static", "-s"), marks=pytest.mark.long)])
def test_unflushed_output_is_progress_and_is_shown(watch, build, flags):
    run = watch([build("run/buffered.c", *flags), "50"])  # for longer than hang_after
    stall = run.result["stalls"][-1]
    assert (run.verdict[0], run.stdout) == ("hung", b"")
    assert stall["start_s"] >= 2.5 and stall["unflushed"].endswith("row 49\nrow 50\nfloat : ")
    page = (run.out / "report.html").read_text()
    assert "not yet flushed" in page and "row 50" in page and "not yet flushed: float :" in run.stderr


@pytest.mark.long
def test_an_unflushed_waiting_message_is_no_progress(watch, build):
    run = watch([build("run/buffered.c"), "150", "waits"], timeout=3)
    assert run.result["stalls"][-1]["start_s"] < 2


BUFFERING = ("env", "-u", "PYTHONUNBUFFERED", sys.executable, "-c")


def test_what_python_has_not_flushed_is_progress_and_is_shown(watch):
    script = (
        "import time\nfor n in range(50): print('row', n); time.sleep(0.05)\nwhile True: time.sleep(0.05)"
    )
    run = watch([*BUFFERING, script])
    stall = run.result["stalls"][-1]
    assert (run.verdict[0], run.stdout) == ("hung", b"")
    assert stall["start_s"] >= 2.4 and stall["unflushed"].endswith("row 48\nrow 49\n")


@pytest.mark.parametrize(
    ("script", "text"),
    [
        ("pass", ""),
        ("sys.stdout.write('one')", "one"),
        ("sys.stdout.buffer.write(b'raw '); print('é', 2)", "raw é 2\n"),
        ("print('gone', flush=True); f = open(os.devnull, 'w'); f.write('elsewhere')", ""),
    ],
)
def test_pythons_buffers_are_read(script, text):
    script = f"import os, sys; {script}; os.write(2, b'!'); os.read(0, 1)"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*BUFFERING, script], **pipes) as child:
        assert child.stderr.read(1) == b"!"
        with Memory(child.pid) as memory:
            assert python_stdout.held(memory, python_stdout.find(memory)) == (
                len(text.encode()),
                text.encode(),
            )
        child.communicate()
