"""Lists of levels that a model keeps without their columns, as LightGBM does."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from permgl.data.categories import match_levels
from permgl.models.schema import Levels
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import evenly
from permgl.support.text.matching import match_values
from permgl.support.text.phrases import listing
from permgl.tables import Table

_SAMPLED_ROWS = 10_000


def place_levels(
    table: Table, lists: Sequence[Levels], spans: Mapping[int, tuple[int, int]]
) -> dict[int, Levels]:
    """Find the columns of some lists of levels, of which only the order is known.

    `spans` has the columns that they may belong to, each with its range of codes in training.
    """
    columns, categorical = list(spans), set(table.categorical_columns())
    typed = [j for j in columns if j in categorical]
    if len(typed) == len(lists):
        return dict(zip(typed, lists, strict=True))
    rows = table.take(evenly(table.rows, _SAMPLED_ROWS))
    merits = np.array([_merits(rows.column(j), spans[j], lists) for j in columns])
    chosen = _best_in_order(merits)
    mirrored = _best_in_order(merits[::-1, ::-1])[::-1]
    for levels, first, last in zip(lists, chosen, len(columns) - 1 - mirrored, strict=True):
        # Levels that equal their codes mean the same in whichever column they are.
        codes = range(len(levels.values or ()))
        if first != last and (match_values(levels.values or (), codes) != codes).any():
            raise PermglError(
                f"The model does not say which column had the levels {listing(levels.values or ())}"
                f", and both {listing(table.names[columns[at]] for at in (first, last))} fit. In "
                "Python, give each column the category type that it had in training, and no other."
            )
    return {columns[at]: levels for at, levels in zip(chosen, lists, strict=True)}


def _merits(column: Any, span: tuple[int, int], lists: Sequence[Levels]) -> list[float]:
    """For each list, how much better a column fits as its levels than as numbers within `span`."""
    import pandas as pd

    shares = pd.Series(column).value_counts(normalize=True).fillna(0)
    values = shares.index.tolist()
    numbers = pd.to_numeric(pd.Series(values, dtype=object), errors="coerce").astype(float)
    plain = shares.to_numpy() @ np.where(numbers.isna(), -1, numbers.between(*span))
    merits = []
    for levels in lists:
        codes = match_levels(values, levels.values or ())
        # A known level counts in full if training saw its code in that column.
        seen = (span[0] <= codes) & (codes <= span[1])
        merit = shares.to_numpy() @ ((codes >= 0) / 2 + seen / 2) - plain
        merits.append(round(merit, 9) if span[1] < len(levels.values or ()) else -np.inf)
    return merits


def _best_in_order(merits: np.ndarray) -> np.ndarray:
    """From (columns, lists): each list's column, in rising order and of the greatest total merit.

    Among equals, it takes the first.
    """
    totals, before = np.empty(merits.shape), np.zeros(len(merits))
    for index, own in enumerate(merits.T):
        totals[:, index] = (before + own).round(6)
        before = np.append(-np.inf, np.maximum.accumulate(totals[:-1, index]))
    chosen = [len(merits)]
    for own in totals.T[::-1]:
        chosen.append(int(own[: chosen[-1]].argmax()))
    return np.array(chosen[:0:-1])
