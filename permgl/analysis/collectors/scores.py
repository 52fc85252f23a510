"""Computes the permutation importances under one metric, from shuffled predictions as they arrive
in batches.
"""

from collections.abc import Sequence

import numpy as np

from permgl.analysis.collectors.base import Batch, Collector
from permgl.analysis.collectors.movement import Movement
from permgl.analysis.estimator import Estimate, Estimator, Progression
from permgl.analysis.importances import Importances
from permgl.analysis.verdicts import judge
from permgl.metrics.base import Metric
from permgl.metrics.constant import constant_score
from permgl.metrics.labels import Accuracy
from permgl.metrics.scorers import Opaque
from permgl.models.responses import Responses
from permgl.study.sampling import Allowance, Design


class Scores(Collector):
    """Scores every shuffle under one metric, and accumulates each feature's importance and its
    sampling uncertainty.
    """

    def __init__(
        self, metric: Metric, repeats: int, design: Design | None, ratio: bool = False
    ) -> None:
        """Prepare to score `repeats` shuffles of each feature under `metric`, as loss ratios with
        `ratio` and else as drops. Confidence intervals need a `design`, which says how the rows
        were sampled.
        """
        self.metric = metric
        self._repeats = repeats
        self._design = design
        self._ratio = ratio
        key = metric.key if isinstance(metric, Opaque) else str(metric.method)
        self.methods = frozenset({key})
        self.bytes_per_row = 20 if type(metric) is Accuracy else 64
        self.estimates: list[Estimate] = []

    def start(self, baseline: Responses) -> None:
        self.estimator = Estimator(self.metric, baseline, self._repeats, self._design)
        if self._design is not None:
            self._constant = constant_score(self.metric)
            if self._ratio:
                self.estimator.use_ratios(self._constant)

    def new_part(self) -> Progression:
        return Progression()

    def add(self, part: Progression, batch: Batch) -> None:
        self.estimator.add(part, batch.responses, batch.donors)

    def merge(self, part: Progression, later: Progression) -> None:
        part.extend(later)

    def finish(self, feature: int, part: Progression) -> None:
        self.estimates.append(self.estimator.finish(part))

    def importances(
        self,
        allowances: Sequence[Allowance],
        notes: Sequence[str] = (),
        movement: Movement | None = None,
    ) -> Importances:
        """Return all features' importances with their intervals and verdicts, once every shuffle
        has been added.

        A verdict is "helps", "harms", "unclear" or "unused". `allowances` holds what each feature's
        interval is widened by, such as for dependent rows, and `notes` are sentences on the metric
        for the user. `movement` says how far each feature moves the predictions; without it, none
        is called unused.
        """
        assert self._design is not None
        if movement is None:
            movement = Movement.unknown(len(self.estimates))
        judged = judge(self.estimator, self.estimates, allowances, movement.used)
        drops = np.array([estimate.drops for estimate in self.estimates])  # (F, K, folds)
        return Importances(
            metric=self.metric.name,
            metric_label=self.metric.label,
            rows=len(self.metric.truth.y),
            baseline=self.estimator.baseline,
            constant=self._constant,
            best=self.metric.best,
            ratio=self.estimator.loss is not None,
            drops=drops.mean(axis=2),
            folds=drops.mean(axis=1) if drops.shape[2] > 1 else None,
            sensitivity=movement.sensitivity,
            metric_notes=tuple(notes),
            **judged._asdict(),
        )
