"""However a table was saved, it gives the clean file's result or a message."""

import csv
import gzip
import sys
import unicodedata

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from permgl import PermglError
from permgl.io.table_files import read_table
from permgl.sources import Files


def text(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **options})


def sized(frame, spell):
    return frame.assign(**{"loan size": frame["loan size"].map(spell)})


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


SPELLINGS = {
    "semicolons": lambda d: text(d, sep=";"),
    "tabs": lambda d: text(d, sep="\t"),
    "bars": lambda d: text(d, sep="|"),
    "decimal commas": lambda d: text(d, sep=";", decimal=","),
    "quoted decimal commas": lambda d: text(d, decimal=","),
    "thousands commas": lambda d: text(sized(d, "{:,.2f}".format)),
    "thousands points": lambda d: text(sized(d, german), sep=";"),
    "thousands spaces": lambda d: text(sized(d, lambda n: german(n).replace(".", "\xa0")), sep=";"),
    "byte-order mark": lambda d: "\ufeff" + text(d),
    "windows line ends": lambda d: text(d, lineterminator="\r\n"),
    "old mac line ends": lambda d: text(d, lineterminator="\r"),
    "title": lambda d: "Loans, by status\n\n" + text(d),
    "padded title": lambda d: "Loans,,,,\n,,,,\n" + text(d),
    "comments": lambda d: "# Exported: today\n# a, b, c, d, e\n" + text(d),
    "group names": lambda d: "where,where,what,who,outcome\n" + text(d),
    "separator hint": lambda d: "sep=;\n" + text(d, sep=";"),
    "empty rows": lambda d: text(d).replace("\n", "\n\n,,,,\n   \n", 3),
    "footer": lambda d: text(d.iloc[:, ::-1]) + "\nSource: the bank\n",
    "totals": lambda d: text(d.iloc[:, ::-1]) + "Total,7000,800000,,\n",
    "totals and means": lambda d: text(d.iloc[:, ::-1]) + "Total,7,8,,\nAverage,4,5,,\n",
    "space after separators": lambda d: text(d, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "spaces around cells": lambda d: text(d).replace(",", " , ").replace("\n", " \n"),
    "trailing separators": lambda d: text(d).replace("\n", ",\n"),
    "trailing separators on data": lambda d: text(d).replace("\n", ",\n").replace(",\n", "\n", 1),
    "header case": lambda d: text(d.rename(columns=str.upper)),
    "header underscores": lambda d: text(d.rename(columns={"loan size": "loan_size"})),
    "one value in another case": lambda d: (
        text(d).replace("good", "GOOD", 1).replace("EU", "eu", 1)
    ),
    "one decomposed accent": lambda d: text(d).replace("ü", unicodedata.normalize("NFD", "ü"), 1),
    "repeated header": lambda d: text(d[:120]) + text(d[120:]),
    "saved index": lambda d: text(d, index=True),
    "reset index": lambda d: text(d.reset_index()),
    "R's row names": lambda d: text(d, index=True).removeprefix(","),
    "column order": lambda d: text(d.iloc[:, ::-1]),
}


def probabilities(problem):
    return problem.model.model.predict_proba(problem.table.X)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_saved_model_sees_the_table_it_was_fitted_on(spelling, loans, pipeline, load):
    problem = load(SPELLINGS[spelling](loans), pipeline)
    assert_array_equal(probabilities(problem), pipeline.predict_proba(loans.iloc[:, :4]))
    assert_array_equal(problem.y, loans.status)
    assert problem.table.names == tuple(loans.columns[:4])
    assert problem.warnings == ()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_default_model_sees_the_clean_columns(spelling, loans, columns):
    X, y = columns(SPELLINGS[spelling](loans))
    X.columns = X.columns.str.lower().str.replace("_", " ")
    assert X.to_dict("list") == loans.iloc[:, :4].to_dict("list")
    assert y.tolist() == loans.status.tolist()


def test_a_named_parquet_index_is_set_aside(loans, columns, tmp_path):
    loans.rename_axis("loan").to_parquet(tmp_path / "t.parquet", index=True)
    assert list(columns(tmp_path / "t.parquet")[0]) == list(loans.columns[:4])


@pytest.mark.parametrize("rows", [300, 700_000])
def test_columns_that_change_far_down_keep_their_spelling(rows, tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("code,late,y\n" + "A1,7,0\n" * 200 + "007,7,1\n" * rows + "007,NA!,1\n")
    frame = read_table(Files(path, "y")).frame
    assert set(frame.code) == {"A1", "007"}
    assert set(frame.late) == {"7", "NA!"}


def test_a_wide_table_keeps_its_levels(tmp_path):
    frame = pd.DataFrame(np.ones((4, 300))).assign(code="01", y=["NA", "EU", "None", "EU"])
    frame.to_csv(tmp_path / "t.csv", index=False)
    read = read_table(Files(tmp_path / "t.csv", "y")).frame
    assert read.y.tolist() == ["NA", "EU", "None", "EU"]
    assert set(read.code) == {"01"}


BAD_FILES = {
    "empty": (b"", "is empty"),
    "blank": (b"\n\n \n", "no column|empty"),
    "binary": (bytes(range(256)) * 9, "binary"),
    "not UTF-8": ("âge,status\n1,a\n".encode("latin-1"), "not UTF-8"),
    "cut in a line": ("a,b,status\n1,2,x\n3,4,y\n5,", "truncated.* 2 of 3 cells"),
    "cut in a quote": ('a,status\n1,x\n2,"y', "truncated"),
    "extra cell": ("a,status\n1,x\n2,y\n3,4,x\n", "line 4"),
    "extra cell at once": ("a,status\n1,2,x\n2,y\n3,x\n", "more cells.* than the 2"),
    "unquoted commas": ("a,status\n1,200,x\n1,300,y\n2,100,x\n", "more cells.* in quotes"),
    "stray quote": ('a,b,status\n1,u,x\n2,"v,y\n3,w,x\n4,5",y\n', "quotation.* row 2 of .*'b'"),
    "header only": ("a,status\n", "no rows"),
    "one row": ("a,status\n1,x\n", "only one row"),
    "one class": ("a,status\n" + "1,x\n" * 20, "only one class.*'x'"),
    "target only": ("status\n" + "x\ny\n" * 10, "no feature columns"),
    "duplicate names": ("a,a,status\n1,2,x\n3,4,y\n", "duplicate column names: 'a'"),
    "mistyped target": ("a,statis\n1,x\n2,y\n", "no column 'status'. Did you mean 'statis'"),
    "absent target": ("a,b\n1,x\n2,y\n", "Its columns are 'a', 'b'"),
    "infinite target": ("a,status\n1,inf\n2,1.5\n", "infinity"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file_gets_its_own_message(case, load):
    content, message = BAD_FILES[case]
    with pytest.raises(PermglError, match=message):
        load(content)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet", "t.xlsx"])
def test_a_truncated_archive_is_named(name, loans, load):
    with pytest.raises(PermglError, match=f"{name} is damaged, truncated"):
        load(gzip.compress(text(loans).encode())[:-200], name=name)


@pytest.mark.parametrize(
    ("name", "module", "package"),
    [
        ("t.parquet", "pyarrow", "pyarrow"),
        ("t.xlsx", "python_calamine", "python-calamine"),
        ("t.csv.zst", "zstandard", "zstandard"),
    ],
)
def test_a_missing_reader_is_named(name, module, package, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).write_bytes(b"never read")
    with pytest.raises(PermglError, match=f"pip install {package}$"):
        read_table(Files(tmp_path / name))


def test_a_path_must_be_a_file(load, tmp_path):
    with pytest.raises(PermglError, match="does not exist"):
        load(tmp_path / "absent.csv")
    with pytest.raises(PermglError, match="holds no Parquet file"):
        load(tmp_path)


def test_a_value_is_never_taken_for_the_target_name(loans, load):
    with pytest.raises(PermglError, match="no column 'good'"):
        load(loans, target="good")
