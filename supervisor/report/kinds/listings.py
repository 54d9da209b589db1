"""Stacks as lines of text, for Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ...model.stacks import Frame
from ...text.units import counted
from ...vendors.ownership import caption
from ...vendors.runtimes import runtime_of
from .. import words
from ..charts import stacks

if TYPE_CHECKING:  # A plain run writes no Markdown.
    from ..document import Document


def frame_lines(frames: Sequence[Frame]) -> Iterable[str]:
    for depth, frame in enumerate(frames):
        runtime = runtime_of(frame)
        line = f"  #{depth:<2} {words.frame_name(frame)}  {words.frame_place(frame)}".rstrip()
        yield line + (f"  [{runtime}]" if runtime else "")


def write_stacks(doc: Document, groups: Iterable[stacks.Group]) -> None:
    lines: list[str] = []
    build_ids: dict[str, str] = {}
    for group in stacks.by_importance(groups):
        stack = group.stack
        who = f"rank {words.ranges(group.ranks)}" if group.ranks else f"tid {words.ranges(stack.tids, 4)}"
        notes = [stack.role, who, *filter(None, [caption(stack)]), *["partial"] * stack.partial]
        lines.append(
            f"{counted(group.threads, 'thread')} of {stack.process or stack.pid} ({', '.join(notes)})"
        )
        lines += [*frame_lines(stacks.shortened(stack.frames)), ""]
        build_ids |= {f.module: f.build_id for f in stack.frames if f.build_id and not f.function}
    doc.code(lines[:-1], "Stacks")
    doc.code([f"{found}  {module}" for module, found in build_ids.items()], "Build ids", folded=True)
