"""Any value of a study as JSON, with its arrays set aside, and back.

Numbers, text, null and lists are themselves. Anything else is {"type": name, "of": contents}: a
record with its fields, or one of the `KINDS` as plainer values. Only the record classes that the
caller lists are ever made.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from math import isfinite
from typing import Any

import numpy as np

from permgl.store.kinds import KINDS


class Encoder:
    """Turns values into JSON, and gathers their `arrays`."""

    def __init__(self, records: Sequence[type]) -> None:
        self._records = records
        self.arrays: list[np.ndarray] = []

    def __call__(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (str, int, bool) or (kind is float and isfinite(value)):
            return value
        if kind is list:
            return [self(item) for item in value]
        if kind in self._records:
            names = [each.name for each in fields(kind)] if is_dataclass(kind) else kind._fields
            return _tagged(kind.__name__, {name: self(getattr(value, name)) for name in names})
        for name, own in KINDS.items():
            if own.holds(value):
                return _tagged(name, self(own.split(value)))
        if isinstance(value, np.ndarray):
            self.arrays.append(value)
            return _tagged("array", len(self.arrays) - 1)
        if kind.__module__.partition(".")[0] == "permgl":
            raise TypeError(f"{kind.__name__} is not among the records that a study may hold")
        # A label of the user's own class. Making one again would run that class's code.
        return next((base(value) for base in (int, float) if isinstance(value, base)), str(value))


class Decoder:
    """The reverse of an `Encoder`, given the arrays that it gathered."""

    def __init__(self, records: Sequence[type], arrays: Sequence[np.ndarray]) -> None:
        self._records = {record.__name__: record for record in records}
        self._arrays = arrays

    def __call__(self, value: Any) -> Any:
        if type(value) is list:
            return [item if type(item) is str else self(item) for item in value]
        if type(value) is not dict:
            return value
        name, contents = value["type"], value["of"]
        if name == "array":
            return self._arrays[contents]
        if name in KINDS:
            return KINDS[name].join(*self(contents))
        if name not in self._records:
            raise ValueError(f"it holds a value of the unknown type {name!r}")
        return self._record(self._records[name], contents)

    def _record(self, record: Any, contents: Mapping[str, Any]) -> Any:
        """Fields that the file lacks get their defaults, and those unknown here are passed over."""
        known = {each.name for each in fields(record)} if is_dataclass(record) else record._fields
        return record(**{name: self(value) for name, value in contents.items() if name in known})


def _tagged(name: str, contents: Any) -> dict[str, Any]:
    return {"type": name, "of": contents}
