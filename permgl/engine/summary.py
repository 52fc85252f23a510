"""From the collected scores to the fields of a result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from permgl.analysis.importances import Importances
from permgl.analysis.verdicts import NO_ROW_LOSS, UNCHANGED, Allowance, verdicts
from permgl.engine.collectors.scores import Scores
from permgl.engine.scoring import Scoring
from permgl.support.errors import printable
from permgl.support.text.phrases import listed

T = TypeVar("T", bound=Importances)


def summarise(
    kind: type[T],
    scores: Sequence[Scores],
    allowances: Sequence[Allowance],
    scoring: Scoring,
    **facts: Any,
) -> T:
    """One result for all the metrics. `facts` are the fields that the scores do not tell."""
    problem = scoring.problem
    known = {"rows": len(scoring.truth.y), "positive": problem.positive, "title": problem.title}
    by_units = problem.units is not None
    results = [kind(**(known | facts), **_fields(each, allowances, by_units)) for each in scores]
    first, *others = results
    notes = [*scoring.notes, *_interval_notes(first)]
    for other in others:
        notes += _interval_notes(other, name_the_metric=True)
    warnings = [
        no_ratio_warning(result)
        for result, each in zip(results, scores, strict=True)
        if each.ratio and not result.ratio
    ]
    return replace(first, others=tuple(others), notes=tuple(notes), warnings=tuple(warnings))


def no_ratio_warning(result: Importances) -> str:
    """Why a result has differences, although ratios were asked for."""
    if not result.labelled:
        return "With no target there is no loss to divide by, so there are no ratios."
    return (
        f"The model makes no error in {printable(result.metric_label)} on these rows, so there is "
        "no loss to divide by. Differences are given in place of ratios."
    )


def _fields(scores: Scores, allowances: Sequence[Allowance], units: bool) -> dict[str, Any]:
    estimator = scores.estimator
    drops = np.array([estimate.drops for estimate in scores.estimates])
    found = verdicts(estimator, scores.estimates, allowances, units)
    return {
        "metric": scores.metric.name,
        "metric_label": scores.metric.label,
        "baseline": estimator.baseline,
        "constant": scores.constant,
        "drops": drops.mean(axis=2),
        "interval": found.interval,
        "indistinct": found.indistinct,
        "withheld": found.withheld,
        "unsized": tuple(np.flatnonzero(found.uncertain).tolist()),
        "best": scores.metric.best,
        "ratio": estimator.loss is not None,
        "folds": drops.mean(axis=1) if drops.shape[2] > 1 else None,
    }


def _interval_notes(result: Importances, name_the_metric: bool = False) -> list[str]:
    label = printable(result.metric_label)
    if NO_ROW_LOSS in result.withheld:
        return [f"No intervals for {label}: they need a loss for each row."]
    under = f" under {label}" if name_the_metric else ""
    ranked = [(result.withheld[index], result.features[index]) for index in result.ranking]
    return [
        f"No interval{under} where {why}: {listed([name for own, name in ranked if own == why])}."
        for why in dict.fromkeys(result.withheld)
        if why and why != UNCHANGED
    ]
