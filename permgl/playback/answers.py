"""The importances in some rows or under another metric, quickly enough for a window."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from permgl.analysis.evaluation import Evaluation, evaluate
from permgl.metrics import registry
from permgl.study.query import Query
from permgl.support.errors import PermglError
from permgl.support.text.phrases import counted

AT_ONCE = 1 << 19  # predictions that a first answer comes from, so that no frame waits long
_NO_ROWS = "The selection holds no row that can be scored, so this is for all rows."


@dataclass(frozen=True, eq=False)
class Answer:
    """Importances that the chart shows in place of its study's own."""

    result: Evaluation | None  # None where there was no row to score
    rows: int  # that were asked about; the result may come from a sample of them
    where: str = ""  # which rows, as the start of a heading; empty for all
    rough: bool = False  # whether more of the kept rows could be used
    remark: str = ""  # why the result is not what was asked for


def answer(
    result: Evaluation,
    rows: np.ndarray | None,
    where: str = "",
    most: int | None = None,
    metric: Any = None,
    ratio: bool | None = None,
) -> Answer:
    """For some positions in the study's table or all, from at `most` so many predictions.

    The metric and `ratio` are by default the result's.
    """
    study = result.study.with_rows("A selection")
    metric = result.scorer if metric is None else metric
    ratio = result.ratio if ratio is None else ratio
    query = Query((metric,), ratio, rows=rows, most=most)
    if rows is None:
        found = evaluate(study, query)
        return Answer(found, study.scored, rough=found.rows < len(study.recipients))
    try:
        found = evaluate(study, query)
    except PermglError:  # none of them was kept, or none has any weight
        return Answer(None, len(rows), where, remark=_NO_ROWS)
    label = result.metric_label if metric is result.scorer else registry.label_of(str(metric))
    remark = "" if found.metric_label == label else f"These rows have no {label} of their own."
    kept = int(np.count_nonzero(np.isin(study.recipients, rows, kind="table")))
    return Answer(found, len(rows), where, found.rows < kept, remark)


def row_count(used: int, asked: int) -> str:
    """How many rows an answer rests on."""
    return f"a sample of {used:,} of {asked:,} rows" if used < asked else counted(asked, "row")
