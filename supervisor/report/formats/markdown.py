"""Any result as a GitHub issue, ready to paste."""

import shlex

from ...model.base import Result
from .. import machine, words
from ..document import Document
from ..headline import Headline
from ..kinds import view_of

# GitHub takes 65,536 characters. The rest is for what the person filing it wants to add.
MAX_BYTES = 62_000


def render(result: Result) -> str:
    """Every part is cut to the same room, which shrinks until the whole fits. So none is crowded out."""
    head = view_of(result).headline(result)
    room = 24_000
    while len((text := _issue(Document(room), result, head)).encode()) > MAX_BYTES:
        room = room * 2 // 3
    return text


def _issue(doc: Document, result: Result, head: Headline) -> str:
    doc.heading(f"{result.name or result.kind}: {head.word}" + (f" ({head.cause})" if head.cause else ""), 2)
    doc.paragraph(" ".join([head.sentence, *head.detail]))
    doc.bullets(
        [f"{name}: {value}" for name, value in (*head.facts, *result.labels.items())]
        + [f"Where: {head.where}"] * bool(head.where)
    )
    doc.bullets(head.evidence, f"Why ({head.confidence})" if head.confidence else "Why")
    doc.bullets([f"{finding.kind}: {finding.text}" for finding in head.findings], "Findings")
    doc.code(head.smallest.splitlines(), "Smallest reproducer", "sh")
    doc.code(head.own_command.splitlines(), "The program alone", "sh")
    doc.code(head.reproduce.splitlines(), "Command", "sh")
    for name, text in result.recipes.items():
        doc.code([f"# {name}", *text.splitlines()], "Recipe", "yaml", folded=True)
    view_of(result).write_markdown(doc, result)
    if environment := head.environment:
        doc.table(["Layer", "Version"], machine.layers(environment, head.run), "Environment")
        doc.code([f"{name}={value}" for name, value in environment.variables.items()], "Variables")
        for item in environment.collected[:4]:
            lines = (item.output or item.problem or "").splitlines()
            doc.code([f"$ {shlex.join(item.command)}", *lines], "Collected output", folded=True)
    doc.paragraph(f"Written by stallscope {result.version} {result.kind}, {words.when(result.started_at)}")
    return doc.text()
