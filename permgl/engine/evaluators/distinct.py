"""Finds the rows of some trials that a model has not seen yet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from permgl.parallel.threads import evenly
from permgl.tables.table import Table

_SAMPLED_ROWS = 2048
_RARE = 0.02  # a share of repeated values below which finding them costs more than it saves


@dataclass(frozen=True, eq=False)
class Plan:
    """The pairs of a row and a donor to predict, and where each trial's rows find their answer."""

    rows: np.ndarray
    donors: np.ndarray
    shape: tuple[int, int]
    places: np.ndarray | None = None  # in the baseline followed by the pairs; None: pairs in order

    def fill(self, baseline: np.ndarray, answers: np.ndarray) -> np.ndarray:
        answers = answers[: len(self.rows)]
        if self.places is None:
            return answers.reshape(*self.shape, *answers.shape[1:])
        return np.concatenate([baseline, answers]).take(self.places, axis=0, mode="clip")


def value_codes(table: Table, columns: Sequence[int]) -> np.ndarray | None:
    """Equal codes for rows that are identical in `columns`, or None where hardly any are."""
    if table.kind == "sparse":
        stored = table.stored(columns)
        parts = [np.diff(stored.indptr).astype(np.intp), _sparse_codes(stored)]
    else:
        parts = []
        for column in columns:
            if (codes := _column_codes(table, column)) is None:
                return None
            parts.append(codes)
    codes = parts[0]
    for part in parts[1:]:
        codes = _numbered(codes * (int(part.max()) + 1) + part)
    return codes


def plan(codes: np.ndarray | None, donors: np.ndarray, thorough: bool) -> Plan:
    """Among many values, finding repeats takes a sort, which is done only if `thorough`."""
    trials, count = donors.shape
    own = np.arange(count, dtype=np.int32)
    levels = 0 if codes is None else int(codes.max()) + 1
    few = levels <= 4 * trials
    if codes is None or not (few or thorough):
        return Plan(np.tile(own, trials), donors.ravel(), (trials, count))
    # A pair's number is its value's code times the number of rows, plus its row.
    starts = codes * count
    pairs, unchanged = starts.take(donors, mode="clip"), starts + own
    pairs += own
    if few:
        seen = np.zeros(levels * count, bool)
        seen[pairs], seen[unchanged] = True, False
        distinct, place = np.flatnonzero(seen), np.empty(len(seen), np.int32)
        place[distinct], place[unchanged] = np.arange(count, count + len(distinct)), own
        places = place.take(pairs, mode="clip")
    else:
        changed, places = pairs != unchanged, np.tile(own, (trials, 1))
        distinct, inverse = np.unique(pairs[changed], return_inverse=True)
        places[changed] = count + inverse
    holder = np.empty(levels, np.int32)
    holder[codes] = own
    level = distinct // count
    return Plan((distinct - level * count).astype(np.int32), holder[level], (trials, count), places)


def new_share(table: Table, repeats: int) -> float:
    """About which share of the rows of all trials a plan leaves to be predicted."""
    sample = table.take(evenly(table.rows, _SAMPLED_ROWS // 4))
    shape = min(repeats, 30), sample.rows
    donors = np.random.default_rng(0).integers(sample.rows, size=shape, dtype=np.int32)
    columns = evenly(len(table.names), 9).tolist()
    plans = [plan(value_codes(sample, [column]), donors, False) for column in columns]
    return float(np.mean([len(each.rows) for each in plans])) / donors.size


def _column_codes(table: Table, index: int) -> np.ndarray | None:
    values = table.column(index)
    if table.kind == "polars" and (series := table.X.to_series(index)).null_count():
        # Its nulls read as NaN and its integers then as floats, so polars does the comparing.
        if series.dtype.is_nested() or series.dtype.is_object():
            return None
        return _numbered(series.rank("dense").fill_null(0).to_numpy())
    if isinstance(values, np.ndarray):
        if values.itemsize > 8:
            return None
        bits = values.view(f"u{values.itemsize}")  # NaN equals itself, and -0.0 is not 0.0
        sample = np.sort(bits[evenly(len(bits), _SAMPLED_ROWS)])
        repeated = np.count_nonzero(sample[8:] == sample[:-8]) / len(sample)
        return _numbered(bits) if repeated >= _RARE or len(bits) <= _SAMPLED_ROWS // 8 else None
    try:
        codes = values.factorize()[0] + 1
    except (TypeError, NotImplementedError):  # cells such as lists cannot be compared
        return None
    if values.dtype == object:
        # To pandas 1 is True and None is NaN. To a model they may not be.
        types = values.map(type).factorize()[0]
        codes = _numbered(codes * (int(types.max()) + 1) + types)
    return codes


def _sparse_codes(stored: Any) -> np.ndarray:
    """Tell rows apart by their one stored entry. A row with several is taken to be unique."""
    counts = np.diff(stored.indptr)
    codes = np.where(counts > 1, np.arange(len(counts)), 0)
    first = stored.indptr[:-1][counts == 1]
    values = _numbered(stored.data[first].astype(np.float64).view(np.uint64))
    codes[counts == 1] = values * stored.shape[1] + stored.indices[first]
    return _numbered(codes)


def _numbered(values: np.ndarray) -> np.ndarray:
    import pandas as pd

    return pd.factorize(values)[0]
