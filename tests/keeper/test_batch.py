"""Output is examined in batches, which must hold exactly what was passed on."""

import io
import os
from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallscope.keeper.output.batch import Batch, Inlet, Piece
from stallscope.keeper.output.flood import FloodFilter
from stallscope.keeper.output.listener import Listener
from stallscope.keeper.output.transcript import Transcript
from stallscope.model.plan import Plan
from stallscope.record.journal import Files

WRITES = st.tuples(st.sampled_from(["stdout", "stderr"]), st.sampled_from([1, 600, 20_000, 65_000, 65_536]))


def through_a_batch(writes):
    batch, (ours, theirs), pieces = Batch(), os.pipe2(os.O_NONBLOCK), []
    for at_s, (stream, data) in enumerate(writes):
        if batch.full:
            pieces += [piece._replace(data=bytes(piece.data)) for piece in batch.take()]
        os.write(theirs, data)
        assert batch.read(Inlet(ours, stream), at_s) == data
    os.close(ours)
    os.close(theirs)
    return pieces + batch.take()


def joined(writes):
    return [(stream, b"".join(w[1] for w in run)) for stream, run in groupby(writes, key=lambda w: w[0])]


@given(st.lists(WRITES, min_size=1, max_size=120))
def test_pieces_keep_every_byte_with_its_stream_and_in_order(sizes):
    writes = [(stream, bytes([number]) * size) for number, (stream, size) in enumerate(sizes)]
    assert joined((piece.stream, piece.data) for piece in through_a_batch(writes)) == joined(writes)


@given(st.lists(st.tuples(st.sampled_from(["stdout"] * 30 + ["stderr"]), st.integers(1, 12)), min_size=1))
def test_a_skimmed_flood_ends_as_it_was_written_and_counts_what_is_left_out(bursts):
    batch, flood_filter, (ours, theirs) = Batch(), FloodFilter(), os.pipe2(os.O_NONBLOCK)
    flood_filter.allow(0)
    written, at = {"stdout": b"", "stderr": b""}, {"stdout": 0, "stderr": 0}

    def read(overflowed):
        for piece in flood_filter.to_read(batch.take(), overflowed):
            at[piece.stream] += piece.skipped_bytes + len(piece.data)
            assert written[piece.stream][: at[piece.stream]].endswith(piece.data)

    with io.FileIO(ours), io.FileIO(theirs, "w") as sink:
        for number, stream in enumerate(stream for stream, count in bursts[:12] for _ in range(count)):
            if batch.full:
                read(overflowed=True)
            sink.write(bytes([number]) * 60_000)
            written[stream] += batch.read(Inlet(ours, stream), 0)
    read(overflowed=False)
    assert at == {stream: len(data) for stream, data in written.items()}


def test_a_recipe_with_a_pattern_reads_every_line_of_a_flood(start, tmp_path):
    (tmp_path / "r.yaml").write_text(
        "command: [sh, -c, 'seq 1000000; echo x=7; seq 1000000']\nmetrics: [{name: x, pattern: 'x=(.+)'}]"
    )
    assert [metric["value"] for metric in start([], "r.yaml").finish().result["metrics"]] == [7]


@pytest.mark.parametrize("terminal", ["--pty", "--no-pty"])
def test_a_flood_is_logged_whole_and_stored_by_its_ends(start, tmp_path, terminal):
    (tmp_path / "rows").write_text("\n".join(map(str, range(2_000_000))))
    run = start(["sh", "-c", "echo start; cat rows"], terminal).finish()
    output = run.result["output"]
    assert (run.out / "stdout.log").read_bytes() == run.stdout
    assert sum(len(chunk["text"]) + chunk["skipped_bytes"] for chunk in output) == len(run.stdout)
    stored = "".join(chunk["text"] for chunk in output).encode()
    assert stored.startswith(run.stdout[:200_000]) and stored.endswith(run.stdout[-200_000:])


@pytest.mark.parametrize(("first_bytes", "lulls"), [(600, 0), (16_000, 0), (20_000, 10)])
def test_only_a_flood_is_waited_for_and_only_a_few_times(first_bytes, lulls):
    ours, theirs = os.pipe2(os.O_NONBLOCK)
    with io.FileIO(ours), io.FileIO(theirs, "w") as sink:
        source = Inlet(ours, "stdout")
        source.ready_within_ms = lambda _: sink.write(b"!")  # a trickle that would never end
        sink.write(bytes(first_bytes))
        assert Batch().read(source, 0) == bytes(first_bytes) + b"!" * lulls


def test_lines_keep_their_own_times_until_they_flood():
    pieces = through_a_batch([("stdout", b"row\n")] * 100)
    assert [piece.at_s for piece in pieces] == [*range(15), 99]


@pytest.mark.parametrize("cut", range(4))
def test_skimming_makes_up_no_character(tmp_path, cut):
    events, text = [], "😀".encode() * 100_000
    transcript = Transcript(Files.create(tmp_path), events.append)
    listener = Listener(Plan(name="x", argv=("x",)), transcript, lambda _: None)
    for data in (text * 3 + text[:cut], text[cut:] + text[:1], text[1:]):
        listener.examine([Piece(0, "stdout", memoryview(data))], overflowed=True)
    listener.examine([], overflowed=False)
    transcript.flush()
    chunks = [chunk for event in events for chunk in event.chunks]
    assert chunks[-1].skipped_bytes > len(text) - 4
    assert set("".join(chunk.text for chunk in chunks)) == {"😀"}
    assert sum(len(chunk.text.encode()) + chunk.skipped_bytes for chunk in chunks) == 5 * len(text)
