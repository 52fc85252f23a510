"""The captions that explain a frame."""

import math

import numpy as np

from permgl.analysis.trace import BROKEN, FIXED
from permgl.playback.study import Study, Trial
from permgl.playback.timeline import Frame
from permgl.report.captions import conclusion
from permgl.text.numbers import cell, short

OUTCOMES = ("stays right", "broken", "fixed", "already wrong")
METHOD = (
    "Shuffling one feature cuts its link to the target. The further the score falls, the more "
    "the model relies on that feature."
)
MOST_VALUES = 4  # of a group's columns on a row's card


def outcomes(study: Study) -> tuple[str, ...]:
    """The names of the outcomes. With no target, every row starts out right, so two suffice."""
    return OUTCOMES if study.result.labelled else ("stays", "moved")


def method(study: Study) -> str:
    """The method in two sentences."""
    if study.result.labelled:
        return METHOD
    return (
        "There is no target. The further a feature's shuffle moves the model's own predictions, "
        "the more the model relies on it."
    )


def counts(study: Study, trial: Trial | None) -> list[int]:
    """How many of all rows have each outcome."""
    if trial is not None:
        return study.trace.counts[trial].tolist()
    right, broken, fixed, wrong = study.trace.counts[0, 0].tolist()
    return [right + broken, 0, 0, fixed + wrong]


def title(study: Study, frame: Frame, previewing: bool) -> str:
    repeats = study.result.repeats
    if frame.trial is None:
        return study.problem.title or "Baseline"
    name = study.feature_name(frame.trial.feature)
    if frame.concluded:
        return conclusion(study.result, study.feature_name)
    if previewing:
        return f"Preview: shuffling {name}"
    return f"Shuffling {name}, trial {frame.trial.repeat + 1} of {repeats}"


def score(study: Study, frame: Frame) -> str:
    result = study.result
    if not result.labelled:
        moved = short(-study.trace.scores[frame.trial]) if frame.trial and frame.landed else "…"
        return f"{result.metric_label} {moved}" if frame.trial else "no target"
    baseline = f"{result.metric_label} {short(result.baseline)}"
    if frame.trial is None:
        return f"baseline {baseline}"
    return f"{baseline} → {short(study.trace.scores[frame.trial]) if frame.landed else '…'}"


def explanation(study: Study, frame: Frame, previewing: bool) -> str:
    if frame.trial is None:
        return study.problem.lesson or method(study)
    name = study.feature_name(frame.trial.feature)
    if frame.quick:
        return f"The same again, with other shuffles of {name}. Its bar is the mean of the trials."
    if not frame.scored:
        other = "a similar row" if study.result.conditional else "another row"
        kept = "other values and its target" if study.result.labelled else "other values"
        return f"Each row takes its {name} from {other}. Its {kept} stay."
    played = study.order.index(frame.trial.feature) * study.result.repeats + frame.trial.repeat + 1
    if frame.concluded:
        return f"Its first shuffle: {_equation(study, frame.trial)}"
    skipping = frame.done > played and not previewing
    return _equation(study, frame.trial) + (". Its other trials fill in." if skipping else "")


def _equation(study: Study, trial: Trial) -> str:
    tally = counts(study, trial)
    change = (tally[BROKEN] - tally[FIXED]) / sum(tally)
    if not study.result.labelled:
        return f"{tally[BROKEN]:,} of {sum(tally):,} rows moved ({change:.0%})"
    equation = f"({tally[BROKEN]:,} broken − {tally[FIXED]:,} fixed) ÷ {sum(tally):,} rows"
    drop = study.result.baseline - study.trace.scores[trial]
    if study.result.metric == "accuracy" and math.isclose(change, drop, abs_tol=1e-9):
        return f"{equation} = {short(change)} drop in accuracy"
    return f"{equation} = {short(change)} rise in the share of misses"


def card(study: Study, row: int, columns: tuple[int, ...], trial: Trial | None) -> list[str]:
    """A shown row's number, its values and those it was given, and its target."""
    problem, trace = study.problem, study.trace
    own = int(trace.rows[row])
    shuffled = trace.columns[trial.feature] if trial else ()
    donor = int(trace.donors[trial][row]) if trial else own
    pair = problem.table.take(np.array([own, donor]))
    ids = [own, donor] if problem.row_ids is None else problem.row_ids[[own, donor]].tolist()
    lines = [f"Row {ids[0]:,}"]
    inputs = (column for column in columns if column != study.target_column)
    for column in dict.fromkeys((*inputs, *shuffled[:MOST_VALUES])):
        before, after = (cell(value, 5) for value in pair.column(column))
        given = f" → {after}" if column in shuffled else ""
        lines.append(f"{study.column_name(column)}: {before}{given}")
    lines.append(f"{problem.target}: {cell(problem.y[own])}")
    return lines + ([f"given the value of row {ids[1]:,}"] if trial else [])
