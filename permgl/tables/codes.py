"""Integer codes for a column's values, equal only for values that no model can tell apart. They
show where a shuffle leaves a row unchanged.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

_SAMPLED_ROWS = 2048
_RARE = 0.02  # a share of repeated values below which finding them costs more than it saves


def value_codes(values: Any) -> np.ndarray | None:
    """Return an integer from 0 up for each value of an array or a Series, the same for equal
    values. Return None if they cannot be compared, or if hardly any number repeats.
    """
    if isinstance(values, np.ndarray):
        return _number_codes(values)
    try:
        codes = values.factorize()[0] + 1
    except (TypeError, NotImplementedError):  # cells such as lists cannot be compared
        return None
    if values.dtype != object:
        return codes
    # To pandas 1 is True and None is NaN. To a model they may not be.
    return combined([codes, values.map(type).factorize()[0]])


def _number_codes(values: np.ndarray) -> np.ndarray | None:
    """Return an integer code from 0 up for each number in `values`, the same for numbers that are
    bit for bit identical. Return None if a sample shows that hardly any repeat, or if their type is
    wider than 64 bits.
    """
    if values.itemsize > 8:
        return None
    bits = values.view(f"u{values.itemsize}")  # NaN equals itself, and -0.0 is not 0.0
    sample = np.sort(bits[:: 1 + len(bits) // _SAMPLED_ROWS])
    repeated = np.count_nonzero(sample[8:] == sample[:-8]) / len(sample)
    if repeated < _RARE and len(bits) > _SAMPLED_ROWS // 8:
        return None
    return numbered(bits)


def combined(parts: Iterable[np.ndarray | None]) -> np.ndarray | None:
    """Merge `parts`, each an array of one column's integer codes, into one code for each row that
    is equal only for rows that are equal in every part. Return None if any part is None.
    """
    codes = None
    for part in parts:
        if part is None:
            return None
        codes = part if codes is None else numbered(codes * (int(part.max()) + 1) + part)
    return codes


def numbered(values: np.ndarray) -> np.ndarray:
    """Return an integer for each value, counting the distinct ones from 0 in order of appearance:
    `[7, 3, 7]` gives `[0, 1, 0]`.
    """
    import pandas as pd

    return pd.factorize(values)[0]
