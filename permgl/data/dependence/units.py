"""A unit, such as a customer, that has several rows.

A plain category also has many rows for each value. A unit is told from it by its name, by having
one row at each time, or by having attributes: other columns that are constant within it.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from permgl.data.dependence.finding import Dependence
from permgl.data.dependence.sample import Sample, beyond_chance
from permgl.data.dependence.series import FEWEST_TIMES, concerns_time
from permgl.data.dependence.values import MISSING, as_codes, count_repeats, row_hashes, words_of
from permgl.data.remarks import MISLEADS, Cure, Remark
from permgl.support.text.phrases import quoted

_KEY_WORDS = {"id", "uuid", "guid", "key"}
_UNIT_WORDS = set(
    words_of(
        "customer cust client user member account patient pat subject subj participant respondent "
        "person individual employee worker student pupil child player household hh family fam firm "
        "company animal session"
    )
)
_FILLERS = set(words_of("no nr num number code name"))

FEWEST_UNITS = 10
_FEWEST_UNNAMED = 30  # units, where only their attributes tell them from a category
_LARGEST_SHARE = 0.3  # of the rows, in one unit
_CONSTANT = 0.9  # of the pairs in a unit that would differ by chance, if they agree in a column
_MOSTLY = 0.8  # of the rows, if they repeat by an unnamed unit
_LEAST_SHARED = 0.05  # of the target, within a unit
_CLEARLY_SHARED = 0.2


class Candidate:
    """The rows of a sample, grouped by a value that they share."""

    def __init__(self, sample: Sample, *columns: int) -> None:
        self.sample, self.columns = sample, columns
        self.name = sample.names[columns[0]]
        keys = sample.values[columns[0]]
        present = np.count_nonzero(keys != MISSING)
        if len(columns) > 1:
            keys = np.where(keys == MISSING, MISSING, row_hashes(sample.values[list(columns)]))
        self._order = np.argsort(keys)[:present]
        same = keys[self._order[1:]] == keys[self._order[:-1]]
        self._starts = np.flatnonzero(np.append(True, ~same))
        self._sizes = np.diff(self._starts, append=present)
        self._pairs = self._order[:-1][same], self._order[1:][same]  # of rows in one group
        self.count = len(self._starts)
        # A few groups of very unequal size are rather the values of a count, as of family members.
        largest = 3 / self.count if self.count < _FEWEST_UNNAMED else _LARGEST_SHARE
        self.repeats = same.sum() >= 16 and self._sizes.max() <= largest * len(keys)

    @cached_property
    def shared(self) -> float:
        """How far the rows of one group share their target."""
        return beyond_chance(self.sample.target.shared(*self._pairs))

    @property
    def inflation(self) -> float:
        """By about what share the variance of a mean grows if the groups are units."""
        return self.shared * len(self._pairs[0]) / self.count

    @cached_property
    def shared_alone(self) -> float:
        """`shared`, less what rows of the next value share too, as they do if it is an amount."""
        group = np.repeat(np.arange(self.count - 1), self._sizes[:-1])
        places = np.arange(len(group))
        following = self._starts[group + 1] + places % self._sizes[group + 1]
        nearby = self.sample.target.shared(self._order[places], self._order[following]).mean()
        return self.shared - max(float(nearby), 0.0)

    @cached_property
    def agreement(self) -> np.ndarray:
        """(columns,): how often a group's rows agree in each other column, beyond chance."""
        values, (one, other) = self.sample.values, self._pairs
        chance = self.sample.variety
        differ = (values[:, one] != values[:, other]).mean(axis=1)
        found = np.where(chance > 0.1, 1 - differ / np.maximum(chance, 0.1), 0)
        found[list(self.columns)] = 0
        return found

    @cached_property
    def attributes(self) -> list[int]:
        """The constant columns that are neither another name for a group nor follow its value."""
        sample, found = self.sample, []
        for at in np.flatnonzero(self.agreement >= _CONSTANT).tolist():
            values = sample.values[at, self._order[self._starts]]
            values = values[values != MISSING]
            alias = len(np.unique(values)) == len(values) and not sample.is_measured(at)
            steps = np.diff(values)
            if alias or np.count_nonzero(steps) < self.count / 8:
                continue
            if np.square(steps).mean() > values.var():
                found.append(at)
        return found

    def is_once_at_each(self, time: int) -> bool:
        """Whether each group has one row at a time, where by chance many would have more."""
        values, rows = self.sample.values, len(self._order)
        times = np.unique(values[time, self._order], return_counts=True)[1]
        by_chance = (
            float(times @ (times - 1)) * float(self._sizes @ (self._sizes - 1)) / rows**2 / 2
        )
        if by_chance < 10:
            return False
        both = row_hashes(values[[self.columns[0], time]])[self._order]
        return count_repeats(both) <= 0.02 * min(by_chance, rows)

    @cached_property
    def groups(self) -> np.ndarray:
        """The codes of the groups, for every row of the table."""
        if len(self.columns) > 1:
            return as_codes(row_hashes(map(self.sample.whole, self.columns)))
        return as_codes(self.sample.problem.column(self.name))


def candidates(sample: Sample, times: list[int]) -> list[Candidate]:
    """The columns whose values repeat, other than times and parts of dates."""
    size = len(sample.rows)
    fewest = 2 if times else FEWEST_UNITS  # a few series may share their times
    some = np.flatnonzero((sample.levels >= fewest) & (sample.levels <= size - 16)).tolist()
    return [Candidate(sample, at) for at in some if not concerns_time(sample, at)]


def named_unit(found: list[Candidate], times: list[int]) -> Dependence | None:
    """A unit that is known by its name, or by having one row at each of some `times`."""

    def is_unit(each: Candidate) -> bool:
        if not (each.repeats and each.count >= FEWEST_UNITS):
            return False
        if _names_unit(each.name):
            # A bare "id" may also number the rows of each of several groups.
            sure = not _KEY_WORDS.issuperset(words_of(each.name))
            return sure or each.shared > _LEAST_SHARED or bool(each.attributes)
        if _names_key(each.name) and each.shared > _LEAST_SHARED and each.attributes:
            return True
        # Growth over a few times can hide what a unit's rows share. Over many, it makes a series.
        few = [at for at in times if each.sample.levels[at] < FEWEST_TIMES]
        panel = map(each.is_once_at_each, times if times and each.shared > _LEAST_SHARED else few)
        return any(panel) and not each.sample.is_measured(each.columns[0])

    if not (units := list(filter(is_unit, found))):
        return None
    best = max(units, key=lambda each: (_names_unit(each.name), each.inflation))
    return by_unit(best.groups, quoted(best.name), best.name)


def unnamed_unit(found: list[Candidate]) -> Dependence | None:
    """A unit that is known by its attributes alone, or else a doubt."""
    doubt = None
    for each in sorted(_likely(found), key=lambda each: -each.inflation):
        sample, (first, *others) = each.sample, (*each.columns, *each.attributes)
        if not (others or _names_key(each.name)):
            continue
        if np.mean(np.bincount(each.groups)[each.groups] > 1) < _MOSTLY:
            continue
        # Labels within labels, such as a make and its maker, are only a hierarchy of categories.
        amounts = [at for at in (first, *others) if sample.kinds[at] != "label"]
        if others and (any(map(sample.is_measured, amounts)) or (amounts and len(others) > 1)):
            if sample.kinds[first] == "label" and len(each.columns) == 1:
                return by_unit(each.groups, quoted(each.name), each.name)
            other = sample.names[max(others, key=lambda at: sample.levels[at])]
            return by_unit(each.groups, f"{quoted(each.name)} and {quoted(other)}")
        if each.shared_alone > _CLEARLY_SHARED and not doubt:
            doubt = Dependence(
                doubt=Remark(
                    f"Rows with the same {quoted(each.name)} have much the same target. If it "
                    "stands for a unit, such as a customer, and the model is meant for new ones, "
                    "the result is too sure.",
                    "Then name it with --unit or unit=. If it is a plain category, give --unit "
                    "none or unit=None.",
                    Cure("It is a unit", {"unit": each.name}),
                    Cure("It is a category", {"unit": "none"}),
                    weight=MISLEADS,
                )
            )
    return doubt


def by_unit(groups: np.ndarray, what: str, key: str | None = None) -> Dependence:
    """The dependence of rows that share these codes."""
    return Dependence(groups, found=f"Rows repeat by {what} ({groups.max() + 1:,} units)", key=key)


def _likely(found: list[Candidate]) -> Iterator[Candidate]:
    """The many groups that share their target, of one column or else of two."""
    for each in found:
        if not (each.repeats and each.count >= _FEWEST_UNNAMED and each.shared > _LEAST_SHARED):
            continue
        if each.shared_alone < _LEAST_SHARED:
            continue
        # Several customers may have one height, but then seldom one age too.
        agreement = np.where(each.sample.variety > 0.9, each.agreement, 0)
        if not each.attributes and 0.2 < agreement.max() < _CONSTANT:
            each = Candidate(each.sample, *each.columns, int(agreement.argmax()))
        if each.repeats:
            yield each


def _names_unit(name: str) -> bool:
    words = {word.removesuffix("id") or word for word in words_of(name)} - _FILLERS
    return bool(words) and words <= _UNIT_WORDS | _KEY_WORDS


def _names_key(name: str) -> bool:
    return not _KEY_WORDS.isdisjoint(words_of(name))
