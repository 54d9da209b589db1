"""The secrets that this process has met, and text without them. Results are made to be posted in public.

A distinctive secret is hidden wherever it stands. One that could be there by chance, such as `1234` or
`test`, is hidden only after its name or flag.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...model.base import Value, as_text
from ...model.plan import Plan
from .commands import Found, in_command, in_urls, in_value
from .formats import formatted
from .names import HIDDEN, is_distinctive, is_figure, is_random, is_secret

Span = tuple[int, int, str]  # and what stands there instead
HARMLESS = 3  # characters at a cut that may be part of a secret, and tell nothing
_TELLING = 8  # characters of a secret that was cut short


class Secrets:
    """Threads may learn while others hide: entries are only added, and readers take copies."""

    def __init__(self) -> None:
        self._labels: dict[str, str] = {}  # by secret
        self._spellings: dict[str, str] = {}  # of the distinctive secrets
        self._led: dict[tuple[str, str], str] = {}  # patterns for the others, by lead and secret
        self._commands: set[tuple[str, ...]] = set()  # a sweep shows us the same ones again and again

    def learn_environment(self, variables: Mapping[str, str]) -> None:
        for name, value in variables.items():
            self._learn(in_value(name, value) if is_secret(name, value) else in_urls(value))

    def learn_command(self, words: Sequence[str]) -> None:
        if (command := tuple(words)) not in self._commands:
            self._learn(in_command(command))
            self._commands.add(command)

    def learn_value(self, name: str, value: Value) -> None:
        items = [as_text(item) for item in (value if isinstance(value, list | tuple) else [value])]
        self.learn_command(items)
        for item in items:
            if is_secret(name, item):
                self._learn(in_value(name, item))

    def learn_plan(self, plan: Plan) -> None:
        steps = (*plan.setup, *plan.warmup, *plan.cleanup, *plan.before_kill, *plan.collect)
        for command in (
            plan.argv,
            plan.checker,
            plan.crash_args,
            plan.tests.list if plan.tests else (),
            *steps,
        ):
            self.learn_command(command)
        for values in (plan.params, plan.env, plan.debug_env, plan.crash_env):
            for name, value in values.items():
                self.learn_value(name, value)
        for answer in plan.answers:
            if asked := re.search(
                r"(?i)assword|passphrase|passcode|token|secret|key|\b(?:pin|otp)\b", answer.prompt
            ):
                self.learn_value(asked[0].replace("assword", "password"), answer.send)

    def learn_alternatives(self, values: Mapping[str, Iterable[Value]]) -> None:
        """Values that a result must tell apart. Their secrets are numbered, alike each time it is resumed."""
        texts = []
        for name, alternatives in values.items():
            for value in alternatives:
                self.learn_value(name, value)
                texts += [(name, as_text(v)) for v in (value if isinstance(value, list | tuple) else [value])]
        held: dict[str, None] = {}
        for name, text in texts:
            found = [secret for _, secret in in_value(name, text)]
            found += [secret for spelling, secret in self._spellings.copy().items() if spelling in text]
            held |= dict.fromkeys(secret for secret in found if secret in self._labels)
        if len(held) > 1:
            self._labels |= {secret: f"[hidden-{number}]" for number, secret in enumerate(held, 1)}

    def _learn(self, found: Found) -> None:
        for lead, secret in found:
            self._labels.setdefault(secret, HIDDEN)
            if is_distinctive(secret):
                self._spellings |= dict.fromkeys(_spellings(secret), secret)
            elif lead:
                either = "|".join(map(re.escape, sorted(_spellings(secret), key=len, reverse=True)))
                pattern = rf"(?<![\w-]){re.escape(lead)}[\"']?[=:, ]{{0,2}}[\"']?({either})(?!\w|\.\d)"
                self._led[lead, secret] = pattern

    def export(self) -> str:
        """For `adopt`, in another process of ours."""
        return json.dumps([self._labels.copy(), list(self._led.copy())])

    def adopt(self, exported: str) -> None:
        labels, led = json.loads(exported)
        self._learn(iter([*(("", secret) for secret in labels), *led]))
        self._labels |= labels

    def values(self) -> list[str]:
        return list(self._labels.copy())

    def spellings(self) -> list[str]:
        """Of the secrets that no text holds by chance."""
        return list(self._spellings.copy())

    def hide(self, text: str) -> str:
        pieces, at = [], 0
        for start, end, label in self.spans(text):
            pieces += [text[at:start], label]
            at = end
        return "".join(pieces) + text[at:]

    def hide_rest(self, text: str) -> str:
        """Text that follows a cut, and so may begin with the end of a secret."""
        ends = (one[at:] for one in self._spellings.copy() for at in range(1, len(one) - HARMLESS))
        size = max((len(end) for end in ends if text.startswith(end)), default=0)
        return HIDDEN * bool(size) + self.hide(text[size:])

    def hide_value(self, name: str, value: str) -> str:
        """A whole value that follows this name or flag."""
        if (name, value) in self._led or is_secret(name, value):
            return self._labels.get(value, HIDDEN)
        return self.hide(value)

    def hide_word(self, before: str, word: str) -> str:
        """A word of a command. A short secret may have been put there with no flag before it."""
        if word in self._labels and ((before, word) in self._led or (before and not is_figure(word))):
            return self._labels[word]
        return self.hide(word)

    def may_be_in(self, encoded: str) -> bool:
        """A quick look at JSON, that misses nothing."""
        if any(spelling[:_TELLING] in encoded for spelling in self._spellings.copy()):
            return True
        if any(not secret.isalnum() or secret in encoded for _, secret in self._led.copy()):
            return True
        return any(formatted(re.sub(r"\\[nrt]", "\n", encoded).replace('\\"', '"').replace('":"', '"\n"')))

    def spans(self, text: str) -> list[Span]:
        """In order. Those that overlap are joined."""
        joined: list[Span] = []
        for start, end, label in sorted(self._found(text), key=lambda span: (span[0], -span[1])):
            if joined and start < joined[-1][1]:
                joined[-1] = joined[-1][0], max(end, joined[-1][1]), joined[-1][2]
            else:
                joined.append((start, end, label))
        return joined

    def open_end(self, line: str) -> int:
        """Where a known secret may have begun, in a line that is not finished; else the line's length."""
        earliest = len(line)
        for spelling in self._spellings.copy():
            at = max(len(line) - len(spelling), -1)
            while 0 <= (at := line.find(spelling[0], at + 1)) < earliest:
                if spelling.startswith(line[at:]):
                    earliest = at
        return earliest

    def _found(self, text: str) -> Iterator[Span]:
        for spelling, secret in self._spellings.copy().items():
            start, end = spelling[:_TELLING], 0
            while (at := text.find(start, end)) >= 0:
                end = at + len(os.path.commonprefix([spelling, text[at : at + len(spelling)]]))  # noqa: RUF071
                if end - at == len(spelling) or text.startswith(("…", "..."), end):
                    yield at, end, self._labels[secret]
                else:
                    end = at + 1
        for (lead, secret), pattern in self._led.copy().items():
            if lead in text:
                yield from ((*found.span(1), self._labels[secret]) for found in re.finditer(pattern, text))
        for at, end in formatted(text):
            yield at, end, self._labels.get(text[at:end], HIDDEN)


def _spellings(secret: str) -> set[str]:
    """As it is, and as shells, JSON, Python, URLs and our own lists write it."""
    if secret.isascii() and secret.isalnum():
        return {secret}
    from urllib.parse import quote

    raw = secret.encode(errors="surrogateescape")
    forms = {secret, raw.decode(errors="replace"), repr(secret)[1:-1], quote(raw, safe="")}
    forms |= {json.dumps(secret, ensure_ascii=plain)[1:-1] for plain in (True, False)}
    forms |= {form.replace(",", "\\,") for form in forms}
    forms |= {form.replace("'", quoted) for form in forms for quoted in ("'\"'\"'", "'\\''")}
    # A terminal changes the ends of lines.
    forms |= {line for line in map(str.strip, secret.splitlines()) if is_distinctive(line)}
    # Logs are searched as Latin-1, which keeps every byte.
    return forms | {form.encode(errors="surrogateescape").decode("latin-1") for form in forms}


KNOWN = Secrets()
KNOWN.learn_environment(os.environ)


def shown_variable(name: str, value: str) -> str:
    """A variable is also hidden for looking random. A parameter is not: it may be a commit."""
    return HIDDEN if is_random(value) else KNOWN.hide_value(name, value)
