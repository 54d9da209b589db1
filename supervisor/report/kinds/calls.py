"""A run's compute calls, in Markdown."""

from ...model.run import RunResult
from ..charts import calls as chart
from ..document import Document


def write_calls(doc: Document, run: RunResult) -> None:
    telling = chart.telling(run)
    calls = run.calls or (telling[1] if telling else None)
    if not calls:
        return
    doc.bullets([chart.totals(calls)], "Calls")
    if telling:
        rows = [row[:4] for row in chart.last_calls(telling[1], most=8)]
        doc.table(["At", "Call", "Of", "State"], rows, telling[0])
    doc.table(
        ["Kernel", "Launches", "Mean time", "In all", "Timed"], chart.kernel_rows(calls)[:20], "Kernels"
    )
    doc.table(["Build", "Took", "Options", "Error"], chart.build_rows(calls), "Builds", folded=True)
    doc.table(["At", "Call", "Of", "Error"], chart.failure_rows(calls), "Failed calls", folded=True)
