"""Shortcuts that are put together from others, and kernel machines."""

import numpy as np
import pandas as pd
import pytest
from differential_cases import Step
from sklearn import ensemble, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE
from sklearn.inspection import permutation_importance
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline

import permgl
from permgl.engine.evaluators.pipeline import learnt_lineage
from permgl.models import Adapter
from permgl.tables import Table

FOREST = ensemble.RandomForestClassifier(4, max_depth=4, random_state=0)
BOOSTING = ensemble.GradientBoostingRegressor(n_estimators=5, random_state=0)
MEMBERS = [("forest", FOREST), ("linear", LogisticRegression())]
LOGGED = TransformedTargetRegressor(BOOSTING, func=np.log, inverse_func=np.exp)
DERIVED = make_pipeline(Step(lambda X: X.assign(z=X.a * X.b)), BOOSTING)


@pytest.mark.parametrize(
    ("model", "target", "metric", "shortcut"),
    [
        (CalibratedClassifierCV(FOREST, cv=2), "binary", "roc_auc", "+ trees"),
        (FixedThresholdClassifier(FOREST, threshold=0.3), "binary", "f1", "+ trees"),
        (ensemble.VotingClassifier(MEMBERS), "multiclass", "accuracy", "+ trees, linear"),
        (ensemble.StackingClassifier(MEMBERS, cv=2), "binary", "neg_log_loss", "+ trees, linear"),
        (OneVsRestClassifier(FOREST), "multiclass", "roc_auc_ovr", "+ trees"),
        (MultiOutputRegressor(BOOSTING), "outputs", "r2", "+ trees"),
        (LOGGED, "positive", "r2", "+ trees"),
        (ensemble.BaggingClassifier(max_features=3), "multiclass", "accuracy", "trees"),
        (ensemble.AdaBoostClassifier(n_estimators=5), "binary", "roc_auc", "trees"),
        (ensemble.AdaBoostRegressor(n_estimators=9), "number", "r2", "trees"),
        (ensemble.BaggingRegressor(BOOSTING, 3, max_features=3), "number", "r2", "+ trees"),
        (RFE(FOREST), "binary", "roc_auc", "+ trees"),
        (KernelRidge(kernel="rbf"), "number", "r2", "rbf"),
        (DERIVED, "number", "r2", "+ trees"),
        (svm.SVR(), "number", "r2", "rbf"),
        (svm.NuSVC(), "binary", "roc_auc", "rbf"),
        (svm.SVC(), "multiclass", "accuracy", "rbf"),
        (CalibratedClassifierCV(svm.SVC(), cv=2), "multiclass", "neg_log_loss", "+ rbf"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_the_shortcut_runs_and_is_exact(any_size, numeric, model, target, metric, shortcut):
    X, y = numeric[0], numeric[1][target]
    model = clone(model).fit(X[:100], y[:100])
    result = permgl.explain(model, X, y, metric=metric, repeats=3)
    expected = permutation_importance(model, X, y, scoring=metric, n_repeats=3, random_state=0)
    assert result.evaluator.endswith(shortcut)
    np.testing.assert_allclose(result.drops, expected.importances, 0, 1e-9)


def test_a_bag_of_few_large_models_is_not_taken_for_a_few_trees(numeric):
    X, y = numeric[0], numeric[1]["number"]
    model = ensemble.BaggingRegressor(clone(BOOSTING).set_params(n_estimators=70), 2).fit(X, y)
    assert permgl.explain(model, X, y, repeats=20).evaluator.endswith("trees")


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda X: pd.DataFrame({"u": X.c**2, "v": 1.0, "w": X.a > 0}), [2, -1, 0]),
        (lambda X: X.assign(z=X.a + X.b), None),
        (lambda X: X.assign(z=X.a.where(X.b < 2.2, 0)), None),
        (lambda X: X.assign(z=X.a.cumsum()), None),
    ],
)
def test_which_input_an_output_follows_is_learnt_from_the_step(numeric, function, expected):
    step, table = Adapter.of(Step(function).fit(None)), Table.of(numeric[0])
    lineage = learnt_lineage(step, table, step.transform(table.copy()))
    assert (lineage if lineage is None else lineage.tolist()) == expected
