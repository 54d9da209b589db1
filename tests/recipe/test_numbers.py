"""A figure is read whole and in its unit, or refused with the key that settles it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stallscope.model.plan import MetricRule, PhaseRule, Plan
from stallscope.model.run import Metric, Phase
from stallscope.recipe.reader import OutputReader
from stallscope.text.quantities import direction, factor

MANUAL = r"time: (?P<value>[\d.]+)"
WITH_UNIT = r"time: (?P<value>[\d.]+) *(?P<unit>\S+)"


def events(text, *rules, phases=()):
    reader = OutputReader(Plan(name="bench", argv=("bench",), metrics=rules, phases=phases))
    return reader.feed(0, "stdout", text) + reader.finish(0)


def values(text, pattern=MANUAL, **keys):
    return [getattr(each, "value", each) for each in events(text, MetricRule("time", pattern, **keys))]


@pytest.mark.parametrize("pattern", [MANUAL, MANUAL + " ms", r"(?P<value>[\d.]+) ms", WITH_UNIT, r": (\S+)"])
@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,900.0", 1900),
        ("1,234,567", 1234567),
        ("12,34,567.5", 1234567.5),
        ("1'900", 1900),
        ("1\u202f900,5", 1900.5),
        ("12,5", 12.5),
        ("0,125", 0.125),
        ("1.900,5", 1900.5),
        ("1.2D+03", 1200),
        ("1.2e-3", 0.0012),
        ("1.5×10^3", 1500),
        ("11.5k", 11500),
        ("2Ki", 2048),
        ("1.5 million", 1.5e6),
        ("2 Billion", 2e9),
        ("-3.5", -3.5),
        (".5", 0.5),
    ],
)
def test_the_whole_number_is_read(pattern, text, value):
    assert events(f"time: {text} ms\n", MetricRule("time", pattern)) == [
        Metric("time", None, value, "ms", "lower")
    ]


@pytest.mark.parametrize("pattern", [MANUAL, r"time: (?P<value>\d+\.\d\d) ms$"])
@pytest.mark.parametrize("text", ["nan", "-nan", "NaN", "inf", "-Infinity", "1.#INF"])
def test_a_line_with_no_finite_number_fails_the_run(pattern, text):
    good, bad = values(f"time: 1.25 ms\ntime: {text} ms\n", pattern)
    assert good == 1.25 and bad.kind == "bad-metric" and f'"{text}"' in bad.text


@pytest.mark.parametrize(
    ("text", "keys", "settled"),
    [
        ("1,900", {}, {"decimal: point": 1900, "decimal: comma": 1.9}),
        ("12,5", {}, {"decimal: point": 12, "decimal: comma": 12.5}),
        ("1.5 M", {}, {"suffix: decimal": 1.5e6}),
        ("7B", {"unit": "weights"}, {"suffix: decimal": 7e9}),
        ("1.234.567", {}, {"decimal: comma": 1234567}),
        ("4M", {"unit": "B/s"}, {"suffix: decimal": 4e6, "suffix: binary": 2**22}),
    ],
)
def test_a_doubt_names_the_key_that_settles_it(text, keys, settled):
    (finding,) = values(f"time: {text}\n", optional=True, **keys)
    assert text in finding.text
    for setting, value in settled.items():
        assert f'"{setting}"' in finding.text
        assert values(f"time: {text}\n", **keys, **dict([setting.split(": ")])) == [value]


@pytest.mark.parametrize(
    ("pattern", "line"),
    [(MANUAL, "time: 1 900.5 ms"), (MANUAL, "time: 1 900.5"), (WITH_UNIT, "time: 1 900.5 ms")],
)
def test_thousands_parted_by_spaces_are_for_the_pattern_to_settle(pattern, line):
    (finding,) = values(line, pattern, optional=True)
    assert '"1 900.5", which could be one number or several' in finding.text
    assert values(line, r"time: (?P<value>[\d. ]+)") == [1900.5]
    assert values(line, MANUAL + r"\s") == [1]


@pytest.mark.parametrize("pattern", [MANUAL, MANUAL + " ms", r"(?P<value>[\d.]+) ms", WITH_UNIT])
@pytest.mark.parametrize(
    "text",
    [
        *("3/4", "1:02:03:04", "1.02:03:04", "0:01:02,345", "1 900.5", "12 345 678", "2^20", "2**20"),
        *("1.5×10³", "3½", "1h30", "1w2d", "2 lakh", "1.5bn", "1.5 M"),
    ],
)
def test_a_part_of_a_figure_is_never_taken_for_the_whole(pattern, text):
    (finding,) = values(f"time: {text} ms\n", pattern, optional=True)
    assert finding.kind == "bad-metric" and f'"{text}"' in finding.text


@pytest.mark.parametrize(
    ("pattern", "line", "unit", "value"),
    [
        (r"(?P<value>[\d./]+) s", "3/4 s", None, 0.75),
        (r"(?P<value>[\d.]+)/", "3/4 passed", None, 3),
        (r"/(?P<value>[\d.]+)", "3/4 passed", None, 4),
        (r"(?P<value>[\d.]+)\W\d+ passed", "3/4 passed", None, 3),
        (r"passed (?P<value>\d+)", "passed 3/4", None, 3),
        (r"(?P<value>[\d.]+):", "1:02:03:04", None, [1, 2, 3]),
        (r"\d\s(?P<value>[\d.]+) ms", "copy 1 900.5 ms", None, 900.5),
        (r"(?P<value>[\d. ]+) ms", "took 1 900.5 ms", None, 1900.5),
        (MANUAL + " million", "time: 1.5 million", None, 1.5),
        (MANUAL + " (?:million|thousand)", "time: 900 thousand", None, 9e5),
        (MANUAL, "time: 900 thousand ops/s", "million ops/s", 0.9),
        (MANUAL, "time: 1.5 billion", "MFLOPS", 1500),
        (MANUAL, "time: 1.5 million B/s", "MB/s", 1.5),
        (MANUAL, "time: 1.5 M ops/s", None, 1.5e6),
        (MANUAL + " [kM] ops/s", "time: 1.5 M ops/s", "ops/s", 1.5e6),
        (MANUAL + " M ops/s", "time: 1.5 M ops/s", "Mops/s", 1.5),
        (MANUAL + " [TN]", "time: 1.5 T", None, 1.5),
        (MANUAL, "time: 300 K", "K", 300),
        (MANUAL, "time: 64 B", None, 64),
    ],
)
def test_the_recipe_says_what_a_neighbour_means(pattern, line, unit, value):
    assert values(line, pattern, unit=unit) == (value if isinstance(value, list) else [value])


def test_a_lone_m_is_kept_where_the_metric_has_no_unit():
    assert [(each.value, each.unit) for each in events("time: 5m", MetricRule("time", MANUAL))] == [(5, "m")]


def test_words_tell_readings_apart_where_no_number_does():
    text = "copy time: 1 ms\n[big add] time: 2 ms\ntime: 3 ms\n"
    assert [each.label for each in events(text, MetricRule("time", MANUAL))] == ["copy", "big add", None]


def test_earlier_figures_and_the_rest_of_the_line_settle_a_doubt():
    assert values("time: 950.5\ntime: 1,900\n") == [950.5, 1900]
    assert values("time: 950,5 ms\ntime: 1,900 ms\n") == [950.5, 1.9]
    assert values("time: 1,900 of 2.5\n") == [1900]


@pytest.mark.parametrize(
    ("pattern", "line", "value"),
    [
        (r"^copy,(?P<value>[\d.]+)", "copy,120,500", 120),
        (r"^\d+,(?P<value>[\d.]+),", "1,900.5,3", 900.5),
        (MANUAL, "time: 1.5,2.5,3.5", 1.5),
        (MANUAL + ",", "time: 1,900.5, of 3", 1900.5),
        (r"(?P<value>\d+)msec", "run=1020-1021msec", 1021),
        (r"energy -(?P<value>[\d.]+)", "energy -8.5", 8.5),
        (r"^(?P<value>\d+):", "8:12", 8),
        (r"(?P<value>\d+) left", "rank 1:12 left", 12),
        (r"time:\s*(?P<value>[\d.]+)", "time: 1:30.5", 90.5),
        (r"^\d+:(?P<value>[\d.]+)", "8:12.50", 12.5),
        (r"Copy +(?P<value>\d+\.\d{3})", "Copy 12345678.1230.00123", 12345678.123),
        (r"(?P<value>\d+) ms", "conv 2d 5 ms", 5),
        (r"^copy (?P<value>[\d.]+)", "copy 95 120.5", 95),
        (r"(?P<value>[\d.]+) ms", "size 4 900.5 ms", 900.5),
        (r"(?P<value>[\d.]+) ms", "copy 1024 4 900.5 ms", 900.5),
        (r"(?P<value>[\d.]+)$", "copy 95 120.5", 120.5),
        (r"(?P<value>[\d.]+) ms", "size 4096:5.5 ms", 5.5),
        (r"= (?P<value>[\d.]+)", "min/avg/max = 1/3/5 ms", 1),
        (r"(?P<value>[\d.]+) sec", "0.00-10.00 sec", 10),
        (r"N (?P<value>[\d.]+)", "M 128 N 256 K 64", 256),
        (r"speed(?P<value>[\d.]+)", "speed....2.5.", 2.5),
    ],
)
def test_a_neighbour_is_no_part_of_the_number(pattern, line, value):
    assert values(line, pattern) == [value]


@pytest.mark.parametrize(
    ("line", "unit", "value"),
    [
        ("time: 9.0 s", "ms", 9000),
        ("time: 1m30.5s", "s", 90.5),
        ("time: 1:30.5", "ms", 90500),
        ("time: 12:30", "s", 750),
        ("time: 1 min, 30.5 secs", "s", 90.5),
        ("time: 5m", "s", 300),
        ("time: 5m", "km", 5),
        ("time: 5 mins", "s", 300),
        ("time: 1.5 days", "h", 36),
        ("time: 1h 5s", "s", 3605),
        ("time: 1h2m", "s", 3720),
        ("time: 2 hours, 3 minutes, 4 seconds", "s", 7384),
        ("time: 1 hour and 5 minutes", "s", 3900),
        ("time: 900 MB", "GB", 0.9),
        ("time: 512 B", "KiB", 0.5),
        ("time: 2d 3h", "h", 51),
        ("time: 1 day, 2:03:04.5", "s", 93784.5),
        ("time: 1-02:03:04", "s", 93784),
        ("time: 1s 500ms", "ms", 1500),
        ("time: 1m2s500ms", "s", 62.5),
        ("time: 2s 500ms/step", "s", 2),
        ("time: 1996KiB/s", "MiB/s", 1996 / 1024),
        ("time: 900M", "GFLOPS", 0.9),
        ("time: 17.5G/s", "GB/s", 17.5),
        ("time: 5 min 3 max 9", "ms", 5),
    ],
)
def test_a_value_is_converted_to_the_recipes_unit(line, unit, value):
    assert values(line, unit=unit) == [value]


def test_a_unit_that_the_pattern_spells_out_is_the_recipes_to_correct():
    assert values("time: 5 ms", MANUAL + " ms", unit="us") == [5]


@pytest.mark.parametrize(
    ("unit", "into", "times"),
    [
        ("MiB/s", "KiB/s", 1024),
        ("GBPS", "MB/s", 1000),
        ("Gbits/sec", "MBytes/sec", 125),
        ("Gbps", "GB/s", 0.125),
        ("TFLOPS", "GFLOP/s", 1000),
        ("MH/s", "H/s", 1e6),
        ("Mcells/s", "cells/ms", 1000),
        ("usec", "ns", 1000),
        ("ms/op", "ns/op", 1e6),
        ("GOPS", "GFLOPS", None),
        ("ms", "MB/s", None),
        ("ms", None, None),
    ],
)
def test_units_convert_within_their_kind(unit, into, times):
    assert factor(unit, into) == times


def test_a_rate_is_better_higher():
    assert {direction(unit) for unit in ("H/s", "IOPS", "bogo ops/s", "events per second", "QPS")} == {
        "higher"
    }


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from(["time: {} ms", "step {}", "n=1 time: {}"]), st.integers(0, 2000))))
def test_lines_of_one_shape_are_read_as_they_are_alone(lines):
    rules = [
        MetricRule("time", MANUAL),
        MetricRule("low", r"step (?P<value>1\d)$"),
        MetricRule("n={n}", r"(?P<n>\d) .* (?P<value>\d+)$"),
    ]
    texts = [form.format(number) + "\n" for form, number in lines]
    assert events("".join(texts), *rules) == [event for text in texts for event in events(text, *rules)]


RESULT = MetricRule("result", r"^ *(?P<name>\w+) *: (?P<value>[\d.]+)")


@pytest.mark.parametrize(
    ("start", "text", "filed"),
    [
        (r"^Copy \((?P<unit>\S+)\)", "Copy (GB/s)\na: 1\n\nlatency (us)\n\nb: 2\n", ("latency", "us")),
        (r"^Copy \((?P<unit>\S+)\)", "Copy (GB/s)\nskipped\nLatency (us)\nb: 2\n", ("Latency", "us")),
        ("^== Copy", "== Copy ==\na: 1\n== Scale ==\nb: 2\n", ("Scale", None)),
        ("^Copy", "Copy\n  a: 1\nScale\n-----\n  b: 2\n", ("Scale", None)),
        ("^Single", "Single Precision\na: 1\nhalf precision\nb: 2\n", ("half precision", None)),
        ("^Copy", "Copy\n  a: 1\nWarning: clocks are low\n  b: 2\n", ("Copy", None)),
        ("^Copy", "Copy\n  a: 1\nIteration 2\n  b: 2\n", ("Copy", None)),
        ("^Copy", "Copy\nCopy pass\na: 1\nCopy pass\nb: 2\n", ("Copy", None)),
        ("^Copy", "Copy\nResults\n  b: 2\n", ("Copy", None)),
    ],
)
def test_figures_under_an_unmatched_heading_inherit_nothing(start, text, filed):
    found = events(text, RESULT, phases=(PhaseRule("Copy", start),))
    assert (found[-1].phase, found[-1].unit) == filed
    assert [event.name for event in found if isinstance(event, Phase)] == ["Copy"]


def test_a_reading_is_labelled_by_the_whole_numbers_before_it():
    text = "size 4096: time: 1\n[m=8 n=16] 2.5 s, time: 1\n64 KiB time: 1\ntime: 1\n"
    labels = [each.label for each in events(text, MetricRule("time", MANUAL))]
    assert labels == ["size 4096", "m=8 n=16", "64 KiB", None]
