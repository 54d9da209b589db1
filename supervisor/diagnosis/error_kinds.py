"""Says what kind of error a failed run ended with, where its last lines leave no doubt.

The kinds are few and wide on purpose. One fault can be worded in many ways as a size or a flag changes, and
a search that took those for different faults would leave out the very trials that it needs.
"""

import re
from collections.abc import Sequence

from ..model.run import Chunk
from ..text.terminal import plain

_LAST_LINES = 5  # of each stream
_LAST_CHARACTERS = 4000
_KINDS = {
    "bad usage": r"^usage: |\b(unknown|unrecogni[sz]ed|invalid|illegal) (option|flag)\b",
    "a missing file": (
        r"no such file or directory|(file|command) not found|error while loading shared libraries"
    ),
    "a failed build": r"build_program_failure|(build|compilation) failed|failed to (build|compile)",
    "no memory": (
        r"out.of.(host.|device.)?memory|bad_alloc|memoryerror|alloc(ation)?.fail"
        r"|(cannot|can't|could not|failed to|unable to) allocate"
    ),
    "wrong results": (
        r"\b(results?|checksum|output|values?) mismatch|mismatch at"
        r"|(wrong|incorrect) (result|answer|checksum)|(verification|validation) failed"
    ),
}


def error_kinds(output: Sequence[Chunk]) -> tuple[str, ...]:
    """Empty if the error is of no known kind."""
    last: list[str] = []
    for stream in ("stdout", "stderr"):
        text = "".join(chunk.text for chunk in output if chunk.stream == stream)[-_LAST_CHARACTERS:]
        lines = [line for raw in text.split("\n") if (line := plain(raw).strip().lower())]
        last += (line for line in lines[-_LAST_LINES:] if "warning" not in line)
    return tuple(kind for kind, pattern in _KINDS.items() if any(re.search(pattern, line) for line in last))
