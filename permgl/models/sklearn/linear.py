"""scikit-learn's linear models."""

from typing import Any

import numpy as np

from permgl.models import links
from permgl.models.adapter import Adapter
from permgl.models.responses import DECISION, PREDICT, PROBA
from permgl.models.structures import Head, Linear, Link, Unsupported
from permgl.tables import Table

_REGRESSORS = frozenset(
    """ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lars LarsCV Lasso LassoCV
    LassoLars LassoLarsCV LassoLarsIC LinearRegression LinearSVR MultiTaskElasticNet
    MultiTaskElasticNetCV MultiTaskLasso MultiTaskLassoCV OrthogonalMatchingPursuit
    OrthogonalMatchingPursuitCV PassiveAggressiveRegressor QuantileRegressor Ridge RidgeCV
    SGDRegressor TheilSenRegressor""".split()  # noqa: SIM905
)
_GENERALISED = frozenset({"GammaRegressor", "PoissonRegressor", "TweedieRegressor"})
_SOFTMAX = frozenset({"LinearDiscriminantAnalysis", "LogisticRegression", "LogisticRegressionCV"})
_RIDGES = frozenset({"RidgeClassifier", "RidgeClassifierCV"})
_CLASSIFIERS = {*_SOFTMAX, *_RIDGES, "LinearSVC", "PassiveAggressiveClassifier"}
_CLASSIFIERS |= {"Perceptron", "SGDClassifier"}


def read_linear(model: Any, table: Table) -> Linear:
    name, adapter = type(model).__name__, Adapter.of(model)
    coef = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    weights = np.atleast_2d(np.asarray(coef, np.float64))
    # The model shows the type and shape of its answers, and refuses a table that it cannot take.
    first = table.take(np.zeros(1, np.intp))
    example = adapter.call(DECISION if name in _CLASSIFIERS else PREDICT, first.copy())
    if name in _RIDGES and adapter.call(PREDICT, first.X).ndim > 1:
        raise Unsupported("it predicts several labels a row")

    def typed(link: Link) -> Link:
        return lambda scores: link(scores.astype(example.dtype, copy=False))

    raw = links.identity if example.ndim == 1 else lambda scores: np.moveaxis(scores, 0, -1)
    if name in _GENERALISED:
        head = Head({PREDICT: typed(lambda scores: model._base_loss.link.inverse(raw(scores)))})
    elif name in _REGRESSORS:
        head = Head({PREDICT: typed(raw)})
    else:
        methods = {DECISION: typed(raw)}
        if name in _SOFTMAX or getattr(model, "loss", "") == "log_loss":
            joint = name in _SOFTMAX or len(weights) == 1
            methods[PROBA] = typed(links.probabilities if joint else _each_against_the_rest)
        head = Head(methods, cut=0.0)
    intercept = np.broadcast_to(np.asarray(model.intercept_, np.float64).ravel(), len(weights))
    # With float32 coefficients the sum may be float32 whatever the type of the answer.
    types = example.dtype, np.result_type(model.coef_.dtype, 0.0)
    return Linear(weights, intercept, head, max(float(np.finfo(each).eps) for each in types))


def _each_against_the_rest(scores: np.ndarray) -> np.ndarray:
    chances = np.moveaxis(links.sigmoid(scores), -1, 0)
    chances[:, ~chances.any(axis=0)] = 1
    return links.identity(np.divide(chances, chances.sum(axis=0), out=chances))


READERS = dict.fromkeys(_REGRESSORS | _GENERALISED | _CLASSIFIERS, read_linear)
