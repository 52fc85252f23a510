"""Finds the model's columns that stand in for another column, such as a protected attribute.

It fits permgl's default model to predict that column, and computes that model's importances. It
reads only the rows that a finished run stores, so a run opened from a file gives the same answer.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from permgl.analysis.evaluation import Evaluation, column_named, evaluate
from permgl.analysis.importances import UNUSED
from permgl.data import target as labels
from permgl.data.problem import Problem
from permgl.data.remarks import Remarks
from permgl.engine.run import run
from permgl.io.default_problem import default_problem, unfitted_problem
from permgl.io.file_table import FileTable
from permgl.options import Options
from permgl.sources import Files
from permgl.study.study import Study
from permgl.support.errors import PermglError, printable
from permgl.support.progress import Progress, silent
from permgl.support.text.numbers import short
from permgl.support.text.phrases import counted, listed, quoted
from permgl.tables.column import Column, as_series

_MOST_UNCLEAR = 3  # columns that are named where none is clear


def proxies_of(audited: Evaluation, name: str, progress: Progress = silent) -> Evaluation:
    """Fit the default model to predict the column `name` from the audited model's columns, and
    return that model's permutation importances, which show the proxies for it.

    The first note of the result sums them up, and says which of them matter in `audited`, the
    original model's result.
    """
    study = audited.study.with_rows("Finding proxies")
    name = column_named(study, name, "to find proxies for")
    problem = _problem(study, name, progress)
    found = run(problem, Options(seed=study.seed), progress)
    notes = (_summary(audited, found, name), *found.study.notes)
    return evaluate(replace(found.study, notes=notes), found.query)


def noting_proxies(audited: Evaluation, proxies: Evaluation) -> Evaluation:
    """Return the `audited` result with a first note that sums up `proxies`, the result of
    `proxies_of`. The column that the proxies predict is marked to be kept in a saved file.
    """
    study = audited.study.with_rows("Finding proxies")
    column = proxies.study.with_rows("Finding proxies").rows.target
    notes = (proxies.notes[0], *study.notes)
    noted = replace(study, notes=notes, kept_columns=(*study.kept_columns, column))
    return evaluate(noted, audited.query)


def _problem(study: Study, name: str, progress: Progress) -> Problem:
    """Fit the default model to predict the column `name` from the audited model's other columns, on
    the rows whose predictions `study` stores. Return it with its held-out rows, ready to be
    audited.
    """
    import pandas as pd

    remarks = Remarks()
    positions = _usable_rows(study, name, remarks)
    rows = replace(study.rows.without_model(), folds=()).take(positions)
    taken = [column for column in rows.table.names if column != name]
    if not taken:
        raise PermglError(f"The model takes only {quoted(name)}, so nothing can stand in for it.")
    if len(taken) < len(rows.table.names):
        remarks.notes.append(
            f"The audited model takes {quoted(name)} itself, so its other columns were used."
        )
    if rows.weight is not None:
        remarks.notes.append("Rows are weighted as in the audit.")
    columns = {}
    for place, column in enumerate(rows.table.names):
        if column != name:
            columns[column] = as_series(rows.table.column(place)).reset_index(drop=True)
    y = as_series(rows.column(name)).set_axis(rows.ids(np.arange(len(positions))))
    labels.require_variety(np.asarray(y), name)

    source = Files(Path(), name, seed=study.seed, unit=None, time=None, missing=("none",))
    if y.nunique() == 2:  # whatever numbers stand for the two
        source = replace(source, task="classification")
    file = FileTable(pd.DataFrame({**columns, name: y.array}), (name,), typed=True)
    problem = unfitted_problem(source, file, y, remarks)
    problem = replace(problem, weight=rows.weight, title=f"Proxies for {printable(name)}")
    if rows.units is not None:
        unit = "unit"
        while unit in problem.column_names:
            unit += "_"
        problem = replace(problem, aside={**problem.aside, unit: rows.units})
        source = replace(source, unit=unit)
    problem = default_problem(problem, source, progress)
    fitted, *notes = problem.notes
    fitted = fitted.replace("No model was given, so a default one", "The default model")
    return replace(problem, notes=(fitted, *notes))


def _usable_rows(study: Study, name: str, remarks: Remarks) -> np.ndarray:
    """Return the positions of the rows stored in `study` that have a value in the column `name`,
    each row once, and note any sampling or omission in `remarks`. Raise `PermglError` for a column
    of times or free text.
    """
    column = Column.of(study.rows.column(name))
    if column.kind in ("date", "duration") or column.is_free_text:
        raise PermglError(
            f"{quoted(name)} holds times or free text. Choose a column of levels or numbers."
        )
    positions = study.unweighted().recipients
    # Where test folds overlap, a row is there several times.
    positions = positions[np.unique(study.rows.ids(positions), return_index=True)[1]]
    if study.sampled:
        remarks.notes.append(
            f"This is from a random sample of {len(positions):,} of the audited rows."
        )
    known = positions[~np.isnan(column.values[positions])]
    if len(known) < len(positions):
        left_out = counted(len(positions) - len(known), "row")
        remarks.notes.append(f"Left out {left_out} with no value for {quoted(name)}.")
    return known


def _summary(audited: Evaluation, found: Evaluation, name: str) -> str:
    """Return a few sentences on how well the column `name` can be predicted and from which columns,
    according to the result `found`, and on which of those matter to the original model in
    `audited`.
    """
    score = (
        f"{found.metric_label} {short(found.baseline)}, against {short(found.constant, 1)} for a "
        "constant guess"
    )
    overall = found.performance()
    if not overall["low"][0] > found.constant:
        return printable(f"The model's columns do not clearly predict {name} ({score}).")
    sentence = f"The model's columns predict {name} with {score}."
    carriers = [found.features[feature] for feature in found.leading]
    if carriers:
        sentence += f" It is carried by {listed(carriers)}."
    else:
        carriers = [found.features[feature] for feature in found.ranking[:_MOST_UNCLEAR]]
        sentence += (
            f" No single column clearly carries it, but the likeliest are {listed(carriers)}."
        )

    features: dict[str, int] = {}
    for feature, members in enumerate(audited.members):
        features |= dict.fromkeys(members, feature)
    matters = audited.matters
    relied = [column for column in carriers if matters[features[column]]]
    used = [column for column in carriers if audited.verdicts[features[column]] != UNUSED]
    used = [column for column in used if column not in relied]
    if relied:
        sentence += f" Of these, the audited model relies on {listed(relied)}."
    if used:
        sentence += (
            f" The audited model's predictions {'also ' if relied else ''}move with "
            f"{listed(used)}, with no clear gain in its score."
        )
    if not relied and not used:
        sentence += " The audited model uses none of these."
    return printable(sentence)
