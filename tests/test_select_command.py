"""`permgl select` prints the finding, and writes the chart and the report."""

import json
from xml.etree import ElementTree

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from permgl.cli import main

ODD_NAME = '=<b>"a"&\x1b[31m'


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 4)), columns=[ODD_NAME, "b", "c", "d"])
    y = 2 * X[ODD_NAME] + X.b + 0.2 * rng.normal(size=200)
    X.assign(y=y).to_csv("table.csv", index=False)
    joblib.dump(Ridge().fit(X, y), "model.joblib")
    return ["select", "table.csv", "--target", "y"]


def test_the_default_model_and_json(files, capsys):
    assert main([*files, "--cv", "3", "--tolerance", "0.03", "--format", "json"]) == 0
    out, err = capsys.readouterr()
    document = json.loads(out)
    assert document["kept"] == [ODD_NAME, "b"]
    assert document["path"][0]["score"] == document["full_score"]
    assert "a default one" in err


def test_the_table_the_chart_and_the_report_keep_names_as_text(files, capsys, tmp_path):
    outputs = ["--chart", "path.svg", "--report", "report.html"]
    assert main([*files, "--model", "model.joblib", "--losses", *outputs]) == 0
    out = capsys.readouterr().out
    assert out.startswith("2 of 4 columns give R² 0.99")
    assert json.loads(out.splitlines()[3]) == [ODD_NAME, "b"]
    assert "loss without it" in out
    assert "\x1b" not in out
    assert "Held-out R²" in "".join(ElementTree.parse("path.svg").getroot().itertext())
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "2 of 4 columns" in page
    assert "<b>" not in page


def test_csv_lists_every_column_that_is_not_ignored(files, capsys):
    assert main([*files, "--model", "model.joblib", "--ignore", "d", "--format", "csv"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "feature,kept,importance"
    assert [line.split(",")[1] for line in lines[1:]] == ["True", "True", "False"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["table.csv"], "needs --target"),
        (["old.permgl", "--target", "y"], "not a saved study"),
        (["table.csv", "--target", "y", "--cv", "none"], "needs folds"),
        (["table.csv", "--target", "y", "--repeats", "3"], "not to `permgl select`"),
    ],
)
def test_a_bad_command_line_is_refused(arguments, message, capsys):
    with pytest.raises(SystemExit):
        main(["select", *arguments])
    assert message in capsys.readouterr().err
