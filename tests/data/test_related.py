import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import spearmanr
from scipy.stats.contingency import association, crosstab
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from permgl.data import related
from permgl.data.association import Associations
from permgl.data.related import related_groups
from permgl.tables import Table


def mixed_frame(rows=600):
    rng = np.random.default_rng(0)
    size, day, city = rng.normal(size=rows), rng.integers(0, 900, rows), rng.integers(0, 12, rows)
    return pd.DataFrame(
        {
            "size": size,
            "id": [f"row {i}" for i in range(rows)],
            "volume": np.where(rng.random(rows) < 0.1, np.nan, -np.exp(3 * size)),
            "band": pd.cut(size, [-9, -1, 0, 1, 9], labels=list("cadb")),
            "date": pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(day, unit="D"),
            "age": pd.array(np.where(day % 17 == 0, None, 900 - day), "Int64"),
            "city": [f"city {c}" for c in city],
            "country": [None if c % 3 == 0 else f"country {c % 3}" for c in city],
            "noise": rng.normal(size=rows),
            "constant": 1.0,
            "empty": np.nan,
            "token": [f"token {i}" for i in range(rows)],
        }
    )


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas])
def test_related_columns_of_mixed_types_cluster(convert):
    assert related_groups(Table.of(convert(mixed_frame()))) == [(0, 2, 3), (4, 5), (6, 7)]


def test_strengths_are_spearmans_and_cramers():
    rng = np.random.default_rng(0)
    a, c = rng.integers(0, 9, 300), rng.integers(0, 4, 300)
    b, d = a + rng.integers(0, 9, 300), c + rng.integers(0, 3, 300)
    frame = pd.DataFrame({"a": a, "b": b, "c": c.astype(str), "d": d.astype(str)})
    strengths = np.sqrt(Associations.of(Table.of(frame)).between(np.arange(4), np.arange(4)))
    assert strengths[0, 1] == pytest.approx(spearmanr(a, b).statistic, abs=1e-5)
    assert strengths[2, 3] == pytest.approx(association(crosstab(c, d).count), abs=1e-5)


@pytest.mark.parametrize("rows", [1, 2, 5, 12, 30, 100])
def test_small_tables_link_nothing_by_chance(rows):
    rng = np.random.default_rng(rows)
    for _ in range(5):
        frame = pd.DataFrame(rng.normal(size=(rows, 40))).add_prefix("n")
        for j in range(20):
            frame[f"rare{j}"] = rng.random(rows) < 0.05
            frame[f"text{j}"] = rng.integers(0, 2 + j * j, rows).astype(str)
        assert related_groups(Table.of(frame)) == []


def test_a_sparse_table_links_twins_but_not_coinciding_rare_words():
    X = sparse.random(400, 1500, density=0.004, random_state=0, format="lil")
    X[::3, 7] = X[::3, 1200] = 1
    assert related_groups(Table.of(X.tocsc())) == [(7, 1200)]


def test_far_apart_twins_are_found_across_blocks_and_slabs(monkeypatch):
    monkeypatch.setattr(related, "BLOCK", 7)
    monkeypatch.setattr(related, "SLAB", 10)
    X = np.random.default_rng(0).normal(size=(200, 25))
    assert related_groups(Table.of(np.hstack([X, -X]))) == [(j, j + 25) for j in range(25)]


def test_breast_cancer_groups_reveal_the_reliance_that_single_columns_hide():
    X, test, y, truth = train_test_split(*load_breast_cancer(return_X_y=True), random_state=42)
    model = RandomForestClassifier(30, random_state=0).fit(X, y)
    donors = np.random.default_rng(0).permutation(len(test))

    def drop(columns):
        shuffled = test.copy()
        shuffled[:, columns] = test[donors][:, columns]
        return model.score(test, truth) - model.score(shuffled, truth)

    groups = related_groups(Table.of(test))
    assert max(drop([j]) for j in range(30)) < 0.05
    assert max(drop(list(group)) for group in groups) > 0.15
    assert max(map(len, groups)) <= 15
