"""A model and the rows it is judged on, checked against each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from permgl.tables.table import Table

Task = Literal["classification", "regression"]


@dataclass(frozen=True, eq=False)
class Problem:
    """What the engine scores. Building one is the only place where inputs are adapted."""

    model: Any  # a fitted estimator, a native booster or a plain predict function
    table: Table  # in the model's column order
    y: np.ndarray  # (rows,) or (rows, outputs); labels are spelled as the model's classes
    task: Task
    target: str = "y"
    positive: Any = None  # the positive class of a binary task
    title: str = ""  # what is being judged, in a few words
    lesson: str = ""  # a preset's sentence on what to notice
    notes: tuple[str, ...] = ()  # what was done to the input
    warnings: tuple[str, ...] = ()  # reasons to distrust the result
    aside: Mapping[str, Any] = field(default_factory=dict)  # columns the model does not take
    row_ids: np.ndarray | None = None  # each row's position in the user's table, if not 0, 1, 2…
    screen_names: Mapping[str, str] = field(default_factory=dict)  # "x1" -> "x₁"
    boundary: tuple[np.ndarray, float] | None = None  # a demo model's weights and intercept
