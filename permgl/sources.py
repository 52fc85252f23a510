"""Where a `Problem` comes from. Importing this is quick; the heavy imports wait for `load`."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from permgl.datasets.presets import MAX_DEMO_ROWS, MAX_NOISE, MIN_DEMO_ROWS, PRESETS
from permgl.errors import PermglError
from permgl.progress import Progress, silent

if TYPE_CHECKING:
    from permgl.data.problem import Problem, Task


@dataclass(frozen=True)
class Demo:
    """A built-in example. `sample` seeds its data; `noise` is the share of flipped labels."""

    preset: str = "basic"
    rows: int = 20_000
    noise: float = 0.1
    sample: int = 0

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise PermglError(
                f"There is no preset {self.preset!r}. Choose from: {', '.join(PRESETS)}."
            )
        if not isinstance(self.rows, Integral) or not MIN_DEMO_ROWS <= self.rows <= MAX_DEMO_ROWS:
            raise PermglError(
                f"The demo's rows must be a whole number from {MIN_DEMO_ROWS} to "
                f"{MAX_DEMO_ROWS:,}, not {self.rows!r}."
            )
        if not isinstance(self.noise, Real) or not 0 <= self.noise <= MAX_NOISE:
            raise PermglError(
                f"The demo's noise is a share of the labels, from 0 to {MAX_NOISE}, "
                f"not {self.noise!r}."
            )

    @classmethod
    def chosen(cls, **choices: Any) -> Demo:
        """The demo with a user's own choices, each of which must have an effect."""
        demo = cls(**choices)
        if not PRESETS[demo.preset].generated and choices.keys() & {"rows", "noise"}:
            raise PermglError(
                f"The {demo.preset} preset is real data, so rows and noise cannot be chosen. "
                "Leave them out."
            )
        return demo

    def load(self, progress: Progress = silent) -> Problem:
        from permgl.datasets import demo

        if PRESETS[self.preset].generated:
            return demo.generated(self.preset, self.rows, self.noise, self.sample, progress)
        return demo.breast_cancer(self.sample, progress)


@dataclass(frozen=True)
class Files:
    """A table on disk, with a saved model or else a default one fitted on part of the rows."""

    table: Path
    target: str
    model: Path | None = None
    task: Task | None = None
    positive: Any = None
    ignore: tuple[str, ...] = ()  # columns kept from the default model
    trust: tuple[str, ...] = ()  # types that a skops file may hold; "*" is any
    seed: int = 0  # of the default model and its split
    decimal: Literal[".", ","] | None = None  # settles numbers such as 1.234
    dates: Literal["dmy", "mdy"] | None = None  # settles dates such as 01/02/2024

    def load(self, progress: Progress = silent) -> Problem:
        from permgl.io.loading import load_files

        return load_files(self, progress)


@dataclass(frozen=True, eq=False)
class Given:
    """A model and its rows, already in memory."""

    model: Any
    X: Any
    y: Any
    task: Task | None = None
    positive: Any = None

    def load(self, progress: Progress = silent) -> Problem:
        from permgl.data.align import fit_to_model

        return fit_to_model(self.model, self.X, self.y, task=self.task, positive=self.positive)


Source = Demo | Files | Given
