"""The C library under the sanitizers and the static analyzer, and as built for the other architecture."""

import runpy
import subprocess
import threading
from pathlib import Path

import pytest

from support import need

BUILD = runpy.run_path(str(Path(__file__).parents[2] / "recorder/build.py"))
STRICT = ("-Werror", "-Wshadow", "-Wno-attributes")
pytestmark = pytest.mark.long


@pytest.mark.parametrize("sanitizers", ["address,undefined", "thread"])
def test_it_is_clean_under_the_sanitizers(recording, build, build_for_gpu, tmp_path, sanitizers):
    checked = (f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all", "-g")
    files = BUILD["sources"](BUILD["PRELOAD"])
    # The sanitizers call dlsym before they are ready to check it.
    early = [file for file in files if file.endswith("preload.c")]
    compiler = (need("gcc"), *BUILD["FLAGS"], *STRICT)
    subprocess.run([*compiler, "-c", *early, "-o", tmp_path / "early.o"], check=True)
    rest = [file for file in files if file not in early]
    subprocess.run(
        [*compiler, *checked, "-O1", *rest, tmp_path / "early.o", "-o", tmp_path / "ours.so"], check=True
    )
    around = recording.environment("auto") | {
        "ASAN_OPTIONS": "detect_leaks=0",
        "LD_PRELOAD": str(tmp_path / "ours.so"),
    }
    around["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
    commands = [[build_for_gpu(*checked), "busy"]]
    if sanitizers != "thread":  # PoCL's own threads are beyond it.
        scenes = build("calls/scenes.c", *checked, "-lOpenCL")
        commands += [
            [scenes, *scene.split()] for scene in ("threads 700", "errors", "references", "time-all 9")
        ]
    done = threading.Event()

    def pester():
        while not done.wait(0.002):
            recording.file.ask(filter(recording.file.can_answer, recording.file.taken()), 0.01)

    (asker := threading.Thread(target=pester)).start()
    try:
        for command in commands:
            # ThreadSanitizer cannot place its shadow in every address space that a new kernel draws.
            ran = subprocess.run(
                [need("setarch"), "-R", *command], env=around, capture_output=True, text=True
            )
            assert ran.returncode == 0, ran.stderr
    finally:
        done.set()
        asker.join()
    assert [ring.damaged for ring in recording.rings()] == [False] * len(commands)


def test_the_static_analyzer_finds_nothing(tmp_path):
    flags = (*BUILD["FLAGS"], *STRICT, "-O0", "-fanalyzer", "-c")
    files = (*BUILD["sources"](BUILD["PRELOAD"]), str(BUILD["SOURCES"] / "opencl_layer.c"))
    subprocess.run([need("gcc"), *flags, *files], cwd=tmp_path, check=True)


def test_it_builds_for_the_other_architecture(tmp_path):
    BUILD["build"](tmp_path, "aarch64", ["-Werror"])
    header = (tmp_path / "aarch64" / BUILD["PRELOAD"]).read_bytes()[:20]
    assert header[18] == 183  # EM_AARCH64
