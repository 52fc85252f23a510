"""A small cache for costly values."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock
from typing import Any, TypeVar

T = TypeVar("T")


class Recent:
    """Keeps the values last asked for. Any thread may ask."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._values: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock = Lock()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
                return self._values[key]
        made = make()
        with self._lock:
            self._values[key] = made
            if len(self._values) > self._size:
                self._dropped(self._values.popitem(last=False)[1])
        return made

    def _dropped(self, value: Any) -> None:
        pass


class Ahead(Recent):
    """Makes its values on a background thread. Work that is no longer wanted never starts."""

    _thread = ThreadPoolExecutor(1, thread_name_prefix="permgl-ahead")

    def start(self, key: Hashable, make: Callable[[], T]) -> Future[T]:
        """The value to come; `make` is queued unless it already was."""
        return self.get(key, lambda: self._thread.submit(make))

    def _dropped(self, value: Any) -> None:
        value.cancel()
