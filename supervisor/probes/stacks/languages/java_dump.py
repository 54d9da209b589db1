"""Reads HotSpot's thread dump."""

import re
from dataclasses import dataclass, field

from ....model.stacks import Frame
from .subject import source_frame

_HEAD = re.compile(r'^"(?P<name>.*)" .*\bnid=(?P<tid>\w+)')
_FRAME = re.compile(r"\tat (?P<function>[^(]+)\((?:[^/)]*/)*(?P<file>[^:)]*\.\w+)?(?::(?P<line>\d+))?")
_LOCK = re.compile(r"\t- (?P<verb>[a-z ()-]+?) +<(?P<address>0x\w+)> \((?P<what>.*)\)")
# The JVM names the owner of a java.util.concurrent lock only in a deadlock.
_OWNED = re.compile(
    r'^"(.*)":\n +waiting for ownable synchronizer .*\n +which is held by "(.*)"$', re.MULTILINE
)
_ENTERING = ("waiting to lock", "waiting to re-lock in wait()")


@dataclass
class JavaThread:
    name: str
    tid: int
    frames: list[Frame] = field(default_factory=list)
    waits_on: str = ""
    held_up_by: int | None = None  # only where that can never end
    timed: bool = False
    locks: dict[str, str] = field(default_factory=dict)  # by address, the first thing said of each


def parse(dump: str) -> list[JavaThread]:
    threads: list[JavaThread] = []
    listing, _, deadlocks = dump.partition("\nFound one Java-level deadlock")
    for line in listing.split("\n"):
        if found := _HEAD.match(line):
            threads.append(JavaThread(found["name"], int(found["tid"], 0)))
        elif not threads:
            continue
        elif found := _FRAME.match(line):
            frame = source_frame(found["function"], found["file"] or "", int(found["line"] or 0))
            threads[-1].frames.append(frame)
        elif found := _LOCK.match(line):
            threads[-1].locks.setdefault(found["address"], found["verb"])
            if found["verb"].startswith(("waiting", "parking")):
                threads[-1].waits_on = found["what"]
        elif "State: TIMED_WAITING" in line:
            threads[-1].timed = True
    _link(threads, dict(_OWNED.findall(deadlocks)))
    return threads


def _link(threads: list[JavaThread], owner_names: dict[str, str]) -> None:
    holders = {address: t for t in threads for address, verb in t.locks.items() if verb == "locked"}
    names = [thread.name for thread in threads]
    named = {thread.name: thread for thread in threads if names.count(thread.name) == 1}
    edges: dict[int, int] = {}
    for thread in threads:
        holder = next((holders.get(at) for at, verb in thread.locks.items() if verb in _ENTERING), None)
        gives_up = thread.timed or any("Interruptibly" in (f.function or "") for f in thread.frames)
        if not holder and thread.name in named and not gives_up:
            holder = named.get(owner_names.get(thread.name, ""))
        if holder:
            thread.waits_on += f', held by "{holder.name}"'
            edges[thread.tid] = holder.tid
    # A dump is kept for several looks. Only the waits that lead into a cycle are sure to last.
    while ending := [tid for tid, holder_tid in edges.items() if holder_tid not in edges]:
        for tid in ending:
            del edges[tid]
    for thread in threads:
        thread.held_up_by = edges.get(thread.tid)
