"""Makes the records that diagnosis/test_replay.py diagnoses again.

    python tests/recording.py NAME...       plays these scenes of records/truths.yaml
    python tests/recording.py NAME=DIR...   packs the longest stall of a results folder

For the second, run with `--stall-after 1 --hang-after 3 --end-on proven`, and a `--timeout` of about 9 s.
"""

import lzma
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import msgspec
import yaml

from stallscope.model.evidence import Look
from stallscope.record import looks

RECORDS = Path(__file__).resolve().with_name("diagnosis") / "records"
PROGRAMS = RECORDS.parents[1] / "programs/run"
HANG_AFTER_S = 3
TRUTHS = yaml.safe_load((RECORDS / "truths.yaml").read_text())

# Where a file lay says whose code it is, so each kind of place keeps a plain stand-in.
_PLACES = (
    (r"/[^\"]*?/((site|dist)-packages/)", r"/venv/lib/python3/\1"),
    (r"/[^\"]*?/(lib/(lib)?python3|bin/python)", r"/usr/\1"),
    (r"/[^\"]*?/\.(rustup|cache|cargo)/", r"/home/user/.\1/"),
    (r"/(?!usr/|lib|bin/|dev/|proc/|sys/|venv/|rustc/|home/user/)[^\"]*/", "/home/user/job/"),
)


def unpacked(name):
    return msgspec.json.decode(lzma.decompress((RECORDS / f"{name}.json.xz").read_bytes()), type=list[Look])


def _portable(value):
    """Without this machine's paths, or the numbers that only a symbol server wants."""
    if isinstance(value, dict):
        return {
            _portable(key): _portable(item) for key, item in value.items() if key not in ("build_id", "gaps")
        }
    if isinstance(value, list | tuple):
        return list(map(_portable, value))
    if isinstance(value, float):
        return round(value, 6)
    if isinstance(value, str):
        return re.sub(r"(?:^|(?<=[:<( ]))/[^<>,]*", lambda path: _stand_in(path[0]), value)
    return value


def _stand_in(path):
    return next((re.sub(old, new, path, count=1) for old, new in _PLACES if re.match(old, path)), path)


def pack(name, folder):
    series = max(looks.read(Path(folder) / looks.LOOKS), key=len)
    text = msgspec.json.encode(_portable(msgspec.to_builtins(series, str_keys=True)))
    (RECORDS / f"{name}.json.xz").write_bytes(lzma.compress(text, preset=6 | lzma.PRESET_EXTREME))


def play(name):
    program, scene = TRUTHS[name]["run"].split()
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, PROGRAMS / "scenes.py"] if program == "python" else [f"./{program}"]
        if program != "python":
            build = ["cc", "-O2", "-w", "-pthread", PROGRAMS / f"{program}.c", "-o", program]
            subprocess.run(build, cwd=folder, check=True)
        flags = f"--stall-after 0.3 --hang-after {HANG_AFTER_S} --end-on proven --timeout 7 --details never"
        flags += " --pty"
        stallscope = os.path.join(sysconfig.get_path("scripts"), "stallscope")
        words = [stallscope, "run", *flags.split(), "--out", "out", "--", *command, scene]
        quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        with subprocess.Popen(
            words, cwd=folder, stdin=subprocess.PIPE, start_new_session=True, **quiet
        ) as run:
            run.wait()
        pack(name, Path(folder, "out"))


if __name__ == "__main__":
    for word in sys.argv[1:]:
        pack(*word.split("=")) if "=" in word else play(word)
