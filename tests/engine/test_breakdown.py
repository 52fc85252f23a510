import numpy as np
import pandas as pd
import pytest

from permgl.engine.permutations.plain import Permutations, stream
from permgl.result import evaluation_of
from permgl.support.errors import PermglError

MSE = ("neg_mean_squared_error",)


@pytest.fixture
def case(explain):
    """A model that relies on `x` only where `on` is 1."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=400), "on": np.arange(400) % 2})
    aside = {
        "site": pd.Series(["b", "a", None, "a"] * 100, index=np.arange(400)[::-1]),
        "day": pd.Series(pd.date_range("2020", periods=400)),
    }
    problem = {"aside": aside, "row_ids": 10 * np.arange(400)}

    def run(**options):
        return explain(lambda X: X.x * X.on, X, X.x * X.on, metric=MSE, problem=problem, **options)

    return X, run


def test_levels_split_the_importance_and_add_up_to_it(case):
    _, run = case
    result = run(by=("on", "site", "x", "day", "y"))
    on = result.by("on").query("feature == 'x'")
    assert on.level.tolist() == [0, 1] and on.importance.iloc[0] == 0 < on.importance.iloc[1]
    site = result.by("site").query("feature == 'x'")
    assert site.level.tolist() == ["a", "b", "(missing)"] and site.rows.tolist() == [200, 100, 100]
    assert result.by("x").rows.tolist() == [80] * 10
    months = result.by("day").query("feature == 'x'")
    assert months.level.tolist()[:2] == ["2020-01", "2020-02"]
    assert months.rows.tolist()[:2] == [31, 29]
    for column in evaluation_of(result).levels:
        frame = result.by(column)
        total = (frame.importance * frame.rows).groupby(frame.feature, sort=False).sum() / 400
        np.testing.assert_allclose(total, result.mean)


def test_importance_by_class_is_the_drop_in_its_recall(explain, numeric):
    from sklearn.linear_model import LogisticRegression

    X, y = numeric[0], numeric[1]["binary"]
    result = explain(LogisticRegression().fit(X, y), X, y, metric=("accuracy", "recall"), by="y")
    np.testing.assert_allclose(result.by("y").query("level == 1").importance, result["recall"].mean)


def test_the_worst_rows_are_named_as_in_the_users_table(case):
    X, run = case
    x = X.x.to_numpy()
    hurt = (((x[Permutations(stream(0), 400, 10).wait()] - x) * X.on.to_numpy()) ** 2).mean(axis=0)
    worst = run(worst_rows=5).worst_rows().query("feature == 'x'")
    assert worst.row.tolist() == (10 * np.argsort(-hurt)[:5]).tolist()
    np.testing.assert_allclose(worst.importance, np.sort(hurt)[:-6:-1])


def test_a_subsample_keeps_rows_and_levels_aligned(case):
    _, run = case
    result = run(worst_rows=20, by=("site",), max_rows=100)
    assert (result.worst_rows().query("feature == 'x'").row % 20 == 10).all()
    assert result.by("site").query("feature == 'x' and importance > 0").level.tolist() == ["a"]


def test_a_misspelt_column_is_refused(case):
    _, run = case
    for ask in (lambda: run(by="sites"), lambda: run().by("sites")):
        with pytest.raises(PermglError, match="Did you mean 'site'"):
            ask()
