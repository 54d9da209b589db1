"""An installed copy works from another folder, with no compiler, no system OpenCL and nothing on PATH."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support import need

ROOT = Path(__file__).parent.parent


@pytest.mark.long
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo(tmp_path, way):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    source = f"git+file://{ROOT}"
    if way == "wheel":
        subprocess.run([need("git"), "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
        subprocess.run([sys.executable, "-m", "build", "-o", tmp_path, tmp_path / "clone"], check=True)
        (source,) = tmp_path.glob("*.whl")
    subprocess.run([tmp_path / "env/bin/pip", "install", "--quiet", source], check=True)
    bare = {"HOME": str(tmp_path), "PATH": "/nonexistent", "OCL_ICD_VENDORS": str(tmp_path / "none")}
    (tmp_path / "none").mkdir()
    command = [tmp_path / "env/bin/stallscope", "run", "demo", "--out", "out"]
    done = subprocess.run(command, cwd=tmp_path, env=bare, capture_output=True, text=True)
    assert done.returncode == 124, done.stdout + done.stderr
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert "OpenCL kernel float_counter" in result["summary"]
    assert any(stack["language"] == "python" for stack in result["stalls"][-1]["stacks"])
    assert result["calls"]["pending"][0]["kernel"] == "float_counter"
    assert "float_counter" in (tmp_path / "out/report.html").read_text()
