"""A report exists from the first seconds."""

import subprocess

from support import STALLSCOPE, eventually


def test_a_healthy_run_has_a_page_while_it_runs(tmp_path):
    script = "until [ -e go ]; do echo working; sleep 0.1; done"
    command = [STALLSCOPE, "run", "--out", "out", "--", "sh", "-c", script]
    page = tmp_path / "out/report.html"
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        try:
            eventually(page.exists)
            early = page.read_text()
        finally:
            (tmp_path / "go").touch()
    assert "Still running" in early and "working</samp>" in early and " data-running>" in early
    assert process.returncode == 0 and " data-running>" not in page.read_text()
