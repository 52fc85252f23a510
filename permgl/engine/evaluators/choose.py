"""Picks the quickest evaluator that is known to be exact, and checks it against the model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from permgl.data.table import Patch, Table
from permgl.engine.calls import is_stock, stock_name
from permgl.engine.evaluators import linear, pipeline, trees
from permgl.engine.evaluators.base import CLASS_INDEX, Evaluator, Responses
from permgl.engine.evaluators.distinct import value_codes
from permgl.engine.evaluators.generic import Predict, Stacked, batch_rows
from permgl.engine.evaluators.sweep import WIDE, Scorers, Sweep
from permgl.engine.workers import evenly
from permgl.errors import PermglError

_PROBED_ROWS = 24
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
    pulse: Callable[[], None],
) -> Evaluator:
    """`pulse` is called often during slow work, and whatever it raises ends that work."""
    model = unwrapped(model)
    return (
        linear.build(model, table, methods, workers)
        or pipeline.build(model, table, lambda m, t: choose(m, t, methods, trials, workers, pulse))
        or trees.build(model, table, methods, workers, trials=trials, pulse=pulse)
        or generic(model, table, methods, {}, workers, pulse)
    )


def generic(
    model: Any,
    table: Table,
    methods: tuple[str, ...],
    scorers: Scorers,
    workers: int,
    pulse: Callable[[], None],
) -> Evaluator:
    """The reference: an evaluator that only ever calls the model."""
    if not scorers:
        predict = Predict(model, table, methods)
        try:
            evaluator: Stacked | Sweep
            if _copying_dominates(model, table):
                evaluator = Sweep(model, table, methods, {}, workers, pulse, batch_rows(table))
            else:
                evaluator = Stacked(predict, workers, pulse)
            if _treats_rows_alone(predict, evaluator.baseline):
                return evaluator
        except PermglError:
            pass  # it may need the whole table; if not, it is about to fail on that as well
    return Sweep(model, table, methods, scorers, workers, pulse, table.rows)


def _copying_dominates(model: Any, table: Table) -> bool:
    """scikit-learn's models read every cell to validate it, but a user's may read very few."""
    width = len(table.names)
    if width < WIDE or table.rows < 1000 or table.kind in ("sparse", "polars") or is_stock(model):
        return False
    sample = table.take(evenly(table.rows, 1000))
    return sum(value_codes(sample, [column]) is None for column in evenly(width, 7).tolist()) > 3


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
