"""Encodes users' values, such as labels, columns and tables, as JSON and plain arrays, and back.

Numbers, text, null, lists and objects with text keys stand for themselves. Any other value becomes
{"type": NAME, "of": PARTS}, where NAME is one of the `KINDS` and PARTS are plainer values. An array
becomes {"type": "array", "of": NUMBER}, and is stored beside the JSON under that number.
"""

import datetime
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from math import isfinite
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from permgl.tables import Table


class Encoder:
    """A callable that turns labels, columns, tables and the like into values for JSON. Each numpy
    array is replaced by its index in `arrays`, to be saved separately.
    """

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []

    def __call__(self, value: Any) -> Any:
        """Return `value` in a form that `json.dumps` takes, and append any numpy arrays within it
        to `self.arrays`.
        """
        kind = type(value)
        if value is None or kind in (str, int, bool) or (kind is float and isfinite(value)):
            return value
        if kind is list:
            return [self(item) for item in value]
        if kind is dict and "type" not in value and all(type(key) is str for key in value):
            return {key: self(item) for key, item in value.items()}
        for name, own in KINDS.items():
            if own.holds(value):
                return {"type": name, "of": self(own.split(value))}
        if isinstance(value, np.ndarray):
            self.arrays.append(value)
            return {"type": "array", "of": len(self.arrays) - 1}
        if kind.__module__.partition(".")[0] == "permgl":
            raise TypeError(f"{kind.__name__} must be given keys in the schema to be saved")
        # A label of the user's own class. Making one again would run that class's code.
        for base in (int, float):
            if isinstance(value, base):
                return base(value)
        return str(value)


class Decoder:
    """A callable that turns the JSON from an `Encoder` back into labels, columns, tables and the
    like, given the numpy arrays that were saved beside it.
    """

    def __init__(
        self, arrays: Sequence[np.ndarray], more: Mapping[str, Callable[..., Any]] | None = None
    ) -> None:
        """Prepare to decode JSON that refers to `arrays` by index. `more` is {type name: function
        that rebuilds a value from its parts} for types that only older formats have.
        """
        self._unused = dict(enumerate(arrays))
        self._joiners = {name: kind.join for name, kind in KINDS.items()} | dict(more or {})

    def __call__(self, value: Any) -> Any:
        """Return the original value that the parsed JSON `value` stands for. Raise ValueError for
        an unknown type, or for an array that is missing or used twice.
        """
        if type(value) is list:
            return [item if type(item) is str else self(item) for item in value]
        if type(value) is not dict:
            return value
        if "type" not in value:
            return {key: self(item) for key, item in value.items()}
        name = value["type"]
        parts = value["of"]
        if name == "array":
            # Each is handed out once, so that a small file cannot stand for a huge table.
            if parts not in self._unused:
                raise ValueError("it refers to an array twice, or to one that it lacks")
            return self._unused.pop(parts)
        if name not in self._joiners:
            raise ValueError(f"it holds a value of the unknown type {name!r}")
        if type(parts) is dict:
            return self._joiners[name](self(parts))
        return self._joiners[name](*self(parts))


class Kind(NamedTuple):
    """How values of one type are saved: a test for the type, a function that splits a value into
    plainer parts, and one that joins them again.
    """

    holds: Callable[[Any], bool]  # whether a value is of this type
    split: Callable[[Any], list[Any]]
    join: Callable[..., Any]  # `join(*split(value))` equals the value


def _is(*types: type) -> Callable[[Any], bool]:
    """Return a function that tells whether a value is an instance of any of `types`."""
    return lambda value: isinstance(value, types)


def _is_pandas(name: str) -> Callable[[Any], bool]:
    """Return a function that tells whether a value's class is pandas' class `name`, without
    importing pandas.
    """

    def test(value: Any) -> bool:
        return type(value).__name__ == name and type(value).__module__.startswith("pandas")

    return test


def _pandas() -> Any:
    """Import pandas and return the module. The import waits until here, since a result on plain
    arrays never needs it.
    """
    import pandas as pd

    return pd


def _iso(kind: Any) -> Kind:
    """Return the functions that save and restore values of `kind`, the class `date`, `time` or
    `datetime`, as ISO 8601 text.
    """
    return Kind(_is(kind), lambda value: [value.isoformat()], kind.fromisoformat)


def _holds_objects(value: Any) -> bool:
    """Return whether a value is an array that .npy could only store by pickling."""
    return isinstance(value, np.ndarray) and value.dtype.kind in "OT"


def _split_objects(array: np.ndarray) -> list[Any]:
    """Split an array of objects, for saving, into [list of its distinct values, integer array of
    each cell's position in that list].
    """
    cells = array.ravel().tolist()
    keys = list(map(_exact_key, cells))
    distinct = dict(zip(keys, cells, strict=True))
    positions = {key: position for position, key in enumerate(distinct)}
    dtype = np.min_scalar_type(len(positions))
    codes = np.fromiter(map(positions.__getitem__, keys), dtype, len(keys))
    return [list(distinct.values()), codes.reshape(array.shape)]


def _exact_key(cell: Any) -> Any:
    """Return a dictionary key that tells 1 from 1.0 and True, and is equal for all NaNs."""
    if type(cell) is str:
        return cell
    if type(cell) is int:
        return int, cell
    return type(cell), repr(cell)


def _join_objects(values: list[Any], codes: np.ndarray) -> np.ndarray:
    """Rebuild a saved array of objects from its distinct `values` and the integer array `codes` of
    each cell's position among them.
    """
    return np.fromiter(values, object)[codes]


def _split_sparse(table: Table) -> list[Any]:
    """Split a sparse table, for saving, into [column names, data, indices, indptr] of the CSR
    format.
    """
    matrix = table.X.tocsr()
    return [list(table.names), matrix.data, matrix.indices, matrix.indptr]


def _join_sparse(names: list[str], data: Any, indices: Any, starts: Any) -> Table:
    """Rebuild a saved sparse table from its column `names` and CSR arrays (`starts` is indptr).
    Raise ValueError if an index is out of range.
    """
    from scipy.sparse import csr_matrix

    matrix = csr_matrix((data, indices, starts), shape=(len(starts) - 1, len(names)))
    matrix.check_format()
    return Table.of(matrix, names)


def _split_frame(table: Table) -> list[Any]:
    """Split a table that wraps a data frame, for saving, into [column names, columns]. Its index,
    which may name people, is left out.
    """
    return [list(table.names), [table.column(index) for index in range(len(table.names))]]


def _join_frame(names: list[str], columns: list[Any]) -> Table:
    """Rebuild a saved table, backed by a pandas frame, from its column `names` and each column's
    values (`columns`). Raise ValueError if the columns differ in length.
    """
    if len({len(column) for column in columns}) != 1:
        raise ValueError("the columns of its table differ in length")
    return Table.of(_pandas().DataFrame(dict(zip(names, columns, strict=True)), copy=False))


def _split_column(series: Any) -> list[Any]:
    """Split a pandas Series, for saving, into a list: a tag for its type ("plain", "categories",
    "nullable", "zoned" or "coded"), a numpy array, and whatever else rebuilds it. Its index is left
    out.
    """
    pd = _pandas()
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return ["plain", series.to_numpy()]
    if isinstance(dtype, pd.SparseDtype):
        return ["plain", np.asarray(series)]
    if isinstance(dtype, pd.CategoricalDtype):
        used = series.cat.remove_unused_categories().cat  # the others are of rows left out
        levels = pd.Series(used.categories, dtype=used.categories.dtype)
        return ["categories", used.codes.to_numpy(), levels, bool(dtype.ordered)]
    if dtype.kind in "biuf":
        filled = series.to_numpy(dtype.numpy_dtype, na_value=False if dtype.kind == "b" else 0)
        return ["nullable", filled, series.isna().to_numpy()]
    if dtype.kind == "m":
        return ["plain", pd.TimedeltaIndex(series).to_numpy()]
    if dtype.kind == "M":
        return _split_times(pd.DatetimeIndex(series))
    try:
        codes, values = series.factorize()
    except (TypeError, NotImplementedError):  # cells such as lists cannot be compared
        return ["plain", series.to_numpy(object)]
    codes = codes.astype(np.min_scalar_type(-len(values) - 1))
    return ["coded", codes, values.tolist(), dtype.name]


def _split_times(times: Any) -> list[Any]:
    """Split a pandas DatetimeIndex, for saving, into ["zoned", UTC times, zone name or offset], or
    into ["plain", local times] if it has no zone that another machine would know.
    """
    zone = times.tz
    if zone is None:
        return ["plain", times.to_numpy()]
    # zoneinfo, pytz and dateutil each keep a zone's name in another place.
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    name = name or getattr(zone, "_filename", "").partition("zoneinfo/")[2]
    name_or_offset = name or zone.utcoffset(None)
    if name_or_offset is None:  # such as "this machine's", which cannot travel
        return ["plain", times.tz_localize(None).to_numpy()]
    return ["zoned", times.tz_convert(None).to_numpy(), name_or_offset]


def _join_column(form: str, values: np.ndarray, *parts: Any) -> Any:
    """Rebuild a saved pandas Series from the tag for its type (`form`), its numpy array `values`,
    and that type's other `parts`, such as categories, a missing-value mask or a time zone.
    """
    pd = _pandas()
    if form == "categories":
        levels, ordered = parts
        dtype = pd.CategoricalDtype(pd.Index(levels, levels.dtype), ordered)
        return pd.Series(pd.Categorical.from_codes(values, dtype=dtype), copy=False)
    if form == "nullable":
        arrays = {"b": pd.arrays.BooleanArray, "f": pd.arrays.FloatingArray}
        return pd.Series(arrays.get(values.dtype.kind, pd.arrays.IntegerArray)(values, *parts))
    if form == "zoned":
        [zone] = parts
        # ZoneInfo checks the name. Given a name, pandas uses the same zone library as for its own.
        own = ZoneInfo(zone).key if isinstance(zone, str) else datetime.timezone(zone)
        return pd.Series(values).dt.tz_localize("UTC").dt.tz_convert(own)
    if form == "coded":
        distinct, name = parts
        # pandas infers the type of text, periods and intervals, but has two types for text.
        own = pd.Series(distinct or None, dtype="string" if name == "string" else None)
        return pd.Series(own.array.take(values, allow_fill=True))
    if form == "plain":
        return pd.Series(values, dtype=values.dtype, copy=False)
    raise ValueError(f"it holds a column of the unknown form {form!r}")


# The first that holds a value takes it, so subclasses come before their bases.
KINDS: Mapping[str, Kind] = {
    "numpy": Kind(_is(np.generic), lambda value: [np.asarray(value)], lambda array: array[()]),
    "float": Kind(lambda value: type(value) is float, lambda value: [repr(value)], float),
    "tuple": Kind(lambda value: type(value) is tuple, list, lambda *items: items),
    "dict": Kind(
        _is(Mapping),
        lambda mapping: [list(pair) for pair in mapping.items()],
        lambda *pairs: dict(pairs),
    ),
    "objects": Kind(_holds_objects, _split_objects, _join_objects),
    "sparse": Kind(lambda t: isinstance(t, Table) and t.is_sparse, _split_sparse, _join_sparse),
    "frame": Kind(lambda t: isinstance(t, Table) and t.is_frame, _split_frame, _join_frame),
    "matrix": Kind(_is(Table), lambda table: [table.X, list(table.names)], Table.of),
    "column": Kind(_is_pandas("Series"), _split_column, _join_column),
    "NA": Kind(_is_pandas("NAType"), lambda _: [], lambda: _pandas().NA),
    "NaT": Kind(_is_pandas("NaTType"), lambda _: [], lambda: _pandas().NaT),
    "timestamp": Kind(
        _is_pandas("Timestamp"),
        lambda value: [_pandas().Series([value])],
        lambda column: column.iloc[0],
    ),
    "interval": Kind(
        _is_pandas("Interval"),
        lambda value: [value.left, value.right, value.closed],
        lambda *parts: _pandas().Interval(*parts),
    ),
    "period": Kind(
        _is_pandas("Period"),
        lambda value: [value.ordinal, value.freqstr],
        lambda ordinal, freq: _pandas().Period(ordinal=ordinal, freq=freq),
    ),
    "datetime": _iso(datetime.datetime),
    "date": _iso(datetime.date),
    "time": _iso(datetime.time),
    "duration": Kind(
        _is(datetime.timedelta),
        lambda value: [value.days, value.seconds, value.microseconds],
        datetime.timedelta,
    ),
    "decimal": Kind(_is(Decimal), lambda value: [str(value)], Decimal),
    "bytes": Kind(_is(bytes), lambda value: [value.hex()], bytes.fromhex),
}
