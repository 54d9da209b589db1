"""One options type, from a keyword or a flag to the plan and back."""

import typing
from pathlib import Path

import pytest

import stallscope
from stallscope.runner.options import KEYWORDS, RunKeywords
from stallscope.runner.target import Target


def test_every_keyword_that_the_api_offers_is_an_option():
    assert typing.get_type_hints(RunKeywords).keys() <= KEYWORDS


def test_options_reach_the_plan_and_the_line_that_repeats_it():
    target = Target.of(
        ["true"], hang_after="1m", timeout=0, passive=True, kernel_log=Path("log"), dumps=["core"]
    )
    limits = target.plan().limits
    assert (limits.hang_after_s, limits.timeout_s, limits.end_on) == (60, None, "likely")
    assert (target.options.kernel_log, target.options.dumps) == ("log", ("core",))
    assert target.command_line("run").endswith(
        "stallscope run --hang-after 60s --timeout 0s --passive -- true"
    )


@pytest.mark.parametrize(
    ("options", "said"),
    [({"end_on": "sure"}, "'sure'.*end_on"), ({"on_hang": "wait"}, "on_hang"), ({"hang_after": 0}, "than 0")],
)
def test_a_bad_value_is_refused_by_name_before_anything_runs(tmp_path, options, said):
    with pytest.raises(stallscope.StallscopeError, match=said):
        stallscope.run(["true"], out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_misspelt_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="hang_afer"):
        stallscope.bisect(["true"], hang_afer=3)
