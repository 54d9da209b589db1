"""`suite FILE`, and known faults."""

import json
import subprocess
from xml.etree import ElementTree

import pytest

import stallscope
from stallscope.experiments.suite.known import fits, read_known
from stallscope.model.errors import StallscopeError
from support import STALLSCOPE, eventually

NIGHT = """
hang_after: 0.6s
stall_after: 0.2s
grace: 0.2s
cases:
  - {name: stuck, command: [sh, -c, 'kill -STOP $$'], tags: [slow]}
  - name: grid
    command: test {{n}} -lt {{bound}}
    params: {bound: 2}
    matrix: {n: [1, 2]}
  - {name: speed, recipe: speed.yaml, repeat: 3, tags: perf}
"""
SPEED = """
command: [echo, "speed: {{ env.SPEED or 100 }}"]
metrics: [{name: speed, pattern: 'speed: (?P<value>\\d+)', better: higher}]
"""


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "speed.yaml").write_text(SPEED)
        (tmp_path / "night.yaml").write_text(text)
        return tmp_path / "night.yaml"

    return write


def test_one_verdict_past_a_hang_in_every_format(cli, write, stored, tmp_path):
    write(NIGHT)
    done = cli("suite", "night.yaml", "--out", "o", "--junit", "j.xml", "--markdown", "s.md", status=1)
    assert [(c["name"], c["outcome"], c["cause"], c["known"]) for c in stored("o")["cases"]] == [
        ("stuck", "hung", "stopped", False),
        ("grid[n=1]", "passed", None, False),
        ("grid[n=2]", "failed", None, False),
        ("speed", "passed", None, False),
    ]
    assert "Of 4 cases: 1 hung, 1 failed, 2 passed." in done.stderr
    junit = ElementTree.parse(tmp_path / "j.xml")
    assert [failure.get("type") for failure in junit.iterfind(".//failure")] == ["hung", "failed"]
    assert (
        "speed 100" in (tmp_path / "s.md").read_text()
        and "speed 100" in (tmp_path / "o/report.html").read_text()
    )


def test_selects_by_name_or_tag_and_gates_on_a_baseline(write, tmp_path, monkeypatch):
    path = write(NIGHT)
    old = stallscope.suite(path, only=["perf", "grid"], skip=["*n=2]"], out=tmp_path / "nights/1")
    assert ([case.name for case in old.cases], old.trouble) == (["grid[n=1]", "speed"], False)
    assert not stallscope.suite(
        path, only="perf", baseline=tmp_path / "nights", out=tmp_path / "same"
    ).trouble
    monkeypatch.setenv("SPEED", "50")
    new = stallscope.suite(path, only="perf", baseline=old.folder, out=tmp_path / "slow")
    assert new.trouble and new.comparison.changes[0].ratio == pytest.approx(0.5)


def test_a_worse_figure_from_a_single_run_fails_the_gate_and_says_why(write, tmp_path, monkeypatch):
    path = write("cases: [{name: speed, recipe: speed.yaml}]")
    old = stallscope.suite(path, out=tmp_path / "old")
    for speed, trouble in (("98", False), ("200", False), ("50", True)):
        monkeypatch.setenv("SPEED", speed)
        new = stallscope.suite(path, baseline=old.folder, out=tmp_path / speed)
        assert (new.trouble, "give its case a repeat" in new.summary) == (trouble, trouble)


def test_a_known_fault_passes_another_fails_and_one_that_has_gone_is_reported(cli, write, stored, tmp_path):
    write("cases: [{name: a, command: [sh, -c, 'exit $(cat status)']}]")
    known = tmp_path / "known.yaml"

    def night(status, out, expected):
        (tmp_path / "status").write_text(str(status))
        cli("suite", "night.yaml", "--out", out, *["--known", known] * known.exists(), status=expected)
        return stored(out)

    night(3, "first", 1)
    cli("known", "first", known)
    known.write_text(known.read_text() + "  note: since Monday  # ask the vendor\n")
    again = night(3, "again", 0)
    assert again["cases"][0]["known"] and again["faults"][0]["known"]["note"] == "since Monday"
    assert not night(4, "other", 1)["cases"][0]["known"]
    cli("known", "other", known)
    assert "# ask the vendor" in known.read_text() and len(read_known(known)) == 2
    assert [fault["signature"] for fault in night(0, "mended", 0)["gone"]] == [
        "exit status 3",
        "exit status 4",
    ]
    cli("known", "mended", known, "--prune")
    assert read_known(known) == []


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]\n",
        "\ufeff# mine\r\n- case: b\r\n  signature: x",
        "---\n  - {case: b, signature: x, flaky: yes}\n\n",
    ],
)
def test_a_file_is_updated_as_people_save_it(write, tmp_path, text):
    path = write("cases: [{name: 'no: #1', repeat: 2, command: [mkdir, " + str(tmp_path / "once") + "]}]")
    result = stallscope.suite(path, out=tmp_path / "o")
    (known := tmp_path / "known.yaml").write_bytes(text.encode())
    before = read_known(known)
    (added,), _ = stallscope.update_known(result.folder, known)
    assert read_known(known) == [*before, added] and (added.case, added.flaky) == ("no: #1", True)


def test_only_a_star_is_special_in_a_pattern():
    assert fits("t[a*]", "t[a-1]") and fits("*b*b", "abb") and fits("t[?]", "t[?]")
    assert not (fits("t[ab]", "ta") or fits("*b*b", "ab") or fits("ab*b", "ab"))


def test_spreads_over_devices_and_resumes_after_a_kill(cli, write, stored, tmp_path):
    script = "echo {{n}} {{device}} >> ran; [ {{n}} != 3 -o -e go ] || exec sleep 600"
    write(json.dumps({"cases": [{"name": "c", "command": ["sh", "-c", script], "matrix": {"n": [1, 2, 3]}}]}))
    argv = ("suite", "night.yaml", "--devices", "0,1", "--out", "o")
    with subprocess.Popen([STALLSCOPE, *argv], cwd=tmp_path) as first:
        eventually(lambda: len(list(tmp_path.glob("o/trials/*/trial.json"))) == 2)
        eventually(lambda: "3 " in (tmp_path / "ran").read_text())
        first.kill()
    (tmp_path / "go").touch()
    cli(*argv)
    numbers, devices = zip(*map(str.split, (tmp_path / "ran").read_text().splitlines()), strict=True)
    assert (sorted(numbers), set(devices), stored("o")["summary"]) == (
        list("1233"),
        set("01"),
        "All 3 cases passed.",
    )


def test_a_bare_exit_status_joins_the_faults_of_one_program_only(write, tmp_path):
    path = write("cases: [{name: a, command: 'false {{n}}', matrix: {n: [1, 2]}}, {name: b, command: test}]")
    faults = stallscope.suite(path, out=tmp_path / "o").faults
    assert [fault.cases for fault in faults] == [("a[n=1]", "a[n=2]"), ("b",)]


@pytest.mark.long
def test_triage_is_spent_on_each_new_fault(write, tmp_path):
    path = write("cases: [{name: a, command: 'false'}, {name: b, command: 'false'}]")
    (fault,) = stallscope.suite(path, triage=True, budget="1m", out=tmp_path / "o").faults
    assert (
        fault.cases == ("a", "b")
        and stallscope.load(tmp_path / "o" / fault.triage_folder).verdict == "failed"
    )


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "the suite is empty"),
        ("cases: []", {}, "has no cases"),
        ("cases:\n- {name: a}", {}, ":2: .*either a recipe or a command"),
        ("cases: [{name: a, command: x, repat: 2}]", {}, 'unknown key "repat"'),
        ("cases: [{name: a, command: x, repeat: many}]", {}, "not a count"),
        ("cases: [{name: a, command: x}, {name: a, command: y}]", {}, "a second case"),
        ("cases: [{name: a, command: 'x | y'}]", {}, "shell"),
        ("cases: [{name: a, recipe: peak, params: {sise: 1}}]", {}, 'no parameter "sise"'),
        ("cases: [{name: a, command: x, matrix: {n: [1, 2]}}]", {}, 'does not use "n"'),
        ("cases: [{name: a, command: x}]", {"only": ["b"]}, 'no case has the name or tag "b"'),
        ("cases: [{name: a, command: x}]", {"baseline": "/absent"}, "holds no suite"),
        ("cases: [{name: a, command: x}]", {"known": "/absent"}, "cannot read"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(write, tmp_path, text, options, message):
    with pytest.raises(StallscopeError, match=message):
        stallscope.suite(write(text), out=tmp_path / "o", **options)
    assert not (tmp_path / "o").exists()


def test_a_case_that_only_looks_stuck_is_announced_and_goes_on(write, tmp_path):
    write("cases: [{name: naps, command: [sh, -c, 'until [ -e go ]; do sleep 0.05; done']}]")
    argv = [STALLSCOPE, "suite", "night.yaml", "--stall-after", "0.2"]
    with subprocess.Popen(argv, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as suite:
        said = suite.stderr.readline()
        (tmp_path / "go").touch()
        suite.communicate()
    assert "naps has stalled" in said and "no proof" in said and suite.returncode == 0


def test_junit_has_the_median_of_a_repeated_case(cli, write, tmp_path):
    write("cases: [{name: speed, recipe: speed.yaml, repeat: 3}]")
    counting = "[sh, -c, 'echo >> runs; echo speed: $(wc -l < runs)']"
    (tmp_path / "speed.yaml").write_text(f"command: {counting}\n{SPEED.splitlines()[-1]}")
    cli("suite", "night.yaml", "--junit", "j.xml")
    assert [float(one.get("value")) for one in ElementTree.parse(tmp_path / "j.xml").iter("property")] == [2]
