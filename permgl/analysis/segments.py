"""The segments into which a column splits the rows."""

from typing import Any

import numpy as np

from permgl.analysis.curves import MISSING
from permgl.support.errors import PermglError, printable
from permgl.support.text.numbers import cell
from permgl.tables.pandas import inferred

MOST_LEVELS = 1000
_MOST_NUMBERS = 12  # a number or date with more distinct values than this is cut into bins
_BINS = 5


def segments_of(name: str, values: Any) -> tuple[list[np.ndarray], np.ndarray]:
    """The rows of each of a column's levels, in ascending order, and the levels' names."""
    codes, labels = _levels(name, inferred(values))
    order = np.argsort(codes.astype(np.int16), kind="stable").astype(np.int32)
    return np.split(order, np.cumsum(np.bincount(codes))[:-1]), labels


def _levels(name: str, series: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each row's level, and the levels' names."""
    import pandas as pd

    if series.dtype.kind in "iufmM" and (
        series.iloc[:1000].nunique() > _MOST_NUMBERS or series.nunique() > _MOST_NUMBERS
    ):
        codes, labels = _bins(series)
    else:
        try:
            codes, found = pd.factorize(series, sort=True)
        except TypeError:  # values that cannot be ordered or compared
            codes, found = pd.factorize(series.map(str, na_action="ignore"), sort=True)
        labels = found.tolist()
    if len(labels) > MOST_LEVELS:
        raise PermglError(
            f"'{printable(name)}' has {len(labels):,} levels, and importance can be split by at "
            f"most {MOST_LEVELS:,}. Choose a coarser column."
        )
    if (codes < 0).any():
        codes, labels = np.where(codes < 0, len(labels), codes), [*labels, MISSING]
    return codes, np.fromiter(labels, object)


def _bins(series: Any) -> tuple[np.ndarray, list[str]]:
    """About equally full bins, named by their ends. The extremes, each a row's own, are not."""
    import pandas as pd

    known = series.notna().to_numpy()
    values = series[known].astype(np.float64) if series.dtype == np.longdouble else series[known]
    edges = values.quantile(np.arange(1, _BINS) / _BINS, interpolation="lower").unique()
    codes = np.full(len(series), -1)
    codes[known] = pd.factorize(pd.Index(edges).searchsorted(values), sort=True)[0]
    ranges = values.groupby(codes[known]).agg(["min", "max"])
    ends = [(cell(low), cell(high)) for low, high in ranges.itertuples(index=False)]
    if len(ends) == 1:
        return codes, ["any value"]
    inner = (f"{low} to {high}" for low, high in ends[1:-1])
    return codes, [f"up to {ends[0][1]}", *inner, f"from {ends[-1][0]}"]
