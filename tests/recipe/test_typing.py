"""A recipe as people type it gives the clean result, or a refusal that names the line and the cause."""

import os

import pytest

from stallscope.model.errors import RecipeError
from stallscope.recipe.load import load

CLEAN = """\
name: café
command: [bench, -n, "{{ n }}", "two words"]
params:
  n: {default: 100000000, min: 10}
watch:
  timeout: 90s
"""


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        CLEAN.rstrip(),
        f"---\n# mine\n{CLEAN}\n\n---\n",
        CLEAN.replace("\n", "  \n"),
        CLEAN.replace("100000000", "1e8"),
        CLEAN.replace("100000000", "100_000_000"),
        CLEAN.replace("100000000", '"100000000"'),
        CLEAN.replace("min: 10", "min: 010"),
        CLEAN.replace("90s", "90"),
        CLEAN.replace("90s", "1m 30s"),
        CLEAN.replace('[bench, -n, "{{ n }}", "two words"]', 'bench -n {{ n }} "two words"'),
        CLEAN.replace('[bench, -n, "{{ n }}", "two words"]', "|\n  bench -n {{n}} \\\n    'two words'"),
        CLEAN + "phases:\nenv: ~\n",
        CLEAN.replace("{default: 100000000, min: 10}", "{<<: &range {min: 10}, default: 1e8}"),
    ],
)
def test_the_same_recipe_typed_another_way(recipe, text):
    assert recipe(text).plan({}) == recipe(CLEAN).plan({})


@pytest.mark.parametrize(
    "word", ["010", "no", "on", "3.10", "1:30", "0x1F", "2024-01-02", "true", "1.0", "0.50"]
)
def test_a_value_reaches_the_program_as_typed(recipe, word):
    plan = recipe(
        f'command: [b, {word}, "{{{{ x }}}}", "-x={{{{ x }}}}"]\nenv:\n  X: {word}\nparams:\n  x: {word}'
    ).plan({})
    assert (plan.argv, plan.env) == (("b", word, word, f"-x={word}"), {"X": word})


@pytest.mark.parametrize(
    ("value", "expression", "result"),
    [
        ("010", "x + 1", "11"),
        ("0.50", "x * 2", "1.0"),
        ("3.10", "x == '3.10' and x != '3.1'", "true"),
        ("3.9", "x == '3.9'", "true"),
        ("no", "'-v' if x else '-q'", "-q"),
        ("yes", "'-v' if x else '-q'", "-v"),
        ("False", "'-v' if x else '-q'", "-q"),
    ],
)
def test_a_value_means_what_it_looks_like(recipe, value, expression, result):
    assert (
        recipe(f'command: [b, "{{{{ {expression} }}}}"]\nparams: {{x: {value}}}').plan({}).argv[1] == result
    )


def test_a_tilde_is_the_home_folder(recipe):
    home = os.path.expanduser("~")
    plan = recipe("command: [~/b, ~/in, a~]\ncwd: ~\nenv: {LIBS: '~/lib:~/lib64'}").plan({})
    assert (plan.argv, plan.cwd) == ((f"{home}/b", f"{home}/in", "a~"), home)
    assert plan.env == {"LIBS": f"{home}/lib:{home}/lib64"}


METRIC = "metrics: [{name: speed, pattern: 'speed (?P<value>.+)'}]\n"
BOMB = "".join(f"\n  a{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 9)}]" for n in range(30))


@pytest.mark.parametrize(
    ("text", "line", "said", "hint"),
    [
        (
            "watch:\n  stall_afer: 5s",
            3,
            'unknown key "stall_afer" under "watch"',
            'did you mean "stall_after"?',
        ),
        ("timeout: 5s", 2, 'unknown key "timeout"', "belongs under watch"),
        ("watch:\n\ttimeout: 5s", 3, "tab", "spaces"),
        ("name:\xa0a\nargs: [b]", 2, "no-break space", "plain spaces"),
        ("Watch: {}", 2, 'unknown key "Watch"', '"watch"'),
        ("fail_on: {pattern: a, when: '{{ n }} > 5'}\nparams: {n: 1}", 2, "not one expression", "braces"),
        ("name: a\nname: b", 3, 'duplicate key "name"', "line 2"),
        ("watch:\n  timeout: 1:30", 3, '"1:30" is not a duration', "1h30m"),
        ("watch: {hang_after: 0}", 2, "more than zero", "leave the key out"),
        ("watch: {max_rss: lots}", 2, '"lots" is not a size', "512MiB"),
        ("watch: {timeout:5s}", 2, '"timeout:5s"', "timeout"),
        ("args: [-n, {{ n }}]", 2, "{{ n }} is not in quotes", '"{{ n }}"'),
        ("args:\n  - {{ n }}", 3, "{{ n }} is not in quotes", '"{{ n }}"'),
        ("args: [--n={{ n }}]", 2, "not in quotes", '"{{ n }}"'),
        ("cwd: {{ n }}/x", 2, "not in quotes", '"{{ n }}"'),
        ("args: ['{{ cuont }}']\nparams: {count: 1}", 2, 'unknown parameter "cuont"', '"count"'),
        ("args: ['{{ n ']", 2, "bad template", "braces"),
        ("args: ['{{ 1 // n }}']\nparams: {n: 0}", 2, "by zero", None),
        ("args: ['{{ n.size }}']\nparams: {n: 0}", 2, "size", None),
        ("args: [a, b\nname: x", 2, "args: [a, b", "bracket"),
        ("args: -n 5 | tee log", 2, '"|"', "sh, -c"),
        ("wrapper: OMP_NUM_THREADS=2 taskset 1", 2, "OMP_NUM_THREADS=", "under env"),
        ("args: $HOME/in", 2, "$HOME", "env.NAME"),
        ("args: it's", 2, "no closing quotation", "list"),
        ("env: [A=1]", 2, "must be a table", "NAME: value"),
        ("setup: [make, all]", 2, "one or several", "[[make, all]"),
        ('phases: [{name: a, start: "\\d+"}]', 2, "escape", "single quotes"),
        ('phases: [{name: a, start: "\\bgo"}]', 2, "backspace", "single quotes"),
        ("phases: [{name: a, start: 'run ('}]", 2, "bad pattern 'run ('", None),
        ("phases:\n- name: a\n  start: [RUN]", 4, "must be one value", "quotes"),
        ("phases: [{name: a}]", 2, 'has no "start"', "add start"),
        ("phases: [{start: go}]", 2, 'has no "name"', "(?P<name>"),
        ("metrics: [{name: a, pattern: 'speed .+'}]", 2, 'no group named "value"', "(?P<value>"),
        (METRIC.replace("}", ", better: high}"), 2, '"high"', '"higher"'),
        (METRIC + "checks: [{metric: sped, min: 1}]", 3, 'unknown metric "sped"', '"speed"'),
        (METRIC + "checks: [{metric: speed}]", 3, "no bound", "min or max"),
        (METRIC + "checks: [{metric: speed, min: 17%}]", 3, '"17%" is not a number', "no unit"),
        (METRIC + "checks: [{metric: speed, min: 1, when: n > 1}]", 3, 'unknown parameter "n"', "names"),
        (METRIC + "audit: [{metric: speed}]", 3, "not a duration", "unit"),
        ("params:\n  n: {default: 5, min: 10}", 3, "5 is too small", "10"),
        ("params:\n  n: {default: 5, min: 9, max: 1}", 3, "above max", "swap"),
        ("params:\n  n: {default: 1,000}", 3, 'unknown key "000"', "comma"),
        ("params:\n  my-size: 1", 3, '"my-size" cannot be a name', "underscores"),
        ("params: {count: 1}\nscale: cont", 3, 'no parameter "cont"', '"count"'),
        ("params: {n: 1}\nmatrix: {vary: {m: [1]}}", 3, 'no parameter "m"', "n"),
        ("extends: clpeek", 2, '"clpeek"', '"clpeak"'),
        ("extends: bench.yaml", 2, "leads back", "remove"),
        ("name: !!python/object/apply:os.getpid []", 2, "tag", "quote"),
        ("---\ncommand: [c]", 3, "second document", "one recipe"),
        pytest.param("env:" + BOMB, 7, "aliases", "10,000", id="alias bomb"),
        pytest.param(f"name: &a {'x' * 50_000}\nargs: [*a, *a]", 3, "aliases", "128 KiB", id="long aliases"),
        ("args: &a [*a]", 2, "unknown alias", "quote"),
        pytest.param("args: " + "[" * 50_000, 2, "nested too deeply", "16", id="nesting"),
        ("fail_on: '(a|aa)+$'", 2, "took over 1 s", "repeat"),
        ("fail_on: '(?:(?:a{999}){999}){999}'", 2, "too large", "counts"),
        ("fail_on: '(?x)(?:(?:a{999}) {999}) {999}'", 2, "too large", "counts"),
        pytest.param(f"fail_on: '{'(' * 30}a{'b)+' * 30}'", 2, "too large", "counts", id="nested repeats"),
        pytest.param(f"fail_on: '{'(' * 900}a{')' * 900}'", 2, "nested too deeply", "32", id="nested groups"),
        pytest.param(f"fail_on: {'a' * 2001}", 2, "too large", "2,000", id="long pattern"),
        ("fail_on: '(?a)(?u)x'", 2, "bad pattern", None),
        pytest.param(f"args: ['{{{{ 1 }}}}{'a' * 8192}']", 2, "too long", "8,192", id="long template"),
        ("args: ['{{ x.upper }}']\nparams: {x: a}", 2, "add ()", None),
        ("args: ['-x={{ x.upper }}']\nparams: {x: a}", 2, "add ()", None),
    ],
)
def test_a_bad_recipe_is_refused_with_its_line(recipe, tmp_path, text, line, said, hint):
    with pytest.raises(RecipeError) as refusal:
        recipe(f"command: [b]\n{text}\n")
    assert refusal.value.message.startswith(f"{tmp_path / 'bench.yaml'}:{line}: ")
    assert said in refusal.value.message
    assert hint is None or hint in refusal.value.hint


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"", "is empty"),
        (b"name: x", 'has no "command"'),
        (b"command: []", "names no program"),
        (b"- ./bench", "must be a table"),
        ("command: [b]\nname: café".encode("latin-1"), ":2: this is not UTF-8"),
        (rb'command: ["\UFFFFFFFF"]', "no character"),
        (b"#!/bin/sh\necho", "is a program"),
        pytest.param(b"# " + b"x" * 200_000, "too large", id="large"),
    ],
)
def test_a_file_that_is_no_recipe_is_refused(recipe, data, said):
    with pytest.raises(RecipeError, match=said):
        recipe(data)


def test_counted_repeats_side_by_side_are_not_multiplied(recipe):
    pattern = r"(?:[0-9a-f]{4}:){7}[0-9a-f]{4} (?:\S+\s+){10}(?:[^,(]+,){10}\({3}"
    assert recipe(f"command: [b]\nfail_on: '{pattern}'").plan({}).fail_on[0].pattern == pattern


def test_a_tilde_in_quotes_is_text(recipe):
    assert recipe("command: [b]\nwatch: {progress: '~', ignore: ~}").plan({}).progress == "~"


def test_only_so_many_recipes_may_extend_one_another(recipe):
    recipe("command: [b]", "0.yaml")
    for n in range(1, 9):
        assert recipe(f"extends: {n - 1}.yaml", f"{n}.yaml").plan({}).argv == ("b",)
    with pytest.raises(RecipeError, match="too many recipes"):
        recipe("extends: 8.yaml")


def test_an_endless_file_or_a_folder_is_refused(tmp_path):
    with pytest.raises(RecipeError, match="too large"):
        load("/dev/zero")
    with pytest.raises(RecipeError, match="Is a directory"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("template", "said"),
    [
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{{ ''['__cl' ~ 'ass__'] }}", "unsafe"),
        ("{{ [''] | map(attribute='__class__') | join }}", "unsafe"),
        ("{{ '{0.__class__}'.format(1) }}", "unsafe"),
        ("{{ '' | attr('__class__') }}", "attr"),
        ("{{ cycler }}", "unknown parameter"),
        ("{% include '/etc/hostname' %}", "only statements"),
        ("{% macro f() %}{{ f() }}{% endmacro %}", "only statements"),
        ("{{ 9 ** (9 ** 9) }}", "too large"),
        ("{{ 'a' * 10 ** 12 }}", "too large"),
        pytest.param(
            "{% for a in ['a' * 9999] %}{{ a" + "~a" * 3000 + " }}{% endfor %}", "terms", id="terms"
        ),
        ("{{ [[1] * 9999] * 9999 }}", "too large"),
        ("{{ '%99999999999d' % 1 }}", "too large"),
        ("{{ '%*d' | format(10 ** 11, 1) }}", "too large"),
        ("{{ 'a'.ljust(10 ** 11) }}", "unsafe"),
        ("{{ ('a' * 99999).replace('a', 'a' * 99999) }}", "too large"),
        ("{{ range(99999) | join('a' * 99999) }}", "too large"),
        ("{{ 1 | round(10 ** 9, 'ceil') }}", "too large"),
        ("{% for a in range(99999) %}too much {% endfor %}", "too large"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "too long"),
        pytest.param("{{ " + "(" * 2000 + "1" + ")" * 2000 + " }}", "nested too deeply", id="nesting"),
    ],
)
def test_a_template_can_neither_escape_nor_run_away(recipe, template, said):
    with pytest.raises(RecipeError, match=f"bench.yaml:3: .*{said}"):
        recipe(f'command:\n- b\n- "{template}"')


def test_a_bad_recipe_starts_nothing(cli, tmp_path):
    (tmp_path / "r.yaml").write_text("command: [touch, ran]\nsetup: [[touch, ran]]\nwach: {}\n")
    process = cli("run", "r.yaml")
    assert process.returncode == 125
    assert process.stderr == 'error: r.yaml:3: unknown key "wach"\nhint: did you mean "watch"?\n'
    assert os.listdir(tmp_path) == ["r.yaml"]
