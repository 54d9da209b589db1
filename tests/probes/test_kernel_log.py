# ruff: noqa: E501
import os
import subprocess
import threading
import time
from pathlib import Path

import pytest

from stallscope.linux import files
from stallscope.probes.machine import kernel_log
from stallscope.probes.machine.kernel_log import KernelLogReader
from stallscope.probes.machine.kernel_messages import Recogniser, whose
from stallscope.vendors.kernel_log import RULES
from support import missing

FENCE = "Fence expiration time out i915-0000:03:00.0:ze_peak[4711]:1c!"
AMD = "amdgpu 0000:0b:00.0: amdgpu: "
XE = "xe 0000:00:02.0: [drm] Tile0: GT0: "
XID = "NVRM: Xid (PCI:0000:3b:00): "

# line, kind, gpu_fault, pid, process
LINES = [
    (FENCE, "i915-fence-expiry", True, 4711, "ze_peak"),
    ("Fence expiration time out i915-0000:03:00.0:[i915]:4!", "i915-fence-expiry", True, None, None),
    ("Fence expiration time out i915-0000:03:00.0:signaled:4!", "i915-fence-expiry", True, None, None),
    ("i915 0000:00:02.0: [drm] GPU HANG: ecode 12:1:85dffffb, in my bench [77]", "i915-gpu-hang", True, 77, "my bench"),
    ("i915 0000:00:02.0: [drm] GPU HANG: ecode 9:0:00000000", "i915-gpu-hang", True, None, None),
    ("i915 0000:00:02.0: [drm] clpeak[77] context reset due to GPU hang", "i915-context-reset", True, 77, "clpeak"),
    ("i915 0000:00:02.0: [drm] Resetting rcs0 for preemption time out", "i915-reset", True, None, None),
    ("i915 0000:00:02.0: [drm] GT0: Resetting chip for stopped heartbeat on rcs0", "i915-reset", True, None, None),
    ("i915 0000:00:02.0: [drm] Resetting ccs0 for no heartbeat on ccs0", "i915-reset", True, None, None),
    ("i915 0000:00:02.0: [drm] *ERROR* Failed to reset chip", "i915-reset-failed", True, None, None),
    (XE + "Timedout job: seqno=9, lrc_seqno=9, guc_id=2, flags=0x0 in ze_peak [88]", "xe-job-timeout", True, 88, "ze_peak"),
    (XE + "Timedout job: seqno=9, lrc_seqno=9, guc_id=2, flags=0x0 in no process [-1]", "xe-job-timeout", True, None, None),
    (XE + "Engine reset: engine_class=ccs, logical_mask: 0x1, guc_id=2", "xe-reset", True, None, None),
    (XE + "Engine memory CAT error [18]: class=ccs", "xe-memory-error", True, None, None),
    (XE + "Engine memory cat error: engine_class=ccs, logical_mask: 0x1, guc_id=2", "xe-memory-error", True, None, None),
    (XE + "trying reset from guc_exec_queue_timedout_job [xe]", "xe-reset", False, None, None),
    (XE + "trying reset", "xe-reset", False, None, None),
    (XE + "reset done", "xe-reset", False, None, None),
    (XE + "reset failed (-ETIMEDOUT)", "xe-reset-failed", True, None, None),
    ("xe 0000:00:02.0: [drm] *ERROR* CRITICAL: Xe has declared device 0000:00:02.0 as wedged.", "xe-wedged", True, None, None),
    (AMD + "ring comp_1.0.0 timeout, signaled seq=5, emitted seq=7", "amdgpu-ring-timeout", True, None, None),
    (AMD + "ring gfx timeout, but soft recovered", "amdgpu-soft-recovery", False, None, None),
    (AMD + "[gfxhub0] no-retry page fault (src_id:0 ring:24 vmid:8 pasid:32769)", "amdgpu-page-fault", True, None, None),
    (AMD + "[gfxhub0] retry page fault (src_id:0 ring:0 vmid:8 pasid:32769)", "amdgpu-retry-fault", False, None, None),
    (AMD + "[gfxhub] page fault (src_id:0 ring:24 vmid:3 pasid:32771, for process mcxcl pid 5 thread mcxcl:cs0 pid 6)", "amdgpu-page-fault", True, 5, "mcxcl"),
    (AMD + "GPU fault detected: 146 0x0480440c", "amdgpu-page-fault", True, None, None),
    (AMD + "VM fault (0x0c, vmid 8, pasid 32769) at page 1, read from 'TC1'", "amdgpu-page-fault", True, None, None),
    (AMD + "GPU reset begin!", "amdgpu-reset", True, None, None),
    (AMD + "GPU reset(2) succeeded!", "amdgpu-reset", True, None, None),
    (AMD + "GPU reset(2) failed", "amdgpu-reset-failed", True, None, None),
    ("[drm] VRAM is lost due to GPU reset!", "amdgpu-reset", True, None, None),
    (AMD + "Starting comp_1.1.0 ring reset", "amdgpu-reset", True, None, None),
    ("amdgpu: qcm fence wait loop timeout expired", "amdkfd-preemption", True, None, None),
    ("kfd: the cp might be in an unrecoverable state due to an unsuccessful queues preemption", "amdkfd-preemption", True, None, None),
    ("amdgpu: Queue preemption time out", "amdkfd-preemption", True, None, None),
    ("amdgpu: cp queue preemption time out.", "amdkfd-preemption", True, None, None),
    (AMD + "XCC 2: Queue preemption failed for queue with doorbell_id: 80004008", "amdkfd-preemption", True, None, None),
    ("amdgpu: Failed to evict process queues", "amdkfd-preemption", True, None, None),
    ("amdgpu: Failed to quiesce KFD", "amdkfd-preemption", True, None, None),
    (AMD + "MES failed to respond to msg=REMOVE_QUEUE", "amdkfd-preemption", True, None, None),
    ("[drm:mes_v11_0_submit_pkt_and_poll_completion [amdgpu]] *ERROR* MES failed to response msg=3", "amdkfd-preemption", True, None, None),
    (AMD + "MES(0) failed to respond to msg=INVALIDATE_TLBS", "amdkfd-preemption", True, None, None),
    (AMD + "MES might be in unrecoverable state, issue a GPU reset", "amdkfd-preemption", True, None, None),
    (AMD + "cp queue pipe 1 queue 2 preemption failed", "amdkfd-preemption", True, None, None),
    (AMD + "Queues reset on process mcxcl tid 5 thread mcxcl:cs0 pid 6", "amdkfd-queue-reset", True, 5, "mcxcl"),
    ("i915 0000:03:00.0: [drm] *ERROR* GT0: GUC: Engine reset failed on 0:0 (rcs0) because 0x00000000", "i915-reset", True, None, None),
    ("INFO: task fio:55 blocked in I/O wait for more than 120 seconds.", "hung-task", False, 55, "fio"),
    (XID + "45, pid=9, name=python, Ch 00000008", "nvidia-xid", False, 9, "python"),
    ("amdgpu: Failed to suspend process pid 31", "amdkfd-preemption", True, 31, None),
    (XID + "31, pid=9, name=nvbandwidth, Ch 00000008, intr 00000000. MMU Fault", "nvidia-xid", True, 9, "nvbandwidth"),
    ("NVRM: Xid (PCI:0000:3b:00 GPU-I:01 GPU-CI:00): 13, pid=9, Graphics Exception", "nvidia-xid", True, 9, None),
    (XID + "79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus.", "nvidia-xid", True, None, None),
    ("NVRM: Xid (0000:3b:00): 8, Channel 00000001", "nvidia-xid", True, None, None),
    (XID + "63, pid=9, name=bench, Row Remapper: New row marked for remapping", "nvidia-xid", False, 9, "bench"),
    (XID + "137, pid=9, name=bench, TLC RX interrupt", "nvidia-xid", False, 9, "bench"),
    ("INFO: task kworker/u8:2:55 blocked for more than 120 seconds.", "hung-task", False, 55, "kworker/u8:2"),
    ("watchdog: BUG: soft lockup - CPU#3 stuck for 22s! [bench:56]", "soft-lockup", False, 56, "bench"),
    ("Out of memory: Killed process 57 (a (b)) total-vm:9kB, anon-rss:8kB", "oom-kill", False, 57, "a (b)"),
    ("Memory cgroup out of memory: Killed process 57 (bench) total-vm:9kB", "oom-kill", False, 57, "bench"),
    ("Killed process 57 (bench), UID 0, total-vm:9kB", "oom-kill", False, 57, "bench"),
    ("segv[24903]: segfault at 0 ip 0000563f1148c132 sp 00007ffe655d6b10 error 6 in segv[1132,563f1148c000+1000]", "segfault", False, 24903, "segv"),
    ("[  12.5] a b[7]: segfault at 10 ip 1 sp 2 error 4", "segfault", False, 7, "a b"),
    ("Mar  1 10:00:00 node kernel: [ 1.5] segv[7]: segfault at 10 ip 1 sp 2 error 4", "segfault", False, 7, "segv"),
    ("traps: bench[8] trap invalid opcode ip:563c sp:7ffe error:0 in bench[112d,563c+1000]", "trap", False, 8, "bench"),
    ("traps: bench[8] general protection fault ip:563c sp:7ffe error:0", "trap", False, 8, "bench"),
]  # fmt: skip


@pytest.mark.parametrize(("line", "kind", "gpu_fault", "pid", "process"), LINES)
def test_recognises(line, kind, gpu_fault, pid, process):
    message = Recogniser().feed(line, 0).message
    assert (message.kind, message.gpu_fault, message.pid, message.process) == (kind, gpu_fault, pid, process)
    assert message.explanation.endswith(".") and "{" not in message.explanation


def test_every_kind_in_the_table_is_tried():
    assert {rule.kind for rule in RULES} == {line[1] for line in LINES}


@pytest.mark.parametrize(
    "line",
    [
        "usb 1-1: reset high-speed USB device number 2 using xhci_hcd",
        "nvme nvme0: controller reset done",
        "i915 0000:00:02.0: [drm] GT0: GuC firmware i915/dg1_guc_70.bin version 70.5.1",
        AMD + " Process bench pid 5 thread bench pid 6",
        "",
    ],
)
def test_ignores(line):
    assert Recogniser().feed(line, 0) is None


def test_the_fence_expiry_names_its_limit_and_parameter():
    explanation = Recogniser().feed(FENCE, 0).message.explanation
    assert "20 s" in explanation and "i915.request_timeout_ms" in explanation


@pytest.mark.parametrize(
    ("line", "ours", "host_pids", "devices", "expected"),
    [
        (FENCE, {4711: "ze_peak"}, True, (), "proven"),
        (FENCE, {4711: "sh"}, True, (), "likely"),
        (FENCE, {5: "ze_peak"}, True, (), None),  # someone else's copy of the same program
        (FENCE, {5: "ze_peak"}, False, (), "likely"),
        (FENCE, {4711: "sh"}, False, (), None),  # the same number in another namespace
        (FENCE, {5: "ze_peak"}, False, ("0000:03:00.0",), "likely"),
        (FENCE, {5: "ze_peak"}, False, ("0000:04:00.0",), None),
        (XID + "31, pid=9, name=python3, MMU Fault", {5: "python3"}, False, (), None),
        (XID + "31, pid=9, name=python3, MMU Fault", {5: "python3"}, False, ("0000:3b:00.0",), "likely"),
        (XID + "119, pid=9, name=bench, Timeout", {9: "bench"}, True, (), "likely"),
        (AMD + "GPU reset begin!", {9: "bench"}, True, (), None),
    ],
)
def test_ties_a_message_to_the_tree(line, ours, host_pids, devices, expected):
    assert whose(Recogniser().feed(line, 0), ours, host_pids=host_pids, our_devices=devices) == expected


@pytest.fixture
def log(tmp_path, monkeypatch):
    """A supplied log with a fault in its history, and its reader."""
    monkeypatch.setattr(files, "host_pids", lambda: True)
    path = tmp_path / "kmsg"
    path.write_text(f"5,1,1000,-;{FENCE}\n")
    reader = KernelLogReader(str(path))
    with path.open("a", buffering=1) as writer:
        yield writer, reader
    reader.close()


def test_reads_only_new_records_of_the_kernel_itself(log):
    writer, reader = log
    writer.write(f"13,2,2000,-;{FENCE}\n6,3,3000,-,caller=T1;{FENCE}\n DEVICE={FENCE}\n")
    [message] = reader.read({4711: "ze_peak"}, 9.0)
    assert (message.text, message.ours, message.at_s, message.device) == (
        FENCE,
        "proven",
        9.0,
        "0000:03:00.0",
    )
    assert reader.read({}, 10.0) == []
    assert (reader.status().source, reader.status().problem) == (writer.name, None)


def test_a_fault_that_names_only_a_device_of_ours_is_possibly_ours(log, monkeypatch):
    writer, reader = log
    monkeypatch.setattr(kernel_log, "addresses_open_in", lambda _: {"0000:0b:00.0"})
    named = AMD + "Queues reset on process other tid 5 thread other pid 5"
    writer.write(f"{AMD}GPU reset begin!\n{XID}79, GPU has fallen off the bus.\n{named}\n")
    found = [(message.ours, message.possibly_ours) for message in reader.read({4711: "bench"}, 1)]
    assert found == [(None, True), (None, False), (None, False)]


def test_places_a_record_by_its_stamp(log, monkeypatch):
    writer, reader = log
    monkeypatch.setattr(kernel_log.time, "monotonic", lambda: 1000.0)
    writer.write(f"5,2,997500000,-;{FENCE}\n")
    assert reader.read({}, 30.0)[0].at_s == 27.5


def test_waits_for_the_rest_of_a_line_and_undoes_escapes(log):
    writer, reader = log
    writer.write("6,2,0,-;d\\xc3\\xa9bit-m\\xc3\\xa9moire[7]: seg")
    writer.flush()
    assert reader.read({}, 1) == []
    writer.write("fault at 0 ip 1 sp 2 error 6\r\n")
    assert reader.read({}, 2)[0].process == "débit-mémoire"


@pytest.mark.parametrize("lead", ["Process information: process", " Process", " in process", " for process"])
@pytest.mark.parametrize("apart", [False, True])
def test_takes_amdgpus_process_from_a_later_line(log, lead, apart):
    writer, reader = log
    writer.write(f"3,2,0,-;{AMD}ring comp_1.0.0 timeout, signaled seq=5, emitted seq=7\n")
    if apart:
        assert reader.read({5: "mcxcl"}, 1)[0].ours is None
    writer.write(f"6,3,0,-;{AMD}Dumping IP State\n3,4,0,-;{AMD}{lead} mcxcl pid 5 thread mcxcl:cs0 pid 6\n")
    [message] = reader.read({5: "mcxcl"}, 2)
    assert (message.kind, message.gpu_fault, message.ours) == ("amdgpu-ring-timeout", True, "proven")


def test_knows_a_thread_that_was_never_listed(log):
    writer, reader = log
    done = threading.Event()
    thread = threading.Thread(target=done.wait)
    thread.start()
    name = Path(f"/proc/{thread.native_id}/comm").read_text().strip()
    writer.write(f"5,2,0,-;Fence expiration time out i915-0000:03:00.0:{name}[{thread.native_id}]:1c!\n")
    [message] = reader.read({os.getpid(): "renamed"}, 1)
    done.set()
    assert message.ours == "proven"


def test_a_flood_is_bounded_and_cannot_hide_our_fault(log):
    writer, reader = log
    writer.write(f"3,2,0,-;{AMD}GPU reset begin!\n6,2,0,-;noise\n" * 12_000 + "x" * 1_000_000 + "\n")
    writer.write(f"5,2,0,-;{FENCE}\n")
    first = reader.read({4711: "ze_peak"}, 1)
    assert "faster than they could be read" in reader.status().problem
    second = reader.read({4711: "ze_peak"}, 2)
    assert (len(first), [message.text for message in second]) == (kernel_log.KEPT_PER_CLASS, [FENCE])
    assert reader.status().problem == "a flood: 11,950 more messages left out"


def test_an_endless_source_does_not_hold_the_reader():
    reader = KernelLogReader("/dev/zero")
    assert reader.read({}, 1) == []
    assert reader.status().problem
    reader.close()


def test_follows_a_truncated_file(log):
    writer, reader = log
    Path(writer.name).write_text("Failed to reset chip\n")
    assert [message.kind for message in reader.read({}, 1)] == ["i915-reset-failed"]


def test_a_fifo_needs_no_writer_yet(tmp_path, monkeypatch):
    os.mkfifo(fifo := tmp_path / "fifo")
    monkeypatch.setenv("STALLSCOPE_KERNEL_LOG", str(fifo))
    reader = KernelLogReader(None)
    assert reader.read({}, 1) == []
    fifo.write_text(f"5,2,0,-;{FENCE}\n")
    assert len(reader.read({}, 2)) == 1
    reader.close()


@pytest.mark.parametrize(("name", "why"), [("absent", "No such file"), ("", "Is a directory")])
def test_an_unreadable_log_is_not_a_clean_one(tmp_path, name, why):
    reader = KernelLogReader(str(tmp_path / name))
    assert reader.read({}, 1) == []
    assert reader.status().source is None and why in reader.status().problem


def test_a_masked_kmsg_is_not_a_clean_log(monkeypatch):
    monkeypatch.setattr(kernel_log, "KMSG", "/dev/null")
    monkeypatch.setattr(kernel_log, "JOURNALS", ())
    status = KernelLogReader(None).status()
    assert (status.source, status.problem) == (
        None,
        "/dev/null: not the kernel's log device; the journal: none found",
    )


def test_finds_a_real_segfault(build):
    reader = KernelLogReader(None)
    if reader.status().source is None or files.text("/proc/sys/debug/exception-trace") != "1":
        missing("the kernel's log is closed, or does not report segfaults")
    program = build("machine/null_write.c")
    found, until = [], time.monotonic() + 60
    while not found and time.monotonic() < until:  # The kernel logs at most ten in five seconds.
        with subprocess.Popen([program]) as child:
            child.wait()
        time.sleep(0.1)
        found = [message for message in reader.read({child.pid: "null_write"}, 1) if message.ours]
    reader.close()
    assert (found[0].kind, found[0].process) == ("segfault", "null_write")
    assert found[0].ours == ("proven" if files.host_pids() else "likely")
