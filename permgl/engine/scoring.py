"""The rows that are scored, their truth and their metrics: what all collectors of a pass share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from permgl.analysis.intervals import Design
from permgl.analysis.misses import Misses, miss_methods, miss_rule
from permgl.data import structured
from permgl.data.problem import Problem
from permgl.metrics import change, registry
from permgl.metrics.base import Metric, RowMetric, Truth
from permgl.metrics.scorers import Opaque
from permgl.models.responses import PROBA, Responses
from permgl.support.errors import PermglError, printable

DOMINANT_SHARE = 0.9  # of one class, from which accuracy hardly moves whatever the model does


class Scoring:
    """Built alike for a run on a model and for a pass over a stored study."""

    def __init__(
        self,
        problem: Problem,
        truth: Truth,
        design: Design,
        repeats: int,
        wanted: Sequence[Any] = (),
        folds: Sequence[slice] = (),
    ) -> None:
        """`wanted` holds scorers or their names; without any, the default ones are taken."""
        if truth.weight is not None and not truth.weight.any():
            raise PermglError(
                "None of the sampled rows has any weight. Leave out the rows whose weight is zero."
            )
        self.problem, self.truth, self.design, self.repeats = problem, truth, design, repeats
        self.notes: list[str] = []
        self.wanted = tuple(dict.fromkeys(wanted or problem.metric or self._default()))
        self.metrics = [self._built(each, folds) for each in self.wanted]
        for index, metric in enumerate(self.metrics):
            if any(metric.name == earlier.name for earlier in self.metrics[:index]):
                metric.name = metric.label = f"{metric.name} {index + 1}"
        self._misses: Misses | None = None

    @property
    def miss_methods(self) -> frozenset[str]:
        """The methods whose responses `misses` may read."""
        return frozenset(miss_methods(self.metrics[0]))

    @property
    def segment_methods(self) -> frozenset[str]:
        """The methods whose responses `within`, `row_metric` and `misses` may read."""
        methods = self.metrics[0].method, self.row_metric().method
        return self.miss_methods.union(filter(None, methods))

    def misses(self, baseline: Responses) -> Misses:
        """The rule for what counts as a miss."""
        if self._misses is None:
            self._misses = miss_rule(self.metrics[0], self.truth, baseline, self.problem)
        return self._misses

    def within(self, rows: np.ndarray, baseline: Responses) -> Metric | None:
        """The first metric on some rows alone, or else `row_metric`'s; None if they weigh nothing.

        `baseline` holds the responses of those rows.
        """
        truth = self.truth.take(rows)
        names = self.wanted[0], self._row_loss()
        return next(filter(None, (registry.defined_on(n, truth, baseline) for n in names)), None)

    def row_metric(self) -> RowMetric:
        """The first metric if each row has a loss of its own under it, or else one that has."""
        return self.row_scorer()[1]

    def row_scorer(self) -> tuple[Any, RowMetric]:
        """The scorer, or its name, from which `row_metric` is built, and that metric."""
        for scorer in (self.wanted[0], self._row_loss()):
            metric = registry.build(scorer, self.truth)
            if isinstance(metric, RowMetric) and metric.own_losses:
                return scorer, metric
        raise PermglError("No loss for each row is known for this target. Give numbers or labels.")

    def _row_loss(self) -> str:
        labels = self.problem.task == "classification" and self.truth.classes is None
        return "accuracy" if labels else registry.row_loss(self.truth)

    def _built(self, wanted: Any, folds: Sequence[slice]) -> Metric:
        problem = self.problem
        model = problem.model and problem.model.model
        if not problem.labelled and wanted != change.NAME:
            raise PermglError(
                "A metric needs true values to score. Give y, or leave the metric out."
            )
        given = None
        if problem.structured is not None:
            structured.require_readable(problem, wanted)
            given = problem.structured, problem.weight
        metric = registry.build(wanted, self.truth, model, given)
        if given:
            metric.chance = np.nan  # no constant guess at such a target is known
        if isinstance(metric, Opaque):
            metric.folds = folds
            return metric
        _require_positive(wanted, self.truth)
        if not folds:
            return metric
        if by_fold := registry.over_folds(wanted, self.truth, folds, model):
            return by_fold
        self.notes.append(
            f"Some fold's rows have no {printable(metric.label)} of their own, so it is computed "
            "on the predictions of all folds together."
        )
        return metric

    def _default(self) -> tuple[Any, ...]:
        truth = self.truth
        if self.problem.structured is not None:
            return (structured.proper_metric(self.problem),)
        if not self.problem.labelled:
            return (change.NAME,)
        if self.problem.task == "regression":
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
            self.notes.append(f"Accuracy says little here, as {fact}. Try balanced_accuracy.")
            return ("accuracy",)
        self.notes.append(f"ROC AUC comes first because {fact}, so accuracy hardly moves.")
        return "roc_auc_ovr", "accuracy"


def _require_positive(wanted: Any, truth: Truth) -> None:
    """Refuse a scorer object that would take another class for the positive one."""
    own = wanted._get_pos_label() if hasattr(wanted, "_get_pos_label") else None
    if own is not None and truth.positive_code is not None and own != truth.positive:
        raise PermglError(
            f"The positive class is {truth.positive!r}, but the scorer takes {own!r} for it. Give "
            f"make_scorer pos_label={truth.positive!r}, or set positive={own!r}."
        )
