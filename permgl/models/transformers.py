"""The adapters through which permgl inspects the preprocessing steps, pipelines and ensembles of
skrub, category_encoders, feature-engine and imbalanced-learn.
"""

from dataclasses import replace
from typing import Any, ClassVar

from permgl.models.adapter import Adapter
from permgl.models.library import LibraryAdapter
from permgl.models.schema import Levels, Origins, Schema
from permgl.models.sklearn.estimators import SklearnAdapter
from permgl.models.sklearn.wrappers import chain_of
from permgl.models.structures import Structure
from permgl.tables import Table

# For each of imbalanced-learn's ensembles, the scikit-learn class that predicts in the same way.
_BALANCED = {
    "BalancedBaggingClassifier": "BaggingClassifier",
    "BalancedRandomForestClassifier": "RandomForestClassifier",
    "EasyEnsembleClassifier": "BaggingClassifier",
    "RUSBoostClassifier": "AdaBoostClassifier",
}


class TransformerAdapter(LibraryAdapter):
    """Adapts a preprocessing step of a library other than scikit-learn, or a pipeline of them.

    Such a step is not trusted to treat each row by itself. Which input each of its outputs depends
    on is learnt by calling it.
    """

    libraries: ClassVar[tuple[str, ...]] = ("imblearn",)

    @property
    def is_trusted(self) -> bool:
        return bool(self.steps) and all(step.is_trusted for step in self.steps)

    @property
    def is_fitted(self) -> bool:
        return self.steps[-1].is_fitted if self.steps else True

    @property
    def scoring(self) -> object:
        return self.steps[-1].scoring if self.steps else super().scoring

    def structure(self, table: Table) -> Structure:
        return chain_of(self.steps, table) if self.steps else super().structure(table)

    def follow(self, origins: Origins, schema: Schema, imputed: bool) -> Origins | None:
        # These steps work on named columns, and pass the others on under the same names.
        names = list(getattr(self.model, "feature_names_in_", ()))
        if self.steps or len(names) != len(origins):
            return super().follow(origins, schema, imputed)
        inputs = dict(zip(names, origins, strict=True))
        for name, levels in self._levels(imputed).items():
            if name in inputs:
                schema.note([inputs[name]], {0: levels})
        changed = self._changed()
        if changed is None:
            return None
        outputs = self.model.get_feature_names_out()
        return [None if name in changed else inputs.get(name) for name in outputs]

    def _levels(self, imputed: bool) -> dict[Any, Levels]:
        """Return {column name: its training levels} for the categorical columns that the step
        encodes. `imputed` says that an earlier step may have filled in missing values.
        """
        return {}

    def _changed(self) -> Any:
        """Return the names of the columns whose values the step changes, or None if unknown."""
        return None


class BalancedEnsembleAdapter(SklearnAdapter):
    """Adapts imbalanced-learn's ensembles, which predict just as scikit-learn's do."""

    libraries = ("imblearn",)

    @classmethod
    def supports(cls, model: Any) -> bool:
        return type(model).__name__ in _BALANCED and super().supports(model)

    @property
    def _kind(self) -> str:
        return _BALANCED[type(self.model).__name__]


class CategoryEncodersAdapter(TransformerAdapter):
    """Adapts the encoders of category_encoders."""

    libraries = ("category_encoders",)

    def follow(self, origins: Origins, schema: Schema, imputed: bool) -> Origins | None:
        if self.name == "HashingEncoder" and not imputed:  # it hashes each value's text
            for name, origin in zip(self.model.feature_names_in_, origins, strict=False):
                if name in self.model.cols and origin is not None:
                    schema.texts[origin] = "nan"
        return super().follow(origins, schema, imputed)

    def _levels(self, imputed: bool) -> dict[Any, Levels]:
        # Most of them number the levels first, and a summary encoder is several encoders.
        encoders = getattr(self.model, "encoder_list", None) or [self.model]
        encoder = getattr(encoders[0], "ordinal_encoder", None) or encoders[0]
        mapping = getattr(encoder, "mapping", None)
        if isinstance(mapping, list):
            mapping = {each["col"]: each["mapping"] for each in mapping}
        known = {n: getattr(own, "index", own) for n, own in (mapping or {}).items()}
        # They list a missing value whether or not they met one.
        return {name: Levels.of(list(values), True) for name, values in known.items()}

    def _changed(self) -> Any:
        return getattr(self.model, "cols", None)


class FeatureEngineAdapter(TransformerAdapter):
    """Adapts the steps of feature-engine."""

    libraries = ("feature_engine",)

    def _levels(self, imputed: bool) -> dict[Any, Levels]:
        # An encoder that keeps a list may have left out rare levels, or the last one.
        known = getattr(self.model, "encoder_dict_", {})
        return {
            name: replace(
                Levels.of(list(values), imputed),
                partial=isinstance(values, list),
                certain="Similarity" not in self.name,
            )
            for name, values in known.items()
        }

    def _changed(self) -> Any:
        if type(self.model).__module__.split(".")[1] in ("imputation", "selection"):
            return ()
        return getattr(self.model, "variables_", None)


class SkrubAdapter(TransformerAdapter):
    """Adapts the steps of skrub."""

    libraries = ("skrub",)

    def _levels(self, imputed: bool) -> dict[Any, Levels]:
        found = {}
        for name, encoder in getattr(self.model, "transformers_", {}).items():
            own = Schema()
            Adapter.of(encoder).follow([0], own, True)
            if own.levels:  # skrub turns words such as "N/A" into missing values first
                found[name] = replace(own.levels[0], partial=True)
        return found

    def _changed(self) -> Any:
        return getattr(self.model, "used_inputs_", None)
