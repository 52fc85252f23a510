"""One interface, `Table`, to arrays, pandas and polars frames, and sparse matrices.

All that differs between those kinds is in this package, one file for each. Importing a file
registers its class with `Table.of`. `Column` decides what kind of values a column holds.
"""

from permgl.tables import array, pandas, polars, sparse  # noqa: F401
from permgl.tables.column import Column
from permgl.tables.table import Borrowed, Patch, Table

__all__ = ["Borrowed", "Column", "Patch", "Table"]
