"""The machine and the software under a run."""

from .base import Frozen


class Environment(Frozen, frozen=True, kw_only=True):
    host: str = ""
    user: str = ""
    home: str = ""
    kernel: str = ""
    distribution: str = ""
    cpu: str = ""
    detailed: bool = False  # whether the costly part was gathered
