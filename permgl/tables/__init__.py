"""One view of arrays, pandas and polars frames, and sparse matrices."""
