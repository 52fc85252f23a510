"""Fits copies of a user's estimator for cross-validation, in the way that the user fitted it, and
leaves the estimator itself as it is.

`get_params` does not describe every fit. Columns may have been named as categories in the call of
`fit`, and early stopping may have ended it. Each adapter says what it can read of such things from
a fitted model, and `Refit` repeats them. It then checks the copies against the fitted model.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from permgl.models import routing
from permgl.models.adapter import Adapter
from permgl.models.predictor import probe
from permgl.models.responses import DECISION, PREDICT, PROBA
from permgl.models.schema import Schema
from permgl.models.sklearn.wrappers import SEARCHES, members
from permgl.support.errors import ModelError, PermglError, printable
from permgl.tables import Table

_MANY_ROWS_FOR_LIBSVM = 5_000
_MANY_ROWS_FOR_LIBLINEAR = 200_000
_NO_CV = "Give an estimator that follows scikit-learn's conventions, or leave cv out."
_GIVE_FIT_PARAMS = "In Python, give the arguments that its fit had as fit_params. Or leave cv out."
_NEVER_ABOUT_COLUMNS = ("steps", "class_weight", "hidden_layer_sizes", "alphas", "Cs", "cv")
_COUNTS_OF_COLUMNS = ("k", "n_components", "n_nonzero_coefs", "n_clusters")
_WORDS_FOR_COLUMNS = ("feature", "column", "constraint", "monoton", "categor", "filename")


class _FittedPart(NamedTuple):
    """A fitted estimator nested in a pipeline or meta-estimator, or the whole model, with the
    parameter names that lead to it.
    """

    path: tuple[str, ...]  # the names of the settings that lead to it
    adapter: Adapter
    searched: bool  # whether a search chose its settings


class Refit:
    """A callable that fits fresh copies of the user's estimator for cross-validation, in the way
    that the user fitted it.

    Calling it with X and y returns a fitted copy. It holds no fitted model, so it is cheap to send
    to a worker.

    `seed` is given to every part that has none. `given` holds the names of the user's own arguments
    for `fit`, which take the place of anything that was read from the fitted model.
    """

    def __init__(self, model: Any, seed: int, given: Sequence[str] = ()) -> None:
        self._template = _unfitted(model)
        _seed(self._template, seed)
        self._given = {name.rpartition("__")[2] for name in given}
        self._keywords: dict[str, Any] = {}
        self.notes: list[str] = []
        for part in _fitted_parts(model):
            self._keywords = part.adapter.fit_keywords() | self._keywords
            # With a validation set of the user's, each copy stops early by itself.
            if part.adapter.rounds_used is not None and not self._given & {"eval_set", "eval_X"}:
                self._fix_rounds(part)
        adapter = Adapter.of(self._template)
        self.is_parallel = adapter.has_own_workers
        self.is_library_code = adapter.is_library_code
        parts = routing.all_parts(self._template)
        # All the copies hold the same frozen step, on which a pipeline's fit sets attributes.
        has_frozen = any(type(part).__name__ == "FrozenEstimator" for part in parts)
        shares_state = has_frozen or any(map(_shares_a_generator, parts))
        self.is_thread_safe = adapter.is_trusted and not shares_state

    def _fix_rounds(self, part: _FittedPart) -> None:
        """Make refits of an early-stopped booster train for as many rounds as it ended up with, and
        add a note for the user. `part` is the fitted booster with its path inside the user's model.
        Raise `PermglError` if it lies inside a hyperparameter search.
        """
        name = part.adapter.name
        if part.searched:
            raise PermglError(
                f"cv refits the model, but early stopping ended the fits of {name} inside its "
                "search. Give the search's best_estimator_ as the model, or an eval_set in "
                "fit_params."
            )
        estimator = self._template
        if part.path:
            estimator = estimator.get_params()["__".join(part.path)]
        part.adapter.fix_rounds(estimator)
        self.notes.append(
            f"Each copy of {name} was trained for {part.adapter.rounds_used:,} rounds, as many as "
            "the fitted model uses."
        )

    @property
    def offset_keyword(self) -> str:
        """Return the name of the argument under which the innermost estimator's `fit` takes a
        per-row offset, such as XGBoost's "base_margin".
        """
        return Adapter.of(next(routing.predictors(self._template))).offset_keyword

    @property
    def needs_units(self) -> bool:
        """Tell whether the model holds a splitter that needs `groups`, such as a search with
        `GroupKFold`, and the user's `fit_params` give none. Each row's unit, such as its customer,
        must then serve as its group.
        """
        return "groups" not in self._given and bool(routing.group_splitters(self._template))

    @property
    def takes_any_columns(self) -> bool:
        """Tell whether the estimator is known to fit as well on a table with some columns left out,
        because none of its parameters names, lists or counts columns.
        """
        if self._keywords or not self.is_library_code:
            return False
        for name, value in self._template.get_params().items():
            if _may_refer_to_columns(name.rpartition("__")[2], value):
                return False
        return True

    def is_unstoppable(self, rows: int) -> bool:
        """Tell whether fitting the estimator on `rows` rows may spend long in compiled code that
        cannot be interrupted, as libsvm and liblinear do.
        """
        parts = list(filter(_shares_a_generator, routing.all_parts(self._template)))
        if any(hasattr(part, "kernel") for part in parts):
            return rows >= _MANY_ROWS_FOR_LIBSVM
        return bool(parts) and rows >= _MANY_ROWS_FOR_LIBLINEAR

    def takes(self, name: str) -> bool:
        """Tell whether an argument of `fit`, such as "sample_weight", can reach the estimator."""
        if not _routing_is_on() and routing.plain_keyword(self._template, name):
            return True
        return routing.request(_unfitted(self._template), name)

    def __call__(
        self,
        X: Any,
        y: np.ndarray,
        weight: np.ndarray | None = None,
        *,
        offset: np.ndarray | None = None,
        units: np.ndarray | None = None,
        fit_params: Mapping[str, Any] | None = None,
    ) -> Any:
        """Fit a new copy of the estimator on X and y, and return it.

        `weight` and `offset` are the rows' sample weights and offsets, each passed on if the
        estimator takes it. `units` are the rows' groups, for a splitter inside the model.
        `fit_params` go to `fit` as they are.
        """
        from sklearn import config_context

        model = _unfitted(self._template)
        if units is not None and self.needs_units:
            for part in routing.group_splitters(model):
                part.cv = routing.WithGroups(part.cv, units)
        wanted = {**self._keywords, "sample_weight": weight, self.offset_keyword: offset}
        arguments, routed = self._arguments(model, wanted, fit_params or {})
        adapter = Adapter.of(model)
        y = adapter.final.scorable(y)
        try:
            with config_context(enable_metadata_routing=routed):
                model.fit(adapter.prepared(X), y, **arguments)
        except Exception as error:
            cure = (
                "Check that its fit method takes this X and y, and any part of their rows. In "
                "Python, fit_params gives it other arguments."
            )
            raise ModelError("The model's fit", error, cure) from error
        return model

    def _arguments(
        self, model: Any, wanted: Mapping[str, Any], fit_params: Mapping[str, Any]
    ) -> tuple[dict[str, Any], bool]:
        """Return the keyword arguments for the `fit` of `model`, an unfitted copy, and whether that
        call needs metadata routing enabled. If so, the requests are set on `model`.

        `fit_params` are the user's. `wanted` holds further arguments for the innermost estimator,
        such as "sample_weight". Those that are None, that the user has given, or that cannot reach
        it are left out.
        """
        wanted = {
            name: value
            for name, value in wanted.items()
            if value is not None and name not in self._given and self.takes(name)
        }
        plain = all(routing.plain_keyword(model, name) for name in wanted)
        if _routing_is_on() or not plain:
            for name in (*wanted, *fit_params):
                routing.request(model, name)
            return {**wanted, **fit_params}, True
        if "callbacks" not in self._given and routing.plain_keyword(model, "callbacks"):
            wanted |= Adapter.of(next(routing.predictors(model))).interrupt_keywords()
        arguments = {str(routing.plain_keyword(model, name)): wanted[name] for name in wanted}
        return {**arguments, **fit_params}, False


def require_faithful(model: Any, copies: Sequence[Any], table: Table) -> None:
    """Raise `PermglError` if the `copies` that cross-validation fitted are evidently another kind
    of model than the user's `model`.

    That is so if their task, objective or categorical columns differ from its own, or if each of
    them predicts a constant for the rows of `table` and the model itself does not.
    """
    original = Adapter.of(model)
    traits = {}
    # Any other class counts as fitted whether or not it is, so it has to show that it can predict.
    if original.is_library_code or _is_constant(original, table) is not None:
        for part in _fitted_parts(model):
            if not part.searched:
                traits[part.path] = part.adapter.traits()
    for part in _fitted_parts(copies[0]):
        for subject, found in part.adapter.traits().items():
            expected = traits.get(part.path, {}).get(subject, found)
            if found != expected:
                raise PermglError(
                    f"cv refits the model, but a copy comes out different. {subject} is "
                    f"{printable(expected)} in the fitted {part.adapter.name}, and "
                    f"{printable(found)} in the copy. {_GIVE_FIT_PARAMS}"
                )
    if not all(_is_constant(Adapter.of(copy), table) for copy in copies):
        return
    constant = _is_constant(original, table) if original.is_fitted else None
    # A supported library's settings are known to survive copying, so a constant is its true fit.
    if constant or (constant is None and original.is_library_code):
        return
    raise PermglError(
        f"cv refits the model, but each copy of {original.name} predicts a constant. Either the "
        "folds have too few rows, or scikit-learn's clone loses some of its settings. "
        f"{_GIVE_FIT_PARAMS}"
    )


def why_not_refittable(model: Any) -> str:
    """Return the reason why no copy of a model can be fitted, or "" if one can."""
    try:
        Refit(model, 0)
    except PermglError as error:
        return str(error)
    return ""


def refit_schema(model: Any, typed: bool) -> Schema:
    """Return the description of the columns that a table must have for `model` to be fitted again
    on it, as with `cv`.

    It names the model's columns if the model was fitted before. `typed` says that the table is in
    memory with its own column types. Otherwise it is a file, and the fitted model's category levels
    are kept to help with reading it.
    """
    adapter = Adapter.of(model)
    fresh = Adapter.of(_unfitted(model))
    if fresh.takes_texts:
        return Schema(None, 1, texts={0: ""}, task=fresh.task)
    if not (adapter.is_fitted and adapter.columns()[1]):
        return Schema(task=fresh.task)
    schema = adapter.schema()
    if typed:
        return replace(schema, levels={}, unplaced=[], classes=None)
    # The fitted model takes these as plain values, but a new fit would overlook them.
    for j in schema.by_type & schema.levels.keys():
        schema.levels[j] = replace(schema.levels[j], categorical=True)
    return schema


def _unfitted(model: Any) -> Any:
    """Return an unfitted copy of a model, or raise `PermglError` if it cannot be fitted anew."""
    adapter = Adapter.of(model)
    adapter.require_model()
    if not (hasattr(model, "fit") and hasattr(model, "get_params")):
        raise PermglError(f"cv refits the model, and {adapter.name} cannot be. {_NO_CV}")
    try:
        copy = adapter.unfitted()
        parts = routing.all_parts(copy)
    except PermglError:
        raise
    except Exception as error:
        raise ModelError("Copying the model", error, _NO_CV) from error
    originals = {id(part) for part in routing.all_parts(model)}
    for part in parts:
        if _is_frozen(part, shared=id(part) in originals):
            name = type(getattr(part, "estimator", part)).__name__
            raise PermglError(
                f"cv refits the model, but its {name} is frozen, and may have seen the rows that "
                "it would be judged on. Give the model without freezing that part, or leave cv "
                "out and give rows that it has not seen."
            )
    return copy


def _is_frozen(part: Any, shared: bool) -> bool:
    """Tell whether `part`, an estimator nested in a cloned model, would keep its earlier training
    on a target when the clone is fitted, as a `FrozenEstimator` does. Test rows could then leak
    into cross-validation.

    `shared` says that the clone holds the very same object as the original model does.
    """
    if isinstance(part, type) or not (hasattr(part, "fit") or hasattr(part, PREDICT)):
        return False
    if not hasattr(part, "fit") or str(getattr(part, "cv", "")) == "prefit":
        return True
    if not shared:
        return False
    # A frozen step that never saw a target, such as a pretrained encoder, leaks nothing.
    tags = Adapter.of(part).final.tags
    return tags is None or tags.target_tags.required or Adapter.of(part).final.task is not None


def _fitted_parts(
    model: Any, path: tuple[str, ...] = (), searched: bool = False
) -> Iterator[_FittedPart]:
    """Yield a fitted model, and the fitted estimators that predict for it at any depth.

    Each comes with its `path`, the parameter names that lead to it, and `searched`, whether it lies
    inside a hyperparameter search.
    """
    adapter = Adapter.of(model)
    if not (adapter.is_fitted and hasattr(model, "get_params")):
        return
    yield _FittedPart(path, adapter, searched)
    searched = searched or type(model).__name__ in SEARCHES
    for name, setting in routing.inner_models(model).items():
        if adapter.steps:
            fitted = [setting]
        elif hasattr(model, "named_estimators_"):
            fitted = [model.named_estimators_[name]]
        elif hasattr(model, f"{name}_"):
            fitted = [getattr(model, f"{name}_")]
        else:
            fitted = members(model)[:1]
        for each in fitted:
            yield from _fitted_parts(each, (*path, name), searched)


def _is_constant(model: Adapter, table: Table) -> bool | None:
    """Tell whether `model` gives the same output for all of a sample of `table`'s rows. None means
    that it fails to predict them.
    """
    for method in filter(model.has, (PROBA, DECISION, PREDICT)):
        try:
            output = probe(model, table, method)
        except PermglError:
            continue  # a class that serves both tasks has methods that its regressors refuse
        return bool((output == output[0]).all())
    return None


def _seed(model: Any, seed: int) -> None:
    """Set every `random_state` in the estimator `model` that is None to `seed`, in place and at any
    depth, so that its fits can be repeated.
    """
    from sklearn.base import is_classifier
    from sklearn.model_selection import KFold, StratifiedKFold
    from sklearn.preprocessing import TargetEncoder

    settings = model.get_params()
    unseeded = [
        name for name in settings if name.endswith("random_state") and settings[name] is None
    ]
    if unseeded:
        model.set_params(**dict.fromkeys(unseeded, seed))
    for part in settings.values():
        if hasattr(part, "get_n_splits") and getattr(part, "random_state", seed) is None:
            part.random_state = seed  # a splitter has no `set_params`
        # From scikit-learn 1.9, this encoder takes a seed only through a splitter.
        elif type(part) is TargetEncoder and isinstance(part.cv, int):
            old_settings = (
                getattr(part, name, "deprecated") for name in ("shuffle", "random_state")
            )
            if all(value == "deprecated" for value in old_settings):
                stratified = is_classifier(model) and part.target_type != "continuous"
                splitter = StratifiedKFold if stratified else KFold
                part.cv = splitter(part.cv, shuffle=True, random_state=seed)


def _may_refer_to_columns(name: str, value: Any) -> bool:
    """Decide whether an estimator's parameter, with this `name` and `value`, may name, list or
    count the table's columns, as `categorical_features=[2]` or `n_components=5` do.
    """
    if value is None or name in _NEVER_ABOUT_COLUMNS or hasattr(value, "get_params"):
        return False  # an inner estimator's settings are listed by themselves
    if isinstance(value, bool | float):
        return False
    if isinstance(value, Integral):
        return name in _COUNTS_OF_COLUMNS or any(word in name for word in _WORDS_FOR_COLUMNS)
    if isinstance(value, str):
        is_a_choice = value in ("auto", "from_dtype", "sqrt", "log2")
        return not is_a_choice and any(word in name for word in _WORDS_FOR_COLUMNS)
    return True


def _routing_is_on() -> bool:
    """Tell whether the user has enabled scikit-learn's metadata routing."""
    from sklearn import get_config

    return bool(get_config()["enable_metadata_routing"])


def _shares_a_generator(part: Any) -> bool:
    """Tell whether `part`, an estimator or a parameter's value, is from `sklearn.svm` or is
    "liblinear". Such fits all draw from one random generator for the whole process.
    """
    if isinstance(part, str):
        return part == "liblinear"
    return type(part).__module__.startswith("sklearn.svm")
