"""A model is judged as it was trained: on its quantiles, with its offset, and with weights."""

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import PoissonRegressor, QuantileRegressor, Ridge
from sklearn.metrics import accuracy_score, log_loss, mean_pinball_loss, r2_score
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import permgl
from permgl import PermglError
from permgl.loading import load
from permgl.sources import Files, Given

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(400, 3)), columns=["a", "b", "c"])
SPREAD = (3 * X.a + (0.2 + 5 * expit(3 * X.b)) * RNG.normal(size=400)).to_numpy()
OFFSET = np.log(RNG.uniform(0.1, 1.2, 400))
COUNTS = RNG.poisson(np.exp(1.5 + 0.6 * X.a + OFFSET)).astype(float)
FLAGS = (RNG.random(400) < expit(X.a + 0.7 + OFFSET)) * 1
WEIGHT = RNG.integers(1, 20, 400)
LIGHTGBM = {"n_estimators": 40, "max_depth": 2, "verbose": -1, "n_jobs": 1, "random_state": 0}
XGBOOST = {"n_estimators": 15, "max_depth": 2, "n_jobs": 1}
CATBOOST = {"iterations": 20, "verbose": 0, "thread_count": 1, "allow_writing_files": False}


def catboost(kind="CatBoostRegressor", **settings):
    return getattr(pytest.importorskip("catboost"), kind)(**CATBOOST, **settings)


@pytest.mark.parametrize(
    ("make", "quantiles"),
    [
        (lambda: HistGradientBoostingRegressor(loss="quantile", quantile=0.9, max_iter=9), [0.9]),
        (lambda: GradientBoostingRegressor(loss="quantile", alpha=0.2, n_estimators=9), [0.2]),
        (lambda: make_pipeline(StandardScaler(), QuantileRegressor(quantile=0.8, alpha=0)), [0.8]),
        (lambda: lightgbm.LGBMRegressor(objective="quantile", alpha=0.95, **LIGHTGBM), [0.95]),
        (
            lambda: xgboost.XGBRegressor(
                objective="reg:quantileerror", quantile_alpha=[0.05, 0.5, 0.95], **XGBOOST
            ),
            [0.05, 0.5, 0.95],
        ),
        (lambda: catboost(loss_function="MultiQuantile:alpha=0.1,0.9"), [0.1, 0.9]),
    ],
)
def test_a_quantile_model_gets_the_pinball_loss(make, quantiles, tmp_path):
    model = make().fit(X, SPREAD)
    outputs = model.predict(X).reshape(400, -1).T
    losses = [
        mean_pinball_loss(SPREAD, output, alpha=quantile, sample_weight=WEIGHT)
        for output, quantile in zip(outputs, quantiles, strict=True)
    ]
    result = permgl.explain(model, X, SPREAD, sample_weight=WEIGHT, repeats=2)
    assert result.baseline == pytest.approx(-np.mean(losses))
    assert not result.warnings
    assert "pinball" in str(result)
    result.save(tmp_path / "study.permgl")
    assert permgl.load(tmp_path / "study.permgl").rescore(result.metric).baseline == result.baseline
    assert permgl.explain(make(), X, SPREAD, cv=2, repeats=1).metric == result.metric


def by_hand(score):
    """The drop of `score(table)` in permgl's first shuffle of each column."""
    scorer = lambda model, table, y: score(table)  # noqa: E731
    options = {"scoring": scorer, "n_repeats": 1, "random_state": 0}
    return permgl.permutation_importance(Ridge().fit(X, COUNTS), X, COUNTS, **options).importances


def poisson_lightgbm(rows=slice(None)):
    model = lightgbm.LGBMRegressor(objective="poisson", **LIGHTGBM)
    model.fit(X.iloc[rows], COUNTS[rows], init_score=OFFSET[rows])
    return model, lambda table, offset: np.exp(model.predict(table, raw_score=True) + offset)


def poisson_xgboost(rows=slice(None)):
    model = xgboost.XGBRegressor(objective="count:poisson", **XGBOOST)
    model.fit(X.iloc[rows], COUNTS[rows], base_margin=OFFSET[rows])
    return model, lambda table, offset: model.predict(table, base_margin=offset)


def squared_xgboost(rows=slice(None)):
    model = xgboost.XGBRegressor(**XGBOOST)
    model.fit(X.iloc[rows], COUNTS[rows], base_margin=OFFSET[rows])
    return model, lambda table, offset: model.predict(table, base_margin=offset)


def poisson_catboost(rows=slice(None)):
    model = catboost(loss_function="Poisson", learning_rate=0.1)
    model.fit(X.iloc[rows], COUNTS[rows], baseline=OFFSET[rows])
    pool = pytest.importorskip("catboost").Pool
    return model, lambda table, offset: model.predict(pool(table, baseline=offset))


def poisson_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    model = sm.Poisson(COUNTS, sm.add_constant(X), exposure=np.exp(OFFSET)).fit(disp=0)
    return model, lambda table, offset: model.predict(sm.add_constant(table), offset=offset)


def poisson_rate():
    model = PoissonRegressor().fit(X, COUNTS / np.exp(OFFSET), sample_weight=np.exp(OFFSET))
    return model, lambda table, offset: model.predict(table) * np.exp(offset)


BOOSTERS = [poisson_lightgbm, poisson_xgboost, squared_xgboost, poisson_catboost]


@pytest.mark.parametrize("fit", [*BOOSTERS, poisson_statsmodels, poisson_rate])
def test_an_offset_stays_with_its_row(fit, any_size):
    model, predict = fit()
    expected = by_hand(lambda table: r2_score(COUNTS, predict(table, OFFSET)))
    scorer = lambda model, table, y: r2_score(y, model.predict(table))  # noqa: E731
    metrics = ["r2"] if fit is poisson_statsmodels else ["r2", scorer]
    result = permgl.explain(
        model, X.assign(o=OFFSET), COUNTS, offset="o", metric=metrics, repeats=1
    )
    assert result.features == ("a", "b", "c")
    assert result.baseline == pytest.approx(r2_score(COUNTS, predict(X, OFFSET)), abs=1e-5)
    for name in result.metrics:
        assert_allclose(result[name].drops, expected, atol=1e-5)


@pytest.mark.parametrize("fit", BOOSTERS)
def test_an_offset_reaches_the_fits_of_cv(fit):
    splits = list(KFold(2).split(X))
    result = permgl.explain(fit()[0], X, COUNTS, offset=OFFSET, cv=splits, metric="neg_max_error")
    errors = [COUNTS[test] - fit(train)[1](X.iloc[test], OFFSET[test]) for train, test in splits]
    assert result.baseline == pytest.approx(-np.abs(errors).max(axis=1).mean(), rel=1e-4)


@pytest.mark.parametrize("native", [False, True])
def test_an_offset_moves_a_classifiers_probabilities_and_labels(native):
    model = xgboost.XGBClassifier(**XGBOOST).fit(X, FLAGS, base_margin=OFFSET)
    given = model.get_booster() if native else model
    result = permgl.explain(given, X, FLAGS, offset=OFFSET, metric=["neg_log_loss", "accuracy"])
    chances = model.predict_proba(X, base_margin=OFFSET)
    assert result.baseline == pytest.approx(-log_loss(FLAGS, chances), abs=1e-6)
    assert result["accuracy"].baseline == accuracy_score(FLAGS, chances[:, 1] > 0.5)


@pytest.mark.parametrize("fit", [poisson_lightgbm, poisson_xgboost, poisson_rate])
def test_a_model_that_had_an_offset_says_so(fit):
    model, _ = fit()
    assert "offset" in permgl.explain(model, X, COUNTS, repeats=1).warnings[0]
    assert not permgl.explain(model, X, COUNTS, offset=OFFSET, repeats=1).warnings
    assert not permgl.explain(clone(model).fit(X, COUNTS), X, COUNTS, repeats=1).warnings


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (KNeighborsRegressor().fit(X, COUNTS), {"offset": OFFSET}, "does not know how"),
        (Ridge().fit(X, COUNTS), {"offset": OFFSET[1:]}, "one number for each"),
        (Ridge().fit(X, COUNTS), {"offset": np.full(400, -np.inf)}, "finite"),
        (Ridge().fit(X, COUNTS), {"offset": "years"}, "years"),
        (Ridge(), {"offset": OFFSET, "cv": 2}, "fit takes no offset"),
        (poisson_lightgbm()[0], {"cv": 2}, "fitted with an offset"),
        (Ridge().fit(X, COUNTS), {"fit_params": {"sample_weight": WEIGHT}}, "only with cv"),
        (Ridge(), {"cv": 2, "groups": np.arange(400) // 4}, "unit"),
    ],
)
def test_what_cannot_be_judged_as_trained_is_refused(model, options, message):
    with pytest.raises(PermglError, match=message):
        permgl.explain(model, X, COUNTS, **options)


def test_an_offset_cannot_move_labels_alone():
    model = xgboost.XGBClassifier(**XGBOOST).fit(X, FLAGS)
    with pytest.raises(PermglError, match="does not know how"):
        permgl.explain(model.predict, X, FLAGS, offset=OFFSET)


def test_a_model_of_the_logarithm_is_recognised():
    prices = np.exp(11 + 0.4 * X.a + 0.1 * RNG.normal(size=400)).rename("price")
    result = permgl.explain(Ridge().fit(X, np.log(prices)), X, prices)
    assert "predict the logarithm of 'price'" in result.warnings[0]
    useless = permgl.explain(Ridge().fit(X, prices[::-1]), X, prices)
    assert not any("logarithm" in warning for warning in useless.warnings)


def test_fit_params_are_split_by_fold_where_they_have_a_value_for_each_row():
    y = np.where(np.arange(400) % 9 == 0, np.nan, SPREAD)  # rows without a target are left out
    fit_params = {"sample_weight": pd.Series(WEIGHT), "feature_name": ["x", "y", "z"]}
    model = lightgbm.LGBMRegressor(**LIGHTGBM)
    problem = load(Given(model, X.to_numpy(), y, cv=KFold(2), fit_params=fit_params))
    train = np.flatnonzero(~np.isnan(y))[178:]
    expected = clone(model).fit(X.to_numpy()[train], y[train], sample_weight=WEIGHT[train])
    copy = problem.folds[0].model.model
    assert copy.feature_name_ == ["x", "y", "z"]
    assert_allclose(copy.booster_.predict(X), expected.booster_.predict(X))


@pytest.mark.parametrize("named", [True, False])
def test_a_file_gives_weights_and_offsets(named, tmp_path):
    table = X if named else X.to_numpy()
    model = lightgbm.LGBMRegressor(objective="poisson", **LIGHTGBM)
    joblib.dump(model.fit(table, COUNTS, init_score=OFFSET), tmp_path / "m.joblib")
    y = np.where(np.arange(400) == 5, np.nan, COUNTS)
    X.assign(w=WEIGHT, o=OFFSET, y=y).to_csv(tmp_path / "t.csv", index=False)
    problem = load(Files(tmp_path / "t.csv", "y", tmp_path / "m.joblib", weight="w", offset="o"))
    assert len(problem.table.names) == 3
    assert_allclose(problem.weight, np.delete(WEIGHT, 5))
    assert_allclose(problem.offset, np.delete(OFFSET, 5))


def test_the_default_model_is_fitted_with_the_weights(tmp_path):
    heavy = np.arange(400) % 2
    y = np.where(heavy, X.a, -X.a)
    X.assign(w=heavy + 0.001, y=y).to_csv(tmp_path / "t.csv", index=False)
    problem = load(Files(tmp_path / "t.csv", "y", weight="w"))
    assert problem.table.names == ("a", "b", "c")
    assert r2_score(X.a, problem.model.model.predict(X)) > 0.8
    with pytest.raises(PermglError, match="--model"):
        load(Files(tmp_path / "t.csv", "y", offset="w"))
