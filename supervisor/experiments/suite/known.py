"""Known faults: reading their file, matching a fault against it, and updating it from a result."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import yaml

from ...model.errors import RecipeError, StallscopeError
from ...model.suites import KnownFault, SuiteResult
from ...recipe.document import EmptyDocument, Items, read_document
from ...recipe.params import SWITCHES
from ...recipe.shapes import Leaf, Record
from ...record import store

_TEXT = Leaf(templated=False)
_ENTRY = Record(
    {
        "case": (_TEXT, "its name"),
        "signature": (_TEXT, "the fault's, as the report gives it"),
        "flaky": (_TEXT, "true if it comes and goes"),
        "note": (_TEXT, "what is known"),
        "link": (_TEXT, "to its bug report"),
    },
    required=("case", "signature"),
)
_HEAD = "# Known faults, for stallscope suite --known. Give each a note or a link.\n"


def fits(pattern: str, text: str) -> bool:
    """Only * is special, since the names of tests are full of brackets."""
    first, *rest = pattern.split("*")
    if not rest or not text.startswith(first):
        return text == pattern
    at = len(first)
    for piece in rest[:-1]:
        if (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return text[at:].endswith(rest[-1])


def listed(known: Iterable[KnownFault], case: str, signature: str) -> KnownFault | None:
    return next((one for one in known if fits(one.case, case) and fits(one.signature, signature)), None)


def read_known(path: Path) -> list[KnownFault]:
    return [fault for _, fault in _read(path)]


def _read(path: Path) -> list[tuple[int, KnownFault]]:
    """Each with its line."""
    try:
        root = read_document(path, what="list of known faults")
    except EmptyDocument:
        return []
    if not isinstance(root, Items):
        raise root.place.error("known faults are a list", "start each with: - case: NAME")
    entries = []
    for node in root:
        entry = {key: str(value) for key, value in _ENTRY.read(node, "a known fault", ()).items()}
        if (flaky := SWITCHES.get(entry.pop("flaky", "false").lower())) is None:
            raise node.place.error("flaky is true or false")
        entries.append((node.place.line, KnownFault(flaky=flaky, **entry)))
    return entries


def update_known(
    result: str | os.PathLike[str], file: str | os.PathLike[str], *, prune: bool = False
) -> tuple[list[KnownFault], list[KnownFault]]:
    """Add a suite's faults to a file of known ones; with `prune`, drop those that have gone.

    Everything else in the file stays as it was typed. Returns what was added, and what was dropped.
    """
    suite, path = store.load(result), Path(os.path.realpath(file))
    if not isinstance(suite, SuiteResult):
        raise StallscopeError(f"{result} holds the result of {suite.kind}", hint="name the folder of a suite")
    entries = _read(path) if path.exists() else []
    known = [fault for _, fault in entries]
    added = [
        KnownFault(case=case, signature=fault.signature, flaky=case in fault.intermittent)
        for fault in suite.faults
        for case in fault.cases
        if not listed(known, case, fault.signature)
    ]
    dropped = gone(known, suite) if prune else []
    if path.exists() and not (added or dropped):
        return [], []
    text = path.read_bytes().decode("utf-8-sig", "replace") if path.exists() else _HEAD
    edited = _edited(text, entries, added, dropped).encode()
    draft = path.with_name(f".{path.name}.draft")
    try:
        store.write_whole(draft, edited)
        if read_known(draft) != [*(fault for fault in known if fault not in dropped), *added]:
            raise RecipeError("its entries would change")
    except RecipeError as error:
        hint = 'save it as UTF-8, with each entry starting a line with "- case:"'
        raise StallscopeError(f"{file} is laid out in a way that cannot be updated", hint) from error
    finally:
        draft.unlink(missing_ok=True)
    store.write_whole(path, edited)
    return added, dropped


def gone(known: Sequence[KnownFault], suite: SuiteResult) -> list[KnownFault]:
    """Those that are expected and were not seen, though all their cases ran."""
    seen = [(case, fault.signature) for fault in suite.faults for case in fault.cases]
    unjudged = ("pending", "skipped", "error", "interrupted")
    return [
        one
        for one in known
        if not (one.flaky or any(listed([one], *each) for each in seen))
        and (outcomes := [case.outcome for case in suite.cases if fits(one.case, case.name)])
        and not set(outcomes).intersection(unjudged)
    ]


def _edited(
    text: str,
    entries: Sequence[tuple[int, KnownFault]],
    added: Sequence[KnownFault],
    dropped: Sequence[KnownFault],
) -> str:
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    ends = [*(line for line, _ in entries[1:]), len(lines) + 1]
    cut = {
        n
        for (line, fault), end in zip(entries, ends, strict=False)
        if fault in dropped
        for n in range(line, end)
    }
    kept = [line for n, line in enumerate(lines, 1) if n not in cut or line.lstrip().startswith("#")]
    kept = [line for line in kept if line.strip() != "[]"]
    indent = re.sub(r"\S.*", "", lines[entries[0][0] - 1]) if entries else ""
    for fault in added:
        entry = {"case": fault.case, "signature": fault.signature, **({"flaky": True} if fault.flaky else {})}
        written = yaml.safe_dump([entry], sort_keys=False, allow_unicode=True, width=10**6)
        kept += [indent + line for line in written.splitlines()]
    return ("\r\n" if "\r\n" in text else "\n").join([*kept, ""])
