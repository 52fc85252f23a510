"""Strict reading of one object in a saved document."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

# The length along each axis; None allows any.
Shape = tuple[int | None, ...]


class Section:
    """An object whose keys must all be read, each with the type and the size that is expected.

    Use it in a `with` block, at the end of which any key that was not read is refused. Every
    refusal is a ValueError that names the key.
    """

    def __init__(self, values: Any, path: str) -> None:
        """Wrap a dict, which messages call by its `path` in the document."""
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
        """Refuse the document unless a condition on one of this section's keys holds."""
        if not holds:
            raise ValueError(f"{self._path}.{key} does not fit the rest")

    def lacks(self, key: str) -> bool:
        """Return whether an optional value is null, in which case it counts as read."""
        if key in self._unread and self._unread[key] is None:
            del self._unread[key]
            return True
        return False

    def value(self, key: str, kind: Any = object) -> Any:
        """Return a value, which must be an instance of `kind`."""
        if key not in self._unread:
            raise ValueError(f"{self._path} lacks the key {key!r}")
        value = self._unread.pop(key)
        self.require(isinstance(value, kind), key)
        return value

    def number(self, key: str) -> float:
        """Return a number, which may be NaN."""
        return float(self.value(key, int | float))

    def count(self, key: str, most: int) -> int:
        """Return a whole number from 0 to `most`."""
        value = self.value(key, int)
        self.require(0 <= value <= most, key)
        return int(value)

    def texts(self, key: str, length: int | None = None) -> tuple[str, ...]:
        """Return a list of strings, of the given `length` if there is one."""
        values = self.value(key, list)
        self.require(all(isinstance(each, str) for each in values), key)
        self.require(length in (None, len(values)), key)
        return tuple(values)

    def array(self, key: str, shape: Shape, kinds: str | None = None) -> np.ndarray:
        """Return an array of a shape, whose dtype is of one of numpy's `kinds`, such as "iu"."""
        array = self.value(key, np.ndarray)
        self.require(array.ndim == len(shape), key)
        for wanted, found in zip(shape, array.shape, strict=True):
            self.require(wanted in (None, found), key)
        self.require(kinds is None or array.dtype.kind in kinds, key)
        return array

    def positions(self, key: str, shape: Shape, size: int) -> np.ndarray:
        """Return a non-empty array of positions in something that has `size` items."""
        array = self.array(key, shape, "i")
        self.require(array.size and array.min() >= 0 and array.max() < size, key)
        return array

    def section(self, key: str) -> "Section":
        """Return an object within this one."""
        return Section(self.value(key), f"{self._path}.{key}")

    def sections(self, key: str) -> Iterator["Section"]:
        """Yield each object of a list, and refuse its unread keys once the next is asked for."""
        for index, values in enumerate(self.value(key, list)):
            with Section(values, f"{self._path}.{key}[{index}]") as section:
                yield section
