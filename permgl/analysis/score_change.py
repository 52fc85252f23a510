"""Measures how a model's score and its bias (mean prediction minus mean target) differ between two
results, with confidence intervals.
"""

from typing import NamedTuple

import numpy as np

from permgl.analysis.evaluation import Evaluation
from permgl.analysis.intervals import spread_of_mean
from permgl.analysis.pairing import PairedStudies
from permgl.analysis.performance import amounts_of, mean_of, score_influences
from permgl.analysis.scoring import Scoring
from permgl.metrics.ranking import AveragePrecision, RocAuc
from permgl.models.links import both_classes
from permgl.models.responses import CLASS_INDEX, PREDICT, PROBA, Responses
from permgl.study.study import Study
from permgl.support.errors import PermglError

_ROUNDING = 1e-9  # relative; a smaller difference is the arithmetic's
_CLEAR_BIAS = 2.58  # standard errors, which chance exceeds in 1% of comparisons


class Overall(NamedTuple):
    """A result's unshuffled score with its 95% interval, and its mean prediction and target, over
    all rows. Each is NaN if it is not known.
    """

    score: float
    below: float = np.nan  # how far the score's 95% interval reaches
    above: float = np.nan
    mean_prediction: float = np.nan
    mean_target: float = np.nan
    bias_error: float = np.nan  # the standard error of the difference between those two

    @property
    def bias(self) -> float:
        """The mean prediction minus the mean target."""
        return self.mean_prediction - self.mean_target


class ScoreChange(NamedTuple):
    """A later result's unshuffled score minus the first result's, with a 95% interval, and whether
    the gap between mean prediction and mean target (the bias) has grown.
    """

    difference: float
    low: float  # of the 95% interval; NaN if there is none
    high: float
    paired: bool
    new_bias: bool  # whether the bias has grown beyond chance
    from_bias: float  # the share of a fall that the new bias explains; NaN if it is not known

    @property
    def fell(self) -> bool:
        """Whether the later score is significantly lower: the difference's 95% interval is
        below 0.
        """
        return self.high < 0

    @property
    def rose(self) -> bool:
        """Whether the later score is significantly higher: the difference's 95% interval is above
        0.
        """
        return self.low > 0


def overall_of(result: Evaluation) -> Overall:
    """Return a result's score, how far its 95% interval extends on each side, and its mean
    prediction and target.
    """
    score = result.baseline if result.labelled else np.nan
    table = result.known_performance()
    if table is None or not len(table["rows"]):
        return Overall(score)
    row = {name: values[0] for name, values in table.items()}
    overall = Overall(
        score,
        mean_prediction=float(row["mean_prediction"]),
        mean_target=float(row["mean_target"]),
        bias_error=float(row.get("bias_error", np.nan)),
    )
    if row["metric"] != result.metric_label:  # the user's own scorer has no interval
        return overall
    narrowing = (row["rows"] / result.rows) ** 0.5  # where the table is of a sample
    below = float(row["score"] - row["low"]) * narrowing
    above = float(row["high"] - row["score"]) * narrowing
    return overall._replace(below=below, above=above)


def score_change_of(
    first: Evaluation, later: Evaluation, pair: PairedStudies | None
) -> ScoreChange:
    """Return the unshuffled score of `later` minus that of `first`, with a 95% interval, and
    whether the mean prediction has moved away from the mean target.

    `pair` matches the two results' rows for a paired test, or is None if those differ.
    """
    before = overall_of(first)
    after = overall_of(later)
    difference = after.score - before.score
    if abs(difference) <= _ROUNDING * abs(before.score):
        difference = 0.0
    below = float(np.hypot(after.below, before.above))
    above = float(np.hypot(after.above, before.below))
    bias_error = float(np.hypot(before.bias_error, after.bias_error))
    paired = pair is not None and pair.metrics is not None and first.labelled
    if pair is not None and paired:
        below, above = _paired_reach(pair)
        bias_error = _paired_bias_error(pair)

    change = after.bias - before.bias
    has_grown = abs(after.bias) > abs(before.bias) + _ROUNDING * abs(after.mean_prediction)
    is_clear = abs(change) > _CLEAR_BIAS * bias_error
    is_clear &= abs(after.bias) > _CLEAR_BIAS * after.bias_error
    new_bias = has_grown and is_clear and first.positive == later.positive
    from_bias = np.nan
    if new_bias and difference + above < 0 and isinstance(later.study, Study):
        from_bias = _regained(later.study, later, change) / -difference
    return ScoreChange(
        difference, difference - below, difference + above, paired, new_bias, from_bias
    )


def _paired_reach(pair: PairedStudies) -> tuple[float, float]:
    """Return how far the 95% interval of the later run's score minus the first's extends below and
    above that difference, comparing the two runs row by row.
    """
    assert pair.metrics is not None
    influences = []
    for study, metric in zip(pair.studies, pair.metrics, strict=True):
        influences.append(score_influences(metric, study.before({str(metric.method)}))[1])
    units = pair.design.recipient_units
    spread = spread_of_mean(influences[1] - influences[0], units, pair.metrics[0].bounded)
    return spread.widened(pair.kept_share).reach()


def _paired_bias_error(pair: PairedStudies) -> float:
    """Return the standard error of the difference in mean prediction between two runs on the same
    rows, or NaN for many classes or outputs.
    """
    first, later = (amounts_of(study.truth, study.before()) for study in pair.studies)
    if first is None or later is None:
        return np.nan
    change = mean_of(later[0] - first[0], pair.studies[1].truth.weight, pair.design.recipient_units)
    return float(change.error * pair.kept_share**0.5)


def _regained(study: Study, result: Evaluation, bias: float) -> float:
    """Return how much the score of `result` would rise if the unshuffled predictions in `study`
    were adjusted to lower their mean by `bias`, or NaN if that cannot be worked out.
    """
    metric = Scoring.of(study, [result.scorer], by_fold=True).metrics[0]
    if isinstance(getattr(metric, "parts", [metric])[0], RocAuc | AveragePrecision):
        return 0.0  # moving all predictions alike keeps their order
    baseline = study.before()
    corrected = _without_bias(study, baseline, bias)
    if corrected is None or metric.method not in (PREDICT, PROBA):
        return np.nan
    metric.anchor(baseline)
    try:
        return float(metric.scores(corrected).mean() - metric.scores(baseline).mean())
    except PermglError:  # as when a deviance meets a prediction that is now below zero
        return np.nan


def _without_bias(study: Study, baseline: Responses, bias: float) -> Responses | None:
    """Return the unshuffled predictions `baseline` adjusted so that their mean is lower by `bias`,
    or None if that is impossible.

    Probabilities are moved in their log odds, and the predictions of a log link by a factor.
    """
    from scipy.optimize import brentq
    from scipy.special import expit, logit

    truth = study.truth
    amounts = amounts_of(truth, baseline)
    assert amounts is not None
    predicted = amounts[0]
    mean = np.average(predicted, weights=truth.weight)
    if study.classes is None:
        if study.predictions.link == "log":
            return {PREDICT: predicted[None] * (1 - bias / mean)}
        return {PREDICT: predicted[None] - bias}
    if PROBA not in baseline or not 1e-6 < mean - bias < 1 - 1e-6:
        return None
    log_odds = logit(predicted.clip(1e-12, 1 - 1e-12))

    def excess(step: float) -> float:
        return float(np.average(expit(log_odds + step), weights=truth.weight) - (mean - bias))

    positive = expit(log_odds + brentq(excess, -60, 60))
    second = positive if study.classes[1] == study.rows.positive else 1 - positive
    return {PROBA: both_classes(second[None]), CLASS_INDEX: (second[None] > 0.5).astype(np.uint8)}
