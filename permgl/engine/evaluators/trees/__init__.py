"""The exact shortcut for tree ensembles.

A reader for each library describes a model as an `Ensemble`, `layout` flattens that, `plan` sorts
shuffles into passes, and `evaluator` runs `kernel` over the rows.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from permgl.engine.calls import call
from permgl.engine.evaluators.base import Evaluator
from permgl.engine.evaluators.trees import read_sklearn
from permgl.engine.evaluators.trees.cells import Numbers
from permgl.engine.evaluators.trees.layout import Layout
from permgl.engine.evaluators.trees.read_lightgbm import read_lightgbm
from permgl.engine.evaluators.trees.read_xgboost import read_xgboost
from permgl.engine.evaluators.trees.worth import is_worth_it
from permgl.models.ensemble import Ensemble, Unsupported, class_name
from permgl.tables.table import Table

_TASKS = "Classifier", "Regressor"

_READERS: dict[str, Callable[[Any, Table], Ensemble]] = {
    **dict.fromkeys(read_sklearn.TREES, read_sklearn.read_forest),
    **{
        f"{family}{task}": reader
        for family, reader in {
            "sklearn.RandomForest": read_sklearn.read_forest,
            "sklearn.ExtraTrees": read_sklearn.read_forest,
            "sklearn.GradientBoosting": read_sklearn.read_gradient_boosting,
            "sklearn.HistGradientBoosting": read_sklearn.read_histogram_boosting,
            "lightgbm.LGBM": read_lightgbm,
            "xgboost.XGB": read_xgboost,
            "xgboost.XGBRF": read_xgboost,
        }.items()
        for task in _TASKS
    },
    **dict.fromkeys(("lightgbm.Booster", "lightgbm.LGBMRanker"), read_lightgbm),
    **dict.fromkeys(("xgboost.Booster", "xgboost.XGBRanker"), read_xgboost),
}


def build(
    model: Any,
    table: Table,
    methods: Sequence[str],
    workers: int,
    *,
    trials: int | None = None,
    pulse: Callable[[], None] = lambda: None,
) -> Evaluator | None:
    """The shortcut, or None where it is not known to be exact.

    Given the number of `trials` over all features, it is also None where it would not pay.
    `pulse` is called often during the work, and whatever it raises ends that work.
    """
    reader = _READERS.get(class_name(model))
    if reader is None or not vars(model).keys().isdisjoint(("predict", *methods)):
        return None
    try:
        if trials is not None and not is_worth_it(model, trials * table.rows, workers):
            return None
        ensemble = reader(model, table)
        if not set(methods) <= {*ensemble.links, "predict"}:
            return None
        numbers = Numbers(table, ensemble.cells)
        if numbers.odd_rows:
            call(model, "predict", table.take(np.array([*numbers.odd_rows.values()])).X)
        layout = Layout.of(ensemble, numbers.has_gaps)
    # The readers rely on private attributes, which an unfitted model or another version may lack.
    # Where the model itself refuses the table, the generic evaluator reports that.
    except (Unsupported, AttributeError, LookupError, ValueError):
        return None

    from permgl.engine.evaluators.trees.evaluator import TreeEvaluator
    from permgl.engine.evaluators.trees.keys import Keys

    links = {method: link for method, link in ensemble.links.items() if method in methods}
    decides = "predict" in methods and ensemble.cut is not None
    keys = Keys(numbers, layout, table.rows, workers, pulse)
    return TreeEvaluator(model, table, layout, keys, links, decides)
