"""A program's output, as timed lines."""

import pytest

from stallscope.model.run import Chunk, RunResult, Stall
from stallscope.report import output


def lines(*chunks, stalls=(), **limits):
    return output.lines(RunResult(outcome="passed", output=chunks, stalls=stalls), **limits)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("plain\r\n", "plain"),
        ("10%\r20%\r100%", "100%"),
        ("a long line\rshort", "shortg line"),
        ("a long line\r\x1b[Kshort", "short"),
        ("wait |\b/\b-\bdone", "wait done"),
        ("\x1b]0;title\x07\x1b[?25l\x1b(Btext\a", "text"),
        ("\x1b]8;;file:///x\x1b\\link\x1b]8;;\x1b\\", "link"),
        ("\x1b[38;5mcut\x1b[38;2;1m short\x1b[" + "9" * 5000 + "m", "cut short"),
    ],
)
def test_a_line_reads_as_on_a_terminal(written, shown):
    assert [line.text for line in lines(Chunk(0, "stdout", written))] == [shown]


@pytest.mark.parametrize(
    ("code", "style"),
    [
        ("1;31", "bold red"),
        ("92", "green"),
        ("44", "on-blue"),
        ("38;5;196", "red"),
        ("38;5;244", ""),
        ("38;2;0;0;250;4", "blue underline"),
        ("38:2::0:250:250", "cyan"),
        ("1;31;22;39", ""),
    ],
)
def test_colours_become_the_pages_own(code, style):
    assert lines(Chunk(0, "stdout", f"\x1b[{code}mtext"))[0].spans == [("text", style)]


def test_streams_keep_their_own_lines_and_colours_across_chunks():
    shown = lines(
        Chunk(1, "stdout", "\x1b[3"),
        Chunk(2, "stderr", "warning\n"),
        Chunk(3, "stdout", "2m**\nstill"),
    )
    assert [(line.at_s, line.stream, line.spans) for line in shown] == [
        (1, "stdout", [("**", "green")]),
        (2, "stderr", [("warning", "")]),
        (3, "stdout", [("still", "green")]),
    ]


def test_the_head_and_tail_are_kept_and_the_rest_is_counted():
    shown = lines(Chunk(0, "stdout", "".join(f"{n}\n" for n in range(100))), head=2, tail=2)
    assert [line.text for line in shown] == ["0", "1", "96 lines left out", "98", "99"]


def test_what_the_record_left_out_is_marked_and_joins_no_lines():
    shown = lines(Chunk(0, "stdout", "he"), Chunk(9, "stdout", "il\n", skipped_bytes=2**30))
    assert [line.text for line in shown] == ["he", "1 GiB left out", "il"]


def test_an_endless_line_keeps_both_its_ends():
    [line] = lines(Chunk(0, "stdout", "start" + "*" * 50_000 + "end"))
    assert line.text.startswith("start") and line.text.endswith("end")
    assert "48,008 characters" in line.text


def test_a_stall_is_marked_after_the_last_progress():
    shown = lines(Chunk(1, "stdout", "a\n"), Chunk(31, "stdout", "b\n"), stalls=(Stall(start_s=1, end_s=31),))
    assert [line.text for line in shown] == ["a", "no progress for 30 s", "b"]
