"""Fixtures that the tests of several packages use."""

import logging
import shutil
from dataclasses import replace
from functools import cache

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.inspection import permutation_importance as reference
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import permgl
from permgl import loading
from permgl.data.problem import Problem
from permgl.data.remarks import Remarks
from permgl.engine.dropin import permutation_importance
from permgl.engine.run import run
from permgl.io.default_columns import default_columns
from permgl.io.problems import read_rows
from permgl.models import Adapter
from permgl.models.schema import Schema
from permgl.options import Options
from permgl.playback.replay import Replay
from permgl.result import Result
from permgl.sources import Demo, Files
from permgl.tables import Table


@pytest.fixture(scope="session")
def demo_study():
    @cache
    def make(rows=2000, repeats=3, **demo):
        return Replay.of(loading.load(Demo(rows=rows, **demo)), Options(repeats=repeats))

    return make


@pytest.fixture
def any_size(monkeypatch):
    """Shortcuts are taken however small the job."""
    monkeypatch.setattr("permgl.engine.evaluators.base.Job.repays", lambda job, trees: trees > 0)
    monkeypatch.setattr("permgl.engine.evaluators.choose.FEWEST_KERNEL_TERMS", 0)


@pytest.fixture(scope="session")
def picture_of():
    from permgl.playback.cloud import Cloud
    from permgl.playback.growth import GrowingChart
    from permgl.playback.picture import Picture, default_axes

    def make(study, **changes):
        cloud = Cloud(study)
        return replace(Picture(cloud, GrowingChart(study), default_axes(cloud)), **changes)

    return make


@pytest.fixture(scope="session")
def near():
    """Which pixels are about a theme colour."""
    from permgl.support.theme import rgb

    def mask(pixels, colour, within=40):
        return np.abs(pixels[..., :3] - 255 * np.array(rgb(colour))).max(axis=-1) <= within

    return mask


@pytest.fixture(scope="session")
def qapp():
    """One application serves every test; with no display it can only draw SVG."""
    from permgl.frontends.platform import system
    from permgl.frontends.qt import application
    from permgl.scene.raster import prepare_fonts

    return application.prepare() if system.has_display() else prepare_fonts()


@pytest.fixture
def strict_gl():
    """VisPy logs what goes wrong in a drawing and carries on. Here that fails the test."""
    records = []
    handler = logging.Handler(logging.WARNING)
    handler.emit = records.append
    logging.getLogger("vispy").addHandler(handler)
    yield
    logging.getLogger("vispy").removeHandler(handler)
    assert [record.getMessage() for record in records] == []


@pytest.fixture
def screen(qapp, strict_gl):
    """The standalone scene, off screen."""
    from PyQt6.QtGui import QOpenGLContext

    from permgl.frontends.recording.offscreen import Offscreen

    # A thread cannot hold a GLX context and an EGL one at once.
    if context := QOpenGLContext.currentContext():
        context.doneCurrent()
    offscreen = Offscreen()
    yield offscreen
    offscreen.scene.close()
    if offscreen.scene.app.backend_name == "egl":
        display = offscreen.scene.app.backend_module._EGL_DISPLAY
        offscreen.scene.app.native.eglMakeCurrent(display, None, None, None)


@pytest.fixture(autouse=True)
def one_thread():
    """OpenMP's threads spin, which makes tiny fits crawl beside other tests."""
    with threadpool_limits(1, "openmp"):
        yield


@pytest.fixture
def loans():
    return _loans()


def _loans(rows=160):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "branch": rng.choice(["001", "002", "010"], rows),
            "region": rng.choice(["NA", "None", "EU", "Zürich", "東京"], rows),
            "loan size": rng.uniform(500, 9000, rows).round(2),
            "age": rng.integers(20, 70, rows),
        }
    )
    risk = 2 * (frame.branch == "001") + 2 * (frame.region == "NA") + frame["loan size"] / 3000
    return frame.assign(status=np.where(risk + rng.normal(0, 0.3, rows) > 2.6, "bad", "good"))


@pytest.fixture(scope="session")
def pipeline():
    frame = _loans()
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["branch", "region"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["loan size", "age"]),
    )
    return make_pipeline(encode, LogisticRegression()).fit(frame.iloc[:, :4], frame.status)


@pytest.fixture
def files(tmp_path):
    """Save a table (a frame, text, bytes or a path) and a model if given."""

    def files(table, model=None, target="status", name="table.csv", **options):
        path = tmp_path / name
        if isinstance(table, pd.DataFrame):
            table.to_csv(path, index=False)
        elif isinstance(table, str | bytes):
            path.write_bytes(table.encode() if isinstance(table, str) else table)
        else:
            path = table
        if model is not None and not hasattr(model, "suffix"):
            joblib.dump(model, tmp_path / "model.joblib")
            model = tmp_path / "model.joblib"
        return Files(path, target, model, **options)

    return files


@pytest.fixture
def load(files):
    return lambda *arguments, **options: loading.load(files(*arguments, **options))


@pytest.fixture
def remarks():
    return Remarks()


@pytest.fixture
def columns(files, remarks):
    """The X and y that the default model would get, without fitting it."""

    def columns(table, **options):
        source = files(table, **options)
        file, y = read_rows(source, Schema(), remarks)
        return default_columns(source, file, remarks), y

    return columns


@pytest.fixture(scope="session")
def explain():
    """Run the engine on a model as it is. The task follows from the model unless it is given."""

    def explain(model, X, y, *, task=None, traced=False, problem=None, **options):
        task = task or ("classification" if hasattr(model, "classes_") else "regression")
        weight = options.pop("sample_weight", None)
        more = {"weight": None if weight is None else np.asarray(weight, float), **(problem or {})}
        given = Problem(
            model=Adapter.of(model), table=Table.of(X), y=np.asarray(y), task=task, **more
        )
        found = run(given, Options(**options), playback=traced)
        return (Result(found), Replay.of_result(found).trace) if traced else Result(found)

    return explain


@pytest.fixture(scope="session")
def equals_sklearn():
    """Assert that the drop-in gives scikit-learn's numbers, which may be for another form of X."""

    def check(model, X, y, *, like=None, atol=1e-10, **arguments):
        arguments = {"n_repeats": 3, "random_state": 0, **arguments}
        found = permutation_importance(model, X, y, **arguments)
        expected = reference(model, X if like is None else like, y, **{**arguments, "n_jobs": 1})
        if "importances" in expected:
            found, expected = {"": found}, {"": expected}
        assert list(found) == list(expected)
        for name, bunch in expected.items():
            assert found[name].keys() == bunch.keys()
            for key, values in bunch.items():
                np.testing.assert_allclose(found[name][key], values, 0, atol, err_msg=name)

    return check


@pytest.fixture(scope="session")
def numeric():
    """Four columns, of which the last is unused, and targets of every kind."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 4))
    signal = X @ [2.0, 1.0, 0.3, 0.0] + rng.standard_normal(200)
    targets = {
        "binary": (signal > 0.5).astype(int),
        "multiclass": np.digitize(signal, [-1, 1]),
        "number": signal,
        "positive": np.exp(signal / 3),
        "outputs": np.column_stack([signal, X[:, 2] + rng.standard_normal(200)]),
        "labels": np.column_stack([signal > 0, X[:, 2] > 0]).astype(int),
    }
    return X, targets


@pytest.fixture(scope="session")
def mixed():
    """A frame with gaps, categories, text and an index that is neither sorted nor unique."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "age": np.where(rng.random(150) < 0.1, np.nan, rng.normal(40, 10, 150)),
            "visits": rng.poisson(2, 150),
            "city": pd.Categorical(rng.choice(["Oslo", "Lima", "Pune"], 150)),
            "plan": rng.choice(["free", "paid"], 150),
            "note": rng.choice(["late fee", "no fee", "paid late twice", "new"], 150),
            "unused": rng.random(150),
        },
        index=rng.integers(50, size=150),
    )
    signal = frame.age.fillna(40) / 10 + frame.visits / 2 + 2 * (frame.city == "Oslo")
    signal += frame.note.str.contains("late") + rng.normal(0, 0.5, 150)
    return frame, np.where(signal > signal.median(), "stay", "leave")


@pytest.fixture(scope="session")
def renters():
    """A model whose debt matters only for renters, and a table with two columns that it ignores."""
    rng, rows = np.random.default_rng(0), 1500
    X = pd.DataFrame(
        {
            "debt": rng.normal(size=rows),
            "home": rng.choice(["own", "rent"], rows),
            "age": rng.uniform(20, 70, rows),
        }
    )
    risk = 3 * X.debt * (X.home == "rent") - (X.age - 45) / 15 + rng.normal(size=rows) / 2
    y = pd.Series(np.where(risk > 0, "bad", "good"), name="loan")
    encoder = make_column_transformer((OrdinalEncoder(), ["home"]), remainder="passthrough")
    model = make_pipeline(encoder, HistGradientBoostingClassifier(max_iter=20)).fit(X, y)
    X = X.assign(
        branch=rng.choice(["north", "south"], rows), email=[f"secret{i}@" for i in X.index]
    )
    return model, X.set_axis([f"person{i}" for i in X.index]), y.to_numpy()


@pytest.fixture
def result(renters):
    return permgl.explain(*renters, positive="bad", repeats=4)


@pytest.fixture
def reopened(tmp_path):
    def reopen(result):
        result.save(tmp_path / "a.permgl")
        return permgl.load(tmp_path / "a.permgl")

    return reopen


@pytest.fixture
def browser():
    """A page of the system's Chromium, which can reach only this machine."""
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("needs Chromium, which scripts/setup adds on Debian")
    from playwright.sync_api import sync_playwright

    # Playwright itself switches background networking and updates off.
    flags = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=flags)
        page = chromium.new_page(viewport={"width": 1200, "height": 900})
        page.set_default_timeout(60_000)
        yield page
        chromium.close()
