"""Runs Slurm's commands and reads their answers.

States come from squeue. submitit asks sacct, which needs an accounting database that many clusters lack.
"""

import os
import re
import subprocess
from typing import NamedTuple

from .....model.errors import StallscopeError

_LARGEST_ARRAY = 1000
_LIVE = ("RUNNING", "RESIZING", "SIGNALING", "STOPPED", "SUSPENDED")


class Queued(NamedTuple):
    state: str
    reason: str


def ask(*argv: str) -> str:
    # People set these to shape their own listings.
    env = {name: value for name, value in os.environ.items() if not re.match("S(QUEUE|CANCEL|INFO)_", name)}
    try:
        done = subprocess.run(argv, env=env, capture_output=True, text=True, errors="replace", timeout=120)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise StallscopeError(f"{argv[0]} failed: {error}") from error
    if done.returncode:
        raise StallscopeError(f"{argv[0]} failed: {done.stderr.strip()}")
    return done.stdout


def _rows(columns: int, *argv: str) -> list[list[str]]:
    """The lines of a listing that are parted by bars, and so are no heading."""
    rows = ([cell.strip() for cell in line.split("|", columns - 1)] for line in ask(*argv).splitlines())
    return [row for row in rows if len(row) == columns]


def node_states() -> dict[str, str]:
    return dict(_rows(2, "sinfo", "--all", "--Node", "--noheader", "--format=%N|%T"))


def takes_no_jobs(state: str, reservation: bool) -> bool:
    """Whether a job for this node would wait until a person steps in."""
    maintenance = state.startswith("maint") or "$" in state
    broken = state.startswith(("down", "drain", "fail", "future", "inval")) or "*" in state
    return broken or (maintenance and not reservation)


def largest_array() -> int:
    """MaxArraySize bounds the indexes, and max_array_tasks their number. 0 means that there are no arrays."""
    limits = re.findall(r"\b(?:MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", ask("scontrol", "show", "config"))
    return max(1, min([_LARGEST_ARRAY, *map(int, limits)]))


def queue(*filters: str) -> dict[str, Queued]:
    """By id. A job that has ended is listed for MinJobAge, which may be only seconds."""
    rows = _rows(3, "squeue", "--all", "--array", "--noheader", "--states=all", "--format=%i|%T|%r", *filters)
    return {job: Queued(state, reason) for job, state, reason in rows}


def being_ended(job: str) -> bool:
    """A job that is pre-empted with a GraceTime has its steps signalled while it still counts as running."""
    try:
        rows = _rows(
            2, "squeue", "--noheader", "--states=all", "--Format=State:30|,PreemptTime:40", f"--jobs={job}"
        )
    except StallscopeError:
        return False
    return any(state not in _LIVE or re.search(r"\d", preempted_at) for state, preempted_at in rows)
