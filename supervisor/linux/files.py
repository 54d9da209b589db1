"""Small reads of /proc and /sys, where any file may be missing or forbidden."""

import os
from glob import glob

_INITIAL_PID_NAMESPACE = "pid:[4026531836]"  # PROC_PID_INIT_INO


def text(path: str) -> str:
    """Empty if it cannot be read."""
    try:
        with open(path, errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""


def number(pattern: str) -> int | None:
    """The integer in the first file that matches and holds one."""
    return next((int(found) for path in sorted(glob(pattern)) if (found := text(path)).isdigit()), None)


def fields(path: str, separator: str = ":") -> dict[str, str]:
    """A file of `key: value` lines."""
    pairs = (line.partition(separator) for line in text(path).splitlines())
    return {key.strip(): value.strip() for key, found, value in pairs if found}


def link(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""


def host_pids() -> bool:
    """Whether our pids are the ones that the kernel and its drivers report."""
    return link("/proc/self/ns/pid") == _INITIAL_PID_NAMESPACE
