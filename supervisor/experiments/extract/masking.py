"""Takes secrets out of a capture before it is replayed, so that what is verified is what is kept.

`[hidden]` would not compile, and would move the bytes after it. A filler has the secret's length, and is a
number where that was one.
"""

import mmap
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...text.secrets.formats import Span, self_evident
from ...text.secrets.known import KNOWN
from ...text.secrets.names import is_secret

NOTE = "A secret in the code, options or data was overwritten with a filler of its length, before any replay."


def masked_option(option: str) -> str:
    spans = [(start, end) for start, end, _ in KNOWN.spans(option)]
    # One that could be there by chance, such as a PIN, counts under a telling name.
    defined = re.fullmatch(r"""-D\s*(\w+)=[\\"']*(.+?)[\\"']*""", option)
    if defined and defined[2] in KNOWN.values() and is_secret(defined[1], defined[2]):
        spans.append(defined.span(2))
    return _filled(option, spans)


def masked_source(source: bytes) -> bytes:
    """An assignment to `token` or `password` is code here, and no secret."""
    text = source.decode("latin-1")
    return _filled(text, [*_known(source), *self_evident(text)]).encode("latin-1")


def masked_data(data: bytes) -> bytes:
    """Arbitrary bytes would match a form by chance, so only known values count."""
    return _filled(data.decode("latin-1"), _known(data)).encode("latin-1")


def mask_file(path: Path) -> bool:
    """Whether this data held a secret. Other links to the file keep theirs."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        fillers = {start: _filler(data[start:end].decode("latin-1")) for start, end in _known(data)}
        if fillers:
            path.unlink()
            with open(path, "xb") as copy:
                shutil.copyfileobj(file, copy)
                for start, filler in fillers.items():
                    copy.seek(start)
                    copy.write(filler.encode())
    return bool(fillers)


def _known(data: bytes | mmap.mmap) -> Iterator[Span]:
    for spelling in sorted(KNOWN.spellings(), key=len):
        wanted, end = spelling.encode(errors="surrogateescape"), 0
        while (start := data.find(wanted, end)) >= 0:
            yield start, (end := start + len(wanted))


def _filled(text: str, spans: Iterable[Span]) -> str:
    pieces, at = [], 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if end > at:
            pieces += [text[at:start], _filler(text[max(start, at) : end])]
            at = end
    return "".join(pieces) + text[at:]


def _filler(secret: str) -> str:
    number = re.fullmatch(r"(0[xX])[\da-fA-F]+|\d+", secret)
    return (number[1] or "").ljust(len(secret), "1") if number else "x" * len(secret)
