"""Phases, metrics and failures from output."""

import sys
import tracemalloc

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from stallscope.model.plan import CheckRule, FailureRule, MetricRule, PhaseRule, Plan
from stallscope.model.run import Metric, Phase
from stallscope.recipe import reader
from stallscope.recipe.checks import failures
from stallscope.recipe.reader import OutputReader
from stallscope.recipe.sieve import needles
from stallscope.text.terminal import plain

SPEED = MetricRule("speed", r"speed: (?P<value>[\d.]+)")
PLAN = Plan(
    name="bench",
    argv=("bench",),
    phases=(
        PhaseRule("build", "uilding"),
        PhaseRule("one", "^step 1$"),
        PhaseRule("test", r"^Running (?P<name>[a-z]+)"),
    ),
    metrics=(SPEED, MetricRule("time", r"(?P<name>\w+) took (?P<value>\d+) (?P<unit>m?s)")),
    fail_on=(FailureRule("^ERROR"),),
)


def plan_of(*metrics, **rest):
    return Plan(name="bench", argv=("bench",), metrics=metrics, **rest)


def read(plan, *chunks):
    output = OutputReader(plan)
    return [event for chunk in chunks for event in output.feed(0, "stdout", chunk)] + output.finish(0)


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ("speed: \x1b[1m\x1b[34m43.48\x1b[0m", "speed: 43.48"),
        ("\x1b]0;title\x07\x1b(Bready\r", "ready"),
        ("speed: 100\rspeed: 9", "speed: 9"),
        ("done\r\x1b[K   \r", "done"),
        ("[=>  ] 12%\b\b\b13%", "[=>  ] 13%"),
        ("100%\b\b\b\b\b\b", "100%"),
        ("a\tb\0", "a\tb"),
    ],
)
def test_plain_text_is_what_the_line_says(raw, shown):
    assert plain(raw) == shown


def test_metrics_fall_under_their_phase_and_take_names_from_the_text():
    assert read(PLAN, "Building\nspeed: 1\nRunning fft\ncopy took 5 ms, add took 7 s\nspeed: 2") == [
        Phase("build", 0),
        Metric("speed", "build", 1),
        Phase("fft", 0),
        Metric("copy", "fft", 5, "ms", "lower"),
        Metric("add", "fft", 7, "s", "lower"),
        Metric("speed", "fft", 2),
    ]


def test_a_phase_starts_from_an_unfinished_line_but_a_metric_waits():
    output = OutputReader(PLAN)
    assert output.feed(1, "stdout", "Building ... speed: 1") == [Phase("build", 1)]
    assert output.feed(2, "stderr", "warning\n") == []
    assert output.feed(3, "stdout", "2\n") == [Metric("speed", "build", 12, at_s=3, label="Building")]
    assert output.feed(4, "stdout", "step 1") + output.feed(5, "stdout", "0\n") == []


def test_a_redrawn_line_gives_every_phase_and_its_last_metric():
    assert read(PLAN, "Building\rspeed: 100\rspeed: 9\r\n") == [
        Phase("build", 0),
        Metric("speed", "build", 9),
    ]


@pytest.mark.parametrize(
    ("pattern", "text", "value"),
    [
        (r"[\d.]+", "1.5e+06", 1.5e6),
        (r"[\d.]+", "2.5.", 2.5),
        (r"\S+", "1,234.5", 1234.5),
        (r"\S+", "-3", -3),
    ],
)
def test_a_number_is_read_whole(pattern, text, value):
    assert read(plan_of(MetricRule("x", f"x=(?P<value>{pattern})")), f"x={text}\n")[0].value == value


@pytest.mark.parametrize("text", ["nan", "-inf", "1,5", "n/a"])
def test_a_value_that_is_no_number_fails_the_run(text):
    (finding,) = read(plan_of(MetricRule("x", r"x=(?P<value>\S+)")), f"x={text}\n")
    assert finding.kind == "bad-metric" and text in finding.text


FRAGMENTS = [
    *(
        "Building",
        "step 1",
        "0",
        "Running ",
        "fft",
        "speed: ",
        "12.5",
        "e+3",
        " took 5 ms",
        "ERROR",
        " ",
        "é",
    ),
    *("\n", "\n", "\n", "\r\n", "\r", "\x1b[1;31m", "\x1b]0;uilding\x07", "x" * 9000, "50%\b\b\b"),
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25), st.data())
def test_any_chunking_gives_the_same_events(fragments, data):
    text = "".join(fragments)
    cuts = sorted(data.draw(st.sets(st.integers(0, len(text)), max_size=30)))
    whole = read(PLAN, text)
    assert read(PLAN, *(text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))) == whole
    assert read(PLAN, *(text if len(text) < 200 else fragments)) == whole


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            ["a", "b", "ab", "(a|bc)", "(?:b|)", "c?", "(ab)*", "(c)+", "|", ".", "(?!a)", "(?i:A)"]
        ),
        min_size=1,
        max_size=5,
    ),
    st.text("abc", max_size=8),
)
def test_the_sieve_never_drops_a_line_that_matches(pieces, text):
    source = "".join(pieces)
    wanted = needles(source)
    assert wanted is None or not regex.search(source, text) or any(needle in text for needle in wanted)


def test_one_line_of_a_gigabyte_is_read_at_both_ends_in_little_memory():
    output, chunk = OutputReader(PLAN), "x" * 2**16
    tracemalloc.start()
    events = output.feed(0, "stdout", "speed: 1 ")
    for _ in range(2**14):
        events += output.feed(0, "stdout", chunk)
    events += output.feed(0, "stdout", " speed: 2\nspeed: 3\n")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [event.value for event in events] == [1, 2, 3]
    assert peak < 2**20


def test_a_flood_of_metrics_keeps_its_extremes_and_an_even_sample():
    values = [5] * 10_000 + [7] * 20_000 + [1, 9] + [7] * 10_000 + [6]
    *speeds, other = read(PLAN, "".join(f"speed: {value}\n" for value in values), "all took 3 s\n")
    assert len(speeds) < 12_100 and sum(each.weight for each in speeds) == len(values)
    assert sum(each.weight for each in speeds if each.value == 7) == pytest.approx(30_000, rel=0.01)
    assert [(each.value, each.weight) for each in speeds[-3:]] == [(1, 0), (9, 0), (6, 0)]
    assert (other.value, other.weight) == (3, 1)


def test_a_flood_of_failures_is_cut_short():
    assert len(read(PLAN, "".join(f"ERROR {n}\n" for n in range(1000)))) == reader.MAX_FAILURES


def test_a_runaway_pattern_is_dropped_and_the_rest_still_read():
    plan = plan_of(MetricRule("slow", r"(?P<value>x|xx)+$"), SPEED)
    slow, speed = read(plan, ("x" * 80 + "!\n") * 500, "speed: 1\n")
    assert (slow.kind, speed.value) == ("slow-pattern", 1)


def test_a_result_file_counts_only_if_this_run_wrote_it(tmp_path):
    plan = plan_of(
        MetricRule("energy", r'^ *"energy":\s*(?P<value>-?[\d.]+)', file="out.json"), cwd=str(tmp_path)
    )
    (tmp_path / "out.json").write_text('{\n "energy": -1}')
    assert read(plan, '"energy": 5\n') == []
    assert "out.json" in failures(plan, [], "")[0].text
    output = OutputReader(plan)
    (tmp_path / "out.json").write_text('{\n "energy":\n -8.25}')
    assert output.finish(2) == [Metric("energy", None, -8.25, at_s=2)]


def test_a_missing_metric_is_reported_with_the_last_output():
    (finding,) = failures(PLAN, [Metric("copy", None, 1, "s")], "start\n\x1b[31mno platforms found\r\n\n")
    assert finding.kind == "missing-metric"
    assert finding.text == 'The metric speed never appeared. Its output ended: "start / no platforms found"'
    assert "time never appeared" in failures(PLAN, [Metric("speed", None, 1)], "")[0].text


def test_a_check_holds_for_every_value_in_its_phase():
    plan = plan_of(SPEED, checks=(CheckRule("speed", 10, 20, "b"),))
    good = [Metric("speed", "a", 1), Metric("speed", "b", 10), Metric("speed", "b", 20)]
    assert failures(plan, good, "") == []
    (finding,) = failures(plan, [Metric("speed", "b", 20.5), *good], "")
    assert finding.kind == "check-failed" and "20.5, above the maximum of 20 (1 of its 3" in finding.text
    assert failures(plan, good[:1], "")[0].kind == "missing-metric"


def test_an_optional_metric_may_be_absent_and_unchecked():
    plan = plan_of(MetricRule("x", "(?P<value>1)", optional=True), checks=(CheckRule("x", 10),))
    assert failures(plan, [], "") == []


def test_a_metric_that_is_nan_is_not_also_called_missing(cli, tmp_path):
    (tmp_path / "r.yaml").write_text(r"""
command: [bench]
metrics: [{name: speed, pattern: 'speed: (?P<value>\S+)'}, {name: size, pattern: 'size: (?P<value>\S+)'}]
checks: [{metric: speed, min: 1}]
""")
    process = cli("recipes", "check", "r.yaml", "--against", "-", input="speed: nan\nsize: 1\n")
    assert process.returncode == 1
    assert 'speed is "nan"' in process.stdout and "never appeared" not in process.stdout
    process = cli("recipes", "check", "r.yaml", "--against", "-", input="speed: nan\n")
    assert "The metric size never appeared" in process.stdout


def test_a_metric_whose_pattern_was_dropped_is_not_called_missing():
    plan = plan_of(MetricRule("slow", r"(?P<value>x|xx)+$"))
    output = OutputReader(plan)
    assert [finding.kind for finding in output.feed(0, "stdout", "x" * 80 + "!\n")] == ["slow-pattern"]
    assert failures(plan, [], "", output.unreadable) == []


def test_check_does_not_call_a_phase_unseen_that_the_output_named(cli, tmp_path):
    phases = r"[{name: 'step {n}', start: 'step (?P<n>\d+)'}, {name: save, start: saving}]"
    (tmp_path / "r.yaml").write_text(f"command: [bench]\nphases: {phases}")
    rows = cli("recipes", "check", "r.yaml", "--against", "-", input="step 1\n").stdout.splitlines()[1:]
    assert [row.split() for row in rows] == [["phase", "step", "1"], ["unseen", "phase", "save"]]


@pytest.mark.parametrize("parser", [None, object()], ids=["gone", "changed"])
def test_a_python_without_the_private_parser_only_loses_the_shortcut(monkeypatch, parser):
    assert needles("rate:.*") == {"rate:"}
    monkeypatch.setitem(sys.modules, "re._parser", parser)
    assert needles("rate:.*") is None
