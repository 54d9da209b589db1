"""The tables' matcher must answer as `re` does."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stallscope.vendors import languages, matching, ownership, runtimes, threads

PATTERNS = sorted(
    {
        *(pattern for row in runtimes.RUNTIMES for pattern in (row.library, row.symbol)),
        *(pattern for row in threads.DUTIES for pattern in (row.name, row.calls)),
        *threads.WORKERS.values(),
        *(
            value
            for module in (languages, ownership, runtimes)
            for name, value in vars(module).items()
            if name.isupper() and isinstance(value, str)
        ),
    }
    - {"(?!)"}
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.data())
def test_whatever_a_row_matches_is_matched(data):
    pattern = data.draw(st.sampled_from(PATTERNS))
    text = data.draw(st.from_regex(pattern, alphabet=st.characters(min_codepoint=32, max_codepoint=126)))
    assert matching.search(pattern, text)
    assert bool(matching.match(pattern, text)) == bool(re.match(pattern, text))


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("abc?d", "abd"),
        ("ab*c", "ac"),
        ("ab{0,2}c", "ac"),
        ("x(long|y)z", "xyz"),
        ("(optional)?x", "x"),
        (r"a\|b|c", "c"),
        (r"a\(|c", "c"),
        ("[(|]x|y", "y"),
        ("(?!absent)x", "x"),
    ],
)
def test_text_that_a_match_can_do_without_is_not_required(pattern, text):
    assert matching.match(pattern, text)
    assert not matching.match(pattern, f"-{text}")
    assert matching.search(pattern, f"-{text}")
