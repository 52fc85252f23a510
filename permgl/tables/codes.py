"""Numbers that stand for a column's values, equal only where no model can tell them apart."""

from collections.abc import Iterable
from typing import Any

import numpy as np

_SAMPLED_ROWS = 2048
_RARE = 0.02  # a share of repeated values below which finding them costs more than it saves


def value_codes(values: Any) -> np.ndarray | None:
    """Codes from 0 up for an array or a pandas Series, or None where hardly any value repeats."""
    if isinstance(values, np.ndarray):
        if values.itemsize > 8:
            return None
        bits = values.view(f"u{values.itemsize}")  # NaN equals itself, and -0.0 is not 0.0
        sample = np.sort(bits[:: 1 + len(bits) // _SAMPLED_ROWS])
        repeated = np.count_nonzero(sample[8:] == sample[:-8]) / len(sample)
        return numbered(bits) if repeated >= _RARE or len(bits) <= _SAMPLED_ROWS // 8 else None
    try:
        codes = values.factorize()[0] + 1
    except (TypeError, NotImplementedError):  # cells such as lists cannot be compared
        return None
    # To pandas 1 is True and None is NaN. To a model they may not be.
    return combined([codes, values.map(type).factorize()[0]]) if values.dtype == object else codes


def combined(parts: Iterable[np.ndarray | None]) -> np.ndarray | None:
    """Codes that are equal where those of all the parts are; None if any part is."""
    codes = None
    for part in parts:
        if part is None:
            return None
        codes = part if codes is None else numbered(codes * (int(part.max()) + 1) + part)
    return codes


def numbered(values: np.ndarray) -> np.ndarray:
    """Each value's position among the distinct ones."""
    import pandas as pd

    return pd.factorize(values)[0]
