"""Hides what looks like a credential before it is stored. Results are made to be posted in public."""

import re
from collections.abc import Mapping, Sequence

HIDDEN = "[hidden]"

_SURE_WORD = (
    r"secret|passw(?:or)?d|passphrase|credential|(?:api|access|private|licen[sc]e|auth)[_-]?key|token(?!s|iz)"
)
# These have other meanings: `--sort-key=name`, `pass=2`.
_LIKELY_WORD = r"(?<![a-z])(?:key|pass|pwd?|pat|auth|authorization|cookie|signature|sig|dsn|webhook)(?![a-z])"
_TOKEN_START = r"gh[pousr]_|github_pat_|glpat-|hf_|sk-|[sr]k_live_|xox[a-z]-|nvapi-|pypi-|npm_|AIza"
_ASSIGNED = r"\w{0,40}\"?(?:=|\": *)"
# Each is replaced by its first group, then HIDDEN.
_INSIDE_TEXT = (
    r"()-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*-----|\Z)",
    r"(://)[^/\s]{1,512}(?=@)",
    r"(?i)(\b(?:bearer|authorization: basic) +)[\w.~+/=-]{8,}",
    rf"()(?<![\w-])(?:{_TOKEN_START})(?=[\w-]{{0,60}}[A-Za-z\d]{{12}})[\w-]{{16,}}",
    r"()\bA[KS]IA[A-Z\d]{16}\b",
    r"()(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    rf"(?i)((?:{_SURE_WORD}){_ASSIGNED})(?![01]\b)(?:\"[^\"\n]*\"|'[^'\n]*'|[^\s&;,\"']+)",
    rf"(?i)({_LIKELY_WORD}{_ASSIGNED}[\"']?)[^\s&;,\"']{{12,}}",
    r"(?i)((?:secret|password|token|api[_-]?key): +)\S+",
    r"(--(?:[a-z]{1,20}-)?(?:secret|password|token|api-key) +)\S+",
)


def scrub(name: str, value: str) -> str:
    """A variable's or parameter's value, or as much of it as is safe to show."""
    if _is_secret_name(name, value) or _is_random(value):
        return HIDDEN
    return scrub_text(value)


def scrub_text(text: str, variables: Mapping[str, str] | None = None) -> str:
    """Free text, such as a tool's output. The values of secret-looking `variables` are hidden in it too."""
    known = [v for name, v in (variables or {}).items() if len(v) >= 6 and _is_secret_name(name, v)]
    for value in sorted(known, key=len, reverse=True):
        text = text.replace(value, HIDDEN)
    if re.search(r"[=:_ -]|A[KS]IA|AIza|eyJ", text):  # Most values are plain, and compiling these takes 2 ms.
        for pattern in _INSIDE_TEXT:
            text = re.sub(pattern, rf"\1{HIDDEN}", text)
    return text


def scrub_command(argv: Sequence[str], variables: Mapping[str, str] | None = None) -> tuple[str, ...]:
    """Also hides the word after a flag such as --password."""
    flags = (
        re.fullmatch(rf"--?[\w-]*(?:{_SURE_WORD})", word) if word[:1] == "-" else None for word in ("", *argv)
    )
    return tuple(
        HIDDEN if flag else scrub_text(word, variables) for flag, word in zip(flags, argv, strict=False)
    )


def _is_secret_name(name: str, value: str) -> bool:
    if name == "PWD" or value.lower() in ("", "0", "1", "true", "false"):
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
    return bool(re.search(f"{_SURE_WORD}|{_LIKELY_WORD}", words))


def _is_random(value: str) -> bool:
    """A long run of hexadecimal or base64 that is not a path or a device's UUID."""
    if not re.fullmatch(r"[\w+/=-]{24,}", value) or value.startswith(("/", "-", "GPU-", "MIG-")):
        return False
    if re.fullmatch(r"[\da-fA-F-]{32,}", value):
        return True
    # Words and numbers come in long runs of one kind of character; random text does not.
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", value)
    return sum(map(len, runs)) < 2.8 * len(runs) and len(runs) > 2 * len(re.findall(r"[_/=-]+", value)) + 4
