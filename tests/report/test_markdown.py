"""The issue text, read back by a CommonMark parser with GitHub's tables."""

import pytest
import report_samples as samples
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from stallscope.report.document import Document
from stallscope.report.formats import markdown

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MARKUP = (
    " <img src=x> [a](b) **b** a\\|b ``` `\n```\n</details>\n# title\n\x1b[2J @octocat #12 www.example.org"
)


def inline_tokens(text):
    return [child for token in PARSER.parse(text) for child in token.children or ()]


@pytest.mark.parametrize("sample", samples.ALL)
def test_other_peoples_text_stays_text(sample):
    text, plain = markdown.render(sample(MARKUP)), markdown.render(sample(" x"))
    assert [token.type for token in PARSER.parse(text)] == [token.type for token in PARSER.parse(plain)]
    tokens = inline_tokens(text)
    assert {token.type for token in tokens} <= {"text", "code_inline"}
    prose = "".join(token.content for token in tokens if token.type == "text")
    assert "@octocat" not in prose and "#12" not in prose and "www." not in prose
    assert "\x1b" not in text


@given(st.lists(st.text("a1 .)-+=#`*_~[]()<>&;!|\\@:\n", min_size=1), min_size=2, max_size=2))
def test_any_text_survives_in_a_bullet_and_a_cell(texts):
    doc = Document(1000)
    doc.bullets([texts[0] + "x"])
    doc.table(["A", "B"], [[texts[1] + "x", "end"]], "")
    found = [token.children for token in PARSER.parse(doc.text()) if token.type == "inline"]
    assert {child.type for children in found for child in children} <= {"text", "code_inline"}

    def squeeze(text):
        return "".join(text.replace("`", "").split())

    shown = [squeeze("".join(child.content for child in children)) for children in found]
    assert shown == [squeeze(texts[0]) + "x", "A", "B", squeeze(texts[1]) + "x", "end"]


def test_it_holds_what_maintainers_ask_for():
    text = markdown.render(samples.triage())
    for wanted in (
        "```sh\n/home/ada/bench -i 3001\n```",
        "| Kernel | 6.8.0-45-generic |",
        "| Level Zero (used) | 1.3 (libze_intel_gpu.so.1.3) |",
        "(culprit, tid 4100)\n  #0  sched_yield",
        "libze_intel_gpu.so.1.3+0x2a1f40  [Level Zero]",
        "11 threads of",
        "Fence expiration time out",
        "| iterations=3000 | search | passed |",
    ):
        assert wanted in text


def test_a_huge_run_fits_an_issue_and_keeps_every_part():
    text = markdown.render(samples.day_long())
    assert len(text) <= 65_536
    for wanted in (
        "#0  sched_yield",
        "the last line",
        "Fence expiration",
        "6.8.0-45-generic",
        "Left out for length",
    ):
        assert wanted in text


@pytest.mark.parametrize("sample", [samples.triage, samples.sweep, samples.compare])
def test_long_text_in_every_field_fits_an_issue(sample):
    assert len(markdown.render(sample("😀<" * 3000)).encode()) <= 65_536
