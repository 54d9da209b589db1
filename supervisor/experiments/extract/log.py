"""Reads what the capture library logged of one process. recorder/capture/ writes it."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from ...model.base import Frozen
from ...model.captures import CapturedDevice


class Piece(Frozen, frozen=True):
    wanted: bool  # False: it has a parent, or did not fit
    handle: int
    parent: int
    type: int
    flags: int
    size: int
    offset: int
    row_pitch: int
    format: tuple[int, int]
    region: tuple[int, int, int]


class LoggedArgument(Frozen, frozen=True):
    kind: Literal["unset", "value", "local", "memory", "sampler", "svm"]
    value: str
    size: int
    handle: int
    modes: tuple[int, ...]


class LogLine(Frozen, frozen=True):
    """Each event fills the fields that it needs. Text has one character for each byte."""

    event: str
    handle: int = 0
    number: int = 0
    device: CapturedDevice | None = None
    variables: tuple[str, ...] = ()
    form: Literal["source", "il", "binary"] = "source"
    file: str = ""
    call: str = ""
    options: str = ""
    folder: str = ""
    parts: tuple[tuple[int, str], ...] = ()
    name: str = ""
    launches: int = 0
    ordinal: int = 0  # among the launches of all kernels
    kernel: str = ""
    at_ns: int = 0
    status: int = 0
    program: int = 0
    offset: tuple[int, ...] = ()
    global_size: tuple[int, ...] = ()
    local_size: tuple[int, ...] = ()
    pieces: tuple[Piece, ...] = ()
    arguments: tuple[LoggedArgument, ...] = ()


@dataclass(frozen=True, eq=False)
class Made:
    """A program, as it was at one moment."""

    code: LogLine | None  # None: it was linked, or made in a way that we do not see
    build: LogLine | None = None
    parts: tuple[tuple["Made", str], ...] = ()  # a compilation's headers, or a link's inputs
    specialised: bool = False


@dataclass
class ProcessLog:
    folder: Path
    variables: dict[str, str] = field(default_factory=dict)
    tallies: dict[str, int] = field(default_factory=dict)  # 0: at least one
    building: dict[int, Made] = field(default_factory=dict)
    copied: dict[int, tuple[LogLine, Made]] = field(default_factory=dict)  # by ordinal
    under_way: dict[int, LogLine] = field(default_factory=dict)
    ended: dict[int, tuple[int, float]] = field(default_factory=dict)  # of those copied: status and seconds
    failed: LogLine | None = None  # the first launch that ended in an error
    stopped: bool = False

    @property
    def culprit(self) -> LogLine | None:
        """The launch that was under way when the log ends, or else the one that failed."""
        return next(iter(self.under_way.values()), self.failed)


def native(text: str) -> str:
    """As the system spells it, for a path or a variable."""
    return os.fsdecode(text.encode("latin-1"))


def readable(text: str) -> str:
    return text.encode("latin-1").decode(errors="replace")


def read_logs(folder: Path) -> list[ProcessLog]:
    return [_read(path) for path in sorted(folder.glob("*/log"))]


def _read(path: Path) -> ProcessLog:
    log, decoder, unseen = ProcessLog(path.parent), msgspec.json.Decoder(LogLine), Made(None)
    programs: dict[int, Made] = {}
    early: set[int] = set()  # ends that were logged before their beginnings
    with open(path, "rb") as lines:
        for text in lines:
            try:
                line = decoder.decode(text)
            except msgspec.DecodeError:
                continue  # The process was killed as it wrote, or the disk is full.
            made = programs.get(line.handle, unseen)
            match line.event:
                case "process":
                    pairs = (native(one).partition("=") for one in line.variables if one)
                    log.variables = {name: value for name, _, value in pairs}
                case "program":
                    programs[line.handle] = Made(line)
                case "specialised":
                    programs[line.handle] = Made(made.code, specialised=True)
                case "build":
                    parts = tuple((programs.get(handle, unseen), native(name)) for handle, name in line.parts)
                    log.building[line.number] = Made(made.code, line, parts, made.specialised)
                    programs[line.handle] = log.building[line.number] if line.handle else unseen
                case "built":
                    programs[line.handle] = log.building.pop(line.number, unseen) if line.handle else unseen
                    log.building.pop(line.number, None)
                case "kernel":
                    log.tallies[readable(line.name)] = line.launches
                case "launch":
                    log.copied[line.ordinal] = line, programs.get(line.program, unseen)
                case "dropped":
                    log.copied.pop(line.ordinal, None)
                case "begun" if line.ordinal not in early:
                    log.under_way[line.ordinal] = line
                case "ended":
                    if not (begun := log.under_way.pop(line.ordinal, None)):
                        early.add(line.ordinal)
                    if line.ordinal in log.copied:
                        log.ended[line.ordinal] = line.status, (line.at_ns - (begun or line).at_ns) / 1e9
                    log.failed = log.failed or (line if line.status else None)
                case "stopped":
                    log.stopped = True
    return log
