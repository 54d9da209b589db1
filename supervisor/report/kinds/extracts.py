"""What the report of an extraction shows. The reproducer's source and data are never part of it."""

from collections.abc import Iterator

from msgspec.structs import replace

from ...model.searches import ExtractResult
from ...text.units import format_bytes
from ..document import Document
from ..headline import Headline
from . import searches
from .cases import JunitCase, Status
from .searches import csv_rows as csv_rows
from .searches import part as part
from .searches import trials as trials

_WORDS = {
    "reproduced": ("reproduced", "bad"),
    "captured": ("captured", "plain"),
    "not-isolated": ("not isolated", "warn"),
    "not-in-a-kernel": ("not in a kernel", "warn"),
    "not-covered": ("not covered", "warn"),
    "no-fault": ("no fault", "good"),
    "undecided": ("undecided", "plain"),
}
_REPLAYS = {"c": "the C program", "pyopencl": "pyopencl", None: "nothing"}


def headline(result: ExtractResult) -> Headline:
    word, tone = _WORDS[result.answer]
    head = searches.headline(result)
    send = "Look through reproducer/, and send it with this report to whoever looks after the "
    whom = {"kernel": "kernel.", "unknown": "kernel or the driver."}.get(result.blame, "driver.")
    return replace(head, word=word, tone=tone, next_step=send + whom if result.reproduced else "")


def facts(result: ExtractResult) -> list[tuple[str, str]]:
    if not result.reproducer_folder:
        return []
    rows = {
        "Launch": f"{result.launch:,} of {result.kernel}" if result.launch else "",
        "Work": result.work,
        "Build options": " ".join(result.options) or "none",
        "Earlier launches": str(result.earlier_launches or ""),
        "Zeros in place of": ", ".join(result.zeroed),
        "Device": result.device,
        "Replayed by": _REPLAYS[result.replayed_by],
        "Size": format_bytes(result.reproducer_bytes),
    }
    return [(name, value) for name, value in rows.items() if value]


def junit_cases(result: ExtractResult) -> Iterator[JunitCase]:
    status: Status = "failure" if result.signature else "error" if result.exit_status else None
    yield JunitCase(result.name, status, result.answer, result.summary, list(result.notes), result.duration_s)


def write_markdown(doc: Document, result: ExtractResult) -> None:
    doc.table(["", ""], facts(result), "The reproducer")
    doc.bullets([step.text for step in result.steps], "What was tried")
    doc.bullets([row.text for row in result.elsewhere], "Elsewhere")
    searches.write_markdown(doc, result)
