"""The adapter through which permgl inspects and calls scikit-learn's own estimators. It leaves the
details of each family, such as trees, to the other modules of this package.
"""

from typing import Any, ClassVar

import numpy as np

from permgl.models.adapter import Adapter
from permgl.models.library import LibraryAdapter
from permgl.models.links import LinkName
from permgl.models.schema import Origins, Schema
from permgl.models.sklearn import linear_models, steps, svm, tree_models, wrappers
from permgl.models.structures import Structure, Unsupported
from permgl.support.errors import PermglError
from permgl.tables import Table

_READERS = {**linear_models.READERS, **svm.READERS, **tree_models.READERS, **wrappers.READERS}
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
    """Adapts scikit-learn's estimators, transformers and pipelines."""

    libraries: ClassVar[tuple[str, ...]] = ("sklearn",)

    @property
    def _kind(self) -> str:
        return type(self.model).__name__

    @property
    def _delegate(self) -> Adapter | None:
        """Return the adapter of the inner estimator that predicts for the model: a pipeline's last
        step, a search's best estimator or a `FrozenEstimator`'s content. Any other model has None.
        """
        if self.steps:
            return self.steps[-1]
        inner = wrappers.delegate(self.model)
        return None if inner is None else Adapter.of(inner)

    @property
    def final(self) -> Adapter:
        return self._delegate.final if self._delegate else self

    @property
    def scoring(self) -> Any:
        model = self.model
        kind = self._kind
        if kind in wrappers.SEARCHES and model.scoring is not None:
            return model.scoring if isinstance(model.scoring, str) else None
        if self._delegate:
            return self._delegate.scoring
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

    @property
    def quantiles(self) -> tuple[float, ...]:
        model = self.model
        if self._kind == "TransformedTargetRegressor":  # a rising transform keeps quantiles
            return Adapter.of(model.regressor_).quantiles
        if self._kind == "QuantileRegressor":
            return (float(model.quantile),)
        if getattr(model, "loss", None) == "quantile":
            return (float(model.quantile if hasattr(model, "quantile") else model.alpha),)
        return super().quantiles

    @property
    def link(self) -> LinkName | None:
        return super().link or linear_models.link_of(self.model)

    @property
    def takes_texts(self) -> bool:
        branches = [branch for _, branch in getattr(self.model, "transformer_list", ())]
        for inner in (getattr(self.model, "estimator", None), *branches):
            if hasattr(inner, "fit"):
                return Adapter.of(inner).takes_texts
        return super().takes_texts

    def follow(self, origins: Origins, schema: Schema, imputed: bool) -> Origins | None:
        if self.steps:
            return super().follow(origins, schema, imputed)
        return steps.follow(self.model, origins, schema, imputed)

    def unused(self, names: tuple[str, ...]) -> set[int]:
        return steps.dropped(self.model, names) if self._kind == "ColumnTransformer" else set()

    @property
    def is_trusted(self) -> bool:
        model = self.model
        kind = self._kind
        guesses = kind == "DummyClassifier" and model.strategy in ("stratified", "uniform")
        if guesses or (kind == "IterativeImputer" and model.sample_posterior):
            return False
        # These iterate until all the rows together have converged.
        return kind not in ("NMF", "MiniBatchNMF") and super().is_trusted

    @property
    def labels_follow_scores(self) -> bool:
        if self._delegate:
            return self._delegate.labels_follow_scores
        if self.classes is None:
            return False
        if self._kind == "StackingClassifier":
            return Adapter.of(self.model.final_estimator_).labels_follow_scores
        return self._kind in _PICK_THE_HIGHEST

    def structure(self, table: Table) -> Structure:
        if self.steps:
            return wrappers.chain_of(self.steps, table)
        if self._delegate:
            return self._delegate.structure(table)
        if self._kind not in _READERS:
            raise Unsupported(f"there is none for {self._kind}")
        return _READERS[self._kind](self.model, table)

    @property
    def tree_count(self) -> int:
        if self._delegate:
            return self._delegate.tree_count
        return tree_models.tree_count(self.model) if self._kind in tree_models.READERS else 0

    def lineage(self, table: Table) -> np.ndarray | None:
        return steps.lineage(self.model, table)
