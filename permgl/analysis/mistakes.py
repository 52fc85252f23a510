"""Lists the rows that the model predicts worst, before any shuffle."""

from dataclasses import replace

import numpy as np

from permgl.analysis.curves import OTHER
from permgl.analysis.importances import Columns
from permgl.analysis.scoring import Scoring
from permgl.metrics import registry
from permgl.metrics.base import RowMetric
from permgl.models.responses import PREDICT, PROBA, Responses, joined
from permgl.study.live_model import LiveModel, no_swaps, part_of
from permgl.study.study import Study
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import spans
from permgl.support.progress import Progress

_BATCH_CELLS = 1 << 21  # of the rows that the model is asked about at a time


def mistakes_of(
    study: Study, scorer: object, count: int, model: LiveModel | None, progress: Progress
) -> Columns:
    """Return a table of the `count` rows that the model predicts worst: among the rows with stored
    predictions, or among all rows if a `model` is given.

    A regressor is judged by the metric `scorer` if that gives each row a loss, or else by squared
    error. A classifier is judged by the Brier score if it gives probabilities, as wrong labels all
    tie.
    """
    if not study.rows.labelled:
        raise PermglError("Without a target no prediction is a mistake. Run again with one.")
    truth = study.truth
    if truth.classes is not None:
        scorer = registry.row_loss(truth)
    scorer, metric = Scoring.of(study, [scorer]).row_scorer(unscaled=True)
    methods = {PREDICT, str(metric.method)}
    if model is None:
        ids = study.rows.ids(study.recipients)
        responses = study.before(methods)
        weight = truth.weight
    else:
        ids = model.rows.ids(np.arange(model.rows.table.rows))
        responses = _all_responses(model, methods, progress)
        truth = replace(truth, y=model.rows.y, weight=None)
        weight = model.rows.weight
    row_metric = registry.build(scorer, truth)
    assert isinstance(row_metric, RowMetric)
    row_metric.anchor(responses)
    losses = row_metric.losses(responses)[0].astype(np.float64)
    if weight is not None:
        losses[weight == 0] = 0  # such a row is no part of the population

    worst = _worst(losses, ids, count)
    if truth.classes is None:
        predicted = responses[PREDICT][0, worst]
    else:
        # A label that neither the model's classes nor the target have is stored as one code more.
        labels = np.array([*truth.labels.tolist(), OTHER], object)
        predicted = labels[truth.predicted_codes(responses)[0, worst].clip(max=len(labels) - 1)]
    columns = {
        "row": ids[worst],
        "target": _one_per_row(truth.y[worst]),
        "prediction": _one_per_row(predicted),
        "loss": losses[worst],
        "metric": np.full(len(worst), row_metric.label.removeprefix("negative "), object),
    }
    if truth.classes is not None and PROBA in responses:
        columns["probability"] = responses[PROBA][0, worst, truth.codes[worst]]
    if model is None and study.sampled:
        columns["sampled"] = np.ones(len(worst), bool)
    return columns


def _all_responses(model: LiveModel, methods: set[str], progress: Progress) -> Responses:
    """Call the model on every unshuffled row, in batches, and return {method name: output of shape
    (1, rows, ...)} for the `methods` named, such as "predict".
    """
    table = model.rows.table
    parts = []
    for span in spans(table.rows, max(256, _BATCH_CELLS // table.row_cells)):
        rows = np.arange(span.start, span.stop)
        stage = part_of(progress, "Finding mistakes", rows[0] / table.rows, rows[-1] / table.rows)
        parts.append(model.predict(no_swaps(rows), methods, stage).before())
    return joined(parts, axis=1)


def _worst(losses: np.ndarray, ids: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of up to `count` of the largest `losses` above zero, largest first. Of
    those that share a row number in `ids`, only the largest is kept.
    """
    erring = np.flatnonzero(losses > 0)
    ranked = erring[np.argsort(-losses[erring], kind="stable")]
    seen: dict[int, int] = {}
    for position in ranked:  # where test folds overlap, a row has several predictions
        seen.setdefault(ids[position], position)
        if len(seen) == count:
            break
    return np.array(list(seen.values()), np.intp)


def _one_per_row(values: np.ndarray) -> np.ndarray:
    """Return targets or predictions, (rows,) or (rows, outputs), as a 1-D array for a table's
    column. Several outputs become one tuple for each row.
    """
    if values.ndim == 1:
        return values
    if values.shape[1] == 1:
        return values[:, 0]
    return np.fromiter(map(tuple, values.tolist()), object)
