"""Other libraries' encoders get levels that a CSV file has turned into numbers as their text."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import permgl
from permgl import PermglError


@pytest.fixture
def shops(X, rng):
    X["shop"] = rng.choice(["1", "2", "3", "4"], 300, p=[0.4, 0.3, 0.27, 0.03])
    X["floor"] = rng.choice(["1", "2", None], 300)
    return X, X.a + 3 * X.shop.isin(["1", "3"]) + (X.floor == "2")


@pytest.mark.parametrize(
    "name", ["Target", "Ordinal", "OneHot", "Binary", "Count", "CatBoost", "Summary", "Hashing"]
)
def test_category_encoders(name, shops, audit):
    kind = getattr(pytest.importorskip("category_encoders"), f"{name}Encoder")
    X, y = shops
    X = X.fillna(np.nan)
    steps = [kind(cols=["floor"]), kind(cols=["shop"])] if name != "Hashing" else [kind()]
    audit(make_pipeline(*steps, Ridge()).fit(X, y), X, y)


def test_category_encoders_on_an_array(shops):
    encoder = pytest.importorskip("category_encoders").TargetEncoder(cols=[3])
    X, y = shops[0].iloc[:, :4], shops[1]
    model = make_pipeline(encoder, Ridge()).fit(X.to_numpy(), y)
    wanted = model.score(X.to_numpy(), y)
    assert permgl.explain(model, X.to_numpy(), y).baseline == pytest.approx(wanted)
    assert permgl.explain(model, X.astype({"shop": int}), y).baseline == pytest.approx(wanted)


@pytest.mark.parametrize("name", ["Mean", "OneHot", "Ordinal", "StringSimilarity"])
def test_feature_engine(name, shops, audit):
    encoding = pytest.importorskip("feature_engine.encoding")
    from feature_engine.imputation import CategoricalImputer

    rare, encoder = encoding.RareLabelEncoder(n_categories=2), getattr(encoding, f"{name}Encoder")
    model = make_pipeline(CategoricalImputer(), rare, encoder(), Ridge()).fit(*shops)
    assert not audit(model, *shops).warnings


@pytest.mark.parametrize("last", [Ridge(), HistGradientBoostingRegressor(max_iter=10)])
@pytest.mark.parametrize("dtype", ["category", object])
def test_skrub(last, dtype, shops, audit):
    X, y = shops[0].astype({"shop": dtype, "floor": dtype}), shops[1]
    assert not audit(pytest.importorskip("skrub").tabular_pipeline(last).fit(X, y), X, y).warnings


def test_imbalanced_learn(shops, audit):
    pipeline = pytest.importorskip("imblearn.pipeline")
    from imblearn.under_sampling import RandomUnderSampler
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import OneHotEncoder

    X, y = shops[0][["shop"]], shops[1] > 2.5
    model = pipeline.make_pipeline(RandomUnderSampler(), OneHotEncoder(), LogisticRegression())
    audit(model.fit(X, y), X, y, "accuracy")


def test_a_column_in_another_coding_is_refused(shops):
    X, y = shops
    model = make_pipeline(pytest.importorskip("category_encoders").TargetEncoder(), Ridge())
    with pytest.raises(PermglError, match="no level that the model knows"):
        permgl.explain(model.fit(X, y), X.assign(shop="S" + X.shop), y)


@pytest.mark.parametrize(
    "name", ["BalancedBagging", "BalancedRandomForest", "EasyEnsemble", "RUSBoost"]
)
def test_balanced_ensembles_take_the_shortcut_for_trees(name, X, audit, any_size):
    kind = getattr(pytest.importorskip("imblearn.ensemble"), f"{name}Classifier")
    y = (X.a + X.b / 2 > 0.7) * 1
    model = kind(n_estimators=3, random_state=0).fit(X, y)
    assert audit(model, X, y, "roc_auc").evaluator.endswith("trees")
