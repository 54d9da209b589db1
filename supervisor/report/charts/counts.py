"""A search's run time against the count that it varied."""

from ...model.base import Frozen
from ...model.searches import Fit
from .axes import Scale, Tick


class Dot(Frozen, frozen=True):
    x: float
    y: float
    judgement: str
    title: str


class Chart(Frozen, frozen=True):
    param: str
    across: list[Tick]
    up: list[Tick]
    dots: list[Dot]
    curve: str  # a path in a box 100 wide and 100 high
    formula: str
    boundary: tuple[float, float] | None  # its left edge and its width
    logarithmic: str  # which axes are, as a sentence


def curve(fit: Fit, x: Scale, y: Scale) -> str:
    seconds = ((step / 2, fit.seconds(x.value_at(step / 2))) for step in range(201))
    steps = [f"{at:g} {100 - y(s):.2f}" for at, s in seconds if y.low <= s <= y.high]
    return "M" + "L".join(steps) if steps else ""


def formula(fit: Fit, param: str) -> str:
    power = {1: "", 2: "²", 3: "³"}.get(fit.power, f"^{fit.power}")
    return f"{fit.fixed_s:.3g} s" + (f" + {fit.each_s:.3g} s × {param}{power}" if fit.each_s else "")
