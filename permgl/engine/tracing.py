"""Collects a `Trace` while the trials are scored."""

from collections.abc import Sequence

import numpy as np

from permgl.engine.features import Feature
from permgl.engine.judge import Tally
from permgl.engine.misses import Misses
from permgl.engine.permutations.plain import Shuffles
from permgl.engine.trace import Trace
from permgl.kernels.loops import gather
from permgl.parallel.threads import ordered_map

BUDGET_BYTES = 700_000_000  # holds all 10,000,000 rows of the demo at 10 repeats
_FEWEST_SHOWN = 100


def trace_bytes(shown: int, features: int, repeats: int, conditional: bool) -> float:
    donors = 4 * repeats * (features if conditional else 1)
    return shown * (9 + donors + features * (4 + repeats / 8))


def rows_shown(rows: int, features: int, repeats: int, conditional: bool) -> int:
    fitting = BUDGET_BYTES / trace_bytes(1, features, repeats, conditional)
    return min(rows, max(_FEWEST_SHOWN, int(fitting)))


class Tracer:
    def __init__(
        self,
        rows: int,
        features: Sequence[Feature],
        repeats: int,
        conditional: bool,
        seed: int,
        workers: int,
    ) -> None:
        count = rows_shown(rows, len(features), repeats, conditional)
        # A stream of its own, so that which rows are shown says nothing about their donors.
        order = Shuffles(np.random.RandomState([seed, 1]), rows, 1).wait()[0]
        self.shown = order if count == rows else order[:count].copy()
        self._columns = tuple(feature.columns for feature in features)
        self._workers = workers if rows > 1 << 18 else 1
        shape = (len(features), repeats)
        self._donors = np.empty((*shape, count), np.int32) if conditional else None
        self._miss = np.empty((*shape, -(-count // 8)), np.uint8)
        self._counts = np.empty((*shape, 4), np.int64)
        self._scores = np.empty(shape)
        self._effects = np.empty((len(features), count), np.float32)

    def add(self, index: int, tally: Tally, donors: np.ndarray, key: int, scale: float) -> None:
        """The feature's effects are the tally's received losses under `key`, times `scale`."""
        self._miss[index], self._counts[index] = tally.miss_bits, tally.outcomes
        self._scores[index] = np.concatenate(tally.scores[0])
        np.multiply(gather(tally.received[key], self.shown), scale, out=self._effects[index])
        if self._donors is not None:
            self._reorder(donors, self._donors[index])

    def finish(
        self,
        shuffles: np.ndarray,
        kept: np.ndarray | None,
        baseline_miss: np.ndarray,
        misses: Misses,
        effect_metric: str,
        effect_weight: np.ndarray | None,
    ) -> Trace:
        """`kept` maps scored rows to the table's. This reuses the memory of `shuffles`."""
        donors: np.ndarray | None = self._donors
        if donors is None:
            whole = len(self.shown) == shuffles.shape[1]
            donors = shuffles if whole else np.empty((len(shuffles), len(self.shown)), np.int32)
            self._reorder(shuffles, donors)
        rows = self.shown
        if kept is not None:
            rows, donors = kept.astype(np.int32)[rows], kept.astype(np.int32)[donors]
        return Trace(
            rows=rows,
            columns=self._columns,
            donors=np.broadcast_to(donors, (*self._scores.shape, len(rows))),
            baseline_miss=gather(baseline_miss, self.shown),
            miss=self._miss,
            counts=self._counts,
            scores=self._scores,
            miss_rule=misses.rule,
            miss_margin=misses.margin,
            effects=self._effects,
            effect_metric=effect_metric,
            weights=None
            if effect_weight is None
            else gather(effect_weight, self.shown).astype(np.float32),
        )

    def _reorder(self, donors: np.ndarray, out: np.ndarray) -> None:
        def reorder(repeat: int) -> None:
            out[repeat] = gather(donors[repeat], self.shown)

        list(ordered_map(reorder, range(len(donors)), min(2, self._workers)))
