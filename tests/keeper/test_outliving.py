"""The supervisor outlives what it supervises, and the failure of any probe."""

import subprocess

import pytest

import stallscope
from stallscope.probes.stacks import libdw
from support import STALLSCOPE


@pytest.mark.parametrize(("out", "status"), [("--out d", 125), ("", 0)])
def test_a_file_size_limit_costs_neither_output_nor_the_verdict(tmp_path, out, status):
    script = f"ulimit -f 20; TMPDIR=. exec {STALLSCOPE} run {out} -- seq 100000"
    done = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (status, [str(n + 1) for n in range(100000)])
    assert "File too large" in done.stderr and "Passed in" in done.stderr and "Traceback" not in done.stderr
    [folder] = tmp_path.glob("d" if out else "stallscope-results/seq-*")
    assert stallscope.load(folder).command == ("seq", "100000")
    assert not list(tmp_path.glob("stallscope-????????"))


def test_the_systems_libdw_stands_in_for_one_that_lacks_a_symbol(monkeypatch):
    monkeypatch.setattr(libdw, "_pystacks", lambda: ["libm.so.6"])
    assert libdw.library.__wrapped__()._name == "libdw.so.1"
    assert libdw._demangler.__wrapped__()
    monkeypatch.setitem(libdw._SIGNATURES, "dwfl_withdrawn", (None,))
    with pytest.raises(OSError, match="dwfl_withdrawn"):
        libdw.library.__wrapped__()


@pytest.mark.parametrize(
    ("damage", "gaps"),
    [
        ("libdw._SIGNATURES['dwfl_withdrawn'] = (None,)", ["native stacks"]),
        (
            "gpu.GpuProbe.read = native_stacks.NativeStacks.read = kernel_log.KernelLogReader.read = None",
            ["native stacks", "GPUs", "kernel log"],
        ),
    ],
)
def test_a_probe_that_fails_is_a_gap_and_the_hang_is_still_found(watch, build, tmp_path, damage, gaps):
    (tmp_path / "sitecustomize.py").write_text(
        "from stallscope.probes.gpu import probe as gpu\n"
        "from stallscope.probes.machine import kernel_log\n"
        f"from stallscope.probes.stacks import libdw, native_stacks\n{damage}\n"
    )
    run = watch([build("run/stuck.c"), "lock_order"], env={"PYTHONPATH": str(tmp_path)})
    assert run.verdict == ("hung", "deadlock")
    missing = str([gap["what"] for gap in run.result["gaps"] + run.result["stalls"][-1]["gaps"]])
    assert all(gap in missing for gap in gaps), missing
