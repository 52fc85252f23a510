"""Users' names and values as parts of sentences."""

import difflib
from collections.abc import Iterable, Sequence

from permgl.support.errors import PermglError, printable
from permgl.support.text.matching import fold_name, match_names

_MOST_LISTED = 6


def quoted(value: object) -> str:
    """A name or value for a message. Text is quoted, so that "1" can be told from 1."""
    text = printable(value)
    text = text if len(text) <= 60 else text[:59] + "…"
    return f"'{text}'" if isinstance(value, str) else text


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few names or values, and how many more there are."""
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + rest


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: str, names: Sequence[str]) -> str:
    """A sentence that offers the nearest of `names`, or else lists them."""
    folded = {fold_name(other): other for other in names}
    nearest = difflib.get_close_matches(fold_name(name), folded, n=1)
    if nearest:
        return f"Did you mean {quoted(folded[nearest[0]])}?"
    return f"Its columns are {listing(names, 20)}."


def listed(names: Sequence[str]) -> str:
    """A few names for a sentence, such as "a, b and c"."""
    shown = [printable(name) for name in names[:_MOST_LISTED]]
    if len(names) > _MOST_LISTED:
        shown[-1] = f"{len(names) - _MOST_LISTED + 1:,} more"
    return " and ".join([", ".join(shown[:-1]), shown[-1]] if len(shown) > 1 else shown)


def find_column(name: str, names: Sequence[str], wanted_for: str) -> int:
    """Where a name is among `names`, in any case. `wanted_for` ends the refusal: "to ignore"."""
    [at] = match_names([name], names)
    if at is None:
        raise PermglError(
            f"The table has no column {quoted(name)} {printable(wanted_for)}. "
            + suggestion(name, names)
        )
    return at
