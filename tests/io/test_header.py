"""A header that is missing, repeated or set with spaces."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from permgl import PermglError
from permgl.io.table_files import read_table


@pytest.fixture
def frame(files):
    return lambda content, **options: read_table(files(content, **options)).frame


@pytest.mark.parametrize(
    ("content", "target"),
    [
        ("5.1,3.5,1\n4.9,3.0,0\n4.7,3.2,1\n", "1"),
        ("5.1,3.5,1\n4.9,3.0,0\n4.7,3.2,1\n", "status"),
        ("5.1,3.5,1.4,setosa\n4.9,3.0,1.3,setosa\n6.1,2.2,4.0,other\n", "setosa"),
        ("2015-01-01,107\n2015-01-02,98\n", "107"),
        ("1900,,,,2\n1901,,,,3\n1902,1,5,4,2\n1903,2,2,1,7\n1904,1,1,1,1\n", "1"),
        ("p,x,s\ne,x,y\ne,b,s\np,x,y\n", "p"),
        ("id7,?,0.5,1\nid8,2,0.25,0\nid9,3,0.75,1\n", ""),
    ],
)
def test_a_missing_header_is_noticed(content, target, frame):
    with pytest.raises(PermglError, match=r"no header.*--no-header.*column_1 to"):
        frame(content, target=target)
    read = frame(content, target="column 1", no_header=True)
    assert len(read) == content.count("\n") and read.columns[-1] == f"column_{read.shape[1]}"


@pytest.mark.parametrize(
    ("header", "target"),
    [("0,1,2", "2"), ("2021,2022,2023", "2023"), ("850,900,y", "y"), ("850,900,y", "850")],
)
def test_numbers_can_be_names(header, target, frame):
    assert list(frame(f"{header}\n1,5,2\n2,4,3\n", target=target)) == header.split(",")


def test_a_saved_model_takes_columns_without_names_in_order(loans, pipeline, load):
    problem = load(loans.to_csv(index=False, header=False), pipeline, "column_5", no_header=True)
    assert problem.table.X.to_dict("list") == loans.iloc[:, :4].to_dict("list")
    assert "order of columns was assumed" in problem.notes[0]


def test_a_sheet_may_have_no_header(loans, frame, tmp_path):
    loans.to_excel(tmp_path / "t.xlsx", index=False, header=False)
    with pytest.raises(PermglError, match="--no-header"):
        frame(tmp_path / "t.xlsx")
    assert frame(tmp_path / "t.xlsx", target="", no_header=True).shape == loans.shape


@pytest.mark.parametrize("rows", [2, 150])
def test_files_joined_end_to_end_keep_their_types(rows, frame):
    part = "\ufeffa,note,status\n\n" + '1,"two\nlines",0.5\n' * rows
    expected = pd.DataFrame({"a": 1, "note": "two\nlines", "status": [0.5] * 3 * rows})
    pd.testing.assert_frame_equal(frame(part * 3), expected)
    with pytest.raises(PermglError, match="another order"):
        frame(part + "status,note,a\n0.5,x,1\n")


def test_a_level_may_be_called_as_its_column_is(frame):
    assert frame("a,status\n1,status\n2,other\n").status.tolist() == ["status", "other"]


@pytest.mark.parametrize(
    "content",
    [
        "a b status\n 9.5 10.5  0\n10.5  9.5  1\n",
        "   a     b  status  \n 9.5  10.5       0  \n10.5   9.5       1  \n",
        "      a     b  status\n0   9.5  10.5       0\n1  10.5   9.5       1\n",
        "a b status\n9,5 10,5 0\n10,5 9,5 1\n",
    ],
)
def test_spaces_may_align_the_columns(content, frame):
    assert_array_equal(frame(content).iloc[:, -3:], [[9.5, 10.5, 0], [10.5, 9.5, 1]])


def test_an_empty_cell_between_spaces_shifts_nothing(frame):
    rows = "a b status\n" + "1 2 0\n" * 150
    assert frame(rows + "3  1\n").iloc[-1].fillna(-1).tolist() == [3, -1, 1]
    with pytest.raises(PermglError, match="line 152 has 2 cells where the header has 3"):
        frame(rows + "3    1\n")


def test_a_row_of_units_is_left_out(files):
    table = read_table(files("mass,status\nkg,m/s\n1,2.5\n2,3.5\n"))
    assert table.frame.to_dict("list") == {"mass": [1, 2], "status": [2.5, 3.5]}
    assert "'kg', 'm/s'" in table.notes[0]


@pytest.mark.parametrize("separator", ", ")
def test_numpy_writes_its_header_as_a_comment(separator, files, tmp_path):
    rows, header = [[1.5, 7], [2.5, 3]], f"status{separator}a"
    np.savetxt(path := tmp_path / "t.txt", rows, delimiter=separator, header=header)
    table = read_table(files(path))
    assert_array_equal(table.frame[[table.target, "a"]], rows)
