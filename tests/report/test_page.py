"""The report: true sentences, nothing to fetch or run, and no row's values."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import permgl
from permgl.analysis.binning import FEWEST_ROWS
from permgl.analysis.grid import shuffle_grid
from permgl.cli import main
from permgl.report import captions
from permgl.report.chart.svg import in_light_colours
from permgl.result import evaluation_of
from permgl.support import theme
from permgl.support.text.numbers import short

HOSTILE = ["<script>alert(1)</script>", '</svg><img src="x">', "{{ 7 * 7 }}\x1b\u202e"]


def words(page):
    return " ".join(" ".join(ElementTree.fromstring(page).find("body").itertext()).split())


def test_the_findings_come_first_and_are_true(result):
    text, debt = words(result.to_html()), result.effect("debt")
    assert text.index(captions.conclusion(evaluation_of(result))) < text.index("What was tested")
    top = result.ranking[0]
    assert f"lowers ROC AUC from {short(result.baseline)} to" in text
    assert f"by {short(result.mean[top])} (95% interval: " in text
    assert "The model predicts whether y = bad." in text and "What to do next" in text
    assert "debt acts mostly together with home" in text
    assert f"probability that y = bad rises from {short(debt.prediction[0], 0.5)}" in text
    assert "debt matters most where home = rent" in text
    for part in (
        "HistGradientBoostingClassifier",
        "What it relies on, by y",
        "One shuffle",
        "How to read",
    ):
        assert part in text


@pytest.mark.parametrize("compared", [False, True])
def test_users_text_stays_text_and_nothing_is_fetched(compared):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        dict(zip(HOSTILE, [*rng.normal(size=(2, 300)), rng.choice(HOSTILE, 300)], strict=True))
    )

    def model(X):
        return X[HOSTILE[0]] + X[HOSTILE[1]] + (X[HOSTILE[2]] == HOSTILE[0])

    y = (model(X) + rng.normal(size=300) / 9).rename(HOSTILE[1])
    result = permgl.explain(model, X, y, by=HOSTILE[2], worst_rows=1)
    shown = permgl.compare(dict.fromkeys(HOSTILE[:2], result)) if compared else result
    for page in (shown.to_html(), shown._repr_html_()):
        elements = list(ElementTree.fromstring(page).iter())
        assert not {each.tag.rpartition("}")[2] for each in elements} & {"script", "link"}
        assert not any("href" in each.attrib for each in elements)
        sources = [each.get("src") for each in elements if "src" in each.attrib]
        assert all(source.startswith("data:image/svg+xml;base64,") for source in sources)
        assert "url(" not in page and "\x1b" not in page
        assert HOSTILE[0] in [each.text for each in elements]
    assert r"{{ 7 * 7 }}\x1b\u202e" in words(shown.to_html())


def test_no_rows_value_is_in_the_report_unless_asked_for():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"pay": rng.normal(500, 50, 600), "job": rng.choice(["a", "b", "c"], 600)})
    X.loc[7] = [987654, "astronaut"]

    def model(X):
        return X.pay.clip(upper=700) * (X.job != "a")

    y = model(X) + rng.normal(size=600)
    y[7] = 765.432
    result = permgl.explain(model, X, y, by=["pay", "job", "y"])
    assert not re.search("astronaut|987,?654|765.43", result.to_html())
    assert "1 level with under 5 rows" in result.to_html()
    grid = shuffle_grid(evaluation_of(result))
    assert grid.rows[grid.rows > 0].min() >= FEWEST_ROWS
    asked = permgl.explain(model, X, y, worst_rows=1)
    assert f"{asked.worst_rows().target[0]:.6g}" in asked.to_html()


def test_the_picture_counts_the_rows_that_playback_shows(demo_study):
    study = demo_study(20_000)
    grid = shuffle_grid(study.result)
    _, broken, fixed, wrong = study.trace.outcomes.counts[grid.feature, 0] / 20_000
    shares = grid.missed.sum(axis=(1, 2)) / grid.rows.sum(axis=(1, 2))
    assert shares == pytest.approx([fixed + wrong, broken + wrong], abs=0.01)


def test_performance_comes_before_importance_by_segment(result):
    text = words(result.to_html(by="home"))
    assert "By home, these figures differ by more than chance explains" in text
    assert text.index("Performance by home") < text.index("What it relies on, by home")


def test_pairs_are_drawn_and_a_row_is_explained_only_when_asked(result):
    text = words(result.to_html())
    assert "Which features act together" in text and "Averaged over the other columns" in text
    assert "typical row" not in text and "It holds no single row's values" in text
    asked = words(result.to_html(why=3))
    assert "For row 3 the predicted probability that y = bad is" in asked
    assert "It holds single rows' values" in asked


def test_amounts_are_in_the_targets_own_unit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"area": rng.normal(size=400), "noise": rng.normal(size=400)})
    y = (1e5 * X.area + rng.normal(0, 3e4, 400)).rename("price")
    error = float(f"{np.sqrt(np.mean((y - 1e5 * X.area) ** 2)):.3g}")
    for metric in ("r2", "neg_mean_squared_error"):
        text = words(permgl.explain(lambda X: 1e5 * X.area, X, y, metric=metric).to_html())
        assert f"raises the typical error from about {error:,.0f} to" in text
        assert "average predicted price rises" in text and "e+" not in text


def test_right_to_left_names_are_isolated():
    name = "\u05d2\u05d9\u05dc"
    X = pd.DataFrame({name: np.arange(50.0)})
    page = permgl.explain(lambda X: X[name], X, X[name]).to_html()
    assert f"as \u2068{name}\u2069 goes from" in words(page)


@pytest.mark.parametrize("shape", [(2, 1), (12, 2), (300, 500)])
def test_any_size_gives_a_small_whole_page(shape):
    X = np.random.default_rng(0).normal(size=shape)
    page = permgl.explain(lambda X: X[:, :9].sum(axis=1), X, X[:, 0], repeats=2).to_html()
    assert f"x{shape[1] - 1}" in words(page) and len(page) < 1_000_000
    assert not re.search(r"\b(nan|inf)\b", page)


def test_many_classes_dates_and_gaps_are_drawn():
    rng = np.random.default_rng(0)
    days = rng.integers(0, 900, 900)
    X = pd.DataFrame({"day": pd.Timestamp("2020") + pd.to_timedelta(days, "D")})
    X["size"] = np.where(days % 9, rng.random(900), np.nan)

    def model(X):
        return ((X.day.dt.year - 2020) * 4 + 3 * X["size"].fillna(1)).astype(int).map("k{}".format)

    text = words(permgl.explain(model, X, model(X), repeats=3).to_html())
    assert all(
        part in text for part in ("2021", "missing", "that move less", "rows predicted as k")
    )


def test_a_comparison_says_what_changed(renters, result):
    model, X, y = renters
    later = permgl.explain(
        lambda X: model.predict_proba(X.assign(age=45.0))[:, 0],
        X[["debt", "home", "age"]],
        y,
        positive="bad",
        repeats=4,
    )
    text = words(permgl.compare({"old": result, "new": later}).to_html())
    assert "age matters less in new: 0.000, against" in text and "paired row by row" in text


def test_light_colours_replace_the_themes_but_not_users_text():
    colours = {value for value in vars(theme).values() if re.fullmatch("#[0-9a-f]{6}", str(value))}
    assert colours <= theme.LIGHT.keys()
    drawing = f'<text fill="{theme.TEXT}">fill="{theme.TEXT}"</text>'
    assert in_light_colours(drawing) == drawing.replace(theme.TEXT, theme.LIGHT[theme.TEXT], 1)


def test_proxies_get_a_section_with_their_chart(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"group": rng.choice(["a", "b"], 300), "income": rng.normal(size=300)})
    table["district"] = 2.0 * (table.group == "a") + rng.normal(size=300)
    table["limit"] = table.income + table.district
    table.to_csv(tmp_path / "t.csv", index=False)
    options = "--target limit --ignore group --repeats 2 --proxies group --report"
    assert main(["run", str(tmp_path / "t.csv"), *options.split(), str(tmp_path / "a.html")]) == 0
    text = words((tmp_path / "a.html").read_text("utf-8"))
    assert text.count("It is carried by district.") == 1
    assert text.index("It is carried by") < text.index("What to do next")
    assert "Importance: drop in ROC AUC" in text.partition("The columns that predict group")[2]
