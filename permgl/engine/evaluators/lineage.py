"""Which input each of a step's outputs follows, learnt by calling the step."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from permgl.models import Adapter
from permgl.tables import Table

_SCRAMBLES = 2
_GLANCE = 64  # rows that rule out most pairs of an input and an output
_DENSE_CELLS = 1 << 26


class Outputs:
    """A step's output, in a form whose columns are quick to compare."""

    def __init__(self, table: Table) -> None:
        self.table = table

    def is_like(self, other: "Outputs") -> bool:
        """Whether it has the other's form, shape, names and types."""
        return self._form == other._form

    def differing(
        self, other: "Outputs", donors: Any = slice(None), columns: Sequence[int] | Any = None
    ) -> np.ndarray:
        """bool (columns,): whether a column differs from the other's, taken at the donors' rows."""
        columns = range(len(self._columns)) if columns is None else columns
        return np.array(
            [not _same(self._columns[j], other._columns[j][donors]) for j in columns], bool
        )

    @cached_property
    def _form(self) -> tuple[Any, ...]:
        X = self.table.X
        types = list(X.dtypes) if self.table.is_frame else X.dtype
        return type(X), X.shape, self.table.names, types

    @cached_property
    def _columns(self) -> Sequence[np.ndarray]:
        table = self.table
        if table.dtype is not None:
            return table.X.T
        if table.is_frame and len(set(self._form[-1])) == 1 and table.is_numeric:
            return table.as_array().X.T
        return [np.asarray(table.column(j)) for j in range(len(table.names))]


def can_compare(output: Table) -> bool:
    """Whether `Outputs` can hold it. A sparse one would be made dense."""
    return not output.is_sparse or output.rows * len(output.names) <= _DENSE_CELLS


def learnt_lineage(step: Adapter, table: Table, output: Table) -> np.ndarray | None:
    """`Adapter.lineage` for any step: None unless each output follows a single input, or none (-1).

    Each input column gets a permutation of its own, and an output follows the input whose
    permutation it shows, in every row and every time.
    """
    rng, before = np.random.default_rng(0), Outputs(output)
    inputs = range(len(table.names))
    candidates = [list(inputs) for _ in output.names]
    for _ in range(_SCRAMBLES):
        orders, X = [rng.permutation(table.rows) for _ in inputs], table.copy()
        for column, order in enumerate(orders):
            X = table.overwrite(X, [column], order)
        after = Outputs(step.transform(X))
        if not after.is_like(before):
            return None
        for j, (was, now) in enumerate(zip(before._columns, after._columns, strict=True)):
            likely = (i for i in candidates[j] if _same(now[:_GLANCE], was[orders[i][:_GLANCE]]))
            candidates[j] = [i for i in likely if _same(now, was[orders[i]])]
            if not candidates[j]:
                return None
    # Only a constant shows every permutation, and it need never move.
    if any(1 < len(each) < len(inputs) for each in candidates):
        return None
    return np.array([each[0] if len(each) == 1 else -1 for each in candidates])


def _same(one: np.ndarray, other: np.ndarray) -> bool:
    if one.dtype.kind == "O":
        import pandas as pd

        return bool(pd.Series(one, dtype=object).equals(pd.Series(other, dtype=object)))
    unequal = one != other
    return not unequal.any() or bool(((one != one) & (other != other))[unequal].all())
