"""Which way and where: effects, interaction and regions."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.svm import LinearSVC

import permgl
from permgl.report.captions import effect_in_words
from permgl.result import evaluation_of


def table(rows=4000, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 3)), columns=list("abc"))


def explained(model, X, seed=0, **options):
    noise = np.random.default_rng([seed, 1]).normal(size=len(X)) / 2
    return permgl.explain(model, X, model(X) + noise, **options)


def brute(predict, X, name, values):
    return np.array([predict(X.assign(**{name: value})).mean(axis=0) for value in values])


@pytest.mark.parametrize("repeats", [2, 3, 4])
def test_few_repeats_do_not_flatten_a_curve(repeats):
    effect = evaluation_of(explained(lambda X: 2 * X.a, table(), repeats=repeats)).effect_of(0)
    slope = np.polyfit(np.array(effect.values, float), effect.prediction[:, 0], 1)[0]
    assert slope == pytest.approx(2, rel=0.01)


def test_an_effect_is_the_partial_dependence():
    X = table(5000)
    y = np.sin(2 * X.a) + X.b * (1 + X.c / 2)
    model = HistGradientBoostingRegressor(max_iter=30, random_state=0).fit(X, y)
    result = permgl.explain(model, X, y)
    for name in "ab":
        effect = result.effect(name)
        expected = brute(model.predict, X, name, effect.value)
        assert np.abs(effect.prediction - expected).max() < 0.03 * np.ptp(expected)
        assert effect.rows.sum() == pytest.approx(5000, abs=len(effect))
        assert ((effect.low <= expected) & (expected <= effect.high)).mean() >= 0.8  # fine steps


def test_effects_of_categories_dates_and_missing_values():
    X = table().assign(
        plan=np.resize(["free", "pro", "team"], 4000),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(4000) * 7 % 900, "D"),
    )
    X.loc[X.c > 1, "a"] = np.nan

    def model(rows):
        days = (rows.day - pd.Timestamp("2020-01-01")).dt.days
        return rows.a.fillna(-3) + 2 * (rows.plan == "pro") - days / 300

    result = explained(model, X)
    for name in ("plan", "day", "a"):
        effect = result.effect(name)
        expected = brute(model, X, name, effect.value)
        np.testing.assert_allclose(effect.prediction, expected, atol=0.06, err_msg=name)
    assert np.isnan(result.effect("a").value.iloc[-1])
    assert "highest at pro" in result.to_text() and "falls" in result.to_text()


@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_a_classifiers_effect_is_on_its_probabilities(cuts):
    X = table()
    y = np.array(["low", "mid", "top"])[np.digitize(X.a + X.b + X.c, cuts)]
    model = LogisticRegression(C=0.01).fit(X, y)
    effect = permgl.explain(model, X, y, **({"positive": "low"} if cuts == [0] else {})).effect("a")
    for index, label in enumerate(model.classes_[: 1 if cuts == [0] else 3]):
        own = effect[effect["class"] == label] if "class" in effect else effect
        expected = brute(model.predict_proba, X, "a", own.value)[:, index]
        np.testing.assert_allclose(own.prediction, expected, atol=0.025)


@pytest.mark.parametrize(
    ("model", "shares"),
    [
        (lambda X: X.a + np.sin(X.b), [0, 0, np.nan]),
        (lambda X: X.a * X.b + X.c, [1, 1, 0]),
        (lambda X: X.a * (1 + X.b), [0.5, 1, np.nan]),
        (lambda X: X.a * (2 + X.b) + X.b, [0.2, 0.5, np.nan]),
    ],
)
def test_interaction_equals_its_closed_form(model, shares):
    np.testing.assert_allclose(explained(model, table(8000)).interaction, shares, atol=0.04)


@pytest.mark.parametrize(
    ("shape", "word"),
    [(np.tanh, "rises"), (np.negative, "falls"), (np.square, "dips"), (np.cos, "peaks")],
)
def test_a_direction_in_a_word(shape, word):
    assert (
        evaluation_of(explained(lambda X: shape(X.a) + X.b, table())).effect_of(0).direction == word
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"conditional": True}, "Conditional"), ({"groups": {"both": ["a", "b"]}}, "group of col")],
)
def test_an_effect_is_refused_where_there_is_none(options, cause):
    with pytest.raises(permgl.PermglError, match=cause):
        explained(lambda X: X.a + X.b, table(300), **options).effect(0)


def test_regions_find_where_a_feature_matters():
    X = table().assign(term=np.resize(["36 months"] * 3 + ["60 months"], 4000))
    result = explained(lambda X: X.a * np.where(X.term == "60 months", 3, 1) + X.b, X)
    regions = result.regions("a")
    assert regions.rule.tolist() == ["term = 60 months", "term = 36 months"]
    assert regions.rows.tolist() == [1000, 3000]
    assert ((regions.low < [18, 2]) & (regions.high > [18, 2])).all()


def test_an_additive_model_has_no_regions():
    results = [explained(lambda X: X.a + X.b**2 + X.c, table(1500, s), s) for s in range(30)]
    assert np.mean([result.regions(name).empty for result in results for name in "ab"]) >= 0.9


def test_folds_whose_models_differ_add_no_interaction():
    X = table(200)
    result = permgl.explain(Ridge(), X, X.a + np.random.default_rng(1).normal(size=200), cv=5)
    assert result.interaction.max() < 0.05


class Wave(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict(self, X):
        return np.asarray(5 * np.sin(X.b / 3) + X.a)


def series():
    X = table(2000)
    return X.assign(b=np.arange(2000) / 100 + X.b / 10, c=np.arange(2000) / 100 + X.c)


def test_a_series_in_folds_gives_one_curve():
    X = series()
    result = permgl.explain(Wave(), X, Wave().predict(X) + table(2000, 1).a, cv=5, time=X.index)
    effect = result.effect("b")
    np.testing.assert_allclose(effect.prediction, 5 * np.sin(effect.value / 3), atol=0.2)
    assert np.ptp(result.effect("c").prediction) < 1e-9, "it drifts too, but is not used"


def test_folds_at_different_levels_leave_another_features_curve_alone():
    X = series()
    model = HistGradientBoostingRegressor(max_iter=30)
    result = permgl.explain(model, X, X.a + X.b + table(2000, 1).a, cv=5, time=X.index)
    assert evaluation_of(result).effect_of(0).direction == "rises"
    assert np.diff(result.effect("a").prediction).min() > -0.5


def test_an_infinite_value_bends_no_curve():
    X = table()
    X.loc[::40, "a"] = np.inf
    effect = explained(lambda X: X.a.clip(upper=5), X).effect("a")
    inner = effect[effect.value < 1.5]
    np.testing.assert_allclose(inner.prediction, inner.value, atol=0.05)


def test_the_sentence_on_an_effect_tells_of_missing_values():
    X = table()
    X.loc[::10, "a"] = np.nan
    effect = evaluation_of(explained(lambda X: X.a.fillna(4), X)).effect_of(0)
    assert re.search(r"Where a is missing, it is (3\.9|4\.0)", effect_in_words("a", effect))


def effect(result, feature=0):
    return evaluation_of(result).effect_of(feature)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_jump_in_the_outermost_rows_is_part_of_the_curve(sign):
    X = table(10_000)
    found = effect(explained(lambda X: 5 * (sign * X.a > 2.6) - sign * X.a / 10 + X.b, X))
    assert found.prediction.max() > 4.5
    assert found.direction == ("rises" if sign > 0 else "falls")


@pytest.mark.parametrize("every", [10, 100, 400])
def test_a_mostly_zero_column_has_a_direction(every):
    X = table()
    X["a"] = np.where(np.arange(len(X)) % every, 0, 5 + X.a.abs())
    found = effect(explained(lambda X: X.a + X.b, X))
    assert found.direction == "rises" and found.values[0] == 0
    assert found.rows.min() >= 5


def test_a_column_with_no_shared_values_has_no_curve():
    X = table(500).assign(note=[f"note {i}" for i in range(500)])
    with pytest.raises(permgl.PermglError, match="only a few rows"):
        explained(lambda X: X.a + X.note.str.len(), X).effect("note")


def test_a_direction_needs_the_support_of_the_band():
    X = table()
    X["a"] = np.where(np.arange(len(X)) < 3, 9.0, 0.0)  # too few rows for a point of their own
    result = explained(lambda X: X.a + X.b, X)
    assert effect(result, 0).direction == "no clear direction"
    assert effect(result, 2).direction == "no net effect"
    assert np.ptp(effect(result, 2).prediction) == 0


def test_an_additive_category_with_many_levels_has_no_interaction():
    X = table().assign(a=pd.Categorical(np.arange(4000) % 300))
    levels = np.random.default_rng(0).normal(size=300)
    assert explained(lambda X: levels[X.a.cat.codes] + X.b, X).interaction[0] < 0.01


def stumps(classes):
    from lightgbm import LGBMClassifier

    return LGBMClassifier(max_depth=1, n_estimators=30, learning_rate=0.5, verbose=-1), classes


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (LogisticRegression(), 2),
        (LogisticRegression(), 3),
        (LinearSVC(), 2),
        stumps(2),
        stumps(3),
        (PoissonRegressor(alpha=0), None),
    ],
)
def test_a_model_that_adds_up_on_its_link_scale_has_no_interaction(model, classes, tmp_path):
    X = table()
    rng = np.random.default_rng(1)
    if classes is None:
        y = rng.poisson(np.exp(X.a + X.b / 2))
    else:
        y = np.digitize(2 * X.a + X.b + rng.logistic(size=len(X)), [3, 4][: classes - 1])
    result = permgl.explain(model.fit(X, y), X, y)
    assert result.interaction[:2].max() < 0.02
    result.save(tmp_path / "study.permgl")
    saved = evaluation_of(permgl.load(tmp_path / "study.permgl"))
    assert saved.study.predictions.link == evaluation_of(result).study.predictions.link


def test_the_scale_names_the_target_and_its_class():
    X = table(300)
    y = pd.Series(np.where(X.a > 0, "yes", "no"), name="deny")
    found = effect(permgl.explain(lambda X: expit(X.a), X, y))
    assert found.scale == "predicted probability that deny = yes"


def test_regions_add_up_to_the_importance():
    result = explained(
        lambda X: X.a * np.where(X.b > 1.2, 5, 1), table(), metric="neg_mean_squared_error"
    )
    regions = result.regions("a")
    assert regions.rows.sum() == 4000
    assert np.average(regions.importance, weights=regions.rows) == pytest.approx(result.mean[0])
    assert np.average(regions.relative, weights=regions.rows) == pytest.approx(1)


@pytest.mark.parametrize("copy", [np.exp, np.abs, lambda a: np.where(a > 1.2, "high", "low")])
def test_a_copy_of_the_feature_makes_no_region(copy):
    X = table()
    X["twin"] = copy(X.a)
    regions = explained(lambda X: 3.0 * (X.a.abs() > 1.2) * np.where(X.b > 0, 2, 1), X).regions("a")
    assert len(regions) and not regions.rule.str.contains("twin").any()


def test_no_ratio_is_given_to_an_importance_that_may_be_zero():
    X = table()
    y = X.a * np.where(X.b > 0, 1.15, -1)  # the model is right on one side and wrong on the other
    result = permgl.explain(lambda X: X.a, X, y)
    assert result.interval[0, 0] < 0 < result.mean[0]
    assert len(result.regions("a")) > 1 and result.regions("a").relative.isna().all()


@pytest.mark.parametrize("repeats", [2, 3, 10])
def test_a_linear_model_shows_no_interaction_in_small_folds(repeats):
    X = np.random.default_rng(0).normal(size=(100, 3))
    result = permgl.explain(Ridge(), X, X.sum(axis=1), cv=5, repeats=repeats)
    assert not (result.interaction > 0.02).any()


def test_a_column_of_whole_numbers_has_whole_points():
    X = pd.DataFrame({"visits": np.random.default_rng(0).geometric(0.02, 2000), "z": 0.0})
    curve = permgl.explain(lambda X: 2.0 * X.visits, X).effect("visits")
    assert (curve.value % 1 == 0).all()
    assert curve.value.is_unique


def test_a_large_table_that_repeats_every_few_rows_has_all_its_values_on_the_curves():
    rows = np.arange(150_000)
    X = pd.DataFrame({"hour": rows % 24, "shop": pd.Categorical.from_codes(rows % 3, list("abc"))})
    result = permgl.explain(lambda X: X.hour + 10.0 * (X.shop == "b"), X, repeats=2)
    assert result.effect("hour").value.tolist() == list(range(24))
    assert result.effect("shop").prediction.tolist() == pytest.approx([11.5, 21.5, 11.5], abs=0.1)
    assert result.effect("hour", "shop").shop.unique().tolist() == ["a", "b", "c"]
