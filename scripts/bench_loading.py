"""Time permgl's loading of a table beside the library's bare read of the same file.

Usage: python scripts/bench_loading.py [--rows N]

"With a model" is everything before the test: reading the model and the table, and fitting one to
the other. "Without" is everything before the default model is fitted. Each time is the best of 3.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from permgl.data.remarks import Remarks
from permgl.io.default_columns import default_columns
from permgl.io.missing import without_sentinels
from permgl.io.problems import read_rows
from permgl.loading import load
from permgl.models.schema import Schema
from permgl.sources import Files

READERS = {
    ".csv": pd.read_csv,
    ".gz": pd.read_csv,
    ".parquet": pd.read_parquet,
    ".feather": pd.read_feather,
    ".jsonl": partial(pd.read_json, lines=True),
    ".dta": pd.read_stata,
    ".xlsx": partial(pd.read_excel, engine="calamine"),
}


def table(rows: int, numbers: int, texts: int, stamped: bool = False) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, numbers)).round(6)).add_prefix("n")
    if stamped:
        frame["when"] = pd.date_range("2020", periods=rows, freq="min")
        frame["id"] = [f"id{row:09}" for row in range(rows)]
    levels = np.array([f"level {letter}" for letter in "abcdefghijkl"])
    return frame.assign(**{f"t{j}": rng.choice(levels, rows) for j in range(texts)}, y=frame.n0 * 2)


def save(frame: pd.DataFrame, path: Path) -> Path:
    """Write the table, and return the path of a model that was fitted on its first rows."""
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    elif path.suffix == ".feather":
        frame.to_feather(path)
    elif path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    elif path.suffix == ".dta":
        frame.to_stata(path, write_index=False)
    elif path.suffix == ".xlsx":
        frame.to_excel(path, index=False)
    else:
        compression = {"method": "gzip", "compresslevel": 1} if path.suffix == ".gz" else None
        frame.to_csv(path, index=False, compression=compression)
    X, y = frame.drop(columns="y")[:500], frame.y[:500]
    X = X.filter(regex=r"^[nt]\d")
    texts = [name for name in X if name.startswith("t")]
    encode = make_column_transformer((OneHotEncoder(), texts), remainder="passthrough")
    joblib.dump(make_pipeline(encode, Ridge()).fit(X, y), path.with_suffix(".joblib"))
    return path.with_suffix(".joblib")


def without_model(path: Path) -> None:
    source, remarks = Files(path, "y"), Remarks()
    X = default_columns(source, read_rows(source, Schema(), remarks)[0], remarks)
    without_sentinels(X, source, remarks)


def best(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000)
    rows = parser.parse_args().rows
    cases = [
        ("numbers.csv", rows, 20, 0),
        ("mixed.csv", rows, 15, 5),
        ("ids_times.csv", rows, 15, 3, True),
        ("mixed.csv.gz", rows // 2, 15, 5),
        ("small.csv", 500, 15, 5),
        ("wide.csv", rows // 400, 5000, 0),
        ("mixed.parquet", rows, 15, 5),
        ("mixed.feather", rows, 15, 5),
        ("mixed.jsonl", rows // 10, 15, 5),
        ("mixed.dta", rows // 4, 15, 5),
        ("mixed.xlsx", rows // 50, 15, 5),
    ]
    print(f"{'file':14} {'shape':>15} {'bare read':>10} {'with a model':>16} {'without':>16}")
    with tempfile.TemporaryDirectory() as folder:
        for name, *shape in cases:
            path, frame = Path(folder, name), table(*shape)
            source = Files(path, "y", save(frame, path))
            saved, loaded = READERS[path.suffix](path), load(source)
            assert np.allclose(loaded.table.X.n1, saved.n1) and np.allclose(loaded.y, saved.y)
            bare = best(partial(READERS[path.suffix], path))
            times = best(partial(load, source)), best(partial(without_model, path))
            size = "{:,} × {:,}".format(*frame.shape)
            cells = (f"{seconds:.3f} s {seconds / bare:5.2f}×".rjust(16) for seconds in times)
            print(f"{name:14} {size:>15} {bare:8.3f} s", *cells, flush=True)


if __name__ == "__main__":
    main()
