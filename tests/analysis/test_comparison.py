import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

import permgl

MSE = "neg_mean_squared_error"


def sample(seed, rows=600):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "<c>"])
    return X, X.a + X.b + rng.normal(size=rows)


def old(X):
    return X.a + X.b


def new(X):
    return X.a + 1.2 * X.b


def difference(comparison, feature):
    frame = comparison.to_frame()
    return frame[(frame.name == "new") & (frame.feature == feature)].iloc[0]


def compared(seed, later):
    """Under squared error b's importance is 2 for the old model, and 2.4 for the new one."""
    first = permgl.explain(old, *sample(seed), metric=MSE, repeats=3)
    second = permgl.explain(new, *sample(later), metric=MSE, repeats=3)
    return permgl.compare({"old": first, "new": second})


@pytest.mark.parametrize("paired", [True, False])
def test_intervals_of_differences_cover(paired):
    comparisons = [compared(s, s if paired else s + 1000) for s in range(150)]
    found = [difference(each, "b") for each in comparisons]
    assert 0.9 <= np.mean([each.low < 0.4 < each.high for each in found]) <= 0.985

    scores = pd.DataFrame([each.scores.iloc[1] for each in comparisons])
    assert ((scores.low < -0.04) & (scores.high > -0.04)).mean() >= 0.9
    exact = np.sqrt((4 * 0.04 + 2 * 0.04**2 if paired else 2 + 2 * 1.04**2) / 600)
    assert (scores.high - scores.low).mean() / 2 == pytest.approx(1.96 * exact, rel=0.1)


def test_the_output_says_whether_rows_are_paired():
    paired, unpaired = compared(0, 0), compared(0, 1)
    assert "row by row" in paired.to_text() and "unpaired" in unpaired.to_text().lower()
    narrow, wide = difference(paired, "b"), difference(unpaired, "b")
    assert narrow.high - narrow.low < (wide.high - wide.low) / 3
    assert paired.to_frame().feature[0] == "b"


def test_features_are_matched_by_name():
    X, y = sample(0)
    first, second = permgl.explain(old, X, y), permgl.explain(old, X[["b", "a"]], y)
    comparison = permgl.compare({"old": first, "new": second})
    assert difference(comparison, "a").difference == pytest.approx(0, abs=1e-12)
    assert "<c>" in comparison.to_text() and "<c>" not in comparison._repr_html_()
    assert json.loads(comparison.to_json())


@pytest.mark.parametrize("options", [{"metric": MSE}, {"ratio": True}, {"conditional": True}])
def test_unlike_importances_are_refused(options):
    results = [permgl.explain(old, *sample(0)), permgl.explain(old, *sample(0), **options)]
    with pytest.raises(permgl.PermglError, match="cannot be compared"):
        permgl.compare(results)


def test_tables_that_are_sorted_by_class_are_not_taken_for_the_same_rows():
    y = np.arange(600) >= 300

    def result(seed):
        return permgl.explain(lambda X: X.a > 0.5, sample(seed)[0].add(y, axis=0), y)

    assert not permgl.compare([result(0), result(1)]).to_frame().query("name == '2'").paired.any()
    assert permgl.compare([result(0), result(0)]).to_frame().query("name == '2'").paired.all()


def findings(*results):
    return " ".join(json.loads(permgl.compare(results).to_json())["findings"])


def test_a_new_bias_is_sized_and_blamed_on_no_column():
    X, y = sample(1)
    first = permgl.explain(old, *sample(0))
    later = permgl.explain(old, X, y + 2)
    scores = permgl.compare([first, later]).scores
    assert scores.mean_target[1] == pytest.approx(y.mean() + 2)
    assert scores.mean_prediction[1] == pytest.approx(old(X).mean())
    text = findings(first, later)
    assert text.startswith("R² fell from") and "under-predicts by 2.0" in text
    assert "explains about all" in text and "No fault in a column" in text


def test_other_targets_classes_and_weights_are_said():
    X, y = sample(0)
    price = permgl.explain(old, X, y.rename("price"))
    assert "The targets differ" in findings(price, permgl.explain(old, X, y.rename("rent")))
    weighted = [permgl.explain(old, X, y, sample_weight=X[name].abs()) for name in "ab"]
    assert "have weights in 2 but not in 1" in findings(price, weighted[0])
    assert "have other weights" in findings(*weighted)
    assert "weights" not in findings(weighted[0], weighted[0])
    model = LogisticRegression().fit(X, y > 0)
    sides = [permgl.explain(model, X, y > 0, positive=each) for each in (True, False)]
    assert "The positive classes differ" in findings(*sides)


def test_files_and_pickles_explain_a_change_as_live_results_do(tmp_path):
    X, y = sample(1)
    results = [permgl.explain(old, *sample(0)), permgl.explain(old, X.assign(a=-X.a), y)]
    live = permgl.compare(results)
    assert live.suspects == ["a"]
    for index, result in enumerate(results):
        result.save(tmp_path / f"{index}.permgl")
        (tmp_path / f"{index}.json").write_text(result.to_json())
    saved = permgl.compare([permgl.load(tmp_path / f"{index}.permgl") for index in (0, 1)])
    assert saved.to_json() == live.to_json() == pickle.loads(pickle.dumps(live)).to_json()
    bare = permgl.compare([permgl.load(tmp_path / f"{index}.json") for index in (0, 1)])
    pd.testing.assert_frame_equal(bare.scores, live.scores)
    assert not bare.suspects and "hold no rows" in bare.to_json()


def test_rows_in_other_folds_are_not_paired_although_their_targets_line_up():
    y = np.repeat(np.arange(10), 100)
    noise = np.random.default_rng(0).normal(size=(len(y), 2))
    X = pd.DataFrame(noise + y[:, None] * [1, 0.5], columns=["a", "b"])
    results = []
    for seed, strength in enumerate((1, 1e-4)):
        folds = StratifiedKFold(5, shuffle=True, random_state=seed)
        model = LogisticRegression(C=strength, max_iter=500)
        results.append(permgl.explain(model, X, y, cv=folds, repeats=2))
    comparison = permgl.compare(results)
    assert comparison.scores.high[1] < 0
    assert comparison.suspects == []
    assert "has changed in" not in comparison.to_text()


def test_a_bias_whose_removal_leaves_the_metrics_domain_is_still_reported():
    def rate(X):
        return np.exp(X.a) + X.b.abs()

    X, _ = sample(0)
    y = np.random.default_rng(1).poisson(rate(X)) + 0.01
    tables = X, X.assign(b=10 * X.b)
    results = [permgl.explain(rate, each, y, metric="neg_mean_poisson_deviance") for each in tables]
    comparison = permgl.compare(results)
    assert comparison.suspects == ["b"]
    assert "over-predicts" in comparison.to_text()


def test_a_category_with_many_levels_does_not_seem_to_shift():
    def result(seed):
        X, y = sample(seed, 1000)
        X["shop"] = pd.Categorical(np.random.default_rng(seed).integers(200, size=len(X)))
        return permgl.explain(old, X, y, repeats=1)

    texts = [permgl.compare([result(seed), result(seed + 10)]).to_text() for seed in range(6)]
    assert sum("shop shifted" in text for text in texts) <= 1


def test_a_cross_validated_difference_in_score_says_that_it_leaves_out_refits():
    X, y = sample(0)
    models = LogisticRegression(), LogisticRegression(C=1e-4)
    options = {"metric": "neg_log_loss", "repeats": 2}
    refitted = [permgl.explain(model, X, y > 0, cv=3, **options) for model in models]
    fitted = [permgl.explain(model.fit(X, y > 0), X, y > 0, **options) for model in models]
    assert "leaves out the variation from refitting" in permgl.compare(refitted).to_json()
    assert "is beyond chance." in permgl.compare(fitted).to_json()
