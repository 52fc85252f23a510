"""What the chart shows."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Bar:
    """One feature. It is compared and hashed by value, so an unchanged chart is not redrawn."""

    name: str
    drops: tuple[float, ...]  # every trial's, landed or not, so that the axis holds still
    landed: float  # how many trials are on show; a fraction grows the bar between two
    interval: tuple[float, float] | None = None
    indistinct: bool = False
    previous: float | None = None
    selection: float | None = None
    active: bool = False

    @property
    def shown(self) -> tuple[float, ...]:
        return self.drops[: math.ceil(self.landed)]

    @property
    def finished(self) -> bool:
        return self.landed >= len(self.drops)


@dataclass(frozen=True)
class Chart:
    """Some bars and their words."""

    title: str
    facts: str
    bars: tuple[Bar, ...]
    span: tuple[float, float]  # the least and the greatest value that any feature needs
    null: float = 0.0  # where a feature that does not matter lies
    footer: str = ""
    warnings: tuple[str, ...] = ()
    selection: str = ""  # the key's words for the selection's bars
    first: int = 0  # how many features come before these bars
