"""What is shuffled: single columns, and groups of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from permgl.errors import PermglError, printable
from permgl.text.phrases import find_column


class Feature(NamedTuple):
    name: str
    columns: tuple[int, ...]


def features_of(
    names: Sequence[str], groups: Any, related: Sequence[tuple[int, ...]]
) -> list[Feature]:
    """The groups and every column outside them, in the order of their first columns."""
    if isinstance(groups, Mapping):
        grouped = [_named_group(str(name), members, names) for name, members in groups.items()]
    else:
        grouped = [_found_group(columns, names) for columns in related] if groups else []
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


def _named_group(name: str, members: Any, names: Sequence[str]) -> Feature:
    columns = set()
    for member in members:
        if str(member) not in names and hasattr(member, "__index__") and 0 <= member < len(names):
            columns.add(int(member))
        else:
            columns.add(find_column(str(member), names, f"for the group '{name}'"))
    if not columns:
        raise PermglError(f"The group '{printable(name)}' is empty. List its columns.")
    return Feature(name, tuple(sorted(columns)))


def _found_group(columns: tuple[int, ...], names: Sequence[str]) -> Feature:
    members = [names[column] for column in columns]
    if len(members) > 3:
        members[1:] = [f"{len(members) - 1} related"]
    return Feature(" + ".join(members), columns)
