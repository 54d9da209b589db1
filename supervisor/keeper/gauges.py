"""The cheap samples that are taken all along: CPU, memory and I/O, by process."""

from typing import NamedTuple

from ..diagnosis.interval import WORK_FLOOR
from ..linux import procfs
from ..linux.procfs import Stat
from ..model.run import Point

_SOME_READING = 256 << 10


class GaugeReading(NamedTuple):
    point: Point
    active: bool
    debugged: bool  # someone outside the tree holds a member in a debugger


class Gauges:
    def __init__(self) -> None:
        self._at_s = self._cpu_s = 0.0
        self._read = self._written = self._output = 0

    def read(
        self, members: list[Stat], at_s: float, output_bytes: int, gpu_share: float | None
    ) -> GaugeReading:
        cpu_s = sum((procfs.cpu_s(m.pid) or m.user_s + m.kernel_s) + m.reaped_s for m in members)
        ios = [procfs.io(member.pid) for member in members]
        read, written = sum(io.read_bytes for io in ios), sum(io.written_bytes for io in ios) - output_bytes
        cores = max(cpu_s - self._cpu_s, 0) / max(at_s - self._at_s, 1e-3)
        active = cores > WORK_FLOOR or written > self._written or read > self._read + _SOME_READING
        rss_bytes = sum(member.rss_bytes for member in members)
        point = Point(round(at_s, 3), round(cores, 3), rss_bytes, output_bytes - self._output, gpu_share)
        self._at_s, self._cpu_s, self._read, self._written, self._output = (
            at_s,
            cpu_s,
            read,
            written,
            output_bytes,
        )
        pids = {member.pid for member in members}
        debuggers = (procfs.debugger(procfs.status(m.pid)) for m in members if m.state == "t")
        return GaugeReading(point, active, any(debugger and debugger not in pids for debugger in debuggers))
