"""The one place where a user's model is called."""

import sys
from typing import Any

import numpy as np

from permgl.errors import PermglError, printable

_CHECK_THE_TABLE = "Check that the table is in the form that the model was fitted on."


class ModelError(PermglError):
    """The model or a scorer raised. The original is kept, also across processes."""

    def __init__(self, what: str, original: Exception, cure: str = _CHECK_THE_TABLE) -> None:
        super().__init__(what, original, cure)
        self.original = original

    def __str__(self) -> str:
        what, original, cure = self.args
        reason = printable(" ".join(str(original).split())).rstrip(".")
        return f"{what} failed with {type(original).__name__}: {reason}. {cure}"


class NotFinite(PermglError):
    """The model answered with NaN or infinity."""


def is_booster(model: Any) -> bool:
    return _is_booster_of("lightgbm", model) or _is_booster_of("xgboost", model)


def is_bare(model: Any) -> bool:
    """Whether the model is a function or a native booster, which knows nothing of classes."""
    return is_booster(model) or not any(
        hasattr(model, name)
        for name in ("fit", "classes_", "predict_proba", "decision_function", "score")
    )


def call(model: Any, method: str, X: Any) -> np.ndarray:
    """One response per row of X, which the model is free to alter."""
    rows = X.shape[0]
    try:
        if _is_booster_of("xgboost", model):
            response = model.predict(sys.modules["xgboost"].DMatrix(X, enable_categorical=True))
        elif method == "predict" and not hasattr(model, "predict"):
            response = model(X)
        else:
            response = getattr(model, method)(X)
    except Exception as error:
        raise ModelError(f"The model's {method}", error) from error
    # Copied, as it may be a view of X or a buffer that the model fills again.
    response = np.array(response.toarray() if hasattr(response, "toarray") else response)
    if response.shape[:1] != (rows,):
        raise PermglError(
            f"The model's {method} returned shape {response.shape} for {rows:,} rows. "
            "It must return one prediction per row."
        )
    if response.dtype.kind == "f" and not np.isfinite(response).all():
        raise NotFinite(
            f"The model's {method} returned NaN or infinity, which no metric can score. Fill in "
            "missing values, and check that the model copes with any mix of the columns' values."
        )
    return response


def _is_booster_of(library: str, model: Any) -> bool:
    return library in sys.modules and isinstance(model, sys.modules[library].Booster)


def is_stock(part: Any) -> bool:
    """Whether a model runs only code of libraries whose predictions are safe on many threads."""
    if isinstance(part, list | tuple):
        return all(map(is_stock, part))
    if isinstance(part, dict):
        return all(map(is_stock, part.values()))
    if hasattr(part, "get_params") and not isinstance(part, type):
        library = type(part).__module__.partition(".")[0]
        return library in ("sklearn", "lightgbm", "xgboost") and is_stock(part.get_params(False))
    if callable(part):
        library = (getattr(part, "__module__", None) or "").partition(".")[0]
        return isinstance(part, type | np.ufunc) or library in ("sklearn", "numpy")
    return is_booster(part) or not hasattr(part, "predict")


def has_own_workers(model: Any) -> bool:
    """Whether a model of those libraries spreads one prediction over the cores by itself."""
    settings = model.get_params() if hasattr(model, "get_params") else {}
    jobs = [value for name, value in settings.items() if name.rpartition("__")[2] == "n_jobs"]
    libraries = {type(part).__module__.partition(".")[0] for part in (model, *settings.values())}
    # Unlike scikit-learn, the boosting libraries read None as every core.
    alone = (1,) if libraries & {"lightgbm", "xgboost"} else (1, None)
    return is_booster(model) or any(value not in alone for value in jobs)


def stock_name(model: Any) -> str | None:
    """The class name of a scikit-learn object. A subclass or a patched object has none."""
    patched = {"predict", "predict_proba", "decision_function", "transform", "score"}
    if type(model).__module__.startswith("sklearn.") and not patched & set(vars(model)):
        return type(model).__name__
    return None
