"""The command line, called in this process unless the process itself is the point."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import permgl
from permgl.cli import main
from permgl.frontends import launch
from permgl.frontends.platform import doctor, system
from permgl.frontends.recording import record
from permgl.sources import Demo, Files

PERMGL = [sys.executable, "-m", "permgl"]
AUDIT = ("run", "t.csv", "--target", "y", "--model", "m.joblib")
NAMES = ["<b>&", "=1+1", "\x1b[31mred"]


@pytest.fixture
def cli(capsys):
    def cli(*arguments):
        try:
            status = main(arguments)
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return cli


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """t.csv and m.joblib in the working folder, with names that could do harm."""
    monkeypatch.chdir(tmp_path)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)).round(3), columns=NAMES)
    y = (X @ [3, 2, 1]).round()
    X.assign(y=y, kind=np.resize(["@a", "\x1b[2Jb"], 80)).to_csv("t.csv", index=False)
    model = LinearRegression().fit(X, y)
    joblib.dump(model, "m.joblib")
    return model, X, y


def test_json_holds_scikit_learns_numbers(cli, saved):
    options = ("--repeats", "3", "--seed", "7", "--metric", "r2", "--metric", "neg_max_error")
    status, out, err = cli(*AUDIT, "--format", "json", "--jobs", "1", *options)
    expected = permutation_importance(*saved, n_repeats=3, random_state=7).importances
    first, second = json.loads(out)["metrics"]
    assert (status, second["name"]) == (0, "neg_max_error")
    assert [feature["name"] for feature in first["features"]] == NAMES
    assert_allclose([feature["drops"] for feature in first["features"]], expected)
    assert "Note: Set aside, as the model does not take them: 'kind'." in err


@pytest.mark.parametrize(
    "options",
    [
        ("--by", "kind", "--worst-rows", "2"),
        ("--format", "json", "--by", "kind"),
        ("--format", "csv"),
        ("--format", "csv", "--by", "kind"),
        ("--format", "csv", "--worst-rows", "2"),
    ],
)
def test_names_stay_text_in_every_output(cli, saved, options):
    status, out, err = cli(*AUDIT, *options)
    assert status == 0
    assert "<b>&" in out
    assert "\x1b" not in out + err
    if "csv" in options:
        assert not any(
            cell[:1] in ("=", "@") for row in csv.reader(io.StringIO(out)) for cell in row
        )


def test_a_mistake_in_naming_the_input_gets_its_cure(cli, saved, monkeypatch):
    frame = pd.read_csv("t.csv")
    frame.to_json("t.json", orient="records")
    assert "--target" in cli("run", "t.json")[2]
    assert "--missing=-1e9" in cli(*AUDIT, "--missing", "-n/a")[2]
    Path("parts").mkdir()
    frame.to_parquet("parts/0.parquet")
    monkeypatch.setattr(system, "has_display", lambda: False)
    assert cli("parts", *AUDIT[2:])[0] == 0


def test_csv_holds_the_one_table_that_was_asked_for(cli, saved):
    by = pd.read_csv(io.StringIO(cli(*AUDIT, "--format", "csv", "--by", "kind")[1]))
    assert by.rows.tolist() == [40] * 6
    worst = pd.read_csv(io.StringIO(cli(*AUDIT, "--format", "csv", "--worst-rows", "2")[1]))
    assert worst.target.tolist() == saved[2][worst.row].tolist()


def test_the_options_of_the_test_reach_the_engine(cli):
    options = "--preset twin --rows 900 --max-rows 500 --group pair=x1,x2 --conditional --ratio"
    out = cli("run", *options.split())[1]
    for text in ("a random sample of 500 of 900 rows", "conditional", "loss ratio", "pair: x1, x2"):
        assert text in out
    assert "x1 + x2" in cli("run", "--preset", "twin", "--group", "auto")[1]


def test_the_chart_is_saved_and_its_path_checked_first(cli, saved):
    assert cli(*AUDIT, "--chart", "c.svg")[0] == 0
    assert "&lt;b&gt;&amp;" in Path("c.svg").read_text(encoding="utf-8")
    status, out, err = cli(*AUDIT, "--chart", "c.pdf")
    assert (status, out) == (1, "")
    assert ".svg" in err


def test_a_saved_study_answers_without_its_model_or_table(cli, saved):
    status, out, err = cli(*AUDIT, "--save", "a.permgl", "--report", "a.html", "--by", "kind")
    assert status == 0 and "The file holds the table's rows" in err and "kind" in err
    later = [
        ("--metric", "neg_max_error", "--metric", "r2", "--format", "json", "--by", "kind"),
        ("--ratio", "--by", "kind"),
        ("--worst-rows", "2", "--format", "csv"),
    ]
    expected = [cli(*AUDIT, *options)[1] for options in later]
    os.remove("t.csv")
    os.remove("m.joblib")
    assert cli("run", "a.permgl", "--report", "b.html")[1] == out
    assert Path("a.html").read_bytes() == Path("b.html").read_bytes()
    assert "t.csv" in Path("a.html").read_text(encoding="utf-8")
    assert [cli("run", "a.permgl", *options)[1] for options in later] == expected


def test_compare_takes_studies_and_json(cli, saved):
    cli(*AUDIT, "--save", "old.permgl")
    Path("new.json").write_text(cli(*AUDIT, "--seed", "1", "--format", "json")[1])
    assert cli("run", "new.json")[1] == cli(*AUDIT, "--seed", "1")[1]
    files = "--chart", "c.svg", "--light", "--report", "c.html"
    status, out, _ = cli("compare", "old.permgl", "new.json", "--format", "csv", *files)
    expected = permgl.compare({"old": permgl.load("old.permgl"), "new": permgl.load("new.json")})
    assert (status, out) == (0, expected.to_csv())
    assert Path("c.html").read_text(encoding="utf-8") == expected.to_html()
    assert 'fill="#ffffff"' in Path("c.svg").read_text(encoding="utf-8")


def test_a_scheduler_surrounds_the_run(cli, monkeypatch):
    from permgl.support.parallel import processes as cluster

    def refuse(address):
        raise permgl.PermglError(f"asked for {address}")

    monkeypatch.setattr(cluster, "connected", refuse)
    assert cli("run", "--scheduler", "somewhere") == (1, "", "permgl: error: asked for somewhere\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rnu", "invalid choice: 'rnu'"),
        ("run --repeat 3", "did you mean --repeats"),
        ("run t.csv", "needs --target"),
        ("run --target y", "--target applies to a table"),
        ("run t.csv --target y --rows 500", "--rows applies only to the demo"),
        ("run t.csv --target y --trust", "--trust applies only"),
        ("run t.csv --target yy", "Did you mean 'y'"),
        ("run absent.csv --target y", "does not exist"),
        ("run --window qt", "applies to `permgl view`"),
        ("view --by x1", "applies to `permgl run`"),
        ("doctor --seed 1", "not to `permgl doctor`"),
        ("run --preset breast-cancer --rows 500", "real data"),
        ("run --rows 5", "from 100"),
        ("run --noise nan", "from 0 to 0.5"),
        ("run --repeats 1000000", "10,000"),
        ("run --metric acuracy", "accuracy"),
        ("run --group x1,x2", "NAME=A,B"),
        ("run --group auto --group a=x1", "cannot be combined"),
        ("run --group a=x1 --group a=x2", "its own name"),
        ("run --format csv --by x1 --worst-rows 3", "one table"),
        ("run a.permgl --repeats 3", "holds no model"),
        ("view a.permgl --target y", "holds no model"),
        ("run absent.permgl", "No such file"),
        ("run --save a.zip", ".permgl"),
        ("run --report a.pdf", ".html"),
        ("run --light", "--chart"),
        ("compare a.permgl", "two or more"),
        ("compare a.permgl a.permgl", "named twice"),
        ("compare t.csv m.joblib", "not a result that permgl saved"),
        ("record a.png --fps 5", "not to a .png"),
        ("record a.gif --size big", "1280x720"),
        ("record a.avi", ".mp4"),
    ],
)
def test_a_mistake_is_one_message(cli, saved, arguments, message):
    status, out, err = cli(*arguments.split())
    assert status in (1, 2)
    assert out == ""
    assert err.startswith("permgl: error: ") and err.count("\n") == 1
    assert message in err


def test_with_no_display_a_bare_call_prints_the_demo(cli, monkeypatch):
    monkeypatch.setattr(system, "has_display", lambda: False)
    status, out, err = cli()
    assert (status, out) == (0, cli("run")[1])
    assert system.HOW_TO_GET_A_DISPLAY in err
    assert cli("view")[0] == 1


def test_view_and_record_hand_on_what_was_given(cli, monkeypatch):
    calls = []
    monkeypatch.setattr(system, "has_display", lambda: True)
    monkeypatch.setattr(
        launch, "show", lambda source, options, **rest: calls.append((source, rest))
    )
    monkeypatch.setattr(
        record,
        "record",
        lambda out, source, options, progress, **rest: calls.append((source, rest)),
    )
    cli("--noise", "0", "--window", "glfw")
    cli("t.csv", "--target", "y", "--ignore", 'a,"b,c"', "--ignore", "d", "--seed", "4")
    cli("record", "a.gif", "--size", "640x360", "t.csv", "--target", "y", "--model", "m", "--trust")
    assert calls == [
        (Demo(noise=0), {"window": "glfw"}),
        (Files(Path("t.csv"), "y", ignore=("a", "b,c", "d"), seed=4), {}),
        (Files(Path("t.csv"), "y", Path("m"), trust=("*",)), {"size": (640, 360)}),
    ]


def test_doctor_fails_when_something_is_wrong(cli, monkeypatch):
    monkeypatch.setattr(doctor, "report", lambda: ("No driver.", False))
    assert cli("doctor") == (1, "No driver.\n", "")


def test_version_and_help(cli):
    assert cli("--version") == (0, f"permgl {permgl.__version__}\n", "")
    assert "pickle runs code" in " ".join(cli("run", "--help")[1].split())


def test_the_window_is_reached_without_pandas_or_scikit_learn():
    script = """
import sys
from permgl.cli import main
from permgl.frontends import launch
launch.show = lambda *arguments: print({"pandas", "sklearn"} & set(sys.modules))
main(["view", "t.csv", "--target", "y"])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX pipes")
def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PERMGL, "run", "--rows", "100"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.returncode == 141
    assert b"Error" not in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_long_run_shows_progress_and_stops_on_ctrl_c():
    script = """
from permgl import cli
from permgl.support import meter
meter.DELAY, meter._LOG_INTERVAL = 0, 0.05
raise SystemExit(cli.main("run --preset breast-cancer --repeats 10000".split()))
"""
    with subprocess.Popen(
        [sys.executable, "-c", script],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell makes its background jobs ignore the signal, and they pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        assert any(line.startswith("Scoring shuffles: ") for line in child.stderr)
        child.send_signal(signal.SIGINT)
        out, err = child.communicate(timeout=60)
    assert (child.returncode, out) == (130, "")
    assert err.endswith("permgl: stopped.\n")
    assert "Traceback" not in err


@pytest.mark.parametrize("levels", [[*"abcdef"], [*range(6)]])
@pytest.mark.parametrize("encoded", [False, True])
def test_folds_of_a_file_keep_the_categories_that_a_fit_picks_by_type(
    cli, tmp_path, monkeypatch, levels, encoded
):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"kind": pd.Categorical(rng.choice(levels, 300)), "x": rng.normal(size=300)})
    y = X.kind.cat.codes % 2 + X.x / 4
    model = HistGradientBoostingRegressor(max_iter=10, max_depth=1)
    if encoded:
        by_type = OneHotEncoder(), make_column_selector(dtype_include="category")
        model = make_pipeline(make_column_transformer(by_type), LinearRegression())
    joblib.dump(model.fit(X, y), "m.joblib")
    X.assign(y=y).to_csv("t.csv", index=False)
    found = json.loads(cli(*AUDIT, "--cv", "3", "--format", "json")[1])["metrics"][0]
    assert found["baseline"] == pytest.approx(permgl.explain(model, X, y, cv=3).baseline)


def test_pairs_and_rows_are_printed_and_saved(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3)), columns=list("abc"))
    table.assign(y=table.a * np.sign(table.b) + table.c).to_csv("t.csv", index=False)
    asked = "--pairs", "--why", "7"
    status, printed, _ = cli("run", "t.csv", "--target", "y", *asked, "--save", "s.permgl")
    assert status == 0 and "Row 7" in printed and "pairs" in printed

    pairs = pd.read_csv(io.StringIO(cli("run", "s.permgl", "--pairs", "--format", "csv")[1]))
    assert (pairs["first"][0], pairs.second[0]) == ("a", "b")
    [row] = json.loads(cli("run", "s.permgl", "--format", "json")[1])["why"]
    values = {term["feature"]: term["value"] for term in row["contributions"]}
    assert values == pytest.approx(table.iloc[7].to_dict())
    status, _, complaint = cli("run", "s.permgl", "--why", "8")
    assert status == 1 and "--why 8" in complaint
    assert cli("run", "s.permgl", *asked, "--format", "csv")[0] == 2
