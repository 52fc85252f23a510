"""Reads a model's splits and category statistics from the bytes of CatBoost's .cbm format.

CatBoost's own exports round the thresholds, or take longer than all the shuffles. The file is four
letters, then a FlatBuffer for the trees, then a count and one FlatBuffer for each table of
statistics. Each buffer follows its length. The numbers of the fields below are their positions in
CatBoost's schemas: model.fbs, features.fbs and ctr_data.fbs.
"""

import struct
from typing import Any, NamedTuple

import numpy as np

from permgl.models.structures import Unsupported

_NUMERIC_SPLIT = np.dtype([("feature", "<i4"), ("threshold", "<f4")])
_ONE_HOT_SPLIT = np.dtype([("feature", "<i4"), ("level", "<i4")])
_BUCKET = np.dtype([("hash", "<u8"), ("row", "<u4")])
_EMPTY_BUCKET = 2**64 - 1
_VERSION = b"FlabuffersModel_v1"  # as CatBoost spells it
_UNKNOWN_FORMAT = "it is stored in an unknown version of CatBoost's format"


class Combination(NamedTuple):
    """Identifies one of a CatBoost model's tables of counts, from which it computes statistics of
    categories (CTRs): the features and splits by which the training rows are grouped, and what is
    counted. Categorical and numeric features are each numbered from 0.
    """

    categories: tuple[int, ...]  # features whose levels count
    numeric_splits: tuple[tuple[int, float], ...]  # (feature, threshold), whose sides count
    one_hot_splits: tuple[tuple[int, int], ...]  # (feature, hash of a level), whose sides count
    kind: int  # CatBoost's ECtrType
    target_classes: int  # which of the model's ways of cutting the target into classes


class Counts(NamedTuple):
    """How many training rows had each combination of categories that occurred."""

    hashes: np.ndarray  # uint64 (combinations,)
    counts: np.ndarray  # int32 (combinations, the target's classes, or 1 if it ignores the target)
    denominator: int  # what to divide by, if it ignores the target


class Ctr(NamedTuple):
    """The definition of a numeric feature that CatBoost makes from categories (a CTR): `((hits +
    prior_hits) / (total + prior_total) + shift) * scale`. `hits` counts the training rows with a
    row's categories, usually only those of certain target classes, and `total` the rows that they
    are a share of.
    """

    combination: Combination
    target_class: int  # the class, or the one below the classes, that count as hits
    prior_hits: float
    prior_total: float
    shift: float
    scale: float
    thresholds: np.ndarray  # float32: those that the trees test


class _Record:
    """One FlatBuffers table, a record whose fields are found by their number in its schema."""

    def __init__(self, data: bytes, pointer: int) -> None:
        """Open the record that the 32-bit relative offset at `data[pointer]` points to."""
        self._data = data
        self._start = pointer + _number(data, "<I", pointer)
        layout = self._start - _number(data, "<i", self._start)
        fields = _number(data, "<H", layout) // 2 - 2
        self._offsets = _numbers(data, f"<{fields}H", layout + 4)

    def number(self, field: int, form: str, default: float = 0) -> Any:
        """Return the number in the record's field numbered `field`, read with the `struct` format
        `form`, or `default` if the file leaves that field out.
        """
        place = self._place(field)
        return _number(self._data, form, place) if place else default

    def record(self, field: int) -> "_Record":
        """Return a field that is another record."""
        return _Record(self._data, self._place(field))

    def records(self, field: int) -> list["_Record"]:
        """Return a field that is a list of records."""
        start, count = self._vector(field)
        return [_Record(self._data, start + 4 * index) for index in range(count)]

    def array(self, field: int, dtype: Any) -> np.ndarray:
        """Return a field that is a list of items of `dtype`, as a read-only view of the bytes."""
        start, count = self._vector(field)
        return np.frombuffer(self._data, dtype, count, start)

    def _place(self, field: int) -> int:
        """Return the position of a field among the file's bytes, or 0 if it was left out."""
        if field < len(self._offsets) and self._offsets[field]:
            return int(self._start + self._offsets[field])
        return 0

    def _vector(self, field: int) -> tuple[int, int]:
        """Return the position in the file of a list field's first item, and its number of items."""
        place = self._place(field)
        if not place:
            return 0, 0
        place += _number(self._data, "<I", place)
        return place + 4, _number(self._data, "<I", place)


class SavedModel:
    """A CatBoost model's splits and category statistics, read from the bytes of its .cbm file."""

    def __init__(self, data: bytes) -> None:
        """Open the file's bytes, `data`, or raise `Unsupported` if their format is unknown."""
        core = _Record(data, 8)
        if not data.startswith(b"CBM1") or core.array(0, np.uint8).tobytes() != _VERSION:
            raise Unsupported(_UNKNOWN_FORMAT)
        self.data = data
        self._trees = core.record(1)

    def splits(self) -> np.ndarray:
        """Return an int32 for each level of each tree, in order, that says which split it makes. It
        indexes the model's list of candidates: the numeric features' thresholds, then the tests for
        one category, then the thresholds on statistics of categories (CTRs).
        """
        return self._trees.array(1, "<i4")

    def one_hot_splits(self) -> list[tuple[int, int]]:
        """Return the splits that test for one level of a category, each as the feature's position
        among the categorical ones and the level's hash.
        """
        splits = []
        for feature in self._trees.records(6):
            index = feature.number(0, "<i", -1)
            splits += [(index, level) for level in feature.array(1, "<i4").tolist()]
        return splits

    def ctrs(self) -> list[Ctr]:
        """Return the model's CTRs, its features that are statistics of categories, in its order."""
        ctrs = []
        for feature in self._trees.records(7):
            ctr = feature.record(0)
            ctrs.append(
                Ctr(
                    combination=_combination(ctr.record(0)),
                    target_class=ctr.number(1, "<i"),
                    prior_hits=ctr.number(2, "<f"),
                    prior_total=ctr.number(3, "<f", 1),
                    shift=ctr.number(4, "<f"),
                    scale=ctr.number(5, "<f", 1),
                    thresholds=feature.array(1, "<f4"),
                )
            )
        return ctrs

    def counts(self) -> dict[Combination, Counts]:
        """Return the counts of training rows behind the model's statistics of categories (CTRs),
        by what they group the rows by.
        """
        data = self.data
        found: dict[Combination, Counts] = {}
        place = 8 + _number(data, "<I", 4)
        if place == len(data):
            return found
        tables = _number(data, "<I", place)
        place += 4
        for _ in range(tables):
            table = _Record(data, place + 4)
            place += 4 + _number(data, "<I", place)
            buckets = table.array(1, np.uint8).view(_BUCKET)
            buckets = buckets[buckets["hash"] != _EMPTY_BUCKET]
            classes = max(1, table.number(4, "<i"))
            counts = table.array(2, np.uint8).view("<i4").reshape(-1, classes)
            found[_combination(table.record(0))] = Counts(
                buckets["hash"].copy(), counts[buckets["row"]], table.number(3, "<i")
            )
        return found


def _combination(base: _Record) -> Combination:
    """Read a `TModelCtrBase` record, which says what a statistic of categories groups rows by."""
    parts = base.record(0)
    return Combination(
        categories=tuple(parts.array(0, "<i4").tolist()),
        numeric_splits=tuple(parts.array(1, _NUMERIC_SPLIT).tolist()),
        one_hot_splits=tuple(parts.array(2, _ONE_HOT_SPLIT).tolist()),
        kind=base.number(1, "<b"),
        target_classes=base.number(2, "<i"),
    )


def _number(data: bytes, form: str, place: int) -> Any:
    return _numbers(data, form, place)[0]


def _numbers(data: bytes, form: str, place: int) -> tuple[Any, ...]:
    """Return the numbers of the `struct` format `form` that start at `data[place]`. Raise
    `Unsupported` if they lie outside `data`.
    """
    try:
        return struct.unpack_from(form, data, place)
    except struct.error as error:
        raise Unsupported(_UNKNOWN_FORMAT) from error
