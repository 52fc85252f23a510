import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

from permgl.support.errors import PermglError
from permgl.tables import Borrowed, Patch, Table

VALUES = np.arange(12.0).reshape(4, 3)
FORMS = {
    "array": np.array,
    "fortran": np.asfortranarray,
    "pandas": lambda X: pd.DataFrame(X, index=[7, 7, 2, 1]),
    "polars": lambda X: pl.DataFrame(X, orient="row"),
    "csr": scipy.sparse.csr_matrix,
    "coo": scipy.sparse.coo_array,
}


def dense(X):
    return X.toarray() if scipy.sparse.issparse(X) else np.asarray(X)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_reads_and_assembles_alike(form):
    X = form(VALUES)
    table = Table.of(X)
    assert table.X is X and table.rows == 4
    assert type(table.column(1)) is np.ndarray and table.column(1).tolist() == [1, 4, 7, 10]
    assert dense(table.take(np.array([3, 0])).X).tolist() == VALUES[[3, 0]].tolist()
    assert dense(table.numbers(slice(1, 3), [2, 0])).tolist() == [[5, 3], [8, 6]]
    patches = [
        Patch((0, 2), np.array([1, 1]), np.array([0, 3])),
        Patch((1,), *np.array([[2], [0]])),
    ]
    stacked = table.assemble(patches)
    assert type(stacked) is type(X)
    assert dense(stacked).tolist() == [[0, 4, 2], [9, 4, 11], [6, 1, 8]]
    np.testing.assert_array_equal(dense(X), VALUES)


def test_names_are_the_frames_or_else_numbered():
    assert Table.of([[1, 2]]).names == ("x0", "x1")
    assert Table.of(pd.DataFrame({"a": [1], 5: [2]})).names == ("a", "5")


def test_a_column_of_anything_but_numbers_is_a_series_counted_from_zero():
    frame = pd.DataFrame(
        {"level": pd.Categorical(["b", "a"]), "count": pd.array([1, None])}, [5, 3]
    )
    for index, dtype in enumerate(frame.dtypes):
        column = Table.of(frame).column(index)
        assert column.dtype == dtype and column.index.tolist() == [0, 1]
    assert Table.of(np.array([["a"], [None]], object)).column(0).tolist() == ["a", None]


def test_a_single_column_must_still_be_a_table():
    with pytest.raises(PermglError, match="one column"):
        Table.of([1, 2, 3])


@pytest.mark.parametrize("borrowed", [(1,), (0, 1, 2, 3)])
def test_borrowed_columns_keep_their_types_however_many_they_are(borrowed):
    frame = pd.DataFrame(
        {
            "count": np.array([1, 2, 3], np.int8),
            "text": pd.Series(["a", None, "c"], dtype=object),
            "level": pd.Categorical(["u", "v", "u"], ["v", "u", "w"]),
            7: pd.date_range("2024-01-01", periods=3, tz="Europe/Paris"),
            "gaps": pd.array([None, 5, 6], "Int64"),
        }
    ).set_axis([30, 10, 20])
    rows = np.array([2, 0])
    donors = np.array([1, 2])
    mixed = Table.of(frame).mixed(rows, [Borrowed(borrowed, donors)])
    assert mixed.columns.equals(frame.columns)
    for j in range(5):
        expected = frame.iloc[donors if j in borrowed else rows, j].reset_index(drop=True)
        pd.testing.assert_series_equal(mixed.iloc[:, j], expected)
