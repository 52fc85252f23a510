"""Matches a table's columns to a model's, and puts them in the model's order, names and levels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from permgl.data.association import sample
from permgl.data.levels import fit_levels, place_levels
from permgl.data.remarks import Remarks
from permgl.data.sentinels import find_sentinels, spelled
from permgl.models.schema import Levels, Schema
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import evenly
from permgl.support.text.matching import match_names
from permgl.support.text.phrases import counted, listing, suggestion
from permgl.tables import Table

_SAMPLED_CELLS = 1 << 17


def align_columns(
    table: Table, schema: Schema, typed: bool, remarks: Remarks
) -> tuple[Table, dict[str, Any]]:
    """Return (table, spare): the table with the columns, order and category values that the model
    was fitted on, and a dict by name of the columns that the model does not take.

    `schema` describes what the model takes. `typed` is false for a file that stores no types, such
    as CSV. Changes and doubts are added to `remarks`.
    """
    schema = schema.for_columns(table.names)
    named = table.is_named or (table.is_frame and set(table.names) == set(schema.names or ()))
    aside = {}
    if named and schema.names is not None:
        found = find_columns(table.names, schema)
        taken = set(found.values())
        aside = {name: table.column(at) for at, name in enumerate(table.names) if at not in taken}
        table = _arrange(table, found, schema, remarks)
        if aside:
            remarks.notes.append(f"Set aside, as the model does not take them: {listing(aside)}.")
    else:
        found = _in_order(table.names, schema)
        if schema.names is not None:
            remarks.notes.append("X has no column names, so the model's order was assumed.")
            table = table.renamed([schema.names[j] for j in found])  # the model may pick by them
        elif named and len(found) > 1 and (schema.count is not None or not typed):
            remarks.notes.append(
                "The model stores no column names, so the table's order was assumed."
            )

    position = {j: at for at, j in enumerate(found)}
    levels = {position[j]: own for j, own in schema.levels.items() if j in position}
    if schema.unplaced and table.has_categories:
        spans = {position[j]: span for j, span in schema.spans.items()}
        levels |= place_levels(table, schema.unplaced, spans)
    numbers = {position[j] for j in schema.numbers if j in position} - levels.keys()
    table = _with_known_values(table, levels, numbers, typed, remarks)
    if schema.forgot_missing:
        _warn_of_sentinels(table, typed, remarks)
    # A model that was fitted on an array warns about a frame at every call, or refuses it.
    knows_all_types = len(schema.numbers) + len(schema.levels) == schema.count
    needs_categories = any(column.categorical for column in levels.values())
    if named and schema.names is None and knows_all_types and not needs_categories:
        table = table.as_array()
    return table, aside


def _with_known_values(
    table: Table, levels: dict[int, Levels], numbers: set[int], typed: bool, remarks: Remarks
) -> Table:
    """Return the table with its categorical columns spelled and typed as the model saw them in
    training. `levels` maps each such column's position to its training categories.

    `numbers` holds the positions of the columns that the model saw as plain numbers; any that now
    has a category type with numeric levels is converted back. `typed` is false for a file that
    stores no types, such as CSV. Changes and doubts are added to `remarks`.
    """
    mended = {}
    for at in sorted(levels):
        if table.has_categories or not levels[at].categorical:
            column = fit_levels(table.names[at], table.column(at), levels[at], typed, remarks)
            if column is not None:
                mended[at] = column
    # A booster would read the codes of a category where it was fitted on plain numbers.
    for at in numbers.intersection(table.categorical_columns()):
        column = table.column(at)
        if column.cat.categories.dtype.kind in "iuf":
            mended[at] = np.asarray(column)
    return table.replaced(mended) if mended else table


def require_distinct(names: Sequence[str]) -> None:
    """Raise `PermglError` if the column `names` are empty, or if one occurs twice."""
    if not names:
        raise PermglError("The table has no feature columns. Give at least one beside the target.")
    if len(set(names)) < len(names):
        twice = [name for name, count in Counter(names).items() if count > 1]
        raise PermglError(
            f"The table has duplicate column names: {listing(twice)}. Give each its own name."
        )


def find_columns(names: Sequence[str], schema: Schema) -> dict[int, int]:
    """Return {position in the model: position in `names`} for the model's input columns, matched by
    name, or by order if `schema` has no names. Raise if a column that the model uses is absent.
    """
    if schema.names is None:
        return _in_order(names, schema)
    found = match_names(schema.names, names)
    absent = [
        name
        for j, (name, at) in enumerate(zip(schema.names, found, strict=True))
        if at is None and j not in schema.unused
    ]
    if absent:
        taken = set(found)
        spare = [name for at, name in enumerate(names) if at not in taken]
        hint = suggestion(absent[0], spare) if spare else ""
        raise PermglError(
            f"The table lacks {counted(len(absent), 'column')} that the model needs: "
            f"{listing(absent, 20)}. {hint if hint.endswith('?') else 'Add or rename them.'}"
        )
    return {j: at for j, at in enumerate(found) if at is not None}


def unlisted_columns(table: Table, schema: Schema) -> list[int]:
    """Return the table's positions of the categorical columns whose training levels the model does
    not reveal, as with CatBoost and ONNX. `schema` describes the model's columns.
    """
    if not schema.unlisted:
        return []
    return [at for j, at in find_columns(table.names, schema).items() if j in schema.unlisted]


def _warn_of_sentinels(table: Table, typed: bool, remarks: Remarks) -> None:
    """Add warnings to `remarks` for columns with a number such as -999 that may mean "missing".

    Unless the table came with column types (`typed`), the advice is to use `--missing`.
    """
    rows = evenly(table.rows, _SAMPLED_CELLS // len(table.names) + 50)
    columns, values, categorical = sample(table, rows)
    names = defaultdict(list)
    for at, number in find_sentinels(values[~categorical].T).items():
        names[spelled(number)].append(table.names[columns[~categorical][at]])
    for sentinel, own in names.items():
        cure = "make those cells empty or NaN" if typed else f"give --missing {sentinel}"
        remarks.warnings.append(
            f"There is {sentinel} in {listing(own)}, and the model does not record which number "
            f"stood for a missing value. If {sentinel} did, {cure}."
        )


def _in_order(names: Sequence[str], schema: Schema) -> dict[int, int]:
    """Return {model's column position: table's column position} for a model without column names,
    by pairing the columns in order. `names` are the table's columns.

    Raise unless the table has as many columns as the model takes, or exactly as many as it really
    uses (all but `schema.unused`).
    """
    count = schema.count
    if schema.unused and count == len(names) + len(schema.unused):
        return {j: at for at, j in enumerate(sorted(set(range(count)) - schema.unused))}
    if count is not None and count != len(names):
        raise PermglError(
            f"The model takes {counted(count, 'column')} and the table has {len(names):,}: "
            f"{listing(names)}. They cannot be matched by name, so give exactly the model's "
            "columns, in its order (--ignore leaves a file's columns out)."
        )
    return {j: j for j in range(len(names))}


def _arrange(table: Table, found: dict[int, int], schema: Schema, remarks: Remarks) -> Table:
    """Return the table with only the model's columns, in its order and under its names.

    `found` maps the model's column positions to the table's. Changes are noted in `remarks`.
    """
    wanted = schema.names or ()
    order = list(found.values())
    if order != sorted(order):
        remarks.notes.append("The columns were put in the model's order.")
    if order != list(range(len(table.names))):
        table = table.select(order)
    names = []
    for j, name in zip(found, table.names, strict=True):
        only_spaces_differ = schema.underscored and name.replace(" ", "_") == wanted[j]
        names.append(name if only_spaces_differ else wanted[j])
    renamed = {old: new for old, new in zip(table.names, names, strict=True) if old != new}
    if renamed:
        remarks.notes.append(
            f"Matched {listing(renamed, 3)} to the model's {listing(renamed.values(), 3)}."
        )
    return table.renamed(names) if renamed else table
