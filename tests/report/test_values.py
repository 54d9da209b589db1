"""The pictures of measured values."""

import re

import report_samples as samples
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from stallscope.model.run import Metric
from stallscope.model.sweeps import Cell
from stallscope.report.charts.metrics import pictures
from stallscope.report.charts.values import Reading, plot
from stallscope.report.formats import html
from stallscope.report.kinds.sweeps import mixture


def places(found):
    return [tuple(map(float, xy)) for path, _ in found.dots for xy in re.findall(r"M(\S+) (\S+?)h0", path)]


def test_a_metric_read_often_is_plotted_and_single_figures_share_bars_by_unit():
    metrics = [
        *(Metric("step", None, value, "ms", "lower") for value in (1, 2, 3)),
        Metric("float", "bandwidth", 10, "GB/s"),
        Metric("float4", "bandwidth", 40, "GB/s"),
        Metric("float", "single", 8, "GFLOPS"),
        Metric("double", "double", 4, "GFLOPS"),
    ]
    (step,), (bandwidth, compute) = pictures(metrics)
    assert [title for _, title in step.dots] == ["reading 1: 1", "reading 2: 2", "reading 3: 3"]
    assert [y for _, y in places(step)] == sorted((y for _, y in places(step)), reverse=True)
    assert (bandwidth.title, bandwidth.rows) == ("bandwidth", [("float", "10", 25), ("float4", "40", 100)])
    assert compute.rows == [("single / float", "8", 100), ("double / double", "4", 50)]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_any_values_lie_within_their_plot(values):
    found = plot("", "", [Reading(at, value) for at, value in enumerate(values)], [])
    assert all(0 <= x <= 100 and 0 <= y <= 100 for x, y in places(found))


def test_a_spike_among_many_readings_is_drawn_and_the_plot_stays_small():
    values = [100 + n % 7 for n in range(50_000)]
    values[25_000] = 900
    found = plot("", "", [Reading(at, value) for at, value in enumerate(values)], [])
    assert min(places(found), key=lambda xy: xy[1])[0] == 50
    assert len(places(found)) < 3000


def test_a_cell_counts_every_kind_of_fault():
    cell = Cell(params={}, outcome="hung", counts={"hung": 1, "failed": 2, "passed": 1}, trials=(0, 1, 2, 3))
    assert mixture(cell) == "1, failed 2 of 4"


def test_try_next_names_the_real_folder():
    assert "stallscope report /data/out --format markdown" in html.render(
        replace(samples.triage(), folder="/data/out")
    )
