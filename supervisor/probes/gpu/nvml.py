"""Asks nvml_server.py about NVIDIA GPUs, and carries on without it if it is missing, dead or hung."""

import sys
import time
from collections.abc import Collection
from pathlib import Path

import msgspec

from ...linux.helper import Helper
from ...model.machine import Device
from .states import NvmlReading, nvidia_devices

DEADLINE_S = 2.0
GIVE_UP_S = 60.0
MOST_FAILURES = 3  # Each may leave a process stuck in the driver.


class Nvml:
    def __init__(self) -> None:
        self._server: Helper | None = None
        self._asked_at: float | None = None  # of a question that is still open
        self._failures = 0
        self._problem = ""

    def read(self, minors: Collection[int], ours: Collection[int]) -> list[Device]:
        late = self._asked_at is not None
        readings = self._ask(minors)
        devices = nvidia_devices(readings, ours)
        if late:  # An old answer can show work, but cannot show that there has been none since.
            stale = {"state": "unknown", "why": "NVML answered late."}
            devices = [msgspec.structs.replace(d, **stale) if d.state == "idle" else d for d in devices]
        unseen = sorted(set(minors) - {reading.minor for reading in readings})
        why = self._problem or "NVML does not list it."
        return devices + [Device(id=f"nvidia{minor}", source="nvml", why=why) for minor in unseen]

    def close(self) -> None:
        if self._server:
            self._server.close()
        self._server = self._asked_at = None

    def _ask(self, minors: Collection[int]) -> list[NvmlReading]:
        if self._failures >= MOST_FAILURES:
            return []
        if self._server and self._asked_at is None and self._server.ended:
            self.close()  # It leaves between stalls.
        try:
            script = Path(__file__).with_name("nvml_server.py")
            self._server = self._server or Helper([sys.executable, "-P", str(script)])
        except OSError as error:
            return self._fail(f"NVML's reader could not start: {error}.")
        wait_s = 0.0
        if self._asked_at is None:
            self._server.send(str(sorted(minors)))
            self._asked_at, wait_s = time.monotonic(), DEADLINE_S
        if (line := self._server.receive(wait_s)) is None:
            if self._server.silent:
                return self._fail(f"NVML's reader died: {self._server.finish(DEADLINE_S).problem}.")
            self._problem = "NVML does not answer; the driver may be wedged."
            return self._fail(self._problem) if time.monotonic() - self._asked_at > GIVE_UP_S else []
        self._asked_at = None
        try:
            answer: list[NvmlReading] | str = msgspec.json.decode(line, type=list[NvmlReading] | str)
        except msgspec.DecodeError as error:
            answer = str(error)
        if isinstance(answer, str):
            return self._fail(f"NVML cannot be used: {answer}.")
        self._failures, self._problem = 0, ""
        return answer

    def _fail(self, problem: str) -> list[NvmlReading]:
        self._failures += 1
        self._problem = problem
        self.close()
        return []
