"""Levels that a model does not list, such as CatBoost's, spelled as its answers show it knew them.

A model treats all the levels that it never saw alike. So it knows a level if it answers otherwise
than for a made-up one.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from permgl.data.remarks import Remarks
from permgl.models import Adapter
from permgl.models.responses import PREDICT, PROBA
from permgl.support.errors import PermglError
from permgl.support.parallel.threads import evenly
from permgl.support.text.matching import MISSING_WORDS, as_number, fold
from permgl.support.text.phrases import counted, listing, quoted
from permgl.tables import Table

_PROBED_ROWS = 256
_MADE_UP = "no such level"
_FILLERS = ("", "nan", "None", "NA", "<NA>", "missing", "Missing")  # for a missing value
# How a whole number may have been written before a file or pandas read it.
_FORMS: list[Callable[[int], str]] = [
    str,
    "{}.0".format,
    lambda number: {0: "False", 1: "True"}.get(number, str(number)),
    *(f"{{:0{width}}}".format for width in range(2, 11)),
]

# How many of some rows the model tells from a made-up level, if a column holds these texts there.
Known = Callable[[np.ndarray, np.ndarray], int]


def spell_unlisted(model: Adapter, table: Table, columns: Sequence[int], remarks: Remarks) -> Table:
    """The table with some columns as the text that the model knows best."""
    if not columns or table.is_sparse:
        return table
    import pandas as pd

    coded = {j: pd.factorize(pd.Series(table.column(j)), use_na_sentinel=False) for j in columns}
    own = {
        j: np.array(["" if pd.isna(value) else str(value) for value in values], object)
        for j, (_, values) in coded.items()
    }

    def column(j: int, texts: np.ndarray) -> Any:
        return pd.Series(texts[coded[j][0]], dtype=object)

    plain, mended = table.replaced({j: column(j, own[j]) for j in columns}), {}
    for j, (codes, values) in coded.items():
        known = partial(_known_rows, model, plain, j)
        texts = _spelled(table.names[j], codes, own[j], known, remarks)
        taken = values.inferred_type in ("string", "integer", "categorical") and not values.hasnans
        if not taken or (texts != own[j]).any():
            mended[j] = column(j, texts)
    return table.replaced(mended) if mended else table


def _spelled(
    name: str, codes: np.ndarray, own: np.ndarray, known: Known, remarks: Remarks
) -> np.ndarray:
    """The best spelling of each of a column's distinct texts, `own`. Among equals they stay."""
    blank = np.array([fold(text) in MISSING_WORDS for text in own])
    rows = _some(np.flatnonzero(~blank[codes]))
    probed, which = np.unique(own[codes[rows]], return_inverse=True)
    forms = {tuple(_written(probed, form)): form for form in reversed([None, *_FORMS])}
    counts = {form: known(rows, np.array(texts, object)[which]) for texts, form in forms.items()}
    best = max([None, *_FORMS], key=lambda form: counts.get(form, 0))
    texts = np.array(_written(own, best), object)
    if len(rows) and not counts[best]:
        remarks.warnings.append(
            f"The model answers alike for every level of {quoted(name)} and for a made-up one. "
            "Either it ignores that column, or it knows other levels than "
            f"{listing(own[~blank], 3)}."
        )
    for level in np.flatnonzero(blank):
        lacking = np.flatnonzero(codes == level)
        rows, fillers = _some(lacking), (own[level], *_FILLERS)
        found = (each for each in fillers if known(rows, np.full(len(rows), each, object)))
        if (filler := next(found, None)) is not None:
            texts[level] = filler
        elif counts[best]:
            remarks.warnings.append(
                f"Column {quoted(name)} is missing in {counted(len(lacking), 'row')}, which the "
                "model takes for a level that it never saw. Fill them in as in training."
            )
    if len(changed := np.flatnonzero(texts != own)):
        remarks.notes.append(
            f"Column {quoted(name)} was read as the model spells it: {quoted(own[changed[0]])} as "
            f"{quoted(texts[changed[0]])}{' and so on' if len(changed) > 1 else ''}."
        )
    return texts


def _written(texts: np.ndarray, form: Callable[[int], str] | None) -> list[str]:
    """The whole numbers among some texts in a form, and the others as they are."""
    if form is None:
        return list(texts)
    return [
        form(int(number)) if number is not None and abs(number) < 1e18 and number % 1 == 0 else text
        for text, number in zip(texts, map(as_number, texts), strict=True)
    ]


def _some(rows: np.ndarray) -> np.ndarray:
    return rows[evenly(len(rows), _PROBED_ROWS)] if len(rows) else rows


def _known_rows(model: Adapter, table: Table, j: int, rows: np.ndarray, texts: np.ndarray) -> int:
    import pandas as pd

    def answers(values: Any) -> np.ndarray | None:
        X = table.take(rows).replaced({j: pd.Series(values, dtype=object)}).X
        try:
            return model.call(PROBA if model.has(PROBA) else PREDICT, X).reshape(len(rows), -1)
        except PermglError:  # some models refuse an unknown level
            return None

    if not len(rows) or (found := answers(texts)) is None:
        return 0
    unknown = answers([_MADE_UP] * len(rows))
    return len(rows) if unknown is None else int((found != unknown).any(axis=1).sum())
