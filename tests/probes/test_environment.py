import contextlib
import os
import re
import shutil
import subprocess
import sys

import msgspec
from msgspec.structs import replace

from stallscope.experiments.compare.differences import environment_differences
from stallscope.model.environment import Difference, Environment, Gpu, Library
from stallscope.model.plan import Plan
from stallscope.probes.machine import details, environment, observer
from stallscope.probes.machine.libraries import build_id
from stallscope.probes.machine.packages import owners
from stallscope.text.secrets.names import HIDDEN
from support import need


def test_stores_only_runtime_variables_and_those_of_the_recipe():
    given = {"OMP_NUM_THREADS": "2", "EDITOR": "vi", "SIZE": "9", "HIP_TOKEN": "abc", "OCL_X": "\udcff"}
    found = environment.basic(given, names={"SIZE"})
    assert found.variables == {"HIP_TOKEN": HIDDEN, "OCL_X": "\ufffd", "OMP_NUM_THREADS": "2", "SIZE": "9"}
    assert found.kernel.startswith(os.uname().release) and found.cpu and found.distribution
    assert (found.cpus, found.detailed) == (len(os.sched_getaffinity(0)), False)


@contextlib.contextmanager
def running(*argv, **env):
    """A program that prints a line when it is ready, and ends with its stdin."""
    with subprocess.Popen(argv, stdin=-1, stdout=-1, env={**os.environ, **env}) as process:
        process.stdout.readline()
        yield process


def test_records_the_variables_that_a_wrapper_changed():
    with running("env", "OMP_NUM_THREADS=7", "NCCL_SECRET=hunter2", "sh", "-c", "echo; read x") as child:
        seen = observer.observe(environment.basic(), [child.pid])
        assert observer.observe(seen, [child.pid, 2**22 + 1]) == seen
    [process] = seen.processes
    assert (process.process, process.variables["OMP_NUM_THREADS"]) == ("sh", "7")
    assert b"hunter2" not in msgspec.json.encode(seen)


def test_records_the_library_really_loaded_and_knows_when_it_was_replaced(build, tmp_path):
    library = tmp_path / "é dir/libigdrcl.so.23.4.1"
    library.parent.mkdir()
    shutil.copy(build("machine/null_write.c", "-shared", "-fPIC", "-Wl,--build-id=0xc0ffee11"), library)
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with running(sys.executable, "-Sc", script, library) as child:
        first = observer.observe(Environment(), [child.pid]).libraries[0]
        library.unlink()
        shutil.copy(sys.executable, library)
        second = observer.observe(Environment(), [child.pid]).libraries[0]
    assert first == Library(path=str(library), layer="Intel OpenCL", version="23.4.1", build_id="c0ffee11")
    assert second.deleted and second.build_id in ("c0ffee11", None)  # Only root may open a deleted mapping.


def test_build_ids_agree_with_readelf(tmp_path):
    program = os.path.realpath("/bin/sh")
    notes = subprocess.run([need("readelf"), "-n", program], capture_output=True, text=True).stdout
    assert build_id(program) == re.search(r"Build ID: (\w+)", notes)[1]
    for junk in (b"", b"\x7fELF\x02", b"\x7fELF\x02" + b"\xff" * 99):
        (tmp_path / "junk").write_bytes(junk)
        assert build_id(tmp_path / "junk") is None


def test_a_process_in_state_d_is_observed(build):
    with running(build("machine/vfork_wait.c")) as child:
        libraries = observer.observe(Environment(), [child.pid]).libraries
    assert any(library.path.endswith("/vfork_wait") for library in libraries)


def test_finds_condas_and_pips_packages(tmp_path):
    (tmp_path / "conda-meta").mkdir()
    (tmp_path / "conda-meta/ocl-icd-2.3.2-hd590300_1.json").write_text('{"files": ["lib/libOpenCL.so.1"]}')
    loader, extension = str(tmp_path / "lib/libOpenCL.so.1"), msgspec._core.__file__
    assert owners([loader, extension, str(tmp_path / "lib/other.so")]) == {
        loader: "ocl-icd 2.3.2 (conda)",
        extension: f"msgspec {msgspec.__version__} (pip)",
    }


def test_details_of_a_real_opencl_program():
    need("dpkg-query")
    script = "import pyopencl as c, sys; print(len(c.get_platforms()), flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=-1, stdout=-1) as child:
        platforms = int(child.stdout.readline())
        seen = observer.observe(environment.basic(), [child.pid])
    found = environment.detail(seen)
    assert (found.detailed, found.gaps, len(found.opencl)) == (True, (), platforms)
    assert "CPU" in {device.type for platform in found.opencl for device in platform.devices}
    assert {"OpenCL", "PoCL"} <= {library.layer for library in found.libraries}
    [libc] = [library for library in found.libraries if library.path.endswith("/libc.so.6")]
    assert re.fullmatch(r"libc6 2\.\S+", libc.package)


def test_collectors_may_fail_crash_or_print_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter22")
    commands = (
        ("sh", "-c", "pwd; echo $SIZE $DEPLOY_TOKEN"),
        ("no-such-smi",),
        ("sh", "-c", "kill -ABRT $$"),
        ("env",),
    )
    plan = Plan(name="x", argv=("x",), cwd=str(tmp_path), env={"SIZE": "9"}, collect=commands)
    found = environment.detail(Environment(), plan)
    good, absent, crashed, _ = found.collected
    assert (good.output, good.problem) == (f"{tmp_path}\n9 {HIDDEN}\n", None)
    assert absent.problem == "no-such-smi is not installed" and "signal 6" in crashed.problem
    assert b"hunter22" not in msgspec.json.encode(found)


def test_a_hanging_collector_or_opencl_driver_is_given_up_on(tmp_path, monkeypatch):
    monkeypatch.setattr(details, "DEADLINE_S", 0.3)
    os.mkfifo(loader := tmp_path / "libOpenCL.so.1")  # Loading it blocks.
    plan = Plan(name="x", argv=("x",), collect=(("sleep", "1000"),))
    found = environment.detail(Environment(libraries=()), plan)
    assert found.collected[0].problem == "sleep did not finish within 0.3 s"
    assert details.opencl_platforms(str(loader), {}) == (
        (),
        "the listing did not finish within 0.3 s",
    )


OLD = Environment(
    kernel="6.1",
    gpus=(Gpu(id="0000:03:00.0", pci_id="10de:2330", driver="nvidia", driver_version="550.1"),),
    variables={"OMP_NUM_THREADS": "2"},
    libraries=(
        Library(path="/a/libm.so.6", version="6", build_id="aa"),
        Library(path="/a/libnss_files.so.2", version="2"),
        Library(path="/a/libLLVM-15.so.1", layer="LLVM", version="15"),
        Library(path="/a/libpocl.so.2.10.0", layer="PoCL", version="2.10.0"),
    ),
)


def test_differences_name_what_changed_with_the_compute_stack_first():
    new = replace(
        OLD,
        gpus=(replace(OLD.gpus[0], id="0000:04:00.0", driver_version="580.2"),),
        variables={},
        libraries=(
            Library(path="/b/libm.so.6", version="6", build_id="bb"),
            Library(path="/b/libLLVM-16.so.1", layer="LLVM", version="16"),
        ),
    )
    assert environment_differences(OLD, new) == [
        Difference("PoCL", "3.1", None),
        Difference("LLVM", "15", "16"),
        Difference("GPU 0 driver", "nvidia 550.1", "nvidia 580.2"),
        Difference("library libLLVM.so", "15", "16"),
        Difference("library libpocl.so", "2.10.0", None),
        Difference("variable OMP_NUM_THREADS", "2", None),
        Difference("library libm.so", "6 (build aa)", "6 (build bb)"),
    ]


def test_what_only_one_run_gathered_is_no_difference():
    packaged = tuple(replace(library, package="p 1") for library in OLD.libraries)
    described = (replace(OLD.gpus[0], name="H100", firmware={"vbios": "96"}, settings={"link": "x16"}),)
    assert environment_differences(OLD, replace(OLD, detailed=True, libraries=packaged, gpus=described)) == []
    assert environment_differences(OLD, replace(OLD, libraries=())) == []
