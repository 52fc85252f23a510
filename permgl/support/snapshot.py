"""Snapshots of the state that a user's function or model can change when it is called.

A scorer may count its calls, append to a list or draw random numbers. Such code must be called
exactly as scikit-learn would call it. Comparing snapshots from before and after a call finds it.
"""

import builtins
import gc
import pickle
import random
from collections import deque
from collections.abc import Iterator
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

_MOST_ITEMS = 1000  # of a longer collection, only the length is noted
_MOST_OBJECTS = 20_000
_COLLECTIONS = (list, tuple, dict, set, deque)
_WRAPPERS = (partial, CellType, MethodType, SimpleNamespace, staticmethod, classmethod)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


class StateSnapshot:
    """A record of the objects that a user's function or model can reach, and of the global random
    states. It tells later whether a call has changed any of them.

    It follows references through collections, and through the code and objects of `__main__` and of
    the code's own package. It does not look inside other packages or large arrays.
    """

    def __init__(self, code: Any) -> None:
        """Record the present state of a function or an object."""
        inner = code
        while isinstance(inner, partial):
            inner = inner.func
        self._packages = {_package(inner), "__main__"}
        self._objects: list[Any] = [code]
        self._contents: list[Any] = [random.getstate(), pickle.dumps(np.random.get_state())]
        seen = set()
        for each in self._objects:  # which grows meanwhile
            if id(each) not in seen and len(self._objects) < _MOST_OBJECTS:
                seen.add(id(each))
                self._contents.append(_content(each))
                self._objects += self._held_by(each)

    def holds(self, value: object) -> bool:
        """Return whether `value` itself, by identity, is among the objects that the recorded
        function or model can reach.
        """
        return any(each is value for each in self._objects)

    def is_current(self) -> bool:
        """Return whether the objects that the recorded function or model can reach, and the global
        random states, are unchanged since this snapshot was taken.
        """
        now = StateSnapshot(self._objects[0])
        same_objects = list(map(id, self._objects)) == list(map(id, now._objects))
        return same_objects and self._contents == now._contents

    def _held_by(self, value: Any) -> list[Any]:
        """Return the objects that `value` refers to, including the globals that a function names.
        Return [] for a large collection, and for an object whose package is neither `__main__` nor
        that of the recorded function or model.
        """
        if isinstance(value, _COLLECTIONS) and len(value) > _MOST_ITEMS:
            return []
        if isinstance(value, _COLLECTIONS + _WRAPPERS):
            return gc.get_referents(value)
        if _package(value) not in self._packages:
            return []
        if isinstance(value, FunctionType):
            known = vars(builtins) | value.__globals__
            named = [known[name] for name in _names(value.__code__) if name in known]
            own = [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
            return named + own
        if isinstance(value, type):
            return [*vars(value).values(), *value.__bases__]
        # Python makes an object's dictionary when it is first asked for, which changes what the
        # object refers to. Asking now keeps that from looking like a change later.
        getattr(value, "__dict__", None)
        return gc.get_referents(value)


def _package(value: Any) -> str:
    """Return the top-level package that defines a function, a class, or an object's class."""
    if isinstance(value, MethodType):
        value = value.__func__
    if not isinstance(value, FunctionType | type):
        value = type(value)
    return str(getattr(value, "__module__", "")).partition(".")[0]


def _names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names that a function and its inner functions mention."""
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _content(value: Any) -> Any:
    """Return a value to compare later to see whether an object changed in place: a collection's
    length, a small array's bytes or a random generator's pickle. An iterator or `SystemRandom` gets
    an object that equals nothing else, and the rest get None.
    """
    if isinstance(value, _COLLECTIONS):
        return len(value)
    if isinstance(value, np.ndarray) and value.size <= _MOST_ITEMS:
        return value.tobytes()
    if isinstance(value, Iterator | random.SystemRandom):
        return object()  # its state cannot be read, so it counts as changed
    if isinstance(value, _GENERATORS):
        return pickle.dumps(value)
    return None
