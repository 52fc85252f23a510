"""LightGBM and XGBoost get the very columns that they were fitted on."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

import permgl
from permgl import PermglError

SMALL = {"n_estimators": 10, "n_jobs": 1}


def mixed_table(rng, rows=300):
    """Columns of whole numbers and of categories, of every kind and in a random order."""
    X, declared = pd.DataFrame(), []
    for j in range(5):
        low, count = int(rng.integers(0, 3)), int(rng.integers(2, 6))
        numbers = rng.permutation(np.arange(low, low + count))
        levels = [numbers, numbers.astype(str), [f"level {n}" for n in numbers]][rng.integers(3)]
        plain = rng.random() < 0.4
        values = pd.Categorical(rng.choice(levels, rows), sorted(levels), rng.random() < 0.5)
        X[f"c{j}"] = rng.choice(numbers, rows) if plain else values
        declared += [f"c{j}"] * (rng.random() < 0.5)
    y = sum(rng.normal(size=6)[pd.factorize(X[name])[0]] for name in X)
    return X, y, declared if declared and rng.random() < 0.7 else "auto"


@pytest.mark.parametrize("seed", range(12))
def test_lightgbm_with_any_mix_of_categories(seed, audit):
    X, y, declared = mixed_table(np.random.default_rng(seed))
    model = lightgbm.LGBMRegressor(verbose=-1, **SMALL).fit(X, y, categorical_feature=declared)
    audit(model, X, y)
    assert permgl.explain(model, X, y, repeats=1).baseline == pytest.approx(model.score(X, y))


def test_lightgbm_levels_that_fit_two_columns_are_not_guessed(rng, from_files):
    X = pd.DataFrame({"p": rng.integers(0, 2, 300), "q": rng.integers(0, 2, 300)})
    X["q"] = pd.Categorical(X.q, [1, 0], ordered=True)
    y = X.p + 2 * X.q.cat.codes
    model = lightgbm.LGBMRegressor(verbose=-1, **SMALL).fit(X, y)
    with pytest.raises(PermglError, match="both 'p', 'q' fit"):
        from_files(model, X.assign(y=y))
    assert permgl.explain(model, X, y).baseline == pytest.approx(model.score(X, y))


@pytest.mark.parametrize("kind", [lightgbm.LGBMRegressor, xgboost.XGBRegressor])
def test_a_category_of_numbers_is_read_as_the_numbers_of_training(kind, X, rng):
    X["stars"] = rng.integers(3, 8, 300)
    model = kind(verbosity=0 if kind is xgboost.XGBRegressor else -1, **SMALL).fit(X, X.stars + X.a)
    result = permgl.explain(model, X.astype({"stars": "category"}), X.stars + X.a, repeats=1)
    assert result.baseline == pytest.approx(model.score(X, X.stars + X.a))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "int64"])
def test_xgboost_gets_levels_in_their_type(dtype, X, rng, audit):
    X["month"] = pd.Series(rng.integers(1, 13, 300), dtype=dtype).astype("category")
    y = X.a + X.month.astype(int) % 3
    audit(xgboost.XGBRegressor(enable_categorical=True, **SMALL).fit(X, y), X, y)


def test_xgboosts_number_for_missing_values(X, audit, tmp_path, from_files):
    y = X.a.where(X.c < 1, 3) + X.b
    X["a"] = X.a.where(X.c < 1, -999)
    X = X[["a", "b"]]
    model = xgboost.XGBRegressor(missing=-999, **SMALL).fit(X, y)
    assert not audit(model, X, y).warnings
    model.save_model(path := tmp_path / "m.json")
    assert "If -999 did" in from_files(path, X.assign(y=y)).warnings[0]
    assert not audit(model, X, y, saved=path, table=X.mask(X == -999)).warnings


def test_early_stopping(X, rng, audit, tmp_path, from_files):
    y = X.a + rng.normal(size=300)
    later = [(X[200:], y[200:])]
    model = xgboost.XGBRegressor(early_stopping_rounds=5, n_jobs=1)
    model.fit(X[:200], y[:200], eval_set=later, verbose=False)
    model.save_model(tmp_path / "m.ubj")
    audit(model, X, y, saved=tmp_path / "m.ubj")
    best = model.best_iteration + 1
    assert f"booster[:{best}]" in from_files(model.get_booster(), X.assign(y=y)).notes[0]
    assert not any(
        "rounds" in n for n in audit(model, X, y, saved=model.get_booster()[:best]).notes
    )

    stop = lightgbm.early_stopping(5, verbose=False)
    model = lightgbm.LGBMRegressor(verbose=-1, n_jobs=1)
    model.fit(X[:200], y[:200], eval_set=later, callbacks=[stop])
    audit(model, X, y, saved=model.booster_)


def test_the_boosters_of_several_folds_are_refused(X):
    settings, rows = {"verbose": -1}, lightgbm.Dataset(X, X.a)
    found = lightgbm.cv(settings, rows, 1, nfold=2, stratified=False, return_cvbooster=True)
    with pytest.raises(PermglError, match="one of its boosters"):
        permgl.explain(found["cvbooster"], X, X.a)
