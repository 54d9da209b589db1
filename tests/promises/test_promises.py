"""What was released keeps working. Add to the files beside this one; never change what is in them."""

import inspect
import json
import shutil
import subprocess
from importlib import import_module
from pathlib import Path

import click
import msgspec
import pytest

import stallscope
from stallscope.cli.main import stallscope as root
from stallscope.recipe.load import builtin_names, load
from support import STALLSCOPE

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "surface.json").read_text())
STORED = sorted(HERE.glob("format-*/*"))
# Defaults that have changed since, each with its upgrade step in the changelog.
CHANGED = {("run", "pty=True:KEYWORD_ONLY"): "pty=None:KEYWORD_ONLY"}


def flags(command, path=()):
    """The options of each command, by its words."""
    found = {
        " ".join(path): sorted(
            flag for p in command.params for flag in (*p.opts, *p.secondary_opts) if flag[0] == "-"
        )
    }
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            found |= flags(command.get_command(None, name), (*path, name))
    return found


def arguments(function):
    return [
        str(p.replace(annotation=p.empty)) + ":" + p.kind.name
        for p in inspect.signature(function).parameters.values()
    ]


def surface():
    functions = {name: getattr(stallscope, name) for name in stallscope.__all__}
    return {
        "functions": {name: arguments(f) if inspect.isfunction(f) else [] for name, f in functions.items()},
        "flags": flags(root),
        "recipes": {name: sorted(load(name).params) for name in builtin_names()},
    }


@pytest.mark.parametrize("part", RELEASED)
def test_nothing_released_is_gone(part):
    now = surface()[part]
    for name, members in RELEASED[part].items():
        assert {CHANGED.get((name, member), member) for member in members} <= set(now[name]), name
        positional = [member for member in members if member.endswith("POSITIONAL_OR_KEYWORD")]
        assert now[name][: len(positional)] == positional, name


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("run -- true", 0),
        ("run --details never -- false", 1),
        ("run --details never --timeout 0.1 -- sleep 100", 124),
        ("run no-such-recipe", 125),
        ("run -- /dev/null", 126),
        ("run -- no-such-program", 127),
        ("bisect -p n=2 --param n -- test {{n}} -lt 2", 0),
        ("sweep --vary n=1,2 -- test {{n}} -lt 2", 1),
        ("triage --runs 1 -- true", 0),
    ],
)
def test_exit_statuses(tmp_path, words, status):
    assert (
        subprocess.run([STALLSCOPE, *words.split()], cwd=tmp_path, stdin=subprocess.DEVNULL).returncode
        == status
    )


def holds(now, then):
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_every_kind_of_result_has_a_fixture():
    from stallscope.model.kinds import KINDS

    assert {folder.name for folder in STORED} >= set(KINDS)


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_stored_result_opens_whole_and_renders(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    then = json.loads((copy / "result.json").read_text())
    if (copy / "journal.jsonl").exists():
        (copy / "result.json").unlink()
    result = stallscope.load(copy)
    assert result.folder == str(copy)
    assert holds(
        json.loads(msgspec.json.encode(result)), then | {"format": result.format, "folder": result.folder}
    )
    for form in ("html", "markdown", "junit"):
        render = import_module(f"stallscope.report.formats.{form}").render
        assert result.name in render(result)
