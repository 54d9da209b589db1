"""Picks the credentials out of a command line. Each comes with the name or flag that leads up to it."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from .formats import formatted
from .names import is_secret, is_stand_in, is_surely_named

Found = Iterator[tuple[str, str]]  # the lead, and the secret

_USER_FLAGS = ("-u", "-U", "--user", "--proxy-user", "--auth", "--creds")
_PASSWORD_FLAGS = {"sshpass": "-p", "login": "-p", "mysql": "-p", "redis-cli": "-a", "ipmitool": "-P"}
_DEEPEST = 4  # scripts within scripts


def in_command(words: Sequence[str], depth: int = 0) -> Found:
    own_flag = None
    for before, word in zip(("", *words), words, strict=False):
        if before in _USER_FLAGS:
            yield from _in_login(word)
        if before.startswith("-") and "=" not in before and not _is_flag(word):
            if before == own_flag:
                own_flag = None
                yield from ((before, value) for _, value in in_value("password", word, depth))
            elif is_secret(before, word):
                yield from in_value(before, word, depth)
        elif own_flag and word.startswith(own_flag) and word != own_flag:
            yield own_flag, word[len(own_flag) :]
        own_flag = _PASSWORD_FLAGS.get(os.path.basename(word), own_flag)
        yield from _in_word(word, depth)


def in_value(name: str, value: str, depth: int = 0) -> Found:
    """The value of a variable or a parameter: all of it, or what it holds."""
    if not is_secret(name, value):
        yield from _in_word(value, depth)
        return
    yield name, value
    if scheme := re.fullmatch(r"(?i)(?:bearer|basic|token|digest) +(\S+)", value):
        yield name, scheme[1]
    if "cookie" in name.lower():
        yield from ((key, part) for key, part in re.findall(r"([\w.-]+)=([^;\s]{8,})", value))


def in_urls(text: str) -> Found:
    if "://" in text:
        for login in re.findall(r"://([^/\s]{1,768})@", text):
            yield from _in_login(login)
        for name, value in re.findall(r"[?&]([\w-]+)=([^&#\s'\"]+)", text):
            if is_secret(name, value):
                yield name, value


def _is_flag(word: str) -> bool:
    """One random key in 64 begins with a dash too."""
    random = re.fullmatch(r"-(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[^\s=/]{8,}", word)
    return word.startswith("-") and not random


def _in_login(login: str) -> Found:
    user, _, password = login.partition(":")
    if not user.isdigit() and is_secret("password", password):
        yield user, password
        if "%" in password:
            from urllib.parse import unquote

            yield user, unquote(password)


def _in_word(word: str, depth: int) -> Found:
    yield from in_urls(word)
    if len(word) >= 20:
        yield from (("", word[start:end]) for start, end in formatted(word) if end - start >= 16)
    if depth == _DEEPEST:
        return
    if (header := re.fullmatch(r"([\w-]+): *(.+)", word)) and is_surely_named(header[1]):
        yield from in_value(header[1], header[2], depth + 1)
    if word.startswith("-u") and ":" in word:
        yield from _in_login(word)
    if (assigned := re.fullmatch(r"([\w.-]+)=(.+)", word, re.DOTALL)) and not is_stand_in(assigned[2]):
        name, value = assigned.groups()
        if name in _USER_FLAGS:
            yield from _in_login(value)
        # Within another word, it may be an item of a list, or the start of a script.
        whole = depth == 0 and is_surely_named(name)
        yield from in_value(name, value if whole else re.split(r",-|\s", value)[0], depth + 1)
        yield from _in_parts(value, depth)
    yield from _in_parts(word, depth)


def _in_parts(text: str, depth: int) -> Found:
    """A script for a shell, a list, or a database's `Server=a;Pwd=b`."""
    parts = re.split(r"[,;]", text)
    if re.search(r"\s", text):
        lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        try:
            parts = [part.strip("[],") for part in lexer]
        except ValueError:
            parts = text.split()
    if len(parts) > 1:
        yield from in_command(parts, depth + 1)
