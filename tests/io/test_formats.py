"""Every format gives the rows that were saved, and any other is named."""

import decimal
import io
import json
import pickle
import tarfile
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet

import permgl
from permgl import PermglError, explain
from permgl.engine.run import run
from permgl.io.table_files import preview, read_table
from permgl.options import Options


def folder(frame, path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    (path / ".part.0.crc").write_text("x")
    for at in range(16):
        frame[10 * at : 10 * at + 10].to_parquet(path / f"part.{at}.parquet", index=False)


def finder_zip(frame, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("loans/", "")
        archive.writestr("loans/t.csv", frame.to_csv(index=False))
        archive.writestr("loans/.DS_Store", "\0")
        archive.writestr("__MACOSX/loans/._t.csv", "\0")


def tarball(frame, path):
    frame.to_csv(path.with_name("t.csv"), index=False)
    with tarfile.open(path, "w:gz") as archive:
        archive.add(path.with_name("t.csv"), "t.csv")
        archive.addfile(tarfile.TarInfo("._t.csv"), io.BytesIO())


def workbook(frame, path):
    with pd.ExcelWriter(path) as book:
        frame.assign(age=0).to_excel(book, sheet_name="old", index=False)
        about = pd.DataFrame({"column": ["status", "age"], "meaning": ["outcome", "years"]})
        about.to_excel(book, sheet_name="notes", index=False)
        frame.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
        book.book["old"].sheet_state, book.book.active = "hidden", 1


def stacked_sheet(frame, path):
    with pd.ExcelWriter(path) as book:
        frame[:120].to_excel(book, index=False)
        frame[120:].to_excel(book, index=False, startrow=122)


def stata(frame, path):
    frame = frame.rename(columns={"loan size": "loan_size"}).astype({"status": "category"})
    frame.to_stata(path, write_index=False, version=118)


def stream(frame, path):
    table = pa.Table.from_pandas(frame)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write(table)


def merged_cells(frame, path):
    frame.set_index(["branch", "region"]).to_excel(path, startrow=1, startcol=2)


def as_json(orient, **options):
    return lambda frame, path: frame.to_json(path, orient=orient, **options)


SAVED = {
    "t.tsv": lambda d, path: d.to_csv(path, index=False, sep="\t"),
    "t.CSV": lambda d, path: d.to_csv(path, index=False),
    **{
        f"t.csv.{s}": lambda d, path: d.to_csv(path, index=False)
        for s in ("gz", "bz2", "xz", "zst")
    },
    "finder.zip": finder_zip,
    "t.tar.gz": tarball,
    "t.parquet": lambda d, path: d.set_axis(d.index[::-1]).to_parquet(path),
    "t.parquet.gzip": lambda d, path: d.to_parquet(path, compression="gzip"),
    "folder": folder,
    "t.feather": lambda d, path: d.to_feather(path),
    "stream.arrow": stream,
    "merged.xlsx": merged_cells,
    "t.xlsx": workbook,
    "stacked.xlsx": stacked_sheet,
    "t.dta": stata,
    **{f"{o}.json": as_json(o) for o in ("records", "columns", "index", "split")},
    "table.json": as_json("table", index=False),
    "lists.json": lambda d, path: path.write_text(json.dumps(d.to_dict("list"))),
    "rows.json": lambda d, path: path.write_text(json.dumps([list(d), *d.to_numpy().tolist()])),
    **dict.fromkeys(("t.jsonl", "lines.json", "t.jsonl.gz"), as_json("records", lines=True)),
    "json.txt": as_json("records"),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_format_gives_the_same_rows(name, loans, pipeline, files, load, columns, tmp_path):
    SAVED[name](loans, path := tmp_path / name)
    assert_array_equal(
        pipeline.predict_proba(load(path, pipeline).table.X),
        pipeline.predict_proba(loans.iloc[:, :4]),
    )
    X, y = columns(path)
    X.columns = X.columns.str.replace("_", " ")
    assert X.assign(status=y).to_dict("list") == loans.to_dict("list")
    assert preview(files(path, target="")).names[-2:] == ["age", "status"]


@pytest.mark.parametrize("name", ["t.csv", "commas.csv", "t.json", "t.xlsx"])
def test_floats_come_back_exactly(name, files, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / name
    frame = pd.DataFrame({"status": rng.normal(size=500) * 10.0 ** rng.integers(-30, 30, 500)})
    frame["a"] = rng.normal(size=500)
    if name == "t.xlsx":
        frame = frame.map(lambda number: float(f"{number:.15g}"))  # as Excel itself keeps
        frame.to_excel(path, index=False)
    elif name == "t.json":
        path.write_text(json.dumps(frame.to_dict("records")))
    else:
        frame.to_csv(path, index=False, **({} if name == "t.csv" else {"sep": ";", "decimal": ","}))
    assert_array_equal(read_table(files(path)).frame, frame)


def test_the_sheet_is_named_and_can_be_chosen(loans, files, tmp_path):
    workbook(loans, path := tmp_path / "t.xlsx")
    [note] = read_table(files(path)).notes
    assert note == "Read the sheet 'data'. The workbook also has 'notes'. --sheet chooses."
    assert not read_table(files(path, sheet="OLD")).frame.age.any()
    assert preview(files(path, target=""))[1:3] == (["notes", "data"], "data")
    with pytest.raises(PermglError, match=r"no sheet 'new'.*'old', 'notes', 'data'"):
        read_table(files(path, sheet="new"))


def test_a_sheet_keeps_its_dates_and_codes(columns, tmp_path):
    days = pd.to_datetime(["2024-01-31 00:00", "2024-02-01 12:30", None, "2024-03-01 00:00"])
    frame = pd.DataFrame({"day": days, "code": [1, "A", "B", "C"], "status": [0, 1, 0, 1]})
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    X, y = columns(tmp_path / "t.xlsx")
    assert X.day.tolist() == days.tolist() and X.code.tolist() == ["1", "A", "B", "C"]
    assert y.dtype == np.int64


def test_a_stray_cell_far_away_is_refused_but_a_far_format_is_not(loans, files, tmp_path):
    loans.to_excel(path := tmp_path / "t.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    book.active["CA1000000"].font = openpyxl.styles.Font(bold=True)
    book.save(path)
    assert read_table(files(path)).frame.shape == loans.shape
    book.active["CA1000000"] = "x"
    book.save(path)
    with pytest.raises(PermglError, match=r"806 values, .* row 1,000,000 and to column CA"):
        read_table(files(path))


def test_a_folder_gives_its_partitions_and_every_parts_columns(files, tmp_path):
    parts = {"year=2023": {"a": [None], "status": [0]}, "year=2024": {"a": [1.5], "status": [1]}}
    parts["year=2024"]["late"] = [7]
    for name, part in parts.items():
        (tmp_path / "t" / name).mkdir(parents=True)
        parquet.write_table(pa.table(part), tmp_path / "t" / name / "0.parquet")
    frame = read_table(files(tmp_path / "t")).frame
    assert frame.iloc[1].to_dict() == {"a": 1.5, "status": 1, "year": 2024, "late": 7}
    (tmp_path / "t" / "notes.csv").write_text("a")
    with pytest.raises(PermglError, match=r"notes\.csv, which is not Parquet"):
        read_table(files(tmp_path / "t"))
    (tmp_path / "t" / "_delta_log").mkdir()
    with pytest.raises(PermglError, match="Delta table"):
        read_table(files(tmp_path / "t"))


@pytest.mark.parametrize(
    "values", [[2023, 2024], ["001", "a/b"], [0.5, None], pd.to_datetime(["2023", "2024"]).tolist()]
)
def test_a_partition_that_is_also_stored_keeps_its_type(values, files, tmp_path):
    polars = pytest.importorskip("polars")
    whole = polars.from_pandas(pd.DataFrame({"key": values, "a": [1.5, 2.5], "status": [0, 1]}))
    whole.write_parquet(tmp_path / "whole.parquet")
    whole.write_parquet(tmp_path / "t" / "site=north", partition_by="key")
    frame = read_table(files(tmp_path / "t")).frame
    assert frame.pop("site").tolist() == ["north", "north"]
    pd.testing.assert_frame_equal(frame, read_table(files(tmp_path / "whole.parquet")).frame)


def write_parts(folder, *columns):
    folder.mkdir()
    for number, column in enumerate(columns):
        pd.DataFrame({"a": column, "status": 0}).to_parquet(folder / f"part.{number}.parquet")
    return folder


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pd.array([1], "Int64"), [2.5]),
        (pd.array([1], "Int8"), [1000]),
        ([2**60], np.float32([2.5])),
        ([True], [7]),
        (pd.Categorical(["x"]), ["y"]),
    ],
)
def test_parts_whose_types_differ_are_joined(first, second, files, tmp_path):
    folder = write_parts(tmp_path / "t", first, second, first)
    for text in (None, []):
        assert read_table(files(folder), text).frame["a"].tolist() == [*first, *second, *first]


def test_parts_that_cannot_be_joined_name_their_column(files, tmp_path):
    with pytest.raises(PermglError, match=r"column 'a' in types that cannot be joined: int64 and"):
        read_table(files(write_parts(tmp_path / "t", [1], ["x"])))


def test_a_repeated_stata_label_affects_only_its_column(files, tmp_path):
    frame = pd.DataFrame({"job": [1, 2, 9], "sex": [2, 1, np.nan], "status": [0, 1, 1]})
    labels = {"job": {1: "clerk", 2: "other", 9: "other"}, "sex": {1: "male", 2: "female"}}
    frame.to_stata(tmp_path / "t.dta", write_index=False, value_labels=labels)
    table = read_table(files(tmp_path / "t.dta"))
    assert table.frame["job"].tolist() == [1, 2, 9]
    pd.testing.assert_series_equal(
        table.frame["sex"], pd.read_stata(tmp_path / "t.dta", columns=["sex"])["sex"]
    )
    assert table.notes == ("Read as numbers, since some values share a label: 'job'.",)


def test_nested_records_become_columns(files):
    lines = '{"who": {"age": 3}, "status": 0}\n\n{"who": {"age": 4}, "status": 1}\n'
    assert read_table(files(lines, name="t.jsonl")).frame["who.age"].tolist() == [3, 4]
    late = '{"who": null, "status": 0}\n' * 2000 + lines
    assert read_table(files(late, name="t.jsonl")).frame["who.age"].sum() == 7
    with pytest.raises(PermglError, match="line 4"):
        read_table(files(lines + "{", name="t.jsonl"))


def test_an_amount_with_a_few_labels_stays_an_amount(files, tmp_path):
    frame = pd.DataFrame({"age": [30, 50, 90], "status": [0, 1, 0]})
    labels = {"age": {90: "90 or more"}, "status": {0: "no", 1: "yes"}}
    frame.to_stata(path := tmp_path / "t.dta", write_index=False, value_labels=labels)
    table = read_table(files(path))
    assert table.frame.to_dict("list") == {"age": [30, 50, 90], "status": ["no", "yes", "no"]}
    assert "'age'" in table.notes[0]
    assert read_table(files(path), ["age"]).frame.age.tolist() == [30, 50, "90 or more"]


def test_a_parquet_index_of_times_shows_a_series(load, tmp_path):
    walk = np.random.default_rng(0).normal(size=(200, 2)).cumsum(axis=0)
    frame = pd.DataFrame(walk, pd.date_range("2024", periods=200), ["a", "status"])
    frame.to_parquet(path := tmp_path / "t.parquet")
    assert "Rows form a series in 'index'" in " ".join(load(path, cv="none").notes)


def test_sparks_open_ended_date_keeps_its_year(files, tmp_path):
    table = pa.table({"status": np.array(["9999-12-31"], "datetime64[us]")})
    parquet.write_table(table, path := tmp_path / "t.pq", use_deprecated_int96_timestamps=True)
    assert read_table(files(path)).frame.status[0].year == 9999


def sas_transport(rows):
    """A transport file with the columns A and STATUS, whose values are 0, 1 or 2."""

    def header(kind, counts="0" * 30):
        return f"HEADER RECORD*******{kind:8}HEADER RECORD!!!!!!!{counts}  "

    when = "01JAN24:00:00:00"
    lines = [header("LIBRARY"), f"{'SAS':8}{'SAS':8}{'SASLIB':48}{when}", when]
    lines += [header("MEMBER", f"{160:020}{140:010}"), header("DSCRPTR")]
    lines += [f"{'SAS':8}{'T':8}{'SASDATA':48}{when}", when, header("NAMESTR", f"{2:010}{0:020}")]
    names = b"".join(
        (bytes([0, 1, 0, 0, 0, 8, 0, j + 1]) + name.ljust(56)).ljust(140, b"\0")
        for j, name in enumerate((b"A", b"STATUS"))
    )
    cells = b"".join(bytes([65 * bool(n), 16 * n]).ljust(8, b"\0") for row in rows for n in row)
    top = "".join(line.ljust(80) for line in lines).encode()
    return top + names.ljust(320) + header("OBS").encode() + cells.ljust(80)


def test_a_zero_from_sas_is_zero(files):
    rows = [[0, 1], [2, 0], [1, 1]]
    assert_array_equal(read_table(files(sas_transport(rows), name="t.xpt")).frame, rows)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be"])
def test_another_encoding_is_an_option(encoding, files):
    content = "°C,status\n1,é\n2,b\n".encode(encoding)
    with pytest.raises(PermglError, match="--encoding"):
        read_table(files(content))
    frame = read_table(files(content, encoding=encoding)).frame
    assert frame.to_dict("list") == {"°C": [1, 2], "status": ["é", "b"]}


def test_an_option_must_make_sense(loans, load):
    with pytest.raises(PermglError, match="no encoding 'rot13'"):
        load(loans, encoding="rot13")
    with pytest.raises(PermglError, match="--sheet does not apply to CSV"):
        load(loans, sheet="data")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.arff", "% comment\n@relation r\n@data\n1,2\n", "an ARFF file"),
        ("t.txt", "<?xml version='1.0'?><a>1,2</a>", "HTML or XML"),
        ("t.pkl", pickle.dumps([1]), "a pickle"),
        ("t", b"SQLite format 3\0", "a database"),
        ("t.csv", "version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("t.csv", b"ARROW1\0\0", r"not CSV.*\.feather"),
        ("t.json", '{"version": 3}', "holds no table"),
        ("t.xlsx.gz", b"x", r"holds t\.xlsx\. Unpack it"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_another_format_is_named(name, content, message, load):
    with pytest.raises(PermglError, match=message):
        load(content, name=name)


def test_an_archive_of_several_tables_lists_them(load, tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("train.csv", "a")
        archive.writestr("test.csv", "a")
    with pytest.raises(PermglError, match=r"2 files: 'train\.csv', 'test\.csv'"):
        load(tmp_path / "t.zip")


def test_rare_column_types_are_used_or_set_aside(load, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "t.parquet"
    a = rng.integers(0, 9, 60)
    table = {
        "half": a.astype(np.float16),
        "money": [decimal.Decimal(int(n)) / 10 for n in a],
        "day": pa.array(a.astype("datetime64[D]")),
        "clock": pa.array(a.astype(np.int32), pa.time32("s")),
        "bytes": [bytes([200 + n]) for n in a],
        "lists": [[n] for n in a],
        "records": [{"n": n} for n in a],
        "pairs": pa.array([[("n", n)] for n in a], pa.map_(pa.string(), pa.int64())),
        "status": (a + rng.normal(size=60)).astype(np.float16),
    }
    frame = pa.table(table).to_pandas(types_mapper=pd.ArrowDtype)
    for saved in (pa.table(table), pa.Table.from_pandas(frame)):
        parquet.write_table(saved, path)
        problem = load(path, cv="none")
        assert problem.table.names == ("half", "money", "day", "clock")
        assert set(problem.table.X.money) <= set(a / 10)
        assert "'bytes', 'lists', 'records', 'pairs'" in " ".join(problem.notes)
        assert run(problem, Options(repeats=2, by="half")).baseline > 0.5

    polars = pl.from_arrow(pa.table(table)).with_columns(huge=pl.Series(a).cast(pl.Int128))
    for X in (frame, polars):
        result = explain(lambda X: np.array(X["half"], float), X, a, task="regression", by="half")
        assert (result.mean > 0).tolist() == [name == "half" for name in X.columns]
    polars.write_parquet(path)
    with pytest.raises(PermglError, match="more than 64 bits"):
        load(path)


K = np.arange(60) % 3
ODD_COLUMNS = {
    "times to 9999": pa.array(np.array(["0001", "2024", "9999"], "datetime64[us]")[K]),
    "durations": pa.array(np.array([0, 1, 10**17], "timedelta64[us]")[K]),
    "bytes": pa.array([bytes([200 + k]) for k in K]),
    "truth with gaps": pa.array([[True, False, None][k] for k in K]),
    "lists": pa.array([[k] for k in K]),
}


@pytest.mark.parametrize("name", ODD_COLUMNS)
@pytest.mark.parametrize("kind", [pd.ArrowDtype, None, pl], ids=["arrow", "pandas", "polars"])
def test_a_model_may_rely_on_a_column_of_any_type(name, kind, tmp_path):
    table = pa.table({"a": np.arange(60.0) % 7, "id": ODD_COLUMNS[name]})
    X = pl.from_arrow(table) if kind is pl else table.to_pandas(types_mapper=kind)

    def model(X):
        return np.array([str(cell) == first for cell in X["id"].to_list()], float)

    first = str(X["id"].to_list()[0])
    result = explain(model, X, K == 0, repeats=2, metric="accuracy")
    assert (result.mean > 0).tolist() == [False, True]
    result.save(tmp_path / "s.permgl")
    assert permgl.load(tmp_path / "s.permgl").to_json() == result.to_json()
