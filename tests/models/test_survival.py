import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import permgl
from permgl import PermglError


@pytest.fixture
def patients(X, rng):
    return X.assign(days=rng.exponential(np.exp(-X.a)), died=(rng.random(300) < 0.7) * 1)


def test_scikit_survival_gets_its_own_score(X, patients, from_files):
    cox = pytest.importorskip("sksurv.linear_model").CoxPHSurvivalAnalysis()
    y = np.rec.fromarrays([patients.died > 0, patients.days], names="died,days")
    X["ward"] = patients["ward"] = pd.Categorical(np.where(X.b > 0, "2", "1"))
    encoder = pytest.importorskip("sksurv.preprocessing").OneHotEncoder()
    model = make_pipeline(encoder, StandardScaler(), cox).fit(X, y)
    wanted = permutation_importance(model, X, y, n_repeats=2, random_state=0).importances
    for found in (
        permgl.permutation_importance(model, X, y, n_repeats=2, random_state=0).importances,
        permgl.explain(model, X, y, repeats=2, n_jobs=1).drops,
        from_files(model, patients, "days,died").drops,
    ):
        np.testing.assert_allclose(found, wanted)
    with pytest.raises(PermglError, match=r"survival model.*--target EVENT,TIME"):
        from_files(model, patients, "days")


def test_the_advice_for_lifelines_can_be_followed(X, patients):
    lifelines = pytest.importorskip("lifelines")
    model, y = lifelines.CoxPHFitter().fit(patients, "days", "died"), patients[["days", "died"]]
    with pytest.raises(PermglError, match=r"survival model.*predict_expectation"):
        permgl.explain(model, X, y)

    def metric(f, X, y):
        return lifelines.utils.concordance_index(y.iloc[:, 0], f(X), y.iloc[:, 1])

    result = permgl.explain(model.predict_expectation, X, y, metric=metric, repeats=1, n_jobs=1)
    assert result.baseline == pytest.approx(model.concordance_index_, abs=1e-3)
