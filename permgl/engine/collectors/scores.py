"""The importances themselves."""

from collections.abc import Callable

from permgl.analysis.estimator import Estimate, Estimator, Progression
from permgl.analysis.intervals import Design
from permgl.engine.collectors.base import Batch, Collector
from permgl.metrics.base import Metric
from permgl.metrics.constant import constant_score
from permgl.metrics.labels import Accuracy
from permgl.metrics.scorers import Opaque
from permgl.models.responses import Responses


class Scores(Collector):
    """One metric's `estimates`, one for each feature."""

    def __init__(
        self, metric: Metric, repeats: int, design: Design | None, ratio: bool = False
    ) -> None:
        """Without a `design` there are no intervals."""
        self.metric, self._repeats, self._design, self.ratio = metric, repeats, design, ratio
        self.methods = frozenset({metric.key if isinstance(metric, Opaque) else str(metric.method)})
        self.bytes_per_row = 20 if type(metric) is Accuracy else 64
        self.estimates: list[Estimate] = []
        self.finished: Callable[[int, Scores], None] | None = None  # is told of each feature

    def start(self, baseline: Responses) -> None:
        self.estimator = Estimator(self.metric, baseline, self._repeats, self._design)
        if self._design:
            self.constant = constant_score(self.metric)
            if self.ratio:
                self.estimator.use_ratios(self.constant)

    def new_part(self) -> Progression:
        return Progression()

    def add(self, part: Progression, batch: Batch) -> None:
        self.estimator.add(part, batch.responses, batch.donors)

    def merge(self, part: Progression, later: Progression) -> None:
        part.extend(later)

    def finish(self, feature: int, part: Progression) -> None:
        self.estimates.append(self.estimator.finish(part))
        if self.finished:
            self.finished(feature, self)
