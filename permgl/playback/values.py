"""A column of any type as numbers that can be laid along an axis."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from permgl.analysis.binning import as_numbers
from permgl.support.text.numbers import cell
from permgl.tables.pandas import inferred


@dataclass(frozen=True, eq=False)
class Values:
    """Amounts, seconds, or positions among `levels`."""

    numbers: np.ndarray  # (rows,); NaN where missing
    levels: tuple[str, ...] = ()  # of a category
    ordered: bool = False  # whether the column itself puts its levels in order
    dates: bool = False  # the numbers are then seconds since 1970, on the column's own clock

    @classmethod
    def of(cls, column: Any) -> "Values":
        """From a numpy array of numbers, or a pandas Series of anything."""
        if found := as_numbers(column):
            numbers, dates = found
            return cls(
                numbers.astype("f4") if numbers.dtype == np.float16 else numbers, dates=dates
            )
        import pandas as pd

        series = inferred(column)
        try:
            codes, levels = pd.factorize(series, sort=True)
        except (TypeError, NotImplementedError):  # values that cannot be ordered or compared
            codes, levels = pd.factorize(
                series.astype(object).map(str, na_action="ignore"), sort=True
            )
        sortable = pd.Series(levels.tolist()).dtype.kind in "biufmM"
        ordered = sortable or bool(getattr(series.dtype, "ordered", False))
        names = tuple(map(level_name, levels.tolist())) or ("",)
        return cls(np.where(codes < 0, np.nan, codes), names, ordered)

    def in_order(self, order: np.ndarray) -> "Values":
        """The same category, with its levels in another order."""
        ranks = np.append(np.argsort(order), np.nan)
        codes = np.nan_to_num(self.numbers, nan=len(order)).astype(np.int32)
        return Values(ranks[codes], tuple(self.levels[index] for index in order), self.ordered)


def level_name(level: Any) -> str:
    """A category's level as its lane is labelled."""
    return level if isinstance(level, str) else cell(level)
