"""The check of whether neighbouring rows share their errors."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier

import permgl


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def warns(model, X, y, **options):
    result = permgl.explain(model, X, y, cv=3, repeats=1, **options)
    return any("Neighbouring rows share their errors" in each for each in result.warnings)


def test_a_series_without_its_date_is_warned_of(rng):
    X = rng.normal(size=(500, 2))
    y = X[:, 0] + lfilter([1], [1, -0.8], rng.normal(size=500))
    assert warns(Ridge(), X, y)
    assert not warns(Ridge(), X, y, time=None)
    assert not warns(Ridge(), X, y, time="rows")
    order = rng.permutation(500)
    assert not warns(Ridge(), X[order], y[order])


def test_subjects_without_a_key_are_warned_of(rng):
    subject = np.arange(300) // 6
    X = rng.normal(size=(50, 4))[subject] + 0.3 * rng.normal(size=(300, 4))
    assert warns(KNeighborsClassifier(15), X, rng.integers(0, 2, 50)[subject])


@pytest.mark.parametrize("by", ["a", "y"])
def test_a_sorted_table_is_not(rng, by):
    table = pd.DataFrame({"a": rng.normal(size=900), "b": rng.normal(size=900)})
    table = table.assign(y=table.a + rng.normal(size=900)).sort_values(by)
    assert not warns(Ridge(), table[["a", "b"]], table.y)
    assert not warns(LogisticRegression(), table[["a", "b"]], table.y > 0)
