"""Compares saved results: runs, repeats and sweeps, from any day or machine."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ... import __version__
from ...model.comparisons import CompareResult, SideDifference
from ...model.environment import Difference
from ...model.errors import StallscopeError
from ...record import store
from ...runner.publish import publish
from ...runner.supervise import started_now
from .differences import environment_differences, in_words
from .gate import compare_runs
from .sides import SavedSide, load_sides, split

Folder = str | os.PathLike[str]


def compare(
    *results: Folder,
    by: str | None = None,
    threshold: float = 0.05,
    metrics: Sequence[str] = (),
    strict: bool = False,
    allow_missing: bool = False,
    out: Folder | None = None,
) -> CompareResult:
    """Hold each later result against the first.

    A result is the folder of a run, a repeat or a sweep, or a folder of such folders. With `by="driver"`,
    the values of that axis in one sweep are the sides; `by="driver=b,a"` picks them and their order.
    `threshold` is a fraction. With `strict`, an `unknown` counts among the result's `problems`. So does a
    measurement that has vanished, unless `allow_missing`.
    """
    return compare_into(results, by, threshold, metrics, strict, out, allow_missing)[1]


def compare_into(
    results: Sequence[Folder],
    by: str | None,
    threshold: float,
    metrics: Sequence[str],
    strict: bool,
    out: Folder | None,
    allow_missing: bool = False,
) -> tuple[Path, CompareResult]:
    if not 0 <= threshold < 1:
        raise StallscopeError(f"a threshold of {threshold:.0%} is out of range", hint="try 5%")
    if by is not None and len(results) != 1:
        raise StallscopeError("--by splits one sweep into sides", hint="name only that sweep's folder")
    if by is None and len(results) < 2:
        raise StallscopeError(
            "there is nothing to compare with", hint="name a second result, or split a sweep with --by AXIS"
        )
    sides = load_sides([Path(result) for result in results])
    if by is not None:
        sides = split(next(iter(sides.values())), by)
    result = compare_runs(
        {name: side.trials for name, side in sides.items()},
        threshold=threshold,
        metrics=metrics,
        strict=strict,
        allow_missing=allow_missing,
        crossed=by is not None,
    )
    (_, old), *others = sides.items()
    differences = [*result.differences, *(d for name, new in others for d in _underneath(name, old, new))]
    flags = [
        *(["--by", by] if by else []),
        *(["--threshold", f"{threshold * 100:g}%"] if threshold != 0.05 else []),
        *(word for name in metrics for word in ("--metric", name)),
        *(["--strict"] if strict else []),
        *(["--allow-missing"] if allow_missing else []),
    ]
    result = replace(
        result,
        version=__version__,
        name=old.parts[0].suite or old.parts[0].name,
        summary=result.summary + (_told(differences) if len(others) == 1 else ""),
        started_at=started_now(),
        reproduce=shlex.join(["stallscope", "compare", *(os.fspath(path) for path in results), *flags]),
        sides=tuple(
            replace(
                side,
                folder=str(found.path),
                started_at=found.parts[0].started_at,
                host=found.parts[0].environment.host,
            )
            for side, found in zip(result.sides, sides.values(), strict=True)
        ),
        differences=tuple(differences),
    )
    folder = store.claim_again(None if out is None else Path(out), result)
    return folder, publish(folder, result)


def _underneath(side: str, old: SavedSide, new: SavedSide) -> list[SideDifference]:
    before, after = old.environments(), new.environments()
    found: list[Difference] = []
    if len(before) == len(after) == 1 and before.keys() != after.keys():
        found.append(Difference("benchmark", old.parts[0].name, new.parts[0].name))
        after = dict(zip(before, after.values(), strict=True))
    for name in sorted(before.keys() & after.keys()):
        found += environment_differences(before[name], after[name])
    ordered = sorted(dict.fromkeys(found), key=lambda each: each.what.startswith("library "))
    return [SideDifference(each.what, each.old, each.new, side) for each in ordered]


def _told(differences: Sequence[SideDifference]) -> str:
    words = in_words([Difference(each.what, each.old, each.new) for each in differences])
    more = f"; and {len(words) - 3} more" if len(words) > 4 else ""
    return f" Underneath: {'; '.join(words[: 3 if more else 4])}{more}." if words else ""
