"""Writes what every command leaves in its folder."""

import gc
from pathlib import Path

from ..record import store
from ..record.store import R

REPORT = "report.html"


def publish(folder: Path, result: R) -> R:
    """Write result.json and report.html. The result that is returned knows its folder."""
    from ..report import html

    store.save(folder, result)
    store.write_whole(folder / REPORT, html.render(result).encode())
    # Jinja leaves a few cycles that hold the whole page: too few to set the collector off by themselves.
    gc.collect(1)
    return store.located(folder, result)
