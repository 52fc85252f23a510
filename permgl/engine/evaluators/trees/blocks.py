"""The compiled steps before and after a block of rows is walked. Importing this loads numba."""

import numpy as np

from permgl.engine.evaluators.trees.compiling import at, inline, step
from permgl.engine.evaluators.trees.layout import Forest, Plan, Rows, Scratch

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
    scratch.changes[:] = 0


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
    groups, channels = len(plan.first_trial) - 1, len(forest.unit)
    # With one channel, the cut stands in for the first class.
    opening, first_class = (forest.cut, 1) if channels == 1 else (BELOW_ANY_SUM, 0)
    for group in range(groups):
        first, lanes = _trials(plan, group, trial)
        for lane in range(lanes):
            for row in range(count):
                out_trial, out_row = at(first + lane), at(rows.first + start + row)
                best, second, label = opening, BELOW_ANY_SUM, 0
                for channel in range(channels):
                    cell = ((channel * plan.block + row) * groups + group) * plan.lanes + lane
                    total = rows.sums[at(start + row), at(channel)] + scratch.changes[at(cell)]
                    if len(scores):
                        scores[out_trial, out_row, at(channel)] = total / forest.unit[at(channel)]
                    label += (total > best) * (first_class + channel - label)
                    best, second = max(best, total), max(second, min(best, total))
                if len(labels):
                    doubtful = best - second <= forest.doubt
                    labels[out_trial, out_row] = first_class + channels if doubtful else label
