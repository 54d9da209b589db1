"""`bisect` against real processes."""

import math

import pytest

import stallscope
from stallscope.model.errors import StallscopeError


def ends(result):
    return result["last_good"], result["first_bad"]


def values(trials):
    return [trial["params"]["n"] for trial in trials]


def test_finds_a_hang_from_the_cheap_end_with_a_control_for_each_fault_after_a_kill(search, bench, tmp_path):
    process, result = search("bisect", "--param", "n", "-p", "n=1000", "--", bench, "hang", "{{n}}")
    assert (process.returncode, result["kind"], ends(result)) == (0, "bisect", (36, 37))
    assert result["confidence"] >= 0.95 and len(result["trials"]) <= 2 * math.log2(37) + 8
    assert values(result["trials"])[:4] == [1, 4, 16, 64]
    runs = sorted(result["trials"] + result["controls"], key=lambda trial: trial["number"])
    doubted = [i + 1 for i, run in enumerate(runs[:-1]) if run["outcome"] == runs[i + 1]["outcome"] == "hung"]
    assert doubted == [i - 1 for i, run in enumerate(runs) if run["purpose"] == "control"]
    assert result["reproducer"].endswith(f"{bench} hang 37")
    frames = result["example"]["stalls"][-1]["stacks"][0]["frames"]
    assert "wait_for_ever" in [frame["function"] for frame in frames]
    assert "good 16, bad 64" in process.stderr and " left]" in process.stderr
    assert (tmp_path / "out/report.html").exists()


def test_finds_a_crash_through_the_python_api(bench, tmp_path):
    result = stallscope.bisect([bench, "crash", "{{n}}"], param="n", good=1, bad=1000, out=tmp_path / "out")
    assert (result.last_good, result.first_bad, result.signature.cause) == (20, 21, "SIGSEGV")


@pytest.mark.long
@pytest.mark.parametrize("mode", ["two-faults", "picky"])
def test_does_not_drift_to_another_fault_at_smaller_counts(search, bench, mode):
    _, result = search("bisect", "--param", "n", "--bad", "100", "--", bench, mode, "{{n}}")
    assert ends(result) == (36, 37)
    assert any("another fault" in note for note in result["notes"])


@pytest.fixture
def recipe(tmp_path, bench):
    def write(mode):
        (tmp_path / "bench.yaml").write_text(f"""
command: [{bench}, {mode}, "{{{{ n }}}}"]
params: {{n: {{default: 100, min: 1, max: 100}}}}
scale: n
metrics:
  - {{name: speed, pattern: 'speed: (?P<value>\\d+)'}}
  - {{name: error, pattern: 'error: (?P<value>\\d+)'}}
checks: [{{metric: error, max: 0, when: "{mode != "fine"}"}}]
""")
        return "bench.yaml"

    return write


@pytest.mark.long
def test_finds_a_failed_check_above_counts_too_small_to_pass_it(search, recipe):
    _, result = search("bisect", recipe("checked"))
    assert ends(result) == (28, 29)


@pytest.mark.long
def test_a_search_for_a_hang_ignores_value_checks(search, recipe):
    _, result = search("bisect", recipe("hang"))
    assert ends(result) == (36, 37)


@pytest.mark.long
def test_bad_if_takes_a_metric(search, recipe):
    _, result = search("bisect", recipe("fine"), "--bad-if", "speed < 500")
    assert ends(result) == (49, 50)
    process, _ = search("bisect", recipe("fine"), "--bad-if", "sped < 500", out="typo")
    assert process.returncode == 125 and "longest_stall_s, speed, error" in process.stderr


@pytest.mark.long
def test_bad_if_takes_a_length_of_time(search, bench):
    words = ("--param", "n", "--bad", "9", "--bad-if", "longest_stall_s > 0.7")
    _, result = search("bisect", *words, "--", "sh", "-c", "echo; sleep $(({{n}} * 2))e-1; echo")
    assert (ends(result), result["time_limit_s"]) == ((3, 4), 0.7)


@pytest.mark.long
def test_a_program_that_only_gets_slower_has_no_threshold(search, bench):
    process, result = search("bisect", "--param", "n", "--bad", "64", "--", bench, "linear", "{{n}}")
    assert (process.returncode, ends(result), result["answer"]) == (0, (None, None), "no-fault")
    assert "only gets slower" in result["summary"] and 1.2 < result["predicted_s"] < 3


@pytest.mark.long
def test_scattered_sizes_are_no_single_threshold(search, bench):
    process, result = search("bisect", "--param", "n", "--bad", "256", "--", bench, "scattered", "{{n}}")
    assert (process.returncode, ends(result)) == (0, (None, None))
    assert result["summary"].startswith("No single threshold")


@pytest.mark.long
def test_an_intermittent_fault_has_its_exact_threshold(search):
    # Above 12, every second run fails.
    script = "[ {{n}} -lt 13 ] && exit; echo >> runs; exit $(($(wc -l < runs) % 2))"
    _, result = search("bisect", "--param", "n", "--good", "1", "--bad", "64", "--", "sh", "-c", script)
    assert ends(result) == (12, 13) and "intermittent" in result["summary"]


VERSIONS = ("--param", "v", "--choices", "1.9,1.10,1.11,2.0,2.1")


def test_bisects_versions_as_they_were_typed(search):
    _, result = search("bisect", *VERSIONS, "--", "sh", "-c", "case {{v}} in 1.9|1.10) ;; *) exit 1;; esac")
    assert list(map(str, ends(result))) == ["1.10", "1.11"]


def test_versions_are_stored_as_text_if_one_of_them_must_be(search):
    _, result = search("bisect", "--param", "v", "--choices", "1.9,1.10", "--", "test", "{{v}}", "=", "1.9")
    assert ends(result) == ("1.9", "1.10")


def test_pauses_for_a_manual_step_and_resumes_after_it(search):
    words = ("bisect", *VERSIONS, "--pause", "--", "sh", "-c", "case {{v}} in 1.*) ;; *) exit 1;; esac")
    process, result = search(*words, stdin="\n")
    assert (process.returncode, result["ending"], len(result["trials"])) == (1, "paused", 1)
    assert "set up v=2.1" in process.stderr
    process, result = search(*words, stdin="\n" * 30)
    assert (process.returncode, list(map(str, ends(result)))) == (0, ["1.11", "2.0"])


@pytest.mark.long
def test_good_above_bad_searches_downwards(search):
    _, result = search(
        "bisect", "--param", "n", "--good", "40", "--bad", "2", "--", "test", "{{n}}", "-gt", "9"
    )
    assert ends(result) == (10, 9)


@pytest.mark.parametrize(
    ("command", "given", "message"),
    [
        (["true", "{{n}}"], {}, "no scale"),
        (["true", "{{n}}"], {"param": "n"}, 'no parameter "n"'),
        (["true"], {"param": "n", "bad": 5}, 'does not use "n"'),
        (["true", "{{n}}"], {"param": "n", "good": 5, "bad": 5}, "both 5"),
        (["true", "{{n}}"], {"param": "n", "bad": "1.5"}, "not a whole number"),
        (["true", "{{n}}"], {"param": "n", "choices": ["a", "b"], "good": "c"}, "not among the choices"),
        (["true", "{{n}}"], {"param": "n", "bad": 5, "bad_if": "speed is low"}, "cannot read --bad-if"),
        (["true", "{{n}}"], {"param": "n", "bad": 5, "budget": 0}, "budget"),
        (["./absent", "{{n}}"], {"param": "n", "bad": 5}, "absent"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, command, given, message):
    with pytest.raises(StallscopeError, match=message):
        stallscope.bisect(command, **given, out=tmp_path / "out")


def test_the_benchmark_sees_no_variable_of_ours(search, monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    _, result = search("triage", "--runs", "1", "--", "sh", "-c", 'test -z "$OPENBLAS_NUM_THREADS"')
    assert result["verdict"] == "healthy"
