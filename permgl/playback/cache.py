"""Small caches for costly values, which any thread may use."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock
from typing import Any, TypeVar

T = TypeVar("T")


class LruCache:
    """A cache that keeps the `size` values that were last asked for."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._values: OrderedDict[Hashable, Any] = OrderedDict()
        self._lock = Lock()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._values

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return the value for `key`, calling `make` for it if it is not cached."""
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
                return self._values[key]
        made = make()
        with self._lock:
            self._values[key] = made
            if len(self._values) > self._size:
                _, oldest = self._values.popitem(last=False)
                self._evicted(oldest)
        return made

    def _evicted(self, value: Any) -> None:
        """Do nothing. A subclass can override this to clean up a `value` that has left the
        cache.
        """


class BackgroundCache(LruCache):
    """A least-recently-used cache of futures, whose values are computed on one shared background
    thread. A future that is evicted before its work starts is cancelled.
    """

    _thread = ThreadPoolExecutor(1, thread_name_prefix="permgl-ahead")

    def start(self, key: Hashable, make: Callable[[], T]) -> Future[T]:
        """Return the future cached under `key`, or else queue `make` on the background thread, and
        cache and return its future.
        """
        return self.get(key, lambda: self._thread.submit(make))

    def _evicted(self, value: Any) -> None:
        value.cancel()
