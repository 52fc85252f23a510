"""Writes the text around the scatter: its captions, its legends' labels, and a row's tooltip."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from permgl.analysis.collectors.outcomes import BROKEN, FIXED, RIGHT, STILL_WRONG
from permgl.playback.cloud import Cloud
from permgl.playback.picture import Picture
from permgl.playback.replay import Output, Replay, Trial, Variable
from permgl.playback.timeline import Frame
from permgl.report.captions import conclusion, task_in_words
from permgl.support.text.numbers import cell, short
from permgl.support.text.phrases import counted

QUESTION = "Which features does the model rely on?"
METHOD = (
    "Shuffling one feature cuts its link to the target. The further the score falls, the more "
    "the model relies on that feature."
)
METHOD_WITHOUT_TARGET = (
    "There is no target. The further a feature's shuffle moves the model's own predictions, "
    "the more the model relies on it."
)
MOST_VALUES = 4  # of a group's columns, on a row's card


def headline(picture: Picture) -> str:
    """Return the title above the scatter: the opening question before any shuffle, a text such as
    "Shuffling age, trial 2 of 5" during one, and the overall conclusion after the last.
    """
    replay = picture.cloud.replay
    trial = picture.frame.trial
    if picture.frame.concluded or _is_answered(picture):
        answer = conclusion(replay.result, partial(_name, replay))
        return f"Overall: {answer}" if picture.chart.selected else answer
    if trial is None:
        return QUESTION
    name = _name(replay, trial.feature)
    if picture.previewing:
        return f"Shuffling {name}"
    return f"Shuffling {name}, trial {trial.repeat + 1} of {replay.result.repeats}"


def score(replay: Replay, frame: Frame) -> str:
    """Return the model's score as text, such as "accuracy 0.91". During a shuffle, "→" and the
    score after it follow, or "…" until the points have arrived.
    """
    result = replay.result
    label = result.metric_label
    if frame.trial is None:
        return f"{label} {short(result.baseline)}" if result.labelled else "no target"
    after = replay.scores[frame.trial]
    if not result.labelled:  # the score is then the change, negated
        return f"{label} {short(-after) if frame.scored else '…'}"
    shown = short(after, like=result.baseline) if frame.scored else "…"
    return f"{label} {short(result.baseline)} → {shown}"


def explanation(picture: Picture) -> str:
    """Return a sentence or two on what is happening on the scatter, or on what came of it."""
    replay = picture.cloud.replay
    frame = picture.frame
    predicted = isinstance(picture.columns[1], Output)
    if frame.trial is None and predicted:
        return "Each point is a real row. Its height is what the model predicts for it."
    if _is_answered(picture) and replay.result.labelled:
        return f"{task_in_words(replay.result)} Each point is a real row, with nothing shuffled."
    if _is_answered(picture):
        return "Each point is a real row, with nothing shuffled."
    if frame.trial is None:
        return METHOD if replay.result.labelled else METHOD_WITHOUT_TARGET

    name = _name(replay, frame.trial.feature)
    if frame.quick:
        return f"The same again, with other shuffles of {name}. Its bar is the mean of the trials."
    if frame.scored and picture.change is not None:
        return f"With {name} shuffled, blue rows are predicted lower and orange rows higher."
    if frame.concluded and replay.lesson:
        return replay.lesson
    if frame.concluded:
        return f"Shown here with {name} shuffled. {_result(replay, frame.trial)}"
    if frame.scored:
        return _result(replay, frame.trial)
    donor = "a similar row" if replay.result.conditional else "a random row"
    if predicted:
        return f"Each row takes its {name} from {donor}, and moves to its new prediction."
    if replay.problem.labelled:
        return f"Each row takes its {name} from {donor}. Its other values and its target stay."
    return f"Each row takes its {name} from {donor}. Its other values stay."


def axis_title(cloud: Cloud, column: Variable, on_rail: bool) -> tuple[str, str]:
    """Return the title of `column`'s axis, and a fainter note to follow it, such as "log scale".

    If `on_rail`, the axis is of the histogram under the scatter, and also says what that shows.
    """
    name = cloud.name(column)
    note = cloud.axis(column).note
    if not on_rail:
        return name, note
    dots = "dots are single rows"
    return f"Histogram of {name}", f"{note} · {dots}" if note else dots


def outcome_names(picture: Picture) -> tuple[str, str, str, str]:
    """Return the legend's four labels for the rows that a shuffle leaves right, makes wrong, makes
    right and leaves wrong. If there are no true values, the labels say only whether the shuffle
    moved a row's prediction.
    """
    problem = picture.cloud.replay.problem
    if not problem.labelled:
        return "unmoved", "moved by the shuffle", "unmoved", "unmoved"
    if problem.task == "classification":
        right = "predicted right"
        wrong = "still wrong" if picture.frame.scored else "predicted wrong"
    else:
        right = "predicted closely"
        wrong = "still far off" if picture.frame.scored else "far off"
    fixed = "fixed by luck" if picture.look.detailed else right
    return right, "broken by the shuffle", fixed, wrong


def tally(picture: Picture) -> list[tuple[int, str, int]]:
    """Return the entries of the legend of the points' colours in this frame, each as (outcome code,
    label such as "predicted right", number of drawn rows).
    """
    frame = picture.frame
    counts = list(picture.shown.counts(frame.scored_trial))
    listed = [RIGHT]
    if frame.scored:
        listed.append(BROKEN)
    if picture.cloud.replay.problem.labelled:
        if frame.scored and picture.look.detailed:
            listed.append(FIXED)
        else:
            counts[RIGHT] += counts[FIXED]
        listed.append(STILL_WRONG)
    names = outcome_names(picture)
    return [(outcome, names[outcome], counts[outcome]) for outcome in listed]


def rule(replay: Replay) -> str:
    """Return the legend's note on the rule by which a row counts as wrongly predicted, which starts
    like "counted as far off: …". With no true values, it says when a prediction counts as moved.

    Return "" if the rule is simply that the predicted label is not the true one.
    """
    text = replay.trace.outcomes.rule
    if not text:
        return ""
    if not replay.problem.labelled:
        return f"counted as moved: {text}"
    if replay.problem.task == "classification":
        return f"counted as wrong: {text}"
    return f"counted as far off: {text}"


def rate(picture: Picture) -> str:
    """Return the legend's explanation of the percentages written on a grid of discrete values."""
    names = outcome_names(picture)
    return f"of a cell's rows {names[BROKEN] if picture.frame.landed else names[STILL_WRONG]}"


def sampling(picture: Picture, share: float) -> str:
    """Return a remark such as "showing 1,000 of 5,000 rows" if the scatter draws only some of the
    table's rows, or cannot plot the predictions that were asked for. Otherwise return "".

    `share` is the fraction of the drawable rows that this frame had time to count.
    """
    shown = picture.shown.size
    result = picture.cloud.replay.result
    rows = result.rows
    remarks = []
    if result.origin and result.origin.shape[0] > rows:
        remarks.append(f"a random sample of {rows:,} of {result.origin.shape[0]:,} rows")
    if picture.shown is not picture.cloud:
        remarks.append(f"showing {shown:,} of {rows:,} rows, whose predictions were kept")
    elif shown < rows:
        remarks.append(f"showing {shown:,} of {rows:,} rows")
    if picture.look.reads_predictions and picture.output is None:
        remarks.append("the labels of several outputs cannot be plotted")
    if share < 0.99:
        remarks.append(f"sample of {100 * share:.2g}%")
    elif share < 1:
        remarks.append("sample")
    return " · ".join(remarks)


def boundary(replay: Replay, columns: Sequence[Variable]) -> str:
    """Return the legend's text for the dashed decision boundary of a built-in example."""
    others = [column for column in range(replay.target_column) if column not in columns]
    held = ", ".join(f"{replay.column_name(column)} = 0" for column in others)
    if replay.trace.outcomes.margin:
        return f"rows are flagged beyond this line (at {held})"
    return f"the model's decision boundary (at {held})"


def effect_line(cloud: Cloud, columns: tuple[Variable, Variable]) -> str:
    """Return the legend's text for the mean-prediction curve, or why there is no curve."""
    replay = cloud.replay
    across, up = columns
    assert not isinstance(across, Output) and isinstance(up, Output)
    if cloud.effect_line(columns):
        what = "mean prediction"
        if cloud.predictions.labels_only:
            what = f"share labelled {cloud.predictions.subject(up.index)}"
        return f"{what} if all rows had that value, 95% band"
    feature = replay.feature_of(across)
    if feature is None:
        return "no curve: the model does not take this column"
    members = len(replay.trace.columns[feature])
    if isinstance(across, int) and members > 1:
        return f"no curve: {cloud.name(across)} is one of {members} columns shuffled together"
    if replay.result.conditional:
        return "no curve: in a conditional shuffle, a row only meets values like its own"
    return "no curve: each value is in only a few rows"


def row_card(picture: Picture, row: int, brief: bool = False) -> list[str]:
    """Return the lines of the tooltip for the drawn `row`: its number, outcome, values, predictions
    and target.

    A `brief` one has only the outcome and what a shuffle changes.
    """
    cloud = picture.cloud
    problem = cloud.replay.problem
    trial = picture.frame.trial
    both = np.array([cloud.trace.sources(None, row), cloud.trace.sources(trial, row)])
    own_id, donor_id = problem.ids(both).tolist()
    outcome = cloud.outcomes(picture.frame.scored_trial, np.array([row]))[0]
    lines = [f"Row {own_id:,}: {outcome_names(picture)[outcome]}"]

    if brief and trial is None:
        return lines
    pair = problem.table.take(both)
    shuffled = cloud.trace.columns[trial.feature] if trial else ()
    on_axes = [
        column
        for column in (*picture.columns, picture.rail)
        if isinstance(column, int) and column != cloud.replay.target_column and not brief
    ]
    changed_first = sorted(shuffled, key=lambda c: len(set(map(str, pair.column(c)))) == 1)
    for column in dict.fromkeys((*on_axes, *changed_first[:MOST_VALUES])):
        before, after = (cell(value, 5) for value in pair.column(column))
        values = f"{before} → {after}" if column in shuffled else before
        lines.append(f"{cloud.name(column)}: {values}")

    lines += _prediction_lines(cloud, row, trial, picture.output)
    if brief:
        return lines
    if problem.labelled:
        lines.append(f"true {problem.target}: {cell(problem.y[both[0]])}")
    if trial is not None:
        lines.append(f"given the {'values' if len(shuffled) > 1 else 'value'} of row {donor_id:,}")
    return lines


def _prediction_lines(cloud: Cloud, row: int, trial: Trial | None, output: int | None) -> list[str]:
    """Return the lines of a tooltip that give the predicted label and value of the drawn `row`, as
    "before → after" if a shuffle `trial` is given.

    The value is that of the model output with index `output`. None means the class that was
    likeliest before the shuffle, or else the first output. If the row's predictions were not
    stored, one line says so. The list is empty if the model has no output that can be plotted.
    """
    predictions = cloud.predictions
    if not predictions.count:
        return []
    if row >= predictions.size:
        return ["its predictions were not kept"]
    trials = (None, trial) if trial else (None,)
    rows = np.array([row])
    lines = []
    labels = [predictions.label(each, row) for each in trials]
    if labels[0] is not None:
        lines.append(f"predicted label: {' → '.join(map(str, labels))}")
    if predictions.labels_only:
        return lines
    if output is None and lines:
        shares = [predictions.values(index, None, rows)[0] for index in range(predictions.count)]
        output = int(np.argmax(shares))
    output = output or 0
    digits = 5 if cloud.replay.classes is None else 3
    values = [cell(predictions.values(output, each, rows)[0], digits) for each in trials]
    return [*lines, f"{predictions.name(output)}: {' → '.join(values)}"]


def _is_answered(picture: Picture) -> bool:
    """Tell whether the frame shows the unshuffled rows after every shuffle has been charted."""
    return picture.frame.trial is None and picture.frame.done >= picture.cloud.replay.scores.size


def _name(replay: Replay, feature: int) -> str:
    return replay.short(replay.feature_name(feature))


def _result(replay: Replay, trial: Trial) -> str:
    """Return a sentence on how many rows the shuffle `trial` turned from right to wrong, and from
    wrong to right. If the metric is accuracy, it also shows how those give the drop in the score.
    """
    counts = replay.trace.outcomes.counts[trial].tolist()
    rows = sum(counts)
    broken = counts[BROKEN]
    fixed = counts[FIXED]
    if not replay.problem.labelled:
        return f"The shuffle moved {broken:,} of the {rows:,} rows tested."
    drop = replay.result.baseline - replay.scores[trial]
    if replay.result.metric == "accuracy" and math.isclose(
        (broken - fixed) / rows, drop, abs_tol=1e-9
    ):
        return (
            f"The shuffle broke {counted(broken, 'row')} and fixed {fixed:,} by luck, "
            f"so accuracy drops by ({broken:,} − {fixed:,}) ÷ {rows:,} = {short(drop)}."
        )
    return f"The shuffle broke {broken:,} of the {rows:,} rows tested, and fixed {fixed:,} by luck."
