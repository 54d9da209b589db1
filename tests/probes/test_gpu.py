import gzip
import json
import os
import struct
import subprocess
import sys
from types import SimpleNamespace

import pytest

from stallscope.linux import files
from stallscope.probes.gpu import driver_dumps, drm, nvml
from stallscope.probes.gpu import probe as gpu
from stallscope.probes.gpu.inventory import describe, gpus
from stallscope.probes.gpu.probe import GpuProbe
from stallscope.probes.gpu.states import NvmlReading, nvidia_devices
from support import PROGRAMS

ADDRESS = "0000:03:00.0"
OPEN = {7: {3: "/dev/dri/renderD128"}}


class Machine:
    """A /sys and /proc with one GPU, laid out as the kernel's documentation has them."""

    def __init__(self, root, driver):
        self.root, self.driver, self.now_s = root, driver, 0.0
        self.device = root / "sys/bus/pci/devices" / ADDRESS
        (self.device / "drm/card0").mkdir(parents=True)
        (self.device / "driver").symlink_to(f"../../drivers/{driver}")
        for node in ("card0", "renderD128"):
            (root / "sys/class/drm" / node).mkdir(parents=True)
            (root / "sys/class/drm" / node / "device").symlink_to(self.device)
        self.probe = GpuProbe(str(root))

    def put(self, name, content):
        path = self.root / name[1:] if name.startswith("/") else self.device / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{content}\n")

    def fdinfo(self, *lines, pid=7, client=1):
        head = f"pos:\t0\ndrm-driver:\t{self.driver}\ndrm-pdev:\t{ADDRESS}\ndrm-client-id:\t{client}\n"
        self.put(f"/proc/{pid}/fdinfo/3", head + "\n".join(lines))

    def look(self, open_files=OPEN):
        """One second after the last."""
        self.now_s += 1
        [device] = self.probe.read(open_files)
        return device


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def make(driver):
        made = Machine(tmp_path, driver)
        monkeypatch.setattr(drm, "time", SimpleNamespace(monotonic=lambda: made.now_s))
        monkeypatch.setattr(gpu, "DEADLINE_S", 60)
        return made

    return make


def test_a_tree_without_a_gpu_costs_nothing():
    script = (
        "import sys; from stallscope.probes.gpu.probe import GpuProbe\n"
        "assert GpuProbe().read({1: {0: '/dev/null', 1: '/dev/nvidiactl', 2: '/tmp/dev/kfd'}}) == []\n"
        "assert not {'subprocess', 'pynvml', 'stallscope.probes.gpu.states'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("node", ["/dev/dxg", "/dev/accel/accel0", "/dev/kfd"])
def test_a_device_that_cannot_be_observed_is_unknown(node):
    assert [device.state for device in GpuProbe().read({1: {3: node}})] == ["unknown"]


def test_i915_counts_each_client_once_and_divides_by_capacity(machine):
    i915 = machine("i915")
    shared = {7: OPEN[7], 8: OPEN[7]}
    i915.put("drm/card0/gt_act_freq_mhz", 1650)
    for used_ns, energy_uj in ((5, 1_000_000), (1_000_000_005, 31_000_000)):
        for pid in shared:
            lines = f"drm-engine-compute:\t{used_ns} ns", "drm-engine-capacity-compute:\t4"
            i915.fdinfo(*lines, "drm-resident-local0:\t2 MiB", pid=pid)
        i915.put("hwmon/hwmon2/energy1_input", energy_uj)
        device = i915.look(shared)
    assert (device.id, device.state, device.busy_share) == (ADDRESS, "busy-for-us", 0.25)
    assert (device.memory_bytes, device.clock_mhz, device.power_w) == (2 << 20, 1650, 30)


def test_one_microsecond_of_work_is_work(machine):
    i915 = machine("i915")
    for used_ns in (0, 1000):
        i915.fdinfo(f"drm-engine-copy:\t{used_ns} ns")
        i915.put("drm/card0/gt/gt0/rc6_residency_ms", used_ns)
        device = i915.look()
    assert device.state == "busy-for-us"


def test_a_counter_that_steps_back_and_returns_is_no_work(machine):
    i915 = machine("i915")
    states = []
    for second, used_ns in enumerate((900, 700, 900)):
        i915.fdinfo(f"drm-engine-render:\t{used_ns} ns")
        i915.put("drm/card0/gt/gt0/rc6_residency_ms", second * 1000)
        states.append(i915.look().state)
    assert states == ["unknown", "idle", "idle"]


@pytest.mark.parametrize(
    ("cycles", "slept_ms", "state", "share"),
    [
        (9600, (0, 1000), "busy-for-us", 0.5),
        (0, (1000, 990), "idle", 0),
        (0, (1000, 0), "busy", 0),  # a long kernel on one tile, whose time is not yet counted
        (0, (), "unknown", 0),
    ],
)
def test_xe_is_idle_only_if_it_slept(machine, cycles, slept_ms, state, share):
    xe = machine("xe")
    for step in (0, 1):
        xe.fdinfo(f"drm-cycles-ccs:\t{cycles * step}", f"drm-total-cycles-ccs:\t{10**9 + 19200 * step}")
        for tile, slept in enumerate(slept_ms):
            xe.put(f"tile{tile}/gt{tile}/gtidle/idle_residency_ms", slept * step)
        device = xe.look()
    assert (device.state, device.busy_share) == (state, share)


@pytest.mark.parametrize(("slept_ms", "state"), [(998, "idle"), (950, "unknown"), (100, "busy")])
def test_a_kernel_without_counters_is_idle_only_if_the_gpu_slept_throughout(machine, slept_ms, state):
    i915 = machine("i915")
    i915.fdinfo()
    for slept, expected in ((0, "unknown"), (slept_ms, state)):
        i915.put("drm/card0/power/rc6_residency_ms", slept)
        assert i915.look().state == expected


@pytest.mark.parametrize(
    ("lines", "ignored"),
    [
        (["drm-engine-render:\t0 ns"], True),
        (["drm-engine-render:\t0 ns", "drm-resident-system0:\t900 MiB"], False),
        (["drm-engine-render:\t5 ns"], False),
        ([], False),
    ],
)
def test_a_gpu_that_was_only_opened_is_ignored_beside_another(machine, lines, ignored):
    i915 = machine("i915")
    i915.fdinfo(*lines)
    assert i915.look().id == ADDRESS
    beside = i915.probe.read({7: OPEN[7] | {4: "/dev/dxg"}})
    assert (ADDRESS not in [device.id for device in beside]) == ignored


@pytest.mark.parametrize(("queue_on", "ignored"), [(4660, False), (17, True)])
def test_rocm_uses_only_the_gpus_that_it_has_queues_on(machine, monkeypatch, queue_on, ignored):
    monkeypatch.setattr(files, "host_pids", lambda: True)
    amd = machine("amdgpu")
    amd.put("/sys/class/kfd/kfd/topology/nodes/1/properties", "drm_render_minor 128")
    amd.put("/sys/class/kfd/kfd/topology/nodes/1/gpu_id", 4660)
    amd.put("/sys/class/kfd/kfd/proc/7/queues/0/gpuid", queue_on)
    devices = amd.probe.read({7: OPEN[7] | {4: "/dev/kfd", 5: "/dev/dxg"}})
    assert (ADDRESS not in [device.id for device in devices]) == ignored


@pytest.mark.parametrize(
    ("revision", "offset", "sums", "state"),
    [
        (3, 80, (70, 70), "idle"),
        (5, 120, (70, 70), "idle"),
        (7, 76, (70, 71), "busy"),
        (3, 80, (2**32 - 1,) * 2, "unknown"),
        (99, 80, (70, 70), "unknown"),
    ],
)
def test_a_flat_sum_of_load_shows_that_an_amd_gpu_was_idle(machine, revision, offset, sums, state):
    amd = machine("amdgpu")
    amd.put("gpu_busy_percent", 0)
    for total in sums:
        table = struct.pack("<HBB", 256, 1, revision).ljust(offset, b"\1") + struct.pack("<II", total, 9)
        (amd.device / "gpu_metrics").write_bytes(table)
        device = amd.look({7: OPEN[7] | {4: "/dev/kfd"}})
    assert device.state == state


@pytest.mark.parametrize(("suspended_ms", "state"), [(1000, "idle"), (400, "unknown")])
def test_a_gpu_that_is_powered_down_is_idle_and_is_not_woken(machine, suspended_ms, state):
    amd = machine("amdgpu")
    amd.put("power/runtime_status", "suspended")
    amd.put("gpu_busy_percent", 50)
    for total in (0, suspended_ms):
        amd.put("power/runtime_suspended_time", total)
        device = amd.look({7: OPEN[7] | {4: "/dev/kfd"}})
    assert (device.state, device.busy_share) == (state, None)


@pytest.mark.parametrize(
    ("rocm", "load", "waves", "copy_us", "state"),
    [
        (False, 0, 0, 0, "idle"),
        (False, 80, 0, 0, "busy"),
        (True, 0, 0, 0, "unknown"),
        (True, 99, 0, 0, "busy"),
        (True, 99, 60, 0, "busy-for-us"),
        (True, 0, 0, 500, "busy-for-us"),
    ],
)
def test_amdgpus_flat_counters_say_nothing_about_rocm(
    machine, monkeypatch, rocm, load, waves, copy_us, state
):
    monkeypatch.setattr(files, "host_pids", lambda: True)
    amd = machine("amdgpu")
    amd.fdinfo(
        "pasid:\t32769", "drm-memory-vram:\t8 KiB", "drm-resident-vram:\t8 KiB", "drm-engine-gfx:\t5 ns"
    )
    amd.put("gpu_busy_percent", load)
    amd.put("hwmon/hwmon1/temp1_input", 61000)
    amd.put("/sys/class/kfd/kfd/topology/nodes/1/properties", "simd_count 240\ndrm_render_minor 128")
    amd.put("/sys/class/kfd/kfd/topology/nodes/1/gpu_id", 4660)
    amd.put("/sys/class/kfd/kfd/proc/7/stats_4660/cu_occupancy", waves)
    for step in (0, 1):
        amd.put("/sys/class/kfd/kfd/proc/7/sdma_4660", copy_us * step)
        device = amd.look({7: OPEN[7] | ({4: "/dev/kfd"} if rocm else {})})
    assert (device.state, device.memory_bytes, device.temperature_c) == (state, 8192, 61)


def test_a_read_that_never_returns_is_left_behind_once(machine, monkeypatch):
    amd = machine("amdgpu")
    monkeypatch.setattr(gpu, "DEADLINE_S", 0.05)
    os.mkfifo(amd.device / "gpu_busy_percent")
    assert "does not answer" in amd.look().why
    stuck = amd.probe._drm_read
    assert amd.look().state == "unknown" and amd.probe._drm_read is stuck
    amd.put("gpu_busy_percent", 0)


def test_lists_gpus_with_driver_firmware_and_limits(machine):
    amd = machine("amdgpu")
    for name, content in {
        "class": "0x030000",
        "vendor": "0x1002",
        "device": "0x687f",
        "vbios_version": "113-D0500100",
        "fw_version/mec_fw_version": "0x000001d4",
        "fw_version/ta_ras_fw_version": "0x00000000",
        "/sys/module/amdgpu/parameters/lockup_timeout": "60000",
        "/sys/bus/pci/devices/0000:00:1f.0/class": "0x060100",
        "/usr/share/hwdata/pci.ids": "1001  X\n\t687f  No\n1002  ATI\n\t1304  A\n\t\t1 2  B\n\t687f  Vega 10",
    }.items():
        amd.put(name, content)
    [found] = gpus(str(amd.root))
    assert (found.id, found.pci_id, found.driver) == (ADDRESS, "1002:687f", "amdgpu")
    found = describe(found, str(amd.root))
    assert (found.name, found.settings) == ("AMD Vega 10", {"amdgpu.lockup_timeout": "60000"})
    assert found.firmware == {"vbios": "113-D0500100", "mec": "0x000001d4"}


def test_copies_dumps_and_leaves_them_untouched(machine, tmp_path):
    xe = machine("xe")
    xe.put("devcoredump/data", "**** Xe Device Coredump ****" + "x" * 10_000)
    xe.put("/sys/class/drm/card0/error", "No error state collected")
    dump = xe.device / "devcoredump/data"
    before = dump.stat().st_mtime_ns
    for _ in range(2):
        assert driver_dumps.copy(tmp_path, str(xe.root)) == (["card0-devcoredump.gz"], [])
    assert gzip.decompress((tmp_path / "card0-devcoredump.gz").read_bytes()) == dump.read_bytes()
    assert dump.stat().st_mtime_ns == before


def test_a_dump_that_cannot_be_read_is_a_gap_with_its_command(machine, tmp_path):
    i915 = machine("i915")
    (error := i915.root / "sys/class/drm/card0/error").mkdir()
    names, [gap] = driver_dumps.copy(tmp_path, str(i915.root))
    assert (names, gap.fix) == ([], f"sudo cat {error} > card0-error")


# The figures are an H200's, over 2.7 s of each kind of work.
@pytest.mark.parametrize(
    ("fields", "state"),
    [
        ({"sm_percent": 0, "sent_mib_s": 0.311, "received_mib_s": 0.167}, "idle"),
        ({"sm_percent": 1.69e-05}, "busy-for-us"),  # a 20 µs kernel every 0.8 s
        ({"sm_percent": 0, "sent_mib_s": 0.44, "received_mib_s": 1.4}, "busy-for-us"),  # 1 MiB every 0.8 s
        ({"sm_percent": 0, "percents": (65, 98, 99)}, "busy-for-us"),  # copies alone
        ({"percents": (0, 1, 0)}, "busy-for-us"),
        ({}, "idle"),
        ({"complete": False}, "unknown"),
        ({"percents": ()}, "unknown"),
        ({"percents": (100,), "listed": (7, 8), "working": (7, 8)}, "busy-for-us"),
        ({"percents": (100,), "listed": (7, 8), "working": (8,)}, "busy"),
        ({"percents": (100,), "listed": (90210,), "working": (90210,)}, "busy"),
        ({"percents": (100,), "listed": ()}, "busy"),
        ({"listed": (90210,)}, "idle"),
    ],
)
def test_nvidia_states(fields, state):
    usual = {"interval_s": 2.7, "percents": (0,) * 14, "complete": True, "listed": (7,)}
    [device] = nvidia_devices([NvmlReading(minor=0, id=ADDRESS, **usual | fields)], {7})
    assert device.state == state


def test_a_neighbours_gpu_that_cuda_merely_opened_is_left_out():
    ours = NvmlReading(minor=0, id="ours", percents=(0,), complete=True, listed=(7,))
    theirs = NvmlReading(minor=1, id="theirs", percents=(100,), complete=True, listed=(8,))
    assert [device.id for device in nvidia_devices([ours, theirs], {7})] == ["ours"]
    assert [device.id for device in nvidia_devices([ours, theirs], {7, 9})] == ["ours", "theirs"]


def test_a_gpu_whose_users_cannot_be_listed_may_be_working_for_us():
    idle = NvmlReading(minor=0, id="idle", percents=(0,), complete=True, listed=(7,))
    unlisted = NvmlReading(minor=1, id="unlisted", percents=(100,), complete=True, listed_all=False)
    assert [device.state for device in nvidia_devices([idle, unlisted], {7})] == ["idle", "busy"]


@pytest.fixture
def nvidia(tmp_path, monkeypatch):
    """look(**script): a reading through the real helper, of a stand-in for NVML."""
    monkeypatch.setenv("PYTHONPATH", str(PROGRAMS / "machine/fake_nvml"))
    monkeypatch.setenv("FAKE_NVML", str(tmp_path / "script"))
    probe = GpuProbe()

    def look(deadline_s=60, **script):
        monkeypatch.setattr(nvml, "DEADLINE_S", deadline_s)
        (tmp_path / "next").write_text(json.dumps(script))
        (tmp_path / "next").rename(tmp_path / "script")
        [device] = probe.read({7: {3: "/dev/nvidiactl", 4: "/dev/nvidia0"}})
        return device

    yield look
    probe.close()


def test_nvml_is_read_in_a_helper(nvidia):
    assert [nvidia().state, nvidia().state] == ["unknown", "idle"]
    device = nvidia(percent=97, listed=[7])
    assert (device.id, device.name, device.state) == ("0000:3b:00.0", "Fake GPU", "busy-for-us")
    assert (device.busy_share, device.power_w, device.clock_mhz) == (pytest.approx(0.97), 123.5, None)
    assert "pynvml" not in sys.modules


@pytest.mark.parametrize("step_us", [-3600 * 10**6, 3600 * 10**6])
def test_a_clock_step_costs_one_reading(nvidia, step_us):
    nvidia()
    assert [nvidia(step_us=step_us).state for _ in range(2)] == ["unknown", "idle"]


@pytest.mark.parametrize(
    ("script", "why"), [({"missing": 1}, "Library Not Found"), ({"crash": 1}, "signal 9")]
)
def test_a_missing_or_crashing_nvml_is_unknown_and_is_not_tried_for_ever(nvidia, script, why):
    for _ in range(nvml.MOST_FAILURES):
        device = nvidia(**script)
        assert device.state == "unknown" and why in device.why
    assert why in nvidia().why


def test_a_hanging_nvml_is_unknown_until_it_recovers(nvidia):
    nvidia()
    assert "does not answer" in nvidia(deadline_s=0.05, hang=1).why
    assert "does not answer" in nvidia(deadline_s=600, hang=1).why  # not waited for again
    while "does not answer" in (late := nvidia()).why:
        pass
    assert [late.state, nvidia().state] == ["unknown", "idle"]


def test_an_nvml_that_never_answers_is_replaced(nvidia, monkeypatch):
    monkeypatch.setattr(nvml, "GIVE_UP_S", 0)
    assert nvidia(deadline_s=0.05, hang=1).state == "unknown"
    assert nvidia(percent=50, listed=[7]).state == "busy-for-us"
