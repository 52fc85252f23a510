"""A small table with the usual traps, and models that were fitted on it."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from permgl import loading
from permgl.data.remarks import Remarks
from permgl.io.default_columns import default_columns
from permgl.io.problems import read_rows
from permgl.models.schema import Schema
from permgl.sources import Files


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
