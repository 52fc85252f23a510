"""Measures how well the model does, with nothing shuffled, in each segment of the rows, such as
each region or age range, and finds significant gaps between segments.

A performance table has a row for each segment. Besides the columns of `Result.performance`, it
holds each mean's standard error and the number of independent rows behind it, so that gaps can be
tested from the table alone.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from permgl.analysis.collectors.base import Batch, Collector
from permgl.analysis.importances import Columns
from permgl.analysis.intervals import Spread, spread_of_mean
from permgl.analysis.scale import curve_classes
from permgl.analysis.scoring import Scoring
from permgl.metrics import registry
from permgl.metrics.base import Metric, RowMetric, Truth
from permgl.metrics.regression import errors
from permgl.metrics.scorers import Opaque
from permgl.models.responses import PREDICT, PROBA, Responses, of_rows

ALL_ROWS = "all rows"  # the level of the table that is not split
RATES = "flagged", "false_positives", "false_negatives"
PUBLIC_COLUMNS = (
    *("level", "rows", "score", "low", "high", "mean_prediction", "mean_target"),
    *RATES,
    *("metric", "sampled"),
)
MOST_LEVELS = 40  # the largest segments, among which gaps are looked for and which reports show

_FEWEST_TESTED_ROWS = 10
_FALSE_ALARM_RATE = 0.05  # of tables without any real gap, in which one is named
_ROUNDING = 1e-9


class Mean(NamedTuple):
    """An estimated mean, with its standard error and the effective number of rows behind it."""

    value: float = np.nan
    error: float = np.nan
    size: float = 0.0  # the number of independent, equally weighted rows that tell as much


class Gap(NamedTuple):
    """A significant difference between two segments of the rows, such as two regions, in one
    measure of the model's performance, such as its false positive rate.
    """

    measure: str  # a column of the performance table
    higher: int  # the segments' positions in that table
    lower: int


class Performance(Collector):
    """Measures the model's score, mean prediction and error rates in each segment of the rows, from
    the unshuffled predictions alone. The result is in `table` once `start` has been called.
    """

    def __init__(
        self,
        scoring: Scoring,
        segments: Sequence[np.ndarray] | None = None,
        labels: np.ndarray | None = None,
    ) -> None:
        """Prepare to measure the first metric of `scoring` in `segments`, each an array of
        positions among the scored rows and named by its entry in `labels`. By default, all rows
        form one segment.
        """
        self._scoring = scoring
        self._segments = segments
        self._labels = np.array([ALL_ROWS], object) if labels is None else labels
        self._scorer = scoring.wanted[0]
        self._metric = scoring.metrics[0]
        if isinstance(self._metric, Opaque):  # it cannot be called without the model
            self._scorer = registry.row_loss(scoring.truth)
            self._metric = registry.build(self._scorer, scoring.truth)
        self.methods = frozenset({PREDICT, self._metric.method or PREDICT})
        if scoring.truth.classes is not None and len(scoring.truth.classes) == 2:
            self.methods |= scoring.truth.methods & {PROBA}
        self.table: Columns = {}

    def start(self, baseline: Responses) -> None:
        records = []
        for rows in [None] if self._segments is None else self._segments:
            records.append(self._record(rows, of_rows(baseline, rows)))
        table: dict[str, Any] = {"level": self._labels}
        for key in records[0]:
            table[key] = np.array([record[key] for record in records])
        table["metric"] = np.full(len(records), self._metric.label, object)
        self.table = table
        self.methods = frozenset()

    def add(self, part: None, batch: Batch) -> None:
        """Ignore a batch of shuffled predictions, since only unshuffled ones are measured."""

    def _record(self, rows: np.ndarray | None, baseline: Responses) -> dict[str, float]:
        """Return {name: number} for the performance of the unshuffled predictions `baseline` on the
        scored `rows`, or on all if None: the row count, the score with its 95% interval, and the
        mean prediction, target and errors, each with its standard error and sample size.
        """
        scoring = self._scoring
        truth = scoring.truth
        units = scoring.design.recipient_units
        metric = None if isinstance(self._metric, Opaque) else self._metric
        if rows is not None:
            truth = truth.take(rows)
            units = None if units is None else units[rows]
            metric = registry.defined_on(self._scorer, truth, baseline)
        if not scoring.rows.labelled:
            metric = None

        score, low, high = score_with_interval(metric, baseline, units)
        record = {"rows": len(truth.y), "low": low, "high": high}
        means = {"score": score, **means_of(truth, baseline, units, scoring.rows.labelled)}
        for name, mean in means.items():
            record[name] = mean.value
            record[f"{name}_error"] = mean.error
            record[f"{name}_count"] = mean.size
        return record


def means_of(
    truth: Truth, baseline: Responses, units: np.ndarray | None, labelled: bool
) -> dict[str, Mean]:
    """Return {name: mean with its standard error} for the unshuffled predictions `baseline` against
    the target `truth`: the mean prediction and target, the bias, and either the absolute error or a
    binary classifier's rates.

    Rows that share a number in `units` are dependent. Unless the rows are `labelled`, what needs a
    target is left out. With many classes or outputs, only a NaN mean prediction and target are
    given.
    """
    weight = truth.weight
    means = {"mean_prediction": Mean(), "mean_target": Mean()}
    amounts = amounts_of(truth, baseline)
    if amounts is None:
        return means
    predicted, actual = amounts
    means["mean_prediction"] = mean_of(predicted, weight, units)
    if labelled:
        means["mean_target"] = mean_of(actual, weight, units)
        means["bias"] = mean_of(predicted - actual, weight, units)
    if truth.classes is None:
        if labelled:
            means["absolute_error"] = mean_of(np.abs(errors(truth, baseline)[0]), weight, units)
        return means

    [positive] = curve_classes(truth.classes, truth.positive)
    flagged = truth.predicted_codes(baseline)[0] == positive
    means["flagged"] = mean_of(flagged, weight, units)
    if labelled:
        means["false_positives"] = mean_of(flagged, weight, units, actual == 0)
        means["false_negatives"] = mean_of(~flagged, weight, units, actual == 1)
    return means


def amounts_of(truth: Truth, baseline: Responses) -> tuple[np.ndarray, np.ndarray] | None:
    """Return two float arrays, (rows,): the unshuffled predictions in `baseline`, and the targets
    in `truth`. Return None for many classes, several outputs or text.

    With two classes, the target is 1 for the positive class. The prediction is its probability, or
    1 or 0 from a model that gives none.
    """
    if truth.classes is None:
        predicted = truth.predicted(baseline)[0]
        if truth.y.ndim > 1 or not {truth.y.dtype.kind, predicted.dtype.kind} <= set("biuf"):
            return None
        return predicted.astype(np.float64, copy=False), truth.y.astype(np.float64, copy=False)
    if len(truth.classes) != 2:
        return None
    [positive] = curve_classes(truth.classes, truth.positive)
    if PROBA in baseline:
        predicted = baseline[PROBA][0, :, positive]
    else:
        predicted = truth.predicted_codes(baseline)[0] == positive
    return predicted.astype(np.float64, copy=False), (truth.codes == positive).astype(np.float64)


def mean_of(
    values: np.ndarray,
    weight: np.ndarray | None,
    units: np.ndarray | None,
    among: np.ndarray | None = None,
) -> Mean:
    """Return the weighted mean of `values`, with its standard error and effective sample size, over
    all rows or those in the mask `among`. It is NaN if they have no weight.

    Rows that share a number in `units`, such as one customer's, count as dependent.
    """
    if among is not None:
        rows = np.flatnonzero(among)  # positions are several times quicker than an irregular mask
        values = values[rows]
        weight = None if weight is None else weight[rows]
        units = None if units is None else units[rows]
    if not len(values) or (weight is not None and not weight.any()):
        return Mean()
    mean = float(np.average(values, weights=weight))
    influence = values - mean
    if weight is not None:
        influence *= weight / weight.mean()
    if units is not None:
        influence = np.bincount(units, influence)
    count = _independent_rows(len(values), weight, units)
    if count < 2:
        return Mean(mean, np.nan, count)
    variance = float(np.square(influence).sum()) * count / (count - 1)
    return Mean(mean, np.sqrt(variance) / len(values), count)


def _independent_rows(rows: int, weight: np.ndarray | None, units: np.ndarray | None) -> float:
    """Return Kish's effective sample size of `rows` rows with these weights. If `units` numbers
    groups of dependent rows, it counts those groups instead.
    """
    if units is not None:
        weight = np.bincount(units, weight).astype(np.float64)
    if weight is None:
        return float(rows)
    return float(weight.sum() ** 2 / np.square(weight).sum())


def score_influences(metric: RowMetric, baseline: Responses) -> tuple[float, np.ndarray]:
    """Return the score of the unshuffled predictions `baseline` under `metric`, and each row's
    influence on it, (rows,). The standard error of their mean is that of the score.
    """
    metric.anchor(baseline)
    scores, losses = metric.evaluate(baseline)
    loss = float(metric.mean_loss(losses[0]))
    expected: Any = loss
    if metric.scale_rows is not None:  # the divisor of a score such as R² is estimated too
        expected = metric.scale_rows * (loss / metric.scale)
    influence = np.subtract(expected, losses[0], dtype=np.float64)
    influence /= metric.scale
    if metric.weight is not None:
        influence *= metric.weight
    return float(scores.mean()), influence


def score_with_interval(
    metric: Metric | None, baseline: Responses, units: np.ndarray | None
) -> tuple[Mean, float, float]:
    """Return the score of the unshuffled predictions `baseline` under `metric`, with its standard
    error, and the two ends of its 95% interval. What is unknown is NaN, as all is without a metric.

    Rows that share a number in `units` count as dependent.
    """
    if metric is None:
        return Mean(), np.nan, np.nan
    if not isinstance(metric, RowMetric):
        metric.anchor(baseline)
        return Mean(float(metric.scores(baseline).mean())), np.nan, np.nan
    truth = metric.truth
    score, influence = score_influences(metric, baseline)
    spread = spread_of_mean(influence, units, metric.bounded)
    count = _independent_rows(len(influence), truth.weight, units)
    if metric.needs_contrast and truth.classes is not None:  # it rests on the rarer class
        count = min(count, float(len(truth.codes) - np.bincount(truth.codes).max()))
    if count < 2:
        return Mean(score, np.nan, count), np.nan, np.nan
    return Mean(score, spread.error, count), *_interval(metric, score, spread, count)


def _interval(metric: RowMetric, score: float, spread: Spread, count: float) -> tuple[float, float]:
    """Return the two ends of a score's 95% interval from its sampling distribution `spread`.

    A proportion, such as accuracy, gets Wilson's interval. That uses `count` as the number of rows
    if the standard error cannot imply one, as at a score of 0 or 1.
    """
    is_share = metric.bounded and metric.best == 1 and metric.scale_rows is None
    if is_share and metric.name != "matthews_corrcoef":
        if _ROUNDING < score < 1 - _ROUNDING and spread.error > _ROUNDING:
            count = score * (1 - score) / spread.error**2
        return _wilson_interval(float(np.clip(score, 0, 1)), count)
    below, above = spread.reach()
    best = np.inf if metric.best is None else metric.best
    return score - below, min(score + above, best)


def _wilson_interval(share: float, count: float) -> tuple[float, float]:
    """Return Wilson's 95% interval for a proportion `share` of `count` rows, which has a width even
    at 0 or 1.
    """
    pull = 1.959964**2 / count
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return min(centre - reach, share), max(centre + reach, share)


def largest_levels(table: Columns, fewest_rows: int) -> np.ndarray:
    """Return the ascending indices of the 40 largest segments in a `table` of performance by
    segment, among those whose `rows` column is at least `fewest_rows`.
    """
    rows = np.asarray(table["rows"])
    enough = np.flatnonzero(rows >= fewest_rows)
    return np.sort(enough[np.argsort(-rows[enough], kind="stable")[:MOST_LEVELS]])


def gaps_of(table: Columns) -> list[Gap]:
    """Find significant differences between segments in a `table` of the model's performance by
    segment. Return the widest one in each measure, such as the score or the false positive rate,
    that has any.

    The tests allow for the number of measures and of pairs, by Bonferroni's rule.
    """
    from scipy.special import stdtr

    levels = largest_levels(table, _FEWEST_TESTED_ROWS)
    if len(levels) < 2:
        return []
    first, second = (levels[side] for side in np.triu_indices(len(levels), 1))
    # In a regression, a segment's R² also falls where the target merely varies less.
    quality = "absolute_error" if "absolute_error" in table else "score"
    measures = [name for name in ("mean_prediction", *RATES, quality, "bias") if name in table]
    gaps = []
    for measure in measures:
        values = np.asarray(table[measure], float)
        squares = np.square(np.asarray(table[f"{measure}_error"], float))
        counts = np.asarray(table[f"{measure}_count"], float).clip(1)
        # A small segment may by luck show no spread, so the pooled variance is a floor.
        separate = squares[first] + squares[second]
        pooled = squares[first] * counts[first] ** 2 + squares[second] * counts[second] ** 2
        pooled /= counts[first] * counts[second]
        fewer = np.minimum(counts[first], counts[second])
        differences = values[first] - values[second]
        sizes = np.abs(differences)
        with np.errstate(divide="ignore", invalid="ignore"):
            p_values = 2 * stdtr(fewer - 1, -sizes / np.sqrt(np.maximum(separate, pooled)))
        real = p_values * len(first) * len(measures) <= _FALSE_ALARM_RATE
        real &= fewer >= _FEWEST_TESTED_ROWS
        real &= sizes > _ROUNDING * np.nanmax(np.abs(table["mean_prediction"]), initial=0)
        if real.any():
            widest = np.where(real, sizes, 0).argmax()
            pair = [int(first[widest]), int(second[widest])]
            if differences[widest] < 0:
                pair.reverse()
            gaps.append(Gap(measure, *pair))
    return gaps
