"""Reads NVIDIA GPUs in a process of its own, since a wedged driver hangs whoever touches it.

Run as a script. Each line on stdin lists device minors; the answer is one line of JSON with a list of
analysis.gpu.NvmlReading, each for the time since the one before, or a string that says what went wrong.
"""

import json
import select
import sys
import time
from collections.abc import Callable
from typing import Any

import pynvml as nvml

DRAIN_S = 5.0  # The driver keeps only its last 14 s or so of samples.
UNASKED_S = 120.0  # The stall is over; do not go on polling beside a healthy run.
SAMPLE_GAP_US = 1_500_000  # Samples come every 1/6 s to 1 s, by model.


def optional(call: Callable[..., Any], *args: object) -> Any:
    """Which queries work depends on the model, the driver and the container."""
    try:
        return call(*args)
    except nvml.NVMLError:
        return None


class NvmlGpu:
    def __init__(self, handle: object) -> None:
        self.handle = handle
        self.last_sample_us: int | None = None
        self.percents: list[int] = []
        self.complete = False
        self.working: set[int] = set()
        self.counters = self.sample_counters()
        self.read_at = time.monotonic()

    def drain(self) -> None:
        since_us = self.last_sample_us or int((time.time() - 1) * 1e6)
        found = optional(nvml.nvmlDeviceGetSamples, self.handle, nvml.NVML_GPU_UTILIZATION_SAMPLES, 0)
        samples = sorted((sample.timeStamp, sample.sampleValue.uiVal) for sample in found[1]) if found else []
        # The stamps are wall-clock times, and that clock can be stepped.
        if not samples or not samples[0][0] - SAMPLE_GAP_US <= since_us <= samples[-1][0]:
            self.complete = False
        self.percents += [percent for stamp, percent in samples if stamp > since_us]
        self.last_sample_us = samples[-1][0] if samples else None
        if any(self.percents):
            users = optional(nvml.nvmlDeviceGetProcessUtilization, self.handle, since_us) or ()
            self.working |= {u.pid for u in users if u.smUtil or u.memUtil or u.encUtil or u.decUtil}

    def sample_counters(self) -> Any:
        """Hopper and later count cycles exactly, where the samples round a short kernel down to 0%."""
        sample = optional(nvml.nvmlGpmSampleAlloc)
        if sample and optional(nvml.nvmlGpmSampleGet, self.handle, sample) is None:
            nvml.nvmlGpmSampleFree(sample)
            return None
        return sample

    def counted(self) -> dict[str, float]:
        before, self.counters = self.counters, self.sample_counters()
        if not before:
            return {}
        if not self.counters:
            nvml.nvmlGpmSampleFree(before)
            return {}
        wanted = {
            "sm_percent": nvml.NVML_GPM_METRIC_SM_UTIL,
            "sent_mib_s": nvml.NVML_GPM_METRIC_PCIE_TX_PER_SEC,
            "received_mib_s": nvml.NVML_GPM_METRIC_PCIE_RX_PER_SEC,
        }
        query = nvml.c_nvmlGpmMetricsGet_t()
        query.version, query.numMetrics = nvml.NVML_GPM_METRICS_GET_VERSION, len(wanted)
        query.sample1, query.sample2 = before, self.counters
        for metric, number in zip(query.metrics, wanted.values(), strict=False):
            metric.metricId = number
        answered = optional(nvml.nvmlGpmMetricsGet, query) is not None
        nvml.nvmlGpmSampleFree(before)
        metrics = zip(wanted, query.metrics, strict=False)
        return {name: m.value for name, m in metrics if answered and m.nvmlReturn == 0 and m.value >= 0}

    def read(self) -> dict[str, object]:
        self.drain()
        handle = self.handle
        now = time.monotonic()
        lists = (nvml.nvmlDeviceGetComputeRunningProcesses, nvml.nvmlDeviceGetGraphicsRunningProcesses)
        users = [optional(query, handle) for query in lists]
        pci = optional(nvml.nvmlDeviceGetPciInfo, handle)
        memory = optional(nvml.nvmlDeviceGetMemoryInfo, handle)
        power_mw = optional(nvml.nvmlDeviceGetPowerUsage, handle)
        rates = None if self.percents else optional(nvml.nvmlDeviceGetUtilizationRates, handle)
        reading = {
            "id": f"{pci.domain:04x}:{pci.bus:02x}:{pci.device:02x}.0" if pci else "nvidia",
            "name": optional(nvml.nvmlDeviceGetName, handle) or "",
            "interval_s": now - self.read_at,
            "percents": [rates.gpu] if rates else self.percents,
            "complete": self.complete and bool(self.percents),
            "listed": sorted({process.pid for found in users for process in found or ()}),
            "listed_all": users[0] is not None,
            "working": sorted(self.working),
            "memory_bytes": memory and memory.used,
            "clock_mhz": optional(nvml.nvmlDeviceGetClockInfo, handle, nvml.NVML_CLOCK_SM),
            "power_w": power_mw and power_mw / 1000,
            "temperature_c": optional(nvml.nvmlDeviceGetTemperature, handle, nvml.NVML_TEMPERATURE_GPU),
        }
        if now - self.read_at > 0.1:  # NVML's least interval for these counters
            reading |= self.counted()
        self.percents, self.working, self.complete, self.read_at = [], set(), True, now
        return reading


def serve() -> None:
    nvml.nvmlInit()
    handles = [optional(nvml.nvmlDeviceGetHandleByIndex, index) for index in range(nvml.nvmlDeviceGetCount())]
    by_minor = {optional(nvml.nvmlDeviceGetMinorNumber, handle): handle for handle in handles if handle}
    gpus: dict[int, NvmlGpu] = {}
    asked_at = time.monotonic()
    while time.monotonic() - asked_at < UNASKED_S:
        if not select.select([sys.stdin], [], [], DRAIN_S)[0]:
            for gpu in gpus.values():
                gpu.drain()
            continue
        if not (line := sys.stdin.readline()):
            return
        minors = [minor for minor in json.loads(line) if minor in by_minor]
        gpus = {minor: gpus.get(minor) or NvmlGpu(by_minor[minor]) for minor in minors}
        print(json.dumps([{"minor": minor, **gpu.read()} for minor, gpu in gpus.items()]), flush=True)
        asked_at = time.monotonic()


if __name__ == "__main__":
    try:
        serve()
    except nvml.NVMLError as error:
        print(json.dumps(str(error)), flush=True)
