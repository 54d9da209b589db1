"""What a release's manual showed keeps working, and what it stored still opens. Only add to these files."""

import inspect
import json
import pkgutil
import shutil
import subprocess
import typing
from importlib import import_module
from pathlib import Path

import click
import msgspec
import pytest

import stallscope
from stallscope.cli.main import stallscope as root
from stallscope.recipe.load import load
from support import STALLSCOPE

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "surface.json").read_text())
STORED = sorted(HERE.glob("format-*/*"))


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


def keywords(function):
    """Those that it names, and those of its `**options: Unpack[...]`."""
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    shared = [typing.get_args(p.annotation)[0] for p in parameters if p.kind is p.VAR_KEYWORD]
    return [p.name for p in parameters] + [name for kind in shared for name in typing.get_type_hints(kind)]


SURFACE = {
    "keywords": lambda name: keywords(getattr(stallscope, name)),
    "flags": lambda name: flags(root)[name],
    "recipes": lambda name: load(name).params,
}


@pytest.mark.parametrize("part", SURFACE)
def test_nothing_that_the_manual_showed_is_gone(part):
    for name, members in RELEASED[part].items():
        assert set(members) <= set(SURFACE[part](name)), name


def test_arguments_keep_their_places_and_names_their_homes():
    for name, positional in RELEASED["positional"].items():
        assert list(inspect.signature(getattr(stallscope, name)).parameters)[: len(positional)] == positional
    for name in RELEASED["names"]:
        assert callable(pkgutil.resolve_name(name))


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
