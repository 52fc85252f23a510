"""Shuffles that swap values only among rows that look alike in the other columns.

Rows are alike when the other columns predict about the same for the shuffled ones. They are sorted
into small cells by that prediction, and each takes its value from another row of its cell.

The prediction is a ridge regression. It starts with the most related columns, and takes in more
columns, curves, levels and products while its residuals depend on them. A tree then corrects it.
Whatever it still misses would make a mere proxy look important, so that share is estimated too.

A prediction that had seen a row's own value would put it beside equal values, and so shrink every
importance; one that had seen nothing like it would inflate them. The regression's residuals are
therefore scaled to the variance of the true ones, and its correction by a tree is cross-fitted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from permgl.data.association import Associations, sample
from permgl.support.parallel.threads import spans
from permgl.tables import Column, Table

MAX_FIT_ROWS = 20_000
MIN_ROWS = 20
FIRST_PREDICTORS = 20  # of more, those most related to the shuffled columns are tried first
FIRST_LEVELS = 24  # of a category, that get an indicator each at first
MAX_LEVELS = 256
MAX_TERMS = 400  # in the regression, and never more than a third of its rows
MAX_TARGETS = 8  # more are projected onto this many random directions
CHUNK = 1 << 15  # rows encoded at a time
NEEDED_Z = 3.0  # standard errors by which a dependence must exceed chance
_REFINEMENTS = 3
_MOST_PRODUCTS = 4  # that one refinement adds
_SCREENED_ROWS = 2000  # on which residuals are compared with the columns that were left out
_KNOT_SHARES = 0.01, 0.04, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.96, 0.99
_MIN_CELL = 3


class Matcher:
    """Draws conditional shuffles for one table: each row takes a column's value from a row that is
    similar in the other columns. Threads may share it.
    """

    def __init__(
        self, table: Table, repeats: int, seed: int, weight: np.ndarray | None = None
    ) -> None:
        """Prepare to match the rows of `table` for `repeats` shuffles. Given a `weight` for each
        row, rows are chosen to supply values in proportion to it.
        """
        self._table = table
        self._weight = weight
        self._repeats = repeats
        self._seed = seed
        count = min(table.rows, MAX_FIT_ROWS)
        self._fitted = np.random.default_rng(seed).choice(table.rows, count, replace=False)
        encoder = partial(_Encoder.of, table, fitted=self._fitted)
        self._encoder = lru_cache(2 * FIRST_PREDICTORS)(encoder)

    def donors(self, columns: Sequence[int]) -> tuple[np.ndarray, float] | None:
        """Return (donors, bias) for conditional shuffles of the positions `columns`, or None if the
        other columns cannot predict them.

        `donors`, int32 (repeats, rows), gives the similar row from which each row takes its values;
        without weights each repeat is a permutation. `bias` measures how imperfect the matching is:
        the variance by which matched rows differ in their expected value, divided by the variance
        that the other columns leave unexplained.
        """
        others = self._first_predictors(columns)
        if not others or self._table.rows < MIN_ROWS:
            return None
        rng = np.random.default_rng(self._seed)
        fitted = self._fitted
        targets = [self._encoder(j) for j in columns]
        targets = [each.in_detail() if each.levels else each for each in targets]
        y = _encode(targets, fitted).astype(np.float64)
        if y.shape[1] > MAX_TARGETS:
            y = y @ rng.standard_normal((y.shape[1], MAX_TARGETS))
        y -= y.mean(axis=0)
        predictors, ridge = self._fit_ridge(y, columns, others)
        first = [self._encoder(j) for j in others]
        fit = _TreeCorrection(_encode(first, fitted), y, ridge)
        if not fit.is_useful:
            return None

        guesses = np.empty((self._table.rows, y.shape[1]), np.float32)
        if len(fitted) < len(guesses):
            for chunk in spans(len(guesses), CHUNK):
                X = _encode(list(predictors.values()), chunk)
                plain = _encode(first, chunk) if fit.trees else X
                guesses[chunk] = fit.correct(plain, ridge.predict(X))
        guesses[fitted] = y - fit.residuals
        cells = _cells(guesses, rng)
        if self._weight is None:
            donors = _donors_within(cells, self._repeats, rng)
        else:
            donors = _weighted_donors_within(cells, self._weight, self._repeats, rng)

        apart = _power(guesses[donors[0, fitted]] - guesses[fitted]) / 2
        missed = sum(each.explains(fit.residuals) for each in predictors.values())
        missed += self._left_out(fit.residuals, columns, predictors)[1]
        is_curved = any(each.detailed and not each.levels for each in predictors.values())
        if is_curved or any(each.has_few_values for each in targets):
            missed += 1 / np.sqrt(len(guesses))  # broken lines leave a misfit too small to detect
        error = fit.error + missed * _power(fit.residuals)
        return donors, (apart + error) / max(_power(fit.residuals) - error, 1e-30)

    def _first_predictors(self, columns: Sequence[int]) -> list[int]:
        """Return the positions of the 20 other columns that are most associated with `columns`, or
        of all others if there are no more. A regression of `columns` starts from these.
        """
        count = len(self._table.names)
        if count - len(columns) <= FIRST_PREDICTORS:
            return [j for j in range(count) if j not in columns]
        associations = self._associations
        own = np.isin(associations.columns, columns)
        if own.all() or not own.any():
            return []
        rest = np.flatnonzero(~own)
        strengths = associations.between(np.flatnonzero(own), rest).max(axis=0)
        closest = rest[np.argsort(-strengths, kind="stable")[:FIRST_PREDICTORS]]
        return associations.columns[closest].tolist()

    def _fit_ridge(
        self, y: np.ndarray, columns: Sequence[int], others: Sequence[int]
    ) -> tuple["_Predictors", "_Ridge"]:
        """Fit a ridge regression of `y`, the encoded values of the shuffled `columns`, on the
        columns `others`. Up to three times, add the curves, levels, products and further columns on
        which its residuals depend.

        Returns {column or pair of columns: its encoder} for the inputs, and the regression.
        """
        predictors: _Predictors = {j: self._encoder(j) for j in others}
        numbers = {j: self._encoder(j) for j in others if not self._encoder(j).levels}
        ridge = _Ridge(_encode(list(predictors.values()), self._fitted), y)
        for _ in range(_REFINEMENTS):
            wanted: _Predictors = {}
            for key, each in predictors.items():
                if not each.detailed and each.explains(ridge.residuals):
                    wanted[key] = each.in_detail()
            for j in self._left_out(ridge.residuals, columns, predictors)[0]:
                wanted[j] = self._encoder(j)
            wanted |= _telling_products(numbers, ridge.residuals, self._fitted)
            room = min(MAX_TERMS, len(y) // 3) - ridge.terms
            taken = {}
            for key, each in wanted.items():
                added = each.terms - (predictors[key].terms if key in predictors else 0)
                if 0 < added <= room:
                    taken[key] = each
                    room -= added
            if not taken:
                break
            predictors |= taken
            ridge = _Ridge(_encode(list(predictors.values()), self._fitted), y)
        return predictors, ridge

    def _left_out(
        self, residuals: np.ndarray, shuffled: Sequence[int], predictors: "_Predictors"
    ) -> tuple[list[int], float]:
        """Find the columns, outside `shuffled` and a regression's `predictors`, that are correlated
        with its `residuals`.

        Returns their positions, strongest first, and the share of the residuals' variance that they
        explain, or ([], 0.0) if that could be chance.
        """
        used = [*shuffled, *(key for key in predictors if isinstance(key, int))]
        if len(used) == len(self._table.names):
            return [], 0.0
        columns, directions = self._directions
        rows = directions.shape[1]
        residuals = residuals[:rows] - residuals[:rows].mean(axis=0)
        total = max(rows * _power(residuals), 1e-30)
        shares = np.square(directions @ residuals).sum(axis=1) / total
        unused = ~np.isin(columns, used)
        columns = columns[unused]
        shares = shares[unused]
        excess = shares.sum() - len(shares) / rows
        if excess <= NEEDED_Z * np.sqrt(2 * len(shares)) / rows:
            return [], 0.0
        strongest = np.argsort(-shares, kind="stable")[: 2 * FIRST_PREDICTORS]
        strongest = strongest[shares[strongest] > 2 / rows]
        return columns[strongest].tolist(), float(excess)

    @cached_property
    def _associations(self) -> Associations:
        return Associations.of(self._table)

    @cached_property
    def _directions(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the table's usable columns, and an array (columns, rows) of their values
        in up to 2,000 of the regression's rows, each column centred and scaled to length 1.
        """
        columns, values, _ = sample(self._table, self._fitted[:_SCREENED_ROWS])
        known = ~np.isnan(values)
        means = np.nansum(values, axis=1) / np.maximum(known.sum(axis=1), 1)
        values = np.where(known, values - means[:, None], 0)
        values /= np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-300)
        return columns, values


@dataclass(frozen=True, eq=False)
class _Encoder:
    """Turns one column into inputs for a regression: a standardised number, or indicators of a
    category's commonest levels.

    If it is `detailed`, a number also gets piecewise-linear terms, and a category more indicators.
    """

    values: np.ndarray  # float32 (rows,): standardised numbers, or levels from the commonest on
    bins: np.ndarray  # for each fitted row, its level or the knots that lie below it
    levels: int = 0  # 0 for a number
    knots: tuple[float, ...] = ()
    has_gaps: bool = False
    detailed: bool = False

    @classmethod
    def of(cls, table: Table, index: int, fitted: np.ndarray) -> "_Encoder":
        """Return the encoder for column `index` of `table`. A number's outliers are clipped, and
        its centre, scale and quantiles come from the row positions `fitted`.
        """
        column = Column.of(table.column(index))
        if column.kind == "category":
            codes = np.nan_to_num(column.floats(), nan=len(column.levels)).astype(np.intp)
            counts = np.bincount(codes)
            ranks = np.argsort(np.argsort(-counts, kind="stable"))[codes]
            return cls(ranks.astype(np.float32), ranks[fitted], int(np.count_nonzero(counts)))
        values = np.where(np.isfinite(column.values), column.floats(), np.nan)
        seen = values[fitted]
        has_gaps = bool(np.isnan(seen).any())
        seen = np.sort(seen[~np.isnan(seen)])
        if not len(seen):
            seen = np.zeros(1)
        low, high = _usual_range(seen)
        seen = seen.clip(low, high)
        centre = seen.mean()
        scale = seen.std() or 1
        values = ((values.clip(low, high) - centre) / scale).astype(np.float32)
        knots = np.unique((np.quantile(seen, _KNOT_SHARES) - centre) / scale)
        bins = knots.searchsorted(values[fitted])
        return cls(values, bins, knots=tuple(knots.tolist()), has_gaps=has_gaps)

    def in_detail(self) -> "_Encoder":
        return replace(self, detailed=True)

    @property
    def has_few_values(self) -> bool:
        """Whether the column is categorical, or has so few distinct numbers that its quantiles
        coincide.
        """
        return len(self.knots) < len(_KNOT_SHARES)

    @property
    def terms(self) -> int:
        return len(self.encode(slice(0, 0)))

    def encode(self, rows: np.ndarray | slice) -> list[np.ndarray]:
        """Return the inputs that this column gives a regression for `rows`, as a list of arrays
        (rows,). A category gives its scaled code and indicators of its commonest levels. A number
        gives its value, perhaps a flag for missing values, and if `detailed` piecewise-linear
        terms.
        """
        values = self.values[rows]
        if self.levels:
            most = MAX_LEVELS if self.detailed else FIRST_LEVELS
            indicators = [values == level for level in range(min(self.levels, most))]
            return [values / self.levels, *indicators]
        missing = np.isnan(values)
        values = np.where(missing, 0, values)
        terms = [values]
        if self.has_gaps:
            terms.append(missing)
        if self.detailed:
            terms += [np.maximum(values - knot, 0) for knot in self.knots]
        return terms

    def explains(self, residuals: np.ndarray) -> float:
        """Return the share of the variance of a regression's `residuals` that is explained by
        grouping the rows by this column's category or range of values, or 0 if that could be
        chance.
        """
        is_rare = self.bins >= MAX_LEVELS
        if self.detailed and is_rare.any():
            # The levels matter, and the rows whose level has no indicator keep its effect.
            return max(0.0, 1 - _power(residuals[~is_rare]) / max(_power(residuals), 1e-30))
        sizes = np.bincount(self.bins)
        freedom = np.count_nonzero(sizes) - 1
        spare = len(residuals) - freedom - 1
        total = len(residuals) * _power(residuals)
        if not (freedom and spare and total):
            return 0.0
        sums = np.array([np.bincount(self.bins, each) for each in residuals.T])
        between = (np.square(sums) / np.maximum(sizes, 1)).sum()
        by_chance = (total - between) * freedom / spare
        error = by_chance * np.sqrt(2 / freedom + 2 / spare)
        if between - by_chance <= (NEEDED_Z + 1) * error:  # one more, as the F ratio is skewed
            return 0.0
        return float((between - by_chance) / total)


# A regression's inputs, by their column, or for a product by its two columns.
_Predictors = dict[int | tuple[int, int], _Encoder]


def _telling_products(
    numbers: dict[int, _Encoder], residuals: np.ndarray, fitted: np.ndarray
) -> _Predictors:
    """Return {pair of columns: encoder of their product} for the few pairs among the numeric
    columns `numbers` whose product is most clearly correlated with a regression's `residuals` on
    the rows `fitted`.
    """
    if len(numbers) < 2:
        return {}
    columns = list(numbers)
    X = np.nan_to_num([each.values[fitted] for each in numbers.values()])
    z = np.zeros((len(X), len(X)))
    for residual in residuals.T:
        weighted = X * residual
        variance = np.square(weighted) @ np.square(X).T
        z = np.maximum(z, np.abs(weighted @ X.T) / np.sqrt(variance + 1e-30))
    z = np.triu(z, 1)
    products: _Predictors = {}
    for place in np.argsort(-z, axis=None, kind="stable")[:_MOST_PRODUCTS]:
        one, other = np.unravel_index(place, z.shape)
        if z[one, other] > NEEDED_Z + 1:  # one more, as there are many pairs
            pair = columns[one], columns[other]
            values = numbers[pair[0]].values * numbers[pair[1]].values
            products[pair] = _Encoder(values, np.zeros(len(fitted), np.intp))
    return products


def _usual_range(ascending: np.ndarray) -> tuple[float, float]:
    """Return the 1st and 99th percentiles of sorted values, each moved outwards by the distance
    between them, or the extremes if they are equal. Values beyond would dominate a regression.
    """
    tail = len(ascending) // 100
    low = ascending[tail]
    high = ascending[-1 - tail]
    if high > low:
        return 2 * low - high, 2 * high - low
    return ascending[0], ascending[-1]


def _encode(encoders: Sequence[_Encoder], rows: np.ndarray | slice) -> np.ndarray:
    """Return the regression inputs that the columns' `encoders` make for `rows`, side by side in a
    float32 array (rows, inputs).
    """
    terms = []
    for encoder in encoders:
        terms += encoder.encode(rows)
    return np.array(terms, np.float32).T


class _Ridge:
    """A ridge regression of centred targets y, (rows, targets), on X, (rows, inputs), fitted on
    creation. Its `residuals` are divided by sqrt(1 - leverage), so that they do not understate the
    noise.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray) -> None:
        self.terms = X.shape[1]
        self._centre = X.mean(axis=0, dtype=np.float64)
        centred = X - self._centre
        inverse = np.linalg.inv(centred.T @ centred + 0.1 * np.eye(self.terms))
        self._weights = inverse @ (centred.T @ y)
        leverage = np.einsum("ij,ij->i", centred @ inverse, centred) + 1 / len(X)
        leverage = np.minimum(leverage, 0.99)
        self.freedom = float(leverage.sum())
        self.fitted = centred @ self._weights
        self.residuals = (y - self.fitted) / np.sqrt(1 - leverage)[:, None]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (X - self._centre.astype(np.float32)) @ self._weights.astype(np.float32)


class _TreeCorrection:
    """Improves a ridge regression of `y` on `X` with decision trees, fitted on creation. One tree
    is fitted to the residuals in each half of the rows, and corrects the other half. Both are
    dropped unless they cut the squared error by 3%.

    `residuals` holds the errors that remain, `error` is the variance that the trees' own noise
    adds, and `is_useful` says whether the whole fit predicts `y` better than chance.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, ridge: _Ridge) -> None:
        rows = len(X)
        inputs = np.hstack([X, ridge.fitted], dtype=np.float32)
        first = slice(0, rows // 2)
        second = slice(rows // 2, rows)
        leaf = max(5, round((rows / 2) ** 0.5 / 3))
        trees = [_fit_tree(inputs[half], ridge.residuals[half], leaf) for half in (first, second)]
        by_first, by_second = (tree.predict(inputs).reshape(y.shape) for tree in trees)
        corrected = ridge.residuals - np.concatenate([by_second[first], by_first[second]])
        self.trees = []
        self.residuals = ridge.residuals
        self.error = 0.0
        if _power(corrected) < 0.97 * _power(ridge.residuals):
            self.trees = trees
            self.residuals = corrected
            self.error = _power(by_first - by_second) / 2
        chance = (NEEDED_Z * np.sqrt(2 * ridge.freedom) + 2) / rows
        self.is_useful = _power(self.residuals) < (1 - chance) * _power(y)

    def correct(self, X: np.ndarray, linear: np.ndarray) -> np.ndarray:
        """Return `linear`, the ridge regression's predictions for new rows with the inputs `X`,
        plus a tree's estimate of its errors if the trees were kept.
        """
        if not self.trees:
            return linear
        return linear + self.trees[0].predict(np.hstack([X, linear])).reshape(linear.shape)


def _power(values: np.ndarray) -> float:
    """Return the mean squared length of the rows of `values`, (rows, k). For centred values that is
    their total variance.
    """
    return float(np.square(values).sum() / len(values))


def _fit_tree(X: np.ndarray, y: np.ndarray, leaf: int) -> Any:
    from sklearn.tree import DecisionTreeRegressor

    return DecisionTreeRegressor(min_samples_leaf=leaf, random_state=0).fit(X, y)


def _cells(guesses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a group number, uint16, for each row of the predictions `guesses`, (rows, k), so that
    rows with similar predictions share a small group. The groups are the leaves of a tree fitted to
    predict `guesses` from themselves, which cuts at gaps.
    """
    some = guesses[rng.choice(len(guesses), min(len(guesses), MAX_FIT_ROWS // 4), replace=False)]
    leaf = max(_MIN_CELL, round(len(some) ** (1 / 3) / 2))
    return _fit_tree(some, some, leaf).apply(guesses).astype(np.uint16)  # for numpy's radix sort


def _donors_within(cells: np.ndarray, repeats: int, rng: np.random.Generator) -> np.ndarray:
    """Return int32 (repeats, rows): for each repeat a permutation in which every row takes its
    value from another row of its own group. `cells` holds each row's group number.

    A group's rows are put on a ring in random order, which each repeat turns by some steps. A free
    shuffle would leave one row of every group in place, which in small groups is a bias.
    """
    order = rng.permutation(len(cells)).astype(np.int32)
    order = order[np.argsort(cells[order], kind="stable")]
    sizes = np.bincount(cells)
    starts = (np.cumsum(sizes) - sizes).astype(np.int32)
    # Each ring is laid out twice over, so that a turn is a plain step forward.
    places = np.arange(len(cells), dtype=np.int32) + starts.repeat(sizes)
    rings = np.empty(2 * len(cells), np.int32)
    rings[places] = order
    rings[places + sizes.repeat(sizes)] = order
    home = np.empty_like(places)
    home[order] = places
    donors = np.empty((repeats, len(cells)), np.int32)
    for trial in donors:
        steps = rng.integers(1, np.maximum(sizes, 2)).astype(np.int32)
        trial[:] = rings.take(home + steps.take(cells), mode="clip")
    return donors


def _weighted_donors_within(
    cells: np.ndarray, weight: np.ndarray, repeats: int, rng: np.random.Generator
) -> np.ndarray:
    """Return int32 (repeats, rows): for each repeat and row, another row of its group to take a
    value from, drawn in proportion to `weight`. `cells` holds each row's group number.

    A group's rows lie on a circle in random order, each on an arc as long as its weight. A row
    picks a random point outside its own arc, and takes the row that lies there.
    """
    order = rng.permutation(len(cells))
    order = order[np.argsort(cells[order], kind="stable")]
    cell = cells[order]
    ends = np.cumsum(weight[order])
    totals = np.bincount(cells, weight)
    first = cell.searchsorted(cell, "left")
    last = cell.searchsorted(cell, "right") - 1
    others = totals[cell] - weight[order]
    donors = np.empty((repeats, len(cells)), np.int32)
    for trial in donors:
        points = ends + others * rng.random(len(totals))[cell]
        points -= totals[cell] * (points >= ends[last])
        trial[order] = order[ends.searchsorted(points, "right").clip(first, last)]
    return donors
