"""One call per trial, on a working copy of the table in which only the shuffled columns change.

On all rows at once this is scikit-learn's own way, which suits any model and any scorer. On blocks
of rows it spares a quick model from copying every column for every trial.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from permgl.engine.calls import call, is_stock
from permgl.engine.evaluators.base import Pulse, Responses, Shuffle
from permgl.engine.evaluators.generic import Predict
from permgl.parallel.executor import Crew
from permgl.parallel.threads import BLOCK, spans
from permgl.tables.table import Patch, Table

_WIDE = 24  # columns from which a copy of the table costs more than a quick model's prediction
_QUICK_SECONDS = 0.02  # for one call

Scorers = Mapping[str, Callable[[Any, Any], Any]]  # from a response's key to scorer(model, X)


@dataclass(frozen=True, eq=False)
class _Sweeper:
    model: Any
    table: Table
    methods: tuple[str, ...]
    scorers: Scorers
    tidy: bool = False  # whether the model leaves what it is handed as it was

    def __call__(self, task: tuple[slice, Shuffle]) -> Responses:
        span, shuffle = task
        rows = np.arange(span.start, span.stop)
        X = self.fresh(rows) if self.tidy else None
        trials = []
        for donors in shuffle.donors:
            if self.tidy:
                X = self.table.overwrite(X, shuffle.columns, donors)
                trials.append({key: self.ask(key, X) for key in self.keys})
            else:
                patch = Patch(shuffle.columns, rows, donors)
                trials.append({key: self.ask(key, self._patched(patch)) for key in self.keys})
        return {key: np.array([trial[key] for trial in trials]) for key in self.keys}

    @property
    def keys(self) -> tuple[str, ...]:
        return (*self.methods, *self.scorers)

    def ask(self, key: str, X: Any) -> Any:
        return self.scorers[key](self.model, X) if key in self.scorers else call(self.model, key, X)

    def fresh(self, rows: np.ndarray) -> Any:
        return self.table.copy() if len(rows) == self.table.rows else self.table.take(rows).X

    def _patched(self, patch: Patch) -> Any:
        if self.table.kind == "sparse":
            return self.table.assemble([patch])
        return self.table.overwrite(self.fresh(patch.rows), patch.columns, patch.donors)


class Sweep:
    name = "generic"

    def __init__(
        self,
        predict: Predict,
        scorers: Scorers,
        workers: int,
        pulse: Pulse,
        block_rows: int,
    ) -> None:
        model, table = predict.model, predict.table
        sweeper = _Sweeper(model, table, predict.methods, scorers)
        self._spans = spans(table.rows, block_rows)
        self._pulse, stock = pulse, not scorers and is_stock(model)
        self._crew = Crew(model, table.rows * len(table.names), workers, stock)
        started = time.perf_counter()
        tidy, parts = table.kind in ("array", "pandas"), []
        for span in self._spans:
            rows, part = np.arange(span.start, span.stop), {}
            for key in sweeper.keys:
                X = sweeper.fresh(rows)
                part[key] = np.asarray(sweeper.ask(key, X))[None]
                tidy = tidy and _untouched(X, table, span)
            parts.append(part)
            pulse()
        self.baseline = {key: values[0, ...] for key, values in _side_by_side(parts).items()}
        self._quick = time.perf_counter() - started < _QUICK_SECONDS * len(self._spans)
        self._sweeper = replace(sweeper, tidy=tidy)

    def respond(self, shuffles: Sequence[Shuffle]) -> Iterator[Responses]:
        sweeper = self._sweeper
        # One copy serves several trials where it would otherwise be much of the work.
        reused = sweeper.tidy and (len(sweeper.table.names) >= _WIDE or self._quick)
        at_once = max(16 if reused else 1, BLOCK // self._spans[0].stop)
        cuts = [spans(len(shuffle.donors), at_once) for shuffle in shuffles]
        tasks = (
            (rows, Shuffle(shuffle.columns, shuffle.donors[trials, rows]))
            for shuffle, cut in zip(shuffles, cuts, strict=True)
            for trials in cut
            for rows in self._spans
        )
        count = sum(map(len, cuts)) * len(self._spans)
        answers = self._crew.map(sweeper, tasks, count)

        shares = (done / count for done in range(count))

        def next_answer() -> Responses:
            self._pulse(next(shares))
            return next(answers)

        for cut in cuts:
            parts = [_side_by_side([next_answer() for _ in self._spans]) for _ in cut]
            yield {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        yield from answers  # none are left, but reaching the end releases the workers


def _side_by_side(parts: Sequence[Responses]) -> Responses:
    if len(parts) == 1:
        return parts[0]
    return {key: np.concatenate([part[key] for part in parts], axis=1) for key in parts[0]}


def _untouched(X: Any, table: Table, span: slice) -> bool:
    if table.kind == "pandas":
        return bool(X.equals(table.X.iloc[span]))
    original = table.X[span]
    if not X.flags.writeable or X.shape != original.shape or X.dtype.kind == "O":
        return False
    return np.array_equal(X, original) or (
        X.dtype.kind == "f" and np.array_equal(X, original, equal_nan=True)
    )
