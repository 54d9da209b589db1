"""A report exists from the first seconds."""

import subprocess

import pytest

from support import STALLSCOPE, eventually

WAIT = "until [ -e go ]; do echo working; sleep 0.1; done"


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        (["run", "--", "sh", "-c", WAIT], "working</samp>"),
        (["run", "setup.yaml"], "Still running"),
        (["run", "--repeat", "2", "--", "sh", "-c", WAIT], "still running"),
        (["sweep", "--repeat", "2", "--", "sh", "-c", WAIT], "0 of 2"),
    ],
)
def test_there_is_a_page_that_refreshes_itself_until_the_end(tmp_path, words, shown):
    (tmp_path / "setup.yaml").write_text(f"command: ['true']\nsetup: [[sh, -c, '{WAIT}']]\n")
    command, page = [STALLSCOPE, words[0], "--out", "out", *words[1:]], tmp_path / "out/report.html"
    with subprocess.Popen(
        command, cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    ) as process:
        try:
            eventually(lambda: page.exists() and shown in page.read_text())
            early = page.read_text()
        finally:
            (tmp_path / "go").touch()
    assert " data-running>" in early
    assert process.returncode == 0 and " data-running>" not in page.read_text()
