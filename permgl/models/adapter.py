"""The one face of every model, and the one place where a user's model is called."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from permgl.models.bundles import predicts, way_out
from permgl.models.responses import DECISION, METHODS, PREDICT, PROBA, Responses
from permgl.models.schema import Origins, Purpose, Schema, Task
from permgl.models.structures import Structure, Unsupported
from permgl.support.errors import ModelError, PermglError, printable
from permgl.tables import Table

# By the type that scikit-learn's tags give.
_TASKS: dict[str | None, Task] = {"classifier": "classification", "regressor": "regression"}
_PURPOSES: dict[str | None, Purpose] = {
    "clusterer": "clustering model",
    "density_estimator": "clustering model",
    "outlier_detector": "outlier detector",
}


class NotFinite(PermglError):
    """The model answered with NaN or infinity."""


class Adapter:
    """Answers every question about one fitted model, or about one step of a pipeline.

    This class serves plain functions, and any object that follows scikit-learn's conventions. A
    library's subclass names its `libraries` and overrides what it knows better.
    """

    libraries: ClassVar[tuple[str, ...]] = ()  # the top-level packages whose classes it adapts
    suffixes: ClassVar[tuple[str, ...]] = ()  # of the library's own model files
    file_format: ClassVar[str] = ""  # the same in words, such as "LightGBM text"
    gives_logits: ClassVar[bool] = False  # whether scores that are no probabilities are log odds
    travels: ClassVar[bool] = True  # whether copies of it may be run in other processes unasked

    def __init__(self, model: Any) -> None:
        self.model = model

    @staticmethod
    def of(model: Any) -> "Adapter":
        """The adapter of a model's library. A user's subclass may do anything, and so has none."""
        return next((kind for kind in Adapter.kinds() if kind.supports(model)), Adapter)(model)

    @classmethod
    def kinds(cls) -> list[type["Adapter"]]:
        """Every library's adapter class, the more specific ones first."""
        return [each for kind in cls.__subclasses__() for each in (*kind.kinds(), kind)]

    @classmethod
    def supports(cls, model: Any) -> bool:
        patched = not {*METHODS, "transform", "score"}.isdisjoint(getattr(model, "__dict__", ()))
        return library_of(model) in cls.libraries and not patched

    # What the model is

    @property
    def name(self) -> str:
        """The name of a function, of a model's class, or of a pipeline's last step."""
        if self.steps:
            return self.steps[-1].name
        name = getattr(self.model, "__name__", type(self.model).__name__)
        if self._owner:
            return f"{self._owner.name}.{name}"
        return "Function" if name == "<lambda>" else name

    @cached_property
    def steps(self) -> list["Adapter"]:
        """The steps of a pipeline that act when it predicts, the model last; else empty."""
        named = getattr(self.model, "steps", None) if hasattr(self.model, "named_steps") else None
        steps = [step for _, step in named or () if not (step is None or isinstance(step, str))]
        # Samplers act only while a pipeline is fitted.
        return [Adapter.of(step) for step in steps if not hasattr(step, "fit_resample")]

    @cached_property
    def _owner(self) -> "Adapter | None":
        """The model that this function is a method of, as with `model.predict`."""
        bound = inspect.ismethod(self.model) and hasattr(self.model.__self__, PREDICT)
        return Adapter.of(self.model.__self__) if bound else None

    @property
    def _predict_of(self) -> "Adapter | None":
        """The owner, if this is its `predict`."""
        return self._owner if self._owner and self.model == self._owner.model.predict else None

    @property
    def final(self) -> "Adapter":
        """The model that has the last word: this one, or the one that ends a pipeline."""
        return self.steps[-1].final if self.steps else self

    @property
    def is_bare(self) -> bool:
        """Whether the model only predicts, and does not say if that gives labels or amounts."""
        signs = "fit", "classes_", "predict_proba", "decision_function", "score"
        return not any(hasattr(self.model, name) for name in signs)

    @property
    def task(self) -> Task | None:
        """None where the model does not say."""
        if len(getattr(self.model, "classes_", ())) or self.classes is not None:
            return "classification"
        # A classifier's labels may look like amounts. A regressor's amounts may serve as scores.
        if (owner := self._predict_of) and not owner.is_bare and owner.classes is not None:
            return "classification"
        return _TASKS.get(self._estimator_type)

    @property
    def purpose(self) -> Purpose | None:
        """None for a classifier, a regressor, and a model that does not say."""
        if self._owner and self.model.__name__ in (PREDICT, DECISION):
            return self._owner.purpose
        return _PURPOSES.get(self._estimator_type) if self.final is self else self.final.purpose

    @property
    def takes_one_label(self) -> bool:
        """Whether it is a classifier that is known to be fitted on just one column of labels."""
        if self._estimator_type != "classifier":
            return False
        return not (self._tags.target_tags.multi_output or self._tags.classifier_tags.multi_label)

    @property
    def _estimator_type(self) -> str | None:
        return getattr(self._tags, "estimator_type", None)

    @property
    def _tags(self) -> Any:
        if not (hasattr(self.model, "__sklearn_tags__") and hasattr(self.model, "get_params")):
            return None
        from sklearn.utils import get_tags

        try:
            return get_tags(self.model)
        except AttributeError:  # it inherits only part of scikit-learn's tags
            return None

    @property
    def classes(self) -> np.ndarray | None:
        """The labels of a classifier with one output, in the order of its columns of scores."""
        if self.purpose == "outlier detector":
            return np.array([-1, 1])
        classes: Any = getattr(self.model, "classes_", ())
        return np.asarray(classes) if len(classes) and np.ndim(classes[0]) == 0 else None

    @property
    def scoring(self) -> Any:
        """The scorer that the model's `score` is known to equal, or None."""
        from sklearn.base import ClassifierMixin, RegressorMixin

        score = getattr(getattr(self.model, "score", None), "__func__", None)
        return {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}.get(score)

    def scorable(self, y: Any) -> Any:
        """A target that is no plain labels or amounts, in the form that `fit` and `score` take."""
        return y

    def on_own_scale(self, y: Any, table: Table, notes: list[str]) -> Any:
        """A regression's target as the model predicts it, such as its logarithm; often y itself."""
        return self._predict_of.on_own_scale(y, table, notes) if self._predict_of else y

    def as_data(self, values: Any) -> Any:
        """X, y or the weights, as an array if they are in a container of the library's own."""
        return values

    def require_model(self) -> None:
        """Refuse what is no model."""
        model = self.model
        if isinstance(model, type):
            raise PermglError(
                f"The model is the class {model.__name__}. Give a fitted instance of it."
            )
        if not predicts(model):
            raise PermglError(
                f"The model is a {type(model).__name__}, which cannot predict. {way_out(model)}"
            )
        if self.steps and not hasattr(model, PREDICT) and not predicts(self.final.model):
            raise PermglError(
                f"The pipeline ends in {self.name}, which cannot predict. Give one that ends in "
                "its model."
            )

    @property
    def is_fitted(self) -> bool:
        """False only where that is certain: a model may keep its fitted state anywhere."""
        return self.steps[-1].is_fitted if self.steps else True

    def unfitted(self) -> Any:
        """A new estimator with the same settings."""
        from sklearn.base import clone

        return clone(self.model)

    # The table that it takes

    def schema(self) -> Schema:
        """All that the model remembers of its training table."""
        if self._owner:  # a method takes its owner's table, but may answer anything
            return replace(self._owner.schema(), task=None, classes=None, notes=[])
        self.require_model()
        if not self.is_fitted:
            raise PermglError(
                f"This {type(self.model).__name__} is not fitted. Call its fit method first, or "
                "give cv to have it fitted on folds."
            )
        names, count = self.columns()
        schema = Schema(names, count, task=self.task, classes=self.classes)
        if count is not None:
            self.follow(list(range(count)), schema, False)
            schema.numbers -= schema.levels.keys()
        if names is not None and self.steps:
            schema.unused = self.steps[0].unused(names)
            self._guess_behind_custom_steps(names, schema)
        return schema

    def columns(self) -> tuple[tuple[str, ...] | None, int | None]:
        """The names and the number of the model's columns, where it knows them."""
        if self.steps:
            return self.steps[0].columns()
        names = getattr(self.model, "feature_names_in_", None)
        if names is None or not all(isinstance(name, str) for name in names):
            return None, getattr(self.model, "n_features_in_", None)
        return tuple(map(str, names)), len(names)

    def follow(self, origins: Origins, schema: Schema, imputed: bool) -> Origins | None:
        """Note in `schema` what this step expects of the columns that reach it unchanged.

        Returns the origins of its output columns, if any of them are still unchanged. `imputed`
        says that an earlier step may have filled in missing values.
        """
        carried: Origins | None = origins if self.steps else None
        for index, step in enumerate(self.steps):
            if carried is not None:
                carried = step.follow(carried, schema, imputed or index > 0)
        return carried

    def unused(self, names: tuple[str, ...]) -> set[int]:
        """The columns that this first step can do without."""
        return set()

    def _guess_behind_custom_steps(self, names: tuple[str, ...], schema: Schema) -> None:
        """A later step's column probably holds the input column of the same name."""
        positions = {name: j for j, name in enumerate(names)}
        for step in self.steps[1:]:
            if seen := [positions.get(name) for name in step.columns()[0] or ()]:
                later = Schema()
                step.follow(seen, later, True)
                for j, levels in later.levels.items():
                    schema.levels.setdefault(j, replace(levels, certain=False))

    # Calling it

    def has(self, method: str) -> bool:
        """Whether the model answers "predict", "predict_proba" or "decision_function"."""
        return method == PREDICT if self.is_bare else hasattr(self.model, method)

    def call(self, method: str, X: Any) -> np.ndarray:
        """(rows, ...): one response for each row of X, which the model is free to alter."""
        rows = X.shape[0]
        try:
            response = self.respond(method, X)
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
        if method == PREDICT and response.shape[1:] == (1,) and self.classes is not None:
            response = response[:, 0]  # CatBoost gives labels as a column, also in a pipeline
        if response.dtype.kind == "f" and not np.isfinite(response).all():
            raise NotFinite(
                f"The model's {method} returned NaN or infinity, which no metric can score. Fill "
                "in missing values, and check that the model copes with any mix of the columns' "
                "values."
            )
        return response

    def answers(self, methods: Sequence[str], make_X: Callable[[], Any]) -> Responses:
        """`call` for several methods, each on a fresh X. Labels are read off scores if possible."""
        answers: Responses = {}
        for method in sorted(methods, key=lambda method: method == PREDICT):
            scores = answers.get(PROBA, answers.get(DECISION))
            derivable = method == PREDICT and scores is not None and self.labels_follow_scores
            # Models differ on which class a margin of exactly 0 goes to.
            if scores is None or not derivable or (PROBA not in answers and not scores.all()):
                answers[method] = self.call(method, make_X())
            else:
                answers[method] = np.asarray(self.classes).take(_highest(scores))
        return answers

    def respond(self, method: str, X: Any) -> Any:
        """The library's own call behind `call`."""
        if self._predict_of and method == PREDICT:
            return self._predict_of.respond(method, X)
        if method == PREDICT and not hasattr(self.model, PREDICT):
            return self.model(X)
        return getattr(self.model, method)(X)

    def transform(self, X: Any) -> Table:
        """The output of a pipeline's step."""
        try:
            return Table.of(self.model.transform(X))
        except Exception as error:
            raise ModelError("The model's preprocessing", error) from error

    @property
    def is_library_code(self) -> bool:
        """Whether predicting runs only the code of libraries that have an adapter."""
        return False

    @property
    def is_trusted(self) -> bool:
        """Whether it is known to treat each row by itself, and to be safe on many threads."""
        return False

    @property
    def has_own_workers(self) -> bool:
        """Whether one prediction is spread over the cores."""
        return False

    @property
    def labels_follow_scores(self) -> bool:
        """Whether `predict` is known to pick the class with the highest score."""
        return False

    # Its structure, for a shortcut

    def structure(self, table: Table) -> Structure:
        """The model in a library-neutral form. Raises `Unsupported`, with the reason."""
        own = "a function" if inspect.isroutine(self.model) else type(self.model).__name__
        raise Unsupported(f"permgl cannot see inside {own}")

    @property
    def tree_count(self) -> int:
        """About how many trees `structure` would read, found without reading them; else 0."""
        return 0

    def lineage(self, table: Table) -> np.ndarray | None:
        """For each output of a step, the one column of `table` that it depends on, if known."""
        return None

    # Its files

    @classmethod
    def reads(cls, path: Path, start: bytes) -> bool:
        """Whether a file, whose first bytes are `start`, is in the library's own format."""
        return False

    @classmethod
    def read(cls, path: Path) -> Any:
        """The model in such a file. It runs no code from it, unless `reads` goes by its name."""
        raise NotImplementedError


def _as_array(response: Any) -> np.ndarray:
    """A copy, as the response may be a view of X or a buffer that the model fills again."""
    array = np.array(response.toarray() if hasattr(response, "toarray") else response)
    # Arithmetic on a frame of mixed types gives its numbers as objects.
    if array.dtype == object and array.size and isinstance(array.flat[0], float | np.floating):
        return array.astype(float)
    return array


def _highest(scores: np.ndarray) -> np.ndarray:
    if scores.ndim == 1:
        return scores > 0
    return scores[:, 1] > scores[:, 0] if scores.shape[1] == 2 else scores.argmax(axis=1)


def library_of(model: Any) -> str:
    """The package that defines a model's class, such as "sklearn"."""
    return type(model).__module__.partition(".")[0]
