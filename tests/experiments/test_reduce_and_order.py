"""`reduce` and `order` against real processes and real GoogleTest."""

import subprocess

import pytest

from support import need


def test_reduces_a_bare_commands_flags_and_finds_the_cure(search, tmp_path):
    script = 'case "$*" in *-fix*) ;; *-b*-d*) exit 1;; esac'
    words = ("-p", "flags=-a -b -c -d", "--add=-fix", "--", "sh", "-c", script, "sh", "{{flags}}")
    process, result = search("reduce", *words)
    assert (process.returncode, result["minimal"], result["cure"]) == (0, ["-b", "-d"], ["-fix"])
    assert result["exhaustive"] and subprocess.run(result["reproducer"], shell=True).returncode == 1
    assert subprocess.run(result["reproducer_supervised"], shell=True, cwd=tmp_path).returncode == 1


def test_reduce_has_no_answer_if_nothing_fails(search):
    process, result = search("reduce", "-p", "flags=a,b", "--", "true", "{{flags}}")
    assert (process.returncode, result["minimal"]) == (1, None)


@pytest.fixture(scope="session")
def many(build_gtest):
    return build_gtest("many_tests.cc")


def runs(result):
    return len(result["trials"]) + len(result["controls"])


@pytest.mark.long
def test_one_polluter_among_200_within_25_runs(search, many):
    process, result = search("order", "gtest", "-p", f"binary={many}", env={"SPOIL": "77"})
    assert (process.returncode, result["victim"], result["culprits"]) == (0, "S9.T190", ["S3.T77"])
    assert result["test_count"] == 200 and runs(result) <= 25
    assert result["passing_order"] == ["S9.T190", "S3.T77"]
    for command, status in ((result["reproducer"], 1), (result["passing_command"], 0)):
        assert subprocess.run(f"SPOIL=77 {command}", shell=True).returncode == status


@pytest.mark.long
@pytest.mark.parametrize(
    ("env", "culprits"),
    [
        ({"SPOIL": "3,150"}, ["S0.T3", "S7.T150"]),
        ({"SPOIL": "189", "HOW": "crash"}, ["S9.T189"]),
        ({"SPOIL": "0", "HOW": "hang"}, ["S0.T0"]),
    ],
)
def test_finds_pairs_and_polluters_that_crash_or_hang_the_victim(search, many, env, culprits):
    _, result = search("order", "--", many, env=env)
    assert (result["victim"], result["culprits"]) == ("S9.T190", culprits)
    assert sorted(result["passing_order"]) == sorted(["S9.T190", *culprits])


@pytest.mark.long
def test_a_test_that_fails_only_alone(search, many):
    words = ("--victim", "S9.T190", "--", many, "--gtest_filter=S2.*:S9.T190")
    _, result = search("order", *words, env={"NEED": "41"})
    assert (result["answer"], result["culprits"]) == ("dependent", ["S2.T41"])
    assert result["passing_order"] == ["S2.T41", "S9.T190"]


@pytest.mark.long
def test_order_is_not_blamed_for_a_test_that_always_fails(search, many):
    process, result = search("order", "--", many, env={"SPOIL": "190"})
    assert (process.returncode, result["answer"], result["culprits"]) == (1, "fails-anyway", [])


@pytest.mark.long
def test_checks_what_really_ran(search, many):
    process, _ = search("order", "--victim", "S9.T19O", "--", many, out="typo")
    assert process.returncode == 125 and "did you mean" in process.stderr
    process, _ = search("order", "--", many, "--gtest_filter=Nope", out="empty")
    assert process.returncode == 125 and "no GoogleTest tests" in process.stderr
    process, _ = search("order", "--", "sh", "-c", f"{many} '--gtest_filter=*'", env={"SPOIL": "3"})
    assert process.returncode == 125 and "also ran" in process.stderr


@pytest.mark.long
def test_runs_the_binary_as_ctest_would(search, many, tmp_path):
    (tmp_path / "CTestTestfile.cmake").write_text(f"""
add_test(fine "{many}")
add_test(spoiled "{many}" "--gtest_filter=S1.*:S9.*")
set_tests_properties(spoiled PROPERTIES ENVIRONMENT "SPOIL=33;API_TOKEN=hunter2hunter2")
""")
    _, result = search("order", "--", need("ctest"))
    assert (result["victim"], result["culprits"]) == ("S9.T190", ["S1.T33"])
    assert "SPOIL=33" in result["reproducer"]
    assert not [path for path in (tmp_path / "out").rglob("*.json") if b"hunter2" in path.read_bytes()]


@pytest.mark.long
@pytest.mark.parametrize(("count", "args"), [(140, ()), (60, ("--", "-R", "[0-9][1-9]$"))])
def test_picks_ctests_own_tests_by_number(search, tmp_path, count, args):
    need("ctest")
    names = [f"{'long_' * 100}{number:04}" for number in range(count)]  # 140 are too many for one pattern
    commands = dict.fromkeys(names, "true") | {names[11]: "touch dirty"}
    commands[names[22]] = 'sh -c "! rm dirty"'
    (tmp_path / "CTestTestfile.cmake").write_text(
        "".join(f"add_test({n} {c})\n" for n, c in commands.items())
    )
    _, result = search("order", "ctest", *args, limits=())
    assert (result["victim"], result["culprits"]) == (names[22], [names[11]])


def test_any_program_that_takes_a_list_of_tests(search):
    script = 'for t; do [ $t = b ] && dirty=1; [ $t = e -a -n "$dirty" ] && exit 1; done; true'
    words = ("--param", "tests", "-p", "tests=a,b,c,d,e,f", "--", "sh", "-c", script, "sh", "{{tests}}")
    _, result = search("order", *words)
    assert (result["victim"], result["culprits"], result["passing_order"]) == ("e", ["b"], list("eabcdf"))
