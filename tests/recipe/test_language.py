"""What a recipe's keys mean."""

import json
import re
import subprocess
import sys
from importlib import resources
from pathlib import Path

import jsonschema
import pytest
import yaml

from stallscope.model.errors import RecipeError
from stallscope.model.plan import Answer, CheckRule
from stallscope.recipe.bare import bare
from stallscope.recipe.load import builtin_names, find, load
from stallscope.recipe.schema import json_schema

CUBE = r"""
name: mcxcl-cube
command: [mcxcl, --bench, "{{ bench }}", -n, "{{ photons }}", -S, 0, -J, "{{ flags | join(' ') }}"]
env: {POCL_MAX_PTHREAD_COUNT: 2}
params:
  photons: {default: 1000000, min: 1000, max: 100000000}
  bench: {default: cube60, choices: [cube60, cube60b]}
  flags: {default: [-cl-mad-enable, -DMCX_USE_NATIVE]}
scale: photons
watch: {stall_after: 10s, hang_after: 5m, timeout: 1h, ignore: 'still waiting', max_rss: 2GiB}
phases:
  - {name: build, start: 'uilding kernel', hang_after: 20m}
metrics:
  - {name: absorbed, pattern: 'absorbed: (?P<value>[\d.]+)%', unit: '%'}
checks:
  - {metric: absorbed, min: 17, max: 18, when: "bench == 'cube60' and photons >= 100000"}
answers: [{prompt: 'Continue\?', send: y}, {prompt: Press Enter, send: ""}]
debug_env: {POCL_DEBUG: all}
collect: [[clinfo], [rocm-smi]]
"""


def test_a_full_recipe_becomes_a_plan(recipe):
    plan = recipe(CUBE).plan({"photons": "2e5"}, ["--extra"])
    assert plan.argv == (
        *("mcxcl", "--bench", "cube60", "-n", "200000", "-S", "0"),
        *("-J", "-cl-mad-enable -DMCX_USE_NATIVE", "--extra"),
    )
    assert plan.env == {"POCL_MAX_PTHREAD_COUNT": "2"}
    limits = plan.limits
    assert (limits.stall_after_s, limits.hang_after_s, limits.timeout_s) == (10, 300, 3600)
    assert limits.max_rss_bytes == 2**31
    assert plan.ignore == "still waiting"
    assert plan.phases[0].hang_after_s == 1200
    assert plan.checks == (CheckRule("absorbed", 17, 18),)
    assert plan.answers == (Answer(r"Continue\?", "y"), Answer("Press Enter", ""))
    assert plan.collect == (("clinfo",), ("rocm-smi",))
    assert plan.rerun("debug").env["POCL_DEBUG"] == "all"
    assert plan.rerun("checker") is None


@pytest.mark.parametrize("params", [{"photons": 99_999}, {"bench": "cube60b"}])
def test_a_check_holds_only_when_its_condition_does(recipe, params):
    assert recipe(CUBE).plan(params).checks == ()


@pytest.mark.parametrize(
    ("params", "said", "hint"),
    [
        ({"photon": "1"}, 'no parameter "photon"', 'did you mean "photons"'),
        ({"photons": "10"}, "10 is too small", "1000"),
        ({"photons": "1e9"}, "1e9 is too large", "100000000"),
        ({"photons": "1500.5"}, "not a whole number", "1e6"),
        ({"photons": "many"}, '"many" is not a whole number', "1e6"),
        ({"bench": "cube6"}, '"cube6" is not a choice', 'did you mean "cube60"'),
    ],
)
def test_a_bad_parameter_is_refused(recipe, params, said, hint):
    with pytest.raises(RecipeError, match=said) as refusal:
        recipe(CUBE).plan(params)
    assert hint in refusal.value.hint


def test_a_parameter_with_no_default_is_required(recipe):
    loaded = recipe('command: [dock, "{{ ligand }}"]\nparams: {ligand: {description: a .pdbqt file}}')
    with pytest.raises(RecipeError, match=r'"ligand" \(a .pdbqt file\)'):
        loaded.plan({})
    assert loaded.plan({"ligand": "007"}).argv == ("dock", "007")


@pytest.mark.parametrize(
    ("given", "items"),
    [
        ("-a,-b", ["-a", "-b"]),
        ("-a -b", ["-a", "-b"]),
        ("[-a, -b]", ["-a", "-b"]),
        ('["a b", "-Wl,-z"]', ["a b", "-Wl,-z"]),
        ("-Wl,-z '-DX=a b'", ["-Wl,-z", "-DX=a b"]),
        ("", []),
    ],
)
def test_a_list_parameter_becomes_several_arguments(recipe, given, items):
    loaded = recipe('command: [cc, "{{ flags }}", x.c]\nparams: {flags: [-O2]}')
    assert loaded.plan({"flags": given}).argv == ("cc", *items, "x.c")


@pytest.mark.parametrize("items", [[], ["a"], ["a", "b"], ["-Wl,-z"], ["it's here"], ["[x]"], ["", "a,"]])
def test_a_list_is_spelled_so_that_it_reads_back(recipe, items):
    loaded = recipe("command: [cc]\nparams: {flags: []}")
    assert loaded.resolve({"flags": loaded.spell("flags", items)}) == {"flags": items}
    spelled = bare(["cc"], {}).spell("flags", items)
    assert bare(["cc", "{{flags}}"], {"flags": spelled}).plan({}).argv == ("cc", *items)


def test_a_group_or_variable_with_an_empty_value_is_left_out(recipe):
    loaded = recipe("""
command: [bench, [-d, "{{ gpu }}"], [-t, "{{ tests }}"], ""]
env: {GPU: "{{ gpu }}", EMPTY: ""}
params: {gpu: "", tests: []}
""")
    assert (loaded.plan({}).argv, loaded.plan({}).env) == (("bench", ""), {"EMPTY": ""})
    plan = loaded.plan({"gpu": 0, "tests": "a,b"})
    assert (plan.argv, plan.env["GPU"]) == (("bench", "-d", "0", "-t", "a", "b", ""), "0")


def test_a_value_is_never_a_template_or_shell_text(recipe):
    text = "{{ 7 * 7 }}; $(touch x) 'a b'"
    assert recipe('command: echo "{{ x }}"\nparams: {x: a}').plan({"x": text}).argv == ("echo", text)


def test_templates_have_filters_loops_and_the_environment(recipe, monkeypatch, tmp_path):
    monkeypatch.setenv("LIBS", "/lib")
    plan = recipe("""
command:
  - sh
  - "{% for d in defs %}-D{{ d | upper }}{{ '' if loop.last else ',' }}{% endfor %}"
  - "{{ '%03d' | format(2 ** n) }}"
  - "{{ env.LIBS }}:{{ env.STALLSCOPE_UNSET }}:{{ recipe_dir }}"
  - "${#array[@]} {{ defs | map('upper') | join('+') }}"
params: {defs: [a, b], n: 3}
watch: {timeout: "{{ n * 2 }}m"}
""").plan({})
    assert plan.argv == ("sh", "-DA,-DB", "008", f"/lib::{tmp_path}", "${#array[@]} A+B")
    assert plan.limits.timeout_s == 360


def test_a_choice_selects_environment_variables(recipe):
    loaded = recipe("""
command: [bench]
params:
  driver: {default: 3.10, env: {3.9: {ICD: /old}, 3.10: {ICD: /new, FAST: 1}}}
""")
    assert loaded.params["driver"].choices == ("3.9", "3.10")
    assert loaded.plan({}).env == {"ICD": "/new", "FAST": "1"}
    assert loaded.plan({"driver": "3.9"}).env == {"ICD": "/old"}


@pytest.mark.parametrize(
    ("listed", "stored"),
    [
        ("[1.9, 1.10, 2]", ("1.9", "1.10", "2")),
        ("[1.9, 1.9.1]", ("1.9", "1.9.1")),
        ("[1.9, 2.5, 3]", (1.9, 2.5, 3)),
        ("[1.9, auto]", (1.9, "auto")),
    ],
)
def test_versions_are_stored_alike_and_reach_the_command_as_typed(recipe, listed, stored):
    words = listed.strip("[]").split(", ")
    for loaded in (
        recipe(f'command: [b, "{{{{ v }}}}"]\nparams: {{v: {{default: 1.9, choices: {listed}}}}}'),
        bare(["b", "{{v}}"], {"v": "1.9"}).among("v", words),
    ):
        plans = [loaded.plan({"v": word}) for word in words]
        assert tuple(plan.params["v"] for plan in plans) == stored
        assert [plan.argv[1] for plan in plans] == words
        assert loaded.plan({}) == loaded.plan({"v": 1.9}) == plans[0]


def test_versions_stored_as_text_still_meet_conditions_and_exclusions(recipe):
    loaded = recipe("""
command: [b, "{{ v == 1.9 }}", "{{ v == '1.10' }}"]
params: {v: 1.9, w: 1.9}
matrix: {vary: {v: [1.9, 1.10]}, exclude: [{v: 1.9, w: 1.9}]}
""")
    assert loaded.matrix == {"v": ("1.9", "1.10")}
    assert [loaded.plan({"v": v}).argv[1:] for v in ("1.9", "1.10")] == [("true", "false"), ("false", "true")]
    assert loaded.among("w", ["1.9", "1.10"]).excludes({}) and not loaded.excludes({"v": "1.10"})


def test_a_matrix_has_exclusions(recipe):
    loaded = recipe("""
command: [bench]
params: {opt: 0, size: 1, flags: []}
matrix:
  vary: {opt: [0, 1, 2], size: [1e3, 1e6], flags: [[], [-a, -b]]}
  exclude: [{opt: [1, 2], size: 1e6}, "opt == 0 and flags"]
""")
    assert loaded.matrix == {"opt": (0, 1, 2), "size": (1000, 10**6), "flags": ([], ["-a", "-b"])}
    assert loaded.excludes({"opt": 2, "size": 10**6})
    assert loaded.excludes({"opt": 0, "flags": ["-a"]})
    assert not loaded.excludes({"opt": 2, "size": 1000, "flags": ["-a"]})


def test_a_checker_goes_inside_the_wrapper(recipe):
    plan = recipe("""
command: [bench]
wrapper: mpirun -n 2
checker: {command: [oclgrind], fail_on: Invalid read}
catch_crash: {args: [--break], env: {TRAP: 1}}
""").plan({})
    checked, crashing = plan.rerun("checker"), plan.rerun("crash")
    assert checked.argv == ("mpirun", "-n", "2", "oclgrind", "bench")
    assert (checked.program, checked.fail_on[0].pattern) == ("bench", "Invalid read")
    assert (crashing.argv[-1], crashing.env) == ("--break", {"TRAP": "1"})


def test_paths_start_from_the_file_that_gives_them(recipe, tmp_path):
    recipe("command: [./bench, in.dat]\nsetup: [[bin/prepare]]", "mes données/base.yaml")
    plan = recipe("extends: mes données/base.yaml\nwrapper: [./pin]").plan({})
    base = tmp_path / "mes données"
    assert plan.argv == (str(tmp_path / "pin"), str(base / "bench"), "in.dat")
    assert (plan.cwd, plan.setup) == (str(base), ((str(base / "bin/prepare"),),))
    assert recipe("extends: mes données/base.yaml\ncwd: work").plan({}).cwd == str(tmp_path / "work")


def test_a_built_in_recipe_runs_in_the_current_folder(recipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clpeak").write_text("the program itself, in its build folder")
    plan = load("clpeak").plan({"binary": "./clpeak"})
    assert (plan.argv, plan.cwd) == ((str(tmp_path / "clpeak"),), None)
    mine = recipe("extends: clpeak\nparams: {binary: ./clpeak}", "recipes/mine.yaml")
    assert (mine.plan({}).program, mine.plan({}).cwd) == (str(tmp_path / "recipes/clpeak"), None)
    assert mine.plan({"binary": "./other"}).program == str(tmp_path / "other")


def test_extends_overrides_only_what_it_names(recipe):
    loaded = recipe("""
extends: mcxcl
params: {photons: 2e5}
watch: {hang_after: 1m}
phases: [{name: build, hang_after: 10m}, {name: save, start: saving}]
args: [-E, 1]
collect: []
""")
    plan = loaded.plan({})
    assert (loaded.name, loaded.verified, loaded.params["photons"].min) == ("bench", "", 1000)
    assert "200000" in plan.argv and plan.argv[-2:] == ("-E", "1")
    assert [(phase.name, phase.hang_after_s) for phase in plan.phases] == [
        ("build", 600),
        ("simulate", None),
        ("results", None),
        ("save", None),
    ]
    assert (plan.limits.hang_after_s, plan.collect, len(plan.metrics)) == (60, (), 2)


def test_a_bare_command_replaces_only_what_is_declared():
    command = bare(["./b", "-n={{ n }}", "{{v}}", "{{.Id}}", "{{other}}", "~"], {"n": "1e3", "v": "3.10"})
    assert command.plan({}).argv == ("./b", "-n=1e3", "3.10", "{{.Id}}", "{{other}}", "~")
    assert command.plan({"n": 7}).params == {"n": 7, "v": "3.10"}


def test_a_bare_parameter_can_be_read_as_a_list():
    command = bare(["cc", "{{flags}}", "-J={{flags}}"], {"flags": "-a,-b"})
    assert command.plan({}).argv == ("cc", "-a,-b", "-J=-a,-b")
    assert command.as_list("flags").plan({}).argv == ("cc", "-a", "-b", "-J=-a -b")


def test_a_bare_command_loads_nothing_heavy():
    code = """
import sys
from stallscope.recipe import bare, checks, reader
reader.OutputReader(bare.bare(["true"], {}).plan({})).feed(0, "stdout", "text")
print(*sorted({"yaml", "jinja2", "regex"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_the_published_schema_is_current_and_accepts_real_recipes():
    published = json.loads(resources.files("stallscope.recipes").joinpath("schema.json").read_text())
    assert published == json_schema(), "run: stallscope recipes schema > recipes/schema.json"
    jsonschema.Draft7Validator.check_schema(published)
    validator = jsonschema.Draft7Validator(published)
    for text in [CUBE, *(find(name)[0].read_text() for name in builtin_names())]:
        validator.validate(yaml.safe_load(text))
    assert not validator.is_valid({"command": ["a"], "watch": {"stall_afer": 1}})
    assert not validator.is_valid({"name": "no command"})


def test_the_manual_names_every_key_and_its_examples_load(recipe):
    manual = (Path(__file__).parents[2] / "docs/recipes.md").read_text()
    keys = set(re.findall(r'"(\w+)": \{"', json.dumps(json_schema()))) - {
        "items",
        "properties",
        "additionalProperties",
    }
    assert [key for key in keys if not re.search(rf"[`{{ ]{key}[`:]", manual)] == []
    examples = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    assert examples and all(recipe(example).plan({}).argv for example in examples)


def test_a_list_of_thousands_of_tests_is_no_runaway(recipe):
    tests = [f"Suite.A_test_with_a_long_name_{n}" for n in range(10_000)]
    assert (
        len(recipe('command: [t, "{{ tests }}"]\nparams: {tests: []}').plan({"tests": tests}).argv) == 10_001
    )


@pytest.mark.parametrize("steps", ["[[make, -j4]]", "[make, -j4]", "make -j4", "[make -j4]", "\n- make -j4"])
def test_one_step_may_be_written_without_its_brackets(recipe, steps):
    assert recipe(f"command: [b]\nsetup: {steps}").plan({}).setup == (("make", "-j4"),)
