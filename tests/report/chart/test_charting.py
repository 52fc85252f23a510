import pickle
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import permgl
from permgl.analysis.comparison import side_by_side
from permgl.report import charting
from permgl.report.chart.comparison import comparison_svg
from permgl.result import evaluation_of
from permgl.support import theme

WEIGHTS = [3, -2, 0]


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=["up", "<down>", "noise"])
    return X, X @ WEIGHTS + rng.normal(size=400)


@pytest.fixture(scope="module")
def result(rows):
    return evaluation_of(permgl.explain(LinearRegression().fit(*rows), *rows))


def words(svg, tag="text"):
    return [node.text for node in ElementTree.fromstring(svg).iterfind(f".//{{*}}{tag}")]


def test_a_real_table_leads_with_the_interval_and_the_direction(result):
    svg = charting.result_svg(result)
    assert {"95% on new data", "could be chance", "rises", "falls"} <= set(words(svg))
    assert "±σ" not in words(svg) and "≈" not in svg
    assert f"standard error {result.sem[0]:.3f}" in words(svg, "title")[0]
    assert {"±σ", "± standard error"} <= set(words(charting.result_svg(result, trials=True)))


def test_only_features_that_matter_have_a_sparkline_and_it_runs_their_way(result):
    curves = {
        j: charting.bar(result, j, e).trend.curve for j, e in charting.effects(result).items()
    }
    assert {j: (curve[0], curve[-1]) for j, curve in curves.items()} == {0: (0, 1), 1: (1, 0)}


def test_of_many_classes_the_one_that_gains_is_named(rows):
    X, y = rows
    labels = np.array(["low", "middle", "high"])[np.digitize(y, (-2, 2))]
    found = evaluation_of(permgl.explain(LogisticRegression().fit(X, labels), X, labels))
    trends = [charting.bar(found, j, found.effect_of(j)).trend for j in (0, 1)]
    assert [trend.of for trend in trends] == ["high", "low"]


def test_a_pickled_result_has_the_same_chart(result):
    assert charting.result_svg(
        evaluation_of(pickle.loads(pickle.dumps(permgl.Result(result))))
    ) == charting.result_svg(result)


def test_folds_are_shown(rows):
    folded = evaluation_of(permgl.explain(LinearRegression(), *rows, cv=4))
    assert charting.bar(folded, 0).folds == tuple(folded.folds[0])
    assert "4 folds" in words(charting.result_svg(folded))


def test_a_comparison_gives_only_real_differences_and_both_use_the_themes_colours(rows, result):
    X, y = rows
    other = evaluation_of(permgl.explain(lambda X: X @ np.array([1.0, -2, 0]), X, y))
    svg = comparison_svg(side_by_side({"old": result, "<new>": other}))
    gap = f"{other.mean[0] - result.mean[0]:.2f}".replace("-", "−")
    assert gap in words(svg) and any(each.startswith("<new> (baseline") for each in words(svg))
    used = set(re.findall(r"#[0-9a-f]{6}", svg + charting.result_svg(result, trials=True)))
    assert used <= {value for value in vars(theme).values() if isinstance(value, str)}
