"""Signals that reach us once a run's outcome is settled, or while one of its steps runs."""

import os
import signal

import pytest

from support import eventually


@pytest.fixture
def wedged(tmp_path):
    """An environment in which every look blocks for good. Files say when one begins, and the last dump."""
    (tmp_path / "sitecustomize.py").write_text(
        "import pathlib, threading\n"
        "from stallscope.keeper import stalls, watch\n"
        "from stallscope.probes.threads import snapshot\n"
        "stalls._LOOK_LIMIT_S, dump = 1e6, watch.Watch.dump\n"
        "snapshot.take = lambda *_: pathlib.Path('looking').touch() or threading.Event().wait()\n"
        "watch.Watch.dump = lambda *a, **k: pathlib.Path('dumping').touch() or dump(*a, **k)\n"
    )
    return {"PYTHONPATH": str(tmp_path)}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cuts_short_the_examination_after_a_timeout(start, wedged, tmp_path, number):
    run = start(["cat"], "--timeout", "0.2", "--junit", "junit.xml", env=wedged)
    eventually((tmp_path / "looking").exists)
    run.process.send_signal(number)
    assert (run.finish().status, run.verdict) == (128 + number, ("timeout", None))
    assert run.result["summary"] in run.stderr and "report.html" in run.stderr
    assert "<testcase" in (tmp_path / "junit.xml").read_text()


def test_it_skips_the_recipes_hook_too_and_says_so(start, wedged, tmp_path):
    (tmp_path / "r.yaml").write_text("command: [cat]\nbefore_kill: [[touch, hooked]]")
    run = start([], "r.yaml", "--timeout", "0.2", env=wedged)
    eventually((tmp_path / "dumping").exists)
    run.process.terminate()
    assert (run.finish().status, (tmp_path / "hooked").exists()) == (143, False)
    assert run.cut_short == ["`touch hooked`"]


def test_a_signal_during_the_last_look_of_attach_shows_in_its_status(start, launch, wedged, tmp_path):
    program = launch("sh", "-c", "echo ready; read line")
    run = start([], str(program.pid), "--for", "0.1", verb="attach", env=wedged)
    eventually((tmp_path / "dumping").exists)
    run.process.terminate()
    assert (run.finish().status, run.verdict, program.poll()) == (143, ("running", None), None)


def test_a_second_ctrl_c_cuts_short_the_last_look_of_attach(start, launch, wedged, tmp_path):
    program = launch("sh", "-c", "echo ready; read line")
    run = start([], str(program.pid), "--for", "1h", verb="attach", env=wedged)
    for sign in ("looking", "dumping"):
        eventually((tmp_path / sign).exists)
        run.process.send_signal(signal.SIGINT)
    assert (run.finish().status, run.verdict, program.poll()) == (130, ("running", None), None)


@pytest.mark.parametrize(
    ("kind", "flags", "status", "log"),
    [
        ("setup", [], 143, "clean"),
        ("cleanup", [], 143, "run clean"),
        ("cleanup", ["--git-bisect"], 143, "run clean"),
        ("cleanup", ["--repeat", "3"], 130, "run clean"),
        ("cleanup", ["--repeat", "3", "--git-bisect"], 130, "run clean"),
    ],
)
def test_a_signal_during_a_step_is_obeyed_and_the_rest_is_cleaned_up(
    start, tmp_path, kind, flags, status, log
):
    steps = {"setup": [], "cleanup": ["[sh, -c, 'echo clean >>log']"]}
    steps[kind].insert(0, "[sh, -c, 'mkdir once && echo >ready && sleep 1000']")
    lines = [f"{name}: [{', '.join(commands)}]" for name, commands in steps.items()]
    (tmp_path / "r.yaml").write_text("\n".join(["command: [sh, -c, 'echo run >>log']", *lines]))
    os.mkfifo(tmp_path / "ready")
    run = start([], "r.yaml", *flags)
    (tmp_path / "ready").read_text()
    run.process.terminate()
    assert (run.finish().status, (tmp_path / "log").read_text().split()) == (status, log.split())


def test_a_signal_as_a_clean_up_step_starts_reaches_it(start, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import signal\n"
        "from stallscope.keeper.link import KeeperLink\n"
        "def signalled(link, job, make=KeeperLink.__init__):\n"
        "    make(link, job)\n"
        "    if job.plan.name == 'cleanup-1':\n"
        "        signal.raise_signal(signal.SIGTERM)\n"
        "KeeperLink.__init__ = signalled\n"
    )
    (tmp_path / "r.yaml").write_text("command: ['true']\ncleanup: [[sleep, '1000'], [touch, clean]]")
    run = start([], "r.yaml", env={"PYTHONPATH": str(tmp_path)}).finish()
    assert (run.status, run.verdict, (tmp_path / "clean").exists()) == (143, ("passed", None), True)
