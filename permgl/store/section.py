"""Reads one dict of a saved file strictly, checking each value's type and size and refusing unknown
keys.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

# The length along each axis; None allows any.
Shape = tuple[int | None, ...]


class Section:
    """Wraps one dict of a saved file, whose keys must each be read once, with the type and the size
    that is expected.

    Use it in a `with` block, at the end of which any key that was not read is refused. Every
    refusal is a ValueError that names the key.
    """

    def __init__(self, values: Any, path: str) -> None:
        """Wrap the dict `values`. `path` is its place in the file, such as "study.run", for error
        messages.
        """
        if not isinstance(values, Mapping):
            raise ValueError(f"{path} is not an object")
        self._unread = dict(values)
        self._path = path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: Any, *_: Any) -> None:
        if error is None and self._unread:
            raise ValueError(f"{self._path} has the unknown key {next(iter(self._unread))!r}")

    def require(self, holds: Any, key: str) -> None:
        """Raise a ValueError that names `key` as the faulty entry, unless `holds` is true."""
        if not holds:
            raise ValueError(f"{self._path}.{key} does not fit the rest")

    def lacks(self, key: str) -> bool:
        """Return whether the value under `key` is null, in which case the key counts as read."""
        if key in self._unread and self._unread[key] is None:
            del self._unread[key]
            return True
        return False

    def value(self, key: str, kind: Any = object) -> Any:
        """Return the value under `key`, and mark the key as read. Raise ValueError if it is missing
        or is no instance of `kind`.
        """
        if key not in self._unread:
            raise ValueError(f"{self._path} lacks the key {key!r}")
        value = self._unread.pop(key)
        self.require(isinstance(value, kind), key)
        return value

    def number(self, key: str) -> float:
        """Return the value under `key` as a float, which may be NaN. Raise ValueError if it is no
        number.
        """
        return float(self.value(key, int | float))

    def count(self, key: str, most: int) -> int:
        """Return the value under `key`, or raise ValueError unless it is a whole number from 0 to
        `most`.
        """
        value = self.value(key, int)
        self.require(0 <= value <= most, key)
        return int(value)

    def texts(self, key: str, length: int | None = None) -> tuple[str, ...]:
        """Return the list of strings under `key` as a tuple. Raise ValueError if it is anything
        else, or differs from a given `length`.
        """
        values = self.value(key, list)
        self.require(all(isinstance(each, str) for each in values), key)
        self.require(length in (None, len(values)), key)
        return tuple(values)

    def array(self, key: str, shape: Shape, kinds: str | None = None) -> np.ndarray:
        """Return the array under `key`. Raise ValueError unless it has the `shape`, in which None
        allows any length, and a dtype of one of numpy's `kinds`, such as "iu".
        """
        array = self.value(key, np.ndarray)
        self.require(array.ndim == len(shape), key)
        for wanted, found in zip(shape, array.shape, strict=True):
            self.require(wanted in (None, found), key)
        self.require(kinds is None or array.dtype.kind in kinds, key)
        return array

    def positions(self, key: str, shape: Shape, size: int) -> np.ndarray:
        """Return the integer array under `key`. Raise ValueError unless it has the `shape`, is not
        empty, and holds only indices from 0 to `size` - 1.
        """
        array = self.array(key, shape, "i")
        self.require(array.size and array.min() >= 0 and array.max() < size, key)
        return array

    def section(self, key: str) -> "Section":
        """Return the nested dict under `key`, wrapped for the same strict reading."""
        return Section(self.value(key), f"{self._path}.{key}")

    def sections(self, key: str) -> Iterator["Section"]:
        """Yield each dict of the list under `key`, wrapped for the same strict reading. When the
        next is asked for, any unread key of the last raises ValueError.
        """
        for index, values in enumerate(self.value(key, list)):
            with Section(values, f"{self._path}.{key}[{index}]") as section:
                yield section
