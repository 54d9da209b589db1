"""Folders that release 0.1 began, with its two shapes of trial.json, are carried on."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import stallscope
from support import STALLSCOPE


@pytest.mark.parametrize("words", ["bisect --param n --bad 2", "sweep --vary n=1,2 --repeat 2"])
def test_its_trials_are_kept_and_only_the_rest_are_run(tmp_path, words):
    out = shutil.copytree(Path(__file__).parent / "unfinished-0.1" / words.split()[0], tmp_path / "out")
    # It was begun on another machine.
    state = json.loads((out / "resume.json").read_text()) | {"drivers": {}, "files": {}}
    (out / "resume.json").write_text(json.dumps(state))
    before = {path: path.read_bytes() for path in out.glob("trials/*/*")}

    def resume(bound):
        argv = [STALLSCOPE, *words.split(), "--out", out, "--", "test", "{{n}}", "-lt", bound]
        return subprocess.run(argv, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, text=True).stderr

    assert "another command" in resume("3")
    assert "resuming: 2 trials already done" in resume("2")
    result = stallscope.load(out)
    assert [trial.outcome for trial in result.trials[:2]] == ["passed", "failed"]
    assert "n=2" in result.summary and len(list(out.glob("trials/*"))) > 2
    assert all(path.read_bytes() == data for path, data in before.items())
