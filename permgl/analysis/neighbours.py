"""Checks whether adjacent rows of the user's table have correlated prediction errors, which would
make the confidence intervals too narrow.

Rows of one subject, or of neighbouring days, have such errors even if the table names neither the
subject nor the day.
"""

import numpy as np

from permgl.data.remarks import MISLEADS, Cure, Remark
from permgl.models.responses import CLASS_INDEX, PREDICT, PROBA
from permgl.study.study import Study

_FEWEST_PAIRS = 30
_MOST_PAIRS = 20_000
_LEAST_CORRELATION = 0.25  # less widens an interval by under a third
_NEEDED_Z = 4.0
_CHANGES_PER_CLASS = 3  # from one class to another, below which the table is sorted by class
_MOSTLY_SORTED = 0.95  # of the target's steps, if they go one way


def prediction_errors(study: Study) -> np.ndarray | None:
    """Return the true value minus the unshuffled prediction for each row with stored predictions,
    or None if there is no target or it cannot be subtracted.

    For a classifier, the true value is 1 in the commonest class and 0 in any other. Of several
    outputs, the first is taken.
    """
    truth = study.truth
    if not study.rows.labelled:
        return None
    if truth.classes is None:
        predicted = study.before({PREDICT})[PREDICT][0]
        if not {truth.y.dtype.kind, predicted.dtype.kind} <= set("biuf"):
            return None
        rows = len(truth.y)
        first = truth.y.reshape(rows, -1)[:, 0]
        return np.subtract(first, predicted.reshape(rows, -1)[:, 0], dtype=np.float64)
    commonest = int(truth.support[: len(truth.classes)].argmax())
    if PROBA in truth.methods:
        predicted = study.before({PROBA})[PROBA][0, :, commonest]
    else:
        predicted = study.before({PREDICT})[CLASS_INDEX][0] == commonest
    return np.subtract(truth.codes == commonest, predicted, dtype=np.float64)


def neighbours_warnings(study: Study) -> list[str]:
    """Return a list with one warning if adjacent rows of the user's table have correlated
    prediction errors, as in a time series, or else an empty list.
    """
    ids = study.rows.ids(study.recipients)
    order = np.argsort(ids, kind="stable")
    places = np.flatnonzero(np.diff(ids[order]) == 1)[:_MOST_PAIRS]
    errors = prediction_errors(study)
    if errors is None or len(places) < _FEWEST_PAIRS:
        return []
    pairs = np.array([order[places], order[places + 1]])
    correlation = _rank_correlation(errors[pairs])
    if correlation < _LEAST_CORRELATION or _is_sorted_by_target(study, pairs):
        return []
    return [
        Remark(
            f"Neighbouring rows share their errors (correlation {correlation:.2f}), as rows of one "
            "subject or of a time series do. If the model is meant for new subjects or times, the "
            "intervals are too narrow, and a random split flatters the score.",
            "Name the subject with --unit or the time with --time, or keep neighbours together "
            "with --time rows (in Python, unit= and time=). If the table is merely sorted, give "
            "--time none.",
            Cure("Keep neighbours together", {"time": "rows"}),
            Cure("It is merely sorted", {"time": "none"}),
            weight=MISLEADS,
        )
    ]


def _is_sorted_by_target(study: Study, pairs: np.ndarray) -> bool:
    """Decide whether the user's table is sorted by its target, from `pairs`, (2, n), the positions
    of some adjacent rows among those with stored predictions.

    Adjacent errors are then alike even if the rows are independent.
    """
    truth = study.truth
    if truth.classes is not None:
        earlier, later = truth.codes[pairs]
        return bool(np.count_nonzero(earlier != later) < _CHANGES_PER_CLASS * len(truth.labels))
    earlier, later = truth.y.reshape(len(truth.y), -1)[pairs, 0]
    rises = np.count_nonzero(later > earlier)
    falls = np.count_nonzero(later < earlier)
    return bool(max(rises, falls) >= _MOSTLY_SORTED * (rises + falls))


def _rank_correlation(values: np.ndarray) -> float:
    """Return the rank correlation between the two rows of `values`, (2, n), or 0 unless it is
    positive far beyond chance.
    """
    _, codes, counts = np.unique(values.ravel(), return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[codes].reshape(values.shape)
    ranks -= ranks.mean()
    products = ranks[0] * ranks[1]
    if products.sum() <= _NEEDED_Z * np.linalg.norm(products - products.mean()):
        return 0.0
    return float(products.mean() / ranks.var())
