"""`stallscope report`, on saved results and real runs."""

import json
import os
import signal
import socket
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import report_samples as samples

from stallscope.record import store
from support import STALLSCOPE


def stallscope(*args, **options):
    return subprocess.run([STALLSCOPE, *map(str, args)], capture_output=True, encoding="utf-8", **options)


@pytest.fixture
def saved(tmp_path):
    store.save(tmp_path, samples.hung(" é<b>"))
    return tmp_path


def test_html_goes_beside_the_result_and_its_path_is_printed(saved):
    done = stallscope("report", saved)
    assert (done.returncode, done.stdout) == (0, f"{saved}/report.html\n")
    assert "é&lt;b&gt;" in (saved / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("form", ["html", "markdown", "junit", "csv"])
def test_redact_cleans_every_format_and_leaves_the_result_alone(tmp_path, form):
    store.save(tmp_path, samples.hung(" ada@gpu7:/home/ada"))
    before = (tmp_path / "result.json").read_bytes()
    text = stallscope("report", tmp_path, "--format", form, "--redact", "--output", "-", check=True).stdout
    assert "gpu7" not in text and "/home/ada" not in text and "USER@HOST1:~" in text
    assert (tmp_path / "result.json").read_bytes() == before


def test_redact_says_which_files_it_left_as_they_were(saved):
    assert stallscope("report", saved, check=True).stderr == ""
    issue = stallscope("report", saved, "--redact", "--format=markdown", check=True)
    assert f"report.html, result.json, journals and logs in {saved} still hold" in issue.stderr
    assert "still hold" not in issue.stdout
    page = stallscope("report", saved, "--redact", check=True)
    assert "result.json" in page.stderr and "report.html" not in page.stderr


def test_text_goes_to_stdout_as_utf8_in_any_locale(saved):
    done = stallscope("report", saved / "result.json", "--format=junit", env={"PYTHONIOENCODING": "ascii"})
    assert "é<b>" in ElementTree.fromstring(done.stdout).find(".//failure").get("message")
    assert os.listdir(saved) == ["result.json"]


def test_errors_name_the_place(saved):
    done = stallscope("report", saved / "absent")
    assert done.returncode == 125 and f"no results in {saved}/absent" in done.stderr
    done = stallscope("report", saved, "--output", saved / "absent" / "page.html")
    assert done.returncode == 125 and f"cannot write {saved}/absent/page.html" in done.stderr


def test_a_damaged_or_unusable_template_cache_only_costs_time(saved, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("cache")
    render = ("report", saved, "--output", "-")
    page = stallscope(*render, env={"TMPDIR": temporary}, check=True).stdout
    [cache] = temporary.iterdir()
    compiled = list(cache.iterdir())
    assert compiled
    for path in compiled:
        path.write_bytes(path.read_bytes()[:30])
    assert stallscope(*render, env={"TMPDIR": temporary}).stdout == page
    cache.rename(temporary / "moved")
    cache.write_text("not a folder")
    assert stallscope(*render, env={"TMPDIR": temporary}).stdout == page


def test_a_plain_run_loads_no_other_kinds_code():
    script = (
        "import sys; from stallscope.model.run import RunResult; from stallscope.report.formats import html;"
        "html.render(RunResult(outcome='passed')); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "stallscope.report.kinds.runs" in loaded
    assert not {"stallscope.model.searches", "stallscope.model.sweeps", "yaml", "numpy"} & set(loaded)


def test_a_run_that_was_killed_is_reported_from_its_journal(tmp_path):
    out = tmp_path / "out"
    argv = [STALLSCOPE, "run", "--out", out, "--", "sh", "-c", "echo got $((6 * 7)); exec sleep 600"]
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"got 42\n"
        run.send_signal(signal.SIGKILL)
        run.stdout.read()  # to its end, which comes when the keeper has gone too
    stallscope("report", out, check=True)
    assert "got 42" in (out / "report.html").read_text(encoding="utf-8")
    assert json.loads((out / "result.json").read_bytes())["outcome"] in ("interrupted", "running")


def test_a_real_hang_gives_an_issue_with_its_stacks_and_no_names(build, tmp_path):
    home = tmp_path / "lovelace"
    env = {**os.environ, "HOME": str(home), "POCL_CACHE_DIR": f"{home}/cache", "CUDA_API_TOKEN": "hunter2"}
    limits = ("--stall-after=0.5", "--hang-after=2")
    ran = stallscope("run", *limits, "--out", tmp_path / "out", "--", build("report/crowd.c"), 4, 0, env=env)
    assert ran.returncode == 124
    issue = stallscope("report", tmp_path / "out", "--format=markdown", "--redact", check=True).stdout
    assert issue.startswith("## crowd: hung (deadlock)")
    for wanted in ("descend", "the last line", "POCL_CACHE_DIR=~/cache", os.uname().release):
        assert wanted in issue
    assert "lovelace" not in issue and f"| {socket.gethostname()}" not in issue
    assert "hunter2" not in issue + (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.long
def test_a_thousand_threads_and_a_gigabyte_give_a_small_report(build, tmp_path):
    argv = [STALLSCOPE, "run", "--stall-after=2", "--hang-after=10", "--out", tmp_path, "--"]
    ran = subprocess.run([*argv, build("report/crowd.c"), "1000", "1000"], stdout=subprocess.DEVNULL)
    result = store.load(tmp_path)
    assert ran.returncode == 124 and result.output_bytes >= 10**9
    assert sum(len(stack.tids) for stack in result.stalls[-1].stacks) == 1001
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert len(page.encode()) < 5_000_000
    assert "the first line" in page and "the last line" in page
    assert len(stallscope("report", tmp_path, "--format=markdown", check=True).stdout) <= 65_536
