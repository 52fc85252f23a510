"""The compiled steps before and after a block of rows is walked. Importing this loads numba."""

import numpy as np

from permgl.engine.evaluators.trees.layout import Forest, Plan, Rows, Scratch
from permgl.kernels.compiling import at, inline, step, wide

BELOW_ANY_SUM = -(2**62)


@inline
def _trials(plan: Plan, group: int, trial: int) -> tuple[int, int]:
    """The first of a group's trials that are being walked, and how many they are."""
    first = plan.first_trial[group] + trial
    return first, max(0, min(plan.lanes, plan.first_trial[group + 1] - first))


@step
def deal(plan: Plan, scratch: Scratch, rows: Rows, start: int, count: int, trial: int) -> None:
    """Gather the keys that the block's rows are offered, and put every trial on its row's path."""
    groups, places = len(plan.first_trial) - 1, len(plan.moved)
    for place in range(places):
        first, lanes = _trials(plan, plan.group_of[plan.moved[place]], trial)
        for lane in range(lanes):
            donors = rows.donors[plan.donor_list[first + lane]]
            for row in range(count):
                key = rows.moved[at(donors[at(start + row)]), at(place)]
                scratch.offered[at((row * places + place) * plan.lanes + lane)] = key
    for group in range(groups):
        everyone = (1 << _trials(plan, group, trial)[1]) - 1
        for row in range(count):
            scratch.staying[at(row * groups + group)] = everyone
    for index in range(scratch.changes.size):
        scratch.changes.flat[at(index)] = 0


@step
def report(
    forest: Forest,
    plan: Plan,
    scratch: Scratch,
    rows: Rows,
    start: int,
    count: int,
    trial: int,
    scores: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Turn the block's sums into scores and labels."""
    groups, changes = len(plan.first_trial) - 1, scratch.changes
    sums, block = rows.sums[start : start + count], slice(rows.first + start, None)
    for group in range(groups):
        first, lanes = _trials(plan, group, trial)
        for lane in range(lanes):
            if forest.width > 1:
                totals = scratch.totals[:, :count, group, lane]
                _average(forest, totals, scores, labels, first + lane, rows.first + start)
                continue
            if len(scores):
                _score(forest, sums, changes[:, :, group, lane], scores[first + lane, block])
            if len(labels):
                _label(forest, sums, changes[:, :, group, lane], labels[first + lane, block])


@inline
def _average(
    forest: Forest,
    totals: np.ndarray,
    scores: np.ndarray,
    labels: np.ndarray,
    trial: int,
    first: int,
) -> None:
    for row in range(totals.shape[1]):
        best, label = -np.inf, 0
        for channel in range(len(totals)):
            score = totals[at(channel), at(row)] / forest.unit[at(channel)]
            if len(scores):
                scores[at(trial), at(first + row), at(channel)] = score
            label += (score > best) * (channel - label)
            best = max(best, score)
        if len(labels):
            labels[at(trial), at(first + row)] = label


@inline
def _score(forest: Forest, sums: np.ndarray, changes: np.ndarray, scores: np.ndarray) -> None:
    for channel in range(len(forest.unit)):
        unit = forest.unit[channel]
        for row in range(len(sums)):
            total = sums[at(row), at(channel)] + changes[at(channel), at(row)]
            scores[at(row), at(channel)] = total / unit


@inline
def _label(forest: Forest, sums: np.ndarray, changes: np.ndarray, labels: np.ndarray) -> None:
    channels = len(forest.unit)
    if channels == 1:
        for row in range(len(sums)):
            lead = sums[at(row), 0] + changes[0, at(row)] - forest.cut
            labels[at(row)] = 2 if abs(lead) <= forest.doubt else wide(lead > 0)
        return
    for row in range(len(sums)):
        best, second, label = BELOW_ANY_SUM, BELOW_ANY_SUM, 0
        for channel in range(channels):
            total = sums[at(row), at(channel)] + changes[at(channel), at(row)]
            label += (total > best) * (channel - label)
            best, second = max(best, total), max(second, min(best, total))
        labels[at(row)] = channels if best - second <= forest.doubt else label
