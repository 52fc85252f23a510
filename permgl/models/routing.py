"""Passes arguments of `fit`, such as weights, to the estimators inside pipelines and wrappers.

scikit-learn has two ways to do that. A plain keyword, prefixed by the names of a pipeline's steps,
reaches any library's estimator, but only through some wrappers. Metadata routing passes through
the other wrappers, but not every estimator supports it. The plain way is tried first.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from permgl.models.adapter import library_of
from permgl.models.sklearn.wrappers import SEARCHES

# scikit-learn's wrappers that pass any keyword on without metadata routing, and those that pass on
# only `sample_weight`.
_PASS_ALL = (
    *SEARCHES,
    "CalibratedClassifierCV",
    "MultiOutput",
    "RFE",
    "TransformedTargetRegressor",
)
_PASS_WEIGHTS = ("Voting", "Stacking")


def all_parts(model: Any) -> list[Any]:
    """Return a list of the estimator `model` and every value of its `get_params(deep=True)`, which
    includes nested estimators.
    """
    return [model, *model.get_params().values()]


def inner_models(model: Any) -> dict[str, Any]:
    """Return {parameter or step name: estimator} for the estimators that `model` directly wraps to
    make its predictions, such as a pipeline's last step or a voting model's members. It is empty
    for a plain estimator.
    """
    if hasattr(model, "named_steps"):
        return dict(model.steps[-1:])
    settings = model.get_params(deep=False)
    inner = {name: settings.get(name) for name in ("estimator", "regressor")}
    if isinstance(settings.get("estimators"), list):
        inner.update(each for each in settings["estimators"] if isinstance(each, tuple))
    return {name: each for name, each in inner.items() if _is_estimator(each)}


def predictors(model: Any) -> Iterator[Any]:
    """Yield the innermost estimators that make `model`'s predictions, looking through pipelines and
    wrappers, or `model` itself if it wraps none.
    """
    inner = inner_models(model)
    if not inner:
        yield model
    for each in inner.values():
        yield from predictors(each)


def plain_keyword(model: Any, name: str) -> str | None:
    """Return the keyword of `model.fit` that delivers the argument `name` to its innermost
    estimators, such as "ridge__sample_weight" for a pipeline.

    Returns None if it cannot get there without metadata routing.
    """
    from sklearn.utils.validation import has_fit_parameter

    kind = type(model).__name__
    # In scikit-learn 1.6 these wrappers name `sample_weight`, whether or not their members take it.
    passes_weights = library_of(model) == "sklearn" and kind.startswith(_PASS_WEIGHTS)
    if has_fit_parameter(model, name) and not passes_weights:
        return name
    inner = inner_models(model)
    keywords = {plain_keyword(each, name) for each in inner.values()}
    if len(keywords) != 1 or None in keywords:
        return None
    keyword = keywords.pop()
    if hasattr(model, "named_steps"):
        return f"{model.steps[-1][0]}__{keyword}"
    if library_of(model) != "sklearn":
        passes = has_fit_parameter(model, "params") or has_fit_parameter(model, "fit_params")
    elif passes_weights:
        passes = keyword == "sample_weight"
    else:
        passes = kind.startswith(_PASS_ALL) and kind != "RFECV"
    return keyword if passes else None


def request(model: Any, name: str) -> bool:
    """Set scikit-learn's metadata requests so that the argument `name` of `fit`, such as
    "sample_weight", is routed to `model`'s innermost estimators.

    This changes `model`, and leaves alone the requests that the user has made. Returns whether the
    argument now reaches an estimator.
    """
    from sklearn import config_context
    from sklearn.metrics import get_scorer
    from sklearn.utils.metadata_routing import get_routing_for_object

    wanted_by = [id(each) for each in predictors(model)]
    with config_context(enable_metadata_routing=True):
        try:
            for part in filter(_is_estimator, all_parts(model)):
                _request_if_unset(part, "fit", name, id(part) in wanted_by)
                _request_if_unset(part, "score", name, True)
                # A search weights its scores too, as it does without routing.
                if name == "sample_weight" and isinstance(getattr(part, "scoring", None), str):
                    part.scoring = get_scorer(part.scoring).set_score_request(sample_weight=True)
            return bool(get_routing_for_object(model).consumes("fit", [name]))
        except (NotImplementedError, AttributeError):  # some part does not support routing
            return False


def _request_if_unset(part: Any, method: str, name: str, wanted: bool) -> None:
    """Call `part.set_<method>_request(<name>=wanted)` for scikit-learn's metadata routing, if the
    estimator's `method` takes the argument `name` and no request for it has been set.
    """
    if not hasattr(part, f"set_{method}_request"):
        return
    requests = getattr(part._get_metadata_request(), method).requests
    if name in requests and requests[name] is None:
        getattr(part, f"set_{method}_request")(**{name: wanted})


def group_splitters(model: Any) -> list[Any]:
    """Return the estimators in `model`, itself included, whose `cv` parameter is a splitter that
    needs `groups`, such as `GroupKFold`.
    """
    found = []
    for part in filter(_is_estimator, all_parts(model)):
        splitter: Any = getattr(part, "cv", None)
        if hasattr(splitter, "get_n_splits") and hasattr(splitter, "get_metadata_routing"):
            needs_groups = splitter.get_metadata_routing().consumes("split", ["groups"])
            if needs_groups:
                found.append(part)
    return found


class WithGroups:
    """A cross-validation splitter that always calls `splitter` with the stored `groups`, one per
    row, so that no estimator around it has to pass them on.
    """

    def __init__(self, splitter: Any, groups: np.ndarray) -> None:
        self.splitter = splitter
        self.groups = groups

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits."""
        return int(self.splitter.get_n_splits(X, y, self.groups))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Any:
        """Yield (training row positions, test row positions) for each split of the wrapped
        splitter, using the stored groups and ignoring the argument `groups`.
        """
        if np.shape(X)[0] != len(self.groups):
            raise ValueError(
                f"{type(self.splitter).__name__} is given other rows than the model as a whole, so "
                "their units are not known. Enable metadata routing, and give groups in fit_params"
            )
        return self.splitter.split(X, y, self.groups)


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "fit") and hasattr(value, "get_params") and not isinstance(value, type)
