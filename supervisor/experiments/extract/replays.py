"""Runs captures as trials: as the C program where that can be built, and otherwise through pyopencl."""

import hashlib
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from ...model.captures import (
    CAPTURE_FILE,
    Capture,
    CapturedDevice,
    CapturedLaunch,
    CapturedProgram,
    CodeUnit,
    DeviceMemory,
    KernelArgument,
)
from ...model.limits import Limits
from ...model.plan import PhaseRule, Plan
from ...record.faults.signature import is_hang
from ...runner.trials.lab import Trials
from ...runner.trials.request import Attempt, NoMoreTrials, Request
from .assemble import Captured
from .c_program import c_source
from .suspect import Fault, fault_of, kind_of

Language = Literal["c", "pyopencl"]
_PYOPENCL = (sys.executable, "-P", "-m", "stallscope.kernels", "replay")
_SETTING_UP_S = 60.0
_COMPILING_TRIES = 4
_PROBE = b"kernel void probe(global int *out) { *out = 1; }\n"
_ERROR = re.compile(r"error: (.+) returned (-?\d+)")
_WAITS = ("clFinish", "the kernel")


@dataclass(frozen=True)
class Fate:
    """How a replay went."""

    attempt: Attempt
    folder: Path
    lines: list[str]
    fault: Fault | None  # None: it finished, or went wrong elsewhere than in the launch or build in question
    seconds: float | None  # that that took, if it finished

    @property
    def trouble(self) -> str:
        """Why it says nothing."""
        errors = (line.removeprefix("error: ") for line in reversed(self.lines) if line.startswith("error: "))
        return next(errors, self.attempt.signature.text if self.attempt.signature else "no result")

    def shows(self, fault: Fault) -> bool:
        mine = self.fault
        if not mine or mine.kind != fault.kind or (mine.kind == "crash" and mine.code != fault.code):
            return False
        # A driver may compile at the first launch, and a slow compiler is not an endless kernel.
        return mine.kind != "hang" or not mine.compiling or fault.compiling


def write_program(folder: Path, capture: Capture) -> None:
    (folder / "reproducer.c").write_text(c_source(capture))
    (folder / CAPTURE_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(capture)) + b"\n")


class Replayer:
    def __init__(self, trials: Trials, scratch: Path, first: Captured) -> None:
        self._trials, self._scratch, self._variables = trials, scratch, first.variables
        self._device = first.capture.device
        self.language: Language | None = None
        self.without_c = ""  # why not

    def open(self) -> bool:
        """Finds a way to the device, by a trivial kernel. That is also the control after every kill."""
        pool = self._scratch / "probe"
        pool.mkdir(exist_ok=True)
        (pool / "kernel.cl").write_bytes(_PROBE)
        out = KernelArgument(kind="memory", memory="out")
        launch = CapturedLaunch(
            kernel="probe", number=1, program=0, global_size=(1,), arguments=(out,), inputs={"out": None}
        )
        capture = Capture(
            device=self._device,
            programs=(CapturedProgram((CodeUnit("source", "kernel.cl"),)),),
            memories=(DeviceMemory(name="out", size=4),),
            launches=(launch,),
        )
        for language in ("c", "pyopencl"):
            self.language = language
            try:
                fate = self._probe(Captured(capture, pool))
            except _NoProgram as error:
                self.without_c = str(error)
                continue
            if fate.seconds is not None:
                return True
            self.without_c = self.without_c or f"the C program could not use the device: {fate.trouble}"
        self.language = None
        return False

    def _probe(self, probe: Captured) -> Fate:
        while True:
            saved = self._trials.engine.count
            fate = self._once(probe, "a trivial kernel", _SETTING_UP_S, None, (), control=True)
            if not is_hang(fate.attempt.signature):
                return fate
            if fate.attempt.number > saved:  # A saved one may be from before a reboot.
                self._trials.stopped = "wedged"
                self._trials.problem = "The search has stopped: even a trivial kernel hangs."
                raise NoMoreTrials("wedged")

    def run(
        self,
        captured: Captured,
        setting: str,
        patience_s: float,
        fault: Fault | None,
        device: str | None = None,
        wrapper: tuple[str, ...] = (),
    ) -> Fate:
        """`patience_s` counts from the launch. It grows while the driver is found still compiling."""
        for _ in range(_COMPILING_TRIES):
            fate = self._once(captured, setting, patience_s, device, wrapper)
            compiling = fate.fault and fate.fault.kind == "hang" and fate.fault.compiling
            if not (compiling and captured.capture.launches) or wrapper or (fault and fault.compiling):
                break
            patience_s *= 4
        shown = fault is not None and fate.shows(fault)
        fate.attempt.judgement = "reproduced" if shown else "different" if fate.seconds is None else "passed"
        return fate

    def other_devices(self) -> list[CapturedDevice]:
        """One of each kind. A twin would tell little, and may be somebody else's."""
        plan = self._plan((*_PYOPENCL, "--list"), self._scratch, ())
        request = Request(
            plan=plan, purpose="replay", setting="list devices", limit_s=_SETTING_UP_S, may_control=False
        )
        attempt = self._trials.run(request)
        attempt.judge(None)
        lines = [line for line in self._trials.output(attempt) if line.startswith('{"name"')]
        found = (msgspec.json.decode(line, type=CapturedDevice) for line in reversed(lines))
        kinds = {(one.name, one.platform, one.driver): one for one in found}
        kinds.pop((self._device.name, self._device.platform, self._device.driver), None)
        return list(reversed(kinds.values()))

    def _once(
        self,
        captured: Captured,
        setting: str,
        patience_s: float,
        device: str | None,
        wrapper: tuple[str, ...],
        control: bool = False,
    ) -> Fate:
        capture = captured.capture
        # Only pyopencl sees the PoCL that comes with it.
        in_c = self.language == "c" and (device is None or bool(wrapper))
        digest = hashlib.sha256(msgspec.json.encode([capture, str(captured.pool), setting, in_c])).hexdigest()
        folder = self._scratch / f"replay-{digest[:16]}"
        (folder / "data").mkdir(parents=True, exist_ok=True)
        for name in capture.files():
            if not (folder / name).is_symlink():
                (folder / name).symlink_to(captured.pool / name)
        write_program(folder, capture)
        program = (self._compiled(folder),) if in_c else (*_PYOPENCL, ".")
        stage = "launch" if capture.launches else "build"
        phases = _phases(stage, patience_s, control)
        plan = self._plan((*wrapper, *program, device or self._device.label), folder, phases)
        attempt = self._trials.run(Request(plan=plan, purpose="replay", setting=setting, may_control=control))
        attempt.judge(None)
        (self._trials.place.folder / attempt.folder).chmod(0o700)  # Its output may quote the source.
        return _fate(attempt, folder, self._trials.output(attempt), stage)

    def _plan(self, argv: tuple[str, ...], folder: Path, phases: tuple[PhaseRule, ...]) -> Plan:
        own = self._trials.target.plan()
        # Only proof ends it early: a replay that looks stuck on a GPU may be a long kernel.
        limits = Limits(
            hang_after_s=1,
            end_on="proven",
            grace_s=own.limits.grace_s,
            max_rss_bytes=own.limits.max_rss_bytes,
        )
        changed = {name: value for name, value in self._variables.items() if os.environ.get(name) != value}
        # Relative folders in these mean the application's own.
        for name in changed.keys() & {"LD_LIBRARY_PATH"}:
            changed[name] = ":".join(
                os.path.abspath(os.path.join(own.cwd or "", one)) for one in changed[name].split(":")
            )
        env = own.env | changed
        return Plan(
            name="replay", argv=argv, cwd=str(folder), env=env, limits=limits, phases=phases, calls="off"
        )

    def _compiled(self, folder: Path) -> str:
        program = folder / "reproducer"
        if not program.exists():
            command = [*shlex.split(os.environ.get("CC") or "cc"), "reproducer.c", "-lOpenCL", "-o", "new"]
            try:
                subprocess.run(
                    command,
                    cwd=folder,
                    check=True,
                    capture_output=True,
                    stdin=subprocess.DEVNULL,
                    timeout=300,
                )
            except subprocess.CalledProcessError as error:
                raise _NoProgram(
                    "OpenCL's headers or library are missing, or the C compiler failed"
                ) from error
            except (OSError, subprocess.TimeoutExpired) as error:
                raise _NoProgram("there is no C compiler") from error
            (folder / "new").rename(program)
        return str(program)

    def can_build(self, captured: Captured) -> bool:
        """Falls back on pyopencl if this capture needs more of OpenCL than the system's library has."""
        if self.language == "c":
            folder = self._scratch / f"build-{captured.pool.parent.name}"
            folder.mkdir(exist_ok=True)
            write_program(folder, captured.capture)
            try:
                self._compiled(folder)
            except _NoProgram as error:
                self.language, self.without_c = "pyopencl", str(error)
        return self.language is not None


def _phases(stage: str, patience_s: float, control: bool) -> tuple[PhaseRule, ...]:
    """The one in question is watched closely, and has the time limit. A busy device may delay a control."""
    starts = {
        "open": "^Looking for devices",
        "build": "^Building ",
        "data": "^Preparing the arg|^Filling |^First launching |^Finished in ",
        "launch": "^Launching ",
    }
    return tuple(
        PhaseRule(name, start, stall_after_s=0.25, hang_after_s=0.5, timeout_s=patience_s)
        if name == stage and not control
        else PhaseRule(name, start, timeout_s=_SETTING_UP_S if control or name == "open" else None)
        for name, start in starts.items()
    )


class _NoProgram(Exception):
    pass


def _fate(attempt: Attempt, folder: Path, lines: list[str], stage: str) -> Fate:
    run = attempt.run
    times = [found[1] for line in lines if (found := re.search(r"Finished in (\d+\.\d+) s$", line))]
    if run.outcome == "passed":
        return Fate(attempt, folder, lines, None, float(times[-1]) if times else None)
    error = next(filter(None, map(_ERROR.fullmatch, reversed(lines))), None)
    there = bool(run.phases) and run.phases[-1].name == stage
    if not there or (kind_of(run) == "error" and not (error and error[1] in _WAITS)):
        return Fate(attempt, folder, lines, None, None)
    return Fate(
        attempt, folder, lines, fault_of(run, run.phases[-1].start_s, int(error[2]) if error else 0), None
    )
