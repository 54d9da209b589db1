"""A report says all that its reader needs, with no other file and on another machine."""

import json
import os
import re
import subprocess

import pytest
import yaml

import stallscope
from stallscope.model.calls import Calls, DeviceUse
from stallscope.model.environment import Environment, Library
from stallscope.model.plan import Plan
from stallscope.model.run import RunResult
from stallscope.recipe.source_text import shareable
from stallscope.report import machine
from stallscope.runner.shell import own_command
from support import STALLSCOPE

RECIPE = """\
command: [sh, -c, 'echo x >>count; echo "rate: $(wc -l <count)0 MB/s $OCL_ICD_VENDORS $MINE"']
env: {MINE: a b}
metrics: [{name: rate, pattern: 'rate: (?P<value>\\d+)', unit: MB/s, better: higher}]
"""


@pytest.fixture
def cli(tmp_path):
    (tmp_path / "r.yaml").write_text(RECIPE)

    def call(words):
        env = os.environ | {"OCL_ICD_VENDORS": "/opt/my icd"}
        command = [STALLSCOPE, words.split()[0], "--out", "out", *words.split()[1:]]
        done = subprocess.run(command, cwd=tmp_path, env=env, input="", capture_output=True, text=True)
        return done, json.loads((tmp_path / "out/result.json").read_text())

    return call


def test_a_run_prints_its_figures_and_stores_its_labels_recipe_and_own_command(cli, tmp_path):
    done, result = cli("run r.yaml --label driver=24.35 --label note=a=b")
    assert re.search(r"^  rate +10 MB/s$", done.stderr, re.M)
    assert (result["labels"], result["recipes"]) == ({"driver": "24.35", "note": "a=b"}, {"r.yaml": RECIPE})
    assert "OCL_ICD_VENDORS='/opt/my icd' " in result["reproduce"]
    again = subprocess.run(result["reproducer"], shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert again.stdout == "rate: 20 MB/s /opt/my icd a b\n"
    assert "env: {MINE: a b}" in (tmp_path / "out/report.html").read_text()


def test_repeats_give_mean_spread_and_each_value(cli, tmp_path):
    done, result = cli("run r.yaml --repeat 3 --label driver=1")
    assert "mean 20 ± 10 MB/s, range 10 … 30, 3 runs" in done.stderr and "each: 10 20 30" in done.stderr
    assert (result["metrics"][0]["values"], result["labels"]) == ([10, 20, 30], {"driver": "1"})
    assert "passing run 3: 30</title>" in (tmp_path / "out/report.html").read_text()


def test_quiet_repeats_say_nothing_while_all_is_well(cli):
    done, _ = cli("run r.yaml -q --repeat 2")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("words", ["sweep --vary n=1,2", "run -p n=1 --repeat 2 -q"])
def test_each_distinct_fault_is_in_the_page_in_full(cli, tmp_path, words):
    (tmp_path / "two.sh").write_text(
        "if mkdir once 2>/dev/null; then echo first words; exit 3; fi; echo last words; kill -SEGV $$"
    )
    done, result = cli(f"{words} --label a=b -- sh two.sh {{{{n}}}}")
    page = (tmp_path / "out/report.html").read_text()
    assert "first words</samp>" in page and "last words</samp>" in page
    assert result["labels"] == {"a": "b"} and "report:" in done.stderr
    assert re.findall(r'href="(?!#|data:)', page) == []


def test_our_own_program_goes_by_its_name():
    words = ("/home/ada/.venv/bin/stallscope-kernels", "peak")
    assert own_command(Plan(name="peak", argv=words), words).split()[-2:] == ["stallscope-kernels", "peak"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipes_text_loses_its_secrets_and_stays_a_recipe(encoding):
    text = """\
# é
command: [bench, --password, s1, --size, 4, --token, "{{ api_token }}"]
params:
  api_token: {description: from the portal, default: s2}
  db_password: s3
env:
  LICENSE_KEY: |
    s4
  THREADS: 2
answers: [{prompt: 'Sure?', send: y}, {send: s5, prompt: 'PIN:'}]
""".replace("\n", "\r\n")
    shown = shareable(text.encode(encoding))
    assert shown.startswith("# é\n")
    assert yaml.safe_load(shown) == yaml.safe_load(re.sub(r"(\|\s+)?\bs\d", '"[hidden]"', text))


def test_the_driver_that_did_the_work_is_marked_and_no_file_name_is_a_version():
    libraries = (
        Library(path="/usr/lib/libOpenCL.so.1.0.0", layer="OpenCL", version="1.0.0"),
        Library(path="/usr/lib/libpocl.so.2.10.0", layer="PoCL", version="2.10.0"),
        Library(path="/usr/lib/pocl/libpocl-devices-pthread.so", layer="PoCL"),
        Library(path="/opt/new/libpocl.so.2.15.0", layer="PoCL", version="2.15.0"),
    )
    calls = Calls(devices=(DeviceUse("cpu", "7.1", "/opt/new/libpocl.so.2"),))
    run = RunResult(outcome="passed", environment=Environment(libraries=libraries), calls=calls)
    assert machine.layers(run.environment, run) == [
        ("Device used", "cpu, driver 7.1"),
        ("PoCL (used)", "7.1 (libpocl.so.2.15.0)"),
        ("PoCL (also loaded)", "3.1 (libpocl.so.2.10.0, libpocl-devices-pthread.so)"),
        ("OpenCL", "libOpenCL.so.1.0.0"),
    ]
    assert [name for name, _ in machine.layers(run.environment)] == [
        "PoCL (loaded)",
        "PoCL (loaded)",
        "OpenCL",
    ]


def test_labels_are_text_in_the_api_too(tmp_path):
    assert stallscope.run(["true"], labels={"build": 7}, out=tmp_path / "out").labels == {"build": "7"}
