"""Terminal output as the text that it says."""

import re

# The one grammar of escape codes: control sequences (colours, cursor moves), strings (titles, links), and
# two-byte escapes. These are sources, since some readers work on bytes and some build on them.
_SEQUENCE, _STRING = r"\[[0-?]*[ -/]*", r"[\]PX^_][^\x07\x1b\r\n]*"
ESCAPE = rf"\x1b(?:{_SEQUENCE}[@-~]|{_STRING}(?:\x07|\x1b\\)|[ -/]*[0-~])"
UNFINISHED_ESCAPE = rf"\x1b(?:{_SEQUENCE}|{_STRING}\x1b?|[ -/]*)\Z"
_CONTROL = re.compile(r"[\x00-\x07\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_DELETIONS = {code: None for code in range(128) if _CONTROL.match(chr(code))}
_BACKSPACES = re.compile(r"(\x08+)")
# Controls, the overrides that reorder text, and the lone surrogates that UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def without_codes(text: str) -> str:
    """Any number of lines, less escape codes and the control characters that move nothing."""
    text = re.sub(ESCAPE, "", text) if "\x1b" in text else text
    return text.translate(_DELETIONS) if text.isascii() else _CONTROL.sub("", text)  # each is faster there


def plain(text: str) -> str:
    """One line with escape codes removed, and carriage returns and backspaces resolved.

    Of a line redrawn with carriage returns, the last drawing that is not blank stands alone. A terminal
    would show the end of a longer, earlier one after it, and so turn a speed of 9 into 900.
    """
    if text.isprintable():
        return text
    for drawing in reversed(without_codes(text).removesuffix("\n").split("\r")):
        shown = _overtyped(drawing) if "\b" in drawing else drawing
        if shown.strip():
            return shown
    return ""


def _overtyped(text: str) -> str:
    cells: list[str] = []
    cursor = 0
    for piece in _BACKSPACES.split(text):
        if piece.startswith("\b"):
            cursor = max(0, cursor - len(piece))
        else:
            cells[cursor : cursor + len(piece)] = piece
            cursor += len(piece)
    return "".join(cells)


def visible(text: str) -> str:
    """The text with each character that would act, rather than show, spelt as an escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
