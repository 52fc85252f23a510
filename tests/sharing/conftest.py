import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import permgl


@pytest.fixture(scope="session")
def loans():
    """A model whose debt matters only for renters, and a table with two columns that it ignores."""
    rng, rows = np.random.default_rng(0), 1500
    X = pd.DataFrame(
        {
            "debt": rng.normal(size=rows),
            "home": rng.choice(["own", "rent"], rows),
            "age": rng.uniform(20, 70, rows),
        }
    )
    risk = 3 * X.debt * (X.home == "rent") - (X.age - 45) / 15 + rng.normal(size=rows) / 2
    y = pd.Series(np.where(risk > 0, "bad", "good"), name="loan")
    encoder = make_column_transformer((OrdinalEncoder(), ["home"]), remainder="passthrough")
    model = make_pipeline(encoder, HistGradientBoostingClassifier(max_iter=20)).fit(X, y)
    X = X.assign(
        branch=rng.choice(["north", "south"], rows), email=[f"secret{i}@" for i in X.index]
    )
    return model, X.set_axis([f"person{i}" for i in X.index]), y.to_numpy()


@pytest.fixture
def result(loans):
    return permgl.explain(*loans, positive="bad", repeats=4)


@pytest.fixture
def reopened(tmp_path):
    def reopen(result):
        result.save(tmp_path / "a.permgl")
        return permgl.load(tmp_path / "a.permgl")

    return reopen
