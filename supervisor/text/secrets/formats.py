"""Finds the credentials that show by their form alone, in any text.

All output passes through here. So each pattern begins with a literal, which `re` finds many times faster
than a choice, and looks behind it for the rest.
"""

import re
from collections.abc import Iterator

from .names import is_figure, is_mixed, is_secret, is_stand_in, is_surely_named

Span = tuple[int, int]

_TOKEN_STARTS = {
    "_": ("gh[pousr]", "github_pat", "hf", "[sr]k_live", "npm"),
    "-": ("glpat", "sk", "xox[a-z]", "nvapi", "pypi"),
}
_TOKEN_START = "|".join(start + mark for mark, starts in _TOKEN_STARTS.items() for start in starts)
_TOKEN_REST = r"(?=[\w-]{0,60}[A-Za-z\d]{12})[\w-]{16,}"
_NAME_END = r"(?i:ken|ord|swd|ase|ret|key|ass|ial|als|sig|ure)"
_BARE = r"[^\s&;,\"'\\`<>()\[\]{}|]"
_VALUE = rf"(?:\\?[\"'](?=\S)([^\"'\\\n]{{1,512}})\\?[\"']|[\"']?({_BARE}+))"
_WORD_START = r"(?:(?<![A-Za-z\d])|(?<=[\d\[]m))"  # or after a colour

# The literal, then the pattern. Its group is the secret.
_WHOLE = (
    ("-----BEGIN ", r"(-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s\\+/=:,-]*?(?:-----END [A-Z ]*-----|\Z))"),
    ("@", r"://([^/\s'\":]{0,256}:[^/\s'\"]{1,512}|[^/\s'\":]{16,512})(?=@)"),
    ("A", r"(A(?<![A-Z\d]A)(?:[KS]IA[A-Z\d]{16}\b|Iza[\w-]{35}))"),
    ("J", r"(eyJ(?<![\w-]eyJ)[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"),
    (" ", r"earer(?<=[Bb]earer) +(?=[A-Za-z]{0,19}[\d_.-]|\w{20})([\w.~+/=-]{8,})"),
    (
        ":",
        r":(?<=[ne]:)(?:(?<=[Aa]uthorization:)|(?<=[Cc]ookie:)(?= *[\w.-]+=))"
        r" *(?:[A-Za-z]+ +)?([^\s\"'\\]{8}[^\0\r\n\"'\\]*)",
    ),
)
_ASSIGNED = (
    ("=", rf"=(?<={_NAME_END}=){_VALUE}"),
    (":", rf":(?<=[ndetyslg\"'NDETYSLG]:)(?:(?<={_NAME_END}:) +|(?<={_NAME_END}[\"']:) *){_VALUE}"),
    ("-", rf"--(?=[a-z])[a-z-]{{0,30}}(?:secret|password|token|api-key) +(?!-){_VALUE}"),
)
_LONGEST_OPEN = 512
# The end of a text, where more of it could complete one of the above.
_OPEN = (
    rf"(?:{_WORD_START}(?=(?:{_TOKEN_START}|A[KS]IA|AIza|eyJ))|://|[Bb]earer |{_NAME_END}[\"']?(?:=|: ))"
    r"([^\s/]*)\Z"
)


def self_evident(text: str) -> Iterator[Span]:
    for literal, pattern in _WHOLE:
        if literal in text:
            yield from (found.span(1) for found in re.finditer(pattern, text) if not is_stand_in(found[1]))
    yield from _tokens(text)


def formatted(text: str) -> Iterator[Span]:
    """Also the values that are given to a telling name."""
    yield from self_evident(text)
    for literal, pattern in _ASSIGNED:
        if literal in text:
            for found in re.finditer(pattern, text):
                if _assigns_secret(found):
                    yield found.span(found.lastindex or 0)


def open_end(line: str) -> int:
    """Where what may become a credential begins, in a line that is not finished; else the line's length."""
    found = line and re.compile(_OPEN).search(line, max(len(line) - _LONGEST_OPEN, 0))
    return found.start(1) if found else len(line)


def _tokens(text: str) -> Iterator[Span]:
    for mark, starts in _TOKEN_STARTS.items():
        if mark in text:
            behind = "|".join(f"(?<={start}{mark})" for start in starts)
            for found in re.finditer(
                rf"{mark}(?<=[a-z]{mark})(?=[\w-]{{16}})(?:{behind}){_TOKEN_REST}", text
            ):
                start = re.compile(rf"{_WORD_START}(?:{_TOKEN_START})\Z")
                if whole := start.search(text, max(found.start() - 12, 0), found.start() + 1):
                    yield whole.start(), found.end()


def _assigns_secret(found: re.Match[str]) -> bool:
    """Output is full of `token: 12.5ms` and `key=name`, so this asks more than `is_secret` does."""
    at, value = found.span(found.lastindex or 0)[0], found[found.lastindex or 0]
    named = re.search(r"([?&]?)([\w-]+)[\"']?([=: ])[ \\\"']*\Z", found.string[max(at - 60, 0) : at])
    if not named or is_figure(value) or not is_secret(name := named[2], value):
        return False
    if named[1] or not is_surely_named(name):
        return bool(named[1])  # in a URL's query
    if named[3] == ":" and (phrase := re.search(r"(\w+ [\w-]+):[ \"']*\Z", named.string)):
        name = phrase[1]  # as in `next token: `
    if not is_surely_named(name):
        return False
    # A word after a colon may be prose, and one after `token` or `pass` a model's or a compiler's.
    wordy = (named[3] != "=" and not found[1]) or name.lower().endswith(("token", "pass"))
    return not wordy or len(value) >= 20 or (len(value) >= 6 and is_mixed(value))
