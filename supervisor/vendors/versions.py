"""The versions of compute runtimes as their users know them, which a library's file name seldom gives."""

import re

from ..model.environment import Environment, Library

# PoCL's releases, by the second number of libpocl.so.2.N.
_POCL = "1.0 1.1 1.2 1.3 1.4 1.5 1.6 1.7 1.8 3.0 3.1 4.0 5.0 6.0 7.0 7.1".split()  # noqa: SIM905
# The file's name holds the release. Elsewhere it numbers the interface.
_NAMED_BY_RELEASE = re.compile(
    r"lib(?:cuda|nvidia-[\w-]+|nccl|rccl|amdhip64|igdfcl|igc|ze_loader|ze_intel_gpu|LLVM|oclgrind)[.-]"
)
_PLATFORM = re.compile(r"(?i)\bpocl (\d+(?:\.\d+)+)")
_PACKAGE = re.compile(r"\S+ (?:\d+:)?(\d+(?:\.\d+)*)")


def product_versions(environment: Environment, detailed: bool = True) -> dict[str, str]:
    """Each layer of the compute stack that the run loaded, with its version; "" if nothing gives that.

    Without `detailed`, only what every run records is used, so that two runs can be told alike.
    """
    found: dict[str, set[str]] = {}
    for library in environment.libraries:
        if library.layer:
            found.setdefault(library.layer, set()).add(_from_name(library))
    versions = {layer: ", ".join(sorted(filter(None, each))) for layer, each in found.items()}
    for layer in [layer for layer, version in versions.items() if detailed and not version]:
        own = [library for library in environment.libraries if library.layer == layer]
        said = {match[1] for each in environment.opencl if (match := _PLATFORM.search(each.version))}
        packaged = [match[1] for library in own if (match := _PACKAGE.match(library.package or ""))]
        versions[layer] = said.pop() if layer == "PoCL" and len(said) == 1 else next(iter(packaged), "")
    return versions


def _from_name(library: Library) -> str:
    name = library.path.rpartition("/")[2]
    if pocl := re.fullmatch(r"libpocl\.so\.2\.(\d+)\.\d+", name):
        return _POCL[int(pocl[1])] if int(pocl[1]) < len(_POCL) else ""
    is_whole = "." in library.version or name.startswith("libLLVM-")
    return library.version if _NAMED_BY_RELEASE.match(name) and is_whole else ""
