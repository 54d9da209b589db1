"""No file, file name or message of any command holds a secret. A new command adds a row to COMMANDS."""

import gzip
import json
import os
import random
import re
import shlex
import string
import subprocess
import sys

import pytest

from support import STALLSCOPE

# It prints all that it was given, the last of it a byte at a time.
BENCH = """
echo "$@" "$REMOTE" "$HF_TOKEN" "$DATABASE_URL"
echo "$HF_TOKEN" | fold -w1 | while read -r c; do printf %s "$c" >&2; done
case "$*" in *hang*) kill -STOP $$ ;; *n=[3-9]*--token*) echo "error: $*"; exit 1 ;; esac
"""
RECIPE = """
command: [sh, bench.sh, "n={{ n }}", "{{ flags }}", "{{ api_token }}", "{{ mode }}"]
params: {n: {default: 4, min: 1, max: 4}, flags: [-a], api_token: none, db_password: none, mode: run}
scale: n
env: {REMOTE: "{{ env.MY_TOKEN }}"}
setup: [[echo, "{{ db_password }}"]]
before_kill: [[sh, -c, "echo $MY_TOKEN"]]
collect: [[env]]
"""
SUITE = "cases: [{name: a, command: [sh, -c, 'echo error: $HF_TOKEN; exit 1']}, {name: b, recipe: r.yaml}]"
TESTS = """
import os, pytest
@pytest.mark.parametrize("url", [os.environ["DATABASE_URL"]])
def test_it(url): assert False, os.environ["HF_TOKEN"] + os.environ["MY_TOKEN"]
"""
TARGET = "r.yaml -p db_password={0} -p flags=-a,--token={1},-b --label api_key={2} --out out --junit out.xml"
ARGS = "-- --license-key {2} --password {3} -u bob:{4} --pass {5}"
ARGS += " -H 'Cookie: id='{6} -H 'Authorization: Basic '{7}"
COMMANDS = {
    "run": f"run {TARGET} -p api_token={{8}} {ARGS}",
    "bare": "run --out out -- sh -xc 'false $HF_TOKEN' " + ARGS[3:],
    "hung": f"run {TARGET} -p mode=hang --stall-after 0.2 --timeout 1 --grace 0.1 {ARGS}",
    "repeat": f"run {TARGET} --repeat 2 {ARGS}",
    "sweep": f"sweep {TARGET} --vary api_token={{8}},{{9}} --csv out.csv --jobs 2 {ARGS}",
    "reduce": f"reduce {TARGET} --param flags --add=--secret={{8}} {ARGS}",
    "bisect": f"bisect {TARGET} --good 1 --bad 4 {ARGS}",
    "triage": f"triage {TARGET} {ARGS}",
    "order": f"order {TARGET} --param flags {ARGS}",
    "init": "init -o out.yaml -- sh bench.sh " + ARGS[3:],
    "extract": f"extract {TARGET} {ARGS}",
    "suite": "suite s.yaml --label api_key={2} --out out --junit out.xml --markdown out.md",
    "tests": "suite --out out --junit out.xml -- pytest -p no:cacheprovider -o password={3} t.py",
    "mistake": "run r.yaml -p n=--token={0}",
}
SLOW = ("tests", "bisect", "triage", "reduce", "order")


class Scene:
    def __init__(self, folder, seed):
        self.folder, pick = folder, random.Random(seed)
        self.halves = ["".join(pick.choices(string.ascii_letters, k=7)) + "7" for _ in range(26)]
        # Each is two halves. In those that are a word of their own, something awkward lies between.
        joins = [pick.choice(" '\"$é/+") if n in (0, 2, 3, 5, 10) else "" for n in range(13)]
        *self.words, mine, hf, url = map(
            str.join, joins, zip(self.halves[::2], self.halves[1::2], strict=True)
        )
        self.env = {
            "PYTHONDONTWRITEBYTECODE": "1",
            "MY_TOKEN": mine,
            "HF_TOKEN": hf,
            "DATABASE_URL": f"db://bob:{url}@example.org/a",
        }
        (folder / "bench.sh").write_text(BENCH)
        (folder / "r.yaml").write_text(RECIPE)
        (folder / "s.yaml").write_text(SUITE)
        (folder / "t.py").write_text(TESTS)

    def stallscope(self, line):
        words = shlex.split(line.format(*map(shlex.quote, self.words)))
        return subprocess.run(
            [STALLSCOPE, *words],
            cwd=self.folder,
            env=os.environ | self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def check(self, *messages):
        texts = dict(enumerate(messages))
        for path in self.folder.rglob("*"):
            data = path.read_bytes() if path.is_file() else b""
            texts[path] = path.name + (gzip.decompress(data) if path.suffix == ".gz" else data).decode(
                errors="replace"
            )
            if path.suffix == ".json":
                shlex.split(json.loads(data).get("reproduce", ""))
            if path.name == "result.json":
                texts[path] += "".join(chunk["text"] for chunk in json.loads(data).get("output", ()))
        leak = re.compile(f".{{0,60}}(?:{'|'.join(self.halves)})")
        leaky = {place: text for place, text in texts.items() if any(half in text for half in self.halves)}
        assert not {place: leak.search(text)[0] for place, text in leaky.items()}

    def result(self):
        return json.loads((self.folder / "out/result.json").read_text())


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.long] * (name in SLOW)) for name in COMMANDS]
)
def test_no_command_stores_or_says_a_secret(tmp_path, name):
    scene = Scene(tmp_path, name)
    done = scene.stallscope(COMMANDS[name])
    assert done.returncode == {"hung": 124, "mistake": 125}.get(name, done.returncode % 2), done.stderr
    if name in ("run", "bare", "hung", "repeat"):
        assert scene.env["HF_TOKEN"] in done.stderr  # What is relayed stays as it is.
        scene.check(*re.findall(r"stallscope: .*(?:\n  .*)*", done.stderr))
        assert "[hidden]" in "".join(log.read_text() for log in tmp_path.rglob("std*.log"))
    elif name == "init":
        scene.check(*re.findall(r"stallscope: .*", done.stderr))
        assert "{{ secret_1 }}" in (tmp_path / "out.yaml").read_text()
    else:
        scene.check(done.stdout, done.stderr)
        assert "[hidden" in done.stdout + done.stderr
    if name == "suite":
        for line in ("known out known.yaml", "history out --out dashboard"):
            later = scene.stallscope(line)
            assert later.returncode in (0, 1), later.stderr
            scene.check(later.stdout, later.stderr)
    if name in ("sweep", "reduce"):
        again = scene.stallscope(COMMANDS[name])
        assert "resuming" in again.stderr and again.returncode == done.returncode
        scene.check(again.stdout, again.stderr)


@pytest.mark.parametrize("values", ["{8},{9}", "ab1,ab2"])
def test_hidden_values_of_an_axis_stay_apart(tmp_path, values):
    scene = Scene(tmp_path, values)
    scene.env["GOOD_TOKEN"] = values.format(*scene.words).split(",")[0]
    test = "sh -c 'test $0 = $GOOD_TOKEN' {{{{api_token}}}}"
    scene.stallscope(f"sweep --vary api_token={values} --out out -- {test}")
    result = scene.result()
    assert result["axes"] == {"api_token": ["[hidden-1]", "[hidden-2]"]}
    assert [rule["text"] for rule in result["rules"]] == ["fails exactly when api_token=[hidden-2]"]
    assert all((tmp_path / "out" / trial["folder"]).is_dir() for trial in result["trials"])
    assert not re.search(r"\bab[12]\b", json.dumps(result))
    scene.check(scene.stallscope("compare out --by api_token --out compared").stderr)


def test_attach_hides_the_command_line_that_it_finds(tmp_path, launch):
    scene = Scene(tmp_path, "attach")
    script = "print('ready', flush=True); input()"
    child = launch(sys.executable, "-c", script, "--password", scene.words[0])
    done = scene.stallscope(f"attach {child.pid} --for 0.3 --out out")
    assert scene.result()["command"][-1] == "[hidden]"
    scene.check(done.stdout, done.stderr)
