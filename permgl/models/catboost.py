"""CatBoost's classifiers, regressors and rankers, and the plain model that `train` returns."""

import importlib
import struct
from pathlib import Path
from typing import Any

import numpy as np

from permgl.models import links
from permgl.models.library import LibraryAdapter
from permgl.models.responses import PREDICT, PROBA
from permgl.models.schema import Origins, Purpose, Schema, Task
from permgl.models.structures import Head, Link, SymmetricTrees, Unsupported
from permgl.tables import Table

_LINKS: dict[str, Link] = {"RawFormulaVal": links.identity, "Exponent": links.exponential}
_DOUBT = 1e-12  # of a raw score, within which the model itself is asked for the label


class CatBoostAdapter(LibraryAdapter):
    libraries = ("catboost",)
    suffixes = (".cbm", ".json")
    file_format = "CatBoost binary or JSON"
    gives_logits = True

    @property
    def _loss(self) -> str:
        """Empty where it is not known, as for a sum of models."""
        return str(self.model._object._get_loss_function_name()) if self.is_fitted else ""

    @property
    def is_bare(self) -> bool:
        """The plain model has no `score`, and predicts raw scores whatever its loss."""
        return not hasattr(self.model, "score")

    @property
    def is_fitted(self) -> bool:
        return bool(self.model.is_fitted())

    def unfitted(self) -> Any:
        """scikit-learn's `clone` refuses it once a setting is a list, such as `cat_features`."""
        settings = self.model.get_params()
        return type(self.model)(settings) if self.is_bare else type(self.model)(**settings)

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
        """Its R² pools several outputs, where scikit-learn's averages them."""
        if self.is_bare or self.name == "CatBoostRanker":
            return None
        if self.classes is not None:
            return "accuracy"
        return None if np.ndim(self.model.get_scale_and_bias()[1]) else "r2"

    def columns(self) -> tuple[tuple[str, ...] | None, int | None]:
        names = self.model.feature_names_
        invented = all(name == str(j) for j, name in enumerate(names))
        return None if invented else tuple(names), len(names)

    def follow(self, origins: Origins, schema: Schema, imputed: bool) -> None:
        def own(places: list[int]) -> set[int]:
            return {origin for j in places if (origin := origins[j]) is not None}

        schema.numbers |= own(self.model._get_float_feature_indices())
        if not imputed:
            # It keeps only the hashes of its levels.
            schema.unlisted |= own(self.model.get_cat_feature_indices())
            schema.texts |= dict.fromkeys(own(self.model.get_text_feature_indices()), "")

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
        model, columns = self.model, range(len(self.model.feature_names_))
        if len(model._get_float_feature_indices()) < len(columns):
            raise Unsupported("it has categorical or text features")
        if not model._object._is_oblivious():
            raise Unsupported("its trees are not symmetric")
        names, count = self.columns()
        if len(table.names) != count or (table.is_frame and names not in (None, table.names)):
            raise Unsupported("the table has other columns than it was fitted on")
        borders, treatments = model.get_borders(), model._get_nan_treatments()
        splits, sizes = _split_numbers(model._serialize_model()), model.get_tree_leaf_counts()
        leaves = model.get_leaf_values().reshape(sizes.sum(), -1).T
        scale, bias = model.get_scale_and_bias()
        return SymmetricTrees(
            np.log2(sizes).astype(np.intp),
            np.repeat(columns, [len(borders[j]) for j in columns])[splits],
            np.concatenate([borders[j] for j in columns])[splits],
            np.array([treatments[j] == "AsTrue" for j in columns]),
            leaves,
            scale,
            np.broadcast_to(bias, len(leaves)),
            self._head(),
        )

    def _head(self) -> Head:
        if self._has_labels:
            from scipy.special import logit

            link = links.sigmoid if self._loss == "MultiClassOneVsAll" else links.probabilities
            cut = float(logit(self.model.get_probability_threshold()))
            return Head({PROBA: link}, cut, _DOUBT)
        kind = getattr(self.model, "_get_default_prediction_type", lambda: "RawFormulaVal")()
        if self.has(PROBA) or kind not in _LINKS:
            raise Unsupported(f"its loss is {self._loss}")
        return Head({PREDICT: _LINKS[kind]})

    @classmethod
    def reads(cls, path: Path, start: bytes) -> bool:
        keys = b'"features_info"', b'"ctr_data"'
        return start.startswith(b"CBM1") or start.lstrip(b"{ \r\n").startswith(keys)

    @classmethod
    def read(cls, path: Path) -> Any:
        """The file does not say which class saved it, but its loss does."""
        catboost = importlib.import_module("catboost")
        with path.open("rb") as file:
            model = catboost.CatBoost().load_model(path, "cbm" if file.read(1) == b"C" else "json")
        if len(model.classes_):
            return catboost.to_classifier(model)
        return (
            catboost.to_ranker(model)
            if cls(model).purpose == "ranker"
            else catboost.to_regressor(model)
        )


def _split_numbers(saved: bytes) -> np.ndarray:
    """Each split's place among all the columns' borders, from the FlatBuffer of a .cbm file.

    CatBoost's own ways to them round the borders, or take longer than all the trials.
    """

    def number(form: str, at: int) -> int:
        return int(struct.unpack_from(form, saved, at)[0])

    def second_field(table: int) -> int:
        at = table + number("<H", table - number("<i", table) + 6)
        return at + number("<I", at)

    # After a header of 8 bytes: TModelCore.ModelTrees.TreeSplits.
    vector = second_field(second_field(8 + number("<I", 8)))
    return np.frombuffer(saved, "<i4", number("<I", vector), vector + 4)
