import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import permgl
from permgl import PermglError
from permgl.models.catboost_categories import read_categories
from permgl.models.catboost_file import SavedModel
from permgl.tables import Table

catboost = pytest.importorskip("catboost")
QUIET = {"iterations": 20, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


@pytest.mark.parametrize("saved", [None, "m.cbm"])
def test_categories_and_text_from_a_file(saved, X, rng, audit, tmp_path):
    X["shop"] = rng.choice(["001", "NA", "1.0"], 300)
    X["floor"], X["new"] = rng.integers(1, 4, 300), rng.random(300) < 0.5
    X["review"] = rng.choice(["good food here", "bad food there", ""], 300)
    signs = X.shop == "001", X.shop == "NA", X.floor == 2, X.new, X.review.str.contains("bad")
    y = np.array(["no", "maybe", "yes"])[np.clip(sum(signs), 1, 3) - 1]
    kinds = {"cat_features": ["shop", "floor", "new"], "text_features": ["review"]}
    model = catboost.CatBoostClassifier(**kinds, **QUIET).fit(X, y)
    model.save_model(tmp_path / "m.cbm")
    result = audit(model, X, y, "neg_log_loss", saved and tmp_path / saved)
    assert not result.warnings


def test_codes_that_pandas_read_as_numbers(X, rng):
    X["shop"] = rng.choice(["001", "002", "nan"], 300)
    y = X.a + 3 * (X.shop == "001") - 2 * (X.shop == "nan")
    model = catboost.CatBoostRegressor(cat_features=["shop"], **QUIET).fit(X, y)
    result = permgl.explain(model, X.astype({"shop": float}), y)
    assert result.baseline == pytest.approx(model.score(X, y))
    assert permgl.explain(model, X, y, cv=3, n_jobs=1).baseline > 0.8


@pytest.mark.parametrize(
    ("loss", "metric"),
    [
        ("RMSE", None),
        ("Poisson", "r2"),
        ("MultiRMSE", "r2"),
        ("Logloss", None),
        ("Logloss", "roc_auc"),
        ("MultiClass", "f1_macro"),
        ("MultiClass", "neg_log_loss"),
        ("MultiClassOneVsAll", "accuracy"),
    ],
)
def test_symmetric_trees_take_the_shortcut(loss, metric, X, any_size, tmp_path):
    amounts = np.exp(X.a / 2) + (X.b * X.c > 0)
    X.loc[::7, "b"] = np.nan
    y = {"MultiRMSE": np.c_[amounts, X.c], "Logloss": np.where(amounts > 1.5, "u", "v")}.get(
        loss, np.digitize(amounts, [1, 2]) if "Class" in loss else amounts
    )
    kind = catboost.CatBoostRegressor if y.dtype.kind == "f" else catboost.CatBoostClassifier
    model = kind(loss_function=loss, nan_mode="Max" if metric else "Min", **QUIET).fit(X, y)
    if loss == "Logloss":
        model.set_probability_threshold(0.7)
    options = {"scoring": metric, "n_repeats": 2, "random_state": 0}
    wanted = permutation_importance(model, X, y, **options).importances
    found = permgl.permutation_importance(model, X, y, **options).importances
    np.testing.assert_allclose(found, wanted, atol=1e-12)
    result = permgl.explain(model, X, y, metric=metric, repeats=2)
    assert result.evaluator == "trees"


@pytest.mark.parametrize("settings", [{"grow_policy": "Lossguide"}, {"loss_function": "MultiRMSE"}])
def test_the_drop_in_keeps_its_own_score(settings, X, any_size):
    y = np.c_[X.a, 9 * X.b] if "loss_function" in settings else X.a
    model = catboost.CatBoostRegressor(**settings, **QUIET).fit(X.to_numpy(), y)
    wanted = permutation_importance(model, X, y, n_repeats=2, random_state=0).importances
    found = permgl.permutation_importance(model, X, y, n_repeats=2, random_state=0).importances
    np.testing.assert_allclose(found, wanted, atol=1e-12)


def test_a_file_keeps_the_link_of_its_loss(X, audit, tmp_path):
    model = catboost.CatBoostRegressor(loss_function="Poisson", **QUIET).fit(X, np.exp(X.a))
    for form in "cbm", "json":
        model.save_model(tmp_path / f"m.{form}", format=form)
        audit(model, X, np.exp(X.a), saved=tmp_path / f"m.{form}")


def test_a_pipeline_of_three_classes_keeps_its_shortcut(X, audit, any_size):
    y = np.digitize(X.a, [-0.5, 0.5])
    model = make_pipeline(StandardScaler(), catboost.CatBoostClassifier(**QUIET)).fit(X, y)
    assert audit(model, X, y, "accuracy").evaluator == "pipeline + trees"


@pytest.mark.parametrize(
    ("loss", "settings"),
    [
        ("Logloss", {}),
        ("RMSE", {"one_hot_max_size": 4, "nan_mode": "Max"}),
        ("MultiClass", {"max_ctr_complexity": 3}),
        ("RMSE", {"simple_ctr": "Borders:TargetBorderCount=3", "combinations_ctr": "Counter"}),
    ],
)
@pytest.mark.parametrize("repeats", [2, 9])  # fewer than a category has levels, and as many
def test_categorical_features_take_the_shortcut(loss, settings, repeats, X, rng, any_size):
    X["shop"] = rng.choice(list("pqrstuvw"), 300)
    X["floor"] = rng.integers(-1, 3, 300)
    X["kind"] = pd.Categorical(rng.choice(["new", "old"], 300))
    amounts = X.a * (X.shop > "r") + (X.floor == 1) * (X.shop == "p") + X.b * (X.kind == "new")
    X.loc[::7, "b"] = np.nan
    y = {"Logloss": amounts > 0, "RMSE": amounts, "MultiClass": np.digitize(amounts, [-0.3, 0.3])}
    kind = catboost.CatBoostRegressor if loss == "RMSE" else catboost.CatBoostClassifier
    settings = {**QUIET, **settings, "iterations": 250, "depth": 4, "loss_function": loss}
    model = kind(cat_features=["shop", "floor", "kind"], **settings).fit(X, y[loss])
    X.loc[::11, "shop"] = "never seen"
    metric = "r2" if loss == "RMSE" else "neg_log_loss"
    options = {"metric": metric, "repeats": repeats, "groups": {"both": ["c", "floor"]}}
    found = permgl.explain(model, X, y[loss], **options)
    wanted = permgl.explain(model, X, y[loss], evaluator="model", **options)
    assert found.evaluator == "trees"
    np.testing.assert_allclose(found.drops, wanted.drops, atol=1e-12)


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray])
def test_nothing_but_categories_with_many_levels_takes_the_shortcut(form, rng, any_size):
    codes = rng.integers([400, 300, 3, 2], size=(2000, 4))
    y = codes[:, 0] % 3 * codes[:, 2] + codes[:, 1] % 2 * codes[:, 3]
    model = catboost.CatBoostRegressor(cat_features=[0, 1, 2, 3], **QUIET).fit(form(codes), y)
    found = permgl.explain(model, form(codes), y, repeats=2)
    wanted = permgl.explain(model, form(codes), y, repeats=2, evaluator="model")
    assert found.evaluator == "trees"
    np.testing.assert_allclose(found.drops, wanted.drops, atol=1e-12)


@pytest.mark.parametrize("repeats", [2, 5])
def test_a_category_that_the_model_ignores_has_no_importance(repeats, X, rng, any_size):
    X["ignored"] = "the same in training"
    y = X.a + X.b + X.c
    model = catboost.CatBoostRegressor(cat_features=["ignored"], **QUIET).fit(X, y)
    X["ignored"] = rng.choice(list("pqrs"), 300)
    result = permgl.explain(model, X, y, repeats=repeats)
    assert result.evaluator == "trees"
    assert not result.drops[-1].any()


def test_trees_without_splits_take_the_shortcut(X, rng, any_size):
    X["shop"] = rng.choice(list("pqrs"), 300)
    model = catboost.CatBoostRegressor(depth=0, cat_features=["shop"], **QUIET).fit(X, X.a)
    result = permgl.explain(model, X, X.a)
    assert result.evaluator == "trees" and not result.drops.any()


def test_a_sum_of_models(X, any_size):
    parts = [catboost.CatBoostRegressor(**QUIET).fit(X, X[name]) for name in "ab"]
    result = permgl.explain(catboost.sum_models(parts), X, X.a + X.b)
    assert result.evaluator == "trees" and result.baseline > 0.9


def test_a_sum_that_catboost_cannot_save_is_called(X, rng, any_size):
    X["shop"] = rng.choice(list("pqrs"), 300)
    y = X.a + 3 * (X.shop > "q")
    parts = [catboost.CatBoostRegressor(cat_features=["shop"], **QUIET).fit(X, y) for _ in "ab"]
    model = catboost.to_regressor(catboost.sum_models(parts, ctr_merge_policy="KeepAllTables"))
    found = permgl.permutation_importance(model, X, y, random_state=0)
    wanted = permutation_importance(model, X, y, random_state=0)
    np.testing.assert_allclose(found.importances, wanted.importances, atol=1e-12)


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.replace(b"Model_v1", b"Model_v2"),
        lambda data: data[:8] + b"\xff" * 4 + data[12:],
        lambda data: data[: len(data) // 4],
    ],
    ids=["version", "header", "length"],
)
def test_a_model_in_an_unknown_format_is_called(change, X, any_size, monkeypatch):
    y = X.a + X.b
    model = catboost.CatBoostRegressor(**QUIET).fit(X, y)
    wanted = permgl.explain(model, X, y)
    monkeypatch.setattr("permgl.models.catboost.SavedModel", lambda data: SavedModel(change(data)))
    found = permgl.explain(model, X, y)
    assert wanted.evaluator == "trees" != found.evaluator
    np.testing.assert_allclose(found.drops, wanted.drops, atol=1e-12)


def test_categories_given_as_bytes_are_hashed_as_their_text(X, rng):
    codes = rng.integers(4, size=300)
    X["shop"] = np.array([b"p", "b'p'", b"q", "r"], object)[codes]
    model = catboost.CatBoostRegressor(cat_features=["shop"], **QUIET).fit(X, codes)
    saved = SavedModel(model._serialize_model())
    found = read_categories(model, saved, Table.of(X))
    wanted = read_categories(model, saved, Table.of(X.replace({b"p": "p", b"q": "q"})))
    np.testing.assert_array_equal(found.lookups[0].terms, wanted.lookups[0].terms)


def test_the_plain_model_is_read_as_log_odds(X):
    y = np.where(X.a > 0, "up", "down")
    model = catboost.train(catboost.Pool(X, y), {"loss_function": "Logloss", **QUIET})
    wanted = -log_loss(y, model.predict(X, prediction_type="Probability"))
    assert permgl.explain(model, X, y, metric="neg_log_loss").baseline == pytest.approx(wanted)


def test_a_ranker_and_an_unfitted_model_are_refused(X, tmp_path, from_files):
    y = (X.a > 0) * 1
    catboost.CatBoostRanker(**QUIET).fit(X, y, group_id=np.arange(300) // 10).save_model(
        tmp_path / "m.cbm"
    )
    with pytest.raises(PermglError, match="CatBoostRanker is a ranker"):
        from_files(tmp_path / "m.cbm", X.assign(y=y))
    with pytest.raises(PermglError, match="not fitted"):
        permgl.explain(catboost.CatBoostClassifier(), X, y)
