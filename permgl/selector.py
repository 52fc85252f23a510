"""Defines `PermutationSelector`, a scikit-learn transformer that keeps the columns that
`permgl.select` chooses.
"""

from copy import copy
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from permgl.api import select
from permgl.tables import Table

_FEWEST_ROWS = 6  # for three folds of two rows


class PermutationSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):
    """A transformer that keeps the columns that an estimator needs, as `permgl.select` finds them.

    A frame stays a frame, with its names and types.

    Parameters
    ----------
    estimator : scikit-learn estimator or pipeline
        The model whose clones are fitted. It is never changed.
    cv, metric, tolerance, groups, unit, time, losses, max_rows, n_jobs
        As in `permgl.select`.
    random_state : int, RandomState or None
        The `seed` of `permgl.select`, or what draws it.

    Attributes
    ----------
    support_ : bool array of shape (columns,)
        Whether each column is kept.
    selection_ : Selection
        The scores, the path and the report.
    n_features_in_, feature_names_in_
        As everywhere in scikit-learn.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> pipeline = make_pipeline(permgl.PermutationSelector(model), model).fit(X, y)
    >>> "bmi" in pipeline[0].get_feature_names_out()
    True
    """

    def __init__(
        self,
        estimator: Any,
        *,
        cv: Any = 5,
        metric: Any = None,
        tolerance: float | None = None,
        groups: Any = None,
        unit: Any = "auto",
        time: Any = "auto",
        losses: bool = False,
        max_rows: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int = -1,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.metric = metric
        self.tolerance = tolerance
        self.groups = groups
        self.unit = unit
        self.time = time
        self.losses = losses
        self.max_rows = max_rows
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, **parameters: Any) -> Self:
        """Select among the columns of X, and return the selector.

        Parameters
        ----------
        X : array, pandas or polars frame, or sparse matrix of shape (rows, columns)
        y : array-like of shape (rows,) or (rows, outputs)
        **parameters
            `sample_weight`, `offset`, `unit` and `time` are as in `permgl.select`. Any others go
            to the estimator's own `fit`.

        Examples
        --------
        >>> permgl.PermutationSelector(model).fit(X, y).support_.shape
        (10,)
        """
        X, y = self._checked(X, y)
        options = self.get_params(deep=False)
        estimator = clone(options.pop("estimator"))
        seed = options.pop("random_state")
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        options["seed"] = seed
        for name in ("sample_weight", "offset", "unit", "time"):
            if name in parameters:
                options[name] = parameters.pop(name)
        selection = select(estimator, X, y, fit_params=parameters, **options)
        self.selection_ = copy(selection)  # which, like a pickle, lets go of the table
        self.support_ = np.isin(Table.of(X).names, selection.kept)
        self._fitted_on_frame = _is_frame(X)
        return self

    def transform(self, X: Any) -> Any:
        """Return the kept columns of X. A frame stays a frame, if `fit` was given one too.

        Examples
        --------
        >>> "bmi" in permgl.PermutationSelector(model).fit(X, y).transform(X).columns
        True
        """
        check_is_fitted(self)
        if not (_is_frame(X) and self._fitted_on_frame):
            return super().transform(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return Table.of(X).select(np.flatnonzero(self.support_).tolist()).X

    def _checked(self, X: Any, y: Any) -> Any:
        """Validate X and y as scikit-learn does, record the number and names of the columns, and
        return (X, y). A frame is not converted to an array.
        """
        if _is_frame(X):
            return validate_data(self, X, y, skip_check_array=True)
        return validate_data(
            self,
            X,
            y,
            accept_sparse="csr",
            ensure_all_finite=False,  # the estimator decides
            ensure_min_samples=_FEWEST_ROWS,
            multi_output=True,
        )

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = get_tags(self.estimator)
        tags.target_tags.required = True
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        tags.input_tags.positive_only = inner.input_tags.positive_only
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _is_frame(X: Any) -> bool:
    """Decide whether X is a pandas or polars frame."""
    return hasattr(X, "columns") and hasattr(X, "dtypes")
