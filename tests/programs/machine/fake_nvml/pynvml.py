"""Stands in for nvidia-ml-py. The JSON file named by FAKE_NVML says what the driver does, and may change."""

import json
import os
import signal
import time
from pathlib import Path
from types import SimpleNamespace as Fields

NVML_GPU_UTILIZATION_SAMPLES = NVML_CLOCK_SM = NVML_TEMPERATURE_GPU = 1


class NVMLError(Exception):
    pass


def script():
    found = json.loads(Path(os.environ["FAKE_NVML"]).read_text())
    while found.get("hang"):
        time.sleep(0.02)
        found = json.loads(Path(os.environ["FAKE_NVML"]).read_text())
    if found.get("crash"):
        os.kill(os.getpid(), signal.SIGKILL)
    return found


def nvmlInit():
    if script().get("missing"):
        raise NVMLError("NVML Shared Library Not Found")


def nvmlDeviceGetCount():
    return 1


def nvmlDeviceGetHandleByIndex(index):
    return "handle"


def nvmlDeviceGetMinorNumber(handle):
    return 0


def nvmlDeviceGetSamples(handle, kind, since):
    now, found = int(time.time() * 1e6), script()
    percent = Fields(uiVal=found.get("percent", 0))
    stamps = range(now, now - found.get("buffer_us", 60_000_000), -200_000)
    return 1, [Fields(timeStamp=stamp + found.get("step_us", 0), sampleValue=percent) for stamp in stamps]


def nvmlDeviceGetComputeRunningProcesses(handle):
    return [Fields(pid=pid) for pid in script().get("listed", [])]


def nvmlDeviceGetName(handle):
    return "Fake GPU"


def nvmlDeviceGetPciInfo(handle):
    return Fields(domain=0, bus=0x3B, device=0)


def nvmlDeviceGetPowerUsage(handle):
    return 123_500


def __getattr__(name):
    def unsupported(*args):
        raise NVMLError("Not Supported")

    return unsupported
