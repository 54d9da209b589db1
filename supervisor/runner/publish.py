"""Writes what every command leaves in its folder."""

import gc
import itertools
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from ..model.errors import RecordError
from ..record import store
from ..record.hiding import hidden
from ..record.store import REPORT, R

_renders = itertools.count()


def publish(folder: Path, result: R, *, page_only: bool = False) -> R:
    """Write result.json and report.html. The result that is returned knows its folder, and no secret."""
    from ..report.formats import html

    # A render leaves a few cycles that hold its whole page: too few to set the collector off by themselves.
    # The first collection walks all that was imported, which a short run should not pay for.
    if next(_renders) > 2:
        gc.collect(1)
    result = store.located(folder, hidden(result))
    if not page_only:
        store.save(folder, result)
    store.write_whole(folder / REPORT, html.render(replace(result, folder=hidden(result.folder))).encode())
    return result


@contextmanager
def rescuing(save: Callable[[Path], object], hint: str) -> Iterator[None]:
    """If the results' own folder is full, gone or another's, the error says where they went instead."""
    try:
        yield
    except RecordError as error:
        with suppress(OSError):
            rescue = Path(tempfile.mkdtemp(prefix="stallscope-"))
            try:
                save(rescue)
                hint = f"the results are in {rescue} instead; {hint}"
            except RecordError:
                rescue.rmdir()
        raise RecordError(error.message, hint) from error
