"""Converts older .permgl files, old pickles and any result's JSON into the dict that the present
file format holds (the document).

Format 1 of .permgl files and the pickles of that time hold a result's fields under the names that
they had then. Those names are spelled out here, and must never follow a change in the code.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from math import prod
from typing import Any

import numpy as np

from permgl.metrics.identity import MadeScorer, scorer_arguments
from permgl.metrics.registry import label_of
from permgl.presets import PRESETS
from permgl.store.schema import FORMAT, Document
from permgl.support.limits import MAX_ROWS

Fields = Mapping[str, Any]  # of one of format 1's records, or of an object in an old pickle

_MISSING = "(missing)"  # stands for a missing value in an effect curve
_NUMBER_COLUMNS = {"importance", "more_misses", "low", "high", "relative"}


def from_format_1(result: Fields) -> Document:
    """Convert `result`, the dict of a result's fields as format 1 of .permgl files stored them,
    into the dict of the present format. It may lack the key "study", which holds the rows and
    predictions.
    """
    per_metric = [result, *result["others"]]
    study = result.get("study")
    ratio = any(each["ratio"] for each in per_metric)
    scorers = [each["metric"] for each in per_metric] if study is None else study["metric"]
    answers = _answers(result, study)
    for position, (fields, scorer) in enumerate(zip(per_metric, scorers, strict=True)):
        key = {"metric": position, "ratio_asked": ratio}
        answers["importances"].append(key | _importances(fields, scorer))

    by = list(result["levels"])
    notes = result["notes"]
    if study is not None:
        by += [key[1] for key in study["answers"] if key[0] == "by" and key[1] not in by]
        # These follow from the numbers, and are written anew for whichever metric is asked for.
        notes = [note for note in notes if not str(note).startswith("No interval")]
    features = zip(result["features"], result["members"], strict=True)
    return {
        "format": FORMAT,
        "written_by": "an earlier permgl",
        "run": {
            "features": [{"name": name, "columns": list(members)} for name, members in features],
            "metrics": [_scorer(scorer) for scorer in scorers],
            "scored_rows": int(result["rows"] if study is None else study["scored"]),
            "seed": int(result["seed"]),
            "conditional": bool(result["conditional"]),
            "positive": result["positive"],
            "evaluator": result["evaluator"],
            "title": result.get("title", ""),
            "target": result.get("target", ""),
            "notes": [_remark(note) for note in notes],
            "warnings": [_remark(warning) for warning in result["warnings"]],
            "origin": _origin(result.get("origin")),
            "example": None if study is None else _example(study["problem"]),
        },
        "query": {
            "metrics": list(range(len(per_metric))),
            "ratio": ratio,
            "by": by,
            "worst_rows": answers["worst_rows"][0]["count"] if answers["worst_rows"] else 0,
            "pairs": False,
            "why": [],
        },
        "answers": answers,
        "trials": None if study is None else _trials(study),
    }


def from_pickle(state: Fields) -> Document:
    """Convert `state`, the attributes of a `Result` pickled by an early release, into the dict of
    the present file format.

    The results for further metrics, under its key "others", must be dicts of attributes too.
    """
    effects = state.get("kept_effects") or {}
    fields = {
        **state,
        "kept_effects": {feature: vars(effect) for feature, effect in effects.items() if effect},
        "origin": vars(state["origin"]) if state.get("origin") else None,
    }
    return from_format_1(fields)


def from_json(report: Fields) -> Document:
    """Convert `report`, the parsed JSON that `Result.to_json` gives in any release, into the dict
    of the present file format, with no rows or predictions.
    """
    first, *others = (_json_metric(report, metric) for metric in report["metrics"])
    position = first["features"].index
    effects = report.get("effects", {})
    regions = report.get("regions", {})
    region_keys = "rule", "rows", "importance", "low", "high", "relative", "metric"
    worst = report.get("worst_rows")
    if worst is not None:
        worst = _json_table(worst, "feature", "row", "target", "metric")
    fields = {
        **first,
        **{key: report[key] for key in ("seed", "evaluator", "conditional", "positive")},
        "title": report.get("title", ""),
        "target": report.get("target", ""),
        "notes": report["notes"],
        "warnings": report["warnings"],
        "others": others,
        "levels": {
            column: _json_table(records, "level", "rows", "feature", "metric", "importance")
            for column, records in report.get("by", {}).items()
        },
        "worst": worst,
        "kept_effects": {position(name): _json_effect(each) for name, each in effects.items()},
        "kept_regions": {
            position(name): _json_table(records, *region_keys) for name, records in regions.items()
        },
    }
    document = from_format_1(fields)
    for entry in report.get("performance", ()):
        table = _json_performance(entry["levels"])
        document["answers"]["performance"].append(
            {"metric": 0, "column": entry["column"], "table": table}
        )
    if "pairs" in report:
        found = []
        for pair in report["pairs"]["found"]:
            found.append(pair | {key: position(pair[key]) for key in ("first", "second")})
        document["answers"]["pairs"] = [report["pairs"] | {"found": found}]
        document["query"]["pairs"] = True
    for explanation in report.get("why", ()):
        document["answers"]["explanations"].append(_json_explanation(explanation))
        document["query"]["why"].append(explanation["row"])
    return document


# The types of value that only format 1 has


def _record(fields: Fields) -> Fields:
    """Return `fields` unchanged. This is the decoder for objects in a format 1 file, each of which
    is read as the plain dict of its fields, so that its old class is not needed.
    """
    return fields


def _broadcast(array: np.ndarray, shape: list[int]) -> np.ndarray:
    """Decode an array that file format 1 stored without its repeated axes, by broadcasting it to
    its full `shape`. Raise ValueError if that is over `MAX_ROWS` items.

    An array that already has the last two axes of a 3-D `shape`, such as one set of shuffles shared
    by all features, is returned unchanged.
    """
    if len(shape) == 3 and list(array.shape[1:]) == shape[1:]:
        return array
    if prod(shape) > MAX_ROWS:
        raise ValueError("it declares an array that is larger than any table")
    return np.broadcast_to(array, shape)


class _OldRemark(str):
    """The text of a note or warning read from a format 1 file. Like a pickled one, it has the
    attributes `fact`, `weight` (how serious it is) and `cures` (suggested fixes).
    """

    def __new__(cls, fact: str, how: str, weight: int, *cures: Fields) -> "_OldRemark":
        remark = super().__new__(cls, f"{fact} {how}".rstrip())
        pairs = [(cure["label"], cure["changes"]) for cure in cures]
        vars(remark).update(fact=fact, weight=weight, cures=pairs)
        return remark


_RECORDS = (
    *("Result", "Study", "Trace", "Problem", "Fold", "Allowance", "Origin", "Cure"),
    *("Effect", "Regions", "Region", "Condition", "MadeScorer", "LostScorer"),
)
FORMAT_1_TYPES: Mapping[str, Callable[..., Any]] = {
    **dict.fromkeys(_RECORDS, _record),
    "remark": _OldRemark,
    "slice": slice,
    "broadcast": _broadcast,
}


# From format 1's fields to sections of the document


def _remark(remark: str) -> Document:
    """Convert an old note or warning, which may be a plain string, into the present format's dict:
    the fact, the advice, how serious it is, and the suggested fixes.
    """
    attributes = getattr(remark, "__dict__", {})
    fact = attributes.get("fact", str(remark))
    return {
        "fact": fact,
        "how": remark.removeprefix(fact).strip(),
        "weight": attributes.get("weight", 0),
        "cures": [
            {"label": label, "changes": dict(changes)}
            for label, changes in attributes.get("cures", ())
        ],
    }


def _scorer(scorer: str | Fields) -> Document:
    """Convert a metric as format 1 stored it into the present format's dict. `scorer` is a name,
    the arguments of a `make_scorer` call, or just the name of the user's own function.
    """
    if isinstance(scorer, str):
        return {"kind": "named", "name": scorer}
    if "function" not in scorer:
        return {"kind": "own", "name": scorer["name"]}
    return {
        "kind": "made",
        "name": scorer["function"],
        "response_method": scorer["method"],
        "greater_is_better": scorer["greater_is_better"],
        "keywords": scorer["keywords"],
    }


def _origin(origin: Fields | None) -> Document | None:
    """Convert format 1's record of a run's model, table, options, versions and date into the
    present format's dict. None, from the first release, stays None.
    """
    if origin is None:
        return None
    return {
        "model": origin["model"],
        "model_file": "",
        "table": origin["table"],
        "rows": origin["shape"][0],
        "columns": origin["shape"][1],
        "target": origin["target"],
        "other_columns": list(origin["aside"]),
        "options": dict(origin["options"]),
        "versions": dict(origin["versions"]),
        "date": origin["date"],
    }


def _example(problem: Fields) -> Document | None:
    """Return the present file format's entry for a built-in demo (its name and linear decision
    boundary), or None for the user's own data. `problem` is format 1's dict that describes the
    table and model, by whose title the demo is recognised.
    """
    for name, preset in PRESETS.items():
        if problem["lesson"] and problem["title"] == preset.title:
            weights, intercept = problem["boundary"] or (None, 0.0)
            return {"preset": name, "weights": weights, "intercept": intercept}
    return None


def _importances(fields: Fields, scorer: str | Fields) -> Document:
    """Return the present file format's section for the importances under the metric `scorer`, from
    the `fields` of a result in format 1, filling in those that the first release lacked.
    """
    label = fields["metric_label"]
    if not isinstance(scorer, str) and "function" in scorer and label.endswith(scorer["function"]):
        label += scorer_arguments(MadeScorer(**scorer).build())
    return {
        "name": fields["metric"],
        "label": label,
        "rows": int(fields["rows"]),
        "baseline": float(fields["baseline"]),
        "constant": float(fields["constant"]),
        "best": fields.get("best"),
        "ratio": bool(fields["ratio"]),
        "drops": fields["drops"],
        "folds": fields.get("folds"),
        "interval": fields["interval"],
        "notes": [],
        **(fields.get("judged") or _verdicts(fields)),
    }


def _verdicts(fields: Fields) -> Document:
    """Work out each feature's verdict ("helps", "harms" or "unclear"), which file format 1 did not
    store, from the `fields` of such a result.

    Returns the present format's entries with one item per feature: the verdicts, the reasons for
    doubt or for having no interval, the distances from the mean to the interval's ends, and
    p-values and sensitivities that are all NaN. No feature becomes "unused", since an unchanged
    loss does not show an unchanged prediction.
    """
    features = len(fields["features"])
    withheld = list(fields.get("withheld") or [""] * features)
    means = np.mean(fields["drops"], axis=1)
    reach = np.abs(fields["interval"] - means[:, None])
    reach[np.array(withheld) == "no row's loss changed"] = 0
    verdicts = []
    doubts = [""] * features
    for feature in range(features):
        if feature in fields.get("unsized", ()):
            doubts[feature] = withheld[feature] or "it was too uncertain to size"
        if doubts[feature] or fields["indistinct"][feature]:
            verdicts.append("unclear")
        elif means[feature] > float(fields["ratio"]):
            verdicts.append("helps")
        else:
            verdicts.append("harms")
    return {
        "withheld": withheld,
        "reach": reach,
        "verdicts": verdicts,
        "p_values": np.full(features, np.nan),
        "sensitivity": np.full(features, np.nan),
        "doubts": doubts,
    }


def _answers(result: Fields, study: Fields | None) -> Document:
    """Return the present file format's section of saved findings, such as importances by segment
    and effect curves, from a format 1 `result` and its stored run `study`, if any.
    """
    effects = dict(result.get("kept_effects") or {})
    regions = {}
    for feature, table in (result.get("kept_regions") or {}).items():
        if table is not None:
            regions[0, feature] = {"regions": [], "columns": table}
    outcomes = []
    if study is not None:
        metrics = [each["metric"] for each in (result, *result["others"])]
        for key, answer in study["answers"].items():
            if key[0] == "effect":
                effects[key[1]] = answer
            elif key[0] == "regions" and key[1] in metrics:
                regions[metrics.index(key[1]), key[2]] = answer
        if study["trace"] is not None:
            outcomes.append(_outcomes(study["trace"]))

    worst = []
    if result["worst"] is not None:
        count = max(Counter(result["worst"]["feature"]).values(), default=1)
        worst.append({"metric": 0, "count": count, "table": dict(result["worst"])})
    return {
        "importances": [],
        "segments": [
            {"metric": 0, "column": column, "table": dict(table)}
            for column, table in result["levels"].items()
        ],
        "performance": [],
        "worst_rows": worst,
        "outcomes": outcomes,
        "regions": [_regions(*key, found) for key, found in regions.items()],
        "effects": [_effect(feature, effect) for feature, effect in effects.items() if effect],
        "pairs": [],
        "surfaces": [],
        "explanations": [],
    }


def _effect(feature: int, effect: Fields) -> Document:
    """Convert format 1's curve of the mean prediction against the values of the feature at position
    `feature` into the present format's dict.
    """
    return {
        "feature": int(feature),
        "kind": effect["kind"],
        "values": list(effect["values"]),
        "prediction": effect["prediction"],
        "margin": effect["margin"],
        "rows": effect["rows"],
        "outputs": list(effect["outputs"]),
        "scale": effect["scale"],
        "interaction": float(effect["interaction"]),
        "direction": effect["direction"],
    }


def _regions(metric: int, feature: int, found: Fields) -> Document:
    """Convert `found`, the subsets of rows (such as `age > 60`) in which a feature matters much
    more or less, from file format 1 into the present format's dict. `metric` and `feature` are
    indices into the saved lists of metrics and features.
    """
    rules = []
    for region in found["regions"]:
        conditions = []
        for test, holds in region["conditions"]:
            same = {key: test[key] for key in ("column", "limit", "levels")}
            conditions.append(same | {"holds": bool(holds)})
        rules.append({"rule": region["rule"], "conditions": conditions})
    table = dict(found["columns"])
    return {"metric": metric, "feature": int(feature), "table": table, "rules": rules}


def _trials(study: Fields) -> Document:
    """Convert the rows, shuffles and predictions in format 1's stored run `study` into the "trials"
    section of the present format.
    """
    problem = study["problem"]
    units = problem["units"]
    columns = [list(each) for each in study["columns"]]
    trace = study["trace"]
    plays_others = trace is not None and not np.array_equal(np.sort(trace["rows"]), study["rows"])
    return {
        "rows": {
            "table": problem["table"],
            "target": problem["y"],
            "target_name": problem["target"],
            "task": problem["task"],
            "labelled": problem["labelled"],
            "weight": problem["weight"],
            "units": None if units is None else np.unique(units, return_inverse=True)[1],
            "folds": [
                {"rows": fold["rows"].stop - fold["rows"].start, "fitted_rows": fold["fitted"]}
                for fold in problem["folds"]
            ],
            "other_columns": [
                {"name": name, "values": values} for name, values in problem["aside"].items()
            ],
            "row_numbers": problem["row_ids"],
            "input_rows": problem.get("input_rows"),
            "index_checksum": None,
        },
        "classes": study["classes"],
        "swaps": {"columns": columns, "recipients": study["rows"], "donors": study["donors"]},
        "predictions": _predictions(study["baseline"], study["trials"], study["logistic"]),
        "sample_weight": None,
        "allowances": [
            {
                "variance": float(each["variance"]),
                "bias": float(each["bias"]),
                "slow": False,
                "drift": np.nan,
            }
            for each in study["allowances"]
        ],
        "shown": _shown(study, columns) if plays_others else None,
    }


def _predictions(baseline: Fields, trials: Fields, logistic: Any) -> Document:
    """Return the present format's section for a model's outputs, given {method: array} before
    (`baseline`) and after (`trials`) shuffling. `logistic` says that probabilities follow from the
    decision values.
    """
    responses = [
        {"method": key, "unshuffled": baseline[key], "trials": values}
        for key, values in trials.items()
    ]
    link = "logit" if logistic else "identity"
    return {"logistic": bool(logistic), "link": link, "responses": responses}


def _outcomes(trace: Fields) -> Document:
    """Convert the record of which rows the model predicts wrongly in each shuffle from file format
    1 into the present format's dict. `trace` is the old file's data for the window's animation. Its
    rows are in random order, and are sorted here into the table's.
    """
    order = np.argsort(trace["rows"])
    old_bits = trace["miss"]
    if old_bits.shape[2:] != (-(-len(order) // 8),):
        raise ValueError("its trace does not fit its rows")
    bits = np.empty_like(old_bits)
    for trial in np.ndindex(bits.shape[:2]):
        missed = np.unpackbits(old_bits[trial], count=len(order), bitorder="little")
        bits[trial] = np.packbits(missed[order], bitorder="little")
    return {
        "metric": 0,
        "missed_unshuffled": trace["baseline_miss"][order],
        "missed_bits": bits,
        "counts": trace["counts"],
        "rule": trace["miss_rule"],
        "margin": float(trace["miss_margin"]),
    }


def _shown(study: Fields, columns: list[list[int]]) -> Document:
    """Convert the shuffles and predictions that the window animates from file format 1 into the
    present format's dict, with their rows sorted into the table's order.

    `study` is the old file's dict for the permutation run, and `columns` holds each feature's
    column indices.
    """
    trace = study["trace"]
    order = np.argsort(trace["rows"])
    recipients = trace["rows"][order]
    if trace["donors"].shape[2:] != order.shape:
        raise ValueError("its trace does not fit its rows")
    # The first rows have predictions, which are stored in the table's order.
    predicted = recipients.searchsorted(np.sort(trace["rows"][: len(trace["predicted_at"])]))

    baseline = {}
    trials = {}
    if len(trace["baseline_predictions"]):
        key = "predict" if study["classes"] is None else "predict_proba"
        baseline[key] = _as_responses(trace["baseline_predictions"], study)
        trials[key] = _as_responses(trace["predictions"], study)
    if len(trace["baseline_labels"]):
        baseline["class_index"] = trace["baseline_labels"][0]
        trials["class_index"] = trace["labels"][:, :, 0]
    donors = trace["donors"].take(order, axis=2)
    return {
        "swaps": {"columns": columns, "recipients": recipients, "donors": donors},
        "predicted": predicted,
        "predictions": _predictions(baseline, trials, False),
    }


def _as_responses(values: np.ndarray, study: Fields) -> np.ndarray:
    """Convert predictions that file format 1 stored for the animation, (..., outputs, rows), to
    (..., rows, outputs), or to (..., rows) if there is one output.

    With two classes, the positive class's probability becomes the second class's. `study`, the old
    file's dict for the permutation run, says which class is which.
    """
    if values.shape[-2] > 1:
        return np.moveaxis(values, -2, -1)
    classes = study["classes"]
    # Of two classes, a trace has the positive one's probability, and a study the second's.
    if classes is not None and len(classes) == 2 and classes[1] != study["problem"]["positive"]:
        return 1 - values[..., 0, :]
    return values[..., 0, :]


# From JSON to format 1's fields


def _json_metric(report: Fields, metric: Fields) -> dict[str, Any]:
    """Convert the importances under one metric from the JSON of `Result.to_json` into the dict of
    fields that file format 1 had: the baseline score, and each feature's score drops and interval.
    `report` is the whole parsed JSON, and `metric` one entry of its list of metrics.
    """
    features = metric["features"]
    return {
        "rows": report["rows"],
        "metric": metric["name"],
        "metric_label": metric.get("label") or label_of(metric["name"]),
        "baseline": np.array(metric["baseline"], float),  # null becomes NaN
        "constant": np.array(metric["constant"], float),
        "ratio": metric["ratio"],
        "best": metric.get("best"),
        "features": [str(each["name"]) for each in features],
        "members": [each["columns"] for each in features],
        "drops": _json_numbers(features, "drops"),
        "interval": np.array([each["interval"] or [None, None] for each in features], float),
        "indistinct": np.array([each["indistinct"] for each in features], bool),
        "withheld": [each.get("withheld") or "" for each in features],
        "unsized": [j for j, each in enumerate(features) if each.get("uncertain")],
        "folds": _json_numbers(features, "folds") if "folds" in features[0] else None,
        "judged": _json_verdicts(features) if "verdict" in features[0] else None,
    }


def _json_verdicts(features: Sequence[Fields]) -> Document:
    """Gather from a JSON report's records of `features` each one's verdict, p-value, sensitivity
    and reasons for doubt, as {key in the present format: list or array}.
    """
    return {
        "withheld": [each["withheld"] or "" for each in features],
        "reach": _json_numbers(features, "reach"),
        "verdicts": [each["verdict"] for each in features],
        "p_values": _json_numbers(features, "p_value"),
        "sensitivity": _json_numbers(features, "sensitivity"),
        "doubts": [each["doubt"] or "" for each in features],
    }


def _json_numbers(records: Sequence[Fields], key: str) -> np.ndarray:
    """Return the value under `key` in each of the dicts `records` as a float array, with NaN for
    null.
    """
    return np.array([record[key] for record in records], float)


def _json_table(records: Sequence[Fields], *keys_if_empty: str) -> dict[str, Any]:
    """Turn a list of dicts, one for each row, into {column name: values}. With no `records`, the
    columns are `keys_if_empty`.
    """
    table: dict[str, Any] = {}
    for key in records[0] if records else keys_if_empty:
        if key in _NUMBER_COLUMNS:
            table[key] = _json_numbers(records, key)
        else:
            table[key] = [record[key] for record in records]
    return table


def _json_performance(records: Sequence[Fields]) -> dict[str, Any]:
    """Turn a JSON report's `records` of the model's performance, one for each segment of rows, into
    {column name: values}. There may be none.
    """
    table = _json_table(records, "level", "rows")
    for key in table.keys() - {"level", "rows", "metric", "sampled"}:
        table[key] = _json_numbers(records, key)
    return table


def _json_explanation(described: Fields) -> Document:
    """Convert a JSON report's explanation of one row's prediction, with each feature's
    contribution, into the present file format's dict.
    """
    terms = described["contributions"]
    same = "row", "label", "target", "start", "prediction", "scale", "running_scale"
    return {
        **{key: described[key] for key in same},
        "features": [term["feature"] for term in terms],
        "values": [term["value"] for term in terms],
        "contributions": np.array([term["contribution"] for term in terms], float),
        "errors": np.array([term["error"] for term in terms], float),
        "running": np.array(described["running"], float),
    }


def _json_effect(described: Fields) -> Fields:
    """Convert a JSON report's curve of the mean prediction against one feature into format 1's
    fields. The JSON lists all points of one class or output before those of the next.
    """
    curve = described["curve"]
    named = (point.get("class", point.get("output")) for point in curve)
    outputs = list(dict.fromkeys(output for output in named if output is not None))
    points = curve[: len(curve) // max(1, len(outputs))]
    values: list[Any] = []
    for point in points:
        if point["value"] is None or point["value"] == _MISSING:
            values.append(_MISSING)
        elif described["kind"] == "date":
            values.append(datetime.fromisoformat(point["value"]))
        else:
            values.append(point["value"])
    prediction = _json_numbers(curve, "prediction").reshape(-1, len(points)).T
    high = _json_numbers(curve, "high").reshape(-1, len(points)).T
    return {
        **{key: described[key] for key in ("kind", "scale", "direction")},
        "values": values,
        "prediction": prediction,
        "margin": high - prediction,
        "rows": np.array([point["rows"] for point in points]),
        "outputs": outputs,
        "interaction": np.array(described["interaction"], float),
    }
