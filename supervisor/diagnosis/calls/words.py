"""Says what a process's compute calls wait for, and what is worth knowing of a run's calls afterwards."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ...model.calls import COMMANDS, Build, Call, Calls, Ring
from ...model.run import RunResult
from ...model.verdict import Finding
from ...text.calls import brief_time, short_name, sizes
from ...text.units import counted, format_bytes, format_duration
from ...vendors.apis import DRIVER_LIBRARIES, collective_of, error_name
from .heads import Head, awaited_head, blocker_of, heads, is_over, is_overdue, like
from .summary import options_of

# The call waits for: a launch or another command that is, or may be, under way; one that is far beyond its
# like; an event that only the program can set; nothing that is left; a compiler; or we cannot say.
Holdup = Literal["command", "overdue", "gate", "nothing", "build", "unknown"]
CALL_FINDINGS = ("slow-build", "failed-call", "unfinished-launch")
_LONGEST_OPTIONS = 200
_SLOW_BUILD_S = 10.0
_SETTLED_S = 1.0  # longer than any driver takes to wake a waiter
_NEXT_STEPS: dict[Holdup, str] = {
    "gate": "Look in the program, not the driver: find what should have called clSetUserEventStatus.",
    "nothing": "Look in the driver, not the program: it has not woken a caller whose work is done.",
    "overdue": "Look for a loop or a barrier in that kernel which this launch's data can keep from ending.",
}


class Account(NamedTuple):
    ring: Ring
    call: Call | None  # that has not returned
    head: Head | None
    holdup: Holdup
    text: str  # whole sentences

    @property
    def evidence(self) -> tuple[str, ...]:
        facts = []
        if self.call:
            age = format_duration(self.ring.at_s - self.call.start_s)
            facts.append(f"{self.call.name} was called {age} ago, and has not returned.")
        launch = self.head.command if self.head else self.call
        if launch and launch.kernel and (options := options_of(self.ring, launch)) is not None:
            facts.append(f"Kernel {short_name(launch.kernel)} was built with {_options(options)}.")
        if failed := next((call for call in reversed(self.ring.calls) if call.error), None):
            facts.append(
                f"Its last failed call was {failed.name}, with {error_name(failed.name, failed.error)}."
            )
        return tuple(facts)

    @property
    def next_step(self) -> str:
        return _NEXT_STEPS.get(self.holdup, "")


def accounts(ring: Ring) -> list[Account]:
    """One for each call under way, oldest first; if there is none, one for a launch that is."""
    found = [_of_call(ring, call) for call in sorted(ring.in_progress, key=lambda call: call.start_s)]
    if not found and (head := next(iter(heads(ring)), None)) and head.state != "unknown":
        return [_of_head(ring, None, head)]
    return found


def _of_call(ring: Ring, call: Call) -> Account:
    if call.kind == "build":
        age, options = format_duration(ring.at_s - call.start_s), options_of(ring, call)
        built = f", with {_options(options)}" if options is not None else ""
        return Account(ring, call, None, "build", f"Build {call.build:,} has taken {age} so far{built}.")
    blocker = blocker_of(ring, call)
    if blocker and blocker.kind == "gate":
        return Account(
            ring, call, None, "gate", f"It waits for a user event that was never set.{_tally(ring)}"
        )
    # Freeing memory and loading code wait for the whole device, and so may any call that names no queue.
    if (
        head := awaited_head(ring, call)
        if call.queue or call.kind == "wait"
        else next(iter(heads(ring)), None)
    ):
        return _of_head(ring, call, head)
    if call.kind in COMMANDS:
        text = f"{_capital(_named(call))} has not returned, and nothing noted is ahead of it.{_tally(ring)}"
        return Account(ring, call, None, "unknown", text)
    if call.kind == "wait" and _all_done(ring, call):
        text = f"It has not returned, though all the work that it waits for is done.{_tally(ring)}"
        return Account(ring, call, None, "nothing", text)
    return Account(ring, call, None, "unknown", _tally(ring).strip())


def _all_done(ring: Ring, wait: Call) -> bool:
    queues = [queue for queue in ring.queues if wait.every_queue or queue.number == wait.queue]
    settled = all(ring.at_s - max(queue.done_s or 0, wait.start_s) > _SETTLED_S for queue in queues)
    # An event that we never saw may be anything, and only the driver knows that a stream is idle.
    whole = ring.fresh and not ring.partial and wait.events <= len(wait.awaits)
    return bool(queues) and settled and whole and all(_drained(ring, queue.number, wait) for queue in queues)


def _drained(ring: Ring, number: int, wait: Call) -> bool:
    queue = next(queue for queue in ring.queues if queue.number == number)
    awaited = queue.submitted if wait.every_queue else wait.order
    commands = [call for call in ring.calls if call.queue == number and call.kind in COMMANDS]
    after = [call for call in commands if queue.done < call.order <= awaited]
    seen_to_end = awaited > 0 and (queue.done_s or 0) > wait.start_s
    whole = len(after) >= awaited - queue.done and all(is_over(ring, call) for call in after)
    return whole and (seen_to_end or bool(after) or wait.name == "clFinish")


def _of_head(ring: Ring, call: Call | None, head: Head) -> Account:
    overdue = is_overdue(head, awaited=call is not None and (call.kind == "wait" or call.blocking))
    subject, age = _capital(_named(head.command)), format_duration(head.age_s)
    if head.state == "gated":
        text = f"{subject} has not started: it waits for a user event that was never set."
    elif head.blocker:
        text = f"{subject} has not started: it waits for {_named(head.blocker)}."
    elif head.state == "running":
        verb = "waited" if head.command.kind == "barrier" else "run"
        # We may have learnt only just now that those before it are done.
        unseen_s = head.since_s - head.command.start_s
        text = f"{subject} has {verb} for {'at least ' * (unseen_s > head.age_s)}{age}{_against(head)}."
    elif head.state == "unstarted":
        unflushed = "" if call else " Nothing waits for it, so its queue may never have been flushed."
        text = f"{subject} has not started after {age}, though nothing noted is ahead of it.{unflushed}"
    else:
        text = f"{_range(head)} has not been seen to complete in {age}{_against(head)}."
    behind = head.launches - sum(call.kind == "launch" for call in head.candidates)
    queued = (
        f" {counted(behind, 'more launch is', 'more launches are')} queued."
        if behind > 0 and head.exact
        else ""
    )
    holdup: Holdup = "overdue" if overdue else "gate" if head.state == "gated" else "command"
    return Account(ring, call, head, holdup, f"{text}{queued}{_tally(ring)}")


def _range(head: Head) -> str:
    launches = [call for call in head.candidates if call.kind == "launch"]
    if head.exact or not launches:
        return _capital(_named(head.command)) + (", or a command after it," * (not head.exact))
    first, count = launches[0], counted(head.launches, "launch is", "launches are")
    if head.command.order > head.queue.done + 1 and head.queue.ordered:
        return f"{count} queued, among them {_named(first)}. The first of them"
    if len(launches) == 1:
        return f"{_capital(_named(first))}, or a command beside it,"
    kernels = list(dict.fromkeys(short_name(call.kernel or "") for call in launches))
    others = f", and including {', '.join(kernels[1:4])}{' and others' * (len(kernels) > 4)}" * (
        len(kernels) > 1
    )
    all_unknown = len(head.candidates) == len(head.pending)
    which = "The last of them" if all_unknown else f"One of the first {len(launches):,}"
    return f"{count} queued, starting with {_named(first)}{others}. {which}"


def _against(head: Head) -> str:
    usual = like(head.ring, next((call for call in head.candidates if call.kind == "launch"), head.command))
    if not usual:
        return ""
    took = f"took {'' if usual.exact else 'at most '}{brief_time(usual.typical_s)}"
    before = "before it" if head.exact else "like the first"
    return (
        f"; the one {before} {took}"
        if usual.launches == 1
        else f"; the {usual.launches:,} {before} {took} each"
    )


def _tally(ring: Ring) -> str:
    return f" {counted(ring.completed, 'launch', 'launches')} completed." if ring.completed else ""


def _named(call: Call) -> str:
    if call.kind != "launch":
        amount = f" of {format_bytes(call.size_bytes)}" if call.size_bytes else ""
        nouns = {"transfer": "transfer", "host-task": "host function", "barrier": "barrier"}
        return f"a {nouns.get(call.kind, 'call')}{amount} ({call.name or 'a marker'})"
    return launch_named(call.kernel or "", call.number, sizes(call))


def launch_named(kernel: str, number: int, shape: str) -> str:
    name, collective = short_name(kernel), collective_of(kernel)
    if kernel == "(CUDA graph)":
        return f"launch {number:,} of a CUDA graph"
    if collective:
        return f"launch {number:,} of the NCCL collective {collective} ({name})"
    return f"launch {number:,} of kernel {name}{f' ({shape})' * bool(shape)}"


def _options(options: str) -> str:
    options = re.sub(r"-I \"?\S*/pyopencl/cl\b\"?", "", options).strip()  # pyopencl adds this to every build.
    # Between words, since half a secret would not be recognised.
    whole = len(options) <= _LONGEST_OPTIONS
    shown = options if whole else f"{options[:_LONGEST_OPTIONS].rpartition(' ')[0]} …"
    return f'the options "{shown}"' if options else "no options"


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def findings(calls: Calls, outcome: str) -> Iterator[Finding]:
    """A program that passes may have meant its failed calls, as when it probes for a feature."""
    slowest = max(calls.builds, key=_length_s, default=None)
    if slowest and _length_s(slowest) > _SLOW_BUILD_S:
        took = format_duration(_length_s(slowest))
        text = f"Build {slowest.number:,} ({slowest.name}) took {took}, with {_options(slowest.options)}."
        yield Finding("slow-build", text)
    if outcome not in ("failed", "crashed"):
        return
    if failed := next((call for call in reversed(calls.failed) if call.error), None):
        build = next((b for b in calls.builds if (b.pid, b.number) == (failed.pid, failed.build)), None)
        what = f" for {_named(failed)}" if failed.kind == "launch" else ""
        why = f", with {_options(build.options)}: {build.message}" if build and build.message else ""
        error = error_name(failed.name, failed.error)
        text = f"Its last failed call was {failed.name}{what}, which gave {error}"
        yield Finding("failed-call", f"{text}{why.rstrip('.')}.")
    if outcome == "crashed" and (calls.pending or calls.in_progress):
        inside = f"It died in {calls.in_progress[-1].name}." if calls.in_progress else ""
        first = calls.pending[0] if calls.pending else None
        more = f", nor had {calls.pending_count - 1:,} more" * (calls.pending_count > 1)
        named = first and _capital(launch_named(first.kernel, first.number, sizes(first)))
        unfinished = f"{named} had not been seen to complete{more}." if first else ""
        yield Finding("unfinished-launch", f"{inside} {unfinished}".strip())


def made_unseen_calls(run: RunResult) -> bool:
    """None was recorded, though it had a compute driver loaded."""
    stacks = (*(run.crash.stacks if run.crash else ()), *(s for stall in run.stalls for s in stall.stacks))
    paths = [library.path for library in run.environment.libraries]
    paths += [frame.module for stack in stacks for frame in stack.frames]
    return not run.calls and any(DRIVER_LIBRARIES.search(path) for path in paths)


def _length_s(build: Build) -> float:
    return (build.end_s or build.start_s) - build.start_s
