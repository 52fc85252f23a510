"""Where the model breaks: importance within each level of a column, and the worst rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from permgl.data.problem import Problem
from permgl.engine.features import no_such_column
from permgl.engine.result import Columns
from permgl.errors import PermglError, printable

MOST_LEVELS = 1000
_MOST_NUMBERS = 12  # a number or date with more distinct values than this is cut into bins
_BINS = 5
_MISSING = "(missing)"


class Breakdown:
    """Gathers both feature by feature, from each row's weighted mean change of loss."""

    def __init__(
        self, problem: Problem, kept: np.ndarray | None, by: Sequence[str], worst: int
    ) -> None:
        self._problem, self._kept, self._worst_count = problem, kept, worst
        self._levels = {name: _levels(name, _column(problem, name, kept)) for name in by}
        self._parts: dict[str, list[Columns]] = {name: [] for name in by}
        self._worst: list[Columns] = []

    def add(
        self,
        feature: str,
        metric: str,
        effects: np.ndarray,
        weight: np.ndarray | None,
        misses: np.ndarray,
    ) -> None:
        """`misses` is each row's change in how often it is missed, from -1 to 1."""
        for name, (codes, labels) in self._levels.items():
            rows = np.bincount(codes)
            total = rows if weight is None else np.bincount(codes, weight)
            self._parts[name].append(
                {
                    "level": labels,
                    "rows": rows,
                    "feature": np.full(len(rows), feature, object),
                    "metric": np.full(len(rows), metric, object),
                    "importance": np.bincount(codes, effects) / np.where(total > 0, total, np.nan),
                    "more_misses": np.bincount(codes, misses) / rows,
                }
            )
        if self._worst_count:
            rows = _largest(effects, self._worst_count)
            places = rows if self._kept is None else self._kept[rows]
            ids, y = self._problem.row_ids, np.asarray(self._problem.y)[places]
            self._worst.append(
                {
                    "feature": np.full(len(rows), feature, object),
                    "row": places if ids is None else ids[places],
                    "target": y if y.ndim == 1 else np.fromiter(map(tuple, y.tolist()), object),
                    "metric": np.full(len(rows), metric, object),
                    "importance": effects[rows],
                    "more_misses": misses[rows],
                }
            )

    def levels(self) -> dict[str, Columns]:
        """For each column its levels in order, and within a level the features in theirs."""
        return {
            name: {key: np.stack([p[key] for p in parts], axis=1).ravel() for key in parts[0]}
            for name, parts in self._parts.items()
        }

    def worst(self) -> Columns | None:
        if not self._worst:
            return None
        return {key: np.concatenate([part[key] for part in self._worst]) for key in self._worst[0]}


def _largest(effects: np.ndarray, count: int) -> np.ndarray:
    """The rows with the largest effects above zero. Among equals the earlier row comes first."""
    hurt = np.flatnonzero(effects > 0)
    if len(hurt) > count:
        hurt = hurt[effects[hurt] >= np.partition(effects[hurt], -count)[-count]]
    return hurt[np.argsort(-effects[hurt], kind="stable")[:count]]


def _column(problem: Problem, name: str, kept: np.ndarray | None) -> Any:
    import pandas as pd

    if name in problem.table.names:
        values = problem.table.column(problem.table.names.index(name))
    elif name in problem.aside:
        values = problem.aside[name]
    elif name == problem.target and np.size(problem.y) == problem.table.rows:
        values = np.ravel(problem.y)
    else:
        targets = [problem.target] if np.ndim(problem.y) == 1 else []
        known = [*targets, *problem.table.names, *problem.aside]
        raise no_such_column(str(name), known, "to split the importance by")
    series = pd.Series(values).infer_objects()
    return series if kept is None else series.take(kept)


def _levels(name: str, series: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each row's level, and the levels' names."""
    import pandas as pd

    if series.dtype.kind in "iufmM" and (
        series.iloc[:1000].nunique() > _MOST_NUMBERS or series.nunique() > _MOST_NUMBERS
    ):
        codes, labels = _bins(series)
    else:
        try:
            codes, found = pd.factorize(series, sort=True)
        except TypeError:  # values that cannot be ordered or compared
            codes, found = pd.factorize(series.map(str, na_action="ignore"), sort=True)
        labels = found.tolist()
    if len(labels) > MOST_LEVELS:
        raise PermglError(
            f"'{printable(name)}' has {len(labels):,} levels, and importance can be split by at "
            f"most {MOST_LEVELS:,}. Choose a coarser column."
        )
    if (codes < 0).any():
        codes, labels = np.where(codes < 0, len(labels), codes), [*labels, _MISSING]
    return codes, np.fromiter(labels, object)


def _bins(series: Any) -> tuple[np.ndarray, list[str]]:
    """About equally full bins, named by the least and the greatest value in each."""
    import pandas as pd

    known = series.notna().to_numpy()
    values = series[known]
    edges = values.quantile(np.arange(1, _BINS) / _BINS, interpolation="lower").unique()
    codes = np.full(len(series), -1)
    codes[known] = pd.factorize(pd.Index(edges).searchsorted(values), sort=True)[0]
    ranges = values.groupby(codes[known]).agg(["min", "max"])
    spell = "{:.6g}".format if series.dtype.kind == "f" else str
    return codes, [f"{spell(low)} to {spell(high)}" for low, high in ranges.itertuples(index=False)]
