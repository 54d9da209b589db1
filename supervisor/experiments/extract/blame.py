"""Says whose bug it probably is, from how the reproducer fares elsewhere."""

import re
from collections.abc import Sequence

from ...model.searches import Blame, Elsewhere
from ..words import listed

_OCLGRIND = re.compile(
    r"Invalid (?:read|write) (?:of size \d+|from|to)[^\n]*?(?= address|$)|Work-group divergence detected.*"
)


def oclgrind_error(lines: Sequence[str]) -> str | None:
    """The first, with its line. Never the source, which follows it in the output."""
    for at, line in enumerate(lines):
        if found := _OCLGRIND.match(line):
            place = re.search(r"At line (\d+)", "\n".join(lines[at : at + 12]))
            return found[0].lower() + (f", at line {place[1]}" if place else "")
    return None


def blame(verb: str, is_build: bool, evidence: Sequence[Elsewhere]) -> tuple[Blame, str]:
    """`verb` is what the reproducer does: "hangs"."""
    code, does = "the kernel's source" if is_build else "the kernel", verb.capitalize()
    devices = [row for row in evidence if row.what == "device"]
    same = [row for row in devices if row.outcome == "same"]
    fine = [row for row in devices if row.outcome == "finished"]
    plain = next((row.outcome for row in evidence if row.what == "unoptimised"), "unclear")
    checker = next((row for row in evidence if row.what == "oclgrind"), None)
    finishes = f"Finishes on {listed([row.where for row in fine])}" if fine else ""
    if checker and checker.outcome == "errors":
        return (
            "kernel",
            f"{checker.text.removesuffix('.')}: look at the kernel, and at the arguments that it is given.",
        )
    if same and fine:
        return (
            "unknown",
            f"{finishes}, but {verb} on {listed([row.where for row in same])} too: it may be either's bug.",
        )
    if same:
        every = "any device" if " not " in verb else "every device"
        every += "" if len(same) == len(devices) else " that could tell"
        if plain == "finished":
            return "unknown", (
                f"{does} on {every}, but finishes without optimisation: look for undefined behaviour in "
                f"{code}, or for a bug that their compilers share."
            )
        if is_build:
            return "kernel", f"{does} on {every}: look at {code}, or at a part that their compilers share."
        return (
            "kernel",
            f"{does} on {every}: look at {code}{', which may be merely slow' * (' not ' in verb)}.",
        )
    # A stray access may do harm on one device alone.
    unchecked = (
        verb in ("crashes", "fails") and not is_build and not (checker and checker.outcome == "finished")
    )
    if fine and unchecked:
        return "unknown", f"{finishes}, as a stray access in the kernel also might: Oclgrind would tell."
    if fine and (plain == "finished" or is_build):
        also = " and without optimisation" if plain == "finished" else ""
        return "compiler", f"{finishes}{also}: look at this driver's compiler."
    if fine:
        return "driver", f"{finishes}: look at this driver, and at what the kernel assumes of a device."
    if plain == "finished":
        return "unknown", (
            f"Finishes without optimisation: look for undefined behaviour in {code}, "
            "or at this driver's compiler. No other device could tell which."
        )
    return "unknown", "No other device could tell whose bug it is."
