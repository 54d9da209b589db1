"""The first screen of any report: what happened, where, how sure we are and why, and what to try next."""

import os
import shlex
from collections.abc import Sequence

from ..model.base import Frozen, Result
from ..model.environment import Environment
from ..model.run import RunResult
from ..model.stacks import Frame
from ..model.verdict import Finding

_TONES = {
    "good": ("passed", "healthy", "better"),
    "bad": ("failed", "crashed", "hung", "error", "reproduced", "worse", "flaky"),
    "warn": ("timeout", "slow", "stalls", "suspect", "different", "odd node"),
}


class Headline(Frozen, frozen=True, kw_only=True):
    word: str
    sentence: str
    detail: Sequence[str] = ()  # further sentences
    tone: str = ""  # good, bad, warn or plain; by default, the word's
    cause: str = ""
    facts: Sequence[tuple[str, str]] = ()
    where: str = ""
    frames: Sequence[Frame] = ()  # innermost first
    last_lines: Sequence[str] = ()  # of output, where no stack says more
    confidence: str = ""
    evidence: Sequence[str] = ()
    findings: Sequence[Finding] = ()
    next_step: str = ""
    smallest: str = ""  # the smallest command seen to show the fault
    own_command: str = ""  # the program's, without stallscope
    reproduce: str = ""
    links_within: str = ""  # the folder that holds the page and all that it links to; by default, its own
    running: bool = False  # a newer page is on its way
    environment: Environment | None = None
    run: RunResult | None = None  # whose environment that is, if one run's


def report_command(result: Result, form: str) -> str:
    """The command that renders this result in another format."""
    home, folder = os.path.expanduser("~/"), result.folder or "."
    if folder.startswith(("~/", home)):  # The first is a redacted one.
        return (
            f"stallscope report ~/{shlex.quote(folder.removeprefix(home).removeprefix('~/'))} --format {form}"
        )
    return f"stallscope report {shlex.quote(folder)} --format {form}"


def tone(word: str | None) -> str:
    return next((name for name, words in _TONES.items() if word in words), "plain")


def title_and_rest(summary: str) -> tuple[str, str]:
    """What is set large: whole sentences, until they say enough, or else a long sentence's first clause."""
    for mark, longest in ((". ", 100), (": ", 160)):
        at = summary.find(mark, 40)
        if len(summary) > longest and at > 0:
            return summary[: at + 1], summary[at + 2 :]
    return summary, ""
