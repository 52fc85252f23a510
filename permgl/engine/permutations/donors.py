"""Supplies every feature's shuffles in a run, among all rows or only among similar ones."""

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
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples spread evenly over the unit interval


class Donors:
    """Chooses the row from which each row takes its values in each shuffle of a run. Any row may
    be chosen, under cross-validation too.

    Weights describe the population, so a row donates in proportion to its weight, as its copies
    would.
    """

    def __init__(
        self, problem: Problem, job: Job, rng: np.random.RandomState, seed: int, progress: Progress
    ) -> None:
        """Start drawing `job.repeats` permutations of the rows from `rng`, the generator that
        scikit-learn would use. `seed` serves the draws for weighted rows and conditional shuffles.
        """
        self._problem = problem
        self._job = job
        self._seed = seed
        self._progress = progress
        self.bias: dict[int, float] = {}  # by feature, as in `Allowance`
        plain = Permutations(rng, job.rows, job.repeats, job.workers.count, progress, job.compiled)
        self.plain = plain.donors
        self.wait = plain.wait
        self._weight = problem.weight
        if self._weight is not None and self._weight.min() == self._weight.max():
            self._weight = None
        if self._weight is not None:
            draw_by_weight(plain.wait(), self._weight, seed)

    def waves(
        self, features: Sequence[Feature], conditional: bool
    ) -> Iterator[tuple[int, list[Swap]]]:
        """Yield (index of the first feature, list of consecutive features' shuffles), in lists that
        fit in memory. With `conditional`, rows take values from similar rows. Otherwise all
        features share the same permutations, in one list.
        """
        if not conditional:
            yield 0, [Swap(feature.columns, self.plain) for feature in features]
            return
        matcher = Matcher(self._problem.table, self._job.repeats, self._seed, self._weight)
        for span in spans(len(features), _CONDITIONAL_DONORS // self.plain.size):
            columns = [feature.columns for feature in features[span]]
            matches = self._job.workers.map(matcher.donors, columns)
            wave = []
            for index, match in enumerate(matches, span.start):
                donors, self.bias[index] = match or (self.wait(None), 0.0)
                wave.append(Swap(features[index].columns, donors))
                self._progress("Finding similar rows", (index + 1) / len(features))
            yield span.start, wave


def draw_by_weight(permutations: np.ndarray, weight: np.ndarray, seed: int) -> None:
    """Overwrite `permutations`, (repeats, rows), with row positions drawn in proportion to
    `weight`, which say from which row each row takes its shuffled values.

    This is systematic resampling: in each repeat a row is drawn as often as its share of the weight
    asks, rounded up or down.
    """
    rows = len(weight)
    ends = np.cumsum(weight)
    ends /= ends[-1]
    ends *= rows
    offset = np.random.default_rng([seed, 4]).random()
    for donors in permutations:
        offset = (offset + _GOLDEN_RATIO) % 1
        # Place p of the sample goes to the first row whose end lies beyond it.
        passed = np.bincount((ends + offset).astype(np.intp), minlength=rows)[:rows]
        sample = np.cumsum(passed, dtype=np.int32)
        donors[:] = sample.take(donors, mode="clip")
