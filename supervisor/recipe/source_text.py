"""A recipe's text as a result may hold it, so that the reader of a report can run the same thing."""

import re

import yaml

from ..text.secrets.names import HIDDEN, is_secret

_OF_A_PARAMETER = ("default", "choices", "description", "type", "min", "max")
_PLAIN_ANSWER = re.compile(r"(?i)\s*(y|yes|n|no|\d{0,2})\s*")


def shareable(data: bytes) -> str:
    """Without the values that their keys or flags mark as secret, even those that this run does not use."""
    text = str(yaml.reader.Reader(data).buffer).strip("\0\ufeff").replace("\r\n", "\n")
    pieces, at, is_key = [], 0, False
    key = name = before = ""
    for token in yaml.scan(text, yaml.BaseLoader):
        if isinstance(token, yaml.ScalarToken):
            if is_key:
                key, name = token.value, name if token.value in _OF_A_PARAMETER else token.value
            elif key != "description" and _is_secret(before if before.startswith("-") else name, token.value):
                ending = "\n" * (token.style in ("|", ">"))
                pieces += [text[at : token.start_mark.index], f'"{HIDDEN}"{ending}']
                at = token.end_mark.index
            before = token.value
        is_key = isinstance(token, yaml.KeyToken)
    return "".join(pieces) + text[at:]


def _is_secret(name: str, value: str) -> bool:
    if "{{" in value:  # filled in from elsewhere
        return False
    return not _PLAIN_ANSWER.fullmatch(value) if name == "send" else is_secret(name, value)
