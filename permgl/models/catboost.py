"""Lets permgl call, refit, load and read the trees of CatBoost's classifiers, regressors and
rankers, and of what `catboost.train` returns.
"""

import importlib
import re
import threading
from pathlib import Path
from typing import Any

import numpy as np

from permgl.models import links
from permgl.models.catboost_categories import Categories, read_categories
from permgl.models.catboost_file import SavedModel
from permgl.models.library import LibraryAdapter, booster_traits
from permgl.models.links import LinkName
from permgl.models.responses import PREDICT, PROBA
from permgl.models.schema import Origins, Purpose, Schema, Task
from permgl.models.structures import Head, Link, SymmetricTrees, Unsupported
from permgl.support.parallel.fits import stop_signal
from permgl.tables import Table

_LINKS: dict[str, Link] = {"RawFormulaVal": links.identity, "Exponent": links.exponential}
_DOUBT = 1e-12  # of a raw score, within which the model itself is asked for the label
_BYTES_PER_CELL = 1000  # of a model's file, which take as long to read as one cell's shuffles
# The settings that decide how many trees are kept, and the learning rate, under all their names.
_ROUND_SETTINGS = (
    "iterations",
    "n_estimators",
    "num_boost_round",
    "num_trees",
    "early_stopping_rounds",
    "od_type",
    "od_wait",
    "od_pval",
    "use_best_model",
    "best_model_min_trees",
    "eval_fraction",
    "eta",
)


class CatBoostAdapter(LibraryAdapter):
    """Wraps a CatBoost model in the interface through which permgl calls it, asks about its task
    and columns, refits it and reads its trees.
    """

    libraries = ("catboost",)
    suffixes = (".cbm", ".json")
    file_format = "CatBoost binary or JSON"
    gives_logits = True
    offset_keyword = "baseline"

    @property
    def _loss(self) -> str:
        """Return the name of the loss function, or "" if it is unknown, as for a sum of models."""
        return str(self.model._object._get_loss_function_name()) if self.is_fitted else ""

    @property
    def is_bare(self) -> bool:
        # The plain `CatBoost` class has no `score`, and predicts raw scores whatever its loss.
        return not hasattr(self.model, "score")

    @property
    def is_fitted(self) -> bool:
        return bool(self.model.is_fitted())

    @property
    def task(self) -> Task | None:
        labels = len(self.model.classes_) if self.is_fitted else self.has(PROBA)
        return "classification" if labels else "regression"

    @property
    def purpose(self) -> Purpose | None:
        if self._loss in ("Cox", "SurvivalAft"):
            return "survival model"
        ranks = self._loss and self.model._is_ranking_objective(self._loss)
        return "ranker" if ranks or self.name == "CatBoostRanker" else None

    @property
    def classes(self) -> np.ndarray | None:
        several = self._loss in ("MultiLogloss", "MultiCrossEntropy")
        return None if several or not self.is_fitted else super().classes

    @property
    def scoring(self) -> Any:
        if self.is_bare or self.name == "CatBoostRanker":
            return None
        if self.classes is not None:
            return "accuracy"
        # CatBoost's R² pools several outputs, where scikit-learn's averages them.
        several_outputs = np.ndim(self.model.get_scale_and_bias()[1]) > 0
        return None if several_outputs else "r2"

    # How it was trained

    @property
    def quantiles(self) -> tuple[float, ...]:
        if self._loss not in ("Quantile", "MultiQuantile"):
            return ()
        found = re.search(r"alpha=([^;]+)", self.model.get_all_params()["loss_function"])
        return tuple(map(float, found[1].split(","))) if found else (0.5,)

    @property
    def _prediction_type(self) -> str:
        """Return CatBoost's name for what a regressor's `predict` gives, such as "Exponent"."""
        if hasattr(self.model, "_get_default_prediction_type"):
            return str(self.model._get_default_prediction_type())
        return "RawFormulaVal"

    @property
    def uses_softmax(self) -> bool:
        return self._loss == "MultiClass"

    @property
    def link(self) -> LinkName | None:
        if self._loss in ("Logloss", "CrossEntropy"):
            return "logit"
        if self.has(PROBA) or (self.is_bare and self._loss in ("Poisson", "Tweedie")):
            return None
        return links.NAMES.get(_LINKS.get(self._prediction_type))

    def unfitted(self) -> Any:
        # scikit-learn's `clone` refuses the model once a setting is a list, as `cat_features` is.
        settings = self.model.get_params()
        return type(self.model)(settings) if self.is_bare else type(self.model)(**settings)

    @property
    def rounds_used(self) -> int | None:
        if "eval_fraction" in self.model.get_params():
            return None  # a copy sets validation rows aside by itself
        planned = self.model.get_all_params().get("iterations")
        validated = self.model.get_best_iteration() is not None
        return self.tree_count if validated or self.tree_count != planned else None

    def fix_rounds(self, estimator: Any) -> None:
        for name in _ROUND_SETTINGS:
            estimator._init_params.pop(name, None)
        # Left to itself, CatBoost would choose another learning rate for fewer rounds.
        estimator.set_params(iterations=self.rounds_used, learning_rate=self.model.learning_rate_)

    def fit_keywords(self) -> dict[str, Any]:
        found = {
            "cat_features": self.model.get_cat_feature_indices(),
            "text_features": self.model.get_text_feature_indices(),
            "embedding_features": self.model.get_embedding_feature_indices(),
        }
        settings = self.model.get_params()
        return {name: places for name, places in found.items() if places and name not in settings}

    def interrupt_keywords(self) -> dict[str, Any]:
        if self.model.get_params().get("task_type") == "GPU":
            return {}  # CatBoost takes no callbacks there
        stop = stop_signal()
        return {} if stop is None else {"callbacks": [_StopOn(stop)]}

    def traits(self) -> dict[str, str]:
        categorical = set(self.model.get_cat_feature_indices())
        return booster_traits(self._loss, self.model.feature_names_, categorical)

    # The table that it takes

    def columns(self) -> tuple[tuple[str, ...] | None, int | None]:
        names = self.model.feature_names_
        # CatBoost numbers the columns of an array.
        if all(name == str(j) for j, name in enumerate(names)):
            return None, len(names)
        return tuple(names), len(names)

    def follow(self, origins: Origins, schema: Schema, imputed: bool) -> None:
        def inputs_at(places: list[int]) -> set[int]:
            found = (origins[j] for j in places)
            return {origin for origin in found if origin is not None}

        schema.numbers |= inputs_at(self.model._get_float_feature_indices())
        if not imputed:
            # CatBoost keeps only the hashes of its levels.
            schema.unlisted |= inputs_at(self.model.get_cat_feature_indices())
            schema.texts |= dict.fromkeys(inputs_at(self.model.get_text_feature_indices()), "")

    # Calling it, and its trees

    def respond(self, method: str, X: Any) -> Any:
        response = super().respond(method, X)
        with_variance = self._loss == "RMSEWithUncertainty" and not self.is_bare
        return response[:, 0] if with_variance else response

    @property
    def has_own_workers(self) -> bool:
        return True

    @property
    def labels_follow_scores(self) -> bool:
        return self._has_labels and self.model.get_probability_threshold() == 0.5

    @property
    def _has_labels(self) -> bool:
        return not self.is_bare and self.classes is not None

    @property
    def tree_count(self) -> int:
        return int(self.model.tree_count_ or 0)

    def structure(self, table: Table) -> SymmetricTrees:
        model = self.model
        numeric = model._get_float_feature_indices()
        categorical = model.get_cat_feature_indices()
        if len(numeric) + len(categorical) < len(model.feature_names_):
            raise Unsupported("it has text or embedding features")
        if not model._object._is_oblivious():
            raise Unsupported("its trees are not symmetric")
        names, count = self.columns()
        if len(table.names) != count or (table.is_frame and names not in (None, table.names)):
            raise Unsupported("the table has other columns than it was fitted on")
        try:
            saved = SavedModel(model._serialize_model())
        except importlib.import_module("catboost").CatBoostError as error:  # as for some sums
            raise Unsupported("CatBoost cannot save it") from error
        categories = Categories({}, [], [], [])
        if categorical:
            if len(saved.data) > _BYTES_PER_CELL * table.rows * len(table.names):
                raise Unsupported("the job is too small to repay reading its categorical features")
            categories = read_categories(model, saved, table)
        # The model numbers its possible splits: each numeric column's borders, then the rest.
        borders = model.get_borders()
        column = [j for j in numeric for _ in borders[j]] + categories.column
        threshold = [border for j in numeric for border in borders[j]] + categories.threshold
        splits = saved.splits()
        treatments = model._get_nan_treatments()
        sizes = model.get_tree_leaf_counts()
        leaves = model.get_leaf_values().reshape(sizes.sum(), -1).T
        scale, bias = model.get_scale_and_bias()
        return SymmetricTrees(
            np.log2(sizes).astype(np.intp),
            np.array(column, np.intp)[splits],
            np.array(threshold, np.float32)[splits],
            np.array([treatments.get(j) == "AsTrue" for j in range(len(table.names))]),
            leaves,
            scale,
            np.broadcast_to(bias, len(leaves)),
            self._head(),
            categories.codes,
            categories.lookups,
        )

    def _head(self) -> Head:
        """Return the functions and class threshold that turn this model's sums of leaf values into
        the output of `predict` or `predict_proba`. Raise `Unsupported` for a loss whose function is
        not known.
        """
        if self._has_labels:
            from scipy.special import logit

            link = links.sigmoid if self._loss == "MultiClassOneVsAll" else links.probabilities
            cut = float(logit(self.model.get_probability_threshold()))
            return Head({PROBA: link}, cut, _DOUBT)
        kind = self._prediction_type
        if self.has(PROBA) or kind not in _LINKS:
            raise Unsupported(f"its loss is {self._loss}")
        return Head({PREDICT: _LINKS[kind]})

    @classmethod
    def reads(cls, path: Path, start: bytes) -> bool:
        keys = b'"features_info"', b'"ctr_data"'
        return start.startswith(b"CBM1") or start.lstrip(b"{ \r\n").startswith(keys)

    @classmethod
    def read(cls, path: Path) -> Any:
        catboost = importlib.import_module("catboost")
        with path.open("rb") as file:
            file_format = "cbm" if file.read(1) == b"C" else "json"
        model = catboost.CatBoost().load_model(path, file_format)
        # The file does not say which class saved it, but its loss does.
        if len(model.classes_):
            return catboost.to_classifier(model)
        if cls(model).purpose == "ranker":
            return catboost.to_ranker(model)
        return catboost.to_regressor(model)


class _StopOn:
    """A callback that ends CatBoost's training after the round in which an event is set."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop

    def after_iteration(self, info: Any) -> bool:
        """Return whether CatBoost should go on training, which is until the stop event is set."""
        return not self._stop.is_set()
