"""The schema of a saved result: every key that is written, beside the code that reads it.

A document is a dict of plain values, arrays and the user's own columns. Its keys are spelled out
here and owe nothing to the names of classes or fields. The reader is strict: it refuses a key that
is missing or unknown, and checks every size and position, since compiled loops trust them.

To add a key or change one, raise `FORMAT` and add a step to `migrations`.
"""

from collections.abc import Mapping
from typing import Any, get_args

import numpy as np

from permgl.analysis.collectors.outcomes import Outcomes
from permgl.analysis.curves import Effect
from permgl.analysis.explanations import Explanation
from permgl.analysis.importances import VERDICTS, Columns, Importances
from permgl.analysis.pairs import Pair, Pairs
from permgl.analysis.regions import Condition, Region, Regions
from permgl.analysis.surfaces import GridSide, Surface
from permgl.data.problem import Example, Fold, Rows
from permgl.data.remarks import Cure, Remark
from permgl.metrics.identity import LostScorer, MadeScorer, storable
from permgl.models.responses import CLASS_INDEX, METHODS, PREDICT
from permgl.presets import PRESETS
from permgl.store.section import Section
from permgl.study.query import Query, Question, Topic
from permgl.study.sampling import Allowance
from permgl.study.study import Origin, Shown, Study, Summary
from permgl.study.swaps import Link, Predictions, Swaps
from permgl.support.limits import MAX_COLUMNS, MAX_FOLDS, MAX_REPEATS, MAX_ROWS
from permgl.tables import Table
from permgl.version import __version__

FORMAT = 2

Document = dict[str, Any]

_MOST_SCORED = MAX_ROWS * MAX_FOLDS  # overlapping test folds score a row several times


def write(study: Summary, query: Query) -> Document:
    """Return the dict to save for a result, given `study`, the record of its permutation run, and
    `query`, the options that it was asked for with, such as its metrics and the columns to split
    by. The query's metrics must be among the study's.
    """
    return {
        "format": FORMAT,
        "written_by": f"permgl {__version__}",
        "run": _write_run(study),
        "query": {
            "metrics": [study.position_of(scorer) for scorer in query.metric],
            "ratio": bool(query.ratio),
            "by": list(query.by),
            "worst_rows": int(query.worst_rows),
            "pairs": bool(query.pairs),
            "why": [int(row) for row in query.why],
        },
        "answers": _write_answers(study.answers),
        "trials": _write_trials(study) if isinstance(study, Study) else None,
    }


def read(document: Document) -> tuple[Summary, Query]:
    """Rebuild a saved result from `document`, the decoded dict of a file in the present format.
    Raise ValueError if any key, size or index is wrong.

    Returns the record of the permutation run (a `Study` if the file holds rows), and the options
    that the result was asked for with, such as its metrics and the columns to split by.
    """
    with Section(document, "study") as top:
        top.require(top.value("format") == FORMAT, "format")
        top.value("written_by", str)
        run = _read_run(top.section("run"))
        query = _read_query(top.section("query"), run["metrics"])
        if top.lacks("trials"):
            answers = _read_answers(top.section("answers"), Summary(**run))
            return Summary(**run, answers=answers), query
        trials = _read_trials(top.section("trials"), run)
        answers = _read_answers(top.section("answers"), Study(**run, **trials))
        if trials["shown"] is not None:
            top.require(Question(Topic.OUTCOMES, 0) in answers, "answers")
        return Study(**run, **trials, answers=answers), query


def _read_query(section: Section, metrics: tuple[Any, ...]) -> Query:
    """Read from a saved file's `section` the options that its result was asked for with, such as
    metrics and columns to split by. `metrics` are all the saved scorers, which the section refers
    to by index.
    """
    with section:
        positions = section.value("metrics", list)
        section.require(positions and set(positions) <= set(range(len(metrics))), "metrics")
        why = tuple(section.value("why", list))
        section.require(all(type(row) is int and row >= 0 for row in why), "why")
        return Query(
            metric=tuple(metrics[position] for position in positions),
            ratio=section.value("ratio", bool),
            by=section.texts("by"),
            worst_rows=section.count("worst_rows", 2**31),
            pairs=section.value("pairs", bool),
            why=why,
        )


# The description of the run


def _write_run(study: Summary) -> Document:
    """Return the dict that a saved file holds to say what was run: the features, metrics, seed,
    notes, warnings and origin.
    """
    return {
        "features": [
            {"name": name, "columns": list(members)}
            for name, members in zip(study.features, study.members, strict=True)
        ],
        "metrics": [_write_scorer(scorer) for scorer in study.metrics],
        "scored_rows": int(study.scored),
        "seed": study.seed,
        "conditional": study.conditional,
        "positive": study.positive,
        "evaluator": study.evaluator,
        "title": study.title,
        "target": study.target,
        "notes": [_write_remark(note) for note in study.notes],
        "warnings": [_write_remark(warning) for warning in study.warnings],
        "origin": None if study.origin is None else _write_origin(study.origin),
        "example": None if study.example is None else _write_example(study.example),
    }


def _read_run(section: Section) -> dict[str, Any]:
    """Read a saved file's features, metrics, seed, notes, warnings and origin, and return them as
    keyword arguments for `Summary`.
    """
    with section:
        names = []
        members = []
        for feature in section.sections("features"):
            names.append(feature.value("name", str))
            members.append(feature.texts("columns"))
        section.require(names and all(members), "features")
        return {
            "features": tuple(names),
            "members": tuple(members),
            "metrics": tuple(map(_read_scorer, section.sections("metrics"))),
            "scored": section.count("scored_rows", _MOST_SCORED),
            "seed": section.count("seed", 2**32 - 1),
            "conditional": section.value("conditional", bool),
            "positive": section.value("positive"),
            "evaluator": section.value("evaluator", str),
            "title": section.value("title", str),
            "target": section.value("target", str),
            "notes": tuple(map(_read_remark, section.sections("notes"))),
            "warnings": tuple(map(_read_remark, section.sections("warnings"))),
            "origin": None if section.lacks("origin") else _read_origin(section.section("origin")),
            "example": (
                None if section.lacks("example") else _read_example(section.section("example"))
            ),
        }


def _write_scorer(scorer: Any) -> Document:
    """Return the dict that a saved file holds for a metric: a scorer's name, the arguments of a
    `make_scorer` call, or for the user's own code only its name.
    """
    stored = storable(scorer)
    if isinstance(stored, str):
        return {"kind": "named", "name": stored}
    if isinstance(stored, LostScorer):
        return {"kind": "own", "name": stored.name}
    return {
        "kind": "made",
        "name": stored.function,
        "response_method": stored.method,
        "greater_is_better": stored.greater_is_better,
        "keywords": dict(stored.keywords),
    }


def _read_scorer(section: Section) -> Any:
    """Read a metric from a saved file. Return a scorer's name, a scorer rebuilt by `make_scorer`,
    or a placeholder for the user's own code, which is not saved.
    """
    kind = section.value("kind", str)
    name = section.value("name", str)
    if kind == "named":
        return name
    if kind == "own":
        return LostScorer(name)
    section.require(kind == "made", "kind")
    method = section.value("response_method", str | list | tuple)
    greater_is_better = section.value("greater_is_better", bool)
    return MadeScorer(name, method, greater_is_better, section.value("keywords", dict)).build()


def _write_remark(remark: str) -> Document:
    """Return the dict that a saved file holds for a note or a warning: the fact, the advice, how
    serious it is, and the fixes that a window offers.
    """
    if not isinstance(remark, Remark):
        remark = Remark(remark)
    return {
        "fact": remark.fact,
        "how": remark.removeprefix(remark.fact).strip(),
        "weight": remark.weight,
        "cures": [{"label": cure.label, "changes": dict(cure.changes)} for cure in remark.cures],
    }


def _read_remark(section: Section) -> str:
    """Read a note or a warning from a saved file: a `Remark` if it has advice, a severity or
    suggested fixes, and otherwise a plain string.
    """
    fact = section.value("fact", str)
    how = section.value("how", str)
    weight = section.value("weight", int)
    cures = []
    for cure in section.sections("cures"):
        cures.append(Cure(cure.value("label", str), cure.value("changes", dict)))
    if how or weight or cures:
        return Remark(fact, how, *cures, weight=weight)
    return fact


def _write_origin(origin: Origin) -> Document:
    """Return the dict that a saved file holds for a run's model, table, options, library versions
    and date.
    """
    return {
        "model": origin.model,
        "model_file": origin.model_file,
        "table": origin.table,
        "rows": origin.shape[0],
        "columns": origin.shape[1],
        "target": origin.target,
        "other_columns": list(origin.aside),
        "options": dict(origin.options),
        "versions": dict(origin.versions),
        "date": origin.date,
    }


def _read_origin(section: Section) -> Origin:
    """Read from a saved file the record of a run's model, table, options, library versions and
    date.
    """
    with section:
        return Origin(
            model=section.value("model", str),
            model_file=section.value("model_file", str),
            table=section.value("table", str),
            shape=(section.count("rows", _MOST_SCORED), section.count("columns", MAX_COLUMNS)),
            target=section.value("target", str),
            aside=section.texts("other_columns"),
            options=section.value("options", dict),
            versions=section.value("versions", dict),
            date=section.value("date", str),
        )


def _write_example(example: Example) -> Document:
    """Return the dict that a saved file holds for a built-in demo: its name, and its model's linear
    decision boundary if it has one.
    """
    weights, intercept = example.boundary or (None, 0.0)
    return {"preset": example.preset, "weights": weights, "intercept": intercept}


def _read_example(section: Section) -> Example:
    """Read from a saved file which built-in demo was run, and its model's linear decision boundary
    if it has one.
    """
    with section:
        preset = section.value("preset", str)
        section.require(preset in PRESETS, "preset")
        intercept = section.number("intercept")
        if section.lacks("weights"):
            return Example(preset)
        return Example(preset, (section.array("weights", (3,), "f"), intercept))


# Stored answers


def _write_answers(answers: Mapping[Question, Any]) -> Document:
    """Return the dict that a saved file holds for a run's computed results, `answers`: a list for
    each kind, such as importances, effect curves and interacting pairs.
    """
    lists: Document = {
        "importances": [],
        "segments": [],
        "performance": [],
        "worst_rows": [],
        "outcomes": [],
        "regions": [],
        "effects": [],
        "pairs": [],
        "surfaces": [],
        "explanations": [],
    }
    for (topic, metric, subject), answer in answers.items():
        if topic is Topic.IMPORTANCES:
            key = {"metric": metric, "ratio_asked": bool(subject)}
            lists["importances"].append(key | _write_importances(answer))
        elif topic is Topic.SEGMENTS:
            lists["segments"].append({"metric": metric, "column": subject, "table": dict(answer)})
        elif topic is Topic.PERFORMANCE:
            entry = {"metric": metric, "column": subject, "table": dict(answer)}
            lists["performance"].append(entry)
        elif topic is Topic.WORST_ROWS:
            count = int(subject)
            lists["worst_rows"].append({"metric": metric, "count": count, "table": dict(answer)})
        elif topic is Topic.OUTCOMES:
            lists["outcomes"].append({"metric": metric} | _write_outcomes(answer))
        elif topic is Topic.REGIONS:
            lists["regions"].append({"metric": metric, "feature": subject} | _write_regions(answer))
        elif topic is Topic.PAIRS:
            lists["pairs"].append(_write_pairs(answer))
        elif topic is Topic.SURFACE:
            lists["surfaces"].append(_write_surface(answer))
        elif topic is Topic.EXPLANATION:
            lists["explanations"].append(_write_explanation(answer))
        else:
            lists["effects"].append({"feature": subject} | _write_effect(answer))
    return lists


def _read_answers(section: Section, study: Summary) -> dict[Question, Any]:
    """Read a saved file's computed results, such as importances and mean-prediction curves, as a
    dict keyed by `Question` (kind of result, index of the metric, and the feature or column
    concerned). Raise ValueError if their sizes or indices do not fit the permutation run `study`.
    """
    features = len(study.features)
    answers: dict[Question, Any] = {}

    def question(topic: Topic, entry: Section, subject: Any) -> Question:
        return Question(topic, entry.count("metric", len(study.metrics) - 1), subject)

    with section:
        repeats = study.swaps.repeats if isinstance(study, Study) else None
        for entry in section.sections("importances"):
            importances = _read_importances(entry, features, repeats)
            repeats = importances.repeats
            ratio_asked = entry.value("ratio_asked", bool)
            answers[question(Topic.IMPORTANCES, entry, ratio_asked)] = importances
        for entry in section.sections("segments"):
            column = entry.value("column", str)
            answers[question(Topic.SEGMENTS, entry, column)] = _read_table(entry)
        for entry in section.sections("performance"):
            by = entry.value("column", str | None)
            answers[question(Topic.PERFORMANCE, entry, by)] = _read_table(entry)
        for entry in section.sections("worst_rows"):
            count = entry.count("count", 2**31)
            answers[question(Topic.WORST_ROWS, entry, count)] = _read_table(entry)
        for entry in section.sections("outcomes"):
            outcomes = _read_outcomes(entry, study.with_rows("Playback"))
            answers[question(Topic.OUTCOMES, entry, None)] = outcomes
        for entry in section.sections("regions"):
            feature = entry.count("feature", features - 1)
            answers[question(Topic.REGIONS, entry, feature)] = _read_regions(entry, study)
        for entry in section.sections("effects"):
            feature = entry.count("feature", features - 1)
            answers[Question(Topic.EFFECT, None, feature)] = _read_effect(entry)
        for entry in section.sections("pairs"):
            answers[Question(Topic.PAIRS, None)] = _read_pairs(entry, features)
        for entry in section.sections("surfaces"):
            surface = _read_surface(entry, features)
            answers[Question(Topic.SURFACE, None, surface.features)] = surface
        for entry in section.sections("explanations"):
            explanation = _read_explanation(entry)
            answers[Question(Topic.EXPLANATION, None, explanation.row)] = explanation
    return answers


def _write_importances(importances: Importances) -> Document:
    """Return the dict that a saved file holds for all features' importances under one metric, with
    their intervals, verdicts and notes.
    """
    return {
        "name": importances.metric,
        "label": importances.metric_label,
        "rows": int(importances.rows),
        "baseline": float(importances.baseline),
        "constant": float(importances.constant),
        "best": None if importances.best is None else float(importances.best),
        "ratio": bool(importances.ratio),
        "drops": importances.drops,
        "folds": importances.folds,
        "interval": importances.interval,
        "withheld": list(importances.withheld),
        "reach": importances.reach,
        "verdicts": importances.verdicts.tolist(),
        "p_values": importances.p_values,
        "sensitivity": importances.sensitivity,
        "doubts": list(importances.doubts),
        "notes": [_write_remark(note) for note in importances.metric_notes],
    }


def _read_importances(section: Section, features: int, repeats: int | None) -> Importances:
    """Read from a saved file all features' importances under one metric. Raise ValueError unless
    the score drops have the shape (`features`, `repeats`), where None allows any number of repeats.
    """
    drops = section.array("drops", (features, repeats), "f")
    section.require(1 <= drops.shape[1] <= MAX_REPEATS, "drops")
    verdicts = section.texts("verdicts", features)
    section.require(set(verdicts).issubset(VERDICTS), "verdicts")
    return Importances(
        metric=section.value("name", str),
        metric_label=section.value("label", str),
        rows=section.count("rows", _MOST_SCORED),
        baseline=section.number("baseline"),
        constant=section.number("constant"),
        best=None if section.lacks("best") else section.number("best"),
        ratio=section.value("ratio", bool),
        drops=drops,
        folds=None if section.lacks("folds") else section.array("folds", (features, None), "f"),
        interval=section.array("interval", (features, 2), "f"),
        withheld=section.texts("withheld", features),
        reach=section.array("reach", (features, 2), "f"),
        verdicts=np.array(verdicts),
        p_values=section.array("p_values", (features,), "f"),
        sensitivity=section.array("sensitivity", (features,), "f"),
        doubts=section.texts("doubts", features),
        metric_notes=tuple(map(_read_remark, section.sections("notes"))),
    )


def _read_table(section: Section) -> Columns:
    """Read the entry "table" of a saved file's `section` as {column name: values}, and check that
    the columns are flat and equally long.
    """
    table = section.value("table", dict)
    section.require(len({len(column) for column in table.values()}) == 1, "table")
    section.require(all(getattr(column, "ndim", 1) == 1 for column in table.values()), "table")
    return table


def _write_outcomes(outcomes: Outcomes) -> Document:
    """Return the dict to save for `outcomes`, which says for each row in the window's animation
    whether the model predicts it wrongly, unshuffled and in each shuffle.
    """
    return {
        "missed_unshuffled": outcomes.baseline,
        "missed_bits": outcomes.trials,
        "counts": outcomes.counts,
        "rule": outcomes.rule,
        "margin": float(outcomes.margin),
    }


def _read_outcomes(section: Section, study: Study) -> Outcomes:
    """Read from a saved file whether the model predicts each row in the window's animation wrongly,
    unshuffled and in each shuffle. Raise ValueError unless the arrays have as many rows, features
    and repeats as the permutation run `study`.
    """
    if study.shown is not None:
        rows = len(study.shown.swaps.recipients)
    elif study.representative is not None:
        rows = len(study.representative)
    else:
        rows = len(study.recipients)
    trials = len(study.features), study.swaps.repeats
    return Outcomes(
        baseline=section.array("missed_unshuffled", (rows,), "b"),
        trials=section.array("missed_bits", (*trials, -(-rows // 8)), "u"),
        counts=section.array("counts", (*trials, 4), "i"),
        rule=section.value("rule", str),
        margin=section.number("margin"),
    )


def _write_regions(regions: Regions) -> Document:
    """Return the dict to save for the subsets of rows, such as `age > 60`, in which one feature
    matters much more or less: the conditions that define each subset, and a table of the feature's
    importance in each.
    """
    rules = []
    for region in regions.regions:
        conditions = [
            {"column": test.column, "limit": test.limit, "levels": test.levels, "holds": holds}
            for test, holds in region.conditions
        ]
        rules.append({"rule": region.rule, "conditions": conditions})
    return {"table": dict(regions.columns), "rules": rules}


def _read_regions(section: Section, study: Summary) -> Regions:
    """Read from a saved file the subsets of rows, such as `age > 60`, in which one feature matters
    much more or less, with its importance in each. Raise ValueError if the permutation run `study`
    holds a table that lacks a column named in their conditions.
    """
    regions = []
    for rule in section.sections("rules"):
        conditions = []
        for entry in rule.sections("conditions"):
            column = entry.value("column", str)
            if isinstance(study, Study):
                entry.require(column in study.rows.column_names, "column")
            limit = None if entry.lacks("limit") else entry.number("limit")
            test = Condition(column, limit, entry.value("levels", tuple))
            conditions.append((test, entry.value("holds", bool)))
        regions.append(Region(rule.value("rule", str), tuple(conditions)))
    table = _read_table(section)
    section.require(not regions or len(regions) == len(table["rule"]), "rules")
    return Regions(regions, table)


def _write_effect(effect: Effect) -> Document:
    """Return the dict that a saved file holds for the curve of the mean prediction against one
    feature's values.
    """
    return {
        "kind": effect.kind,
        "values": list(effect.values),
        "prediction": effect.prediction,
        "margin": effect.margin,
        "rows": effect.rows,
        "outputs": list(effect.outputs),
        "scale": effect.scale,
        "interaction": float(effect.interaction),
        "direction": effect.direction,
    }


def _read_effect(section: Section) -> Effect:
    """Read from a saved file the curve of the mean prediction against one feature's values."""
    values = tuple(section.value("values", list))
    outputs = tuple(section.value("outputs", list))
    section.require(values, "values")
    shape = len(values), max(1, len(outputs))
    return Effect(
        kind=section.value("kind", str),
        values=values,
        prediction=section.array("prediction", shape, "f"),
        margin=section.array("margin", shape, "f"),
        rows=section.array("rows", (len(values),), "i"),
        outputs=outputs,
        scale=section.value("scale", str),
        interaction=section.number("interaction"),
        direction=section.value("direction", str),
    )


def _write_pairs(pairs: Pairs) -> Document:
    """Return the dict that a saved file holds for the pairs of features that interact, with their
    strengths and how many pairs were tried.
    """
    return {
        "found": [
            {"first": first, "second": second, "strength": strength, "low": low, "high": high}
            for first, second, strength, low, high in pairs.found
        ],
        "scale": pairs.scale,
        "tried": pairs.tried,
        "untried": pairs.untried,
        "untried_limit": pairs.limit,
    }


def _read_pairs(section: Section, features: int) -> Pairs:
    """Read from a saved file the pairs of features that interact, and check that their positions
    are below the count `features`.
    """
    found = []
    for entry in section.sections("found"):
        first = entry.count("first", features - 1)
        second = entry.count("second", features - 1)
        numbers = map(entry.number, ("strength", "low", "high"))
        found.append(Pair(first, second, *numbers))
    return Pairs(
        found=tuple(found),
        scale=section.value("scale", str),
        tried=section.count("tried", features**2),
        untried=section.count("untried", features**2),
        limit=section.number("untried_limit"),
    )


def _write_surface(surface: Surface) -> Document:
    """Return the dict that a saved file holds for the mean prediction over a grid of two features'
    values.
    """
    return {
        "sides": [
            {"feature": feature, "kind": kind, "values": list(values), "numbers": numbers}
            for feature, (kind, values, numbers) in zip(
                surface.features, surface.sides, strict=True
            )
        ],
        "prediction": surface.prediction,
        "rows": surface.rows,
        "outputs": list(surface.outputs),
        "scale": surface.scale,
    }


def _read_surface(section: Section, features: int) -> Surface:
    """Read from a saved file the mean prediction over a grid of two features' values, and check
    that their positions are below the count `features`.
    """
    positions = []
    sides = []
    for entry in section.sections("sides"):
        positions.append(entry.count("feature", features - 1))
        values = tuple(entry.value("values", list))
        entry.require(values, "values")
        numbers = entry.array("numbers", (len(values),), "f")
        sides.append(GridSide(entry.value("kind", str), values, numbers))
    section.require(len(sides) == 2 and positions[0] < positions[1], "sides")
    shape = len(sides[0].values), len(sides[1].values)
    outputs = tuple(section.value("outputs", list))
    return Surface(
        features=(positions[0], positions[1]),
        sides=(sides[0], sides[1]),
        prediction=section.array("prediction", (*shape, max(1, len(outputs))), "f"),
        rows=section.array("rows", shape, "i"),
        outputs=outputs,
        scale=section.value("scale", str),
    )


def _write_explanation(explanation: Explanation) -> Document:
    """Return the dict that a saved file holds for the explanation of one row's prediction: each
    feature's value in that row, and its contribution.
    """
    return {
        "row": explanation.row,
        "label": explanation.label,
        "target": explanation.target,
        "features": list(explanation.features),
        "values": list(explanation.cells),
        "contributions": explanation.contributions,
        "errors": explanation.errors,
        "start": explanation.start,
        "prediction": explanation.prediction,
        "scale": explanation.scale,
        "running": explanation.running,
        "running_scale": explanation.running_scale,
    }


def _read_explanation(section: Section) -> Explanation:
    """Read from a saved file the explanation of one row's prediction: each feature's value in that
    row, and its contribution.
    """
    features = section.texts("features")
    cells = tuple(section.value("values", list))
    section.require(features and len(cells) == len(features), "values")
    return Explanation(
        row=section.count("row", 2**40),
        label=section.value("label"),
        target=section.value("target"),
        features=features,
        cells=cells,
        contributions=section.array("contributions", (len(features),), "f"),
        errors=section.array("errors", (len(features),), "f"),
        start=section.number("start"),
        prediction=section.number("prediction"),
        scale=section.value("scale", str),
        running=section.array("running", (len(features) + 1,), "f"),
        running_scale=section.value("running_scale", str),
    )


# Rows, swaps and predictions


def _write_trials(study: Study) -> Document:
    """Return the dict that a saved file holds for a run's rows, its shuffles and the model's
    predictions.
    """
    shown = None
    if study.shown is not None:
        shown = {
            "swaps": _write_swaps(study.shown.swaps),
            "predicted": study.shown.predicted,
            "predictions": _write_predictions(study.shown.predictions),
        }
    return {
        "rows": _write_rows(study.rows),
        "classes": study.classes,
        "swaps": _write_swaps(study.swaps),
        "predictions": _write_predictions(study.predictions),
        "sample_weight": study.sample_weight,
        "allowances": [_write_allowance(each) for each in study.allowances],
        "shown": shown,
    }


def _read_trials(section: Section, run: dict[str, Any]) -> dict[str, Any]:
    """Read a saved file's rows, shuffles and predictions, and return them as keyword arguments for
    `Study`, the record of a permutation run. `run` is the dict of its other arguments, from which
    the number of features and the positive class are taken.
    """
    features = len(run["features"])
    with section:
        rows = _read_rows(section.section("rows"), run["positive"])
        classes = None if section.lacks("classes") else section.array("classes", (None,))
        swaps = _read_swaps(section.section("swaps"), rows.table, features, None)
        kept = len(swaps.recipients)
        shape = features, swaps.repeats, kept
        predictions = _read_predictions(section.section("predictions"), shape, classes, rows)
        section.require(PREDICT in predictions.methods, "predictions")

        sample_weight = None
        if not section.lacks("sample_weight"):
            sample_weight = section.array("sample_weight", (kept,), "f")
        allowances = tuple(map(_read_allowance, section.sections("allowances")))
        section.require(len(allowances) == features, "allowances")
        shown = None
        if not section.lacks("shown"):
            shown = _read_shown(section.section("shown"), rows, swaps, classes)
    return {
        "rows": rows,
        "swaps": swaps,
        "predictions": predictions,
        "sample_weight": sample_weight,
        "allowances": allowances,
        "shown": shown,
        "kept_columns": tuple(rows.aside),
    }


def _write_allowance(allowance: Allowance) -> Document:
    """Return the dict to save for the corrections that widen one feature's confidence interval, to
    allow for refitting the model, drift over time and the bias of conditional shuffles.
    """
    return {
        "variance": float(allowance.variance),
        "bias": float(allowance.bias),
        "slow": allowance.slow,
        "drift": float(allowance.drift),
    }


def _read_allowance(section: Section) -> Allowance:
    """Read from a saved file the corrections that widen one feature's confidence interval, to allow
    for refitting the model, drift over time and the bias of conditional shuffles.
    """
    return Allowance(
        variance=section.number("variance"),
        bias=section.number("bias"),
        slow=section.value("slow", bool),
        drift=section.number("drift"),
    )


def _read_shown(section: Section, rows: Rows, kept: Swaps, classes: np.ndarray | None) -> Shown:
    """Read from a saved file the separate shuffles and predictions that a window animates when it
    draws more rows than full predictions were stored for.

    `kept` are the shuffles of those stored rows, whose numbers of features and repeats these must
    match. `rows` is the saved table with its target, and `classes` the model's class labels, if
    any.
    """
    with section:
        features = len(kept.columns)
        swaps = _read_swaps(section.section("swaps"), rows.table, features, kept.repeats)
        predicted = section.positions("predicted", (None,), len(swaps.recipients))
        section.require((np.diff(predicted) > 0).all(), "predicted")
        shape = features, kept.repeats, len(predicted)
        predictions = _read_predictions(section.section("predictions"), shape, classes, rows)
        return Shown(swaps, predicted, predictions)


def _write_rows(rows: Rows) -> Document:
    """Return the dict that a saved file holds for the table with its target, weights, folds, groups
    of dependent rows and the columns that the model does not take.
    """
    return {
        "table": rows.table,
        "target": rows.y,
        "target_name": rows.target,
        "task": rows.task,
        "labelled": rows.labelled,
        "weight": rows.weight,
        "units": None if rows.units is None else np.unique(rows.units, return_inverse=True)[1],
        "folds": [
            {"rows": int(fold.rows.stop - fold.rows.start), "fitted_rows": int(fold.fitted)}
            for fold in rows.folds
        ],
        "other_columns": [{"name": name, "values": values} for name, values in rows.aside.items()],
        "row_numbers": rows.row_ids,
        "input_rows": rows.input_rows,
        "index_checksum": rows.index_digest,
    }


def _read_rows(section: Section, positive: Any) -> Rows:
    """Read from a saved file the table with its target, weights, folds and other columns, and check
    that each has a value for every row. `positive` is the positive class, or None.
    """
    with section:
        table = section.value("table", Table)
        size = table.rows
        section.require(0 < size <= _MOST_SCORED and table.X.shape[1] == len(table.names), "table")
        section.require(0 < len(table.names) <= MAX_COLUMNS, "table")
        y = section.value("target", np.ndarray)
        section.require(y.ndim in (1, 2) and len(y) == size and y.size, "target")
        task = section.value("task", str)
        section.require(task in ("classification", "regression"), "task")

        folds = []
        start = 0
        for entry in section.sections("folds"):
            stop = start + entry.count("rows", size)
            folds.append(Fold(slice(start, stop), None, entry.count("fitted_rows", _MOST_SCORED)))
            start = stop
        section.require(not folds or start == size, "folds")
        aside = {}
        for entry in section.sections("other_columns"):
            values = entry.value("values")
            entry.require(getattr(values, "shape", None) == (size,), "values")
            aside[entry.value("name", str)] = values

        input_rows = None if section.lacks("input_rows") else section.count("input_rows", MAX_ROWS)
        row_ids = None
        if not section.lacks("row_numbers"):
            row_ids = section.positions("row_numbers", (size,), input_rows or 2**40)
        return Rows(
            table=table,
            y=y,
            task=task,
            target=section.value("target_name", str),
            positive=positive,
            weight=None if section.lacks("weight") else section.array("weight", (size,), "f"),
            labelled=section.value("labelled", bool),
            units=None if section.lacks("units") else section.positions("units", (size,), size),
            folds=tuple(folds),
            aside=aside,
            row_ids=row_ids,
            input_rows=input_rows,
            index_digest=section.value("index_checksum", int | None),
        )


def _write_swaps(swaps: Swaps) -> Document:
    """Return the dict to save for the shuffles `swaps`: each feature's column indices, the rows
    whose values are replaced (recipients), and the rows from which they take the new values
    (donors).
    """
    return {
        "columns": [[int(column) for column in columns] for columns in swaps.columns],
        "recipients": swaps.recipients,
        "donors": swaps.donors,
    }


def _read_swaps(section: Section, table: Table, count: int, repeats: int | None) -> Swaps:
    """Read from a saved file the shuffles of `count` features, each repeated `repeats` times (None
    allows any number), and check that their columns and rows lie within `table`.
    """
    with section:
        columns = tuple(map(tuple, section.value("columns", list)))
        section.require(len(columns) == count and all(columns), "columns")
        section.require(set().union(*columns) <= set(range(len(table.names))), "columns")
        recipients = section.positions("recipients", (None,), table.rows)
        section.require((np.diff(recipients) > 0).all(), "recipients")
        donors = section.positions("donors", (None, repeats, len(recipients)), table.rows)
        section.require(len(donors) in (1, count) and donors.shape[1] <= MAX_REPEATS, "donors")
        return Swaps(columns, recipients, donors)


def _write_predictions(predictions: Predictions) -> Document:
    """Return the dict that a saved file holds for each model method's outputs, before and after
    shuffling.
    """
    return {
        "logistic": bool(predictions.logistic),
        "link": predictions.link,
        "responses": [
            {"method": key, "unshuffled": predictions.baseline[key], "trials": trials}
            for key, trials in predictions.trials.items()
        ],
    }


def _read_predictions(
    section: Section, shape: tuple[int, int, int], classes: np.ndarray | None, rows: Rows
) -> Predictions:
    """Read from a saved file the outputs of the model's methods, such as `predict_proba`, before
    and after shuffling. Raise ValueError unless the shuffled ones start with `shape`, which is
    (features, repeats, rows).

    `classes` (the model's labels, if any) and `rows` (the saved table and target) serve only to
    check that predicted class indices are in range.
    """
    baseline = {}
    trials = {}
    with section:
        for entry in section.sections("responses"):
            key = entry.value("method", str)
            entry.require(key in (*METHODS, CLASS_INDEX), "method")
            before = entry.value("unshuffled", np.ndarray)
            entry.require(before.shape[:1] == shape[2:] and before.size, "unshuffled")
            after = entry.array("trials", (*shape, *before.shape[1:]))
            if key == CLASS_INDEX:
                # A label that the model never learned follows its classes; there may be many.
                most = len(rows.y) + (0 if classes is None else len(classes))
                entry.require(classes is not None and before.ndim == 1, "method")
                entry.require(before.dtype.kind == after.dtype.kind == "u", "trials")
                entry.require(max(before.max(), after.max()) <= most, "trials")
            baseline[key] = before
            trials[key] = after
        link = section.value("link", str)
        section.require(link in get_args(Link), "link")
        return Predictions(baseline, trials, classes, section.value("logistic", bool), link)
