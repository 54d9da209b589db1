"""Options as callers and the command line spell them, in both directions."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import msgspec

from ..model.base import Scalar, as_text
from ..model.calls import CallsMode
from ..model.errors import StallscopeError
from ..model.limits import EndOn
from ..model.options import Options
from ..text.secrets.known import KNOWN
from ..text.units import parse_duration

if TYPE_CHECKING:
    from .trials.executors.slurm.options import Slurm
else:  # It is slow to import, and a plain run has no need of it.
    Slurm = object

Duration = str | float | None
StrPath = str | os.PathLike[str]

_DURATIONS = ("stall_after", "hang_after", "timeout", "grace", "budget")
KEYWORDS = frozenset(name.removesuffix("_s") for name in Options.__struct_fields__) - {"recipes"}


class EvidenceKeywords(TypedDict, total=False):
    """For whatever looks at a process."""

    passive: bool
    dumps: Sequence[Literal["core", "gdb"]]
    debuginfod: bool
    kernel_log: StrPath | None
    labels: Mapping[str, Scalar]


class _TargetKeywords(EvidenceKeywords, total=False):
    """For whatever runs a target."""

    stall_after: Duration
    hang_after: Duration
    timeout: Duration
    grace: Duration
    end_on: EndOn | None
    pty: bool | None
    calls: CallsMode
    catch_crash: bool


class Keywords(_TargetKeywords, total=False):
    """For whatever runs trials."""

    slurm: "Slurm | None"


class SearchKeywords(Keywords, total=False):
    budget: Duration


class RunKeywords(_TargetKeywords, total=False):
    """For a single run."""

    relay: bool
    stdin: bool
    leftovers: Literal["leave", "end"]
    on_hang: Literal["kill", "keep"]
    details: Literal["trouble", "always", "never"]


def options_of(keywords: Mapping[str, Any]) -> Options:
    fields: dict[str, Any] = {}
    for name, value in keywords.items():
        if name not in KEYWORDS:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if value is not None and name in _DURATIONS:
            fields[f"{name}_s"] = seconds = parse_duration(value)
            if seconds == 0 and name not in ("timeout", "grace"):
                raise StallscopeError(f"{name.replace('_', '-')} must be longer than 0")
        elif name == "labels" and isinstance(value, Mapping):
            fields[name] = {label: as_text(text) for label, text in value.items()}
            KNOWN.learn_environment(fields[name])
        elif value is not None:
            fields[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    try:
        return msgspec.convert(fields, Options, strict=False)
    except msgspec.ValidationError as error:
        raise StallscopeError(f"bad option: {str(error).replace('$.', '')}") from None


def flags_of(options: Options, verb: str) -> list[str]:
    """The flags of `stallscope VERB` that change what the program meets."""
    words = []
    for key, limit in options.stated_limits.items():
        spelt = limit if isinstance(limit, str) else f"{limit or 0:.10g}s"
        words += ["--" + key.removesuffix("_s").replace("_", "-"), spelt]
    words += ["--calls", options.calls] * (options.calls != "auto")
    switches = {
        "--pty": options.pty,
        "--no-pty": options.pty is False,
        "--leftovers=end": options.leftovers == "end",
        "--passive": options.passive,
        "--catch-crash": options.catch_crash,
    }
    return words + [flag for flag, given in switches.items() if given and verb == "run"]
