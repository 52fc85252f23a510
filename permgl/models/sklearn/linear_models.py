"""Extracts the weights of scikit-learn's models whose raw scores are linear in the columns, so that
predictions for shuffled rows can be computed without calling the model.
"""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np

from permgl.models import links
from permgl.models.adapter import Adapter
from permgl.models.additive import LinearInTerms, Terms
from permgl.models.responses import DECISION, PREDICT, PROBA
from permgl.models.structures import Chain, Head, Linear, Link, Structure, Unsupported
from permgl.tables import Table

_REGRESSORS = frozenset(
    """ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lars LarsCV Lasso LassoCV
    LassoLars LassoLarsCV LassoLarsIC LinearRegression LinearSVR MultiTaskElasticNet
    MultiTaskElasticNetCV MultiTaskLasso MultiTaskLassoCV OrthogonalMatchingPursuit
    OrthogonalMatchingPursuitCV PassiveAggressiveRegressor QuantileRegressor Ridge RidgeCV
    SGDRegressor TheilSenRegressor""".split()  # noqa: SIM905
)
_PARTIAL_LEAST_SQUARES = frozenset({"CCA", "PLSCanonical", "PLSRegression"})
_GENERALISED = frozenset({"GammaRegressor", "PoissonRegressor", "TweedieRegressor"})
_SOFTMAX = frozenset({"LinearDiscriminantAnalysis", "LogisticRegression", "LogisticRegressionCV"})
_RIDGES = frozenset({"RidgeClassifier", "RidgeClassifierCV"})
_OTHER_CLASSIFIERS = {"LinearSVC", "PassiveAggressiveClassifier", "Perceptron", "SGDClassifier"}
_CLASSIFIERS = _SOFTMAX | _RIDGES | _OTHER_CLASSIFIERS


def link_of(model: Any) -> links.LinkName | None:
    """Return the name of a scikit-learn linear or boosted model's link function: "identity", "log"
    or "logit". Return None for any other link or model.
    """
    name = type(model).__name__
    if name in _REGRESSORS:
        return "identity"
    if name in _SOFTMAX:
        return "logit" if len(model.classes_) == 2 else None
    loss = getattr(model, "_base_loss", getattr(model, "_loss", None))
    return links.link_name(getattr(loss, "link", None))


def read_linear(model: Any, table: Table) -> Linear:
    """Extract a linear model's weights, intercept and the functions that turn scores into
    predictions.
    """
    name = type(model).__name__
    adapter = Adapter.of(model)
    coef = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    weights = np.atleast_2d(np.asarray(coef, np.float64))
    # One call shows the type and shape of the model's answers, or that it refuses the table.
    first_row = table.take(np.zeros(1, np.intp))
    example = adapter.call(DECISION if name in _CLASSIFIERS else PREDICT, first_row.copy())
    if name in _RIDGES and adapter.call(PREDICT, first_row.X).ndim > 1:
        raise Unsupported("it predicts several labels a row")

    def typed(link: Link) -> Link:
        return lambda scores: link(scores.astype(example.dtype, copy=False))

    def raw(scores: np.ndarray) -> np.ndarray:
        return links.identity(scores) if example.ndim == 1 else np.moveaxis(scores, 0, -1)

    if name in _GENERALISED:
        head = Head({PREDICT: typed(lambda scores: model._base_loss.link.inverse(raw(scores)))})
    elif name in _CLASSIFIERS:
        methods = {DECISION: typed(raw)}
        if name in _SOFTMAX or getattr(model, "loss", "") == "log_loss":
            joint = name in _SOFTMAX or len(weights) == 1
            methods[PROBA] = typed(links.probabilities if joint else _each_against_the_rest)
        head = Head(methods, cut=0.0)
    else:
        head = Head({PREDICT: typed(raw)})
    intercept = np.broadcast_to(np.asarray(model.intercept_, np.float64).ravel(), len(weights))
    if name in _PARTIAL_LEAST_SQUARES:  # these centre the table first
        intercept = intercept - weights @ model._x_mean
    # With float32 coefficients the sum may be float32, whatever the type of the answer.
    types = example.dtype, np.result_type(model.coef_.dtype, 0.0)
    return Linear(weights, intercept, head, max(float(np.finfo(each).eps) for each in types))


def read_naive_bayes(model: Any, table: Table) -> Structure:
    """Describe a `MultinomialNB`, `ComplementNB` or `BernoulliNB` as a linear model whose scores
    are the classes' joint log likelihoods. One that binarises its input is described as a
    `Binarizer` followed by such a model.
    """
    from sklearn.preprocessing import Binarizer

    if len(model.classes_) < 2:
        raise Unsupported("it has one class")
    if getattr(model, "binarize", None) is not None:
        binarizer = Binarizer(threshold=model.binarize).set_output(transform="default")
        binarizer.fit(table.take(np.zeros(1, np.intp)).X)
        on_flags = _without_names(model)
        on_flags.binarize = None
        return Chain(Adapter.of(binarizer), Adapter.of(on_flags))
    weights = model.feature_log_prob_
    if type(model).__name__ == "BernoulliNB":
        weights = weights - np.log(1 - np.exp(weights))
    if weights.dtype != np.float64 or not np.isfinite(weights).all():
        raise Unsupported("it computes in single precision, or holds some value to be impossible")
    intercept = model._joint_log_likelihood(np.zeros((1, weights.shape[1])))[0]
    return Linear(weights, intercept, Head({PROBA: _posteriors}, cut=0.0))


def read_gaussian_naive_bayes(model: Any, table: Table) -> Chain:
    """Describe a `GaussianNB` as a step that appends each column's square, followed by a linear
    model whose scores are the classes' joint log likelihoods.
    """
    if len(model.classes_) < 2:
        raise Unsupported("it has one class")
    if model.var_.dtype != np.float64 or not model.class_prior_.all():
        raise Unsupported("it computes in single precision, or holds some class to be impossible")
    if (model.var_ <= model.epsilon_).any():  # whose weights would drown the others in rounding
        raise Unsupported("a column is constant within a class")
    count = model.n_features_in_
    centre = model.theta_.mean(axis=0)  # squares around 0 would be large, and nearly cancel

    def with_squares(X: Any) -> np.ndarray:
        terms = np.tile(np.asarray(X, np.float64), 2)
        terms[:, count:] -= centre
        terms[:, count:] **= 2
        return terms

    def respond(method: str, terms: np.ndarray) -> np.ndarray:
        return getattr(on_arrays, method)(terms[:, :count])

    on_arrays = _without_names(model)
    slopes = (model.theta_ - centre) / model.var_  # of the log likelihoods, at the centre
    intercept = model._joint_log_likelihood(centre[None])[0] - slopes @ centre
    weights = np.hstack([slopes, -0.5 / model.var_])
    linear = Linear(weights, intercept, Head({PROBA: _posteriors}, cut=0.0))
    terms = Terms(with_squares, np.tile(np.arange(count), 2))
    return Chain(Adapter.of(terms), LinearInTerms(model, linear, respond))


def _without_names(model: Any) -> Any:
    """Return a shallow copy of a fitted estimator that takes arrays without warning that it was
    fitted on named columns.
    """
    twin = copy(model)
    vars(twin).pop("feature_names_in_", None)
    return twin


def _posteriors(scores: np.ndarray) -> np.ndarray:
    """Turn joint log likelihoods, (classes, shuffles, rows), into probabilities, (shuffles, rows,
    classes), rounded as scikit-learn's naive Bayes rounds them.

    Its probabilities reach exactly 1 sooner than a softmax does, and ROC AUC counts those ties.
    """
    highest = scores.max(axis=0)
    is_lower = scores < highest
    shares = np.exp(scores - highest)
    # This sums all shares but one of the highest, whose 1 would swallow the small ones.
    others = (shares * is_lower).sum(axis=0) + (len(scores) - 1 - is_lower.sum(axis=0))
    np.subtract(scores, highest + np.log1p(others), out=shares)
    return links.identity(np.exp(shares, out=shares))


def _each_against_the_rest(scores: np.ndarray) -> np.ndarray:
    """Turn one-vs-rest margins, (classes, shuffles, rows), into probabilities, (shuffles, rows,
    classes): each class's sigmoid, divided by the sum over the classes.
    """
    chances = np.moveaxis(links.sigmoid(scores), -1, 0)
    chances[:, ~chances.any(axis=0)] = 1
    return links.identity(np.divide(chances, chances.sum(axis=0), out=chances))


READERS: dict[str, Callable[[Any, Table], Structure]] = {
    **dict.fromkeys(_REGRESSORS | _PARTIAL_LEAST_SQUARES | _GENERALISED, read_linear),
    **dict.fromkeys(_CLASSIFIERS, read_linear),
    **dict.fromkeys(("BernoulliNB", "ComplementNB", "MultinomialNB"), read_naive_bayes),
    "GaussianNB": read_gaussian_naive_bayes,
}
