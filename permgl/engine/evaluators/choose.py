"""Picks the quickest evaluator that is known to be exact, and checks it against the model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from permgl.engine.calls import stock_name
from permgl.engine.evaluators import linear, pipeline, trees
from permgl.engine.evaluators.base import CLASS_INDEX, Evaluator, Pulse, Responses
from permgl.engine.evaluators.distinct import new_share
from permgl.engine.evaluators.generic import Predict, Stacked, block_rows
from permgl.engine.evaluators.sweep import Scorers, Sweep
from permgl.errors import PermglError
from permgl.parallel.threads import evenly
from permgl.tables.table import Patch, Table

_PROBED_ROWS = 24
_CELL_SECONDS = 1.5e-9  # for copying one cell into a batch
_FEWEST_SWEPT_CELLS = 1 << 16
SEARCHES = ("GridSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV", "RandomizedSearchCV")


def unwrapped(model: Any) -> Any:
    """The model that a search or a frozen estimator hands all its predictions to."""
    name = stock_name(model)
    if name in SEARCHES and hasattr(model, "best_estimator_"):
        return unwrapped(model.best_estimator_)
    return unwrapped(model.estimator) if name == "FrozenEstimator" else model


def choose(
    model: Any,
    table: Table,
    methods: tuple[str, ...],
    trials: int,
    workers: int,
    pulse: Pulse,
) -> Evaluator:
    """`trials` is their number over all features, by which a shortcut judges whether it pays."""
    model = unwrapped(model)
    return (
        linear.build(model, table, methods, workers)
        or pipeline.build(model, table, lambda m, t: choose(m, t, methods, trials, workers, pulse))
        or trees.build(model, table, methods, workers, trials=trials, pulse=pulse)
        or generic(model, table, methods, {}, trials, workers, pulse)
    )


def generic(
    model: Any,
    table: Table,
    methods: tuple[str, ...],
    scorers: Scorers,
    trials: int,
    workers: int,
    pulse: Pulse,
) -> Evaluator:
    """The reference: an evaluator that only ever calls the model."""
    predict = Predict(model, table, methods)
    if not scorers:
        try:
            stacked = Stacked(predict, workers, pulse)
            if _treats_rows_alone(predict, stacked.baseline):
                if _copying_dominates(table, stacked.row_seconds, trials):
                    return Sweep(predict, {}, workers, pulse, block_rows(table))
                return stacked
        except PermglError:
            pass  # it may need the whole table; if not, it is about to fail on that as well
    return Sweep(predict, scorers, workers, pulse, table.rows)


def _copying_dominates(table: Table, row_seconds: float, trials: int) -> bool:
    """Whether a model is so quick that stacking rows costs more than skipping repeats saves."""
    width = len(table.names)
    if table.rows * width < _FEWEST_SWEPT_CELLS or table.kind in ("sparse", "polars"):
        return False
    copying = _CELL_SECONDS * (width + 20)
    if row_seconds > 20 * copying:
        return False
    return new_share(table, max(1, trials // width)) * row_seconds > row_seconds - copying


def _treats_rows_alone(predict: Predict, baseline: Responses) -> bool:
    """Whether rows get the same answers in other company, in another order and under a new index.

    Rows with like answers are asked together, which a model that ranks or scales within a batch
    cannot help pulling apart.
    """
    spread = evenly(predict.table.rows, 40 * _PROBED_ROWS)
    first = next(iter(baseline.values()))[spread].reshape(len(spread), -1)[:, 0]
    ranked = spread[np.argsort(first if first.dtype.kind in "biuf" else first.astype(str))]
    count = min(_PROBED_ROWS, (len(ranked) + 1) // 2)
    for rows in (ranked[:count], ranked[-count:]):
        rows = np.append(np.random.default_rng(0).permutation(rows), rows[0])
        known = {method: answers[rows] for method, answers in baseline.items()}
        if not agrees(predict, [(Patch((), rows, rows), known)]):
            return False
    return True


def agrees(predict: Predict, claims: Sequence[tuple[Patch, Responses]]) -> bool:
    """Whether the model itself gives the responses claimed for some patches, to its rounding."""
    for method, expected in predict([patch for patch, _ in claims]).items():
        claimed = np.concatenate(
            [
                known[method] if method in known else predict.model.classes_[known[CLASS_INDEX]]
                for _, known in claims
            ]
        )
        if claimed.shape != expected.shape:
            return False
        if expected.dtype.kind == "f":
            rounding = max(1e-6, np.finfo(expected.dtype).eps ** 0.5) * np.abs(expected).max()
            if not (np.abs(claimed - expected) <= rounding).all():
                return False
        elif not (claimed == expected).all():
            return False
    return True
