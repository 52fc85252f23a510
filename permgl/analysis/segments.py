"""Splits rows into segments by one column: its categories, calendar periods, or ranges of
numbers.
"""

from typing import Any

import numpy as np

from permgl.analysis.curves import MISSING
from permgl.support.errors import PermglError, printable
from permgl.support.text import calendar
from permgl.support.text.numbers import cell
from permgl.tables.column import Column, as_series

MOST_LEVELS = 1000
_MOST_NUMBERS = 12  # a number or date with more distinct values than this is cut into ranges
_RANGES = 5
_MOST_PERIODS = 30
_ROWS_PER_PERIOD = 20  # on average; a small table gets longer periods


def segments_of(name: str, values: Any) -> tuple[list[np.ndarray], np.ndarray]:
    """Split rows by `values`, those of the column `name`, into categories, calendar periods or
    about five ranges. Return a list of each segment's row positions, and an array of their labels.

    Segments come in the column's own order, and rows with a missing value form the last one.
    """
    column = Column.of(values)
    known = ~np.isnan(column.values)
    numbers = column.values if known.all() else column.values[known]
    if column.kind == "category":
        present, known_codes = _distinct(numbers)
        labels = [column.value(code) for code in present.tolist()]
    elif _has_few_values(numbers):
        present, known_codes = _distinct(numbers)
        first_rows = [(column.values == number).argmax() for number in present]
        labels = as_series(values).iloc[first_rows].tolist()
    elif column.kind == "date":
        most = int(np.clip(len(numbers) // _ROWS_PER_PERIOD, _RANGES, _MOST_PERIODS))
        known_codes, labels = calendar.periods(numbers, most)
    else:
        known_codes, labels = _ranges(column, numbers)
    if len(labels) > MOST_LEVELS:
        raise PermglError(
            f"'{printable(name)}' has {len(labels):,} levels, and the rows can be split by at "
            f"most {MOST_LEVELS:,}. Choose a coarser column."
        )
    codes = np.full(len(column.values), len(labels), np.int16)
    codes[known] = known_codes
    if len(numbers) < len(codes):
        labels.append(MISSING)
    order = np.argsort(codes, kind="stable").astype(np.int32)
    return np.split(order, np.cumsum(np.bincount(codes))[:-1]), np.fromiter(labels, object)


def _has_few_values(numbers: np.ndarray) -> bool:
    """Decide whether `numbers` has at most 12 distinct values. The first rows are tried first, as
    they mostly tell.
    """
    return all(len(np.unique(some)) <= _MOST_NUMBERS for some in (numbers[:1000], numbers))


def _distinct(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct numbers in ascending order, and each number's position among them."""
    present = np.unique(numbers)
    return present, present.searchsorted(numbers)


def _ranges(column: Column, numbers: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    """Cut a column's `numbers` into about equally full ranges, and return the index of each
    number's range and a label for each range.

    The labels leave out the least and the greatest number, as each is a single row's value.
    """
    ordered = np.sort(numbers)
    quantiles = ordered[np.arange(1, _RANGES) * (len(ordered) - 1) // _RANGES]
    edges = np.unique(quantiles[quantiles < ordered[-1]])  # the greatest number of each range
    codes = edges.searchsorted(numbers)
    if not len(edges):
        return codes, ["any value"]
    highs = [_written(column, edge) for edge in edges]
    lows = [_written(column, low) for low in ordered[ordered.searchsorted(edges, "right")]]
    inner = [f"{low} to {high}" for low, high in zip(lows[:-1], highs[1:], strict=True)]
    return codes, [f"up to {highs[0]}", *inner, f"from {lows[-1]}"]


def _written(column: Column, number: np.number) -> str:
    """Format `number`, one of the encoded values of `column`, for a range's label: as a number, a
    date or a duration. An integer keeps every digit.
    """
    return cell(number if column.kind == "number" else column.value(float(number)))
