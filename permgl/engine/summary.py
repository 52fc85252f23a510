"""From one metric's trials to its importances and their uncertainty."""

from typing import Any

import numpy as np

from permgl.analysis.intervals import FEWEST_CHANGED_ROWS, chance_margin, half_width
from permgl.engine.judge import Judge, Tally
from permgl.errors import PermglError, printable
from permgl.metrics import RowMetric

_ROUNDING = 1e-12  # relative; a smaller loss or importance is the arithmetic's, not the model's


class Summary:
    """Takes one tally per feature, in order."""

    def __init__(self, judge: Judge, key: int, constant: float, ratio: bool) -> None:
        self._key, self._metric = key, judge.metrics[key]
        self._label = printable(self._metric.label)
        self._baseline_losses = judge.baseline_losses.get(key)
        self._baseline = float(self._checked(np.array([judge.baseline_scores[key]]))[0])
        self._constant = constant
        self._drops: list[np.ndarray] = []
        self._margins: list[float] = []  # within which an importance cannot be told from none
        self._has_interval: list[bool] = []
        self.warnings: list[str] = []
        self._loss = self._baseline_loss() if ratio else None

    def drops_of(self, tally: Tally) -> np.ndarray:
        drops = self._baseline - self._checked(np.concatenate(tally.scores[self._key]))
        return drops if self._loss is None else 1 + drops / self._loss

    def add(self, tally: Tally) -> None:
        key, metric, drops = self._key, self._metric, self.drops_of(tally)
        if isinstance(metric, RowMetric) and self._baseline_losses is not None:
            changes = tally.received[key], tally.given[key]
            ratio = self._loss is not None
            margin, changed = half_width(metric, *changes, len(drops), self._baseline_losses, ratio)
        else:
            margin, changed = chance_margin(drops), 0
        self._drops.append(drops)
        self._margins.append(margin)
        self._has_interval.append(changed >= FEWEST_CHANGED_ROWS)

    def fields(self) -> dict[str, Any]:
        """Those of a `Result` that depend on the metric."""
        drops, margin = np.array(self._drops), np.array(self._margins)
        mean, null = drops.mean(axis=1), float(self._loss is not None)
        width = np.where(self._has_interval, margin, np.nan)
        rounding = _ROUNDING * max(null, abs(self._baseline), np.abs(mean).max())
        return {
            "metric": self._metric.name,
            "metric_label": self._metric.label,
            "baseline": self._baseline,
            "constant": self._constant,
            "drops": drops,
            "interval": np.column_stack([mean - width, mean + width]),
            "indistinct": np.abs(mean - null) <= margin + rounding,
            "ratio": self._loss is not None,
        }

    def notes(self) -> list[str]:
        if not isinstance(self._metric, RowMetric):
            return [f"No intervals for {self._label}: they need a loss for each row."]
        if all(self._has_interval):
            return []
        rows = "rows of a class" if self._metric.order == 2 else "rows"
        return [f"No interval where under {FEWEST_CHANGED_ROWS} {rows} changed."]

    def _baseline_loss(self) -> float | None:
        best = self._metric.best
        if best is None:
            raise PermglError(
                f"A ratio compares losses, and the best possible {self._label} is not known. "
                "Use the difference, or a named metric such as accuracy or neg_log_loss."
            )
        loss = best - self._baseline
        if loss > _ROUNDING * max(best, np.nan_to_num(best - self._constant)):
            return loss
        self.warnings.append(
            f"The model makes no error in {self._label} on these rows, so there is no loss to "
            "divide by. Differences are given in place of ratios."
        )
        return None

    def _checked(self, scores: np.ndarray) -> np.ndarray:
        if scores.ndim != 1 or scores.dtype.kind not in "biuf" or not np.isfinite(scores).all():
            raise PermglError(
                f"The metric {self._label} did not give one finite number on these rows. "
                "Choose another metric, or rows that hold every class."
            )
        return scores.astype(np.float64, copy=False)
