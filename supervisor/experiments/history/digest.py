"""The little that a history needs of each result. The index stores it; digesting.py makes it."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec
from msgspec.structs import force_setattr

from ...model.base import Frozen
from ...model.run import Metric
from ...model.signature import Signature
from ...model.verdict import Outcome

# Raise this when a digest's shape or meaning changes, so that indexes are made again.
EDITION = 2


class KeptMetric(Metric, frozen=True, array_like=True, gc=False):
    """Stored without its field names."""


class PassedRun(Frozen, frozen=True, array_like=True, gc=False):
    outcome: Outcome
    duration_s: float
    metrics: tuple[KeptMetric, ...]


class Sighting(Frozen, frozen=True, array_like=True, gc=False):
    folder: str  # relative to the result's
    outcome: Outcome
    signature: Signature
    known: bool = False


class Machine(NamedTuple):
    host: str
    cpu: str
    gpus: str
    device: str  # the variables that choose among them


CaseKey = tuple[str, tuple[tuple[str, str], ...], Machine]


class CaseDigest(Frozen, frozen=True, array_like=True, gc=False):
    """One case's runs within one result."""

    name: str
    params: tuple[tuple[str, str], ...]
    machine: Machine
    host: str  # the real one, where a label stands for it in `machine`
    user: str
    command: tuple[str, ...]
    folder: str  # relative to the result's: of its worst run, or else its first
    outcome: Outcome  # the worst
    runs: int
    count: int  # of the runs with that outcome
    judged: int  # of the runs that passed or showed a fault
    sightings: tuple[Sighting, ...]
    passed: msgspec.Raw  # a list of PassedRun, which is decoded for one case at a time
    whole: bool = False  # it stands for a suite or sweep itself, and says whether that could be run

    @property
    def case(self) -> CaseKey:
        return self.name, self.params, self.machine

    def case_without(self, params: Collection[str]) -> CaseKey:
        kept = tuple(pair for pair in self.params if pair[0] not in params) if params else self.params
        return self.name, kept, self.machine


class Digest(Frozen, frozen=True, array_like=True, gc=False):
    kind: str
    started_at: str
    at_s: float  # the same, since 1970
    labels: dict[str, str]
    routine: bool  # False: a search or a comparison
    cases: tuple[CaseDigest, ...]


class Entry(NamedTuple):
    folder: str  # relative to the top one
    digest: Digest


Appearance = tuple[int, CaseDigest]
"""A case within the entry of this index."""

encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Digest).decode
decode_passed = msgspec.msgpack.Decoder(list[PassedRun]).decode


def decode(data: bytes, shared: dict[object, object]) -> Digest:
    """What is the same night after night is held once, in `shared`."""
    digest = _decode(data)
    for seen in digest.cases:
        force_setattr(seen, "passed", seen.passed.copy())  # As decoded, it holds on to all of `data`.
        for field in ("name", "params", "machine", "host", "user", "command"):
            value = getattr(seen, field)
            force_setattr(seen, field, shared.setdefault(value, value))
    return digest
