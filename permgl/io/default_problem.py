"""From a table without a model to a `Problem`, by fitting the default model."""

from typing import Any

import numpy as np

from permgl.data import target as labels
from permgl.data.problem import Problem
from permgl.data.remarks import Remarks
from permgl.data.task import guess_task
from permgl.errors import PermglError
from permgl.io.columns import aside_columns, default_columns
from permgl.io.missing import warn_of_infinity
from permgl.io.tables import Sheet
from permgl.models import Adapter
from permgl.progress import Progress
from permgl.sources import Files
from permgl.tables import Table
from permgl.text.phrases import listing


def default_problem(
    source: Files, sheet: Sheet, y: Any, remarks: Remarks, progress: Progress
) -> Problem:
    from permgl.models import default

    X, truth = default_columns(source, sheet, remarks), labels.plain(np.asarray(y))
    warn_of_infinity(X, remarks)
    task = source.task or guess_task(truth, None, sheet.target, remarks)
    if task == "regression":
        truth = labels.as_amounts(truth, sheet.target)
    elif truth.dtype.kind == "f":
        # scikit-learn takes no fractions for labels.
        truth = truth.astype(np.int64 if (truth == truth.round()).all() else str)
    fitted, judged = default.split(truth, task, sheet.target, source.seed)
    classes = labels.distinct(truth[fitted]) if task == "classification" else []
    positive = labels.positive_class(classes, source.positive)
    if classes and (lone := sorted(set(classes) - set(labels.distinct(truth[judged])))):
        fact = f"The label {listing(lone)} has a single row"
        if len(classes) - len(lone) < 2:
            raise PermglError(f"{fact}, so only one class is left to judge on. Give more rows.")
        remarks.warnings.append(f"{fact}, which was fitted but not judged. Check its spelling.")
    progress("Fitting the default model", 0.0)
    model = default.fit(X.take(fitted), truth[fitted], task, source.seed)
    remarks.notes.insert(
        0,
        f"No model was given, so a default one (histogram boosting) was fitted on {len(fitted):,} "
        f"rows and is judged on the other {len(judged):,}.",
    )
    return Problem(
        Adapter.of(model),
        Table.of(X.take(judged).reset_index(drop=True)),
        truth[judged],
        task,
        target=sheet.target,
        positive=positive,
        title="Default model",
        notes=tuple(remarks.notes),
        warnings=tuple(remarks.warnings),
        aside=aside_columns(sheet, X.columns, judged),
        row_ids=y.index.to_numpy()[judged],
    )
