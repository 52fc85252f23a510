"""A model and the rows it is judged on, checked against each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from permgl.models import Adapter
from permgl.models.schema import Task
from permgl.tables import Table


class Fold(NamedTuple):
    """A run of rows, and the model that was fitted without them."""

    rows: slice
    model: Adapter | None
    fitted: int  # on how many rows


@dataclass(frozen=True, eq=False)
class Problem:
    """What the engine scores. Building one is the only place where inputs are adapted."""

    model: Adapter | None  # with folds, the first one's; None in a study, which holds no model
    table: Table  # in the model's column order
    y: np.ndarray  # (rows,) or (rows, outputs); labels are spelled as the model's classes
    task: Task
    target: str = "y"
    positive: Any = None  # the positive class of a binary task
    weight: np.ndarray | None = None  # float64 (rows,)
    labelled: bool = True  # false where no y was given, and the model's own answers stand for it
    # Where only a scorer can hold the target against the predictions: y as it was given.
    structured: Any = None
    # Rows that depend on each other, such as one customer's, share a code from 0 up.
    units: np.ndarray | None = None  # (rows,)
    folds: tuple[Fold, ...] = ()  # under cross-validation; they cover the rows in order
    metric: tuple[Any, ...] = ()  # the default, where the input calls for one of its own
    title: str = ""  # what is being judged, in a few words
    lesson: str = ""  # a preset's sentence on what to notice
    notes: tuple[str, ...] = ()  # what was done to the input
    warnings: tuple[str, ...] = ()  # reasons to distrust the result
    aside: Mapping[str, Any] = field(default_factory=dict)  # columns the model does not take
    row_ids: np.ndarray | None = None  # each row's position in the user's table, if not 0, 1, 2…
    input_rows: int | None = None  # how many rows that table has, where it was given in memory
    screen_names: Mapping[str, str] = field(default_factory=dict)  # "x1" -> "x₁", in axis order
    boundary: tuple[np.ndarray, float] | None = None  # a demo model's weights and intercept

    @property
    def column_names(self) -> list[str]:
        """All that rows can be split by: the target, the model's columns and those set aside."""
        target = [self.target] if self.y.ndim == 1 and self.labelled else []
        return list(dict.fromkeys([*target, *self.table.names, *self.aside]))

    def column(self, name: str) -> Any:
        """One of `column_names`, in the form of `Table.column`."""
        if name in self.table.names:
            return self.table.column(self.table.names.index(name))
        return self.aside[name] if name in self.aside else Table.of(self.y[:, None]).column(0)

    def ids(self, rows: np.ndarray) -> np.ndarray:
        """Positions in the table as those in the user's. Overlapping test folds repeat some."""
        return rows if self.row_ids is None else self.row_ids[rows]

    def take(self, rows: np.ndarray) -> "Problem":
        """A copy of some rows. With folds, they must be in ascending order."""

        def some(values: Any) -> Any:
            if values is None or isinstance(values, np.ndarray):
                return values if values is None else values[rows]
            return values.take(rows).reset_index(drop=True)

        def narrowed(fold: Fold) -> Fold:
            return fold._replace(
                rows=slice(*rows.searchsorted([fold.rows.start, fold.rows.stop]).tolist())
            )

        return replace(
            self,
            table=self.table.take(rows),
            y=self.y[rows],
            structured=some(self.structured),
            weight=some(self.weight),
            units=some(self.units),
            folds=tuple(map(narrowed, self.folds)),
            aside={name: some(values) for name, values in self.aside.items()},
            row_ids=self.ids(rows),
        )

    def copy(self) -> "Problem":
        """The same rows in memory of their own, which the user cannot change any more."""
        return replace(
            self,
            table=replace(self.table, X=self.table.copy()),
            y=self.y.copy(),
            weight=None if self.weight is None else self.weight.copy(),
            aside={name: values.copy() for name, values in self.aside.items()},
        )

    def without_model(self) -> "Problem":
        """The rows alone, as a study keeps them."""
        return replace(self, model=None, folds=tuple(f._replace(model=None) for f in self.folds))
