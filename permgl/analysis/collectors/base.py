"""Defines the base class of collectors, which compute a finding from shuffled predictions batch by
batch, and a function that replays a finished run's predictions to them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from permgl.models.responses import Responses
from permgl.study.study import Study
from permgl.support.parallel.threads import BLOCK, ordered_map
from permgl.support.parallel.workers import worker_count


class Batch(NamedTuple):
    """The model's outputs for some consecutive shuffles (trials) of one feature, with the rows that
    the shuffled values came from.
    """

    feature: int
    trials: slice  # among its repeats
    donors: np.ndarray  # int32 (trials, rows): the table row whose values each row gets
    responses: Responses  # each (trials, rows, ...)


class Collector:
    """The base class for computing a result from the predictions of every shuffle (trial), batch by
    batch, whether they come from the model or from a stored run.

    A feature's trials may be shared among threads. Each thread gathers its own in a `part`, of any
    type, and the parts are merged in the trials' order.
    """

    methods: frozenset[str] = frozenset()  # whose responses it reads; `start` may drop some
    bytes_per_row = 0  # roughly what it holds while it handles a trial

    def start(self, baseline: Responses) -> None:
        """Prepare for the shuffles, given `baseline`: {model method: its output for the unshuffled
        rows}. It is called once, first.
        """

    def new_part(self) -> Any:
        """Return an empty accumulator, of any type, in which one thread gathers results from some
        of one feature's shuffles. The default is None.
        """
        return None

    def add(self, part: Any, batch: Batch) -> None:
        """Add the predictions from a batch of one feature's shuffles to the accumulator `part`.

        It runs on any thread, so it may change only `part`, and array entries that belong to this
        batch alone.
        """
        raise NotImplementedError

    def merge(self, part: Any, later: Any) -> None:
        """Add to the accumulator `part` the accumulator `later`, which holds the following shuffles
        of the same feature.
        """

    def finish(self, feature: int, part: Any) -> None:
        """Record the result for the feature with index `feature` from `part`, the accumulator of
        all its shuffles. Features finish in order.
        """


def methods_of(collectors: Sequence[Collector]) -> frozenset[str]:
    """Return the names of the model methods, such as `predict`, whose outputs any of the
    `collectors` reads.
    """
    return frozenset().union(*(collector.methods for collector in collectors))


def feed(study: Study, collectors: Sequence[Collector]) -> None:
    """Replay a finished run's stored predictions, feature by feature, to `collectors`, which each
    accumulate a finding such as the importances. The model is not called.
    """
    methods = methods_of(collectors)
    swaps = study.swaps
    baseline = study.before(methods)
    for collector in collectors:
        collector.start(baseline)

    def collect(feature: int) -> list[Any]:
        trials = slice(0, swaps.repeats)
        batch = Batch(feature, trials, swaps.donors_of(feature), study.after(feature, methods))
        parts = [collector.new_part() for collector in collectors]
        for collector, part in zip(collectors, parts, strict=True):
            collector.add(part, batch)
        return parts

    worth_threads = swaps.repeats * len(swaps.recipients) >= BLOCK // 2
    workers = worker_count(-1) if worth_threads else 1
    for feature, parts in enumerate(ordered_map(collect, range(len(study.features)), workers)):
        for collector, part in zip(collectors, parts, strict=True):
            collector.finish(feature, part)
