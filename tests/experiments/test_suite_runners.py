"""`suite -- COMMAND` with the real GoogleTest, ctest and pytest."""

import os
import shutil
import subprocess
import sys

import pytest

import stallscope
from support import PROGRAMS, STALLSCOPE, eventually, missing, need

LIMITS = ("--stall-after", "0.5", "--hang-after", "2", "--grace", "0.5")
PYTEST = (sys.executable, "-m", "pytest", "-p", "no:cacheprovider")


@pytest.fixture
def gtest(build):
    if not os.path.exists("/usr/include/gtest/gtest.h"):
        missing("GoogleTest is not installed")
    return build("suites/two_hundred.cc", "-O0", "-g", "-lgtest_main", "-lgtest")


@pytest.fixture
def command(request, tmp_path, monkeypatch):
    """command("ctest -j3") is that runner, with 200 tests."""
    monkeypatch.setenv("RAN", str(tmp_path / "ran"))
    for name in [name for name in os.environ if name.startswith("PYTEST_XDIST")]:
        monkeypatch.delenv(name)

    def command(how):
        runner, *flags = how.split()
        if runner == "pytest":
            shutil.copy(PROGRAMS / "suites/two_hundred.py", tmp_path / "test_all.py")
            return *PYTEST, *flags
        program = request.getfixturevalue("gtest")
        tests = (f"add_test(t{n} {program} --gtest_filter=All/Sizes.Work/{n})\n" for n in range(200))
        (tmp_path / "CTestTestfile.cmake").write_text("".join(tests))
        return program if runner == "gtest" else need("ctest"), *flags

    return command


def ran(folder):
    return [int(word) for word in (folder / "ran").read_text().split()] if (folder / "ran").exists() else []


def by_number(result):
    return {
        int(case.name.strip("]").replace("[", "/").lstrip("t").rpartition("/")[2]): case
        for case in result.cases
    }


@pytest.mark.long
@pytest.mark.parametrize("how", ["gtest", "ctest", "ctest -j3", "pytest", "pytest -n2"])
def test_each_of_200_tests_runs_once_and_gets_its_outcome(cli, command, tmp_path, monkeypatch, how):
    monkeypatch.setenv("FAULTY", "1")
    cli("suite", *LIMITS, "--out", "o", "--", *command(how), status=1)
    result = stallscope.load(tmp_path / "o")
    cases = by_number(result)
    faulty = {20: "hung", 21: "hung", 90: "crashed", 150: "failed"}
    assert {n: case.outcome for n, case in cases.items()} == dict.fromkeys(range(200), "passed") | faulty
    assert (sorted if " " in how else list)(ran(tmp_path)) == list(range(200)) and result.complete
    for number, function in ((20, "lock_twice"), (21, "await_nobody")):
        assert function in cases[number].signature.key and function in cases[number].summary
    assert "SIGSEGV" in cases[90].signature.key and "150" in cases[150].summary
    assert how != "gtest" or cases[20].params == {"parameters": "GetParam() = 1020"}


@pytest.mark.long
@pytest.mark.parametrize("how", ["gtest", "pytest"])
def test_a_killed_suite_resumes_with_only_the_test_that_was_running(cli, command, tmp_path, monkeypatch, how):
    monkeypatch.setenv("FAULTY", "1")
    pick = ("--gtest_filter=*/19:*/20:*/22",) if how == "gtest" else ("-k", "[19] or [20] or [22]")
    argv = ("suite", *LIMITS, "--out", "o", "--", *command(how), *pick)
    with subprocess.Popen([STALLSCOPE, *argv], cwd=tmp_path) as first:
        eventually(lambda: 20 in ran(tmp_path))
        first.kill()
    eventually(lambda: stallscope.load(tmp_path / "o/trials/001").outcome != "running")
    for _ in ("to the end", "and with nothing left"):
        cli(*argv, status=1)
        assert ran(tmp_path) == [19, 20, 20, 22]
        assert [case.outcome for case in stallscope.load(tmp_path / "o").cases] == [
            "passed",
            "hung",
            "passed",
        ]


def test_a_healthy_suite_is_started_once(cli, command, stored, tmp_path):
    (tmp_path / "wrap").write_text(f'#!/bin/sh\necho >> starts; exec {command("gtest")[0]} "$@"')
    (tmp_path / "wrap").chmod(0o755)
    assert "not a GoogleTest program, ctest or pytest" in cli("suite", "--", "./wrap", status=125).stderr
    cli("suite", "--framework", "gtest", "--out", "o", "--", "./wrap", "--gtest_brief=1")
    assert (stored("o")["summary"], (tmp_path / "starts").read_text()) == ("All 200 tests passed.", "\n")
    assert "ran no tests" in cli("suite", "--framework", "gtest", "--", "true", status=125).stderr


@pytest.mark.long
def test_pytests_other_outcomes_and_a_limit_for_each_test(cli, stored, tmp_path):
    (tmp_path / "test_a.py").write_text("""
import os, time, pytest
def test_skipped(): pytest.skip()
@pytest.mark.xfail
def test_expected(): assert False
def test_no_fixture(absent): pass
def test_exits(): os._exit(0)
def test_endless():
    while True: pass
@pytest.mark.parametrize("n", range(3))
def test_slow(n): time.sleep(0.8)
""")
    cli("suite", "--timeout", "2", "--out", "o", "--", *PYTEST, status=1)
    outcomes = [case["outcome"] for case in stored("o")["cases"]]
    assert outcomes == ["skipped", "skipped", "failed", "failed", "timeout", "passed", "passed", "passed"]


def test_unrelated_failures_are_never_one_fault(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "CTestTestfile.cmake").write_text("""
add_test(a false)
add_test(b false)
add_test(c sh -c "echo sum 12 differs; exit 1")
add_test(d sh -c "kill -SEGV $$")
""")
    (tmp_path / "test_a.py").write_text("""
import os, pytest
@pytest.fixture
def device(): raise OSError("no device 3")
def test_a(): assert 1 == 2
def test_b(): assert 3 == 4
def test_c(device): pass
def test_d(device): pass
def test_exits(): os._exit(0)
""")
    faults = [fault for words in ([need("ctest")], PYTEST) for fault in stallscope.suite(words).faults]
    assert {fault.signature: len(fault.cases) for fault in faults} == {
        "failure in a": 1,
        "failure in b": 1,
        "failure in c: sum # differs": 1,
        "SIGSEGV in d": 1,
        "failure in test_a (test_a.py): assert # == #": 1,
        "failure in test_b (test_a.py): assert # == #": 1,
        "failure in device (test_a.py): OSError: no device #": 2,
        "exit status 0 in test_a.py::test_exits": 1,
    }


@pytest.mark.long
@pytest.mark.parametrize(
    ("words", "seconds", "said"),
    [(PYTEST, 5, "collecting test_a.py"), ((sys.executable, "test_a.py"), 1, "starting up")],
)
def test_the_time_limit_holds_before_the_first_test(tmp_path, monkeypatch, words, seconds, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "test_a.py").write_text("import time\nwhile not print('looking'): time.sleep(0.1)")
    framework = None if words == PYTEST else "gtest"
    result = stallscope.suite(words, framework=framework, timeout=0.5, stall_after=seconds)
    (case,) = result.cases
    assert (case.name, case.outcome) == ("(outside any test)", "timeout") and said in case.summary


def test_ctest_keeps_its_selection_and_fixtures_across_a_hang(cli, stored, tmp_path):
    (tmp_path / "CTestTestfile.cmake").write_text("""
add_test(other false)
add_test(x_setup sh -c "echo >> setups")
add_test(x_stuck sh -c "kill -STOP $$")
add_test(x_user true)
add_test(x_needy true)
add_test(x_inverted false)
add_test(x_silent true)
set_tests_properties(x_silent PROPERTIES PASS_REGULAR_EXPRESSION good)
set_tests_properties(x_setup PROPERTIES FIXTURES_SETUP good)
set_tests_properties(x_stuck PROPERTIES FIXTURES_SETUP bad TIMEOUT 1500)
set_tests_properties(x_user PROPERTIES FIXTURES_REQUIRED good)
set_tests_properties(x_needy PROPERTIES FIXTURES_REQUIRED bad)
set_tests_properties(x_inverted PROPERTIES WILL_FAIL true)
""")
    cli("suite", *LIMITS, "--out", "o", "--", need("ctest"), "-R", "x_", status=1)
    assert {case["name"]: case["outcome"] for case in stored("o")["cases"]} == {
        "x_setup": "passed",
        "x_stuck": "hung",
        "x_user": "passed",
        "x_needy": "error",
        "x_inverted": "passed",
        "x_silent": "failed",
    }
    assert "regular expression not found" in stored("o")["cases"][-1]["summary"]
    assert (tmp_path / "setups").read_text() == "\n"


@pytest.mark.parametrize(
    ("program", "flags", "words"),
    [
        ('sh -c "kill -STOP $$"', (), "has stalled"),
        ("sleep 600", ("--hang-after", "0.5"), "shows no progress"),
    ],
)
def test_a_test_that_nothing_will_end_is_named_with_what_would(tmp_path, program, flags, words):
    (tmp_path / "CTestTestfile.cmake").write_text(f"add_test(quick true)\nadd_test(endless {program})\n")
    argv = [STALLSCOPE, "suite", "--stall-after", "0.2", "--grace", "0.2", *flags, "--", need("ctest")]
    with subprocess.Popen(argv, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as suite:
        said = next((line for line in suite.stderr if f"endless {words}" in line), "")
        suite.terminate()
        rest = suite.stderr.read()
    assert "--timeout" in said
    assert "It was interrupted during endless." in rest
