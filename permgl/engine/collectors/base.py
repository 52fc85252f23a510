"""What the trial loop asks of a collector."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from permgl.models.responses import Responses


class Batch(NamedTuple):
    """Some consecutive trials of one feature."""

    feature: int
    trials: slice  # among its repeats
    donors: np.ndarray  # int32 (trials, rows): the table row whose values each row gets
    responses: Responses  # each (trials, rows, ...)


class Collector:
    """Sees every trial once, whether it comes from a model or from a stored study.

    A feature's trials may be shared among threads. Each thread gathers its own in a `part`, of any
    type, and the parts are merged in the trials' order.
    """

    methods: frozenset[str] = frozenset()  # whose responses it reads; `start` may drop some
    bytes_per_row = 0  # roughly what it holds while it handles a trial

    def start(self, baseline: Responses) -> None:
        """Is given the unshuffled responses, as one trial."""

    def new_part(self) -> Any:
        return None

    def add(self, part: Any, batch: Batch) -> None:
        """Runs on any thread, so it may change only `part` and the batch's own share of arrays."""
        raise NotImplementedError

    def merge(self, part: Any, later: Any) -> None:
        """Add to a part the one with the trials that follow it."""

    def finish(self, feature: int, part: Any) -> None:
        """Is given all of a feature's trials. Features finish in order."""


def methods_of(collectors: Sequence[Collector]) -> frozenset[str]:
    return frozenset().union(*(collector.methods for collector in collectors))
