"""The geometry behind the pictures, and the bounds on a page's size."""

import math

import pytest
import report_samples as samples
from msgspec.structs import replace
from report_samples import frames

from stallscope.model.run import Chunk, Lane, Point, Profile, RunResult, Stall
from stallscope.model.stacks import Frame, Stack
from stallscope.report import words
from stallscope.report.charts import stacks, timeline
from stallscope.report.charts.axes import Scale
from stallscope.report.formats import html
from stallscope.report.kinds import comparisons, ranks, searches


def outline(branches):
    return [([f.function for f in b.frames], b.threads, outline(b.branches)) for b in branches]


def test_stacks_merge_from_the_outside_in_with_the_culprit_first():
    pool = frames("start_thread", "clone3")
    tree = stacks.tree(
        stacks.grouped(
            [
                Stack(1, (1,), frames("join", "main"), role="waiting"),
                Stack(1, (2, 3), frames("futex") + pool),
                Stack(7, (8,), frames("futex") + pool),
                Stack(1, (4,), frames("spin") + pool, role="culprit"),
            ]
        )
    )
    assert outline(tree.branches) == [
        (["clone3", "start_thread"], 4, [(["spin"], 1, []), (["futex"], 3, [])]),
        (["main", "join"], 1, []),
    ]


def test_threads_merge_at_any_instruction_of_their_last_function_but_not_across_call_sites():
    def stack(tid, tip, call):
        return Stack(1, (tid,), (Frame("work", "app", tip), Frame("main", "app", call)))

    tree = stacks.tree(stacks.grouped([stack(1, 10, 99), stack(2, 14, 99), stack(3, 10, 77)]))
    assert outline(tree.branches) == [(["main", "work"], 2, []), (["main", "work"], 1, [])]


def test_the_culprit_survives_a_thousand_different_stacks():
    idle = [Stack(1, (n,), frames("wait", *["recurse"] * (n % 300), f"task{n % 7}")) for n in range(1000)]
    tree = stacks.tree(stacks.grouped([*idle, Stack(1, (5000,), frames("spin"), role="culprit")]))
    assert outline(tree.branches)[0] == (["spin"], 1, [])
    assert [branch.threads for branch in tree.branches] == [1] + [143] * 6 + [142]


def test_the_first_screen_shows_the_call_that_was_made_not_the_c_runtimes_insides():
    stack = frames("futex", "pthread_mutex_lock") + frames("save", "main", module="app")
    stack += frames("__libc_start_main") + frames("_start", module="app")
    assert [frame.function for frame in stacks.gist(stack)] == ["pthread_mutex_lock", "save", "main"]


def test_only_the_odd_rank_is_the_culprit():
    [root] = stacks.tree(ranks.rank_stacks(samples.ranks())).branches
    assert [(b.role, words.ranges(b.ranks)) for b in root.branches] == [
        ("culprit", "5"),
        ("waiting", "0–4, 6–7"),
    ]


def test_flame_boxes_sit_on_their_callers():
    boxes = stacks.flame(Profile(stacks=((("main", "b"), 1), (("main", "a"), 2), (("main",), 1))))
    assert {box.name: (box.row, box.at, box.width) for box in boxes} == {
        "main": (0, 0, 100),
        "a": (1, 25, 50),
        "b": (1, 75, 25),
    }


def test_a_gpu_that_was_not_observed_is_not_drawn_as_idle():
    points = tuple(Point(s, 1, 1, 0, 1.0 if s == 3 else None) for s in (1, 2, 3, 4))
    areas = timeline.timeline(RunResult(outcome="passed", duration_s=4, timeline=points)).areas
    assert areas[-1].path == "M50 100V8H75V100"


def test_output_that_was_left_out_still_has_its_ticks():
    run = RunResult(
        outcome="passed",
        duration_s=10,
        timeline=(Point(4, 1, 1, 500), Point(6, 1, 1, 0)),
        output=(Chunk(1, "stdout", "a"), Chunk(9, "stdout", "z", skipped_bytes=500)),
    )
    assert timeline.timeline(run).output == "M10 0V100M40 0V100M90 0V100"


def test_a_lane_shows_what_filled_its_time():
    stall = Stall(
        start_s=100, end_s=200, lanes=(Lane(1, (1,), "main", ((110, "working"), (150, "spinning"))),)
    )
    [row] = timeline.lanes(RunResult(outcome="passed", duration_s=300), stall).rows
    assert [(span.kind, span.at, span.width) for span in row.spans] == [
        ("working", 10, 40),
        ("spinning", 50, 50),
    ]


@pytest.mark.parametrize(
    ("seconds", "labels"),
    [
        (0.5, "0 s|0.1 s|0.2 s|0.3 s|0.4 s|0.5 s"),
        (75, "0 s|15 s|30 s|45 s|60 s|75 s"),
        (86400, "0 s|4 h|8 h"),
    ],
)
def test_time_ticks_are_round(seconds, labels):
    assert "|".join(tick.label for tick in Scale(0, seconds).time_ticks()).startswith(labels)


def test_the_chart_has_the_climb_alone_with_its_boundary_between_the_outcomes():
    chart = searches.chart(samples.triage())
    assert len(chart.dots) == len(samples.bisect().trials)
    left, width = chart.boundary
    assert max(dot.x for dot in chart.dots if dot.judgement == "passed") == left
    assert min(dot.x for dot in chart.dots if dot.judgement == "reproduced") == pytest.approx(left + width)


def test_time_is_logarithmic_when_the_count_is():
    passing = replace(samples.bisect(), trials=samples.bisect().trials[:6])
    chart = searches.chart(passing)
    assert [tick.label for tick in chart.across] == ["1", "10", "100", "1,000"]
    assert [tick.label for tick in chart.up] == ["0.2 s", "0.5 s", "1 s", "2 s"]


def test_half_and_double_are_equally_far_from_no_change():
    comparison = samples.compare()
    changes = tuple(replace(comparison.changes[0], ratio=r, low=r, high=r) for r in (0.5, 2))
    half, double = comparisons.forest(replace(comparison, changes=changes)).rows
    assert 0 < half.point == pytest.approx(100 - double.point)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (16777217, "16,777,217"),
        (1234.5678, "1,234.57"),
        (999999.7, "1,000,000"),
        (1e-7, "1e-07"),
        (math.inf, "inf"),
    ],
)
def test_numbers(value, text):
    assert words.number(value) == text


def test_a_near_certainty_is_not_rounded_to_one():
    assert [words.percent(share) for share in (0.99999, 1, 0.012)] == ["99.9%", "100%", "1.2%"]


@pytest.mark.parametrize("folder", ["javascript:alert(1)", "//host/share", "a?b#c"])
def test_a_folder_name_cannot_send_a_link_elsewhere(folder):
    link = words.link(folder)
    assert link.startswith("./") and not set(link) & set(":?#")


@pytest.mark.parametrize("sample", samples.ALL)
def test_a_result_with_nothing_in_it_renders(sample):
    kind = type(sample())
    empty = kind(outcome="error") if issubclass(kind, RunResult) else kind()
    assert f"stallscope {empty.kind}</title>" in html.render(empty)


def test_a_day_long_run_with_a_thousand_threads_gives_a_small_page():
    page = html.render(samples.day_long())
    assert len(page.encode()) < 5_000_000
    assert "the first line" in page
    assert "the last line" in page and "sched_yield" in page
