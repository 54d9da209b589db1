import json
import subprocess

import pytest

from stallscope.recipe.load import load
from support import STALLSCOPE


@pytest.fixture
def recipe(tmp_path):
    """recipe(text) saves a recipe and loads it."""

    def save_and_load(text, name="bench.yaml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(path)

    return save_and_load


@pytest.fixture
def cli(tmp_path):
    """cli(*words) runs stallscope in the test's folder."""

    def run(*words, **options):
        options = {"cwd": tmp_path, "capture_output": True, "text": True, "input": ""} | options
        return subprocess.run([STALLSCOPE, *map(str, words)], **options)

    return run


@pytest.fixture
def supervised(cli, tmp_path_factory):
    """supervised(*words) is `stallscope run`: the finished process, and its result.json."""

    def run(*words, **options):
        out = tmp_path_factory.mktemp("out")
        process = cli("run", "--out", out, *words, **options)
        assert (out / "result.json").exists(), process.stderr
        return process, json.loads((out / "result.json").read_text())

    return run
