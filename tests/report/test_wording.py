"""The sentences and labels of reports mean what they say."""

import dataclasses
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

import permgl
from permgl.analysis.curves import Effect
from permgl.analysis.evaluation import evaluate
from permgl.analysis.grid import grid_of
from permgl.analysis.importances import Importances
from permgl.report.captions import effect_in_words
from permgl.report.chart.effect import effect_svg
from permgl.report.charting import bar
from permgl.report.text import aligned, in_target_unit
from permgl.result import evaluation_of
from permgl.study.query import Query, Question, Topic
from permgl.support.text.numbers import number


def replace(result, **changes):
    """The result under its first metric, with other numbers or warnings and without its rows."""
    found = evaluation_of(result)
    warnings = changes.pop("warnings", found.warnings)
    names = [field.name for field in dataclasses.fields(Importances)]
    numbers = Importances(**{name: getattr(found, name) for name in names} | changes)
    answers = {Question(Topic.IMPORTANCES, 0, numbers.ratio): numbers}
    summary = found.study.summary(metrics=(found.scorer,), answers=answers, warnings=warnings)
    return permgl.Result(evaluate(summary, Query(ratio=numbers.ratio)))


def words(page):
    return " ".join(" ".join(ElementTree.fromstring(page).find("body").itertext()).split())


def table(rows=300):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 3)), columns=list("abc"))


def test_a_difference_with_no_interval_is_not_called_unclear():
    X = table()
    old, new = (
        permgl.explain(lambda X, n=name: X[n], X, X.a, metric="neg_median_absolute_error")
        for name in "ab"
    )
    text = permgl.compare({"old": old, "new": new}).to_text()
    assert "so none was tested" in text and "No importance clearly differs" not in text

    whole = replace(permgl.explain(lambda X: X.a + X.b, X, X.a + X.b + X.c))
    reach = evaluation_of(whole).reach.copy()
    reach[0] = np.nan
    part = replace(whole, reach=reach, drops=whole.drops * [[9], [1], [1]])
    text = permgl.compare({"old": whole, "new": part}).to_text()
    assert "Not tested, as they have no confidence interval: a." in text


def test_a_comparison_of_conditional_results_says_so():
    X = table()
    both = permgl.compare([permgl.explain(lambda X: X.a, X, X.a + X.b, conditional=True)] * 2)
    assert both.to_text().startswith("Conditional importance as the drop in R²")
    assert "Conditional importance: drop in R²" in words(both.to_html())


def test_rounding_keeps_the_two_ends_of_an_effect_apart():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"ph": rng.choice([7.351, 7.352, 7.354], 300)})
    X["code"] = pd.Categorical(rng.choice([1234.25, 1234.5], 300))

    def model(X):
        return 1000 + 100 * (X.ph - 7.351) + 0.6 * (X.code == 1234.5)

    result = permgl.explain(model, X, model(X))
    text, ph = words(result.to_html()), result.effect("ph").prediction
    assert f"from {ph[0]:,.1f} to {ph[2]:,.1f} as ph goes from 7.351 to 7.354" in text
    assert "where code is 1234.5, and lowest" in text and "where it is 1234.25." in text
    assert "1234.25 1234.5 code, shuffled" in text


def test_rounding_keeps_a_small_change_of_score():
    X = table()
    result = permgl.explain(lambda X: X.a, X, X.a + X.b)
    drops, interval = np.array([[2e-4], [0], [0]]), np.array([[1e-4, 3e-4], [0, 0], [0, 0]])
    small = replace(result, baseline=0.95, drops=drops, interval=interval)
    assert "from 0.9500 to 0.9498" in words(small.to_html())
    ratio = words(replace(small, ratio=True, drops=1 + drops, interval=1 + interval).to_html())
    assert "by 1.0002 (95% interval: 1.0001 to 1.0003)" in ratio
    old, new = (
        replace(small, drops=drops + size, reach=np.full(interval.shape, 1e-5))
        for size in (0.5, 0.5002)
    )
    text = words(permgl.compare({"old": old, "new": new}).to_html())
    assert "a matters more in new: 0.5004, against 0.5002" in text and "+0.000200" in text


def test_a_column_that_could_not_be_tested_never_makes_the_headline():
    X = table()
    result = permgl.explain(lambda X: 3 * X.a + X.b, X, 3 * X.a + X.b)
    doubts = "it changes slowly", "", ""
    slow = replace(result, verdicts=np.array(["unclear", "helps", "unused"]), doubts=doubts)
    assert "Of the features shown to help, b matters most" in slow.to_text()
    for shown in (slow.to_text(), words(slow.to_html())):
        assert "Unclear for a: no test is possible, as it changes slowly." in shown
    assert "Decide whether the model should use a" not in words(slow.to_html())
    alone = replace(slow, verdicts=np.array(["unclear", "unclear", "unused"]))
    assert "No feature is shown to help this model" in alone.to_text()


def test_worst_rows_name_what_they_hold():
    X = table()
    result = permgl.explain(lambda X: X.a, X, worst_rows=1)
    row = result.worst_rows().row[0]
    assert f"feature row prediction importance a {row} {X.a[row]:.6g}" in words(result.to_html())
    result = permgl.explain(lambda X: X.a, X, X.a, metric="neg_mean_squared_error", worst_rows=1)
    assert "is the rise in mean squared error, for the one row" in words(result.to_html())


def test_the_report_says_how_values_were_shuffled():
    X = table()
    y = X.a + X.b + X.c / 2
    model = LinearRegression().fit(X, y)

    def report(**options):
        return words(permgl.explain(model, X, y, repeats=2, **options).to_html())

    assert "2 of each feature, over all rows, with seed 0" in report(cv=2)
    assert "its a, with the rest of both, from another row" in report(groups={"both": ["a", "b"]})
    assert "from a similar row" in report(conditional=True)


def test_a_constant_guess_is_given_only_where_it_is_a_yardstick(renters, result):
    assert "constant guess 0.5000" in result.to_text(details=True)
    for other in (result.within(renters[2] == "bad"), replace(result, constant=np.nan)):
        assert "constant guess" not in other.to_text(details=True) + other.to_html()


def test_the_levels_that_a_caption_names_are_drawn():
    levels, rows = tuple(f"L{n:02}" for n in range(15)), np.arange(100, 85, -1)
    prediction = np.full((15, 3), 0.3)
    prediction[[13, 14], 1] = 0.1, 0.6
    many = Effect("category", levels, prediction, 0 * prediction, rows, (0, 1, 2), "p", 0, "varies")
    one = dataclasses.replace(
        many, prediction=prediction[:, 1:2], outputs=(), direction="highest at L12"
    )
    for effect, named in ((many, ("L14", "L13")), (one, ("L12", "L13"))):
        for level in named:
            assert level in effect_in_words("x", effect) and level in effect_svg(effect)
    assert "is highest (0.600) where x is L14" in effect_in_words("x", many)
    assert "is most clearly high (0.300) where x is L12" in effect_in_words("x", one)


def test_a_table_lines_up_in_any_script_and_marks_what_it_cuts():
    thai = "\u0e27\u0e31\u0e19"  # its vowel sits on a letter, so it takes two columns
    assert aligned([[thai, "1"], ["ab", "2"]]) == [f"{thai}  1", "ab  2"]
    X = pd.DataFrame({"kind": ["x" * 50, "y"] * 50})
    result = permgl.explain(lambda X: 1.0 * (X.kind != "y"), X, np.tile([1.1, 0.1], 50))
    assert f"highest at {'x' * 28}…" in result.to_text()


def test_a_report_says_which_rows_count_and_how_much(monkeypatch):
    X = table()
    plain = permgl.explain(lambda X: X.a, X, X.a + X.b)
    assert plain.notes == ()
    assert "of selected rows only" in words(plain.within(X.c > 0).to_html())

    weighted = permgl.explain(lambda X: X.a, X, X.a + X.b, sample_weight=X.c.abs())
    for result in (weighted, weighted.rescore(ratio=True), weighted.within(X.c > 0)):
        assert "Rows are weighted" in words(result.to_html())

    monkeypatch.setattr("permgl.engine.keeper.BUDGET_BYTES", 30_000)
    sampled = permgl.explain(lambda X: X.a, X, X.a + X.b)
    kept = len(evaluation_of(sampled).study.recipients)
    assert kept < sampled.rows == 300
    assert f"regions come from a random sample of {kept} rows" in words(sampled.to_html())


def test_a_comparison_repeats_its_results_warnings():
    X = table()
    old = permgl.explain(lambda X: X.a, X, X.a + X.b)
    comparison = permgl.compare({"old": old, "new": replace(old, warnings=("It <leaks>.",))})
    assert "Warning: new: It <leaks>." in comparison.to_text()
    assert "new: It &lt;leaks&gt;." in comparison._repr_html_()


def test_the_grid_centres_its_cells_on_whole_numbers():
    X = table().assign(a=np.arange(300) % 6 + 1)
    study = evaluation_of(permgl.explain(lambda X: X.a * 1.0, X, X.a + X.b)).study
    missed = np.zeros(300, bool)
    side = grid_of(study, 0, "b", (missed, missed), "").across
    assert (side.low, side.high, side.cells) == (0.5, 6.5, 3)


def test_a_clear_verdict_whose_interval_stops_at_zero_says_why():
    X = table()
    found = permgl.explain(lambda X: X.a + X.b + X.c, X, X.a + X.b + X.c)
    assert "interval stops" not in found.to_text() + found.to_html()
    for verdict, ends in (("helps", [0, 0.9]), ("harms", [-0.9, 0])):
        result = replace(
            found,
            verdicts=np.array(["helps", verdict, "unclear"]),
            interval=np.array([[0.5, 0.8], ends, [0, 0.9]]),
        )
        footnote = "The interval stops at 0 for b: a test shows the effect's direction"
        assert footnote in result.to_text()
        assert footnote in words(result.to_html())


def test_the_score_on_an_ordinary_split_shows_a_loss_as_a_positive_error():
    X = table().assign(customer=np.arange(300) // 5)
    y = X.a + 3 * np.sin(9 * X.customer)
    model = RandomForestRegressor(5, random_state=0)
    options = {"metric": "neg_mean_squared_error", "cv": 3, "repeats": 2, "seed": 3}
    ordinary = permgl.explain(model, X, y, unit=None, time=None, **options)
    notes = permgl.explain(model, X, y, **options).notes
    [note] = [note for note in notes if "ordinary" in note]
    assert f"There, mean squared error is {number(-ordinary.baseline)}." in note


def test_an_unclear_feature_whose_interval_leaves_out_zero_says_why():
    X = table()
    result = replace(
        permgl.explain(lambda X: X.a + X.b + X.c, X, X.a + X.b + X.c),
        verdicts=np.array(["helps", "unclear", "unclear"]),
        interval=np.array([[0.5, 0.8], [0.02, 0.9], [-0.1, 0.9]]),
    )
    reason = "the 95% interval leaves out 0, but with 3 features tested, that could be luck"
    assert f"Unclear for b: {reason}." in result.to_text()
    page = words(result.to_html())
    assert f"helped by b is unclear: {reason}." in page
    assert "The model uses c, but these rows do not show" in page
    assert "reach a verdict on b." in page and "should use c." in page
    reasons = [bar(evaluation_of(result), feature).reason for feature in (1, 2)]
    assert reasons[0] == reason and "do not show whether that helps" in reasons[1]


def test_a_rise_in_squared_error_becomes_a_rise_in_its_root():
    squared = {
        "metric": np.array(["negative mean squared error"], object),
        "unshuffled_score": np.array([-9.0]),
        "importance": np.array([16.0]),
        "low": np.array([-10.0]),
        "high": np.array([27.0]),
    }
    found = in_target_unit(squared)
    assert [found[key][0] for key in ("importance", "low", "high")] == [2, -3, 3]
    assert found["metric"][0] == "negative root mean squared error"


def test_a_loss_is_given_as_itself_and_in_the_targets_unit():
    X = table().assign(half=np.arange(300) % 2)
    y = 1e5 * X.a + np.where(X.half, 3e4, 1e3) * np.sign(X.b)
    result = permgl.explain(lambda X: 1e5 * X.a, X, y, metric="neg_mean_squared_error", by="half")
    page = words(result.to_html())
    assert "half rows root mean squared error 95% interval" in page
    assert "0 150 1,000 " in page and "1 150 30,000 " in page
    assert "baseline 450,500,000" in page
    assert "negative" not in page.partition("What was tested")[0]


def test_the_table_names_the_class_that_rises_as_the_chart_does():
    X = table()[["a"]]
    y = pd.cut(X.a, [-9, -0.5, 0.5, 9], labels=["low", "mid", "top"]).astype(str).rename("grade")
    text = permgl.explain(LogisticRegression().fit(X, y), X, y).to_text()
    assert "rises most for top" in text and "moves the predicted probabilities of grade" in text


def test_a_comparison_gives_shared_warnings_and_unused_features_once():
    X = table()
    result = replace(permgl.explain(lambda X: X.a, X, X.a + X.b), warnings=("It leaks.",))
    comparison = permgl.compare({"old": result, "new": result})
    for shown in (comparison.to_text(), words(comparison.to_html())):
        assert "old and new: It leaks." in shown and "Unused: b and c." in shown


def test_regions_and_segments_are_in_the_targets_unit():
    X = table(2000).assign(big=np.arange(2000) % 2)

    def model(X):
        return 1e5 * X.a * X.big

    y = model(X) + 1e5 * np.sign(X.b)  # so every row's error is 100,000
    result = permgl.explain(model, X, y, metric="neg_mean_squared_error", by="big")
    rise = np.sqrt(1e10 + result.regions("a").importance[0]) - 1e5
    assert 60_000 < rise < 85_000
    page = words(result.to_html())
    for part in page.partition("What it relies on, by big")[2].split("Where a feature matters"):
        part = part.partition("One shuffle")[0]
        assert f"1,000 {rise:,.0f} " in part and "rise in root mean squared error" in part
        assert "billion" not in part
