"""A result as pandas frames, and those as CSV in which users' text stays text."""

import re
from typing import Any

from permgl.analysis.evaluation import Evaluation
from permgl.analysis.importances import Columns
from permgl.support.errors import printable

_FORMULA = re.compile(r"\s*[=+\-@]")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def of(columns: Columns) -> Any:
    import pandas as pd

    return pd.DataFrame(columns)


def importances(result: Evaluation) -> Any:
    """One row for each metric and feature."""
    import pandas as pd

    parts = [
        pd.DataFrame(
            {
                "feature": each.features,
                "mean": each.mean,
                "std": each.std,
                "sem": each.sem,
                "low": each.interval[:, 0],
                "high": each.interval[:, 1],
                "indistinct": each.indistinct,
                "metric": each.metric,
                "ratio": each.ratio,
                "baseline": each.baseline,
                "constant": each.constant,
                "rows": each.rows,
                "repeats": each.repeats,
                "seed": each.seed,
                "uncertain": each.uncertain,
                "verdict": each.verdicts,
                "p_value": each.p_values,
                "sensitivity": each.sensitivity,
            }
        )
        for each in (result, *result.others)
    ]
    return pd.concat(parts, ignore_index=True)


def csv_text(table: Any) -> str:
    """A pandas frame as CSV in which no text can run as a formula or steer a terminal."""
    safe = table.copy()
    for index, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufmM":
            safe.isetitem(index, table.iloc[:, index].astype(object).map(_inert))
    return str(safe.rename(columns=_inert).to_csv(index=False, lineterminator="\n"))


def _inert(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    runs = _FORMULA.match(value) and not _PLAIN_NUMBER.fullmatch(value)
    return "'" + printable(value) if runs else printable(value)
