"""The public `compare` function and its `Comparison`, which set two or more importance results side
by side.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from permgl.analysis.comparison import SideBySide, side_by_side
from permgl.report import comparison as report
from permgl.report import comparison_page, frames
from permgl.report.text import GLANCE
from permgl.result import Result, evaluation_of
from permgl.store import study_file
from permgl.support.errors import PermglError


class Comparison:
    """How later results differ from a first one: in score, in their columns and in importance.

    `permgl.compare` makes one, and a notebook shows its findings and its chart.

    Examples
    --------
    >>> comparison = permgl.compare({"before": result, "after": result})
    >>> comparison.to_frame().shape[0]
    20
    """

    def __init__(self, found: SideBySide) -> None:
        self._found = found

    @property
    def scores(self) -> Any:
        """A pandas frame with each compared result's unshuffled score, and its difference from the
        first result's.

        Its columns are `name`, `score`, `difference`, the 95% interval of that as `low` and `high`,
        `mean_prediction` and `mean_target`. The interval concerns the fitted models. Under
        cross-validation it leaves out the variation from refitting them.

        >>> comparison.scores.difference.tolist()
        [nan, 0.0]
        """
        return frames.of(report.score_columns(self._found))

    @property
    def suspects(self) -> list[str]:
        """The names of the features whose broken data would best explain a significant fall in
        score from the first result, likeliest first. It may be empty.

        With several later results, those of each follow the ones before.

        >>> broken = permgl.explain(model, X_test.assign(bmi=X_test.bmi * 60), y_test)
        >>> permgl.compare({"before": result, "after": broken}).suspects
        ['bmi']
        """
        return report.suspects(self._found)

    def to_frame(self) -> Any:
        """Return a pandas frame with a row for each result and feature.

        Suspects come first, and then real differences. Besides the importances and their
        differences it has `shift`, from 0 to 1, and `outside`, the share of rows beyond the first
        result's range.

        Examples
        --------
        >>> comparison.to_frame().columns[:4].tolist()
        ['name', 'feature', 'importance', 'difference']
        """
        return frames.of(report.columns(self._found))

    def to_text(self) -> str:
        """Return the comparison as plain text: its findings, and a table of the importances in each
        result, as `permgl compare --details` prints them.

        Examples
        --------
        >>> "bmi" in comparison.to_text()
        True
        """
        return report.table(self._found)

    def to_csv(self) -> str:
        """Return `to_frame` as CSV, in which no name can run as a spreadsheet's formula.

        Examples
        --------
        >>> comparison.to_csv()[:12]
        'name,feature'
        """
        return frames.csv_text(self.to_frame())

    def to_json(self) -> str:
        """Return the scores, suspects, findings and the records of `to_frame` as JSON.

        Examples
        --------
        >>> import json
        >>> json.loads(comparison.to_json())["metric"]
        'r2'
        """
        return report.dumps(self._found)

    def to_html(self) -> str:
        """Return the comparison's report as one HTML page that needs no network and no script.

        Examples
        --------
        >>> comparison.to_html().startswith("<!DOCTYPE html>")
        True
        """
        return comparison_page.page(self._found)

    def __repr__(self) -> str:
        return report.table(self._found, GLANCE)

    def _repr_html_(self) -> str:
        """Return the comparison's findings and chart as the HTML that a notebook shows."""
        return comparison_page.compact(self._found)

    def __getstate__(self) -> dict[str, Any]:
        """Return what a pickle holds: the numbers, but none of the tables' rows and no model."""
        found = self._found
        return {
            "names": found.names,
            "results": tuple(map(study_file.to_document, found.results)),
            "differences": found.differences,
            "contrasts": found.contrasts,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore the comparison from the `state` that a pickle holds."""
        results = tuple(map(study_file.from_document, state["results"]))
        self._found = SideBySide(state["names"], results, state["differences"], state["contrasts"])


def compare(results: Mapping[str, Result] | Sequence[Result]) -> Comparison:
    """Set results side by side: two models, say, or last month's rows and this month's.

    Features are matched by name, and each result is compared with the first, under a metric that
    all of them have. A difference is paired row by row where two results have the same rows and
    shuffles, which gives it a far narrower interval. Where the score fell, the findings say which
    columns shifted and which of them would explain it.

    Parameters
    ----------
    results : dict from a name to a Result, or a list of Results
        Two or more. Those of a list are named 1, 2 and so on.

    Returns
    -------
    Comparison
        With `scores`, `suspects`, `to_frame`, `to_text`, `to_csv`, `to_json` and `to_html`.

    Examples
    --------
    >>> from sklearn.linear_model import Lasso
    >>> sparse = permgl.explain(Lasso(alpha=0.5).fit(X_train, y_train), X_test, y_test)
    >>> frame = permgl.compare({"ridge": result, "lasso": sparse}).to_frame()
    >>> bool(frame.query("name == 'lasso'").paired.all())
    True
    """
    named: list[tuple[Any, Any]] = []
    if isinstance(results, Mapping):
        named = list(results.items())
    elif isinstance(results, Sequence):
        named = list(enumerate(results, 1))
    if len(named) < 2 or not all(isinstance(result, Result) for _, result in named):
        raise PermglError('compare takes two or more results, as {"old": a, "new": b}.')
    evaluations = {str(name): evaluation_of(result) for name, result in named}
    if len(evaluations) < len(named):
        raise PermglError("Two of the results have the same name. Give each its own.")
    return Comparison(side_by_side(evaluations))
