"""From a problem and options to the rows, truth and metrics of one run."""

from dataclasses import dataclass
from statistics import mode
from typing import Any

import numpy as np

from permgl import metrics as scoring
from permgl.data.problem import Problem
from permgl.engine.calls import ModelError
from permgl.engine.evaluators.base import CLASS_INDEX, Responses
from permgl.engine.permutations.plain import draw_rows
from permgl.engine.predictor import Predictor
from permgl.errors import PermglError, printable
from permgl.metrics import Metric, Opaque, RowMetric, Truth
from permgl.metrics.labels import AllRight
from permgl.metrics.regression import MeanError
from permgl.options import Options
from permgl.parallel.threads import evenly
from permgl.tables.table import Table

DOMINANT_SHARE = 0.9  # of one class, from which accuracy hardly moves whatever the model does
_SAMPLED_ROWS = 10_000  # enough to find the commonest row of labels


@dataclass(frozen=True, eq=False)
class Setting:
    table: Table
    kept: np.ndarray | None  # the problem's rows that are scored, if not all
    predictor: Predictor
    truth: Truth
    metrics: list[Metric]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, problem: Problem, options: Options, rng: np.random.RandomState) -> "Setting":
        table, y, kept, notes = problem.table, np.asarray(problem.y), None, []
        weight = checked_weight(options.sample_weight, table.rows)
        if weight is not None and weight.min() < 0:
            raise PermglError("sample_weight must not be negative, or no interval would hold.")
        if y.shape[1:] == (1,):
            y = y[:, 0]
        classify = problem.task == "classification"
        predictor = Predictor.of(problem.model, table, y, classify)
        if options.max_rows is not None and options.max_rows < table.rows:
            notes.append(f"{options.max_rows:,} of {table.rows:,} rows were drawn to be scored.")
            kept = draw_rows(rng, table.rows, options.max_rows)
            table, y, weight = table.take(kept), y[kept], None if weight is None else weight[kept]
        positive = problem.positive
        if positive is None and predictor.classes is not None and len(predictor.classes) == 2:
            positive = predictor.classes.tolist()[1]
        truth = Truth(y, weight, predictor.classes, positive)
        wanted = options.metrics
        if not wanted:
            name, why = _default_metric(predictor, truth, classify)
            wanted, notes = (name,), notes + why
        built = [scoring.build(each, predictor, truth, y, weight) for each in dict.fromkeys(wanted)]
        for index, metric in enumerate(built):
            if any(metric.name == earlier.name for earlier in built[:index]):
                metric.name = metric.label = f"{metric.name} {index + 1}"
        return cls(table, kept, predictor, truth, built, tuple(notes))

    def constant_score(self, metric: Metric) -> float:
        """The best score that a guess which ignores the features gets; NaN if there is none."""
        if isinstance(metric, Opaque):
            return np.nan
        if isinstance(metric, RowMetric) and metric.scale_rows is not None:
            return 0.0  # R² and D² are measured from it
        if metric.name.startswith("roc_auc"):
            return 0.5
        try:
            return float(max(metric.scores(guess)[0] for guess in self._guesses(metric)))
        except ModelError:
            return np.nan

    def _guesses(self, metric: Metric) -> list[Responses]:
        truth, rows = self.truth, self.table.rows

        def always(key: str, value: Any) -> Responses:
            return {key: np.broadcast_to(value, (1, rows, *np.shape(value)))}

        if truth.classes is None:
            if isinstance(metric, AllRight) or truth.y.dtype.kind not in "biuf":
                some = truth.y[evenly(rows, _SAMPLED_ROWS)]
                keys = list(map(str, some.tolist()))
                return [always("predict", some[keys.index(mode(keys))])]
            y = truth.y.astype(np.float64, copy=False)
            mean = np.average(y, axis=0, weights=truth.weight)
            if isinstance(metric, MeanError) and "squared" in metric.name:
                return [always("predict", mean)]
            median = np.quantile(y, 0.5, axis=0, weights=truth.weight, method="inverted_cdf")
            labels = np.isin(y, (0, 1)).all() and "error" not in metric.name
            return [always("predict", guess) for guess in ([median] if labels else [mean, median])]
        shares = truth.support[: len(truth.classes)] / truth.support.sum()
        if metric.method == "predict":
            codes = {int(truth.support.argmax()), truth.positive_code} - {None}
            return [always(CLASS_INDEX, truth.codes.dtype.type(code)) for code in codes]
        single = metric.method == "decision_function" and len(shares) == 2
        return [always(str(metric.method), 0.0 if single else shares)]


def checked_weight(given: Any, rows: int) -> np.ndarray | None:
    if given is None:
        return None
    try:
        weight = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        raise PermglError("sample_weight must hold numbers, one for each row.") from None
    if weight.shape != (rows,):
        raise PermglError(
            f"sample_weight has shape {weight.shape}. Give one number for each of {rows:,} rows."
        )
    if not (np.isfinite(weight).all() and weight.any()):
        raise PermglError("sample_weight must be finite and not all zero.")
    return weight


def _default_metric(predictor: Predictor, truth: Truth, classify: bool) -> tuple[str, list[str]]:
    if not classify:
        return "r2", []
    if truth.classes is None:
        return "accuracy", []
    commonest = int(truth.support.argmax())
    share = truth.support[commonest] / truth.support.sum()
    if not DOMINANT_SHARE <= share < 1:
        return "accuracy", []
    fact = f"class '{printable(truth.labels[commonest])}' holds {share:.1%} of the rows"
    binary = len(truth.labels) == 2
    scored = scoring.score_method(predictor) if binary else predictor.has("predict_proba")
    if not scored or truth.labels is not truth.classes:
        return "accuracy", [f"Accuracy says little here, as {fact}. Try balanced_accuracy."]
    why = f"The metric is ROC AUC because {fact}, so accuracy would hardly move."
    return "roc_auc" if binary else "roc_auc_ovr", [why]
