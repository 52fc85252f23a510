import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

WEIGHTS = np.array([2.0, 1.0])


def sample(rng, rows, classify):
    X = rng.standard_normal((rows, 2))
    signal = X @ WEIGHTS + 0.5 * rng.standard_normal(rows)
    return X, (signal > 1).astype(int) if classify else signal


@pytest.mark.parametrize(
    ("metrics", "options"),
    [
        (("accuracy", "balanced_accuracy", "roc_auc"), {}),
        (("neg_mean_squared_error", "r2", "neg_root_mean_squared_error"), {}),
        (("neg_mean_absolute_error", "neg_root_mean_squared_error"), {"ratio": True}),
        (("r2",), {"sample_weight": np.resize([1.0, 3.0], 500)}),
    ],
    ids=["classes", "numbers", "ratios", "weights"],
)
def test_intervals_cover_the_importance_on_new_data(explain, metrics, options):
    rng, classify = np.random.default_rng(0), "accuracy" in metrics
    model = (LogisticRegression() if classify else Ridge()).fit(*sample(rng, 2000, classify))
    ratio = options.get("ratio", False)
    population = explain(
        model, *sample(rng, 300_000, classify), metric=metrics, repeats=2, ratio=ratio
    )
    covered = {name: [] for name in metrics}
    for seed in range(250):
        result = explain(model, *sample(rng, 500, classify), metric=metrics, seed=seed, **options)
        for name in metrics:
            low, high = result[name].interval.T
            covered[name].append((low <= population[name].mean) & (population[name].mean <= high))
    for name in metrics:
        assert 0.92 <= np.mean(covered[name]) <= 0.98, name


def test_an_absent_interval_is_explained(explain, numeric):
    X, y = numeric[0], numeric[1]["binary"]
    model = LogisticRegression().fit(X, y)
    model.coef_[0, 3] = 0
    result = explain(model, X, y, metric=("accuracy", "roc_auc_ovo"))
    assert np.isfinite(result.interval[0]).all() and result.interval[3].tolist() == [0, 0]
    assert np.isnan(result["roc_auc_ovo"].interval).all()
    assert not any(result.withheld) and "one vs one" in result.notes[-1]
    for each in (result, result["roc_auc_ovo"]):
        assert each.indistinct[3] and not each.indistinct[0]


@pytest.mark.parametrize(("metric", "repeats"), [("accuracy", 1), ("accuracy", 10), ("f1", 1)])
def test_one_row_that_always_breaks_is_no_evidence(explain, numeric, metric, repeats):
    X = numeric[0]

    def model(rows):
        return (rows[:, 0] > 0) ^ ((rows[:, 0] == X[0, 0]) & (rows[:, 1] != X[0, 1]))

    result = explain(model, X, model(X), task="classification", metric=(metric,), repeats=repeats)
    assert result.drops[1].min() > 0 and result.indistinct[1]
    assert metric == "f1" or not result.indistinct[0]


def test_auc_has_intervals_with_a_handful_of_positives(explain, numeric):
    X, y = numeric[0], numeric[1]["number"] > 4.5
    result = explain(LogisticRegression().fit(X, y), X, y, metric=("roc_auc",))
    assert (np.diff(result.interval) > 0).all() and not any(result.withheld)


def test_only_the_standard_error_shrinks_with_more_repeats(explain, numeric):
    X, y = numeric[0], numeric[1]["number"]
    one, few, many = (explain(Ridge().fit(X, y), X, y, repeats=k) for k in (1, 20, 500))
    np.testing.assert_array_equal(many.drops[:, :20], few.drops)
    assert np.isnan(one.sem).all() and (many.sem < few.sem / 3).all()
    np.testing.assert_allclose(np.diff(many.interval), np.diff(few.interval), rtol=0.2)


@pytest.mark.parametrize("conditional", [False, True])
def test_weights_equal_copies_of_the_rows(explain, conditional):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2))
    X[:, 0] = X[:, 0] + X[:, 1] > 0
    y = X[:, 0] + 0.5 * X[:, 1] + 0.3 * rng.normal(size=4000)
    weight = np.where(X[:, 0], 1, 9)
    copies = np.repeat(np.arange(4000), weight)
    results = [
        explain(lambda Z: Z @ [1, 0.5], rows, target, conditional=conditional, **options)
        for rows, target, options in ((X, y, {"sample_weight": weight}), (X[copies], y[copies], {}))
    ]
    assert results[0].mean[0] == pytest.approx(
        results[1].mean[0], rel=0.15 if conditional else 0.03
    )


def test_a_row_without_weight_never_donates(explain):
    X = np.random.default_rng(0).normal(size=(300, 2))
    X[::3, 1] = 1e6
    weight = np.resize([0.0, 1.0, 2.5], 300)
    result = explain(lambda Z: Z[:, 0] + (Z[:, 1] > 100), X, X[:, 0], sample_weight=weight)
    assert not result.drops[1].any()


def test_a_used_column_that_changes_no_label_has_an_interval_of_one_row(explain):
    X = np.random.default_rng(0).choice([-1.0, 1.0], (200, 2))
    model = LogisticRegression().fit(X, X[:, 0] > 0)
    result = explain(model, X, X[:, 0] > 0, metric=("accuracy",))
    assert result.interval[1] == pytest.approx([-1 / 200, 1 / 200])


def test_r2_of_a_skewed_target_has_the_interval_of_squared_error(explain):
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(500, 2))
    y = X @ WEIGHTS + rng.normal(size=500)
    result = explain(Ridge().fit(X, y), X, y, metric=("r2", "neg_mean_squared_error"))
    np.testing.assert_allclose(result.interval * y.var(), result["neg_mean_squared_error"].interval)
