"""The manual's commands run, and its links lead somewhere."""

import re
import subprocess
from pathlib import Path

import pytest

from support import STALLSCOPE

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = r"(?ms)^ *```{}\n(.*?)^ *```"


def commands(page):
    """Each `$ ` line of a console block, with its continuation lines and its here-document."""
    line = r"(?ms)^\$ ([^\n]*<<'?(\w+)'?\n.*?^\2$|(?:[^\n]*\\\n)*[^\n]*)"
    blocks = re.findall(BLOCK.format("console"), page.read_text())
    return [found[0] for block in blocks for found in re.findall(line, block)]


@pytest.mark.long
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_order(page, tmp_path):
    for command in commands(page):
        done = subprocess.run(
            ["bash", "-c", command], cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        said = f"{command}\n{done.stdout}{done.stderr}"
        assert done.returncode == 0 and "Traceback" not in said, said
        if shown := re.search(r"^exit \d+$", done.stdout, re.M):
            assert shown[0] in page.read_text(), said


def test_the_python_examples_run(tmp_path):
    code = "\n".join(re.findall(BLOCK.format("python"), (ROOT / "docs/api.md").read_text()))
    done = subprocess.run(["python", "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert code and done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_flags_exist(page):
    from stallscope.cli.main import stallscope

    text = page.read_text()
    for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", re.sub(BLOCK.format(r"\w*"), "", text)):
        assert (page.parent / target).exists(), target
    for verb, rest in re.findall(r"(?<![\w/-])stallscope (\w+)([^`\n|;&]*)", text):
        command = stallscope.get_command(None, verb)
        if command and verb != "recipes":
            known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
            assert set(re.findall(r" (--[a-z-]+)", rest.partition(" -- ")[0])) <= known | {"--help"}, rest


def test_every_command_has_examples_in_its_help():
    from stallscope.cli.main import COMMANDS, stallscope

    for name in COMMANDS:
        assert f"stallscope {name}" in stallscope.get_command(None, name).help, name


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("stallscope tri", "triage"),
        ("stallscope run ze_p", "ze_peak"),
        ("stallscope run --hang", "--hang-after"),
    ],
)
def test_bash_completes(typed, offered):
    script = f"""
        eval "$(_STALLSCOPE_COMPLETE=bash_source {STALLSCOPE})"
        COMP_WORDS=({typed}); COMP_CWORD={len(typed.split()) - 1}
        _stallscope_completion {STALLSCOPE}; echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split() == [offered]
