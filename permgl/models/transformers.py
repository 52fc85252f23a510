"""Libraries of preprocessing steps: skrub, category_encoders, feature-engine, imbalanced-learn."""

from permgl.models.library import LibraryAdapter
from permgl.models.sklearn.pipelines import chain_of
from permgl.models.structures import Structure
from permgl.tables import Table


class TransformerAdapter(LibraryAdapter):
    """A step whose lineage can be learnt by calling it. Some such steps look at other rows."""

    libraries = ("skrub", "category_encoders", "feature_engine", "imblearn")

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
