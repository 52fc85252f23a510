"""What a row's card says."""

from collections.abc import Sequence

import numpy as np

from permgl.playback import words
from permgl.playback.cloud import Cloud
from permgl.playback.replay import Trial, Variable
from permgl.playback.timeline import Frame
from permgl.support.text.numbers import cell

MOST_VALUES = 4  # of a group's columns


def lines(
    cloud: Cloud, row: int, columns: Sequence[Variable], frame: Frame, output: int | None = None
) -> list[str]:
    """A shown row's number and outcome, its values and predictions, and its target.

    Of many outputs, it tells the `output` on show, or else that of the class first predicted.
    """
    replay, trace, trial = cloud.replay, cloud.trace, frame.trial
    problem, own = replay.problem, int(trace.rows[row])
    shuffled = trace.columns[trial.feature] if trial else ()
    donor = int(trace.sources(trial, row))
    pair = problem.table.take(np.array([own, donor]))
    ids = [own, donor] if problem.row_ids is None else problem.row_ids[[own, donor]].tolist()
    outcome = int(cloud.outcomes(trial if frame.landed else None, np.array([row]))[0])
    names = words.outcomes(replay)
    found = [f"Row {ids[0]:,}: {names[outcome % len(names)]}"]
    inputs = [c for c in columns if isinstance(c, int) and c != replay.target_column]
    differing = sorted(shuffled, key=lambda c: len(set(map(str, pair.column(c)))) == 1)
    for column in dict.fromkeys((*inputs, *differing[:MOST_VALUES])):
        before, after = (cell(value, 5) for value in pair.column(column))
        given = f" → {after}" if column in shuffled else ""
        found.append(f"{cloud.name(column)}: {before}{given}")
    found += _predictions(cloud, row, trial, output)
    found += [f"true {problem.target}: {cell(problem.y[own])}"] * problem.labelled
    values = "values" if len(shuffled) > 1 else "value"
    return found + [f"given the {values} of row {ids[1]:,}"] * (trial is not None)


def _predictions(cloud: Cloud, row: int, trial: Trial | None, output: int | None) -> list[str]:
    outputs, trials = cloud.outputs, (None, trial) if trial else (None,)
    if not outputs.count:
        return []
    if row >= outputs.size:
        return ["its predictions were not kept"]
    rows, found = np.array([row]), []
    if (labels := [outputs.label(each, row) for each in trials])[0] is not None:
        found.append(f"predicted label: {' → '.join(map(str, labels))}")
    if outputs.labels_only:
        return found
    if output is None:
        shares = [outputs.values(index, None, rows)[0] for index in range(outputs.count)]
        output = int(np.argmax(shares)) if found else 0
    digits = 5 if cloud.replay.classes is None else 3
    values = (cell(outputs.values(output, each, rows)[0], digits) for each in trials)
    return [*found, f"{outputs.name(output)}: {' → '.join(values)}"]
