"""Dummy columns of one category are found, grouped or pointed out."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

import permgl
from permgl.data.dummies import dummy_sets
from permgl.tables import Table


@pytest.fixture
def homes(X, rng):
    return X.assign(
        has_pool=rng.random(300) < 0.02,
        has_lift=rng.random(300) < 0.02,
        home_city=rng.choice(["New_York", "Oslo", "Paris", "Rome"], 300),
        home_type=rng.choice(["flat", "house", "hut"], 300),
    )


@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray, sparse.csr_array])
def test_each_category_is_one_set(form, drop_first, homes):
    D = pd.get_dummies(homes, drop_first=drop_first).astype(float)
    wanted = [tuple(np.flatnonzero(D.columns.str.contains(stem))) for stem in ("city", "type")]
    assert dummy_sets(Table.of(form(D))) == wanted


def test_unrelated_flags_are_no_set(rng):
    for share in 0.002, 0.02, 0.1, 0.5:
        assert dummy_sets(Table.of(rng.random((400, 300)) < share)) == []


def test_they_are_grouped_or_else_pointed_out(homes, rng):
    D = pd.get_dummies(homes)
    y = D.a + 3 * D.home_city_Oslo + 0.3 * rng.normal(size=len(D))
    model = Ridge().fit(D, y)
    grouped = permgl.explain(model, D, y, groups="auto")
    assert grouped.features[-2:] == ("home_city (4 dummies)", "home_type (3 dummies)")
    assert not grouped.warnings
    cities = [name for name in D if "city" in name]
    [warning] = permgl.explain(model, D, y, groups={"city": cities}).warnings
    assert "home_type_flat" in warning and "city" not in warning and 'groups="auto"' in warning
