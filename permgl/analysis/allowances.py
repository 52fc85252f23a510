"""Works out by how much the importances' confidence intervals must be widened when the model is
refitted in cross-validation, or when the rows are correlated over time.

**Refits.** The folds' models share most of their rows, so they differ far less than models of new
samples would, and their spread alone says too little. But noise in the target moves an importance
twice under cross-validation: once in the rows that are judged, and as much again in the models that
learn it. That part of the rows' variance therefore counts four times. It is measured by giving each
row the target of a row with almost the same prediction. Whatever the folds differ by beyond what
their rows explain comes from the fitting itself, and is added with the correction of Nadeau and
Bengio (2003).

**Time.** Intervals take blocks of time to be independent. A column with the correlation r between
one block and the next makes B blocks worth only B (1 - r) / (1 + r) independent stretches. Where
those are few and the model's errors drift too, nothing can tell a real trend from two random walks
that happen to agree, so the feature is marked as slow.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from permgl.analysis.changes import RowChanges
from permgl.analysis.collectors.base import feed
from permgl.analysis.collectors.scores import Scores
from permgl.analysis.estimator import Estimate
from permgl.analysis.neighbours import prediction_errors
from permgl.analysis.scoring import Scoring
from permgl.data import association
from permgl.data.problem import Problem
from permgl.metrics import registry
from permgl.metrics.base import RowMetric
from permgl.metrics.scorers import Opaque
from permgl.models.responses import CLASS_INDEX
from permgl.study.sampling import Allowance
from permgl.study.study import Study

_MOST_PREDICTIONS = 1 << 20  # that shares of the variance are measured on
_MOST_CELLS = 1 << 20  # of the table, that the columns' drift is measured on
_MOST_LEVELS = 64  # of a category; rarer ones are pooled
_FEWEST_STRETCHES = 6  # that can judge a column
_DRIFTING_SHARE = 0.1  # of the errors' variance, if it lies between blocks of time
_MOST_WITH_STEADY_ERRORS = 2.0  # the factor on the variance, where the errors do not drift


def with_drift(study: Study, problem: Problem) -> tuple[Allowance, ...]:
    """Return for each feature of the run `study` the corrections that widen its confidence
    interval, now including a variance multiplier for rows that are correlated over time.

    `problem` holds the input rows. If they have no time order, the run's present corrections are
    returned unchanged.
    """
    if problem.time_blocks is None:
        return study.allowances
    factors, slow = _time_factors(study, problem, problem.time_blocks)
    widened = []
    for allowance, factor, is_slow in zip(study.allowances, factors.tolist(), slow, strict=True):
        widened.append(allowance._replace(variance=factor, drift=factor, slow=bool(is_slow)))
    return tuple(widened)


def with_refits(study: Study, scorer: Any, estimates: Sequence[Estimate]) -> tuple[Allowance, ...]:
    """Return for each feature of the run `study` the corrections that widen its confidence
    interval, now including the variance from refitting the model in cross-validation. A run without
    folds keeps its present corrections.

    `estimates` holds each feature's score drops and standard error under the metric `scorer`, from
    all scored rows.
    """
    drift = np.array([allowance.drift for allowance in study.allowances])
    if not study.rows.folds or np.isnan(drift).any():
        return study.allowances
    factors = _refit_factors(drift, study, scorer, estimates).tolist()
    pairs = zip(study.allowances, factors, strict=True)
    return tuple(allowance._replace(variance=factor) for allowance, factor in pairs)


def allowances_under(study: Study, scorer: Any) -> tuple[Allowance, ...]:
    """Return each feature's corrections to its confidence interval (for refitting, drift and bias),
    recomputed for the metric `scorer`.

    If predictions were stored for only a sample of the rows, the corrections for the run's first
    metric are returned instead.
    """
    if not study.rows.folds or study.sampled or study.position_of(scorer) == 0:
        return study.allowances

    def measure() -> tuple[Allowance, ...]:
        [metric] = Scoring.of(study, [scorer], by_fold=True).metrics
        if isinstance(metric, Opaque):
            return study.allowances
        scores = Scores(metric, study.swaps.repeats, study.design)
        feed(study, [scores])
        return with_refits(study, scorer, scores.estimates)

    return study.cached_under(scorer, "allowances", measure)


def _refit_factors(
    factors: np.ndarray, study: Study, scorer: Any, estimates: Sequence[Estimate]
) -> np.ndarray:
    """Return for each feature the number by which to multiply its importance's variance under
    cross-validation. It is `factors`, the multipliers so far, increased to allow for refitting.

    The increase has two sources: noise in the target under the metric `scorer`, and importances
    that differ between folds by more than chance. `estimates` holds each fold's importances.
    """
    folds = study.rows.folds
    overlap = np.mean([(fold.rows.stop - fold.rows.start) / fold.fitted for fold in folds])
    beyond = np.zeros(len(estimates))
    for feature, estimate in enumerate(estimates):
        by_fold = estimate.drops.mean(axis=0)
        if estimate.size and estimate.size.error and len(by_fold) > 1:
            observed = by_fold.var(ddof=1) / estimate.size.error**2
            beyond[feature] = max(0.0, observed - 2 * len(by_fold) * factors[feature])
    noise_shares = _noise_shares(study, scorer)
    return factors * (1 + 3 * noise_shares) + beyond * (1 / len(folds) + overlap)


def _noise_shares(study: Study, scorer: Any) -> np.ndarray:
    """Return for each feature the share, from 0 to 1, of its importance's sampling variance under
    the metric `scorer` that comes from noise in the target.

    It is measured by exchanging targets between rows with almost the same prediction. All shares
    are 0 if the metric gives the rows no losses.
    """
    study = study.thinned(_MOST_PREDICTIONS)
    shares = np.zeros(len(study.features))
    own = registry.build(scorer, study.truth)
    other_targets = replace(study.truth, y=study.truth.y[_rows_predicted_alike(study)])
    swapped = registry.build(scorer, other_targets)
    if not (isinstance(own, RowMetric) and isinstance(swapped, RowMetric)):
        return shares
    real = RowChanges(study, own)
    twin = RowChanges(study, swapped)
    for feature in range(len(shares)):
        donors = study.swaps.donors_of(feature)
        changes = real.of(feature)
        whole = changes.spread(study.design, donors).error
        noise = changes.minus(twin.of(feature)).spread(study.design, donors).error
        if whole:
            shares[feature] = min(1.0, noise**2 / 2 / whole**2)
    return shares


def _rows_predicted_alike(study: Study) -> np.ndarray:
    """Return for each stored row the position of a partner with a similar unshuffled prediction.

    Rows are sorted by prediction and paired off. An odd one out is its own partner.
    """
    baseline = dict(study.predictions.baseline)
    labels = baseline.pop(CLASS_INDEX, None)
    keys = []
    if baseline:
        scores = next(iter(baseline.values()))
        keys.append(scores.reshape(len(scores), -1).max(axis=1))
    if labels is not None:
        keys.append(labels)
    order = np.lexsort(keys)
    partners = np.empty_like(order)
    partners[order] = order[np.minimum(np.arange(len(order)) ^ 1, len(order) - 1)]
    return partners


def _time_factors(
    study: Study, problem: Problem, blocks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return two arrays with an entry for each feature: the factor by which correlation over time
    multiplies its importance's variance, and whether it changes too slowly to be tested.

    `blocks` numbers the block of consecutive times that each of the input rows, `problem`, lies in.
    """
    count = int(blocks.max()) + 1
    by_column = _block_correlations(problem, blocks)
    correlations = np.array([by_column[list(each)].max() for each in study.swaps.columns])
    stretches = np.maximum(count * (1 - correlations) / (1 + correlations), min(2, count))
    factors = count / stretches
    slow = (stretches < _FEWEST_STRETCHES) & (factors > 1.5)

    # The study may hold only some of the problem's rows.
    ids = problem.ids(np.arange(len(blocks)))
    block_of_id = np.zeros(ids.max() + 1, np.intp)
    block_of_id[ids] = blocks
    blocks = block_of_id[study.rows.ids(np.arange(study.rows.table.rows))]
    if not _errors_drift(study, blocks[study.recipients]):
        factors = np.minimum(factors, _MOST_WITH_STEADY_ERRORS)
        slow[:] = False
    units = study.design.units
    if units is not None and not np.array_equal(blocks, units):  # a panel: intervals count units
        factors = np.maximum(1, factors * _variance_by_blocks(study, blocks))
    return factors, slow


def _block_correlations(problem: Problem, blocks: np.ndarray) -> np.ndarray:
    """Return each of the table's columns' autocorrelation over time, from 0 to 1: its correlation
    between rows in neighbouring blocks of time. `blocks` gives each row's block number.
    """
    table = problem.table
    rows = np.arange(table.rows)
    wanted = max(1000, _MOST_CELLS // len(table.names))
    if wanted < table.rows:
        rows = np.sort(np.random.default_rng(0).choice(table.rows, wanted, replace=False))
    blocks = np.unique(blocks[rows], return_inverse=True)[1]
    averaging = (blocks == np.arange(blocks.max() + 1)[:, None]) / np.bincount(blocks)[:, None]
    correlations = np.zeros(len(table.names))
    for column, values, is_category in zip(*association.sample(table, rows), strict=True):
        if is_category:
            levels = np.minimum(values, _MOST_LEVELS).astype(np.intp)
            terms = np.eye(levels.max() + 1)[levels]
        elif np.isnan(values).all():
            continue
        else:
            terms = np.nan_to_num(values - np.nanmean(values))[:, None]
        variance = terms.var(axis=0).sum()
        means = averaging @ terms
        if variance > 0 and len(means) > 2:
            steps = np.square(np.diff(means, axis=0)).mean(axis=0)
            correlations[column] = (means.var(axis=0) - steps / 2).sum() / variance
    return correlations.clip(0, 1)


def _errors_drift(study: Study, blocks: np.ndarray) -> bool:
    """Decide whether the model's mean error differs notably between blocks of time, whose numbers
    `blocks` gives for the rows with stored predictions. It is True if the errors are not numbers.
    """
    errors = prediction_errors(study)
    if errors is None:
        return True
    sizes = np.bincount(blocks)
    sums = np.bincount(blocks, errors - errors.mean())
    between = (np.square(sums) / np.maximum(sizes, 1)).sum() / len(errors)
    by_chance = np.count_nonzero(sizes) / len(errors)
    return bool(between > (_DRIFTING_SHARE + by_chance) * errors.var())


def _variance_by_blocks(study: Study, blocks: np.ndarray) -> np.ndarray:
    """Return each importance's variance when rows are clustered by block of time, divided by its
    variance when they are clustered by group, such as customer. `blocks` gives each row's block.
    """
    study = study.thinned(_MOST_PREDICTIONS)
    ratios = np.ones(len(study.features))
    metric = registry.build(study.metrics[0], study.truth)
    if not isinstance(metric, RowMetric):
        return ratios
    metric.scale_rows = None  # how R²'s denominator varies says nothing about a feature
    row_changes = RowChanges(study, metric)
    for feature in range(len(ratios)):
        donors = study.swaps.donors_of(feature)
        changes = row_changes.of(feature)
        by_units = changes.spread(study.design, donors).error
        by_blocks = changes.spread(replace(study.design, units=blocks), donors).error
        if by_units:
            ratios[feature] = (by_blocks / by_units) ** 2
    return ratios
