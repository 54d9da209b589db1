"""Tells a credential from a setting, by its name and its value."""

import re
from functools import lru_cache

HIDDEN = "[hidden]"

_SURE = (
    r"secret|passw(?:or)?d|pass_?(?:phrase|code)|credential|token(?!s|iz)|(?:seed|recovery)_phrase"
    r"|(?:api|access|private|licen[sc]e|auth|pass|(?:en|de)cryption|signing|master|product|activation)_?key"
    r"|(?:access|activation|auth|recovery|unlock|licen[sc]e|mfa|2fa)_?code"
    r"|(?<![a-z])(?:pass|pwd?|authorization|cookie|bearer|creds|[th]?otp|psk|jwt|puk)(?![a-z])"
)
# These have other meanings too, as in `--sort-key=name`.
_LIKELY = r"(?<![a-z])(?:key|pat|auth|signature|sig|dsn|webhook|license|licence|sas|hmac|mnemonic)(?![a-z])"
# To a benchmark, `--pin` more often says where to run: `0-3`, `0xff`, `cores`, `numa0`, `S0:0-7`.
_PIN = r"(?<![a-z])pin(?:_?(?:code|number))?$"
_PLACE = r"(?i)^0x|[,:=@]|\d-\d{1,3}$|^[a-z_-]+\d{0,3}$|^l\d[a-z]*$"
# A name that only speaks of a secret, a language model's token, or a pass over data.
_ABOUT = (
    r"_(?:file|path|dir|sock|stdin|len|length|size|count|limit|budget|rate|ids?|type|name|mode|env|ms|s)$"
    r"|(?:^|_)(?:per|eos|bos|pad|unk|sep|cls|mask|stop|next|first|last|max|min|num)_token"
    r"|(?:^|_)(?:one|two|single|multi|first|second|render|compute|forward|backward|ask)_pass|^(?:no|use)_"
)
_SETTING = (
    r"(?i)|\d{1,3}|\d*\.\d+|true|false|yes|no|on|off|none|null|auto|default|all|any|both|(?:en|dis)abled?"
    r"|required|optional|forward|backward|fwd|bwd|hidden|(?:b?float|u?int|fp|bf|[fiu])\d+(?:_t)?"
)
# Real passwords, but to hide these words everywhere would garble the output, and so give them away.
_COMMON = ("password", "secret", "passed", "failed", "python", "docker", "ubuntu", "nvidia", "benchmark")
_FIGURE = r"[-+]?(?:\d{1,9}|\d*\.\d+)(?:e[-+]?\d+)?(?:[a-zA-Z%/]{1,3})?"


def is_secret(name: str, value: str) -> bool:
    """Whether this value of a variable, parameter, flag or header is a credential."""
    kind = _kind(name)
    if not kind or all(re.fullmatch(_SETTING, part) for part in value.split(",")) or is_stand_in(value):
        return False
    if re.fullmatch(r"(?:~|\.{1,2})?/[\w.@/-]*", value) and not is_random(value.lstrip("/")):
        return False
    if kind == "pin":
        return len(value) >= 4 and not re.search(_PLACE, value)
    if kind == "likely":
        return len(value) >= 20 or (len(value) >= 8 and is_mixed(value) and not is_figure(value))
    return kind == "sure" or not all(map(is_figure, value.split(",")))


@lru_cache(maxsize=4096)
def _kind(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name.lstrip("-")).lower()
    sure, pin = re.search(_SURE, words), re.search(_PIN, words)
    if name == "PWD" or not (sure or pin or re.search(_LIKELY, words)) or re.search(_ABOUT, words):
        return ""
    if pin and not sure:
        return "pin"
    return "token" if "token" in words else "sure" if sure else "likely"


def is_surely_named(name: str) -> bool:
    return _kind(name) in ("sure", "token", "pin")


def is_stand_in(value: str) -> bool:
    """`$TOKEN`, `{{ token }}`, or what has been hidden already."""
    return bool(re.search(r"^\$(?:[A-Z_][A-Z_\d]*$|[{(])|\{\{|\[hidden|^hidden\b", value))


def is_distinctive(value: str) -> bool:
    """Whether text that holds this value is unlikely to do so by chance."""
    if len(value) < 6 or value.lower() in _COMMON:
        return False
    return len(set(value)) > 2 and not is_figure(value)


def is_figure(value: str) -> bool:
    return bool(re.fullmatch(_FIGURE, value))


def is_mixed(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def is_random(value: str) -> bool:
    """A long run of hexadecimal or base64 that is not a path or a device's UUID."""
    if not re.fullmatch(r"[\w+/=-]{24,}", value) or value.startswith(("/", "-", "GPU-", "MIG-")):
        return False
    if re.fullmatch(r"[\da-fA-F-]{32,}", value):
        return True
    # Words and numbers come in long runs of one kind of character; random text does not.
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", value)
    return sum(map(len, runs)) < 2.8 * len(runs) and len(runs) > 2 * len(re.findall(r"[_/=-]+", value)) + 4
