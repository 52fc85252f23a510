import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from permgl.engine.permutations.conditional import Matcher
from permgl.tables import Table

STROBL_WEIGHTS = np.array([5, 5, 2, 0, -5, -5, -2, 0, 0, 0, 0, 0])


def conditional_donors(table, columns, shuffles, seed):
    found = Matcher(table, len(shuffles), seed).donors(columns)
    return shuffles if found is None else found[0]


def plain(rows, repeats=4):
    rng = np.random.default_rng(1)
    return np.array([rng.permutation(rows) for _ in range(repeats)], np.int32)


def strobl(rows, seed=0):
    covariance = np.eye(12)
    covariance[:4, :4] = 0.9 + 0.1 * np.eye(4)
    return np.random.default_rng(seed).multivariate_normal(np.zeros(12), covariance, rows)


def test_strobls_design_gives_the_conditional_importances():
    X, shuffles = strobl(4000), plain(4000)
    table = Table.of(X)
    importances = [
        np.mean((weight * (X[conditional_donors(table, (j,), shuffles, 0), j] - X[:, j])) ** 2)
        for j, weight in enumerate(STROBL_WEIGHTS[:7])
    ]
    assert importances == pytest.approx([6.607, 6.607, 1.057, 0, 50, 50, 8], rel=0.1)


@pytest.mark.parametrize("rows", [3, 40, 2000])
def test_an_independent_column_keeps_its_plain_shuffles(rows):
    shuffles = plain(rows)
    assert conditional_donors(Table.of(strobl(rows)), (5,), shuffles, 0) is shuffles


@pytest.mark.parametrize("rows", [19, 20])
def test_a_table_too_small_for_matching_says_that_its_shuffles_are_plain(explain, rows):
    X = strobl(rows)[:, :2]
    result = explain(lambda X: X[:, 0], X, X.sum(axis=1), conditional=True)
    assert any("plain shuffles" in note for note in result.notes) == (rows < 20)


def test_a_group_of_every_column_keeps_its_plain_shuffles():
    shuffles = plain(100)
    assert conditional_donors(Table.of(strobl(100)), tuple(range(12)), shuffles, 0) is shuffles


def test_donors_are_seeded_permutations_and_more_repeats_extend_fewer():
    table, shuffles = Table.of(strobl(500)), plain(500)
    donors = conditional_donors(table, (0, 1), shuffles, 3)
    assert donors.dtype == np.int32
    assert (np.sort(donors) == np.arange(500)).all()
    assert (donors[0] != donors[1]).mean() > 0.5
    assert (conditional_donors(table, (0, 1), shuffles[:2], 3) == donors[:2]).all()


def test_swaps_respect_categories_dates_gaps_and_curves():
    rng = np.random.default_rng(0)
    city, x = rng.integers(0, 9, 3000), rng.normal(size=3000)
    frame = pd.DataFrame(
        {
            "city": [f"city {c}" for c in city],
            "country": pd.Categorical.from_codes(city % 3 - 1, ["a", "b"]),
            "x": np.where(rng.random(3000) < 0.02, np.nan, x + 1e9),
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(100 * x**2, unit="D"),
            "id": [f"row {i}" for i in range(3000)],
        }
    )
    table, shuffles = Table.of(frame), plain(3000)
    country = conditional_donors(table, (1,), shuffles, 0)
    assert (city[country] % 3 == city % 3).all()
    date = conditional_donors(table, (3,), shuffles, 0)
    assert np.mean((x[date] ** 2 - x**2) ** 2) < 0.2 * np.mean((x[shuffles] ** 2 - x**2) ** 2)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_a_twin_is_found_among_many_columns(convert):
    X = np.random.default_rng(0).normal(size=(600, 200))
    X[:, 150] = X[:, 3]
    donors = conditional_donors(Table.of(convert(X)), (3,), plain(600), 0)
    assert np.mean((X[donors, 3] - X[:, 3]) ** 2) < 0.1


def test_rows_beyond_the_fitted_sample_are_sorted_too(monkeypatch):
    monkeypatch.setattr("permgl.engine.permutations.conditional.MAX_FIT_ROWS", 500)
    monkeypatch.setattr("permgl.engine.permutations.conditional.CHUNK", 700)
    X = strobl(5000)
    donors = conditional_donors(Table.of(X), (0,), plain(5000), 0)
    assert 25 * np.mean((X[donors, 0] - X[:, 0]) ** 2) == pytest.approx(6.607, rel=0.2)


def from_levels(rng, count):
    level = rng.integers(0, count, 2000)
    return pd.DataFrame({"level": pd.Categorical(level)}), rng.normal(size=count)[level]


def from_numbers(rng, count, rule):
    Z = rng.normal(size=(2000, count))
    return pd.DataFrame(Z).add_prefix("z"), rule(Z)


def mismatch(rng, X, source):
    """How far rows differ from their donors in a proxy's source, and the bias that is reported."""
    table = Table.of(X.assign(proxy=source + rng.normal(size=len(X))))
    donors, bias = Matcher(table, 4, 0).donors((X.shape[1],))
    proxy = table.column(X.shape[1])
    return np.mean((source[donors] - source) * (proxy[donors] - proxy)) / 2, bias


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: from_levels(rng, 100),
        lambda rng: from_numbers(rng, 40, lambda Z: Z.sum(axis=1) / 3),
        lambda rng: from_numbers(rng, 3, lambda Z: Z[:, 0] ** 2),
        lambda rng: from_numbers(rng, 3, lambda Z: Z[:, 0] + 0.5 * Z[:, 1] * Z[:, 2]),
    ],
)
def test_a_proxy_is_matched_on_many_levels_many_columns_curves_and_products(draw):
    rng = np.random.default_rng(0)
    left, bias = mismatch(rng, *draw(rng))
    assert abs(left) < 0.05 and bias < 0.1


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: from_levels(rng, 500),
        lambda rng: from_numbers(rng, 300, lambda Z: Z.sum(axis=1) / 5),
    ],
)
def test_what_cannot_be_modelled_is_reported_as_bias(draw):
    rng = np.random.default_rng(0)
    left, bias = mismatch(rng, *draw(rng))
    assert 0.1 < left / (1 + left) < 1.5 * bias  # as a share of the variance that is left open
