"""A result as strict JSON."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from permgl.analysis.curves import Effect
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.explanations import Explanation
from permgl.analysis.importances import MOST_EFFECTS, MOST_REGIONS
from permgl.analysis.pairs import Pairs
from permgl.store.study_file import JSON_FORMAT


def dumps(result: Evaluation) -> str:
    document = {
        "format": JSON_FORMAT,
        "rows": result.rows,
        "repeats": result.repeats,
        "seed": result.seed,
        "title": result.title,
        "evaluator": result.evaluator,
        "conditional": result.conditional,
        "positive": result.positive,
        "notes": result.notes,
        "warnings": result.warnings,
        "metrics": [_metric(each) for each in (result, *result.others)],
    }
    if result.levels:
        document["by"] = {name: records(columns) for name, columns in result.levels.items()}
    if result.worst is not None:
        document["worst_rows"] = records(result.worst)
    effects = ((j, result.effect_of(j)) for j in result.used[:MOST_EFFECTS])
    document["effects"] = {result.features[j]: _effect(effect) for j, effect in effects if effect}
    regions = ((j, result.region_table(j)) for j in result.leading[:MOST_REGIONS])
    document["regions"] = {result.features[j]: records(found) for j, found in regions if found}
    if result.query.pairs:
        document["pairs"] = _pairs(result.pairs(), result.features)
    if result.query.why:
        document["why"] = [_explanation(result.why(row)) for row in result.query.why]
    return strict(document)


def strict(document: Any) -> str:
    return json.dumps(_plain(document), indent=2, allow_nan=False)


def _effect(effect: Effect) -> dict[str, Any]:
    described = {
        name: getattr(effect, name) for name in ("kind", "scale", "direction", "interaction")
    }
    return {**described, "curve": records(effect.columns())}


def _pairs(pairs: Pairs, features: tuple[str, ...]) -> dict[str, Any]:
    """Describe the pairs that interact, and those that were not tried."""
    return {
        "scale": pairs.scale,
        "tried": pairs.tried,
        "untried": pairs.untried,
        "untried_limit": pairs.limit,
        "found": records(pairs.columns(features)),
    }


def _explanation(explanation: Explanation) -> dict[str, Any]:
    """Describe the explanation of one row."""
    return {
        "row": explanation.row,
        "label": explanation.label,
        "target": explanation.target,
        "start": explanation.start,
        "prediction": explanation.prediction,
        "scale": explanation.scale,
        "contributions": records(explanation.columns()),
        "running": explanation.running,
        "running_scale": explanation.running_scale,
    }


def _metric(result: Evaluation) -> dict[str, Any]:
    columns = {
        "name": result.features,
        "columns": result.members,
        "mean": result.mean,
        "std": result.std,
        "sem": result.sem,
        "interval": [None if np.isnan(ends[0]) else ends for ends in result.interval],
        "indistinct": result.indistinct,
        "uncertain": result.uncertain,
        "withheld": [why or None for why in result.withheld],
        "drops": result.drops,
    }
    if result.folds is not None:
        columns["folds"] = result.folds
    columns["verdict"] = result.verdicts
    columns["p_value"] = result.p_values
    columns["sensitivity"] = result.sensitivity
    columns["doubt"] = [why or None for why in result.doubts]
    columns["reach"] = result.reach
    return {
        "name": result.metric,
        "baseline": result.baseline,
        "constant": result.constant,
        "ratio": result.ratio,
        "label": result.metric_label,
        "best": result.best,
        "features": records(columns),
    }


def records(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _plain(value: Any) -> Any:
    """JSON's own types, with null for a number that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
