"""Decides which columns are shuffled together as one feature: the user's groups, automatic groups
of correlated or dummy columns, and each remaining column alone.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from os.path import commonprefix
from typing import Any, NamedTuple

from permgl.data.remarks import HIDES, Cure, Remark
from permgl.support.errors import PermglError, printable
from permgl.support.text.phrases import find_column, listed

Sets = Sequence[tuple[int, ...]]  # of columns

_MOST_SETS = 3  # that a warning names


class Feature(NamedTuple):
    """A column, or a group of columns that are shuffled together, which gets one importance: its
    name and the columns' positions.
    """

    name: str
    columns: tuple[int, ...]


def features_of(
    names: Sequence[str], groups: Any, related: Sets, dummies: Sets = ()
) -> list[Feature]:
    """Return the features to shuffle, in the order of the columns `names`: one for each group, and
    one for each column outside all groups.

    `groups` is {group name: columns}, None, or "auto". With "auto", the groups are the sets of
    column positions in `related` (correlated columns) and `dummies` (one category's one-hot
    columns), merged where they overlap.
    """
    if isinstance(groups, Mapping):
        grouped = [_named_group(str(name), members, names) for name, members in groups.items()]
    else:
        found = _merged([*related, *dummies]) if groups else []
        grouped = [_found_group(columns, names, columns in dummies) for columns in found]
    taken = {column for group in grouped for column in group.columns}
    singles = [Feature(name, (index,)) for index, name in enumerate(names) if index not in taken]
    counts = Counter(feature.name for feature in grouped + singles)
    for group in grouped:
        if counts[group.name] > 1:
            raise PermglError(
                f"The group '{printable(group.name)}' has the name of a column outside it. "
                "Give the group another name."
            )
    return sorted(grouped + singles, key=lambda feature: feature.columns[0])


def dummies_apart(names: Sequence[str], features: Sequence[Feature], dummies: Sets) -> list[str]:
    """Return a list with one warning if any set in `dummies`, the positions of one category's
    one-hot columns, is not shuffled together as one of `features`, or else an empty list. `names`
    are the table's columns.
    """
    groups = [set(feature.columns) for feature in features if len(feature.columns) > 1]
    apart = [each for each in dummies if not any(group.issuperset(each) for group in groups)]
    if not apart:
        return []
    named = [listed([names[column] for column in each]) for each in apart[:_MOST_SETS]]
    more = f"; and {len(apart) - _MOST_SETS:,} more" if len(apart) > _MOST_SETS else ""
    fact = (
        f"Dummy columns of one category are shuffled apart: {'; '.join(named)}{more}. That makes "
        "rows with two levels at once, and splits the category's importance."
    )
    return [asking_for_groups(fact)]


def asking_for_groups(fact: str) -> str:
    """Return the sentence `fact` as a warning whose suggested fix is `groups="auto"`, which
    shuffles related columns together.
    """
    how = 'Shuffle them together with groups="auto" or --group auto.'
    return Remark(fact, how, Cure("Group related", {"groups": "auto"}), weight=HIDES)


def _merged(sets: Sets) -> list[tuple[int, ...]]:
    """Return the `sets` of column positions with any that overlap merged: (0, 1), (1, 2) and (5, 6)
    give (0, 1, 2) and (5, 6).
    """
    owner: dict[int, tuple[int, ...]] = {}
    for each in sets:
        whole = tuple(sorted(set(each).union(*{owner.get(column, ()) for column in each})))
        owner |= dict.fromkeys(whole, whole)
    return list(dict.fromkeys(owner.values()))


def _named_group(name: str, members: Any, names: Sequence[str]) -> Feature:
    """Return the feature for the user's group `name`, whose `members` are names or positions among
    the table's columns `names`. Raise `PermglError` for an unknown column or an empty group.
    """
    columns = set()
    for member in members:
        if str(member) not in names and hasattr(member, "__index__") and 0 <= member < len(names):
            columns.add(int(member))
        else:
            columns.add(find_column(str(member), names, f"for the group '{name}'"))
    if not columns:
        raise PermglError(f"The group '{printable(name)}' is empty. List its columns.")
    return Feature(name, tuple(sorted(columns)))


def _found_group(columns: tuple[int, ...], names: Sequence[str], dummies: bool) -> Feature:
    """Return the feature for an automatic group of the positions `columns` among `names`. It is
    named like "a + b" or "a + 4 related", or, if the columns are `dummies` with a common prefix,
    "colour (5 dummies)".
    """
    members = [names[column] for column in columns]
    stem = re.match(r"(.+)[_=\[]", commonprefix(members)) if dummies else None  # noqa: RUF071
    # Another category may start alike, so the stem must be this one's alone.
    if stem and sum(name.startswith(stem[0]) for name in names) == len(members):
        return Feature(f"{stem[1]} ({len(members)} dummies)", columns)
    if len(members) > 3:
        members[1:] = [f"{len(members) - 1} related"]
    return Feature(" + ".join(members), columns)
