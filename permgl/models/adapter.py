"""Defines `Adapter`, the one interface through which permgl inspects and calls a fitted model of
any library.
"""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from permgl.models.links import LinkName, both_classes, link_name
from permgl.models.responses import DECISION, METHODS, PREDICT, PROBA, Responses
from permgl.models.schema import Origins, Purpose, Schema, Task
from permgl.models.structures import Structure, Unsupported
from permgl.support.errors import ModelError, PermglError, printable
from permgl.support.text.phrases import listing
from permgl.tables import Table

# Both are keyed by the estimator type in scikit-learn's tags.
_TASKS: dict[str | None, Task] = {"classifier": "classification", "regressor": "regression"}
_PURPOSES: dict[str | None, Purpose] = {
    "clusterer": "clustering model",
    "density_estimator": "clustering model",
    "outlier_detector": "outlier detector",
}
# Where libraries keep their columns' names if they have no `feature_names_in_`.
_OTHER_NAME_ATTRIBUTES = ("term_names_", "feature_names_")
_PLACEHOLDER_NAME = re.compile(r"(_col_|feature_|Column_)?\d+")
_FORMULA_TERM = re.compile(r"\w\(.*\)|\w\[.*\]|\w:\w")


class NotFinite(PermglError):
    """The error for a model that predicted NaN or infinity."""


class Adapter:
    """Wraps one fitted model, or one step of a pipeline, so that permgl can inspect and call it in
    the same way whatever its library.

    This class serves plain functions and any object that follows scikit-learn's conventions. To
    support a library with other conventions, define a subclass that names the library's package in
    `libraries`, and override what differs. Defining the subclass registers it.

    Parameters
    ----------
    model : object
        The model. It is kept as `self.model`, and is never changed.

    Attributes
    ----------
    libraries : tuple of str
        The top-level packages whose classes this adapter serves.
    suffixes : tuple of str
        The suffixes of the library's own model files.
    file_format : str
        The name of that format in messages, such as "LightGBM text".
    gives_logits : bool
        Whether scores that are not probabilities are log odds.
    travels : bool
        Whether permgl may choose to run copies of the model in other processes.

    Examples
    --------
    >>> import numpy as np
    >>> from permgl.models import Adapter
    >>> class Doubler:
    ...     __module__ = "doubling"
    ...
    ...     def predict(self, X):
    ...         return 2 * X[:, 0]
    >>> class DoublerAdapter(Adapter):
    ...     libraries = ("doubling",)
    ...     task = "regression"
    ...
    ...     def columns(self):
    ...         return None, 1
    >>> adapter = Adapter.of(Doubler())
    >>> adapter.schema().count
    1
    >>> adapter.call("predict", np.array([[1.0], [2.0]]))
    array([2., 4.])
    """

    libraries: ClassVar[tuple[str, ...]] = ()
    suffixes: ClassVar[tuple[str, ...]] = ()
    file_format: ClassVar[str] = ""
    gives_logits: ClassVar[bool] = False
    travels: ClassVar[bool] = True

    def __init__(self, model: Any) -> None:
        self.model = model

    @staticmethod
    def of(model: Any) -> "Adapter":
        """Return the model wrapped in its library's adapter, or else in a plain `Adapter`.

        A user's subclass of a library's model gets the plain one, since it may do anything.
        """
        for kind in Adapter.kinds():
            if kind.supports(model):
                return kind(model)
        return Adapter(model)

    @classmethod
    def kinds(cls) -> list[type["Adapter"]]:
        """Return all subclasses of this adapter, each before the class that it inherits from."""
        kinds = []
        for kind in cls.__subclasses__():
            kinds += kind.kinds()
            kinds.append(kind)
        return kinds

    @classmethod
    def supports(cls, model: Any) -> bool:
        """Decide whether this adapter class serves `model`: its class is from a package named in
        `libraries`, and none of its prediction, `transform` or `score` methods was replaced on the
        instance.
        """
        own_attributes = getattr(model, "__dict__", ())
        patched = any(name in own_attributes for name in (*METHODS, "transform", "score"))
        return library_of(model) in cls.libraries and not patched

    # What the model is

    @property
    def name(self) -> str:
        """Return the model's name for messages: that of the function, of the model's class, or of a
        pipeline's last step.
        """
        if self.steps:
            return self.steps[-1].name
        name = getattr(self.model, "__name__", type(self.model).__name__)
        if self._owner:
            return f"{self._owner.name}.{name}"
        return "Function" if name == "<lambda>" else name

    @cached_property
    def steps(self) -> list["Adapter"]:
        """Return the adapters of the steps that a pipeline runs when it predicts, or [] if the
        model is no pipeline.
        """
        if not hasattr(self.model, "named_steps"):
            return []
        steps = []
        for _, step in getattr(self.model, "steps", None) or ():
            skipped = step is None or isinstance(step, str)
            # Samplers run only while a pipeline is fitted.
            if not skipped and not hasattr(step, "fit_resample"):
                steps.append(Adapter.of(step))
        return steps

    @cached_property
    def _owner(self) -> "Adapter | None":
        """Return the adapter of `estimator` if the user gave one of its bound methods, such as
        `estimator.predict_proba`, as the model. Otherwise return None.
        """
        if inspect.ismethod(self.model) and hasattr(self.model.__self__, PREDICT):
            return Adapter.of(self.model.__self__)
        return None

    @property
    def _predict_of(self) -> "Adapter | None":
        """Return the adapter of `estimator` if the user gave the bound method `estimator.predict`
        as the model. Otherwise return None.
        """
        if self._owner and self.model == self._owner.model.predict:
            return self._owner
        return None

    @property
    def final(self) -> "Adapter":
        """Return the adapter of the estimator that makes the prediction: a pipeline's last step, a
        search's best estimator, or else `self`.
        """
        return self.steps[-1].final if self.steps else self

    @property
    def _source(self) -> "Adapter | None":
        """Return the adapter of the estimator whose predictions the model merely passes on, such as
        a pipeline's last step or the owner of a bound `predict`. None means that the model makes
        its own.
        """
        if self.final is not self:
            return self.final
        return self._predict_of

    @property
    def is_bare(self) -> bool:
        """Tell whether the model is no scikit-learn-style estimator but only maps a table to
        outputs, as a plain function or a native booster does. It then has no `fit`, `score`,
        `classes_`, `predict_proba` or `decision_function`.
        """
        signs = "fit", "classes_", "predict_proba", "decision_function", "score"
        return not any(hasattr(self.model, name) for name in signs)

    @property
    def task(self) -> Task | None:
        """Return "classification" or "regression", or None if the model does not say which."""
        if len(self._listed_classes) or self.classes is not None:
            return "classification"
        # A classifier's labels may look like amounts, so its `predict` keeps its task. A
        # regressor's does not, because its amounts may serve as scores.
        owner = self._predict_of
        if owner and not owner.is_bare and owner.classes is not None:
            return "classification"
        return _TASKS.get(self._estimator_type)

    @property
    def purpose(self) -> Purpose | None:
        """Return "ranker", "survival model", "clustering model" or "outlier detector" if the model
        is one, and None for an ordinary classifier or regressor.
        """
        if self._owner and self.model.__name__ in (PREDICT, DECISION):
            return self._owner.purpose
        if self.final is not self:
            return self.final.purpose
        return _PURPOSES.get(self._estimator_type)

    @property
    def takes_one_label(self) -> bool:
        """Tell whether the model is a classifier whose target must be a single column, by its
        scikit-learn tags: it is neither multi-output nor multi-label.
        """
        if self._estimator_type != "classifier":
            return False
        return not (self.tags.target_tags.multi_output or self.tags.classifier_tags.multi_label)

    @property
    def _estimator_type(self) -> str | None:
        return getattr(self.tags, "estimator_type", None)

    @property
    def tags(self) -> Any:
        """Return scikit-learn's tags for the model, or None if it has none."""
        if not (hasattr(self.model, "__sklearn_tags__") and hasattr(self.model, "get_params")):
            return None
        from sklearn.utils import get_tags

        try:
            return get_tags(self.model)
        except AttributeError:  # the model inherits only part of the tags
            return None

    @property
    def classes(self) -> np.ndarray | None:
        """Return the class labels of a single-output classifier, in the order of the columns of its
        `predict_proba`, or None for any other model. An outlier detector has [-1, 1].
        """
        if self.purpose == "outlier detector":
            return np.array([-1, 1])
        classes = self._listed_classes
        if len(classes) and np.ndim(classes[0]) == 0:
            return np.asarray(classes)
        return None

    @property
    def _listed_classes(self) -> Any:
        """Return the model's `classes_`, or () if it has none."""
        classes = getattr(self.model, "classes_", None)
        return () if classes is None else classes

    @property
    def scoring(self) -> Any:
        """Return the scikit-learn scorer, or its name such as "r2", that computes the same as the
        model's own `score` method. None means that it is not known.
        """
        from sklearn.base import ClassifierMixin, RegressorMixin

        score = getattr(getattr(self.model, "score", None), "__func__", None)
        return {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}.get(score)

    def scorable(self, y: Any) -> Any:
        """Return the target `y` in the form that the model's `fit` and `score` take. Most take it
        as it is, but scikit-survival needs records of (event, time).
        """
        return y

    def on_own_scale(self, y: Any, table: Table, notes: list[str]) -> Any:
        """Return the regression target `y` on the scale that the model predicts. That is usually y
        itself, but is its logarithm for a formula such as `np.log(price) ~ area`.

        The model may be called on rows of `table` to find out. A sentence about any change is
        appended to `notes`.
        """
        if self._predict_of:
            return self._predict_of.on_own_scale(y, table, notes)
        return y

    def as_data(self, values: Any) -> Any:
        """Return `values` (the user's X, y or weights) as a numpy array if they are in the model
        library's own container, such as a PyTorch tensor, and else unchanged.
        """
        return values

    def require_model(self) -> None:
        """Raise `PermglError` unless the object is a model that can predict."""
        model = self.model
        if isinstance(model, type):
            raise PermglError(
                f"The model is the class {model.__name__}. Give a fitted instance of it."
            )
        if not _predicts(model):
            raise PermglError(
                f"The model is a {type(model).__name__}, which cannot predict. "
                f"{_what_to_give_instead(model)}"
            )
        if self.steps and not hasattr(model, PREDICT) and not _predicts(self.final.model):
            raise PermglError(
                f"The pipeline ends in {self.name}, which cannot predict. Give one that ends in "
                "its model."
            )

    @property
    def is_fitted(self) -> bool:
        """Tell whether the model is fitted. Where that cannot be told, as for a function, the
        answer is True.
        """
        return self.steps[-1].is_fitted if self.steps else True

    # How it was trained

    @property
    def quantiles(self) -> tuple[float, ...]:
        """Return the quantile that each output of a quantile regressor predicts, such as (0.9,), or
        () for any other model.
        """
        return self._source.quantiles if self._source else ()

    @property
    def link(self) -> LinkName | None:
        """Return the name of the model's link function, the scale on which it adds up its terms:
        "identity", "log" or "logit". None means another link, or an unknown one.
        """
        if self._source:
            return self._source.link
        return link_name(getattr(self.model, "link_instance", getattr(self.model, "link", None)))

    @property
    def uses_softmax(self) -> bool:
        """Tell whether the model is a multi-class one whose probabilities are known to be the
        softmax of one additive raw score per class.
        """
        return self._source.uses_softmax if self._source else False

    @property
    def default_offset(self) -> float:
        """Return the constant that the model adds to each raw score when no per-row offset, such as
        log exposure, is given.
        """
        return self._source.default_offset if self._source else 0.0

    @property
    def had_offset(self) -> bool:
        """Tell whether the model was fitted with a per-row term added to its score, such as log
        exposure, that it does not store.
        """
        return self._source.had_offset if self._source else False

    def own_offset(self, table: Table) -> np.ndarray | None:
        """Return the offset, such as log exposure, that the model itself reads from a column of
        `table` and adds to each row's raw score, (rows,). None means that it reads none; only
        statsmodels' models do.
        """
        return self._predict_of.own_offset(table) if self._predict_of else None

    def require_no_offset(self) -> None:
        """Raise `PermglError` if the model is known to need a per-row offset, such as log exposure,
        to predict correctly.
        """
        if self._predict_of:
            self._predict_of.require_no_offset()

    # Fitting it again

    offset_keyword: ClassVar[str] = "offset"  # under which its `fit` takes an offset

    def unfitted(self) -> Any:
        """Return a new, unfitted estimator with the model's settings."""
        from sklearn.base import clone

        if not (self.steps and self.libraries):
            return clone(self.model)
        # Each step is copied by its own adapter, since `clone` fails on some libraries' models.
        pipeline = copy(self.model)
        pipeline.steps = []
        for name, step in self.model.steps:
            if hasattr(step, "get_params"):
                step = Adapter.of(step).unfitted()
            pipeline.steps.append((name, step))
        return pipeline

    @property
    def rounds_used(self) -> int | None:
        """Return the number of boosting rounds that a fitted booster predicts with, if early
        stopping or continued training made it differ from its `n_estimators`. Otherwise, and for
        other models, return None.
        """
        return None

    def fix_rounds(self, estimator: Any) -> None:
        """Change the settings of `estimator`, an unfitted copy of this booster, so that it trains
        for as many boosting rounds as the fitted one predicts with, and does not stop early.
        """
        raise NotImplementedError

    def fit_keywords(self) -> dict[str, Any]:
        """Return the keyword arguments that the model's `fit` was called with, as far as the fitted
        model reveals them, such as LightGBM's `categorical_feature`. A refit passes them again.
        """
        return {}

    def interrupt_keywords(self) -> dict[str, Any]:
        """Return extra keyword arguments for `fit`, {"callbacks": [...]}, that let a long fit in
        compiled code be cancelled, or {} if the library needs none.
        """
        return {}

    def traits(self) -> dict[str, str]:
        """Return facts about the fitted model, such as its objective, that a refitted copy must
        match.

        They are phrased for messages, such as {"The objective": "poisson"}.
        """
        return {"The task": "classification" if len(self._listed_classes) else "regression"}

    # The table that it takes

    def schema(self) -> Schema:
        """Return what the fitted model reveals of its training table, such as column names, each
        categorical column's levels, and the classes. Raise `PermglError` if it is unfitted or
        cannot predict.
        """
        if self._owner:  # a method takes its owner's table, but may return anything
            return replace(self._owner.schema(), task=None, classes=None, notes=[])
        self.require_model()
        if not self.is_fitted:
            raise PermglError(
                f"This {type(self.model).__name__} is not fitted. Call its fit method first, or "
                "give cv to have it fitted on folds."
            )
        if self.takes_texts:
            return Schema(None, 1, texts={0: ""}, task=self.task, classes=self.classes)
        names, count = self.columns()
        schema = Schema(names, count, task=self.task, classes=self.classes)
        first = self.steps[0] if self.steps else self
        stated = hasattr(first.model, "feature_names_in_")
        schema.names_guessed = type(first) is Adapter and not stated
        if count is not None:
            self.follow(list(range(count)), schema, False)
            schema.numbers -= schema.levels.keys()
        if names is not None and self.steps:
            schema.unused = self.steps[0].unused(names)
            self._guess_levels_behind_custom_steps(names, schema)
        return schema

    def columns(self) -> tuple[tuple[str, ...] | None, int | None]:
        """Return (names, count) of the input columns that the model was fitted on. Either is None
        if the model does not reveal it.
        """
        if self.steps:
            return self.steps[0].columns()
        count = getattr(self.model, "n_features_in_", None)
        names = _as_names(getattr(self.model, "feature_names_in_", None))
        if names is not None:
            # interpret makes up such names for the columns of an array.
            made_up = all(name == f"feature_{j:04}" for j, name in enumerate(names))
            if made_up and not self.libraries:
                return None, len(names)
            return names, len(names)
        for attribute in _OTHER_NAME_ATTRIBUTES:
            names = _as_names(getattr(self.model, attribute, None))
            if not names or all(map(_PLACEHOLDER_NAME.fullmatch, names)):
                continue
            # These lists may describe the design matrix. A category then appears once for each of
            # its levels, and a formula's terms are not columns of the table at all.
            if any(map(_FORMULA_TERM.search, names)):
                return None, None
            names = tuple(dict.fromkeys(names))
            return names, len(names)
        return None, count

    @property
    def takes_texts(self) -> bool:
        """Tell whether the model takes a plain list of texts, as a vectoriser does, not a table."""
        if self._owner:
            return self._owner.takes_texts
        if self.steps:
            return self.steps[0].takes_texts
        tags = getattr(self.tags, "input_tags", None)
        return tags is not None and tags.string and not tags.two_d_array

    def prepared(self, X: Any) -> Any:
        """Return the table X in the form that the model takes: a 1-D array of its only column for a
        model of plain texts, such as a vectoriser, and else X itself.
        """
        if getattr(X, "shape", ())[1:] == (1,) and self.takes_texts:
            return np.asarray(X, object)[:, 0]
        return X

    def follow(self, origins: Origins, schema: Schema, imputed: bool) -> Origins | None:
        """Record in `schema` what this pipeline step or model expects of the columns of the user's
        table, such as numbers or certain category levels.

        `origins[i]` is the position in the user's table of the step's i-th input, or None if an
        earlier step computed that input. The result is the same kind of list for the step's
        outputs, or None if none can be traced. `imputed` says that an earlier step may have filled
        in missing values.
        """
        if not self.steps:
            return None
        for index, step in enumerate(self.steps):
            outputs = step.follow(origins, schema, imputed or index > 0)
            if outputs is None:
                return None
            origins = outputs
        return origins

    def unused(self, names: tuple[str, ...]) -> set[int]:
        """Return the positions, among the input column `names`, of the columns that this first step
        of a pipeline drops and the user's table may therefore lack.
        """
        return set()

    def _guess_levels_behind_custom_steps(self, names: tuple[str, ...], schema: Schema) -> None:
        """Guess a pipeline's category levels where a user's own step hides which column reaches an
        encoder.

        A later step's column is taken to be the pipeline's input of the same name, among `names`.
        Its levels are added to `schema.levels`, marked as uncertain, unless that column has some
        already.
        """
        positions = {name: j for j, name in enumerate(names)}
        for step in self.steps[1:]:
            step_names = step.columns()[0]
            if not step_names:
                continue
            later = Schema()
            step.follow([positions.get(name) for name in step_names], later, True)
            for j, levels in later.levels.items():
                schema.levels.setdefault(j, replace(levels, certain=False))

    # Calling it

    def has(self, method: str) -> bool:
        """Tell whether the model offers `method`, which is "predict", "predict_proba" or
        "decision_function". A plain function offers only "predict".
        """
        if self.is_bare:
            return method == PREDICT
        return hasattr(self.model, method)

    def call(self, method: str, X: Any) -> np.ndarray:
        """Call the model's `method`, such as "predict_proba", on the table X, and return the output
        as an array of shape (rows, ...), checked to be finite and to have one entry per row.

        The model is free to alter X. Any failure is raised as a `PermglError`.
        """
        rows = X.shape[0]
        try:
            response = self.respond(method, self.prepared(X))
        except Exception as error:
            raise ModelError(f"The model's {method}", error) from error
        try:
            response = _as_array(response)
        except (RuntimeError, TypeError, ValueError) as error:
            raise PermglError(
                f"The model's {method} returned a {type(response).__name__} that is no array "
                f"({printable(error)}). It must return one prediction per row."
            ) from error
        if response.shape[:1] != (rows,):
            raise PermglError(
                f"The model's {method} returned shape {response.shape} for {rows:,} rows. "
                "It must return one prediction per row."
            )
        if response.dtype.kind == "f" and not np.isfinite(response).all():
            raise NotFinite(
                f"The model's {method} returned NaN or infinity, which no metric can score. Fill "
                "in missing values, and check that the model copes with any mix of the columns' "
                "values."
            )
        if response.shape[1:] in ((), (1,)):
            return self._from_single_column(method, response)
        return response

    def _from_single_column(self, method: str, response: np.ndarray) -> np.ndarray:
        """Return `response`, the output of the model's `method`, shaped as scikit-learn would:
        binary probabilities as two columns, and a column of labels as a flat array. Anything else
        is unchanged.
        """
        if method == PROBA and (self.classes is None or len(self.classes) == 2):
            return both_classes(response.reshape(-1))
        if method == PREDICT and response.ndim == 2 and self.classes is not None:
            return response[:, 0]  # CatBoost gives labels as a column, also in a pipeline
        return response

    def answers(self, methods: Sequence[str], make_X: Callable[[], Any]) -> Responses:
        """Return {method name: the model's output} for each of `methods`, such as "predict". Each
        call gets a fresh table from `make_X()`, since a model may alter it.

        `predict` is not called where its labels are known to be the highest of scores already
        computed.
        """
        answers: Responses = {}
        for method in methods:
            if method != PREDICT:
                answers[method] = self.call(method, make_X())
        if PREDICT in methods:
            labels = self._labels_from_scores(answers)
            answers[PREDICT] = self.call(PREDICT, make_X()) if labels is None else labels
        return answers

    def _labels_from_scores(self, answers: Responses) -> np.ndarray | None:
        """Return each row's highest-scoring class from `answers`, {method name: output}, or None if
        it holds no scores or the model's `predict` might choose otherwise.
        """
        scores = answers.get(PROBA, answers.get(DECISION))
        if scores is None or not self.labels_follow_scores:
            return None
        # Models differ on which class a margin of exactly 0 goes to.
        if PROBA not in answers and not scores.all():
            return None
        return np.asarray(self.classes).take(_highest(scores))

    def respond(self, method: str, X: Any) -> Any:
        """Call the model's `method`, such as "predict", on the table X in the way that its library
        needs, and return the output unchecked.
        """
        if self._predict_of and method == PREDICT:
            return self._predict_of.respond(method, X)
        if method == PREDICT and not hasattr(self.model, PREDICT):
            return self.model(X)
        return getattr(self.model, method)(X)

    def transform(self, X: Any) -> Table:
        """Call this pipeline step's `transform` on X, and return its output as a `Table`. A failure
        is raised as a `ModelError`.
        """
        try:
            return Table.of(self.model.transform(self.prepared(X)))
        except Exception as error:
            raise ModelError("The model's preprocessing", error) from error

    @property
    def is_library_code(self) -> bool:
        """Tell whether predicting runs only the code of libraries that permgl knows, such as
        scikit-learn, and none of the user's own functions or classes.
        """
        return False

    @property
    def is_trusted(self) -> bool:
        """Tell whether the model is known to be thread-safe, and to give a row the same answer
        whatever other rows come with it.
        """
        return False

    @property
    def has_own_workers(self) -> bool:
        """Tell whether one call of the model already uses several cores, as with `n_jobs=-1`."""
        return False

    @property
    def labels_follow_scores(self) -> bool:
        """Tell whether `predict` is known to pick the class with the highest score."""
        return False

    # Its structure, for a shortcut

    def structure(self, table: Table) -> Structure:
        """Return the model's trees, weights or steps in a library-neutral form, from which shuffled
        rows of `table` can be predicted without calling it. Raise `Unsupported` if there is no such
        form.
        """
        what = "a function" if inspect.isroutine(self.model) else type(self.model).__name__
        raise Unsupported(f"permgl cannot see inside {what}")

    @property
    def tree_count(self) -> int:
        """Return about how many trees the model has, without reading them, or 0 if it has none."""
        return 0

    def lineage(self, table: Table) -> np.ndarray | None:
        """Return, for each output column of this preprocessing step, the position of the one column
        of `table` that it is computed from. None means that an output depends on several columns,
        or that this is not known.
        """
        return None

    # Its files

    @classmethod
    def reads(cls, path: Path, start: bytes) -> bool:
        """Decide whether the file at `path`, whose first bytes are `start`, is a model saved in
        this library's own format.
        """
        return False

    @classmethod
    def read(cls, path: Path) -> Any:
        """Load and return the model in a file of the library's own format.

        This may run code from the file only if `reads` recognises the file by its suffix.
        """
        raise NotImplementedError


def library_of(model: Any) -> str:
    """Return the name of the package that defines a model's class, such as "sklearn"."""
    return type(model).__module__.partition(".")[0]


def _as_names(names: Any) -> tuple[str, ...] | None:
    """Return a sequence of strings as a tuple, and None for anything else."""
    if np.ndim(names) != 1 or not all(isinstance(name, str) for name in names):
        return None
    return tuple(map(str, names))


def _as_array(response: Any) -> np.ndarray:
    """Copy a model's output into an array, since it may be a view of X or a reused buffer."""
    if hasattr(response, "toarray"):
        response = response.toarray()
    array = np.array(response)
    # Arithmetic on a frame of mixed types gives its numbers as objects.
    if array.dtype == object and array.size and isinstance(array.flat[0], float | np.floating):
        return array.astype(float)
    return array


def _highest(scores: np.ndarray) -> np.ndarray:
    """Return the position of each row's highest-scoring class, (rows,). `scores` is (rows,
    classes), or (rows,) for a binary margin. For two classes the result is boolean.
    """
    if scores.ndim == 1:
        return scores > 0
    if scores.shape[1] == 2:
        return scores[:, 1] > scores[:, 0]
    return scores.argmax(axis=1)


def _predicts(model: Any) -> bool:
    """Tell whether an object has a `predict` method or can be called."""
    return hasattr(model, PREDICT) or hasattr(type(model), PREDICT) or callable(model)


def _what_to_give_instead(bundle: Any) -> str:
    """Return the sentence of an error message that tells the user what to pass in place of
    `bundle`, an object that cannot predict, such as a dict holding a model and a scaler.

    permgl does not take the model out by itself. That would skip whatever else the object holds,
    such as a scaler, and score the model on raw columns.
    """
    items: Mapping[Any, Any] = {}
    if isinstance(bundle, list | tuple):
        items = dict(enumerate(bundle))
    elif isinstance(bundle, Mapping):
        items = bundle
    models = [key for key, item in items.items() if _predicts(item)]
    if not models:
        if items and all(hasattr(item, "shape") for item in items.values()):
            return "It holds only weights. Load them into their model, and give or save that."
        return "Give a fitted estimator or a predict function."

    def spelled(key: Any) -> str:
        return f"saved[{printable(repr(key))}]"

    steps = [key for key, item in items.items() if hasattr(item, "transform") and key not in models]
    advice = spelled(models[0])
    if steps:
        arguments = ", ".join(map(spelled, [*steps, models[0]]))
        advice += f" or, if the table must be prepared first, make_pipeline({arguments})"
    return (
        f"It holds a model under {listing(models)}. Give {advice}; for the command, save that by "
        "itself with joblib.dump."
    )
