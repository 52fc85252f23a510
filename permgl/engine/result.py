"""The answer to a permutation test."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from permgl.errors import PermglError, printable
from permgl.report import text as report

# A small table as plain columns, so that holding one does not load pandas.
Columns = Mapping[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The importances of F features over K repeats, in the input's column order.

    With several metrics the fields describe the first, and `result[name]` gives the others.
    """

    features: tuple[str, ...]
    members: tuple[tuple[str, ...], ...]  # the columns that each feature shuffles
    metric: str  # the scorer's name, such as "r2"
    metric_label: str  # the same for people, such as "R²"
    baseline: float
    constant: float  # the score of a constant guess; NaN if the metric cannot score one
    drops: np.ndarray  # (F, K): baseline minus score, or with `ratio` loss over baseline loss
    interval: np.ndarray  # (F, 2): 95%, for new data; NaN where absent, and a note says why
    indistinct: np.ndarray  # bool (F,): cannot be told from `null`
    rows: int
    seed: int
    evaluator: str
    positive: Any = None
    ratio: bool = False
    conditional: bool = False
    title: str = ""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    others: tuple["Result", ...] = ()
    levels: Mapping[str, Columns] = field(default_factory=dict)
    worst: Columns | None = None

    def __post_init__(self) -> None:
        for array in (self.drops, self.interval, self.indistinct):
            array.flags.writeable = False

    @property
    def repeats(self) -> int:
        return int(self.drops.shape[1])

    @property
    def null(self) -> float:
        """The importance of a feature that the model ignores."""
        return float(self.ratio)

    @property
    def mean(self) -> np.ndarray:
        return self.drops.mean(axis=1)

    @property
    def std(self) -> np.ndarray:
        """The spread of the shuffles (ddof 0, as in scikit-learn)."""
        return self.drops.std(axis=1)

    @property
    def sem(self) -> np.ndarray:
        """The standard error of the mean on this table. NaN with a single repeat."""
        return self.std / np.sqrt(self.repeats - 1 or np.nan)

    @property
    def ranking(self) -> np.ndarray:
        """The features' positions, most important first; equals keep their order."""
        return np.argsort(-self.mean, kind="stable")

    @property
    def metrics(self) -> tuple[str, ...]:
        return tuple(result.metric for result in (self, *self.others))

    def __getitem__(self, metric: str) -> "Result":
        for result in (self, *self.others):
            if result.metric == metric:
                return replace(result, others=())
        raise PermglError(
            f"This result has no metric '{printable(metric)}'. "
            f"It has {printable(', '.join(self.metrics))}."
        )

    def to_frame(self) -> Any:
        """A pandas frame with one row per metric and feature."""
        return report.frame(self)

    def to_text(self) -> str:
        """A table for people, largest importance first, without the notes and warnings."""
        return report.text(self)

    def to_csv(self) -> str:
        return report.csv_text(report.frame(self))

    def to_json(self) -> str:
        return report.json_text(self)

    def by(self, column: str) -> Any:
        """A pandas frame of each feature's importance within each level of a column."""
        import pandas as pd

        if column not in self.levels:
            raise PermglError(
                f"Importance by '{printable(column)}' was not computed. "
                f"Run again with by={column!r}."
            )
        return pd.DataFrame(self.levels[column])

    def worst_rows(self) -> Any:
        """A pandas frame of the rows that each feature's shuffles hurt most."""
        import pandas as pd

        if self.worst is None:
            raise PermglError("The worst rows were not kept. Run again with worst_rows=10, say.")
        return pd.DataFrame(self.worst)

    def __repr__(self) -> str:
        return "\n".join([report.text(self, limit=report.GLANCE), *report.remarks(self)])

    def _repr_html_(self) -> str:
        from permgl.report.charting import result_svg

        return report.html(self, result_svg(self))
