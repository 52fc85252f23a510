import json

import numpy as np
import pandas as pd
import pytest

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
    found = [difference(compared(s, s if paired else s + 1000), "b") for s in range(150)]
    assert 0.9 <= np.mean([each.low < 0.4 < each.high for each in found]) <= 0.985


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
