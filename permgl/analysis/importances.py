"""The numbers of a result, as plain values that reports can read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from permgl.analysis.curves import Effect
from permgl.analysis.origin import Origin
from permgl.metrics import change

# Reports describe so many of the leading features.
MOST_EFFECTS, MOST_REGIONS = 100, 5

# A small table as plain columns, so that holding one does not load pandas.
Columns = Mapping[str, Any]


class Early(NamedTuple):
    """What is known of one feature before its run has ended."""

    name: str
    drops: np.ndarray  # (K,)
    metric_label: str
    ratio: bool


@dataclass(frozen=True, eq=False, repr=False)
class Importances:
    """The importances of F features over K repeats, in the input's column order.

    With several metrics the fields describe the first, and `others` holds the rest. A field that
    is added later needs a plain default, which results pickled before then fall back on.
    """

    features: tuple[str, ...]
    members: tuple[tuple[str, ...], ...]  # the columns that each feature shuffles
    metric: str  # the scorer's name, such as "r2"
    metric_label: str  # the same for people, such as "R²"
    baseline: float
    constant: float  # the score of a constant guess; NaN if the metric cannot score one
    drops: np.ndarray  # (F, K): baseline minus score, or with `ratio` loss over baseline loss
    interval: np.ndarray  # (F, 2): 95%, for new data; NaN where withheld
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
    others: tuple[Any, ...] = ()
    levels: Mapping[str, Columns] = field(default_factory=dict)  # the segments named up front
    worst: Columns | None = None
    withheld: tuple[str, ...] = ()  # (F,): why a feature has no interval, or empty
    unsized: tuple[int, ...] = ()  # the features that may be large or may be chance
    best: float | None = None  # the metric's perfect score, if it is known
    folds: np.ndarray | None = None  # (F, folds): the importance in each, under cross-validation
    # By feature, what was worked out before the study was left behind, as in a pickle.
    kept_effects: Mapping[int, Effect] | None = None
    kept_regions: Mapping[int, Columns] | None = None
    origin: Origin | None = None  # JSON leaves it out, so that equal runs give equal text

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
    def uncertain(self) -> np.ndarray:
        """bool (F,): too uncertain to size. Such a feature is not known to matter, nor not to."""
        return np.isin(np.arange(len(self.features)), self.unsized)

    @property
    def matters(self) -> np.ndarray:
        """bool (F,): shown to be above `null`."""
        return ~self.indistinct & ~self.uncertain & (self.mean > self.null)

    @property
    def ranking(self) -> np.ndarray:
        """The features' positions, most important first; equals keep their order."""
        return np.argsort(-self.mean, kind="stable")

    @property
    def trial_scores(self) -> np.ndarray:
        """(F, K): the metric's score in each trial."""
        if not self.ratio:
            return self.baseline - self.drops
        best = np.nan if self.best is None else self.best
        return best - (best - self.baseline) * self.drops

    @property
    def metrics(self) -> tuple[str, ...]:
        return tuple(result.metric for result in (self, *self.others))

    @property
    def leading(self) -> list[int]:
        """The features that matter, most important first."""
        return self.ranking[self.matters[self.ranking]].tolist()

    def effect_of(self, feature: int) -> Effect | None:
        """The effect of the feature at a position, if there is one to be had."""
        return (self.kept_effects or {}).get(feature)

    def regions_of(self, feature: int) -> Columns | None:
        """The regions of the feature at a position, if they can be had. There may be none."""
        return (self.kept_regions or {}).get(feature)

    @property
    def labelled(self) -> bool:
        """False where no target was given, and an importance is how far the predictions move."""
        return self.metric != change.NAME

    @property
    def measure(self) -> str:
        """What an importance is, such as "drop in R²"."""
        if self.ratio:
            return f"loss ratio ({self.metric_label})"
        return f"drop in {self.metric_label}" if self.labelled else self.metric_label
