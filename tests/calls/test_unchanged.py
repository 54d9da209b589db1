"""With the recorder in it, a program prints and returns what it does without."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import STALLSCOPE, missing, unshare

MODES = ("auto", "on")


def unchanged(recording, command, around=None, modes=MODES, **more):
    bare = recording.run("off", command, around, **more)
    for mode in modes:
        assert recording.run(mode, command, around, **more) == bare, mode
    return bare


@pytest.mark.parametrize(
    ("scene", "launches"), [("references", 2), ("errors", 0), ("threads 300", 2400), ("steps 9000", 9000)]
)
def test_an_opencl_program(recording, scenes, scene, launches):
    assert unchanged(recording, [scenes, *scene.split()])[0] == 0
    assert [(ring.launches, ring.completed) for ring in recording.rings()] == [(launches, launches)] * 2


def test_a_loader_that_is_opened_and_closed(recording, build):
    assert unchanged(recording, [build("calls/dlopened.c")])[:2] == (0, "0\n0\n")
    assert [ring.completed for ring in recording.rings()] == [2, 2]


@pytest.mark.parametrize("flags", [(), ("-static", "-DSTATIC"), ("-fsanitize=address",), ("-m32",)], ids=str)
def test_a_child_that_makes_no_calls(recording, build, build_x86, flags):
    program = build_x86(32, "calls/bystander.c") if "-m32" in flags else build("calls/bystander.c", *flags)
    assert unchanged(recording, ["sh", "-c", f"{program}; exit $?"])[0] == 7
    assert not recording.rings()


def test_a_sanitized_program_whose_script_sets_its_own_options(recording, build):
    program = build("calls/bystander.c", "-fsanitize=address")
    assert unchanged(recording, ["env", "ASAN_OPTIONS=detect_leaks=1", program])[0] == 7


def test_a_sanitized_opencl_program(recording, build):
    program = build("calls/scenes.c", "-fsanitize=address", "-lOpenCL")
    assert unchanged(recording, [program, "steps", "3"], {"ASAN_OPTIONS": "detect_leaks=0"})[1] == "3 steps\n"
    assert [ring.completed for ring in recording.rings()] == [3, 3]


def test_a_setuid_child(recording, build):
    if os.getuid():
        missing("only root can give a program away")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        program = shutil.copy(build("calls/bystander.c"), folder)
        os.chown(program, 65534, 65534)
        os.chmod(program, 0o4755)
        assert unchanged(recording, ["sh", "-c", f"{program}; exit $?"])[0] == 7


@pytest.mark.parametrize("ours_first", [False, True])
def test_the_users_own_preload_and_its_rtld_next(recording, build, scenes, ours_first):
    wrapper = build("calls/bystander.c", "-DWRAPPER", "-shared", "-fPIC")
    preload = f'"$LD_PRELOAD {wrapper}"' if ours_first else f'"{wrapper} $LD_PRELOAD"'
    script = f"export LD_PRELOAD={preload}; {build('calls/bystander.c')} | head -1; {scenes} silent 0"
    output = unchanged(recording, ["sh", "-c", script])[1]
    assert "wrapped 1" in output and "the user's preload saw clFinish" in output
    assert [ring.completed for ring in recording.rings()] == [1, 1]


def test_the_users_own_layer_sees_none_of_our_events(recording, build, scenes):
    around = {"OPENCL_LAYERS": build("calls/bystander.c", "-DLAYER", "-shared", "-fPIC")}
    output = unchanged(recording, [scenes, "steps", "2"], around)[1]
    assert output == "the user's layer saw a launch without an event\n" * 2 + "2 steps\n"
    assert [ring.completed for ring in recording.rings()] == [2, 2]


def test_cuda_and_level_zero_from_many_threads(recording, build_for_gpu):
    assert (
        "too large: 1\n0 events are left" in unchanged(recording, [build_for_gpu(), "busy"], modes=["on"])[1]
    )
    (ring,) = recording.rings()
    counts = {use.name: use.launches for use in ring.kernels}
    assert counts == {"even": 9000, "odd": 9000, "warm_up": 10, "fine": 5000, "large": 1}
    assert (ring.launches, ring.failures, ring.damaged) == (23010, 1, False)


def test_a_capture_is_not_spoiled_by_a_look(recording, build_for_gpu):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([build_for_gpu(), "capture"], env=recording.environment("on"), **pipes) as child:
        assert child.stdout.readline() == "ready\n"
        assert not recording.file.ask(recording.file.taken(), 0.3)
        assert child.communicate("")[0] == "capture gave 0\n"
    assert [use.name for use in recording.rings()[0].kernels] == ["before"]


def test_our_thread_does_not_keep_a_process_alive(recording, build_for_gpu):
    assert recording.run("on", [build_for_gpu(), "last-thread"], timeout=60) == (0, "", "")
    assert recording.rings()[0].launches == 1


def test_a_signal_handler_may_exit_in_the_middle_of_a_call(recording, build_for_gpu):
    statuses = {recording.run("on", [build_for_gpu(), "exit-in-handler"], timeout=60)[0] for _ in range(20)}
    assert statuses == {signal.SIGALRM}


def test_a_forked_child_has_a_ring_of_its_own(recording, build_for_gpu):
    unchanged(recording, [build_for_gpu(), "fork"], modes=["on"])
    kernels = [[(use.name, use.launches) for use in ring.kernels] for ring in recording.rings()]
    assert kernels == [[("parent", 3)], [("child", 2)]]


def test_an_address_that_is_now_somebody_elses_file_is_not_written(recording, scenes, tmp_path):
    (victim := tmp_path / "victim").write_bytes(bytes(1 << 17))
    with victim.open("r+b") as file:
        name = recording.file.address.partition(":")[0]
        recording.file.address = f"{name}:/proc/{os.getpid()}/fd/{file.fileno()}"
        assert recording.run("auto", [scenes, "steps", "3"]) == (0, "3 steps\n", "")
    assert victim.read_bytes() == bytes(1 << 17)


def test_a_full_dev_shm_costs_nothing(scenes, tmp_path):
    fill = "mount -t tmpfs -o size=4k none /dev/shm && head -c 4096 /dev/zero >/dev/shm/full"
    script = f"{fill} && {STALLSCOPE} run --calls on --out {tmp_path}/out -- {scenes} steps 3"
    done = subprocess.run([*unshare("--mount", "--map-root-user"), "sh", "-c", script], capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"3 steps\n"), done.stderr
    assert '"completed":3' in Path(tmp_path, "out/result.json").read_text().replace(" ", "")
