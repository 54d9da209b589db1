"""Output is examined in batches, which must hold exactly what was passed on."""

import os
from itertools import groupby

from hypothesis import given
from hypothesis import strategies as st

from stallscope.keeper.batch import Batch

WRITES = st.tuples(st.sampled_from(["stdout", "stderr"]), st.sampled_from([1, 600, 20_000, 65_000]))


def through_a_batch(writes):
    batch, (ours, theirs), pieces = Batch(), os.pipe2(os.O_NONBLOCK), []
    for at_s, (stream, data) in enumerate(writes):
        if batch.full:
            pieces += [piece._replace(data=bytes(piece.data)) for piece in batch.take()]
        os.write(theirs, data)
        assert batch.read(ours, stream, at_s) == data
    os.close(ours)
    os.close(theirs)
    return pieces + batch.take()


def joined(writes):
    return [(stream, b"".join(w[1] for w in run)) for stream, run in groupby(writes, key=lambda w: w[0])]


@given(st.lists(WRITES, max_size=60))
def test_pieces_keep_every_byte_with_its_stream_and_in_order(sizes):
    writes = [(stream, bytes([number]) * size) for number, (stream, size) in enumerate(sizes)]
    assert joined((piece.stream, piece.data) for piece in through_a_batch(writes)) == joined(writes)


def test_lines_keep_their_own_times_until_they_flood():
    pieces = through_a_batch([("stdout", b"row\n")] * 100)
    assert [piece.at_s for piece in pieces] == [*range(15), 99]
