"""Notes and warnings: merged, ranked, and shared without the cells that they quote."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import permgl
from permgl.data.remarks import MISLEADS, Remark
from permgl.report import caveats, charting
from permgl.report.json import dumps
from permgl.result import evaluation_of


@pytest.fixture(scope="module")
def rows():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["age", "b", "c"])
    return X, X @ [1, 3, 2]


@pytest.mark.parametrize(
    ("remark", "kept"),
    [
        ("Column 'age' holds 'O'Brien' x' in data row 7.", "Column 'age' holds '…' in data row 7."),
        ("Column 'age' holds 'the 'big' one'.", "Column 'age' holds '…'."),
        (
            "The model's 'age' never saw, in 2 rows: 'a', 'b'.",
            "The model's 'age' never saw, in 2 rows.",
        ),
        ("Never saw, in 9 rows: 90210, 1.5 and 2 more.", "Never saw, in 9 rows."),
        ("In column 'age', read '1,5' as '1.5'.", "In column 'age', read '…' as '…'."),
        ("Set aside: 'id'. Its score is 0.5.", "Set aside: 'id'. Its score is 0.5."),
    ],
)
def test_a_remark_loses_the_cells_that_it_quotes(remark, kept):
    assert caveats.without_values(remark, {"'age'"}) == kept


def test_like_warnings_become_one_line_led_by_the_most_important_column(rows):
    result = evaluation_of(permgl.explain(lambda X: X @ [1, 3, 2], *rows))
    warnings = [
        "Column 'age' has new levels, in 1 row: 'x'.",
        "Column 'c' has new levels, in 12 rows: 'v', 'z'.",
        "Column 'b' has new levels, in 3 rows: 'w'.",
        Remark("The target leaks.", "Give --ignore.", weight=MISLEADS),
    ]
    assert caveats.for_sharing(result, warnings) == [
        "The target leaks.",
        "Column 'b' has new levels, in 3 rows. Likewise for c and age.",
    ]


def test_json_and_charts_withhold_what_the_report_does(rows):
    X, y = rows
    X = X.assign(job=["astronaut", *["clerk"] * 199])
    result = evaluation_of(permgl.explain(lambda X: X.b, X, y, by="job"))
    warning = Remark("Column 'age' holds 'Ada' in data row 7.", "Try groups='auto'.")
    result = replace(result, warnings=(warning,))
    text = dumps(result)
    assert {record["level"] for record in json.loads(text)["by"]["job"]} == {"clerk"}
    assert (
        "Column 'age' holds '…' in data row 7. Try groups='auto'." in json.loads(text)["warnings"]
    )
    for shared in (text, charting.result_svg(result)):
        assert "astronaut" not in shared and "Ada" not in shared and "data row 7" in shared


def test_json_whose_levels_are_all_withheld_still_loads(rows, tmp_path):
    X, y = rows
    result = permgl.explain(
        lambda X: X.b, X.assign(who=[f"Case{i}" for i in range(200)]), y, by="who"
    )
    (tmp_path / "r.json").write_text(result.to_json())
    loaded = permgl.load(tmp_path / "r.json")
    assert loaded.baseline == result.baseline and "relies most on b" in loaded.to_html()
