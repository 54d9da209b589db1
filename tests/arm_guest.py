"""Boots Debian's aarch64 kernel under qemu, with Debian's Python and this stallscope in its RAM disk."""

import fcntl
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from support import PROGRAMS, missing, need

PROJECT = PROGRAMS.parents[1]
_DEBIAN = ("python3", "busybox-static", "libstdc++6", "libc6-dev", "libgcc-12-dev")
# What `run` imports.
_WHEELS = "click Jinja2 MarkupSafe msgspec pexpect ptyprocess psutil pystack PyYAML regex system-calls"
_UNNEEDED = (
    "usr/share",
    "usr/include",
    "usr/lib/gcc",
    "usr/lib/aarch64-linux-gnu/gconv",
    "boot",
    "lib/modules",
)
_INIT = """#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /tmp /applets
/bin/busybox --install -s /applets
export PATH=/usr/bin:/applets HOME=/tmp PYTHONPATH=/wheels:/project
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir /dev/pts
mount -t devpts devpts /dev/pts
cd /tmp
python3 /programs/script.py
poweroff -f
"""


def _run(*command, **more):
    return subprocess.run(command, check=True, stdin=subprocess.DEVNULL, **more)


def _compile_python(folder):
    """The guest would take minutes. Debian's Python here has the same bytecode."""
    _run("/usr/bin/python3", "-m", "compileall", "-qq", "--invalidation-mode", "unchecked-hash", folder)


def _archive(root, left_out=()):
    pruned = "".join(f"-path ./{path} -prune -o " for path in left_out)
    pack = f"find . {pruned} ! -name '*.a' -print | {need('cpio')} --quiet -o -H newc -R 0:0"
    return _run("sh", "-c", pack, cwd=root, stdout=subprocess.PIPE).stdout


def arm_system(cache):
    """The folder of the unpacked packages. They are downloaded once, and never installed."""
    with open(cache / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (root := cache / "root").exists():
            shutil.rmtree(partial := cache / "partial", ignore_errors=True)
            _unpack(partial)
            (partial / "root").rename(root)
            shutil.rmtree(partial)
    return root


def _unpack(folder):
    for name in ("lists/partial", "archives/partial", "root"):
        (folder / name).mkdir(parents=True)
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "APT::Sandbox::User": "root",
        "Debug::NoLocking": "1",
        "Dir::Cache": folder,
        "Dir::State::Lists": folder / "lists",
        "Dir::State::status": "/dev/null",
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    apt = (need("apt-get"), "-qq", *options)
    subprocess.run([*apt, "update"])  # A source that is not Debian's may have nothing for Arm.
    depends = subprocess.run(
        ["apt-cache", *options, "depends", "linux-image-cloud-arm64"], capture_output=True, text=True
    )
    if not (kernels := [word for word in depends.stdout.split()[1:] if word.startswith("linux-image-")]):
        missing("apt does not know linux-image-cloud-arm64; this needs Debian")
    _run(*apt, "install", "--download-only", "--no-install-recommends", "-y", *_DEBIAN)
    _run(*apt, "download", kernels[0], cwd=folder / "archives")
    for archive in (folder / "archives").glob("*.deb"):
        _run("dpkg-deb", "-x", archive, folder / "root")
    wanted = [f"{name}=={version(name)}" for name in _WHEELS.split()]
    platforms = [f"--platform=manylinux{glibc}_aarch64" for glibc in ("2014", "_2_28")]
    pip = (sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile", "--only-binary=:all:")
    _run(*pip, *platforms, "--python-version=3.11", "--target", folder / "root/wheels", *wanted)
    for part in ("wheels", "usr/lib/python3.11"):
        _compile_python(folder / "root" / part)


def run_on_arm(system, script, sources, folder):
    """Runs a Python script as the guest's root, and returns what it printed. The guest has no network.

    The C `sources` are in /programs, built to sign their return addresses.
    """
    root = folder / "root"
    (root / "programs").mkdir(parents=True)
    need("aarch64-linux-gnu-ld")
    clang = (need("clang-15"), "--target=aarch64-linux-gnu", f"--sysroot={system}", "-O2", "-pthread", "-w")
    for source in sources:
        program = root / "programs" / Path(source).stem
        _run(*clang, "-mbranch-protection=standard", PROGRAMS / source, "-o", program)
    package, ignore = root / "project/stallscope", shutil.ignore_patterns("__pycache__", "*.so")
    shutil.copytree(PROJECT / "supervisor", package, ignore=ignore)
    for name in ("recipes", "templates"):
        shutil.copytree(PROJECT / name, package / name, ignore=ignore)
    _compile_python(package)
    shutil.copy(script, root / "programs/script.py")
    (root / "init").write_text(_INIT)
    (root / "init").chmod(0o755)
    (folder / "initrd").write_bytes(_archive(system, _UNNEEDED) + _archive(root))
    # The architecture's own cipher for signing is many times slower to emulate.
    machine = ("-M", "virt", "-cpu", "max,pauth-impdef=on", "-m", "1G", "-nic", "none", "-no-reboot")
    boot = ("-kernel", next(system.glob("boot/vmlinuz-*")), "-initrd", folder / "initrd")
    console = ("-nographic", "-append", "quiet panic=-1")
    done = _run(need("qemu-system-aarch64"), *machine, *boot, *console, stdout=subprocess.PIPE, timeout=1700)
    return done.stdout.decode(errors="replace")
