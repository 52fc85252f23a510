"""The adapter of scikit-learn's own estimators, which hands each question to its subject's file."""

from typing import Any, ClassVar

import numpy as np

from permgl.models.adapter import Adapter
from permgl.models.library import LibraryAdapter
from permgl.models.schema import Origins, Schema
from permgl.models.sklearn import columnwise, linear, pipelines, schema, svm, trees, wrappers
from permgl.models.structures import Structure, Unsupported
from permgl.support.errors import PermglError
from permgl.tables import Table

_READERS = {**linear.READERS, **svm.READERS, **trees.READERS, **wrappers.READERS}
_POWERS = {"PoissonRegressor": 1, "GammaRegressor": 2}
# Their `predict` picks the highest of their scores. That of many others, such as NearestCentroid,
# GaussianProcessClassifier and SGDClassifier, has arithmetic of its own.
_PICK_THE_HIGHEST = frozenset(
    """AdaBoostClassifier BernoulliNB CalibratedClassifierCV CategoricalNB ComplementNB
    DecisionTreeClassifier ExtraTreeClassifier ExtraTreesClassifier GaussianNB
    HistGradientBoostingClassifier KNeighborsClassifier LinearDiscriminantAnalysis LinearSVC
    LogisticRegression LogisticRegressionCV MLPClassifier MultinomialNB
    QuadraticDiscriminantAnalysis RandomForestClassifier VotingClassifier""".split()  # noqa: SIM905
)


class SklearnAdapter(LibraryAdapter):
    libraries: ClassVar[tuple[str, ...]] = ("sklearn",)

    @property
    def _kind(self) -> str:
        return type(self.model).__name__

    @property
    def _delegate(self) -> Adapter | None:
        """The model that a pipeline, a search or a frozen estimator leaves its last word to."""
        if self.steps:
            return self.steps[-1]
        inner = wrappers.delegate(self.model)
        return None if inner is None else Adapter.of(inner)

    @property
    def final(self) -> Adapter:
        return delegate.final if (delegate := self._delegate) else self

    @property
    def scoring(self) -> Any:
        model, kind = self.model, self._kind
        if kind in wrappers.SEARCHES and model.scoring is not None:
            return model.scoring if isinstance(model.scoring, str) else None
        if delegate := self._delegate:
            return delegate.scoring
        if kind in wrappers.SELECTORS:
            return Adapter.of(model.estimator_).scoring
        if kind in ("KNeighborsClassifier", "DummyClassifier"):
            return "accuracy"
        if kind == "LogisticRegressionCV" and model.scoring in (None, "warn"):
            return "accuracy"
        if kind in (*_POWERS, "TweedieRegressor"):
            from sklearn.metrics import d2_tweedie_score, make_scorer

            return make_scorer(d2_tweedie_score, power=_POWERS.get(kind) or model.power)
        return super().scoring

    def require_model(self) -> None:
        if getattr(self.final.model, "novelty", None) is False:
            raise PermglError(
                f"{self.name} is an outlier detector that judges only the rows that it was fitted "
                "on. Fit it with novelty=True."
            )
        super().require_model()

    def follow(self, origins: Origins, expected: Schema, imputed: bool) -> Origins | None:
        if self.steps:
            return super().follow(origins, expected, imputed)
        return schema.follow(self.model, origins, expected, imputed)

    def unused(self, names: tuple[str, ...]) -> set[int]:
        return schema.dropped(self.model, names) if self._kind == "ColumnTransformer" else set()

    @property
    def is_trusted(self) -> bool:
        model, kind = self.model, self._kind
        guesses = kind == "DummyClassifier" and model.strategy in ("stratified", "uniform")
        draws_lots = guesses or (kind == "IterativeImputer" and model.sample_posterior)
        # These iterate until all the rows together have converged.
        return super().is_trusted and not draws_lots and kind not in ("NMF", "MiniBatchNMF")

    @property
    def labels_follow_scores(self) -> bool:
        if delegate := self._delegate:
            return delegate.labels_follow_scores
        if self.classes is None:
            return False
        if self._kind == "StackingClassifier":
            return Adapter.of(self.model.final_estimator_).labels_follow_scores
        return self._kind in _PICK_THE_HIGHEST

    def structure(self, table: Table) -> Structure:
        if self.steps:
            return pipelines.chain_of(self.steps, table)
        if delegate := self._delegate:
            return delegate.structure(table)
        if self._kind not in _READERS:
            raise Unsupported(f"there is none for {self._kind}")
        return _READERS[self._kind](self.model, table)

    @property
    def tree_count(self) -> int:
        if delegate := self._delegate:
            return delegate.tree_count
        return trees.tree_count(self.model) if self._kind in trees.READERS else 0

    def lineage(self, table: Table) -> np.ndarray | None:
        return columnwise.lineage(self.model, table)
