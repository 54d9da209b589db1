"""Recognises kernel messages and ties them to a process tree. Opens no log and reads no clock."""

import re
from collections.abc import Collection, Mapping

from msgspec.structs import replace

from ...model.base import Frozen
from ...model.machine import KernelMessage
from ...model.verdict import Confidence
from ...vendors.kernel_log import COMMON_NAMES, CONTINUATION, RULES

_TEXT_LIMIT = 1024  # the kernel's own
_CONTINUED_WITHIN_S = 5.0


class LogRecord(Frozen, frozen=True):
    text: str
    stamp_s: float | None = None  # on the kernel's clock


class Sighting(Frozen, frozen=True):
    """A recognised message, before we know whose it is."""

    message: KernelMessage
    ids: tuple[int, ...] = ()
    bystander: bool = False


def parse_record(line: str) -> LogRecord | None:
    """A line of /dev/kmsg, dmesg or a syslog file. None for one that is not the kernel's own text."""
    if header := re.match(r"(\d{1,4}),\d+,(\d{1,20}),[^;]*;", line):
        if int(header[1]) >> 3:  # Only the kernel can write facility 0.
            return None
        # Every byte outside printable ASCII comes escaped.
        text = re.sub(r"(?:\\x[\da-f]{2})+", _unescape, line[header.end() :])
        return LogRecord(text, int(header[2]) / 1e6)
    return None if line.startswith(" ") else LogRecord(line)


class Recogniser:
    """Takes lines in order, since amdgpu names the process on a line after the fault."""

    def __init__(self) -> None:
        self._unnamed: KernelMessage | None = None

    def feed(self, text: str, at_s: float) -> Sighting | None:
        """A line that continues a message gives that message again, longer and with its process."""
        text = text[:_TEXT_LIMIT].rstrip()
        for rule in RULES:
            if rule.key in text and (match := re.search(rule.pattern, text)):
                message = KernelMessage(
                    at_s=at_s,
                    text=text,
                    kind=rule.kind,
                    explanation=rule.explanation.format_map(match.groupdict()),
                    gpu_fault=rule.gpu_fault,
                    device=_device(text),
                )
                self._unnamed = message if rule.continued else None
                # Some versions put the process on the fault's own line.
                named = re.search(CONTINUATION, text) if rule.continued else None
                return _named(message, named or match, rule.bystander)
        earlier = self._unnamed
        if earlier and at_s - earlier.at_s < _CONTINUED_WITHIN_S and (match := re.search(CONTINUATION, text)):
            self._unnamed = None
            return _named(replace(earlier, text=f"{earlier.text}\n{text}"), match, False)
        return None


def whose(
    sighting: Sighting, ours: Mapping[int, str], *, host_pids: bool, our_devices: Collection[str] = ()
) -> Confidence | None:
    """Whether a message names our tree. The pids logged are the host's, no use in a container."""
    message = sighting.message
    # A thread may have its own name, so any name in the tree will do.
    named = message.process is not None and message.process in ours.values()
    if host_pids:
        if not any(number in ours for number in sighting.ids):
            return None
        # Under another name, the pid may have been reused, or the process may have run exec unseen.
        return "proven" if (named or message.process is None) and not sighting.bystander else "likely"
    if not named:
        return None
    if not message.gpu_fault or message.device in our_devices:
        return "likely"
    # A wrong tie here would end a healthy run for a fault in the container next door.
    elsewhere = message.device and our_devices
    return None if elsewhere or re.fullmatch(COMMON_NAMES, message.process or "") else "likely"


def _named(message: KernelMessage, match: re.Match[str], bystander: bool) -> Sighting:
    groups = match.groupdict()
    ids = tuple(number for key in ("pid", "tid") if (number := int(groups.get(key) or 0)))
    process = groups.get("comm") or None
    return Sighting(replace(message, pid=ids[0] if ids else None, process=process), ids, bystander)


def _unescape(escapes: re.Match[str]) -> str:
    return bytes.fromhex(escapes[0].replace("\\x", "")).decode(errors="replace")


def _device(text: str) -> str | None:
    # NVIDIA leaves the function out.
    found = re.search(r"\b([\da-f]{4}:[\da-f]{2}:[\da-f]{2})(\.\d)?", text)
    return found[1] + (found[2] or ".0") if found else None
