"""What a scorer can get at besides its arguments, to see whether a call of it changes anything."""

import builtins
import gc
import pickle
import random
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

_MOST_ITEMS = 1000  # of a longer collection, only the length is noted
_MOST_OBJECTS = 20_000
_COLLECTIONS = list, tuple, dict, set, deque
_HOLDERS = *_COLLECTIONS, partial, CellType, MethodType, SimpleNamespace, staticmethod, classmethod
_GENERATORS = np.random.Generator, np.random.RandomState, random.Random


class Reach:
    """A snapshot of a function's variables, those of its own package's code, and random states."""

    def __init__(self, function: Callable[..., Any]) -> None:
        inner = function
        while isinstance(inner, partial):
            inner = inner.func
        self._packages = {_package(inner), "__main__"}
        self._objects: list[Any] = [function]
        self._contents: list[Any] = [random.getstate(), pickle.dumps(np.random.get_state())]
        seen = set()
        for each in self._objects:  # which grows meanwhile
            if id(each) not in seen and len(self._objects) < _MOST_OBJECTS:
                seen.add(id(each))
                self._contents.append(_content(each))
                self._objects += self._held_by(each)

    def holds(self, value: object) -> bool:
        return any(each is value for each in self._objects)

    def is_same(self, other: "Reach") -> bool:
        ours, theirs = (list(map(id, each._objects)) for each in (self, other))
        return ours == theirs and self._contents == other._contents

    def _held_by(self, value: Any) -> list[Any]:
        if isinstance(value, _COLLECTIONS) and len(value) > _MOST_ITEMS:
            return []
        if isinstance(value, _HOLDERS):
            return gc.get_referents(value)
        if _package(value) not in self._packages:
            return []
        if isinstance(value, FunctionType):
            known = vars(builtins) | value.__globals__
            named = [known[name] for name in _names(value.__code__) if name in known]
            return [
                *named,
                value.__closure__,
                value.__defaults__,
                value.__kwdefaults__,
                vars(value),
            ]
        if isinstance(value, type):
            return [*vars(value).values(), *value.__bases__]
        getattr(value, "__dict__", None)  # once that is asked for, it is what the object refers to
        return gc.get_referents(value)


def _package(value: Any) -> str:
    owner = value.__func__ if isinstance(value, MethodType) else value
    owner = owner if isinstance(owner, FunctionType | type) else type(owner)
    return str(getattr(owner, "__module__", "")).partition(".")[0]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _content(value: Any) -> Any:
    """What may change within an object while it holds the same other objects."""
    if isinstance(value, _COLLECTIONS):
        return len(value)
    if isinstance(value, np.ndarray) and value.size <= _MOST_ITEMS:
        return value.tobytes()
    if isinstance(value, Iterator | random.SystemRandom):
        return object()  # its state cannot be read, so it counts as changed
    return pickle.dumps(value) if isinstance(value, _GENERATORS) else None
