"""Keeps what playback needs: each shown row's donor, outcome and prediction in every trial."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from permgl.analysis.trace import Trace
from permgl.engine.collectors.base import Batch, Collector
from permgl.engine.collectors.shown_predictions import Kept, ShownPredictions
from permgl.engine.permutations.plain import Permutations
from permgl.engine.scoring import Scoring
from permgl.models.responses import Responses
from permgl.support.kernels.loops import gather
from permgl.support.limits import free_memory, total_memory
from permgl.support.parallel.threads import ordered_map

MEMORY_SHARE = 0.25  # of the machine's; with 24 GiB, all 100,000,000 rows of the largest demo
PREDICTION_BYTES = (1 << 24, 3 << 29)  # the least and the most that a trace's predictions get
_FEWEST_SHOWN = 100


def trace_bytes(shown: int, features: int, repeats: int, conditional: bool) -> float:
    """About how much memory a trace of so many rows takes, apart from its predictions."""
    return shown * (5 + 4 * repeats * (features if conditional else 1) + features * repeats / 8)


def rows_shown(rows: int, features: int, repeats: int, conditional: bool) -> int:
    """How many of the rows fit into a trace on this machine."""
    fitting = MEMORY_SHARE * total_memory() / trace_bytes(1, features, repeats, conditional)
    return min(rows, max(_FEWEST_SHOWN, int(fitting)))


def prediction_bytes(shown: int, features: int, repeats: int, conditional: bool) -> float:
    """The budget for the predictions, which must not outweigh the rest of a large window.

    That rest takes about 100 bytes a row. They get what it leaves of 1 GiB, or a fifth as much.
    """
    wanted = max(2**30 - 100 * shown, 20 * shown)
    spare = MEMORY_SHARE * total_memory() - trace_bytes(shown, features, repeats, conditional)
    return float(np.clip(min(wanted, spare, MEMORY_SHARE * free_memory()), *PREDICTION_BYTES))


class Tracer(Collector):
    bytes_per_row = 4

    def __init__(
        self,
        scoring: Scoring,
        kept: Kept,
        columns: Sequence[tuple[int, ...]],
        conditional: bool,
        seed: int,
    ) -> None:
        self._scoring, self._columns = scoring, tuple(columns)
        rows, shape = len(scoring.truth.y), (len(columns), scoring.repeats)
        count = rows_shown(rows, *shape, conditional)
        # A stream of its own, so that which rows are shown says nothing about their donors.
        rng = np.random.RandomState([seed, 1])
        order = Permutations(rng, rows, 1, compiled=scoring.truth.compiled).wait()[0]
        self._shown = order if count == rows else order[:count].copy()
        self._donors = np.empty((*shape, count), np.int32) if conditional else None
        self._miss = np.empty((*shape, -(-count // 8)), np.uint8)
        self._counts = np.empty((*shape, 4), np.int64)
        budget = prediction_bytes(count, *shape, conditional)
        self._predictions = ShownPredictions(scoring, kept, self._shown, len(columns), budget)
        self.methods = scoring.miss_methods | self._predictions.methods

    def start(self, baseline: Responses) -> None:
        self._predictions.start(baseline)
        self.methods = self._scoring.miss_methods | self._predictions.methods
        self._misses = self._scoring.misses(baseline)
        self._missed = self._misses.of(baseline)[0]
        self._missed_count = np.count_nonzero(self._missed)

    def add(self, part: None, batch: Batch) -> None:
        for offset, miss in enumerate(self._misses.of(batch.responses)):
            trial = batch.feature, batch.trials.start + offset
            self._miss[trial] = np.packbits(gather(miss, self._shown), bitorder="little")
            still = np.count_nonzero(miss & self._missed)
            broken, fixed = np.count_nonzero(miss) - still, self._missed_count - still
            self._counts[trial] = len(miss) - broken - fixed - still, broken, fixed, still
            if self._donors is not None:
                gather(batch.donors[offset], self._shown, self._donors[trial])
        self._predictions.add(part, batch)

    def trace(self, shared: np.ndarray, scores: np.ndarray, workers: int = 1) -> Trace:
        """`shared`, (K, rows), holds the donors of plain shuffles. Its memory is reused."""
        donors: Any = self._donors
        if donors is None:
            whole = len(self._shown) == shared.shape[1]
            donors = shared if whole else np.empty((len(shared), len(self._shown)), np.int32)
            reordered = ordered_map(lambda each: gather(each, self._shown), shared, min(2, workers))
            for out, found in zip(donors, reordered, strict=True):
                out[:] = found
        positions = self._scoring.design.rows
        return Trace(
            rows=self._shown if positions is None else positions[self._shown].astype(np.int32),
            columns=self._columns,
            donors=np.broadcast_to(donors, (*scores.shape, len(self._shown))),
            baseline_miss=gather(self._missed, self._shown),
            miss=self._miss,
            counts=self._counts,
            scores=scores,
            miss_rule=self._misses.rule,
            miss_margin=self._misses.margin,
            **self._predictions.fields(),
        )
