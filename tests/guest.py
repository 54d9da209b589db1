"""Boots Debian's kernel under qemu, to test what this machine's kernel may lack or root would hide."""

import fcntl
import lzma
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from support import PROGRAMS, missing, need

MODULES = ("virtio_pci", "9pnet_virtio", "9p")
_INIT = """#!/busybox sh
/busybox mkdir -p /proc /sys /dev /run /tmp /out
/busybox chmod 1777 /tmp
/busybox chmod 755 /root  # an empty folder here, but Python may be mounted below it
load_modules() {{ for module in /modules/*; do /busybox insmod $module; done; }}
/busybox mount -t proc proc /proc
/busybox mount -t sysfs sys /sys
/busybox mount -t cgroup2 cgroup2 /sys/fs/cgroup
/busybox mount -t devtmpfs dev /dev
/busybox mkdir /dev/pts
/busybox mount -t devpts devpts /dev/pts
{mounts}
export PATH={path} HOME=/tmp PYTHONDONTWRITEBYTECODE=1
cd /tmp
/bin/sh -x /script
[ -d /sys/module/9p ] || load_modules
# The project may be mounted below /tmp, and is no result.
/busybox awk '$3 == "9p" {{ print $2 }}' /proc/mounts | /busybox xargs -r -n 1 /busybox umount -l
/busybox mount -t 9p -o trans=virtio out /out
/busybox cp -r /tmp/. /out
/busybox poweroff -f
"""


def debian_kernel(cache):
    """The folder of the unpacked linux-image-amd64. It is downloaded once, and never installed."""
    with open(cache / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Several workers may ask at once.
        return _unpacked(cache)


def _unpacked(cache):
    if not (unpacked := cache / "unpacked").exists():
        depends = subprocess.run(
            [need("apt-cache"), "depends", "linux-image-amd64"], capture_output=True, text=True
        )
        if not (package := re.search(r"Depends: (linux-image-\S+)", depends.stdout)):
            missing(
                "apt does not know linux-image-amd64; this needs Debian on x86-64, after `apt-get update`"
            )
        subprocess.run(["apt-get", "download", "-qq", package[1]], cwd=cache, check=True)
        [archive] = cache.glob("*.deb")
        wanted = "'*/vmlinuz-*' '*/drivers/virtio/*' '*/9p/*' '*/fs/netfs/*' '*/modules.builtin'"
        unpack = (
            f"dpkg-deb --fsys-tarfile {archive.name} | tar -x -C partial --wildcards {wanted} '*/fs/*cache*'"
        )
        (cache / "partial").mkdir(exist_ok=True)
        subprocess.run(unpack, shell=True, cwd=cache, check=True)
        archive.unlink()
        (cache / "partial").rename(unpacked)
    return unpacked


def _in_load_order(kernel, names, loaded):
    for name in names:
        # One that is not there is built in.
        if name not in loaded and (module := next(kernel.rglob(f"{name}.ko*"), None)):
            code = module.read_bytes()
            code = lzma.decompress(code) if module.suffix == ".xz" else code
            _in_load_order(kernel, re.search(rb"\0depends=([^\0]*)", code)[1].decode().split(","), loaded)
            loaded[name] = code
    return loaded


def files_used_by(command, folder):
    """Every file that a command touches here, outside `folder`."""
    trace = folder / "trace"
    subprocess.run([need("strace"), "-fzo", trace, "-e", "trace=%file", *command], cwd=folder, check=True)
    paths = {Path(os.path.normpath(path)) for path in re.findall(r'"(/[^"]+)"', trace.read_text())}
    paths |= {Path(sys.executable), *Path("/lib64").glob("ld-*")}  # the kernel opens these itself
    elsewhere = {folder, *map(Path, ("/proc", "/sys", "/dev", "/tmp"))} - set(PROGRAMS.parents)
    return {path for path in paths if path.is_file() and not elsewhere.intersection(path.parents)}


def run_in_guest(kernel, script, programs, folder, carried=()):
    """Runs a script as the guest's root, and returns the folder with what it left in its /tmp.

    The guest has no network. It sees this machine's programs, this Python and the project, all read-only.
    Shared folders do not outlive a suspend, so a guest that is given `carried` has only copies of those.
    """
    qemu, busybox, cpio = need("qemu-system-x86_64"), need("busybox"), need("cpio")
    root, out = folder / "root", folder / "out"
    (root / "modules").mkdir(parents=True)
    out.mkdir()
    (root / "programs").mkdir()
    for program in programs:
        shutil.copy(program, root / "programs")
    shutil.copy(busybox, root / "busybox")
    for number, code in enumerate(_in_load_order(kernel, MODULES, {}).values()):
        (root / f"modules/{number:02}.ko").write_bytes(code)
    for name in ("bin", "sbin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    for file in carried:
        copy = root / file.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, copy)
    wanted = {Path(path) for path in ("/usr", "/etc", sys.prefix, sys.base_prefix, PROGRAMS.parents[1])}
    shares = [] if carried else sorted(path for path in wanted if not wanted.intersection(path.parents))
    mount = "/busybox mkdir -p {1}; /busybox mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 s{0} {1}"
    mounts = "\n".join(mount.format(number, shlex.quote(str(path))) for number, path in enumerate(shares))
    path = shlex.quote(f"{Path(sys.executable).parent}:/usr/bin:/usr/sbin")
    (root / "init").write_text(_INIT.format(mounts=mounts and f"load_modules\n{mounts}", path=path))
    (root / "init").chmod(0o755)
    (root / "script").write_text(script)
    subprocess.run(f"find . | {cpio} --quiet -o -H newc -R 0:0 > ../initrd", shell=True, cwd=root, check=True)
    command = [qemu, "-m", "1G", "-cpu", "max", "-nographic", "-no-reboot", "-nic", "none"]
    command += ["-kernel", next(kernel.rglob("vmlinuz-*")), "-initrd", folder / "initrd"]
    command += ["-append", "console=ttyS0 quiet panic=-1"]
    command += ["-virtfs", f"local,path={out},mount_tag=out,security_model=none"]
    for number, path in enumerate(shares):
        options = "security_model=none,readonly=on,multidevs=remap"
        command += ["-virtfs", f"local,path={path},mount_tag=s{number},{options}"]
    subprocess.run(command, stdin=subprocess.DEVNULL, check=True, timeout=1700)
    return out
