"""The adapter of XGBoost's boosters and their scikit-learn wrappers, which reads trees from a
model's JSON form.

XGBoost adds leaves in float32 and in the trees' order. Any more precise sum is another model when
the target is far from zero, so the ensemble is described in float32 too.
"""

import importlib
import json
import re
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from permgl.models import links
from permgl.models.catboost import CatBoostAdapter
from permgl.models.ensemble import Ensemble, Nodes, Reading, category_codes
from permgl.models.library import BoosterAdapter, booster_traits
from permgl.models.links import C_EXPONENTIAL, C_PROBABILITIES, C_SIGMOID, LinkName
from permgl.models.responses import PREDICT, PROBA
from permgl.models.schema import Levels, Origins, Schema
from permgl.models.structures import Head, Link, Unsupported
from permgl.support.errors import PermglError
from permgl.tables import Table

_LINKS: dict[str, Link] = {
    **dict.fromkeys(("reg:squarederror", "reg:squaredlogerror"), links.identity),
    **dict.fromkeys(("reg:absoluteerror", "reg:pseudohubererror"), links.identity),
    **dict.fromkeys(("reg:quantileerror", "binary:logitraw"), links.identity),
    **dict.fromkeys(("rank:ndcg", "rank:map", "rank:pairwise"), links.identity),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), C_EXPONENTIAL),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), C_SIGMOID),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), C_PROBABILITIES),
}
_LEVEL_TYPES = {9: "int8", 10: "uint8", 11: "int16", 13: "int32", 15: "int64"}  # by XGBoost's codes
_DOUBT = 1e-6  # the model compares float32 probabilities, which tie where scores are this close


class XGBoostAdapter(BoosterAdapter):
    """Adapts XGBoost's `Booster` and its scikit-learn wrappers."""

    libraries = ("xgboost",)
    suffixes = (".json", ".ubj", ".model")
    file_format = "XGBoost JSON or UBJSON"
    offset_keyword = "base_margin"

    @property
    def booster(self) -> Any:
        return self.model if self.is_bare else self.model.get_booster()

    def objective(self) -> tuple[str, int]:
        config = self._config()
        return config["objective"]["name"], int(config["learner_model_param"]["num_class"])

    def _config(self) -> dict[str, Any]:
        """Return the booster's parameters, without its trees, as parsed JSON."""
        return json.loads(self.booster.save_config())["learner"]

    # How it was trained

    @property
    def quantiles(self) -> tuple[float, ...]:
        listed = (
            self._config()["objective"].get("quantile_loss_param", {}).get("quantile_alpha", "")
        )
        # XGBoost keeps them in single precision.
        return tuple(round(float(text), 7) for text in re.findall(r"[\d.][\d.Ee-]*", listed))

    @property
    def uses_softmax(self) -> bool:
        return self.objective()[0].startswith("multi:")

    @property
    def link(self) -> LinkName | None:
        objective = self.objective()[0]
        if objective == "binary:logitraw":
            return None  # it returns log odds in place of probabilities
        return links.NAMES.get(_LINKS.get(objective))

    @property
    def default_offset(self) -> float:
        # A base margin takes the place of the base score, and is not added to it.
        base_score = json.loads(self._config()["learner_model_param"]["base_score"])
        return float(_intercept(np.ravel(base_score)[0], 1, _LINKS[self.objective()[0]])[0])

    @property
    def _was_loaded(self) -> bool:
        """Tell whether XGBoost's scikit-learn estimator got its trees from `load_model`, judging by
        its `base_score` and `booster` being set, as loading does.
        """
        model = self.model
        return isinstance(model.base_score, list | float) and model.booster is not None

    def unfitted(self) -> Any:
        if self.is_fitted and self._was_loaded and self.model.n_estimators is None:
            raise PermglError(
                "cv refits the model, but XGBoost's own files do not keep the settings that it was "
                "trained with, such as max_depth and learning_rate. Save the estimator with "
                "joblib.dump instead, or leave cv out."
            )
        return super().unfitted()

    @property
    def rounds_used(self) -> int | None:
        best = self.booster.attr("best_iteration")
        if best is not None:
            return int(best) + 1
        rounds = int(self.booster.num_boosted_rounds())
        return None if rounds == self.model.get_num_boosting_rounds() else rounds

    def fix_rounds(self, estimator: Any) -> None:
        stopping = importlib.import_module("xgboost.callback").EarlyStopping
        callbacks = [each for each in estimator.callbacks or () if not isinstance(each, stopping)]
        estimator.set_params(
            n_estimators=self.rounds_used, early_stopping_rounds=None, callbacks=callbacks or None
        )

    def traits(self) -> dict[str, str]:
        names = self.booster.feature_names or ()
        return booster_traits(self.objective()[0], names, set(self._categorical))

    # The table that it takes

    @property
    def _categorical(self) -> list[int]:
        """Return the positions of the columns that the fit treated as categories."""
        return [j for j, kind in enumerate(self.booster.feature_types or ()) if kind == "c"]

    def columns(self) -> tuple[tuple[str, ...] | None, int | None]:
        names = self.booster.feature_names
        return tuple(names) if names else None, self.booster.num_features()

    def follow(self, origins: Origins, schema: Schema, imputed: bool) -> None:
        places = self._categorical
        # The documented `get_categories` needs pyarrow, and is absent before XGBoost 3.1.
        forest = _forest(self._learner()) if places else {}
        schema.note(origins, {j: Levels(_levels(forest, j), categorical=True) for j in places})
        # Only a wrapper keeps `missing`, and only until it is saved.
        schema.forgot_missing = self.is_bare or (self._was_loaded and np.isnan(self.model.missing))
        rounds = self.booster.num_boosted_rounds()
        best = self.booster.attr("best_iteration")
        if self.is_bare and best is not None and int(best) + 1 < rounds:
            schema.notes.append(
                f"As in its own predict, the booster uses all its {rounds:,} rounds, though early "
                f"stopping chose {int(best) + 1:,}. To judge those, give or save "
                f"booster[:{int(best) + 1}]."
            )

    # Calling it, and its trees

    def respond(self, method: str, X: Any) -> Any:
        if self.is_bare:
            X = importlib.import_module("xgboost").DMatrix(X, enable_categorical=True)
        return super().respond(method, X)

    @property
    def tree_count(self) -> int:
        # A random forest is one round of many trees.
        forest = (self.model.n_estimators or 100) if "XGBRF" in self.name else 1
        return int(self.booster.num_boosted_rounds() * forest)

    def structure(self, table: Table) -> Ensemble:
        learner = self._learner()
        booster = learner["gradient_booster"]
        objective = learner["objective"]["name"]
        if booster["name"] not in ("gbtree", "dart") or objective not in _LINKS:
            raise Unsupported(f"it is a {booster['name']} booster with the objective {objective}")
        forest = _forest(learner)
        trees = forest["trees"]
        # A wrapper predicts up to the best iteration, and a native booster with all its trees.
        best = learner["attributes"].get("best_iteration")
        if not self.is_bare and best is not None:
            trees = trees[: forest["iteration_indptr"][int(best) + 1]]
        if not trees or any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in trees):
            raise Unsupported("its leaves have several outputs, or it has no trees")
        settings = learner["learner_model_param"]
        channels = max(int(settings["num_class"]), int(settings["num_target"]))
        if objective == "reg:quantileerror" and channels > 1:
            raise Unsupported("it predicts several quantiles, which it is free to put in order")

        missing = getattr(self.model, "missing", None)
        missing = np.nan if missing is None else float(np.float32(missing))
        coded = _coded(forest, table)
        if coded and not np.isnan(missing):
            raise Unsupported("its number for missing values could also be a level's code")
        # Older versions keep dropout's weights in a booster of its own, newer ones with the trees.
        weights = booster.get("weight_drop") or forest.get("weight_drop") or np.ones(len(trees))
        return Ensemble(
            _nodes(trees, weights[: len(trees)]),
            Reading(True, coded, missing=(missing, missing), absent=np.nan),
            _intercept(json.loads(settings["base_score"]), channels, _LINKS[objective]),
            self._head(objective, channels),
            channel=np.array(forest["tree_info"][: len(trees)]),
        )

    def _learner(self) -> dict[str, Any]:
        """Return the whole model, trees included, as parsed JSON."""
        return json.loads(self.booster.save_raw("json"))["learner"]

    def _head(self, objective: str, channels: int) -> Head:
        """Return the functions and class threshold that turn summed leaf values into predictions,
        for XGBoost's `objective` with `channels` sums per row.

        Raise `Unsupported` for a classifier that is multi-label or gives no probabilities.
        """
        link = _LINKS[objective]
        if not self.has(PROBA) and objective == "multi:softmax":
            return Head({PREDICT: lambda scores: scores.argmax(axis=0).astype(np.float32)})
        if not self.has(PROBA):
            return Head({PREDICT: link})
        if objective == "multi:softmax":
            from scipy.special import softmax

            return Head({PROBA: links.on_rows(partial(softmax, axis=1))}, 0.0, _DOUBT)
        # With two classes, `predict` under multi:softprob returns a column for each.
        if (link is C_SIGMOID and channels == 1) or (link is C_PROBABILITIES and channels > 2):
            return Head({PROBA: C_PROBABILITIES}, 0.0, _DOUBT)
        raise Unsupported("it predicts several labels a row, or gives no probabilities")

    @classmethod
    def reads(cls, path: Path, start: bytes) -> bool:
        return start.startswith(b"{") and not CatBoostAdapter.reads(path, start)

    @classmethod
    def read(cls, path: Path) -> Any:
        xgboost = importlib.import_module("xgboost")
        content = bytearray(path.read_bytes())
        booster = xgboost.Booster(model_file=content)
        # A file from XGBoost's scikit-learn classes predicts as they do, at its best iteration.
        kind = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
        if kind not in ("classifier", "regressor"):
            return booster
        model = xgboost.XGBClassifier() if kind == "classifier" else xgboost.XGBRegressor()
        model.load_model(content)
        return model


def _forest(learner: dict[str, Any]) -> dict[str, Any]:
    """Return the dict that holds the trees and category levels in `learner`, an XGBoost model's
    parsed JSON.
    """
    booster = learner["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def _intercept(base_score: Any, channels: int, link: Link) -> np.ndarray:
    """Return XGBoost's starting raw scores, float32 (channels,): its `base_score`, which is a mean
    or a probability, on the scale before the inverse link `link`. `channels` is the number of
    outputs or classes.
    """
    base: np.ndarray = np.full(channels, base_score, np.float32)
    if link not in (C_SIGMOID, C_EXPONENTIAL):
        return base
    from permgl.support.kernels import c_math

    if link is C_EXPONENTIAL:
        c_math.log(base)
        return base
    odds_against = 1 / base - 1
    c_math.log(odds_against)
    return -odds_against


def _nodes(trees: list[dict[str, Any]], weights: Any) -> Nodes:
    """Return the nodes of `trees`, from XGBoost's JSON, as one `Nodes` of flat arrays, with each
    tree's leaf values multiplied by its entry in `weights`.
    """

    def numbers(name: str, dtype: type = np.intp) -> np.ndarray:
        return np.fromiter(chain.from_iterable(tree[name] for tree in trees), dtype)

    sizes = np.array([len(tree["left_children"]) for tree in trees])
    left = numbers("left_children")
    categories = {}
    for tree, root in zip(trees, (np.cumsum(sizes) - sizes).tolist(), strict=True):
        segments = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
        for node, (first, count) in zip(tree["categories_nodes"], segments, strict=True):
            if left[root + node] >= 0:
                categories[root + node] = np.array(tree["categories"][first : first + count])
    # This holds a split's threshold, which itself goes right, or a leaf's value.
    conditions = numbers("split_conditions", np.float32)
    return Nodes(
        sizes,
        left,
        numbers("right_children"),
        numbers("split_indices"),
        np.nextafter(conditions.astype(np.float64), -np.inf),
        ~numbers("default_left", bool),
        (conditions * np.repeat(np.float32(weights), sizes))[:, None],
        categories,
    )


def _coded(forest: dict[str, Any], table: Table) -> dict[int, np.ndarray]:
    """Return {position of a column of category type in `table`: the number that XGBoost gives to
    each row's level, NaN if missing}. `forest` is the part of the model's JSON that holds its
    trees.

    From version 3.1 a model keeps its levels, and renumbers a frame's to match.
    """
    coded = {}
    for j in table.categorical_columns():
        column = table.column(j)
        levels = _levels(forest, j) if forest.get("cats", {}).get("enc") else column.cat.categories
        if levels is None or not column.cat.categories.isin(levels).all():
            raise Unsupported("a column has levels that cannot be matched to the model's")
        coded[j] = category_codes(column, levels)
    return coded


def _levels(forest: dict[str, Any], column: int) -> tuple[Any, ...] | None:
    """Return the training levels of the categorical column at position `column`, or None if XGBoost
    has not kept them intact. `forest` is the part of the model's JSON that holds its trees.
    """
    columns = forest.get("cats", {}).get("enc")
    if not columns:
        return None
    stored = columns[column]
    if "offsets" not in stored:
        # It refuses levels in any other type than the one that they had in training.
        dtype = _LEVEL_TYPES.get(stored.get("type"))
        return None if dtype is None else tuple(np.array(stored["values"], dtype))
    text = bytes(byte % 256 for byte in stored["values"])
    # XGBoost counts characters where it should count bytes, which cuts other scripts short.
    if not text.isascii():
        return None
    return tuple(text[start:end].decode() for start, end in pairwise(stored["offsets"])) or None
