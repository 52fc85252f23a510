"""The types that JSON and .npy lack, and how each is split into plainer values and joined again."""

import datetime
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from permgl.data.remarks import Remark
from permgl.store import columns
from permgl.tables import Table


class Kind(NamedTuple):
    """`join(*split(value))` equals the value."""

    holds: Callable[[Any], bool]
    split: Callable[[Any], list[Any]]
    join: Callable[..., Any]


def _is(*types: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, types)


def _is_pandas(name: str) -> Callable[[Any], bool]:
    """The test does not import pandas."""
    return lambda value: type(value).__name__ == name and type(value).__module__[:6] == "pandas"


def _pandas() -> Any:
    import pandas as pd

    return pd


def _iso(kind: Any) -> Kind:
    return Kind(_is(kind), lambda value: [value.isoformat()], kind.fromisoformat)


def _holds_objects(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "OT"


def _split_objects(array: np.ndarray) -> list[Any]:
    """Each distinct value once, and its position for every cell."""
    cells = array.ravel().tolist()
    # 1, 1.0 and True are equal as keys, and each NaN differs from the last.
    keys = [
        cell if type(cell) is str else (type(cell), cell if type(cell) is int else repr(cell))
        for cell in cells
    ]
    distinct = dict(zip(keys, cells, strict=True))
    places = dict(zip(distinct, range(len(distinct)), strict=True))
    codes = np.fromiter(map(places.__getitem__, keys), np.min_scalar_type(len(places)), len(keys))
    return [list(distinct.values()), codes.reshape(array.shape)]


def _is_broadcast(value: Any) -> bool:
    if not isinstance(value, np.ndarray) or not value.size:
        return False
    return any(n > 1 and not step for n, step in zip(value.shape, value.strides, strict=True))


def _split_broadcast(array: np.ndarray) -> list[Any]:
    return [array[tuple(slice(None if step else 1) for step in array.strides)], list(array.shape)]


def _split_sparse(table: Table) -> list[Any]:
    matrix = table.X.tocsr()
    return [list(table.names), matrix.data, matrix.indices, matrix.indptr]


def _join_sparse(names: list[str], *parts: np.ndarray) -> Table:
    from scipy.sparse import csr_matrix

    matrix = csr_matrix(parts, shape=(len(parts[2]) - 1, len(names)))
    matrix.check_format()
    return Table.of(matrix, names)


def _split_frame(table: Table) -> list[Any]:
    """A frame of any library, by its columns. Its index, which may name people, is left behind."""
    return [list(table.names), [table.column(index) for index in range(len(table.names))]]


def _join_frame(names: list[str], values: list[Any]) -> Table:
    return Table.of(_pandas().DataFrame(dict(zip(names, values, strict=True)), copy=False))


# The first that holds a value takes it, so subclasses come before their bases.
KINDS: Mapping[str, Kind] = {
    "numpy": Kind(_is(np.generic), lambda value: [np.asarray(value)], lambda array: array[()]),
    "float": Kind(lambda value: type(value) is float, lambda value: [repr(value)], float),
    "tuple": Kind(lambda value: type(value) is tuple, list, lambda *items: items),
    "dict": Kind(_is(Mapping), lambda d: [list(pair) for pair in d.items()], lambda *p: dict(p)),
    "remark": Kind(
        _is(Remark),
        lambda own: [own.fact, own.removeprefix(own.fact).strip(), own.weight, *own.cures],
        lambda fact, how, weight, *cures: Remark(fact, how, *cures, weight=weight),
    ),
    "slice": Kind(_is(slice), lambda value: [value.start, value.stop, value.step], slice),
    "broadcast": Kind(_is_broadcast, _split_broadcast, np.broadcast_to),
    "objects": Kind(
        _holds_objects, _split_objects, lambda values, codes: np.fromiter(values, object)[codes]
    ),
    "sparse": Kind(lambda t: isinstance(t, Table) and t.is_sparse, _split_sparse, _join_sparse),
    "frame": Kind(lambda t: isinstance(t, Table) and t.is_frame, _split_frame, _join_frame),
    "matrix": Kind(_is(Table), lambda table: [table.X, list(table.names)], Table.of),
    "column": Kind(_is_pandas("Series"), columns.split, columns.join),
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
