"""Finds reasons to distrust computed importances: a random or useless model, a leaked target, or
correlated columns that hide each other.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from permgl.analysis.importances import Importances
from permgl.analysis.neighbours import neighbours_warnings
from permgl.data.leaks import MOST_COLUMNS, formula_columns
from permgl.data.problem import Problem
from permgl.data.remarks import MISLEADS, Cure, Remark
from permgl.engine.evaluators.checks import agrees
from permgl.engine.features import asking_for_groups
from permgl.metrics import registry
from permgl.metrics.base import RowMetric
from permgl.models.responses import PREDICT, PROBA
from permgl.study.study import Study, Summary
from permgl.support.errors import PermglError, printable
from permgl.support.parallel.threads import evenly
from permgl.support.text.numbers import number
from permgl.support.text.phrases import listed, name_and_sign, quoted
from permgl.tables import Column, Table

_ID_WORDS = {"id", "idx", "index", "key", "row", "rowid", "rowname", "rownames", "unnamed", "uuid"}
_FEWEST_ID_ROWS = 30
_SAMPLED_ROWS = 2000
_MOST_CLUSTERS = 3
_HIDDEN_SHARE = 0.1  # of the largest importance; less than this changes no conclusion
_NEARLY_PERFECT = 0.02  # of a constant guess's loss
_CLEAR_LEAD = 0.3  # of a constant guess's loss; a model that saves this much is of some use


def warnings_for(
    result: Importances,
    study: Summary,
    problem: Problem,
    columns: Sequence[tuple[int, ...]],
    together: Mapping[tuple[int, ...], np.ndarray],
) -> list[str]:
    """Return the warnings that `result`, the importances under the first metric of the run `study`,
    call for, the most serious first.

    `columns` holds each feature's column positions. `together` maps the positions of each cluster
    of correlated columns to the drops in score when they are shuffled together.
    """
    warnings = _answers_at_random(problem)
    if isinstance(study, Study) and problem.labelled:
        warnings += _no_better_than_constant(result, study)
        if problem.seems_independent:
            warnings += neighbours_warnings(study)
    # One sign of a leak is enough, and the most specific one is given.
    leaks = _relied_on_ids(result, problem.table, columns)
    leaks = leaks or _one_column_is_enough(result, study)
    leaks = leaks or _target_is_computed(result, problem, columns)
    return [*warnings, *leaks, *_hiding(result, problem.table, columns, together)]


def _answers_at_random(problem: Problem) -> list[str]:
    """Return a list with one warning if two calls of the model on the same rows give different
    predictions, or else an empty list. Models of known libraries are not tested.
    """
    model = problem.model
    if model is None or model.is_trusted:
        return []
    rows = problem.table.take(evenly(problem.table.rows, 256))
    method = PROBA if model.has(PROBA) and problem.y.ndim == 1 else PREDICT
    try:
        if agrees(model.call(method, rows.copy()), model.call(method, rows.copy())):
            return []
    except PermglError:  # it takes nothing but the whole table
        return []
    fact = (
        "The model gives different answers to the same rows, so some of each importance is its own "
        "noise. Switch off its dropout or sampling, or fix its seed."
    )
    return [Remark(fact, weight=MISLEADS)]


def _no_better_than_constant(result: Importances, study: Study) -> list[str]:
    """Return a list with one warning if the model scores no better than a constant guess, or else
    an empty list.

    A good classifier can have a constant's accuracy, so it is judged by ROC AUC or balanced
    accuracy on the predictions stored in `study`.
    """
    label = result.metric_label
    score = result.baseline
    constant = result.constant
    if study.classes is None:
        useless = score <= constant + 1e-12 * abs(constant)
    elif _saved(result) > _CLEAR_LEAD and result.rows >= 100:
        useless = False
    else:
        truth = study.truth
        baseline = study.before()
        names = "roc_auc", "roc_auc_ovr", "balanced_accuracy"
        found = (registry.defined_on(name, truth, baseline) for name in names)
        metric = next((each for each in found if isinstance(each, RowMetric)), None)
        if metric is None:
            return []
        (score,), losses = metric.evaluate(baseline)
        label = metric.label
        constant = metric.chance or 1 / np.count_nonzero(truth.support)
        influence = (losses[0] - (1 - score)) * (1 if metric.weight is None else metric.weight)
        useless = score <= constant + 1.64 * np.linalg.norm(influence) / len(influence)
    if not useless:
        return []
    label, sign = name_and_sign(label)
    fact = (
        "The model is no better than a constant guess, as far as these rows can tell "
        f"({printable(label)} {number(sign * score)} against {number(sign * constant)}), so its "
        "importances say little about the data."
    )
    return [Remark(fact, weight=MISLEADS)]


def _saved(result: Importances) -> float:
    """Return the model's score rescaled so that a constant guess gets 0 and a perfect model 1, or
    NaN if the metric has no known best score or a constant already reaches it.
    """
    room = np.nan if result.best is None else result.best - result.constant
    return (result.baseline - result.constant) / room if room > 0 else np.nan


def _one_column_is_enough(result: Importances, study: Summary) -> list[str]:
    """Return a list with one warning of a leaked target if the score is almost perfect and only one
    column matters to it, or else an empty list.
    """
    top, *others = result.ranking.tolist()
    if not (others and _saved(result) >= 1 - _NEARLY_PERFECT and len(study.members[top]) == 1):
        return []
    drops = (result.baseline - result.trial_scores).mean(axis=1)
    lead = result.baseline - result.constant
    if drops[top] < 0.5 * lead or drops[others].clip(0).sum() > _NEARLY_PERFECT * lead:
        return []
    fact = (
        f"'{printable(study.features[top])}' alone gives an almost perfect score. If it is known "
        "only after the outcome, or is computed from it, it leaks the target: fit the model "
        "without it."
    )
    return [_may_leak(fact, study.members[top][0])]


def _target_is_computed(
    result: Importances, problem: Problem, features: Sequence[tuple[int, ...]]
) -> list[str]:
    """Return a list with one warning of a leak if a simple formula of a few important columns gives
    the numeric target almost exactly, or else an empty list. `features` holds each feature's column
    positions.
    """
    y = problem.y
    if not problem.labelled or problem.task != "regression" or y.ndim != 1:
        return []
    if y.dtype.kind not in "iuf":
        return []
    leading = result.ranking[:MOST_COLUMNS].tolist()
    used = [index for index in leading if result.mean[index] > result.null]
    candidates = [j for index in used for j in features[index]]
    found = formula_columns(problem.table, y, list(dict.fromkeys(candidates)))
    # With no other column, the model is plainly meant to learn that formula.
    if not found or len(found) == len(problem.table.names):
        return []
    names = [problem.table.names[j] for j in found]
    fact = (
        f"The target can be calculated almost exactly from {listed(list(map(quoted, names)))}. "
        "A column that is part of the target, or is known only after it, leaks the target: fit the "
        "model without it."
    )
    return [_may_leak(fact, *names)]


def _may_leak(fact: str, *columns: str) -> str:
    """Return the text `fact` as a warning that the target may have leaked, with the suggested fix
    of leaving out `columns`.
    """
    cure = Cure(f"Leave out {listed(list(map(quoted, columns)))}", {"ignore": columns})
    return Remark(fact, "", cure, weight=MISLEADS)


def _relied_on_ids(
    result: Importances, table: Table, features: Sequence[tuple[int, ...]]
) -> list[str]:
    """Return a warning of a leak for each important column of `table` that looks like a row number
    or an ID. `features` holds each feature's column positions.
    """
    if table.is_sparse:
        return []
    warnings = []
    for index in np.flatnonzero(result.matters).tolist():
        for column in features[index]:
            if _looks_like_id(table, column):
                name = table.names[column]
                fact = (
                    f"'{printable(name)}' looks like a row number or ID, yet it carries "
                    "importance. It may leak the target or the order of the rows: fit the model "
                    "without it."
                )
                warnings.append(_may_leak(fact, name))
    return warnings


def _looks_like_id(table: Table, column: int) -> bool:
    """Return whether the column at position `column` seems to be an ID, judged by its first 2,000
    rows.

    Its values must be distinct texts or whole numbers, and it must be named like an ID, nearly
    gapless, or in order.
    """
    if table.rows < _FEWEST_ID_ROWS:
        return False
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", table.names[column]).lower())
    named = (
        not table.names[column].strip()
        or not _ID_WORDS.isdisjoint(words[-1:])
        or words[:1] in (["id"], ["row"])
    )
    data = table.column(column)
    first_rows = Column.of(data[:_SAMPLED_ROWS])
    if first_rows.kind != "number":
        return named and first_rows.is_free_text
    head = first_rows.floats()
    distinct = len(np.unique(head))
    if not (head == head.round()).all() or distinct < 0.95 * len(head):
        return False
    if named:
        return True
    # Measurements this close together would have collided, and they would not come sorted.
    collisions = len(head) ** 2 / 2 / (np.ptp(head) + 1)
    return distinct == len(head) and bool(collisions > 5 or (np.diff(head) > 0).all())


def _hiding(
    result: Importances,
    table: Table,
    features: Sequence[tuple[int, ...]],
    together: Mapping[tuple[int, ...], np.ndarray],
) -> list[str]:
    """Return a list of at most one warning, naming the clusters of related columns that matter much
    more together than any does alone.

    `features` holds each feature's column positions. `together` maps a cluster's column positions
    to the drops in score when those are shuffled together.
    """
    joint = {cluster: drops.mean() for cluster, drops in together.items()}
    largest = max([result.mean.max(), *joint.values()]) - result.null
    named = []
    for cluster in sorted(joint, key=lambda cluster: -joint[cluster]):
        parts = [not set(cluster).isdisjoint(columns) for columns in features]
        alone = result.drops[parts, : len(together[cluster])].mean(axis=1).max()
        least = max(_HIDDEN_SHARE * largest, 2 * result.std[parts].max())
        if joint[cluster] - max(alone, result.null) > least > 0:
            named.append(listed([table.names[column] for column in cluster]))
    if not named:
        return []
    if len(named) > _MOST_CLUSTERS:
        named[_MOST_CLUSTERS:] = [f"and {len(named) - _MOST_CLUSTERS:,} more"]
    return [asking_for_groups(f"Related columns hide each other's importance: {'; '.join(named)}.")]
