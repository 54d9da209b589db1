"""`stallscope.history`: reads every result below a folder, and writes one dashboard."""

import os
import shlex
from collections.abc import Callable, Sequence
from datetime import date, datetime
from pathlib import Path

from msgspec.structs import replace

from ... import __version__
from ...model.errors import RecordError, StallscopeError
from ...model.history import HistoryResult, RecurringFault, Skipped
from ...record import store
from ...report.charts.stacks import nearest, telling_stack
from ...runner.publish import publish
from ...runner.supervise import started_now
from ...runner.trials.saved import run_if_kept
from .cases import natural
from .digest import EDITION, Entry, decode, encode
from .finder import Found, find
from .index import Index
from .survey import survey

Folder = str | os.PathLike[str]
_DESCRIBED_FAULTS = 100


def history(
    folder: Folder,
    *,
    threshold: float = 0.05,
    metrics: Sequence[str] = (),
    since: str | date | None = None,
    ignore_params: Sequence[str] = (),
    out: Folder | None = None,
    progress: Callable[[int], object] | None = None,
) -> HistoryResult:
    """Where the figures of each case changed, and which faults recur, in all the results below `folder`.

    `threshold` is a fraction. Results from before `since`, a date or a time, are left out. A change of one
    of `ignore_params` does not start another case. `progress` is told how many results have been read.
    """
    if not 0 <= threshold < 1:
        raise StallscopeError(f"a threshold of {threshold:.0%} is out of range", hint="try 5%")
    top, since_s = Path(os.path.abspath(folder)), _moment(since)
    if not top.is_dir():
        raise RecordError(f"there is no folder {folder}", hint="name the one that holds the results folders")
    entries, skipped = _read(top, progress)
    if not entries:
        why = f"; {skipped[0].folder} was skipped: {skipped[0].why}" if skipped else ""
        raise RecordError(
            f"no results below {folder}{why}", hint=f"run with --out {Path(folder, 'NIGHT/CASE')}"
        )
    if not (recent := [entry for entry in entries if entry.digest.at_s >= since_s]):
        raise StallscopeError(
            f"no result since {since}", hint=f"the last is of {entries[-1].digest.started_at}"
        )
    result = survey(str(top), recent, skipped, threshold, metrics, ignore_params)
    del entries, recent  # The page is made in the memory that they took.
    flags = [
        *(["--threshold", f"{threshold * 100:g}%"] if threshold != 0.05 else []),
        *(word for name in metrics for word in ("--metric", name)),
        *(["--since", str(since)] if since else []),
        *(word for name in ignore_params for word in ("--ignore-param", name)),
    ]
    result = replace(
        result,
        version=__version__,
        name=top.name,
        started_at=started_now(),
        reproduce=shlex.join(["stallscope", "history", os.fspath(folder), *flags]),
        faults=(*map(_described, result.faults[:_DESCRIBED_FAULTS]), *result.faults[_DESCRIBED_FAULTS:]),
    )
    return publish(store.claim_again(None if out is None else Path(out), result), result)


def _moment(since: str | date | None) -> float:
    try:
        return float("-inf") if since is None else datetime.fromisoformat(str(since).strip()).timestamp()
    except (ValueError, OverflowError):
        raise StallscopeError(
            f'"{since}" is not a date', hint="write 2026-03-01, or 2026-03-01T22:00"
        ) from None


def _read(top: Path, progress: Callable[[int], object] | None) -> tuple[list[Entry], list[Skipped]]:
    """In order of time, and then of name, since times are whole seconds."""
    skipped = []

    def read(found: Found) -> bytes | None:
        from .digesting import digest_of  # An index that is up to date has no need of it.

        try:
            if not (why := found.problem):
                return encode(digest_of(top / found.folder))
        except RecordError as error:
            why = error.message.replace(f"{top / found.folder}/", "")
        except Exception as error:  # Well-formed nonsense in one result must not cost the others.
            why = f"it cannot be made sense of ({type(error).__name__}: {error})"
        skipped.append(Skipped(str(top / found.folder), why))
        return None

    entries, shared = [], dict[object, object]()
    for count, (found, data) in enumerate(Index(top, f"{__version__}/{EDITION}").through(find(top), read), 1):
        if (digest := decode(data, shared)).kind != "history":
            entries.append(Entry(found.folder, digest))
        if progress and count % 500 == 0:
            progress(count)
    entries.sort(key=lambda entry: (entry.digest.at_s, natural(entry.folder)))
    return entries, sorted(skipped, key=lambda one: one.folder)


def _described(fault: RecurringFault) -> RecurringFault:
    """With enough of its latest run to stand alone."""
    if (run := run_if_kept(Path(fault.runs[-1]))) is None:
        return fault
    stack = telling_stack(run)
    frames = tuple(nearest(stack.frames, 8)) if stack else ()
    return replace(fault, summary=run.summary, frames=frames, reproducer=run.reproducer or run.reproduce)
