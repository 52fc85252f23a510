import base64
import csv
import dataclasses
import io
import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import permgl
from permgl.report.frames import csv_text
from permgl.support.errors import PermglError
from permgl.support.text.numbers import number

NAMES = ["<b>&", "=1+1", "\x1b[31mred\n", "名前"]


@pytest.fixture(scope="module")
def result(explain, numeric):
    X, y = pd.DataFrame(numeric[0], columns=NAMES), numeric[1]["number"]
    problem = {"title": NAMES[2], "notes": (NAMES[0],), "warnings": (NAMES[2],)}
    options = {"metric": ("r2", "neg_max_error"), "repeats": 1, "by": ("=1+1",), "worst_rows": 2}
    return explain(lambda X: X @ [2, 1, 0.3, 0], X, y, problem=problem, **options)


def test_the_table_states_the_run_and_holds_no_control_characters(result):
    text = repr(result)
    for fact in ("200 rows", "1 shuffle of each feature", "seed 0", "drop in R²", "helps"):
        assert fact in text
    assert "\x1b" not in text and r"\x1b[31mred\n" in text
    assert text.index("<b>&") < text.index("=1+1") < text.index("Unused: 名前")
    assert "max error" not in text.partition("Note")[0] and "p-value" not in text

    details = result.to_text(details=True)
    for fact in (number(result.baseline), "constant guess 0.0", "negative max error", "p-value"):
        assert fact in details


def test_a_wide_table_fits_a_screen_and_keeps_a_column_that_only_moves_predictions():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 60))).add_prefix("c")
    weights = np.r_[np.linspace(1, 0.3, 40), np.zeros(19), 1.0]
    y = X @ weights - X.c59  # the model leans on c59 for nothing
    result = permgl.explain(lambda X: X @ weights, X, y, repeats=2)
    lines = result.to_text().splitlines()
    assert len(lines) <= 32 and max(map(len, lines)) <= 100
    assert result.verdicts[59] != "unused"
    assert any(line.startswith("c59") and line.endswith("rises") for line in lines)
    assert "Unused: c40, c41, c42, c43, c44 and 14 more." in lines


def test_a_sample_of_the_rows_is_called_one(numeric):
    X, y = numeric[0], numeric[1]["number"]
    result = permgl.explain(lambda X: X[:, 0], X, y, max_rows=50)
    for shown in (result.to_text(), result.to_html()):
        assert "a random sample of 50 of 200 rows" in shown
    assert result.to_frame().sampled.all()


def test_json_is_strict_and_exact(result):
    document = json.loads(result.to_json(), parse_constant=pytest.fail)
    assert (document["format"], document["rows"], document["evaluator"]) == (1, 200, "generic")
    first, second = document["metrics"]
    assert [feature["name"] for feature in first["features"]] == NAMES
    assert [feature["drops"] for feature in first["features"]] == result.drops.tolist()
    assert first["features"][0]["sem"] is second["features"][0]["interval"] is None
    assert len(document["by"]["=1+1"]) == 20 and len(document["worst_rows"]) == 6
    assert "\x1b" not in result.to_json()


def test_csv_holds_no_formula(result):
    rows = list(csv.DictReader(io.StringIO(result.to_csv())))
    assert [row["feature"] for row in rows[:4]] == ["<b>&", "'=1+1", r"\x1b[31mred\n", "名前"]
    assert [float(row["mean"]) for row in rows[:4]] == result.mean.tolist()
    frame = pd.DataFrame({"@a": pd.Categorical(["+x", "-1.5"]), "b": [-1, 2], "c": [" =A1", None]})
    assert csv_text(frame) == "'@a,b,c\n'+x,-1,' =A1\n-1.5,2,\n"


def test_the_notebook_view_keeps_names_as_text(result):
    page = ElementTree.fromstring(result._repr_html_())
    assert not list(page.iter("b"))
    assert "<b>&" in [cell.text for cell in page.iter("td")]
    assert not any(element.tag.endswith("svg") for element in page.iter())  # a sanitiser drops it
    chart = base64.b64decode(next(page.iter("img")).get("src").partition(",")[2])
    assert "<b>&" in ElementTree.fromstring(chart).itertext()


def test_a_result_is_frozen_and_gives_its_metrics_by_name(result):
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.baseline = 1
    with pytest.raises(ValueError, match="read-only"):
        result.drops[0] = 0
    assert result["neg_max_error"].baseline < 0 < result["r2"].baseline
    with pytest.raises(PermglError, match="r2, neg_max_error"):
        pickle.loads(pickle.dumps(result))["f1"]


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.28814, "0.2881"), (-1e-9, "-1.000e-09"), (1234567.8, "1,234,568"), (np.nan, "n/a")],
)
def test_numbers_keep_their_leading_digits(value, text):
    assert number(value) == text
