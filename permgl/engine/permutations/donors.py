"""Supplies the donors of every feature in a run, plain or conditional."""

from collections.abc import Iterator, Sequence

import numpy as np

from permgl.data.problem import Problem
from permgl.engine.evaluators.base import Job, Swap
from permgl.engine.features import Feature
from permgl.engine.permutations.conditional import Matcher
from permgl.engine.permutations.plain import Permutations
from permgl.support.parallel.threads import spans
from permgl.support.progress import Progress

_CONDITIONAL_DONORS = 1 << 25  # held at a time, as each feature has its own


class Donors:
    """The donors of a run. They come from all rows, under cross-validation too."""

    def __init__(
        self, problem: Problem, job: Job, rng: np.random.RandomState, seed: int, progress: Progress
    ) -> None:
        """`rng` is scikit-learn's stream for the `seed`."""
        self._problem = problem
        self._job = job
        self._seed = seed
        self._progress = progress
        self.bias: dict[int, float] = {}  # by feature, as in `Allowance`
        plain = Permutations(rng, job.rows, job.repeats, job.workers.count, progress, job.compiled)
        self.plain = plain.donors
        self.wait = plain.wait

    def waves(
        self, features: Sequence[Feature], conditional: bool
    ) -> Iterator[tuple[int, list[Swap]]]:
        """Yield the features' shuffles in lists that fit in memory, each with its first's index."""
        if not conditional:
            yield 0, [Swap(feature.columns, self.plain) for feature in features]
            return
        matcher = Matcher(self._problem.table, self._job.repeats, self._seed)
        for span in spans(len(features), _CONDITIONAL_DONORS // self.plain.size):
            columns = [feature.columns for feature in features[span]]
            matches = self._job.workers.map(matcher.donors, columns)
            wave = []
            for index, match in enumerate(matches, span.start):
                donors, self.bias[index] = match or (self.wait(None), 0.0)
                wave.append(Swap(features[index].columns, donors))
                self._progress("Finding similar rows", (index + 1) / len(features))
            yield span.start, wave
