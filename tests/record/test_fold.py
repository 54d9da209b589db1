"""However long a run, its result stays bounded and keeps what matters."""

from hypothesis import given
from hypothesis import strategies as st

from stallscope.model import events
from stallscope.model.run import Chunk, Point, RunResult, Stall
from stallscope.model.stacks import Stack
from stallscope.record.excerpt import Excerpt
from stallscope.record.fold import Fold


def folded(happenings):
    fold = Fold(events.Began(RunResult(outcome="running")))
    for event in happenings:
        fold.add(event)
    return fold.result()


def test_a_long_timeline_is_merged_without_losing_output_or_its_peak():
    result = folded(events.Sampled(Point(at, 1.0, 9 if at == 777 else 1, 10), 0) for at in range(1, 20_001))
    assert len(result.timeline) <= 1200 and result.timeline[-1].at_s == 20_000
    assert sum(point.output_bytes for point in result.timeline) == 200_000
    assert max(point.rss_bytes for point in result.timeline) == 9


def test_the_longest_stalls_and_the_last_keep_their_stacks():
    stacks = (Stack(1, (1,), ()),)
    ended = [
        Stall(start_s=100 * n, end_s=100 * n + (90 if n == 3 else 10), stacks=stacks) for n in range(400)
    ]
    stalls = folded(map(events.StallSeen, [*ended, Stall(start_s=50_000, stacks=stacks)])).stalls
    detailed = [stall.start_s for stall in stalls if stall.stacks]
    assert (len(stalls), len(detailed), detailed[-1]) == (201, 13, 50_000) and 300 in detailed


def test_output_keeps_both_ends_and_counts_the_rest():
    output = folded(events.Wrote((Chunk(n, "stdout", f"{n:999}\n"),)) for n in range(2000)).output
    assert (output[0].text.strip(), output[-1].text.strip()) == ("0", "1999") and len(output) < 600
    assert sum(len(chunk.text) + chunk.skipped_bytes for chunk in output) == 2_000_000


def test_a_record_that_ends_before_its_output_was_stored_says_so():
    head, tail = (events.Wrote((Chunk(0, "stdout", "x" * size),)) for size in (300_000, 100))
    counted = events.Sampled(Point(1, 0, 0, 300_100), 0)
    assert [gap.what for gap in folded([head, counted]).gaps] == ["the last of the output"]
    assert not folded([head, counted, tail]).gaps


@given(st.lists(st.sampled_from([0, 1, 39, 5000, 200_000, 262_144, 700_000]), max_size=12), st.integers(1, 4))
def test_output_in_any_pieces_is_bounded_and_every_byte_is_accounted_for(sizes, flush_every):
    excerpt, written, whole = Excerpt(), [], ""
    for number, size in enumerate(sizes, 1):
        whole += (text := chr(ord("a") + number) * size)
        written += filter(None, [excerpt.add(Chunk(number, "stdout", text), size)])
        written += excerpt.take_tail() if number % flush_every == 0 else ()
    output = folded([events.Wrote((*written, *excerpt.take_tail()))]).output
    at = 0
    for chunk in output:
        at += chunk.skipped_bytes + len(chunk.text)
        assert whole[:at].endswith(chunk.text)
    kept = sum(len(chunk.text) for chunk in output)
    assert at == len(whole) and min(len(whole), 500_000) <= kept <= 2**19
