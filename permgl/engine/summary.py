"""From one metric's trials to its importances and their uncertainty."""

from typing import Any

import numpy as np

from permgl.engine.intervals import FEWEST_CHANGED_ROWS, half_width
from permgl.engine.judge import Judge, Tally
from permgl.engine.metrics import RowMetric
from permgl.engine.report import listed
from permgl.errors import PermglError, printable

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
        self._half_widths: list[float] = []
        self.warnings: list[str] = []
        self._loss = self._baseline_loss() if ratio else None

    def add(self, tally: Tally) -> None:
        key, metric = self._key, self._metric
        drops = self._baseline - self._checked(np.concatenate(tally.scores[key]))
        self._drops.append(drops if self._loss is None else 1 + drops / self._loss)
        width = np.nan
        if isinstance(metric, RowMetric) and self._baseline_losses is not None:
            changes = tally.received[key], tally.given[key]
            ratio = self._loss is not None
            width = half_width(metric, *changes, len(drops), self._baseline_losses, ratio)
        self._half_widths.append(width)

    def fields(self) -> dict[str, Any]:
        """Those of a `Result` that depend on the metric."""
        drops, width = np.array(self._drops), np.array(self._half_widths)
        mean, null = drops.mean(axis=1), float(self._loss is not None)
        # Without an interval, scikit-learn's guide asks for two standard deviations.
        margin = np.where(np.isnan(width), 2 * drops.std(axis=1), width)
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

    def notes(self, features: tuple[str, ...]) -> list[str]:
        if not isinstance(self._metric, RowMetric):
            return [f"There are no intervals for {self._label}, which is not a mean over rows."]
        absent = [features[index] for index in np.flatnonzero(np.isnan(self._half_widths))]
        if not absent:
            return []
        return [
            f"There is no interval for {listed(absent)}: fewer than {FEWEST_CHANGED_ROWS} rows "
            f"{'of one class ' * (self._metric.order == 2)}changed in {self._label}."
        ]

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
