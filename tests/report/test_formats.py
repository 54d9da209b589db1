import csv
import io
from xml.etree import ElementTree

import pytest
import report_samples
from msgspec.structs import replace

from stallscope.model.run import Metric, RunResult
from stallscope.model.searches import SearchResult
from stallscope.report.formats import csv_table, junit

HOSTILE = '=1+1 ]]><b a="&">\x00\x1b[2J\uffff\udc80,"\r\n@x'
TROUBLED = [
    "hung",
    "deadlocked",
    "crashed",
    "bisect",
    "reduce",
    "order",
    "repeat",
    "triage",
    "extract",
    "sweep",
    "suite",
    "compare",
    "ranks",
]


def sample(kind, text=""):
    result = getattr(report_samples, kind)(text)
    if isinstance(result, SearchResult):
        trials = result.trials or report_samples.bisect(text).trials
        return replace(result, example=report_samples.hung(text), trials=trials)
    return result


@pytest.mark.parametrize("kind", ["passed", *TROUBLED])
def test_every_kind_of_result_is_well_formed_junit_whose_counts_add_up(kind):
    root = ElementTree.fromstring(junit.render(sample(kind, HOSTILE)).encode())
    suite = root.find("testsuite")
    for total, path in {
        "tests": "testcase",
        "failures": "*/failure",
        "errors": "*/error",
        "skipped": "*/skipped",
    }.items():
        assert int(suite.get(total)) == len(suite.findall(path))
    assert (suite.get("failures") != "0") == (kind != "passed")
    assert root.find(".//b") is None


@pytest.mark.parametrize("kind", ["hung", "bisect", "reduce", "order", "repeat", "triage", "sweep"])
def test_a_failure_gives_the_cause_and_the_top_frames(kind):
    texts = [failure.text for failure in ElementTree.fromstring(junit.render(sample(kind))).iter("failure")]
    assert any("\ncause: " in text and "\n#0 " in text for text in texts)


@pytest.mark.parametrize("outcome", ["interrupted", "error", "running"])
def test_an_unfinished_run_neither_passes_nor_is_blamed(outcome):
    case = ElementTree.fromstring(junit.render(RunResult(outcome=outcome))).find(".//testcase")
    assert [child.tag for child in case] == ["error"]


def rows(result):
    return list(csv.reader(io.StringIO(csv_table.render(result), newline=""), quoting=csv.QUOTE_NONNUMERIC))


@pytest.mark.parametrize("kind", TROUBLED)
def test_every_kind_of_result_is_a_rectangular_table_with_no_formula(kind):
    table = rows(sample(kind, HOSTILE))
    assert len(table) > 1
    assert len({len(row) for row in table}) == 1
    assert not [
        cell for row in table for cell in row if isinstance(cell, str) and cell.startswith(tuple("=+-@"))
    ]


def test_text_stays_text_and_numbers_stay_numbers():
    params = {"flags": ["-O2", "-g"], "version": "3.10", "offset": -3, "outcome": "mine", "=x": " =A1"}
    run = RunResult(outcome="passed", params=params, metrics=(Metric("speed", "main", -1.5, "GB/s"),))
    found = dict(zip(*rows(run), strict=True))
    assert [found[name] for name in ("flags", "version", "offset", "'=x")] == ["'-O2 -g", "3.10", -3, "' =A1"]
    assert (found["param outcome"], found["outcome"], found["main/speed (GB/s)"]) == ("mine", "passed", -1.5)
