"""Reads OpenCL C as far as a reproducer needs: build options, includes, and a kernel's parameters."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

MOST_SOURCE_BYTES = 32 << 20
_WORD = re.compile(r"""(?:\\.|"(?:\\.|[^"\\])*"|'[^']*'|\S)+""", re.S)
_TAKE_A_VALUE = ("-D", "-U", "-I", "-isystem", "-include", "-x", "-Xclang", "-mllvm")
_OURS = "-DSTALLSCOPE_CPU="  # names this machine's CPU, and the replay adds it where it is needed
_COMMENT = rb"/\*.*?\*/|//[^\n]*"
_DIRECTIVE = re.compile(
    _COMMENT + rb"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'"""
    rb"""|^[ \t]*\#[ \t]*(?:include[ \t]*(?P<name>"[^"\n]*"|<[^>\n]*>|\w+)|(?P<once>pragma[ \t]+once\b))""",
    re.S | re.M,
)
_QUALIFIERS = re.compile(
    r"\b(?:__)?(?:global|constant|local|private|const|volatile|restrict|read_only|write_only|read_write)(?:__)?\b"
)
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)")


class Parameter(NamedTuple):
    name: str = ""
    type: str = ""  # "float*", "uint", "image2d_t"


def split_options(text: str) -> list[str]:
    """Each with its value and its quotes, so that any of them may be left out and the rest joined."""
    options: list[str] = []
    for word in _WORD.findall(text):
        if options and options[-1] in _TAKE_A_VALUE:
            options[-1] += f" {word}"
        else:
            options.append(word)
    return [option for option in options if not option.startswith(_OURS)]


def _value(option: str, *flags: str) -> str | None:
    flag = next((flag for flag in flags if option.startswith(flag)), None)
    if flag is None:
        return None
    try:
        return " ".join(shlex.split(option[len(flag) :]))
    except ValueError:
        return option[len(flag) :].strip()


class Includes:
    """Puts each included file in the place of its #include. Conditions are left to the compiler."""

    def __init__(self, options: Sequence[str], folder: Path, headers: Mapping[str, bytes]) -> None:
        self._given, self._folder, self._headers = options, folder, headers
        self._path = [folder / path for one in options if (path := _value(one, "-I", "-isystem"))]
        self._defined = "".join(
            f"#define {one[2:].strip().replace('=', ' ', 1)}\n" for one in options if one.startswith("-D")
        )
        self._guards: dict[Path, int] = {}
        self._bytes = 0
        self.unresolved: list[str] = []  # that may still be needed

    def resolve(self, source: bytes) -> tuple[bytes, list[str]]:
        """The source, and the options that it still needs."""
        forced = (_value(one, "-include") for one in self._given)
        source = b"".join(b'#include "%s"\n' % os.fsencode(name) for name in forced if name) + source
        source = self._expand(source, ())
        spent = ("-include",) if self.unresolved else ("-include", "-I", "-isystem")
        return source, [one for one in self._given if not one.startswith(spent)]

    def _expand(self, text: bytes, within: tuple[Path, ...]) -> bytes:
        once = False

        def replaced(found: re.Match[bytes]) -> bytes:
            nonlocal once
            once |= bool(found["once"])
            if found["name"]:
                return self._included(os.fsdecode(found["name"]), text, within) or found[0]
            return b"" if found["once"] else found[0]

        expanded = _DIRECTIVE.sub(replaced, text.removeprefix(b"\xef\xbb\xbf"))
        if not (once and within):
            return expanded
        guard = b"INCLUDED_ONCE_%d" % self._guards.setdefault(within[-1], len(self._guards))
        return b"#ifndef %s\n#define %s\n%s\n#endif" % (guard, guard, expanded)

    def _included(self, spelt: str, text: bytes, within: tuple[Path, ...]) -> bytes | None:
        if spelt[0] not in '"<':
            pattern = rf"""#\s*define\s+{spelt}\s+['\\"]*?("[^"\\\n]+|<[^>\n]+)"""
            meanings = set(re.findall(pattern, self._defined + os.fsdecode(text)))
            if len(meanings) != 1:
                self.unresolved.append(spelt)
                return None
            spelt = meanings.pop() + '"'
        name = spelt[1:-1]
        beside = [*(path.parent for path in within[-1:]), self._folder] if spelt[0] == '"' else []
        if name in self._headers:
            path, content = self._folder / name, self._headers[name]
        else:
            places = (folder / name for folder in (*beside[:-1], *self._path, *beside[-1:]))
            if not (place := next(filter(os.path.isfile, places), None)):
                return None  # The compiler's own, or under a condition that does not hold.
            path = place.resolve()
            try:
                content = path.read_bytes()
            except OSError:
                self.unresolved.append(name)
                return None
        if path in within:
            return b" "  # A file that includes itself must have a guard.
        self._bytes += len(content)
        if self._bytes > MOST_SOURCE_BYTES or len(within) > 100:
            self.unresolved.append(name)
            return None
        title = re.sub(rb"[^\w./+-]", b"_", os.fsencode(name))
        return b"/* %s */\n%s\n/* end of %s */" % (title, self._expand(content, (*within, path)), title)


def parameters(source: bytes, kernel: str, count: int) -> list[Parameter]:
    """Blank ones, unless the source declares the kernel plainly and in one way."""
    text = _ATTRIBUTE.sub(" ", re.sub(_COMMENT, b" ", source, flags=re.S).decode(errors="replace"))
    # If the count is right with every conditional parameter, then the kernel has them all.
    text = re.sub(r"(?m)^[ \t]*#[ \t]*(?:if|el|endif).*", "", text)
    lists = re.findall(rf"\bvoid\s+{re.escape(kernel)}\s*\(([^()#]*)\)\s*{{", text)
    readings = {tuple(map(_parameter, one.split(","))) for one in lists if one.count(",") + 1 == count}
    return list(readings.pop()) if len(readings) == 1 else [Parameter()] * count


def _parameter(text: str) -> Parameter:
    plain = re.sub(r"\bunsigned\s+(?=char|short|int|long)", "u", _QUALIFIERS.sub(" ", text))
    found = re.fullmatch(r"\s*(\w[\w\s*]*?[\s*])(\w+)\s*(\[\w*\])?\s*", plain, re.A)
    if not found:
        return Parameter()
    stars = "*" * (found[1].count("*") + bool(found[3]))
    return Parameter(found[2], " ".join(found[1].replace("*", " ").split()) + stars)
