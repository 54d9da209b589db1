"""Everything that the rules may consult about one look at a stall."""

from collections.abc import Mapping, Sequence

from ..model.base import Frozen
from ..model.evidence import Look
from ..model.stacks import Frame
from .graph import WaitGraph
from .interval import Interval, ThreadChange
from .rhythm import Rhythms
from .spin import SpinReading


class Situation(Frozen, frozen=True):
    look: Look
    interval: Interval
    rhythms: Rhythms
    graph: WaitGraph
    readings: Mapping[int, SpinReading]  # of the busy threads
    native: Mapping[int, Sequence[Frame]]
    python: Mapping[int, Sequence[Frame]]
    # A deadline that is nearer than this is waited for, even if its thread may be a bystander.
    horizon_s: float
    age_s: float  # since the first look

    @property
    def changes(self) -> Mapping[int, ThreadChange]:
        return self.interval.changes

    def frames(self, tid: int) -> Sequence[Frame]:
        return self.native.get(tid, ())
