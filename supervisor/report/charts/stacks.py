"""Merges stacks into one tree across threads, processes and ranks, and lays out a flame graph."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ...model.base import Frozen
from ...model.run import Crash, Profile, RunResult
from ...model.stacks import Frame, Stack
from ...vendors.ownership import caption, most_telling_first, own_frame
from ..words import clip, percent

ROLES = ("culprit", "busy", "waiting", "idle")
MAX_NESTING = 5
MAX_DEPTH = 100  # frames of one stack
MAX_FLAME_ROWS = 32
MAX_FLAME_BOXES = 1000


class Group(Frozen, frozen=True):
    """A stack, and who shares it."""

    stack: Stack
    threads: int
    ranks: tuple[int, ...] = ()
    shown: bool = True  # False: there is no room for its frames, so it is only counted


class Branch(Frozen, frozen=True):
    """Frames that some threads share, outermost first, and where the threads go from there."""

    frames: list[Frame]
    groups: list[Group]
    branches: list["Branch"]

    @property
    def role(self) -> str:
        return min((group.stack.role for group in self.groups), key=ROLES.index)

    @property
    def shown(self) -> bool:
        return any(group.shown for group in self.groups)

    @property
    def threads(self) -> int:
        return sum(group.threads for group in self.groups)

    @property
    def ranks(self) -> list[int]:
        return [rank for group in self.groups for rank in group.ranks]

    @property
    def tids(self) -> list[int]:
        return [tid for group in self.groups for tid in group.stack.tids]

    @property
    def caption(self) -> str:
        """Where its stacks differ, only their language."""
        first = self.groups[0].stack
        return caption(first if len(self.groups) == 1 else replace(first, label="", waits_on=""))

    @property
    def processes(self) -> list[str]:
        return list(dict.fromkeys(group.stack.process for group in self.groups if group.stack.process))


class StackTree(Frozen, frozen=True):
    branches: list[Branch]
    modules: list[tuple[str, str]]  # the path and build id of each object with a frame that has no name


def gist(frames: Sequence[Frame]) -> Sequence[Frame]:
    """Without the C runtime's start-up, or what it does inside the call that was made to it."""
    own = [
        depth for depth, frame in enumerate(frames) if not frame.in_c_runtime and frame.function != "_start"
    ]
    return frames[max(own[0] - 1, 0) : own[-1] + 1] if own else frames


def called(frames: Sequence[Frame]) -> Frame | None:
    """The library call that the user's code is in."""
    inner = frames[: _own_depth(frames)]
    return next((frame for frame in reversed(inner) if frame.function), inner[-1] if inner else None)


def nearest(frames: Sequence[Frame], most: int = 5) -> list[Frame]:
    """A few of the innermost, always with the user's own and the call that it is in."""
    kept = list(gist(frames))
    if (depth := _own_depth(kept)) < most:
        return kept[:most]
    return [kept[0], Frame(f"… {depth - 2:,} frames …", ""), *kept[depth - 1 : depth + most - 3]]


def _own_depth(frames: Sequence[Frame]) -> int:
    own = own_frame(frames)
    return next((depth for depth, frame in enumerate(frames) if frame is own), 0)


def of_thread(stacks: Iterable[Stack], tid: int) -> Sequence[Frame]:
    """Its frames, in its own language if it has them."""
    found = [stack for stack in stacks if tid in stack.tids and stack.frames]
    return most_telling_first(found)[0].frames if found else ()


def grouped(stacks: Iterable[Stack]) -> list[Group]:
    return [Group(stack, len(stack.tids)) for stack in stacks]


def of_crash(crash: Crash) -> list[Group]:
    return grouped([replace(stack, role="culprit") for stack in crash.stacks[:1]] + list(crash.stacks[1:]))


def by_importance(groups: Iterable[Group]) -> list[Group]:
    return sorted(groups, key=lambda group: (ROLES.index(group.stack.role), group.stack.language == "native"))


def telling_stack(run: RunResult) -> Stack | None:
    """Where it crashed, or where the last stall's culprit was: in its own language's terms if it has them."""
    if run.crash:
        return next(iter(run.crash.stacks), None)
    stacks = run.stalls[-1].stacks if run.stalls and run.stalls[-1].end_s is None else ()
    culprits = [stack for stack in stacks if stack.role == "culprit" and stack.frames]
    return next(iter(most_telling_first(culprits)), None)


def tree(groups: Iterable[Group], max_frames: int = 4000) -> StackTree:
    """Merged from the outermost frames in. The most important stacks that fit in max_frames are shown."""
    paths = []
    for group in by_importance(groups):
        frames = shortened(group.stack.frames)[::-1]
        paths.append((replace(group, shown=max_frames > 0), frames))
        max_frames -= len(frames) + 5
    unnamed = (frame for group, frames in paths if group.shown for frame in frames if not frame.function)
    modules = {frame.module: frame.build_id for frame in unnamed if frame.build_id}
    return StackTree(_merge(paths, 0), list(modules.items())[:50])


def shortened(frames: Sequence[Frame]) -> list[Frame]:
    if len(frames) <= MAX_DEPTH:
        return list(frames)
    return [
        *frames[: MAX_DEPTH - 11],
        Frame(f"… {len(frames) - MAX_DEPTH + 1:,} frames …", ""),
        *frames[-10:],
    ]


def _key(frames: list[Frame], index: int) -> tuple[object, ...]:
    """Threads that run the same function at the tip are in one place, whatever instruction each is at."""
    if index >= len(frames):
        return ()
    frame = frames[index]
    tip = frame.function and index == len(frames) - 1
    return frame.function, frame.library, frame.line, None if tip else frame.offset


def _merge(paths: list[tuple[Group, list[Frame]]], nesting: int) -> list[Branch]:
    forks: dict[object, list[tuple[Group, list[Frame]]]] = {}
    for group, frames in paths:
        # Too deep to indent again, only stacks that are the same all the way stay together.
        reach = len(frames) if nesting >= MAX_NESTING else 1
        key = (group.stack.language, *(_key(frames, i) for i in range(reach)))
        forks.setdefault(key, []).append((group, frames))
    branches = []
    counted = []
    for fork in forks.values():
        if not any(group.shown for group, _ in fork):
            counted += [group for group, _ in fork]
            continue
        first, shared = fork[0][1], 0
        while shared < len(first) and all(_key(frames, shared) == _key(first, shared) for _, frames in fork):
            shared += 1
        rest = [(group, frames[shared:]) for group, frames in fork]
        further = _merge(rest, nesting + 1) if any(frames for _, frames in rest) else []
        branches.append(Branch(first[:shared], [group for group, _ in fork], further))
    return branches + [Branch([], counted, [])] * bool(counted)


class Box(Frozen, frozen=True):
    at: float
    width: float
    row: int
    name: str
    title: str


def flame(profile: Profile) -> list[Box]:
    """Callers below, callees above. Where there are too many rows, it is the outermost that go."""
    total = sum(count for _, count in profile.stacks)
    samples: Counter[tuple[str, ...]] = Counter()
    for names, count in profile.stacks:
        samples[names[-MAX_FLAME_ROWS:]] += count
    starts: dict[tuple[str, ...], int] = {}
    widths: Counter[tuple[str, ...]] = Counter()
    seen = 0
    for names, count in sorted(samples.items()):
        for depth in range(1, len(names) + 1):
            starts.setdefault(names[:depth], seen)
            widths[names[:depth]] += count
        seen += count
    return [
        Box(
            at=round(100 * starts[path] / total, 2),
            width=round(100 * count / total, 2),
            row=len(path) - 1,
            name=clip(path[-1], 160),
            title=f"{clip(path[-1], 160)}: {count} of {total} samples, {percent(count / total)}",
        )
        for path, count in widths.most_common(MAX_FLAME_BOXES)
        if count
    ]
