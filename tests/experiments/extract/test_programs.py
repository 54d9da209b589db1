"""extract on real OpenCL programs. Each reproducer is then built and run as its README says."""

import json
import os
import signal
import subprocess
import sys

import pytest

import stallscope
from stallscope.model.errors import StallscopeError
from support import PROGRAMS, STALLSCOPE, need

LIMITS = {"stall_after": 0.3, "hang_after": 0.6, "end_on": "proven", "timeout": 90}


@pytest.fixture
def extract(build, tmp_path, monkeypatch):
    application = build("extract/application.c", "-lOpenCL")
    monkeypatch.chdir(PROGRAMS / "extract")
    return lambda *scene, **more: stallscope.extract(
        [application, *scene], out=tmp_path / "out", **LIMITS | more
    )


@pytest.fixture
def reproducer(tmp_path):
    return tmp_path / "out" / "reproducer"


@pytest.fixture
def only_here(monkeypatch):
    """Leaves out the other devices, which the demo's test covers."""
    monkeypatch.setattr("stallscope.experiments.extract.elsewhere.Comparer.everywhere", lambda *_: ())


def built(folder):
    subprocess.run(f"{need('cc')} -Wall -Wextra -Werror *.c -lOpenCL", shell=True, cwd=folder, check=True)
    return ["./a.out"]


def ends_with(folder):
    return subprocess.run(built(folder), cwd=folder, capture_output=True, text=True)


def spins(folder, monkeypatch):
    monkeypatch.chdir(folder)
    run = stallscope.run(built(folder), out=folder.parent / "again", **LIMITS)
    return run.outcome == "hung"


@pytest.mark.long
def test_a_hang_on_data_from_an_earlier_kernel(extract, reproducer, only_here, monkeypatch):
    result = extract("data")
    assert (result.reproduced, result.replayed_by, result.kernel, result.launch) == (True, "c", "follow", 3)
    assert (result.work, result.zeroed) == ("global 16, local 16, offset 32", ("weights",))
    assert os.listdir(reproducer / "data") == ["next.bin"]
    assert spins(reproducer, monkeypatch)


@pytest.mark.long
def test_five_build_options_shrink_to_the_two_that_matter(extract, reproducer, only_here, monkeypatch):
    result = extract("options")
    assert result.reproduced and result.options == ("-D EVEN_STEPS", "-DODD_WALL=1")
    assert "#include" not in (reproducer / "kernel.cl").read_text()
    assert spins(reproducer, monkeypatch)


def test_a_crash_is_pinned_on_one_of_many_queued_launches(extract, reproducer, tmp_path):
    result = extract("crash", quick=True)
    assert (result.reproduced, result.kernel, result.launch, result.exit_status) == (True, "poke", 7, 0)
    assert reproducer.stat().st_mode & 0o077 == 0 and "your kernel's source" in result.notes[-1]
    stored = [
        path for path in (tmp_path / "out").rglob("*") if path.is_file() and reproducer not in path.parents
    ]
    assert not [path for path in stored if b"out[at] = 1" in path.read_bytes()]
    assert ends_with(reproducer).returncode == -signal.SIGSEGV


@pytest.mark.long
def test_oclgrind_puts_a_stray_write_down_to_the_kernel(extract, tmp_path):
    need("oclgrind")
    result = extract("crash")
    assert result.blame == "kernel" and "invalid write of size 4" in result.summary
    assert (
        "out[at]"
        not in (tmp_path / "out/report.html").read_text() + (tmp_path / "out/result.json").read_text()
    )


@pytest.mark.long
def test_a_build_that_never_ends(extract, reproducer):
    result = extract("build", timeout=4, quick=True)
    assert (result.reproduced, result.kernel) == (True, None)
    assert "the build does not finish within" in result.summary
    assert "#if L60" in (reproducer / "kernel.cl").read_text()
    with pytest.raises(subprocess.TimeoutExpired):
        subprocess.run(built(reproducer), cwd=reproducer, timeout=1)


@pytest.mark.long
def test_a_hang_that_needs_an_earlier_launch(extract, monkeypatch):
    monkeypatch.setenv("POCL_MAX_PTHREAD_COUNT", "1")  # Each thread has local memory of its own.
    result = extract("leftover", quick=True)
    assert (result.reproduced, result.kernel, result.earlier_launches) == (True, "look", 3)
    assert any("finishes in" in step.text and "by itself" in step.text for step in result.steps)


def test_a_hang_on_the_host_is_not_in_a_kernel(extract, reproducer):
    result = extract("host")
    assert (result.answer, result.reproduced, result.exit_status) == ("not-in-a-kernel", False, 1)
    assert "not in a kernel" in result.summary and len(result.trials) == 1
    assert not reproducer.exists()


def test_every_kind_of_argument_replays_to_the_applications_outputs(extract, reproducer):
    result = extract("everything", kernel="blend", launch=2, quick=True)
    assert (result.answer, result.outputs, result.reproduced, result.exit_status) == (
        "captured",
        "same",
        False,
        0,
    )
    launch = json.loads((reproducer / "capture.json").read_text())["launches"][0]
    changed = {name for name, file in launch["outputs"].items() if file != launch["inputs"][name]}
    assert changed == {"whole", "copy", "list", "out"}
    replay = [sys.executable, "-m", "stallscope.kernels", "replay", reproducer]
    for output in ends_with(reproducer).stdout, subprocess.check_output(replay, text=True):
        assert output.count("is the same as in the application") == 7


@pytest.mark.long
def test_without_a_compiler_pyopencl_proves_it(extract, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    result = extract("crash", quick=True)
    assert (result.reproduced, result.replayed_by) == (True, "pyopencl")
    assert "through pyopencl" in result.summary and "no C compiler" in result.notes[0]


def test_buffers_over_the_limit_are_left_out_and_named(extract):
    result = extract("data", kernel="follow", max_size=600, quick=True)
    assert result.notes[0] == "`weights` (256 B) is over the size limit: it is left out, and starts as zeros."


@pytest.mark.long
def test_no_secret_is_left_in_a_reproducer_and_it_still_works(tmp_path):
    token, pin = "q7Zk2Lw9" + "Xv4Tb8Nc", "493817265"
    (tmp_path / "app.py").write_text(
        "import os, sys, numpy, pyopencl as cl\n"
        "token, context = os.environ['MY_TOKEN'], cl.create_some_context(False)\n"
        "source = 'constant char k[] = \"%s\"; kernel void f(global char *a, char16 b)' % token\n"
        "source += '{ int password=PIN; a[0] = k[0] + b.s0 + password; }'\n"
        "program = cl.Program(context, source).build(f'-DSEAL={token} -DPIN={sys.argv[2]} -DN=4')\n"
        "data = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=f'<{token}>'.encode())\n"
        "value = numpy.frombuffer(token.encode(), 'V16')[0]\n"
        "program.f(cl.CommandQueue(context), (1,), None, data, value).wait()\n"
    )
    words = [
        "extract",
        "--launch",
        "1",
        "--quick",
        "--out",
        "out",
        "--",
        sys.executable,
        "app.py",
        "--pin",
        pin,
    ]
    subprocess.run([STALLSCOPE, *words], cwd=tmp_path, env=os.environ | {"MY_TOKEN": token})
    stored = b"".join(path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file())
    assert not [one for one in (token, pin, token.encode().hex()) if one.encode() in stored]
    result, folder = stallscope.load(tmp_path / "out"), tmp_path / "out/reproducer"
    assert (result.answer, result.replayed_by) == ("captured", "c") and "filler" in result.notes[0]
    assert "password=PIN;" in (folder / "kernel.cl").read_text() and "-DN=4" in result.options
    assert (folder / "data/a.bin").read_bytes() == b"<" + b"x" * 16 + b">"


def test_the_drivers_variables_are_kept_whole(extract, reproducer, monkeypatch):
    monkeypatch.setenv("OCL_ICD_FILENAMES", "libpocl.so.2:absent.so")
    extract("data", launch=1, quick=True)
    assert "OCL_ICD_FILENAMES=libpocl.so.2:absent.so\n" in (reproducer / "README.md").read_text()


def test_a_launch_that_never_comes_lists_those_that_do(extract):
    with pytest.raises(StallscopeError, match='no launch 4 of "blend"') as error:
        extract("everything", kernel="blend", launch=4)
    assert error.value.hint == "it launched blend (3)"


@pytest.mark.parametrize("flags", [["--launch", "0"], ["--kernel", " "], ["--max-size", "lots"]])
def test_bad_options_are_refused_before_anything_runs(flags, tmp_path):
    done = subprocess.run([STALLSCOPE, "extract", *flags, "--", "true"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 125 and not os.listdir(tmp_path)
