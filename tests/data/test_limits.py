"""What cannot fit is refused before it is tried."""

import gzip
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.dummy import DummyClassifier

from permgl import PermglError, explain
from permgl.io import csv_files
from permgl.support import limits
from permgl.support.errors import printable


def test_limits_refuse_before_the_table_is_read(loans, load, monkeypatch):
    monkeypatch.setattr(csv_files, "MAX_ROWS", 1000)
    with pytest.raises(PermglError, match=r"about 100,0\d\d rows and the limit is 1,000"):
        load("a,status\n" + "1,x\n" * 100_000)
    monkeypatch.setattr(limits, "MAX_COLUMNS", 3)
    with pytest.raises(PermglError, match="5 columns and the limit is 3"):
        load(loans)


@pytest.mark.parametrize(
    ("name", "start", "repeated", "message"),
    [
        ("t.csv.gz", b"a,status\n", b"1,0\n", r"about [\d,]{11,} rows and the limit"),
        ("t.csv.gz", b"", b"1111", "a line of over 20 MB"),
        ("t.csv.gz", b"a,status\n" + b"1,0\n" * 200, b"1111", "a line of over 20 MB"),
        ("t.csv.gz", b"a,status\n", b"1," + b"x" * 997 + b"\n", "GB of memory"),
        ("t.json.gz", b"[", b'{"status": 1},', "GB of memory"),
    ],
    ids=["rows", "first line", "later line", "long rows", "json"],
)
def test_a_small_file_that_unpacks_to_gigabytes(name, start, repeated, message, load, monkeypatch):
    free = 10**9 if "GB" in message else 10**12
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=free))
    content = gzip.compress(start) + gzip.compress(repeated * (4_000_000 // len(repeated))) * 1000
    with pytest.raises(PermglError, match=message):
        load(content, name=name)


def test_the_rows_of_a_parquet_file_are_counted_first(load, tmp_path, monkeypatch):
    pd.DataFrame({"a": 0.0, "status": range(2)}).to_parquet(tmp_path / "t.parquet", index=False)
    monkeypatch.setattr(limits, "MAX_ROWS", 1)
    with pytest.raises(PermglError, match="2 rows and the limit is 1"):
        load(tmp_path / "t.parquet")


def test_many_classes_need_room(load, monkeypatch):
    X, y = np.zeros((200_000, 1)), np.arange(200_000) % 100
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2 * 10**8))
    with pytest.raises(PermglError, match=r"200,000 rows of 100 classes needs 0\.5 GB.*--max-rows"):
        explain(DummyClassifier().fit(X, y), X, y, metric="neg_log_loss")
    with pytest.raises(PermglError, match=r"default model on 160,000 rows.*--cv none"):
        load(pd.DataFrame({"a": y % 7, "status": y}), cv=5, task="classification", unit="none")


def test_work_that_cannot_fit_in_memory_is_refused_with_the_numbers():
    with pytest.raises(PermglError, match=r"Shuffling needs 1,000,000\.0 GB .* GB is free"):
        limits.require_memory(1e15, "Shuffling")


def test_a_name_cannot_turn_the_line_around():
    assert printable("a\u202eb\u2067c\u200f\u2028") == r"a\u202eb\u2067c\u200f\u2028"
    assert printable("می\u200cشود שלום") == "می\u200cشود שלום"
