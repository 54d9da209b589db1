"""Writes what every command leaves in its folder."""

import gc
import itertools
from pathlib import Path

from ..record import store
from ..record.store import R

REPORT = "report.html"
_renders = itertools.count()


def publish(folder: Path, result: R) -> R:
    """Write result.json and report.html. The result that is returned knows its folder."""
    from ..report import html

    # A render leaves a few cycles that hold its whole page: too few to set the collector off by themselves.
    if next(_renders):
        gc.collect(1)
    store.save(folder, result)
    store.write_whole(folder / REPORT, html.render(result).encode())
    return store.located(folder, result)
