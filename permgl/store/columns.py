"""A pandas column of any type as numpy arrays and plain values, and back."""

import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np


def split(series: Any) -> list[Any]:
    """The name of the column's form, and then its parts. Its index is left behind."""
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return ["plain", series.to_numpy()]
    if isinstance(dtype, pd.SparseDtype):
        return ["plain", np.asarray(series)]
    if isinstance(dtype, pd.CategoricalDtype):
        levels = pd.Series(dtype.categories, dtype=dtype.categories.dtype)
        return ["categories", series.cat.codes.to_numpy(), levels, bool(dtype.ordered)]
    if dtype.kind in "biuf":
        filled = series.to_numpy(dtype.numpy_dtype, na_value=False if dtype.kind == "b" else 0)
        return ["nullable", filled, series.isna().to_numpy()]
    if dtype.kind in "mM":
        times = pd.DatetimeIndex(series) if dtype.kind == "M" else pd.TimedeltaIndex(series)
        if getattr(times, "tz", None) is None:
            return ["plain", times.to_numpy()]
        if (zone := _zone(times.tz)) is None:  # such as "this machine's", which cannot travel
            return ["plain", times.tz_localize(None).to_numpy()]
        return ["zoned", times.tz_convert(None).to_numpy(), zone]
    try:
        codes, values = series.factorize()
    except (TypeError, NotImplementedError):  # cells such as lists cannot be compared
        return ["plain", series.to_numpy(object)]
    return [
        "coded",
        codes.astype(np.min_scalar_type(-len(values) - 1)),
        values.tolist(),
        dtype.name,
    ]


def join(form: str, values: np.ndarray, *parts: Any) -> Any:
    """The column that `split` gave these for."""
    import pandas as pd

    if form == "categories":
        levels, ordered = parts
        dtype = pd.CategoricalDtype(pd.Index(levels, levels.dtype), ordered)
        return pd.Series(pd.Categorical.from_codes(values, dtype=dtype), copy=False)
    if form == "nullable":
        kinds = {"b": pd.arrays.BooleanArray, "f": pd.arrays.FloatingArray}
        return pd.Series(kinds.get(values.dtype.kind, pd.arrays.IntegerArray)(values, *parts))
    if form == "zoned":
        [zone] = parts
        own = ZoneInfo(zone) if isinstance(zone, str) else datetime.timezone(zone)
        return pd.Series(values).dt.tz_localize("UTC").dt.tz_convert(own)
    if form == "coded":
        distinct, name = parts
        # pandas infers the type of text, periods and intervals, but has two types for text.
        own = pd.Series(distinct or None, dtype="string" if name == "string" else None)
        return pd.Series(own.array.take(values, allow_fill=True))
    return pd.Series(values, dtype=values.dtype, copy=False)


def _zone(zone: Any) -> str | datetime.timedelta | None:
    """The name of a zone of zoneinfo, pytz or dateutil, or else its fixed offset if it has one."""
    from_file = getattr(zone, "_filename", "").partition("zoneinfo/")[2]
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or from_file
    return name or zone.utcoffset(None)
