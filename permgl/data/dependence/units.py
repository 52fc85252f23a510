"""Finds a unit, such as a customer, that has several rows.

A plain category also has many rows for each value, and holding out its levels would ruin the score.
A unit is told from it by having one row at each time, by having attributes (other columns that are
constant within it), or by having many values under a name that stands for people.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from permgl.data.dependence.finding import Dependence, stretches
from permgl.data.dependence.sample import (
    MISSING,
    SearchSample,
    beyond_chance,
    count_repeats,
    row_hashes,
    unit_codes,
    words_of,
)
from permgl.data.dependence.series import FEWEST_TIMES, concerns_time
from permgl.data.remarks import MISLEADS, Cure, Remark
from permgl.support.text.phrases import quoted

_KEY_WORDS = {"id", "uuid", "guid", "key"}
_PERSON_WORDS = set(
    words_of(
        "customer cust user patient pat subject subj participant respondent person individual "
        "employee student pupil child household hh"
    )
)
# These name categories too, such as a car's maker or a plant's family.
_AMBIGUOUS_WORDS = set(
    words_of("client member account worker player family fam firm company animal session")
)
_FILLERS = set(words_of("no nr num number code name"))

FEWEST_UNITS = 10
_MANY_UNITS = 30  # below this, neither a name alone nor attributes alone tell a unit
_VERY_MANY_UNITS = 100  # from which an ambiguous name does
_FEWEST_PAIRS = 16  # of rows in one group, to judge the groups by
_FEWEST_PANEL_TIMES = 10
_LARGEST_SHARE = 0.3  # of the rows, in one unit
_CONSTANT = 0.9  # the agreement within groups from which a column counts as constant in them
_MOSTLY = 0.8  # of the rows, if they repeat by an unnamed unit
_LEAST_SHARED = 0.05  # of the target, within a unit
_CLEARLY_SHARED = 0.2


class Candidate:
    """A sample's rows grouped by one or two columns that may identify an entity, such as a
    customer.
    """

    def __init__(self, sample: SearchSample, *columns: int) -> None:
        self.sample = sample
        self.columns = columns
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
        largest = 3 / self.count if self.count < _MANY_UNITS else _LARGEST_SHARE
        self.repeats = (
            self.count >= FEWEST_UNITS
            and same.sum() >= _FEWEST_PAIRS
            and self._sizes.max() <= largest * len(keys)
        )

    @cached_property
    def shared(self) -> float:
        """How similar the targets of rows in one group are, from 0 (as by chance) to 1 (equal)."""
        return beyond_chance(self.sample.target.shared(*self._pairs))

    @property
    def inflation(self) -> float:
        """Roughly the fraction by which correlation within these groups raises the variance of the
        target's mean.
        """
        return self.shared * len(self._pairs[0]) / self.count

    @cached_property
    def shared_alone(self) -> float:
        """How much more similar two rows' targets are if the rows have the same value in the
        grouping column than if they have adjacent values.

        It is high for an ID, whose adjacent values are unrelated. It is near 0 for a quantity such
        as age, which affects the target smoothly.
        """
        group = np.repeat(np.arange(self.count - 1), self._sizes[:-1])
        places = np.arange(len(group))
        following = self._starts[group + 1] + places % self._sizes[group + 1]
        nearby = self.sample.target.shared(self._order[places], self._order[following]).mean()
        return self.shared - max(float(nearby), 0.0)

    @cached_property
    def agreement(self) -> np.ndarray:
        """For each of the sample's columns, how often two rows of one group are equal in it: 1 is
        always, and 0 is as often as by chance. The grouping columns themselves get 0.
        """
        found = self.sample.agreement(*self._pairs)
        found[list(self.columns)] = 0
        return found

    @cached_property
    def attributes(self) -> list[int]:
        """The positions of the other columns that are constant within each group of rows, as a
        customer's age is. Columns that merely rename the grouping column, or vary smoothly with it,
        do not count.
        """
        sample = self.sample
        found = []
        for at in np.flatnonzero(self.agreement >= _CONSTANT).tolist():
            values = sample.values[at, self._order[self._starts]]
            values = values[values != MISSING]
            is_alias = len(np.unique(values)) == len(values) and not sample.is_measured(at)
            steps = np.diff(values)
            if is_alias or np.count_nonzero(steps) < self.count / 8:
                continue
            if np.square(steps).mean() > values.var():
                found.append(at)
        return found

    @property
    def has_amounts(self) -> bool:
        """Whether any column that is constant within each group holds numbers or dates. Labels
        alone may only be a hierarchy of categories.
        """
        return any(self.sample.roles[at] != "label" for at in self.attributes)

    @cached_property
    def groups(self) -> np.ndarray:
        """Each row's group as a code from 0 up, for the whole table and not only the sample. A row
        whose ID is missing is a group by itself.
        """
        if len(self.columns) > 1:
            return unit_codes(row_hashes(map(self.sample.whole, self.columns)))
        return unit_codes(self.sample.problem.column(self.name))

    @property
    def holds_most_rows(self) -> bool:
        """Whether at least 80% of the table's rows share their group with another row."""
        return bool(np.mean(np.bincount(self.groups)[self.groups] > 1) >= _MOSTLY)

    def is_once_at_each(self, time: int) -> bool:
        """Decide whether the groups look like entities in panel data: hardly any group has two rows
        with the same value in the sample's column at position `time`, although chance would give
        many such repeats.
        """
        values = self.sample.values
        rows = len(self._order)
        counts = np.unique(values[time, self._order], return_counts=True)[1]
        pairs_at_a_time = float(counts @ (counts - 1))
        pairs_in_a_group = float(self._sizes @ (self._sizes - 1))
        by_chance = pairs_at_a_time * pairs_in_a_group / rows**2 / 2
        if by_chance < 10:
            return False
        both = row_hashes(values[[self.columns[0], time]])[self._order]
        return count_repeats(both) <= 0.02 * min(by_chance, rows)


def find_candidates(sample: SearchSample, times: list[int]) -> list[Candidate]:
    """Return a grouping of the sampled rows for each column whose values repeat, so that it may be
    an entity's ID. `times` are the positions of the time columns; those and parts of dates are left
    out.
    """
    fewest = 2 if times else FEWEST_UNITS  # a few series may share their times
    repeating = (sample.levels >= fewest) & (sample.levels <= len(sample.rows) - _FEWEST_PAIRS)
    columns = np.flatnonzero(repeating).tolist()
    return [Candidate(sample, at) for at in columns if not concerns_time(sample, at)]


def find_keyed_unit(candidates: list[Candidate], times: list[int]) -> Dependence | None:
    """Return the grouping of rows by the one of `candidates` that is most surely an entity's ID
    column, or None. An ID is recognised by its name, or by having one row for each value of a time
    column; `times` are those columns' positions.
    """
    units = []
    for each in candidates:
        if each.repeats and (_is_named_as_unit(each) or _is_panel_unit(each, times)):
            units.append(each)
    if not units:
        return None
    best = max(units, key=lambda each: (_name_is_among(each.name, _PERSON_WORDS), each.inflation))
    return by_unit(best.groups, quoted(best.name), best.name)


def find_unnamed_unit(candidates: list[Candidate]) -> Dependence | None:
    """Return a grouping of rows by an entity that has no ID column, recognised among `candidates`
    by columns that repeat together, such as height and age. If the evidence is weak the result
    holds only a warning, and with none it is None.
    """
    doubt = None
    for each in sorted(_sharing_the_target(candidates), key=lambda each: -each.inflation):
        constant = [*each.columns, *each.attributes]
        if each.count < _MANY_UNITS:
            constant = constant[:1]
        if len(constant) == 1 and not _suggests_unit(each.name):
            continue
        if not each.holds_most_rows:
            continue
        if _identify_units(each.sample, constant):
            return _by_attributes(each, constant)
        has_measurement = len(constant) > 1 and any(map(each.sample.is_measured, constant))
        if doubt is None and (has_measurement or each.shared_alone > _CLEARLY_SHARED):
            doubt = Dependence(doubt=_may_be_a_unit(each))
    return doubt


def by_unit(groups: np.ndarray, what: str, key: str | None = None) -> Dependence:
    """Return a `Dependence` in which rows with one code in `groups` belong to one entity. `what`
    names the grouping in the note to the user, and `key` is the name of the ID column, if there is
    one.
    """
    return Dependence(groups, found=f"Rows repeat by {what} ({groups.max() + 1:,} units)", key=key)


def as_panel(units: Dependence, times: np.ndarray, sample: SearchSample) -> Dependence | None:
    """Return `units`, a grouping of rows by entity, with each row's time added, which makes it
    panel data. Return None unless the entities are observed over a long span.

    `times` holds codes from 0 up, for every row of the table.
    """
    groups = units.groups
    assert groups is not None
    if times.max() + 1 < _FEWEST_PANEL_TIMES:
        return None
    tenths = stretches(times, _FEWEST_PANEL_TIMES)
    sizes = np.bincount(groups)
    unit_means = np.bincount(groups, tenths) / sizes
    if (tenths - unit_means[groups]).var() < 0.25 * tenths.var():
        return None
    shared = _shared_columns(sample, times[sample.rows], groups[sample.rows])
    return replace(units, panel_times=times, shared_columns=shared)


def _shared_columns(sample: SearchSample, times: np.ndarray, groups: np.ndarray) -> tuple[str, ...]:
    """Return the names of the features that are equal for all entities at each time, and so reveal
    the time. `times` and `groups` hold each sampled row's time and entity.

    The calendar's own columns do not count, as knowing the time is what they are for.
    """
    order = np.argsort(times, kind="stable")
    one = order[:-1]
    other = order[1:]
    together = (times[one] == times[other]) & (groups[one] != groups[other])
    if together.sum() < _FEWEST_PAIRS:
        return ()
    is_shared = sample.agreement(one[together], other[together]) >= _CONSTANT
    is_shared &= sample.levels >= _FEWEST_PANEL_TIMES
    columns = np.flatnonzero(is_shared[: sample.features]).tolist()
    return tuple(sample.names[at] for at in columns if not concerns_time(sample, at))


def _is_named_as_unit(each: Candidate) -> bool:
    """Decide whether the column by which the candidate `each` groups rows has the name of an
    entity's ID, such as "customer_id".

    The name alone is not enough. There must also be many groups or, for some names, other signs:
    numeric columns that are constant within a group, or similar targets within a group.
    """
    if _name_is_among(each.name, set()):
        # A bare "id" may also number the rows within each of several groups.
        return each.has_amounts or (each.count >= _MANY_UNITS and each.shared > _LEAST_SHARED)
    if _name_is_among(each.name, _PERSON_WORDS):
        return each.count >= _MANY_UNITS or each.has_amounts
    if each.count >= _VERY_MANY_UNITS and _name_is_among(each.name, _AMBIGUOUS_WORDS):
        return True
    if each.count < _MANY_UNITS or not _suggests_unit(each.name):
        return False
    return each.shared > _LEAST_SHARED and each.has_amounts


def _is_panel_unit(each: Candidate, times: list[int]) -> bool:
    """Decide whether the groups of rows in `each` are entities observed repeatedly: each has one
    row per value of some time column. `times` are the positions of those columns.
    """
    if not times or each.sample.is_measured(each.columns[0]):
        return False
    if each.shared <= _LEAST_SHARED:
        # Growth over a few times can hide what a unit's rows share. Over many, it makes a series.
        times = [at for at in times if each.sample.levels[at] < FEWEST_TIMES]
    return any(map(each.is_once_at_each, times))


def _sharing_the_target(candidates: list[Candidate]) -> list[Candidate]:
    """Return those of the `candidates` (groupings of rows by one column) in which the rows of a
    group have similar targets.

    If rows that are equal in that column are often equal in a second one too, as with height and
    age, the candidate is replaced by a grouping by both.
    """
    kept = []
    for each in candidates:
        if not each.repeats or (each.count < _MANY_UNITS and not _suggests_unit(each.name)):
            continue
        if each.shared <= _LEAST_SHARED or each.shared_alone < _LEAST_SHARED:
            continue
        # Several customers may have one height, but then seldom one age too.
        agreement = np.where(each.sample.variety > 0.9, each.agreement, 0)
        if not each.attributes and 0.2 < agreement.max() < _CONSTANT:
            each = Candidate(each.sample, *each.columns, int(agreement.argmax()))
        if each.repeats:
            kept.append(each)
    return kept


def _identify_units(sample: SearchSample, columns: list[int]) -> bool:
    """Decide whether rows that are equal in all of the sample's `columns` (positions) can be taken
    for one entity, such as a customer.

    That takes at least three columns, of which two hold numbers or dates. Fewer may well repeat
    together for other reasons, as two settings of a machine do.
    """
    amounts = [at for at in columns if sample.roles[at] != "label"]
    return len(columns) >= 3 and len(amounts) >= 2


def _by_attributes(each: Candidate, constant: list[int]) -> Dependence:
    """Return a `Dependence` that treats each group of rows in the candidate `each` as one entity,
    with a note that names the identifying columns.

    `constant` lists the positions of the columns that do not vary within a group, the grouping
    column first. If rows are grouped by a single column of labels, the note names only that.
    Otherwise it also names the other constant column with the most distinct values.
    """
    sample = each.sample
    if len(each.columns) == 1 and sample.roles[constant[0]] == "label":
        return by_unit(each.groups, quoted(each.name), each.name)
    other = max(constant[1:], key=lambda at: sample.levels[at])
    return by_unit(each.groups, f"{quoted(each.name)} and {quoted(sample.names[other])}")


def _may_be_a_unit(each: Candidate) -> Remark:
    """Return the warning that the rows grouped in `each` may belong to one entity, such as a
    customer, with the options that settle it.
    """
    sample = each.sample
    names = " and ".join(quoted(sample.names[at]) for at in each.columns)
    finest = sample.names[max(each.columns, key=lambda at: sample.levels[at])]
    return Remark(
        f"Rows with the same {names} have similar targets. If they belong to one unit, such as a "
        "customer, and the model is meant for new units, the intervals are too narrow and noise "
        "may look important.",
        f"Then name {quoted(finest)} with --unit or unit=. If it is a plain category, give --unit "
        "none or unit=None.",
        Cure("It is a unit", {"unit": finest}),
        Cure("It is a category", {"unit": "none"}),
        weight=MISLEADS,
    )


def _name_is_among(name: str, nouns: set[str]) -> bool:
    """Decide whether a name consists of some of the `nouns` and words such as "id" and "no"."""
    words = {word.removesuffix("id") or word for word in words_of(name)} - _FILLERS
    return bool(words) and words <= nouns | _KEY_WORDS


def _suggests_unit(name: str) -> bool:
    """Decide whether a column's name could be that of an entity's ID, as "company" or "zone_id"."""
    if not _KEY_WORDS.isdisjoint(words_of(name)):
        return True
    return _name_is_among(name, _PERSON_WORDS | _AMBIGUOUS_WORDS)
