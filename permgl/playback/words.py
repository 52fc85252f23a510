"""The captions that explain a frame."""

import math
from collections.abc import Sequence
from functools import partial

from permgl.analysis.collectors.outcomes import BROKEN, FIXED
from permgl.playback.cloud import Cloud
from permgl.playback.replay import Output, Replay, Trial, Variable
from permgl.playback.timeline import Frame
from permgl.report.captions import conclusion
from permgl.support.text.numbers import short

METHOD = (
    "Shuffling one feature cuts its link to the target. The further the score falls, the more "
    "the model relies on that feature."
)


def method(replay: Replay) -> str:
    """The method in two sentences."""
    if replay.result.labelled:
        return METHOD
    return (
        "There is no target. The further a feature's shuffle moves the model's own predictions, "
        "the more the model relies on it."
    )


def outcomes(replay: Replay) -> tuple[str, ...]:
    """The outcomes' names. With no target, a row is neither right nor wrong."""
    if replay.problem.labelled:
        return "stays right", "broken", "fixed", "already wrong"
    return "stays", "moved"


def rule(replay: Replay) -> str:
    """What makes a row red, unless it is plainly a wrong label."""
    text = replay.trace.outcomes.rule
    return text and f"counted as {'wrong' if replay.problem.labelled else 'moved'}: {text}"


def counts(replay: Replay, trial: Trial | None) -> list[int]:
    """How many of all rows have each outcome."""
    if trial is not None:
        return replay.trace.outcomes.counts[trial].tolist()
    right, broken, fixed, wrong = replay.trace.outcomes.counts[0, 0].tolist()
    return [right + broken, 0, 0, fixed + wrong]


def title(replay: Replay, frame: Frame, previewing: bool) -> str:
    repeats = replay.result.repeats
    if frame.trial is None:
        return replay.result.title or "Baseline"
    name = _name(replay, frame.trial.feature)
    if frame.concluded:
        return conclusion(replay.result, partial(_name, replay))
    if previewing:
        return f"Preview: shuffling {name}"
    return f"Shuffling {name}, trial {frame.trial.repeat + 1} of {repeats}"


def scores(replay: Replay, frame: Frame) -> list[str]:
    """The first two metrics, before the trial and once it has landed."""
    lines = []
    for result in (replay.result, *replay.result.others[:1]):
        after = result.trial_scores[frame.trial] if frame.trial else result.baseline
        if not result.labelled:  # the score is then the change, negated
            moved = short(-after) if frame.landed else "…"
            lines.append(f"{result.metric_label} {moved}" if frame.trial else "no target")
        elif frame.trial is None:
            lines.append(f"baseline {result.metric_label} {short(after)}")
        else:
            shown = short(after, like=result.baseline) if frame.landed else "…"
            lines.append(f"{result.metric_label} {short(result.baseline)} → {shown}")
    return lines


def explanation(cloud: Cloud, frame: Frame, columns: Sequence[Variable], previewing: bool) -> str:
    """What is happening on the scatter's `columns`, or what came of it."""
    replay, predicted = cloud.replay, isinstance(columns[1], Output)
    if frame.trial is None and predicted:
        across, up = map(cloud.name, columns)
        return f"Each point is a row, with its {across} across and the model's {up} up."
    if frame.trial is None:
        return replay.lesson or method(replay)
    name = _name(replay, frame.trial.feature)
    if frame.quick:
        return f"The same again, with other shuffles of {name}. Its bar is the mean of the trials."
    if not frame.scored:
        other = "a similar row" if replay.result.conditional else "a random row"
        if predicted:
            return f"Each row takes its {name} from {other}, and moves to its new prediction."
        stay = "Its other values and its target" if replay.problem.labelled else "Its other values"
        return f"Each row takes its {name} from {other}. {stay} stay."
    played = (
        replay.order.index(frame.trial.feature) * replay.result.repeats + frame.trial.repeat + 1
    )
    if frame.concluded:
        return f"The first shuffle of {name}: {_equation(replay, frame.trial)}"
    skipping = frame.done > played and not previewing
    return _equation(replay, frame.trial) + (". Its other trials fill in." if skipping else "")


def boundary(replay: Replay, columns: Sequence[Variable]) -> str:
    """What a demo's dashed line is."""
    others = (column for column in range(replay.target_column) if column not in columns)
    held = ", ".join(f"{replay.column_name(column)} = 0" for column in others)
    whose = "permgl's cut" if replay.trace.outcomes.margin else "model's boundary"
    return f"{whose}, {held} slice"


def curve(cloud: Cloud, columns: tuple[Variable, Variable]) -> str:
    """What the prediction view's curve is, or why there is none."""
    replay, (across, up) = cloud.replay, columns
    assert not isinstance(across, Output) and isinstance(up, Output)
    feature = replay.feature_of(across)
    if cloud.curve(columns):
        what = "mean prediction"
        if cloud.outputs.labels_only:
            what = f"share labelled {cloud.outputs.subject(up.index)}"
        return f"{what} if all rows had that value, 95% band"
    if feature is None:
        return "no curve: the model does not take this column"
    if isinstance(across, int) and (count := len(replay.trace.columns[feature])) > 1:
        return f"no curve: {cloud.name(across)} is one of {count} columns shuffled together"
    if replay.result.conditional:
        return "no curve: in a conditional shuffle, a row only meets values like its own"
    return "no curve: each value is in only a few rows"


def _name(replay: Replay, feature: int) -> str:
    return replay.short(replay.feature_name(feature))


def _equation(replay: Replay, trial: Trial) -> str:
    tally = counts(replay, trial)
    change = (tally[BROKEN] - tally[FIXED]) / sum(tally)
    if not replay.problem.labelled:
        return f"{tally[BROKEN]:,} of {sum(tally):,} rows moved ({change:.0%})"
    equation = f"({tally[BROKEN]:,} broken − {tally[FIXED]:,} fixed) ÷ {sum(tally):,} rows"
    drop = replay.result.baseline - replay.scores[trial]
    if replay.result.metric == "accuracy" and math.isclose(change, drop, abs_tol=1e-9):
        return f"{equation} = {short(change)} drop in accuracy"
    return f"{equation} = {short(change)} change in miss rate"
