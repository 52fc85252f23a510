"""Functions that write users' names and values, and metrics' names, as parts of sentences."""

import difflib
import re
from collections.abc import Iterable, Sequence

from permgl.support.errors import PermglError, printable
from permgl.support.text.matching import fold_name, match_names

_MOST_LISTED = 6
_LONGEST_QUOTE = 60  # characters

_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
_RIGHT_TO_LEFT_WORD = rf"(?<!\w)\w*[{_RIGHT_TO_LEFT}][\w{_RIGHT_TO_LEFT}]*"
_RIGHT_TO_LEFT_NAME = re.compile(rf"{_RIGHT_TO_LEFT_WORD}(?:[ ./'\"…-]{_RIGHT_TO_LEFT_WORD})*")


def isolated(text: str) -> str:
    """Return text for display, with Unicode isolates around each right-to-left name in it.

    Without them, a Hebrew or Arabic name pulls the numbers and arrows beside it into its own
    direction, so that "3647 → 3823" reads backwards. Apply this after `printable`.
    """
    if text.isascii():
        return text
    return _RIGHT_TO_LEFT_NAME.sub("\u2068\\g<0>\u2069", text)


def quoted(value: object) -> str:
    """Write a name or value for a message. Text is quoted, so that "1" can be told from 1."""
    text = printable(value)
    if len(text) > _LONGEST_QUOTE:
        text = text[: _LONGEST_QUOTE - 1] + "…"
    return f"'{text}'" if isinstance(value, str) else text


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first `most` names or values, and say how many more there are."""
    values = list(values)
    text = ", ".join(map(quoted, values[:most]))
    if len(values) > most:
        text += f" and {len(values) - most:,} more"
    return text


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(name: str, names: Sequence[str]) -> str:
    """Return a hint for an error about the unknown column `name`: "Did you mean 'age'?" if one of
    the table's column `names` is spelled like it, or else a sentence that lists them.
    """
    folded = {fold_name(other): other for other in names}
    nearest = difflib.get_close_matches(fold_name(name), folded, n=1)
    if nearest:
        return f"Did you mean {quoted(folded[nearest[0]])}?"
    return f"Its columns are {listing(names, 20)}."


def listed(names: Sequence[str]) -> str:
    """Join a few names for a sentence, without quotes, such as "a, b and c"."""
    shown = [printable(name) for name in names[:_MOST_LISTED]]
    if len(names) > _MOST_LISTED:
        shown[-1] = f"{len(names) - _MOST_LISTED + 1:,} more"
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} and {shown[-1]}"


def name_and_sign(label: str) -> tuple[str, int]:
    """Return the ordinary name of the metric `label`, and the sign that turns a score into it:
    ("log loss", -1) for "negative log loss", and ("R²", 1) for "R²".
    """
    name = label.removeprefix("negative ")
    return name, 1 if name == label else -1


def find_column(name: str, names: Sequence[str], wanted_for: str) -> int:
    """Return the position of the column `name` among a table's column `names`, ignoring case if
    there is no exact match.

    If it is absent, raise `PermglError` with "The table has no column 'x'" followed by
    `wanted_for`, a phrase such as "to ignore".
    """
    [position] = match_names([name], names)
    if position is None:
        raise PermglError(
            f"The table has no column {quoted(name)} {printable(wanted_for)}. "
            + suggestion(name, names)
        )
    return position
