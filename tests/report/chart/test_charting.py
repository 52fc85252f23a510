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
from permgl.report.chart.effect import effect_svg
from permgl.report.chart.surface import surface_svg
from permgl.report.chart.waterfall import steps_of, waterfall_svg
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
    assert {"95% interval", "helps", "unclear", "rises", "falls"} <= set(words(svg))
    assert not any("σ" in each for each in words(svg))
    assert f"standard error {result.sem[0]:.3f}" in words(svg, "title")[0]


def test_an_unclear_feature_is_shown_with_its_move(result):
    bar = charting.bar(result, 2, charting.effects(result)[2])
    assert bar.verdict == "unclear" and bar.trend.words in ("rises", "falls")
    assert float(bar.move) == pytest.approx(result.sensitivity[2], abs=0.005)


def test_the_demos_chart_gives_sigma_and_no_other_mark(result):
    svg = charting.result_svg(result, sigma=True)
    assert f"± {result.std.max():#.2g}" in words(svg)
    assert "95% interval" not in words(svg) and "<circle" not in svg


def test_sparklines_share_one_scale(result):
    effects = charting.effects(result)
    tallest = charting.tallest_of(effects.values())
    curves = [charting.bar(result, j, effects[j], tallest).trend.curve for j in range(3)]
    rises = [curve[-1] - curve[0] for curve in curves]
    assert rises == pytest.approx([1, -2 / 3, 0], abs=0.15)


@pytest.mark.parametrize("width", [300, 680])
def test_the_drawings_of_the_models_answers_take_any_width(result, width):
    explanation = result.why(0)
    steps = steps_of(explanation, most=2)
    assert [step.name for step in steps] == [explanation.features[0], "all other features"]
    assert steps[-1].after == pytest.approx(explanation.prediction)
    drawings = {
        "this row": waterfall_svg(explanation, width),
        "<down>": surface_svg(result.surface(0, 1), result.features[:2], width),
        "average prediction": effect_svg(result.effect_of(0), width=width, name="up"),
    }
    for label, svg in drawings.items():
        assert ElementTree.fromstring(svg).get("width") == str(width)
        assert label in words(svg) and any(each.startswith("up") for each in words(svg))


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
    used = set(re.findall(r"#[0-9a-f]{6}", svg + charting.result_svg(result, sigma=True)))
    assert used <= {value for value in vars(theme).values() if isinstance(value, str)}
