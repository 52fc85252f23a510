"""Converts a result to pandas frames, and frames to CSV in which users' text stays text."""

import re
from typing import Any

from permgl.analysis.evaluation import Evaluation
from permgl.analysis.importances import Columns
from permgl.report.text import rows_asked
from permgl.support.errors import printable

_FORMULA = re.compile(r"\s*[=+\-@]")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def of(columns: Columns) -> Any:
    """Convert a mapping from column names to their values into a pandas DataFrame, without the
    column "unshuffled_score", which only reports need.
    """
    import pandas as pd

    return pd.DataFrame(columns).drop(columns="unshuffled_score", errors="ignore")


def importances(result: Evaluation) -> Any:
    """Return a result's importances, intervals and verdicts as a DataFrame with a row for each
    metric and feature.

    A result that comes from a sample of the rows gets a last column `sampled`.
    """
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
    frame = pd.concat(parts, ignore_index=True)
    if result.rows < rows_asked(result):
        frame["sampled"] = True
    return frame


def csv_text(table: Any) -> str:
    """Return the pandas DataFrame `table` as CSV text. Control characters are escaped, and text
    that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    safe = table.copy()
    for index, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufmM":
            safe.isetitem(index, table.iloc[:, index].astype(object).map(_inert))
    return str(safe.rename(columns=_inert).to_csv(index=False, lineterminator="\n"))


def _inert(value: Any) -> Any:
    """Make a value safe for a CSV file: escape a text's control characters, and put an apostrophe
    in front if a spreadsheet would take it for a formula.
    """
    if not isinstance(value, str):
        return value
    if _FORMULA.match(value) and not _PLAIN_NUMBER.fullmatch(value):
        return "'" + printable(value)
    return printable(value)
