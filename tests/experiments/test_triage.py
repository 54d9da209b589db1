"""`triage` against real processes. test_cases.py takes it through whole recipes."""

import pytest


def climb(search, bench, mode, n, *more):
    return search("triage", "--scale", "n", "-p", f"n={n}", *more, "--", bench, mode, "{{n}}", "runs")


@pytest.mark.parametrize(
    ("mode", "verdict"),
    [
        pytest.param("linear", "slow", marks=pytest.mark.long),
        ("quadratic", "slow"),
        pytest.param("sleeping", "slow", marks=pytest.mark.long),
        ("cold", "healthy"),
    ],
)
def test_a_bench_that_outlasts_hang_after_is_never_hung(search, bench, mode, verdict):
    process, result = climb(search, bench, mode, 64, "--runs", "2")
    assert (process.returncode, result["verdict"], result["runs"]) == (0, verdict, 2)
    assert max(trial["duration_s"] for trial in result["trials"]) > 0.6
    assert {trial["outcome"] for trial in result["trials"] + result["controls"]} == {"passed"}
    assert "2 runs at n=64 passed, which still allows a hang rate of up to 84%" in result["summary"]


@pytest.mark.long
def test_an_endless_loop_whose_state_changes_is_hung_with_its_boundary(search, bench):
    process, result = climb(search, bench, "short-counter", 1_000_000)
    assert (process.returncode, result["verdict"]) == (1, "hung")
    assert (result["bisect"]["last_good"], result["bisect"]["first_bad"]) == (65535, 65536)
    assert "n=65536" in result["summary"].partition(". ")[0]
    assert result["reproducer"].endswith(f"{bench} short-counter 65536 runs")


@pytest.mark.long
def test_a_crash_gets_its_threshold_and_its_stack(search, bench):
    _, result = climb(search, bench, "crash", 30)
    assert (result["verdict"], result["bisect"]["first_bad"]) == ("crashed", 21)
    assert "SIGSEGV in write_past_the_end" in result["summary"]


@pytest.mark.long
def test_a_hang_that_comes_and_goes_is_flaky(search, bench):
    _, result = search("triage", "--", bench, "every-third", "1", "runs")
    assert result["verdict"] == "flaky" and 0 < result["hang_rate"]["rate"] < 1


def test_always_ends_and_does_not_call_an_unfinished_run_hung(search, bench):
    process, result = search("triage", "--budget", "4", "--", bench, "endless", "1")
    assert (process.returncode, result["verdict"]) == (1, "undecided")
    assert result["example"]["limits"]["timeout_s"] == 1 and "does not finish" in result["summary"]


@pytest.mark.long
def test_predicts_the_time_that_the_budget_cannot_cover(search, bench):
    process, result = climb(search, bench, "sleeping", 100_000, "--budget", "12")
    assert (process.returncode, result["verdict"], result["ending"]) == (0, "slow", "budget")
    assert 1500 < result["predicted_s"] < 3000


@pytest.mark.long
def test_a_pause_that_ends_is_a_stall(search):
    script = "for i in 1 2 3 4 5 6 7 8; do printf '*'; sleep 0.03; [ $i != 5 ] || sleep 2; done"
    process, result = search("triage", "--runs", "2", "--", "sh", "-c", script)
    assert (process.returncode, result["verdict"]) == (1, "stalls")


@pytest.mark.long
@pytest.mark.parametrize(("slow_run", "verdict"), [(1, "healthy"), (2, "stalls")])
def test_a_silence_in_one_run_alone_is_a_stall_unless_that_run_was_cold(search, slow_run, verdict):
    script = f"echo >> runs; [ $(wc -l < runs) != {slow_run} ] || sleep 3"
    assert search("triage", "--runs", "3", "--", "sh", "-c", script)[1]["verdict"] == verdict


@pytest.mark.long
def test_did_not_finish_can_be_searched_for(search, bench):
    script = f'case "$*" in *-b*) exec {bench} endless 1;; esac'
    words = ("--timeout", "2", "-p", 'flags=["-a","-b"]', "--", "sh", "-c", script, "sh", "{{flags}}")
    _, result = search("triage", *words)
    assert (result["verdict"], result["reduce"]["minimal"]) == ("hung", ["-b"])


@pytest.mark.long
def test_reruns_with_debug_variables_and_under_the_checker(search, tmp_path):
    (tmp_path / "bench.yaml").write_text("""
command: [sh, -c, 'echo "trace $TRACE"; echo "$FOUND"; test {{ driver }} = old']
params: {driver: {default: new, choices: [old, new, newest]}}
debug_env: {TRACE: all}
checker: {command: [env, FOUND=Invalid write], fail_on: ['^Invalid']}
""")
    _, result = search("triage", "bench.yaml")
    steps = {step["name"]: step for step in result["steps"]}
    assert result["verdict"] == "failed" and "it passes with driver=old" in result["summary"]
    assert "trace all" in steps["debug"]["output"] and "Invalid write" in steps["checker"]["text"]


@pytest.mark.long
def test_the_demo_names_its_kernel_and_checks_the_device(search):
    _, result = search("triage", "demo", limits=())
    bisect = result["bisect"]
    assert (result["verdict"], bisect["last_good"], bisect["first_bad"]) == ("hung", 16_777_217, 16_777_218)
    assert len(bisect["trials"]) <= 2 * 24 + 8
    assert "float_counter" in result["summary"]
    assert "right answers" in next(step["text"] for step in result["steps"] if step["name"] == "device")
    extract = result["extract"]
    assert (extract["reproduced"], extract["kernel"]) == (True, "float_counter")
    second_device = any(row["what"] == "device" for row in extract["elsewhere"])  # on x86-64, our own PoCL
    assert extract["blame"] == ("kernel" if second_device else "unknown")


@pytest.mark.long
def test_warns_of_a_stale_lock_where_no_case_is_known_to_pass(search, bench):
    _, result = search("triage", "--runs", "2", "--", bench, "lock", "37", "lock")
    assert result["verdict"] == "hung" and "stale lock" in result["notes"][0]


@pytest.mark.parametrize(
    ("words", "hinted"),
    [
        (("-p", "n=50"), True),
        (("-p", "n=4", "--scale", "n"), False),
        (("-p", "n=fast", "-p", "unused=50"), False),
    ],
)
def test_a_count_that_is_not_the_scale_gets_a_hint(search, words, hinted):
    process, result = search("triage", "--runs", "1", *words, "--", "true", "{{n}}")
    assert result["verdict"] == "healthy"
    assert ("--scale" in process.stderr, "--scale n " in " ".join(result["notes"])) == (hinted, hinted)


def test_a_scale_with_choices_is_reported_by_its_values(search, tmp_path):
    (tmp_path / "r.yaml").write_text("""
command: [test, "{{ size }}", "!=", 256]
params: {size: {default: 1024, choices: [64, 256, 1024]}}
""")
    _, result = search("triage", "r.yaml", "--scale", "size", "--runs", "1")
    assert result["asked"] == 1024
    assert result["steps"][0]["text"] == "Climbing towards size=1024, it passed at 64, 1024."
