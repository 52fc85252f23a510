"""Two or more results side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from permgl.analysis.comparison import SideBySide, differences
from permgl.engine.result import Result
from permgl.report import comparison as report
from permgl.report import frames, html
from permgl.report.text import GLANCE
from permgl.support.errors import PermglError
from permgl.support.text.phrases import quoted


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(SideBySide):
    """Each result's importances, and how those of the later ones differ from the first's."""

    def to_frame(self) -> Any:
        """A pandas frame with one row per result and feature, the real differences first."""
        return frames.of(report.columns(self))

    def to_text(self) -> str:
        return report.table(self)

    def to_csv(self) -> str:
        return frames.csv_text(self.to_frame())

    def to_json(self) -> str:
        return report.dumps(self)

    def to_html(self) -> str:
        """The report: one page that needs no network and no script."""
        return html.comparison_page(self)

    def __repr__(self) -> str:
        return report.table(self, GLANCE)

    def _repr_html_(self) -> str:
        return html.compact_comparison(self)


def compare(results: Mapping[str, Result] | Sequence[Result]) -> Comparison:
    """Set results side by side: two models, say, or last month's rows and this month's.

    Features are matched by name, and each result is compared with the first, under a metric that
    all of them have. A difference is paired row by row where two results have the same rows and
    shuffles, which gives it a far narrower interval.

    Parameters
    ----------
    results : dict from a name to a result, or a list of results

    Returns
    -------
    Comparison
        With `to_frame`, `to_text`, `to_csv`, `to_json` and `to_html`. A notebook shows its chart.
    """
    listed = list(
        results.values()
        if isinstance(results, Mapping)
        else results
        if isinstance(results, Sequence)
        else []
    )
    if len(listed) < 2 or not all(isinstance(result, Result) for result in listed):
        raise PermglError('compare takes two or more results, as {"old": a, "new": b}.')
    names = tuple(map(str, results if isinstance(results, Mapping) else range(1, len(listed) + 1)))
    if len(set(names)) < len(names):
        raise PermglError("Two of the results have the same name. Give each its own.")
    shared = [name for name in listed[0].metrics if all(name in each.metrics for each in listed)]
    first, *later = chosen = [each[shared[0]] for each in listed] if shared else listed
    for name, result in zip(names[1:], later, strict=True):
        if (kind := _kind(result)) != _kind(first):
            raise PermglError(
                f"{quoted(names[0])} gives the {_kind(first)} and {quoted(name)} the {kind}, which "
                "cannot be compared. Give both the same options, or use Result.rescore."
            )
        if set(result.features).isdisjoint(first.features):
            raise PermglError(f"{quoted(name)} and {quoted(names[0])} have no feature in common.")
    found = (differences(first, result, (first.study, result.study)) for result in later)
    return Comparison(names, tuple(chosen), tuple(found))


def _kind(result: Result) -> str:
    """What must agree between results for their importances to mean the same."""
    one_sided = result.metric_label in ("F1", "precision", "recall", "Jaccard", "average precision")
    positive = f" for the class {quoted(result.positive)}" * one_sided
    return f"{'conditional ' * result.conditional}{result.measure}{positive}"
