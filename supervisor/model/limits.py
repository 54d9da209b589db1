"""The limits of one run, once the recipe and the user have had their say."""

from typing import Any, Literal

from msgspec.structs import replace

from .base import Frozen

EndOn = Literal["proven", "likely"]
"""What ends a stuck run: only proof that nothing could move it on, or that it looks stuck."""


class Limits(Frozen, frozen=True, kw_only=True):
    stall_after_s: float = 10.0
    hang_after_s: float = 300.0
    timeout_s: float | None = None
    grace_s: float = 2.0  # between TERM and KILL
    max_rss_bytes: int | None = None
    # Predicted seconds by phase name, and under "" for the whole run. Far beyond one, the run is overdue.
    expected_s: dict[str, float] = {}
    end_on: EndOn | None = None  # None acts as "proven", and is in results that are older than this choice
    end_on_stated: bool = False  # by the user or the recipe; otherwise it follows from hang_after
    runner: str | None = None  # a suite's, whose own deadline for a test does not put off `likely`
    lead_in_s: float | None = None  # for what comes before the first phase
    # For a trial with no time limit: after looking stuck for this long, it is ended as unfinished.
    give_up_after_s: float | None = None

    def stating(self, **stated: Any) -> "Limits":
        """With what a recipe or the user says. Whoever states a hang_after knows their program."""
        if "end_on" in stated or self.end_on_stated:
            return replace(self, **stated, end_on_stated=True)
        return replace(
            self, **stated, end_on="likely" if "hang_after_s" in stated else self.end_on or "proven"
        )
