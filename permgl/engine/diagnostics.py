"""Reasons to distrust a result that show only once it is computed."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from permgl.engine.features import Feature
from permgl.engine.result import Result
from permgl.errors import printable
from permgl.report.text import listed, number
from permgl.tables.table import Table

_ID_WORDS = {"id", "idx", "index", "key", "row", "rowid", "rowname", "rownames", "unnamed", "uuid"}
_FEWEST_ID_ROWS = 30
_SAMPLED_ROWS = 2000
_MOST_CLUSTERS = 3
_HIDDEN_SHARE = 0.1  # of the largest importance; less than this changes no conclusion


def warnings_for(
    result: Result,
    table: Table,
    features: Sequence[Feature],
    together: Mapping[tuple[int, ...], np.ndarray],
) -> list[str]:
    """`together` has the drops of the first few repeats for each cluster of related columns."""
    return [
        *_no_better_than_constant(result),
        *_relied_on_ids(result, table, features),
        *_hiding(result, table, features, together),
    ]


def _no_better_than_constant(result: Result) -> list[str]:
    if not result.baseline <= result.constant + 1e-12 * abs(result.constant):
        return []
    return [
        f"The model is no better than a constant guess ({printable(result.metric_label)} "
        f"{number(result.baseline)} against {number(result.constant)}), so its importances say "
        "little about the data."
    ]


def _relied_on_ids(result: Result, table: Table, features: Sequence[Feature]) -> list[str]:
    carrying = np.flatnonzero(~result.indistinct & (result.mean > result.null)).tolist()
    return [
        f"'{printable(table.names[column])}' looks like a row number or ID, yet it carries "
        "importance. It may leak the target or the order of the rows: fit the model without it."
        for index in carrying
        for column in features[index].columns
        if table.kind != "sparse" and _looks_like_id(table, column)
    ]


def _looks_like_id(table: Table, column: int) -> bool:
    """Distinct whole numbers or texts, that are named like an ID, nearly gapless, or in order."""
    if table.rows < _FEWEST_ID_ROWS:
        return False
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", table.names[column]).lower())
    named = (
        not table.names[column].strip()
        or not _ID_WORDS.isdisjoint(words[-1:])
        or words[:1] in (["id"], ["row"])
    )
    values = table.column(column)
    if not isinstance(values, np.ndarray):
        if values.dtype.kind not in "iuf":
            head = values.iloc[:_SAMPLED_ROWS].astype(str)
            return named and values.dtype.kind not in "mM" and head.nunique() > 0.95 * len(head)
        values = values.to_numpy(np.float64, na_value=np.nan)
    if values.dtype.kind == "b" or not (values[:8] == np.round(values[:8])).all():
        return False
    head = values[:_SAMPLED_ROWS].astype(np.float64)
    distinct = len(np.unique(head))
    if not (head == head.round()).all() or distinct < 0.95 * len(head):
        return False
    if named:
        return True
    # Measurements this close together would have collided, and they would not come sorted.
    collisions = len(head) ** 2 / 2 / (np.ptp(head) + 1)
    return distinct == len(head) and bool(collisions > 5 or (np.diff(head) > 0).all())


def _hiding(
    result: Result,
    table: Table,
    features: Sequence[Feature],
    together: Mapping[tuple[int, ...], np.ndarray],
) -> list[str]:
    """Names the clusters that matter clearly more than any of their columns does alone."""
    joint = {cluster: drops.mean() for cluster, drops in together.items()}
    largest = max([result.mean.max(), *joint.values()]) - result.null
    named = []
    for cluster in sorted(joint, key=lambda cluster: -joint[cluster]):
        parts = [not set(cluster).isdisjoint(feature.columns) for feature in features]
        alone = result.drops[parts, : len(together[cluster])].mean(axis=1).max()
        least = max(_HIDDEN_SHARE * largest, 2 * result.std[parts].max())
        if joint[cluster] - max(alone, result.null) > least > 0:
            named.append(listed([table.names[column] for column in cluster]))
    if not named:
        return []
    if len(named) > _MOST_CLUSTERS:
        named[_MOST_CLUSTERS:] = [f"and {len(named) - _MOST_CLUSTERS:,} more"]
    return [
        f"Related columns hide each other's importance: {'; '.join(named)}. Shuffle them together "
        'with groups="auto", --group auto or, in the window, Group related (G).'
    ]
