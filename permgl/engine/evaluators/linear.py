"""Linear models: a shuffle moves each margin by the change in its own columns' contribution.

Contributions are rounded to one binary grid, on which float64 sums are exact in any order. Equal
rows therefore tie in every trial, as they do for the model, which ranking metrics depend on.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from permgl.engine.calls import call, stock_name
from permgl.engine.evaluators.base import CLASS_INDEX, Responses, Shuffle
from permgl.engine.evaluators.generic import batch_rows
from permgl.kernels.loops import moved_margins
from permgl.parallel.threads import BLOCK, evenly, ordered_map, spans
from permgl.tables.table import Patch, Table

_REGRESSORS = frozenset(
    """ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lars LarsCV Lasso LassoCV
    LassoLars LassoLarsCV LassoLarsIC LinearRegression LinearSVR MultiTaskElasticNet
    MultiTaskElasticNetCV MultiTaskLasso MultiTaskLassoCV OrthogonalMatchingPursuit
    OrthogonalMatchingPursuitCV PassiveAggressiveRegressor QuantileRegressor Ridge RidgeCV
    SGDRegressor TheilSenRegressor""".split()  # noqa: SIM905
)
_GENERALISED = frozenset({"GammaRegressor", "PoissonRegressor", "TweedieRegressor"})
_SOFTMAX = frozenset({"LinearDiscriminantAnalysis", "LogisticRegression", "LogisticRegressionCV"})
_CLASSIFIERS = _SOFTMAX | {
    "LinearSVC",
    "PassiveAggressiveClassifier",
    "Perceptron",
    "RidgeClassifier",
    "RidgeClassifierCV",
    "SGDClassifier",
}
_WIDEST_RANGE = 1e6  # of the largest sum to a usual margin; past it the grid would be too coarse


def build(model: Any, table: Table, methods: tuple[str, ...], workers: int) -> "Linear | None":
    name = stock_name(model)
    if name not in _REGRESSORS | _GENERALISED | _CLASSIFIERS or not hasattr(model, "coef_"):
        return None
    if "predict_proba" in methods and name not in _SOFTMAX and model.loss != "log_loss":
        return None
    coef = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    weights = np.atleast_2d(np.asarray(coef, np.float64))
    if weights.shape[1] != len(table.names):
        return None
    # The model shows the type and shape of its answers, and refuses a table that it cannot take.
    first = table.take(np.zeros(1, np.intp))
    example = call(model, "decision_function" if name in _CLASSIFIERS else "predict", first.X)
    if (
        name in ("RidgeClassifier", "RidgeClassifierCV")
        and call(model, "predict", first.X).ndim > 1
    ):
        return None  # several labels a row
    try:
        linear = Linear(model, table, methods, weights, example, workers)
    except (TypeError, ValueError):  # a later row is not numeric, which the model will report
        return None
    return linear if linear.precise else None


class Linear:
    name = "linear"
    reentrant = True

    def __init__(
        self,
        model: Any,
        table: Table,
        methods: tuple[str, ...],
        weights: np.ndarray,
        example: np.ndarray,
        workers: int,
    ) -> None:
        self._model, self._table, self._methods = model, table, methods
        self._weights, self._example = weights, example
        intercept = np.broadcast_to(np.asarray(model.intercept_, np.float64).ravel(), len(weights))
        blocks = self._blocks(len(table.names))
        workers = workers if len(blocks) > 3 else 1
        # A shuffled row holds parts of two rows.
        sums = list(ordered_map(self._largest_sum, blocks, workers))
        bound = 2 * np.max(sums) + np.abs(intercept).max()
        self.precise = bool(bound < 1e290)
        if not self.precise:
            return
        self._rounder = np.ldexp(3.0, np.frexp(bound)[1])
        self._margins = self._contribution(None, workers)
        self._margins += self._rounded(intercept.copy())[:, None]
        # Threads that work on one feature at the same time share its contribution.
        self._latest: tuple[tuple[int, ...] | None, np.ndarray] = None, self._margins
        usual = np.median(np.abs(self._margins[:, evenly(table.rows, 255)]))
        self.precise = bool(usual == 0 or bound < _WIDEST_RANGE * usual)
        # With float32 coefficients the sum may be float32 whatever the type of the answer.
        eps = max(np.finfo(example.dtype).eps, np.finfo(np.result_type(model.coef_.dtype, 0.0)).eps)
        self._doubt = 4 * (len(table.names) + 2) * eps * bound

    def respond(self, shuffles: Sequence[Shuffle]) -> Iterator[Responses]:
        columns, contribution = self._latest
        for shuffle in shuffles:
            if shuffle.columns != columns:
                columns, contribution = shuffle.columns, self._contribution(shuffle.columns)
                self._latest = columns, contribution
            trials, rows = shuffle.donors.shape
            cut = spans(rows, 4 * BLOCK // (trials * len(contribution)))
            responses: Responses = {}
            for span in cut:
                margins = moved_margins(self._margins, contribution, shuffle.donors, span)
                for key, part in self._finish(margins, shuffle, span).items():
                    if len(cut) == 1:
                        responses[key] = part
                        continue
                    if key not in responses:
                        responses[key] = np.empty_like(part, shape=(trials, rows, *part.shape[2:]))
                    responses[key][:, span] = part
            yield responses

    def _blocks(self, columns: int) -> list[slice]:
        if self._table.kind == "sparse":
            return [slice(0, self._table.rows)]
        return spans(self._table.rows, max(64, BLOCK // columns))

    def _largest_sum(self, span: slice) -> float:
        return float((abs(self._table.numbers(span)) @ np.abs(self._weights).max(axis=0)).max())

    def _rounded(self, values: np.ndarray) -> np.ndarray:
        values += self._rounder
        values -= self._rounder
        return values

    def _contribution(self, columns: tuple[int, ...] | None, workers: int = 1) -> np.ndarray:
        """(outputs, rows): what some columns, or all, add to the margins."""
        if columns == ():
            return np.zeros(self._margins.shape)
        if columns is not None and len(columns) == 1:
            values = self._table.column(columns[0])
            return self._rounded(self._weights[:, columns] * np.asarray(values, np.float64))
        weights = self._weights if columns is None else self._weights[:, columns]
        total, ones = np.empty((len(weights), self._table.rows)), np.ones(weights.shape[1])

        def add_up(span: slice) -> None:
            block = self._table.numbers(span, columns)
            for output, row in zip(total, weights, strict=True):
                if self._table.kind == "sparse":
                    terms = block.copy()
                    terms.data = self._rounded(block.data * row[block.indices])
                else:
                    terms = self._rounded(block * row)
                output[span] = terms @ ones

        list(ordered_map(add_up, self._blocks(weights.shape[1]), workers))
        return total

    def _finish(self, margins: np.ndarray, shuffle: Shuffle, span: slice) -> Responses:
        """From (outputs, trials, rows) margins to what the model's methods return."""
        name, dtype = type(self._model).__name__, self._example.dtype
        responses = {}
        for method in self._methods:
            if method == "predict" and name in _CLASSIFIERS:
                responses[CLASS_INDEX] = self._classes(margins, shuffle, span)
            elif method == "predict_proba":
                link: Callable[..., np.ndarray] = (
                    _softmax if name in _SOFTMAX else _each_against_rest
                )
                chances = (_logistic if len(margins) == 1 else link)(margins.astype(dtype))
                responses[method] = np.moveaxis(chances, 0, -1)
            else:
                values = margins[0] if self._example.ndim == 1 else np.moveaxis(margins, 0, -1)
                values = values.astype(dtype, copy=False)
                if name in _GENERALISED:
                    values = self._model._base_loss.link.inverse(values)
                responses[method] = values
        return responses

    def _classes(self, margins: np.ndarray, shuffle: Shuffle, span: slice) -> np.ndarray:
        if len(margins) == 1:
            above = margins[0] > self._doubt
            index, doubtful = above.view(np.uint8), above ^ (margins[0] >= -self._doubt)
        else:
            leading = margins >= margins.max(axis=0) - self._doubt
            dtype = np.min_scalar_type(len(margins))
            codes = np.arange(len(margins), dtype=dtype)[:, None, None]
            index = (leading * codes).max(axis=0)
            doubtful = leading.sum(axis=0, dtype=dtype) > 1
        if doubtful.any():
            # So near a tie, the answer depends on the model's own order of summation.
            trials, rows = np.nonzero(doubtful)
            donors = shuffle.donors[:, span][trials, rows]
            for some in spans(len(rows), batch_rows(self._table)):
                X = self._table.assemble(
                    [Patch(shuffle.columns, rows[some] + span.start, donors[some])]
                )
                labels = call(self._model, "predict", X)
                index[trials[some], rows[some]] = np.searchsorted(self._model.classes_, labels)
        return index


def _expit(margins: np.ndarray, out: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        np.exp(np.negative(margins, out=out), out=out)
    out += 1
    return np.reciprocal(out, out=out)


def _logistic(margins: np.ndarray) -> np.ndarray:
    chances = np.empty((2, *margins.shape[1:]), margins.dtype)
    np.subtract(1, _expit(margins[0], chances[1]), out=chances[0])
    return chances


def _softmax(margins: np.ndarray) -> np.ndarray:
    margins -= margins.max(axis=0)
    np.exp(margins, out=margins)
    return np.divide(margins, margins.sum(axis=0), out=margins)


def _each_against_rest(margins: np.ndarray) -> np.ndarray:
    chances = _expit(margins, margins)
    chances[:, ~chances.any(axis=0)] = 1
    return np.divide(chances, chances.sum(axis=0), out=chances)
