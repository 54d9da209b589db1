"""Writes what every command leaves in its folder."""

from pathlib import Path

from ..model.base import Result
from ..record import store

REPORT = "report.html"


def publish(folder: Path, result: Result) -> Path:
    """Write result.json and report.html; return the report's path."""
    from ..report import html

    store.save(folder, result)
    store.write_whole(folder / REPORT, html.render(result).encode())
    return folder / REPORT
