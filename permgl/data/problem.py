"""`Rows`, a table with its target, weights and folds, and `Problem`, which adds the model that is
scored on them.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from permgl.models import Adapter
from permgl.models.schema import Task
from permgl.tables import Table

_DIGESTED_LABELS = 1000


class Fold(NamedTuple):
    """Consecutive rows that were held out together, and the model that was fitted without them."""

    rows: slice
    model: Adapter | None  # None in a saved study
    fitted: int  # how many rows the model was fitted on


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows:
    """A table of features with its target, and each row's weight, group, fold, position in the
    user's table and non-feature columns. It holds no model of its own.
    """

    table: Table  # in the model's column order
    y: np.ndarray  # (rows,) or (rows, outputs); labels are spelled as the model's classes
    task: Task
    target: str = "y"
    positive: Any = None  # the positive class of a binary task
    weight: np.ndarray | None = None  # float64 (rows,)
    labelled: bool = True  # false where no y was given, and the model's own answers stand for it
    # Rows that depend on each other, such as one customer's, share a code from 0 up.
    units: np.ndarray | None = None  # (rows,)
    folds: tuple[Fold, ...] = ()  # under cross-validation; they cover the rows in order
    aside: Mapping[str, Any] = field(default_factory=dict)  # columns the model does not take
    row_ids: np.ndarray | None = None  # each row's position in the user's table, if not 0, 1, 2…
    input_rows: int | None = None  # how many rows that table has, where it was given in memory
    index_digest: int | None = None  # of that table's pandas index, which is not kept itself

    @property
    def column_names(self) -> list[str]:
        """Return the names of the target, the model's columns and the columns set aside."""
        names = [*self.table.names, *self.aside]
        if self.y.ndim == 1 and self.labelled:
            names.insert(0, self.target)
        return list(dict.fromkeys(names))

    def column(self, name: str) -> Any:
        """Return the values of the feature, non-feature column or target called `name`, as a numpy
        array if they are plain numbers and else as a pandas Series.
        """
        if name in self.table.names:
            return self.table.column(self.table.names.index(name))
        if name in self.aside:
            return self.aside[name]
        return Table.of(self.y[:, None]).column(0)

    def ids(self, rows: np.ndarray) -> np.ndarray:
        """Convert `rows`, positions in this object's table, to positions in the table that the user
        gave, before any rows were dropped or reordered. A row that is in several test folds occurs
        here more than once, so the results may repeat.
        """
        return rows if self.row_ids is None else self.row_ids[rows]

    def take(self, rows: np.ndarray) -> Self:
        """Return a copy with only the rows at the positions `rows`, in the table and in every
        per-row field. Under cross-validation the positions must ascend, so that each fold stays
        consecutive.
        """
        folds = []
        for fold in self.folds:
            start, stop = rows.searchsorted([fold.rows.start, fold.rows.stop]).tolist()
            folds.append(fold._replace(rows=slice(start, stop)))
        return replace(
            self,
            table=self.table.take(rows),
            y=self.y[rows],
            weight=take_values(self.weight, rows),
            units=take_values(self.units, rows),
            folds=tuple(folds),
            aside={name: take_values(values, rows) for name, values in self.aside.items()},
            row_ids=self.ids(rows),
        )

    def copy(self) -> Self:
        """Return a copy that shares no table, target or weights with the user's objects, so that
        later edits to those cannot change it.
        """
        return replace(
            self,
            table=replace(self.table, X=self.table.copy()),
            y=self.y.copy(),
            weight=None if self.weight is None else self.weight.copy(),
            aside={name: values.copy() for name, values in self.aside.items()},
        )

    def without_model(self) -> "Rows":
        """Return the data as plain `Rows`, without the model or the folds' models, so that it can
        be pickled or saved.
        """
        values = {each.name: getattr(self, each.name) for each in fields(Rows)}
        values["folds"] = tuple(fold._replace(model=None) for fold in self.folds)
        return Rows(**values)


class Example(NamedTuple):
    """The name of the built-in demo that a `Problem` comes from, and its model's decision boundary
    if that is linear. The demo's captions are in `permgl.presets`.
    """

    preset: str
    boundary: tuple[np.ndarray, float] | None = None  # a linear model's weights and intercept


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem(Rows):
    """A table and its target together with the fitted model that is scored on them, already checked
    against each other, and the notes and warnings from doing so. It is the input of a permutation
    test.
    """

    model: Adapter | None  # with folds, the first one's; None until a default model is fitted
    # Where only a scorer can hold the target against the predictions: y as it was given.
    structured: Any = None
    offset: np.ndarray | None = None  # float64 (rows,), to be added to the model's raw scores
    metric: tuple[Any, ...] = ()  # the default, where the input calls for one of its own
    title: str = ""  # what is being judged, in a few words
    model_file: str = ""  # the name of the file that the model was read from
    notes: tuple[str, ...] = ()  # what was done to the input
    warnings: tuple[str, ...] = ()  # reasons to distrust the result
    example: Example | None = None
    time_blocks: np.ndarray | None = None  # (rows,): in a series or a panel, codes in time order
    seems_independent: bool = False  # whether a search for dependent rows found no sign of any
    # Where a guess at dependent rows changed the split: the problem under an ordinary one.
    ordinary: "Problem | None" = None

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            super().take(rows),
            structured=take_values(self.structured, rows),
            offset=take_values(self.offset, rows),
            time_blocks=take_values(self.time_blocks, rows),
        )


def take_values(values: Any, rows: np.ndarray) -> Any:
    """Return the values of an array or a pandas Series at some positions. None stays None."""
    if values is None:
        return None
    if isinstance(values, np.ndarray):
        return values[rows]
    return values.take(rows).reset_index(drop=True)


def index_digest(data: Any) -> int | None:
    """Return a checksum of the index of a pandas frame or Series, or None for anything else.

    It tells whether two objects list their rows in the same order, without keeping their labels.
    """
    if not hasattr(data, "iloc"):
        return None
    labels = data.index[:: 1 + len(data) // _DIGESTED_LABELS]
    return zlib.crc32(ascii(labels.tolist()).encode())
