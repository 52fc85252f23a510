"""Targets that were computed from a few columns."""

import numpy as np
import pandas as pd
import pytest

from permgl.data.leaks import formula_columns
from permgl.tables import Table

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.lognormal(size=(500, 3)), columns=[*"abc"])
X["signed"] = RNG.normal(size=500)
X["kind"] = RNG.choice([*"xy"], 500)


def found(y, X=X):
    positions = formula_columns(Table.of(X), np.asarray(y), list(range(X.shape[1]))[::-1])
    return sorted(X.columns[positions])


@pytest.mark.parametrize(
    ("y", "columns"),
    [
        (X.a + X.b, ["a", "b"]),
        ((100 * X.a - 30 * X.signed).round(), ["a", "signed"]),
        (X.a * X.b / X.c**2, ["a", "b", "c"]),
    ],
)
def test_sums_and_products_name_only_the_columns_that_they_need(y, columns):
    assert found(y) == columns
    assert found(y, X.mask(RNG.random(X.shape) < 0.05)) == columns


def test_a_good_fit_is_no_formula():
    assert found(X.a + X.b + 0.1 * RNG.normal(size=500)) == []
    assert found(np.zeros(500)) == []
    assert found((X.a + X.b)[:20], X[:20]) == []


def test_one_huge_row_fakes_no_formula():
    huge = X.copy()
    huge.loc[0, "a"] = 1e6
    assert found(huge.a + RNG.normal(size=500), huge) == []
