"""The donors of every feature in a run: plain or conditional, and within folds if there are any."""

from collections.abc import Iterator, Sequence

import numpy as np

from permgl.data.problem import Problem
from permgl.engine.evaluators.base import Job, Shuffle
from permgl.engine.features import Feature
from permgl.engine.permutations.conditional import Matcher
from permgl.engine.permutations.plain import Permutations, stream
from permgl.support.parallel.threads import spans
from permgl.support.progress import Progress

_CONDITIONAL_DONORS = 1 << 25  # held at a time, as each feature has its own


class Donors:
    def __init__(
        self, problem: Problem, job: Job, rng: np.random.RandomState, seed: int, progress: Progress
    ) -> None:
        """`rng` is scikit-learn's stream for the `seed`."""
        self._problem, self._job, self._seed, self._progress = problem, job, seed, progress
        self._folds = [fold.rows for fold in problem.folds]
        self.bias: dict[int, float] = {}  # by feature, as in `Allowance`
        if not self._folds:
            plain = Permutations(
                rng, job.rows, job.repeats, job.workers.count, progress, job.compiled
            )
            self.plain, self.wait = plain.donors, plain.wait
            return
        # Each fold gets the shuffles that scikit-learn would draw for its rows alone.
        self.plain = np.empty((job.repeats, job.rows), np.int32)
        for rows in self._folds:
            own = Permutations(
                stream(seed), rows.stop - rows.start, job.repeats, compiled=job.compiled
            )
            self.plain[:, rows] = own.wait() + rows.start
        self.wait = lambda repeats=None: self.plain

    def waves(
        self, features: Sequence[Feature], conditional: bool
    ) -> Iterator[tuple[int, list[Shuffle]]]:
        """The features' shuffles, as many at a time as fit, each list with its first's position."""
        if not conditional:
            yield 0, [Shuffle(feature.columns, self.plain) for feature in features]
            return
        matcher = Matcher(self._problem.table, self._job.repeats, self._seed, self._folds)
        for span in spans(len(features), _CONDITIONAL_DONORS // self.plain.size):
            wave, columns = [], [feature.columns for feature in features[span]]
            for index, found in enumerate(
                self._job.workers.map(matcher.donors, columns), span.start
            ):
                donors, self.bias[index] = found or (self.wait(None), 0.0)
                wave.append(Shuffle(features[index].columns, donors))
                self._progress("Finding similar rows", (index + 1) / len(features))
            yield span.start, wave
