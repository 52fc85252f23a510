"""Sizes past which permgl refuses at once, instead of running out of memory or time later."""

from permgl.support.errors import PermglError

MAX_ROWS = 100_000_000
MAX_COLUMNS = 100_000
MAX_REPEATS = 10_000
MAX_FOLDS = 1_000
MAX_LINE_BYTES = 20_000_000  # of a CSV file
MAX_EMPTY_CELLS = 10_000_000  # in the rectangle around a sheet's values

_ALWAYS_FITS = 100_000_000  # bytes; not worth asking the operating system about


def require_shape(rows: int, columns: int) -> None:
    """Raise `PermglError` if a table's `rows` exceed `MAX_ROWS`, or its `columns` `MAX_COLUMNS`."""
    for count, limit, unit in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise PermglError(
                f"The table has {count:,} {unit} and the limit is {limit:,}. Give fewer {unit}."
            )


def require_memory(n_bytes: float, what: str, cure: str = "Use fewer rows or repeats.") -> None:
    """Refuse work that needs more bytes of memory than are free.

    `what` starts the error's sentence, as in "Shuffling 9,000 rows 10 times", and `cure` ends it.
    """
    if n_bytes <= _ALWAYS_FITS:
        return
    free = free_memory()
    if n_bytes > free:
        raise PermglError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free. "
            + cure
        )


def require_room_to_read(n_bytes: float, name: str) -> None:
    """Raise `PermglError` if reading the file `name` needs more memory, `n_bytes`, than is free."""
    require_memory(n_bytes, f"Reading {name}", "Give a file with fewer rows or columns.")


def free_memory() -> int:
    """Return the bytes of memory that can be allocated now without swapping."""
    import psutil

    return int(psutil.virtual_memory().available)


def total_memory() -> int:
    """Return the machine's memory in bytes."""
    import psutil

    return int(psutil.virtual_memory().total)
