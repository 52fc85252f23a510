"""Builds the metric objects that score a run's predictions against its target, and chooses default
metrics.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from permgl.analysis.misses import Misses, miss_methods, miss_rule
from permgl.data import structured
from permgl.data.problem import Problem, Rows
from permgl.metrics import change, registry
from permgl.metrics.base import Metric, RowMetric, Truth
from permgl.metrics.identity import identity_of
from permgl.metrics.scorers import Opaque
from permgl.models.responses import PROBA, Responses
from permgl.study.sampling import Design
from permgl.study.study import Study
from permgl.support.errors import PermglError, printable

DOMINANT_SHARE = 0.9  # of one class, from which accuracy hardly moves whatever the model does


class Scoring:
    """The metrics for one set of scored rows, with their target, weights and sampling design. It
    also rebuilds a metric for a subset of those rows, and decides which predictions count as wrong.
    """

    def __init__(
        self,
        rows: Rows,
        truth: Truth,
        design: Design,
        repeats: int,
        wanted: Sequence[Any] = (),
        folds: Sequence[slice] = (),
        *,
        fixed_cut: bool = False,
        representative: np.ndarray | None = None,
    ) -> None:
        """Build a metric against the target `truth` for each scorer or name in `wanted`, or the
        default metrics if it is empty. With `folds`, slices of the rows, each metric scores the
        folds apart.

        `rows` is the whole input, `design` says which of its rows are scored, and `repeats` is the
        number of shuffles. The last two arguments concern the threshold on a classifier's scores
        that marks rows as wrong: `fixed_cut` keeps it the same in every shuffle, and
        `representative` picks the rows on which it is set.
        """
        if truth.weight is not None and not truth.weight.any():
            raise PermglError(
                "None of the sampled rows has any weight. Leave out the rows whose weight is zero."
            )
        self.rows = rows
        self.truth = truth
        self.design = design
        self.repeats = repeats
        self.representative = representative
        self._fixed_cut = fixed_cut
        self._misses: Misses | None = None

        reasons: list[str] = []
        if not wanted:
            wanted = _default_metrics(rows, truth, reasons)
        self.wanted = tuple({identity_of(each): each for each in wanted}.values())
        self.notes: list[list[str]] = [[] for _ in self.wanted]  # on each metric
        self.notes[0] += reasons
        self.metrics = []
        for scorer, notes in zip(self.wanted, self.notes, strict=True):
            self.metrics.append(self._build(scorer, folds, notes))

    @classmethod
    def of(cls, study: Study, wanted: Sequence[Any], by_fold: bool = False) -> "Scoring":
        """Build the scorers or names in `wanted` as metrics for the rows that have stored
        predictions in a finished run. With `by_fold`, each cross-validation fold is scored apart
        and the scores are averaged.
        """
        return cls(
            study.rows.without_model(),
            study.truth,
            study.design,
            study.swaps.repeats,
            wanted,
            study.folds if by_fold else (),
            fixed_cut=study.example is not None and study.example.boundary is not None,
            representative=study.representative,
        )

    @property
    def miss_methods(self) -> frozenset[str]:
        """The names of the model methods, such as `predict`, needed to mark predictions as
        wrong.
        """
        return frozenset(miss_methods(self.metrics[0]))

    @property
    def segment_methods(self) -> frozenset[str]:
        """The names of the model methods, such as `predict`, needed to score subsets of the rows,
        to give each row a loss and to mark predictions as wrong.
        """
        methods = self.metrics[0].method, self.row_metric().method
        return self.miss_methods.union(filter(None, methods))

    def misses(self, baseline: Responses) -> Misses:
        """Return the rule for which predictions count as wrong, such as a wrong label or a large
        error. Its thresholds are set on the unshuffled predictions `baseline`, at the first call
        only.
        """
        if self._misses is None:
            self._misses = miss_rule(
                self.metrics[0],
                self.truth,
                baseline,
                self.rows,
                self._fixed_cut,
                self.representative,
            )
        return self._misses

    def within(self, rows: np.ndarray, baseline: Responses) -> Metric | None:
        """Return the run's first metric rebuilt for the scored rows at positions `rows`, whose
        unshuffled predictions are `baseline`, or None if they cannot be scored, as when all their
        weights are zero.

        Where that metric is undefined, as ROC AUC is within one class, a standard per-row loss
        takes its place.
        """
        truth = self.truth.take(rows)
        for scorer in (self.wanted[0], self._row_loss()):
            metric = registry.defined_on(scorer, truth, baseline)
            if metric is not None:
                return metric
        return None

    def row_metric(self) -> RowMetric:
        """Return a metric that gives each row its own loss: the run's first metric if it does,
        otherwise a standard loss for this target.
        """
        return self.row_scorer()[1]

    def row_scorer(self, unscaled: bool = False) -> tuple[Any, RowMetric]:
        """Return (scorer or its name, metric object) for a metric that is a mean of one loss for
        each row. That is the run's first metric if it qualifies, or else squared error, the Brier
        score or accuracy, as suits the target.

        With `unscaled`, a score that is relative to a constant guess's loss, such as R², does not
        qualify.
        """
        for scorer in (self.wanted[0], self._row_loss()):
            metric = registry.build(scorer, self.truth)
            if not (isinstance(metric, RowMetric) and metric.own_losses):
                continue
            if metric.scale_rows is None or not unscaled:
                return scorer, metric
        raise PermglError("No loss for each row is known for this target. Give numbers or labels.")

    def _row_loss(self) -> str:
        """Return the scorer name of a standard per-row loss for this target: squared error for
        numbers, and the Brier score or accuracy for labels.
        """
        if self.rows.task == "classification" and self.truth.classes is None:
            return "accuracy"
        return registry.row_loss(self.truth)

    def _build(self, scorer: Any, folds: Sequence[slice], notes: list[str]) -> Metric:
        """Return the metric object for a scorer or its name, averaged over the row slices `folds`.

        If it is undefined on some fold, all folds are scored together and `notes` gets a sentence.
        """
        rows = self.rows
        if not rows.labelled and scorer != change.NAME:
            raise PermglError(
                "A metric needs true values to score. Give y, or leave the metric out."
            )
        model = None
        if isinstance(rows, Problem) and rows.model is not None:
            model = rows.model.model
        if isinstance(rows, Problem) and rows.structured is not None:
            structured.require_readable(rows, scorer)
            metric = registry.build(scorer, self.truth, model, (rows.structured, rows.weight))
            metric.chance = np.nan  # no constant guess at such a target is known
        else:
            metric = registry.build(scorer, self.truth, model)
        if isinstance(metric, Opaque):
            metric.folds = folds
            return metric
        _require_positive(scorer, self.truth)
        if not folds:
            return metric
        by_fold = registry.over_folds(scorer, self.truth, folds, model)
        if by_fold is not None:
            return by_fold
        notes.append(
            f"Some fold's rows have no {printable(metric.label)} of their own, so it is computed "
            "on the predictions of all folds together."
        )
        return metric


def _default_metrics(rows: Rows, truth: Truth, reasons: list[str]) -> tuple[Any, ...]:
    """Return the scorers, or their names, to use when the user gave none: R² for numbers, and ROC
    AUC or accuracy for labels. If imbalanced classes affect the choice, a sentence is appended to
    `reasons`.
    """
    if isinstance(rows, Problem) and rows.metric:
        return rows.metric
    if isinstance(rows, Problem) and rows.structured is not None:
        return (structured.proper_metric(rows),)
    if not rows.labelled:
        return (change.NAME,)
    if rows.task == "regression":
        return ("r2",)
    if truth.classes is None:
        return ("accuracy",)
    rankable = truth.labels is truth.classes and truth.has_contrast
    if len(truth.labels) == 2 and rankable and truth.score_method:
        return "roc_auc", "accuracy"
    commonest = int(truth.support.argmax())
    share = truth.support[commonest] / truth.support.sum()
    if not DOMINANT_SHARE <= share < 1:
        return ("accuracy",)
    fact = f"class '{printable(truth.labels[commonest])}' holds {share:.1%} of the rows"
    if not rankable or PROBA not in truth.methods:
        reasons.append(f"Accuracy says little here, as {fact}. Try balanced_accuracy.")
        return ("accuracy",)
    reasons.append(f"ROC AUC comes first because {fact}, so accuracy hardly moves.")
    return "roc_auc_ovr", "accuracy"


def _require_positive(scorer: Any, truth: Truth) -> None:
    """Raise `PermglError` if the `pos_label` of a scikit-learn scorer object differs from the run's
    positive class, `truth.positive`.
    """
    if not hasattr(scorer, "_get_pos_label") or truth.positive_code is None:
        return
    own = scorer._get_pos_label()
    if own is not None and own != truth.positive:
        raise PermglError(
            f"The positive class is {truth.positive!r}, but the scorer takes {own!r} for it. Give "
            f"make_scorer pos_label={truth.positive!r}, or set positive={own!r}."
        )
