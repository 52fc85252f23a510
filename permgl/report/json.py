"""Writes a result as JSON. Like the HTML report, it leaves out groups of only a few rows, and the
data values that warnings quote.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from permgl.analysis.binning import FEWEST_ROWS
from permgl.analysis.curves import Effect
from permgl.analysis.evaluation import Evaluation
from permgl.analysis.explanations import Explanation
from permgl.analysis.importances import MOST_EFFECTS, MOST_REGIONS, Columns
from permgl.analysis.pairs import Pairs
from permgl.report import caveats, performance, text
from permgl.store.study_file import JSON_FORMAT


def dumps(result: Evaluation, proxies: Evaluation | None = None) -> str:
    """Return a result's importances and other findings as JSON text. `proxies`, a second result on
    which columns predict a protected one, goes under the key of that name.
    """
    document = _document(result)
    if proxies is not None:
        document["proxies"] = _document(proxies)
    return strict(document)


def _document(result: Evaluation) -> dict[str, Any]:
    """Return the dict that is written as a result's JSON: its settings, notes, importances under
    each metric, and further findings.
    """
    document = {
        "format": JSON_FORMAT,
        "rows": result.rows,
        "repeats": result.repeats,
        "seed": result.seed,
        "title": result.title,
        "target": text.target_of(result),
        "evaluator": result.evaluator,
        "conditional": result.conditional,
        "positive": result.positive,
        "notes": caveats.for_programs(result, result.notes),
        "warnings": caveats.for_programs(result, result.warnings),
        "metrics": [_metric(each) for each in (result, *result.others)],
        "performance": performance.documents(result),
    }
    if result.levels:
        document["by"] = {name: _large_levels(table) for name, table in result.levels.items()}
    if result.worst is not None:
        document["worst_rows"] = records(result.worst)
    document["effects"] = _effects(result)
    document["regions"] = _regions(result)
    if result.query.pairs:
        document["pairs"] = _pairs(result.pairs(), result.features)
    if result.query.why:
        document["why"] = [_explanation(result.why(row)) for row in result.query.why]
    return document


def strict(document: Any) -> str:
    """Return a document as JSON text, with null for each number that is not finite."""
    return json.dumps(_plain(document), indent=2, allow_nan=False)


def _large_levels(table: Columns) -> list[dict[str, Any]]:
    """Convert `table`, which has a line for each feature's importance in each group of data rows,
    to a list with a dict per line. Groups of under `FEWEST_ROWS` rows are left out.
    """
    return [record for record in records(table) if record["rows"] >= FEWEST_ROWS]


def _effects(result: Evaluation) -> dict[str, Any]:
    """Return a dict for JSON that maps the name of each of the most important features that the
    model uses to its partial dependence curve, where one is available.
    """
    described = {}
    for feature in result.used[:MOST_EFFECTS]:
        effect = result.effect_of(feature)
        if effect is not None:
            described[result.features[feature]] = _effect(effect)
    return described


def _effect(effect: Effect) -> dict[str, Any]:
    """Return a dict for JSON with a feature's partial dependence curve, its direction in words, and
    the share of its effect that is due to interactions.
    """
    return {
        "kind": effect.kind,
        "scale": effect.scale,
        "direction": effect.direction,
        "interaction": effect.interaction,
        "curve": records(effect.columns()),
    }


def _regions(result: Evaluation) -> dict[str, Any]:
    """Return a dict for JSON on the top features that matter more in some rows than in others. It
    maps each name to a list of its importances under rules such as "age > 40".
    """
    described = {}
    for feature in result.leading[:MOST_REGIONS]:
        table = result.region_table(feature)
        if table:
            described[result.features[feature]] = records(table)
    return described


def _pairs(pairs: Pairs, features: tuple[str, ...]) -> dict[str, Any]:
    """Return a dict for JSON with a record for each pair of features found to interact, and how
    much of the search for them was done. `features` gives the names.
    """
    return {
        "scale": pairs.scale,
        "tried": pairs.tried,
        "untried": pairs.untried,
        "untried_limit": pairs.limit,
        "found": records(pairs.columns(features)),
    }


def _explanation(explanation: Explanation) -> dict[str, Any]:
    """Return a dict for JSON with one row's prediction and each feature's contribution to it."""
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
    """Return a dict for JSON with the model's score under one metric, and a record of each
    feature's importance, interval and verdict.
    """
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
    """Convert a table of columns to a list with a dict for each row."""
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _plain(value: Any) -> Any:
    """Convert a value to JSON's own types, with None for a number that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    return str(value)
