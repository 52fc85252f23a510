"""Saved models load and predict as they did, or say why not."""

import pickle
import sys

import lightgbm
import pandas as pd
import pytest
import skops.io
import xgboost
from numpy.testing import assert_array_equal
from sklearn import base
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import permgl
from permgl import PermglError, loading
from permgl.engine.run import run
from permgl.options import Options


@pytest.fixture
def categories(loans):
    """Features whose categories are not in sorted order, so that wrong codes would show."""
    regions = pd.CategoricalDtype(["None", "EU", "NA", "Zurich", "Tokyo"])
    loans["region"] = loans.region.replace({"Zürich": "Zurich", "東京": "Tokyo"})
    branches = pd.CategoricalDtype(["010", "001", "002"])
    return loans.iloc[:, :4].astype({"branch": branches, "region": regions})


def assert_same_drops(problem, model, X, y):
    expected = permgl.explain(model, X, y, metric="accuracy", repeats=2, n_jobs=1)
    assert expected.mean[0] > 0.05
    assert_array_equal(
        run(problem, Options(metric="accuracy", repeats=2, n_jobs=1)).drops, expected.drops
    )


@pytest.mark.parametrize("ordered", [False, True])
def test_a_native_lightgbm_file_gets_its_categories(ordered, categories, loans, load, tmp_path):
    X = categories.assign(branch=categories.branch.cat.as_ordered()) if ordered else categories
    y = (loans.status == "bad").astype(int)
    model = lightgbm.LGBMClassifier(n_estimators=10, min_child_samples=5, verbose=-1, n_jobs=1)
    model.fit(X, y).booster_.save_model(tmp_path / "model.txt")
    problem = load(loans.iloc[:, ::-1], tmp_path / "model.txt", positive="bad")
    assert problem.table.names == tuple(X.columns)
    assert_same_drops(problem, model, X, y)


@pytest.mark.parametrize("name", ["model.json", "model.ubj"])
@pytest.mark.parametrize("wrapped", [False, True])
def test_a_native_xgboost_file_gets_its_categories(
    name, wrapped, categories, loans, load, tmp_path
):
    y = (loans.status == "bad").astype(int)
    model = xgboost.XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1)
    model.fit(categories, y)
    (model if wrapped else model.get_booster()).save_model(tmp_path / name)
    assert_same_drops(load(loans.assign(status=y), tmp_path / name), model, categories, y)


@pytest.mark.skipif(
    "categorical_features" not in RandomForestClassifier().get_params(),
    reason="needs scikit-learn 1.10",
)
def test_a_forest_gets_its_own_categories(categories, loans, load):
    model = RandomForestClassifier(5, categorical_features="from_dtype", random_state=0)
    model.fit(categories, loans.status)
    assert_same_drops(load(loans, model), model, categories, loans.status)


def test_categories_that_xgboost_did_not_keep_are_not_guessed(loans, load):
    X = loans[["region"]].astype("category")
    model = xgboost.XGBRegressor(n_estimators=1, enable_categorical=True).fit(X, loans.age)
    with pytest.raises(PermglError, match="levels cannot be read"):
        load(loans, model, target="age")


def test_skops_loads_unknown_types_only_when_trusted(loans, pipeline, load, tmp_path):
    path = tmp_path / "model.skops"
    skops.io.dump(pipeline, path)
    unknown = tuple(skops.io.get_untrusted_types(file=path))
    with pytest.raises(PermglError, match=f"--trust {unknown[0]}"):
        load(loans, path, trust=("another.Type",))
    for trust in unknown, ("*",):
        assert_array_equal(load(loans, path, trust=trust).model.model[-1].coef_, pipeline[-1].coef_)
    with pytest.raises(PermglError, match=r"only to a \.skops"):
        load(loans, pipeline, trust=("*",))


@pytest.mark.parametrize("name", ["model.json", "model.txt", "model.skops", "model"])
def test_a_pickle_under_another_name_is_not_unpickled(name, loans, load, tmp_path):
    marker = tmp_path / "unpickled"

    class Marks:
        def __reduce__(self):
            return marker.touch, ()

    (tmp_path / name).write_bytes(pickle.dumps(Marks()))
    with pytest.raises(PermglError, match=name):
        load(loans, tmp_path / name)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.pkl", b"", "is empty"),
        ("m.pkl", pickle.dumps(LogisticRegression())[:40], "damaged, truncated"),
        ("m.txt", b"tree\nversion=v4\nTree=0\n", "damaged, truncated"),
        ("m.json", b'{"learner": {', "damaged, truncated"),
        ("m.pkl", b"cabsent_library.core\nModel\n.", "pip install absent_library"),
        ("m.pkl", b"csklearn.ensemble._gone\nModel\n.", "another version of a library"),
        ("m.pkl", b"c__main__\nMyStep\n.", "code from the script that saved it"),
        ("m.pkl", pickle.dumps({"model": 1}), "is a dict, which cannot predict"),
        ("m.pkl", pickle.dumps(LogisticRegression()), "LogisticRegression is not fitted"),
        (
            "m.pkl",
            pickle.dumps(make_pipeline(StandardScaler(), LogisticRegression())),
            "not fitted",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_model_gets_its_own_message(name, content, message, loans, load, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(PermglError, match=message):
        load(loans, tmp_path / name)


def test_a_missing_native_library_is_named(loans, load, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    (tmp_path / "m.txt").write_text("tree\n")
    with pytest.raises(PermglError, match="pip install lightgbm"):
        load(loans, tmp_path / "m.txt")


def test_another_version_of_scikit_learn_is_named(loans, pipeline, files, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(base, "__version__", "1.0.2")
        source = files(loans, pipeline)
    [warning] = loading.load(source).warnings
    assert "saved with scikit-learn 1.0.2" in warning
