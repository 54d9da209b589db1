"""Metrics from JSON and CSV, in the output or in a file."""

import pytest

from stallscope.model.errors import RecipeError
from stallscope.model.plan import MetricRule, Plan
from stallscope.model.run import Metric
from stallscope.recipe.checks import failures
from stallscope.recipe.reader import OutputReader


def read(text, **keys):
    plan = Plan(name="bench", argv=("bench",), metrics=(MetricRule(**{"name": "x"} | keys),))
    reader = OutputReader(plan)
    events = [event for at in range(0, len(text), 7) for event in reader.feed(0, "stdout", text[at : at + 7])]
    events += reader.finish(0)
    events += failures(plan, [each for each in events if isinstance(each, Metric)], text, reader.unreadable)
    return [(each.name, each.value, each.unit) if isinstance(each, Metric) else each.text for each in events]


JOBS = """[info] starting
{"host": {"name": "a"}, "jobs": [
  {"id": "seq", "unit": "ms", "read": {"time": 1.5}, "write": {"time": null}},
  {"id": "rand", "unit": "us", "read": {"time": 2e3}, "write": {"time": "4 ms"}}]}
done
""".replace("\n", "\r\n")


def test_a_path_reads_json_among_other_output_and_names_it_from_the_fields_around():
    assert read(JOBS, name="{host.name} {id} {-2}", json="jobs[*].*.time", unit="{unit}") == [
        ("a seq read", 1.5, "ms"),
        ("a rand read", 2000, "us"),
        ("a rand write", 4000, "us"),
    ]
    assert read(JOBS, json="$.jobs[?@.id == 'seq'].read.time") == [("x", 1.5, None)]


def test_each_line_of_json_lines_is_read():
    assert read('{"t": 1}\n{"log": "x"}\n{"t": 2}\n', json="t") == [("x", 1, None), ("x", 2, None)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"t": NaN}', "not a finite number"),
        ('{"t": "fast"}', "not a finite number"),
        ('{"t": [1, 2]}', "[*]"),
        ('{"s": 1,\n"t": 2', "broken at line 2"),
        ('{"s": 1}', "never appeared"),
        ('{"t":' * 100_000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_json_that_gives_no_number_says_why(text, said):
    (problem,) = read(text, json="t")
    assert said in problem


@pytest.mark.parametrize(
    "text",
    [
        'kernel,time (ms),note\ncopy,1.5,\n"a, b",1200,"x\ny"\n',
        'Results of "bench\n\nKernel ; Time [ms] ; note\r\ncopy;1,5;\r\n;;\r\na, b;1200;\r\nbye\r\n',
        "# kernel\ttime (ms)\ncopy\t1.5\n# kernel\ttime (ms)\na, b\t1,200.0\n",
        "kernel;time\n;(ms)\ncopy;1,5\na, b;1.200\n",
        'kernel,time\ncopy,1.5\n"a, b",1200\nDone, with 2 kernels\n\nkernel,size\ncopy,8\n',
        "| kernel | time (ms) |\n|---|---|\n| copy | 1.5 |\n| a, b | 1.2 s |\n",
    ],
)
def test_a_column_is_read_however_the_table_is_written(text):
    assert read(text, name="{kernel}", csv="time", unit="ms") == [("copy", 1.5, "ms"), ("a, b", 1200, "ms")]


def test_a_decimal_comma_that_splits_a_cell_is_refused():
    (problem,) = read("kernel,time\ncopy,1,5\n", csv="time")
    assert "row 2 has 3 cells" in problem


def test_a_run_reads_the_files_that_it_wrote(supervised, tmp_path):
    (tmp_path / "bench.sh").write_text("""echo '{"rate": 5}' > a.json; printf 'n,t\\n8,nan\\n' > b.csv""")
    (tmp_path / "r.yaml").write_text(
        "command: [sh, bench.sh]\nmetrics:\n- {name: rate, json: rate, file: a.json}\n"
        "- {name: 't at {n}', csv: t, file: b.csv}\n"
    )
    process, result = supervised("r.yaml")
    assert [(each["name"], each["value"]) for each in result["metrics"]] == [("rate", 5)]
    assert process.returncode == 1 and 't at 8 is "nan"' in result["summary"]


@pytest.mark.parametrize(
    ("metric", "said"),
    [
        ("{name: a, json: 'jobs['}", "bad JSON path"),
        ("{name: a, json: t, csv: t}", "both"),
        ("{json: t}", 'no "name"'),
        ("{name: a}", 'no "pattern"'),
    ],
)
def test_a_bad_source_is_refused_with_its_line(recipe, metric, said):
    with pytest.raises(RecipeError, match=rf"bench.yaml:2.*{said}"):
        recipe(f"command: [bench]\nmetrics: [{metric}]\n")
