"""Which package a file came from: Debian's, RPM's, Arch's, conda's or pip's."""

import os
import re
import shutil
from collections.abc import Collection
from glob import escape, glob
from pathlib import Path

from ...linux import files
from ...linux.helper import run_helper

DEADLINE_S = 15.0
_PLAIN = {"LC_ALL": "C"}


def owners(paths: Collection[str]) -> dict[str, str]:
    """`name version` for each path that some package claims."""
    found = _from_manifests(paths)
    for program, ask in (("dpkg-query", _dpkg), ("rpm", _rpm), ("pacman", _pacman)):
        if (left := [path for path in paths if path not in found]) and shutil.which(program):
            found |= ask(left)
    return found


def _spellings(paths: Collection[str]) -> dict[str, str]:
    """A package may list /lib/x for what the kernel, after following the /lib link, calls /usr/lib/x."""
    short = {path.removeprefix("/usr"): path for path in paths}
    return {name: path for name, path in short.items() if os.path.realpath(name) == path} | {
        p: p for p in paths
    }


def _dpkg(paths: Collection[str]) -> dict[str, str]:
    spellings = _spellings(paths)
    listing = run_helper(["dpkg-query", "--search", *spellings], DEADLINE_S, env=_PLAIN).stdout
    pairs = re.findall(r"^([^\s,]+)(?:, \S+)*: (/.*)$", listing, re.MULTILINE)
    packages = {spellings[path]: package for package, path in pairs if path in spellings}
    if not packages:
        return {}
    query = ["dpkg-query", "--show", "--showformat=${binary:Package} ${Package} ${Version}\\n"]
    lines = run_helper([*query, *set(packages.values())], DEADLINE_S, env=_PLAIN).stdout.splitlines()
    versions = dict(line.split(" ", 1) for line in lines)
    return {path: versions.get(package, package) for path, package in packages.items()}


def _rpm(paths: Collection[str]) -> dict[str, str]:
    # Each owner's whole file list, since rpm's answers do not say which question they belong to.
    spellings = _spellings(paths)
    layout = "[%{FILENAMES}\\t%{=NAME} %{=VERSION}-%{=RELEASE}\\n]"
    listing = run_helper(
        ["rpm", "--query", "--queryformat", layout, "--file", *paths], DEADLINE_S, env=_PLAIN
    )
    pairs = (line.partition("\t") for line in listing.stdout.splitlines())
    return {spellings[path]: package for path, _, package in pairs if path in spellings}


def _pacman(paths: Collection[str]) -> dict[str, str]:
    listing = run_helper(["pacman", "--query", "--owns", *paths], DEADLINE_S, env=_PLAIN).stdout
    return dict(re.findall(r"^(/.*) is owned by (.+)$", listing, re.MULTILINE))


def _from_manifests(paths: Collection[str]) -> dict[str, str]:
    """pip and conda each keep a list of files for every package, beside what they install."""
    found: dict[str, str] = {}
    for folder in sorted({parent for path in paths for parent in Path(path).parents}):
        inside = {str(Path(p).relative_to(folder)): p for p in paths if Path(p).is_relative_to(folder)}
        for manifest in glob(f"{escape(str(folder))}/conda-meta/*.json"):
            package, listing = " ".join(Path(manifest).stem.rsplit("-", 2)[:2]), files.text(manifest)
            found |= {path: f"{package} (conda)" for name, path in inside.items() if f'"{name}"' in listing}
        for manifest in glob(f"{escape(str(folder))}/*.dist-info/RECORD"):
            package, listing = Path(manifest).parent.stem.replace("-", " "), f"\n{files.text(manifest)}"
            found |= {path: f"{package} (pip)" for name, path in inside.items() if f"\n{name}," in listing}
    return found
