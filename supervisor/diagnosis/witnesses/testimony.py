"""What a witness says. To add one, write a class with `hear`, and list it in diagnoser.WITNESSES."""

from collections.abc import Iterable
from typing import Literal, Protocol

from ...model.base import Frozen
from ...model.verdict import CauseKind
from ..situation import Situation


class Testimony(Frozen, frozen=True, kw_only=True):
    """Of the time since the last look.

    advanced: the run works, and this is its cause. It needs a `kind` and a `summary`.
    still: this got nowhere. Of a device, it is what the thread waits for, and `summary` may word the cause.
    blind: it may have advanced unseen, so a run that may be waiting for it is not stuck.
    """

    state: Literal["advanced", "still", "blind"]
    about: Literal["cpu", "data", "device"]
    pid: int | None = None  # None: the whole tree
    tid: int | None = None  # of a device, a thread that waits for it; None: any may
    kind: CauseKind | None = None
    summary: str = ""  # a whole sentence
    evidence: tuple[str, ...] = ()
    next_step: str = ""
    doubt: str = ""  # why this is no proof, as a clause: "it reads a clock". Empty if it is proof.
    overrules: bool = False  # a `still` that holds even if another witness saw its device or thread advance


class Witness(Protocol):
    """One is made for each stall, so it may remember earlier looks. It must do no I/O."""

    def hear(self, situation: Situation) -> Iterable[Testimony]: ...


def upheld(heard: list[Testimony]) -> list[Testimony]:
    """Without what is overruled, nor one witness's blindness where another has seen."""

    def stands(one: Testimony) -> bool:
        return one.state == "still" or not any(
            other.state == "still"
            and other.about == "device"
            and (one.about == "device" or (other.overrules and one.tid is not None and one.tid == other.tid))
            and (one.pid is None or other.pid in (None, one.pid))
            and (other.overrules or one.state == "blind")
            for other in heard
        )

    return list(filter(stands, heard))
