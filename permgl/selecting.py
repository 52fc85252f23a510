"""Defines `Selection`, the object that `permgl.select` returns: the kept columns, their scores and
the reports.
"""

from typing import Any

from permgl.analysis.selected import Selected
from permgl.engine.selection import SelectionRun
from permgl.report import frames
from permgl.report import selection as report
from permgl.support.errors import PermglError
from permgl.support.meter import meter


class Selection:
    """The columns that a model needs, and its held-out score with them and with all.

    `permgl.select` makes one, and a notebook shows its finding and its chart. It refers to the
    table, to fit further models for `to_frame`. A pickle holds only the numbers.

    Examples
    --------
    >>> selection = permgl.select(model, X, y)
    >>> "bmi" in selection.kept
    True
    """

    def __init__(self, run: SelectionRun) -> None:
        self._run: SelectionRun | None = run
        self._selected: Selected = run.selected

    @property
    def kept(self) -> list[str]:
        """The names of the columns to keep. Those of an array are x0, x1 and so on."""
        return list(self._selected.kept)

    @property
    def dropped(self) -> list[str]:
        """The names of the columns that can go."""
        return list(self._selected.dropped)

    @property
    def metric(self) -> str:
        """The name of the scorer. A larger score is always better."""
        return self._selected.metric

    @property
    def tolerance(self) -> float:
        """How far the cross-validated score was allowed to fall, in the metric's own units."""
        return self._selected.tolerance

    @property
    def score(self) -> float:
        """The score with the kept columns, on rows that had no part in the choice."""
        return self._selected.chosen.score

    @property
    def full_score(self) -> float:
        """The score of the model with all columns, on the held-out rows that also give `score`."""
        return self._selected.full.score

    @property
    def interval(self) -> tuple[float, float]:
        """The paired 95% interval of `score - full_score`, or two NaNs if the metric has none or
        the held-out rows are too few.
        """
        return self._selected.chosen.difference_interval

    @property
    def path(self) -> Any:
        """A pandas frame with a row for each set of columns that was tried: the number of
        `columns`, the `score`, and its `low` and `high`.

        The scores are held-out, and `low` and `high` are the 95% interval of each by itself.
        """
        return frames.of(report.path_columns(self._selected))

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences that say what permgl did to the input, such as sampling rows or holding out
        whole units.
        """
        return tuple(map(str, self._selected.notes))

    @property
    def warnings(self) -> tuple[str, ...]:
        """Sentences that give reasons to distrust the selection."""
        return tuple(map(str, self._selected.warnings))

    def to_frame(self, losses: bool = True) -> Any:
        """Return a pandas frame of each `feature`, whether it is `kept`, and its `importance`.

        The importance is measured on the model with all columns, in the folds that chose them.

        Parameters
        ----------
        losses : bool
            Whether to add, for each kept feature, the held-out score that is lost by refitting
            without it: `loss`, with its 95% interval `low` and `high`. The first time, this takes
            one fit for each.

        Examples
        --------
        >>> permgl.select(model, X, y).to_frame().columns.tolist()
        ['feature', 'kept', 'importance', 'loss', 'low', 'high']
        """
        if losses and self._selected.losses is None:
            if self._run is None:
                raise PermglError(
                    "The losses take further fits, and this selection has not kept its rows. "
                    "Call to_frame(losses=False), or select again with losses=True."
                )
            with meter() as progress:
                self._run.work_out_losses(progress)
            self._selected = self._run.selected
        frame = frames.of(report.feature_columns(self._selected))
        return frame if losses else frame[["feature", "kept", "importance"]]

    def to_text(self) -> str:
        """Return the selection as the text that `permgl select` prints: the kept columns, their
        score against that with all columns, and a table of the sets that were tried.

        Examples
        --------
        >>> "of 10 columns" in permgl.select(model, X, y).to_text()
        True
        """
        return report.text(self._selected)

    def to_json(self) -> str:
        """Return the selection as JSON: the kept and dropped columns, the score of each set of
        columns that was tried, and each feature's importance.

        Examples
        --------
        >>> import json
        >>> json.loads(permgl.select(model, X, y).to_json())["tolerance"]
        0.005
        """
        return report.dumps(self._selected)

    def to_html(self) -> str:
        """Return the report: one page that needs no network and no script.

        Examples
        --------
        >>> "The columns to keep" in permgl.select(model, X, y).to_html()
        True
        """
        return report.page(self._selected)

    def __repr__(self) -> str:
        return "\n".join([self.to_text(), "", *report.remarks(self._selected)]).rstrip()

    def _repr_html_(self) -> str:
        """Return the short report that a notebook shows."""
        return report.compact(self._selected)

    def __getstate__(self) -> dict[str, Any]:
        """Return what a pickle holds: the numbers, but none of the table's rows and no model."""
        return {"_run": None, "_selected": self._selected}
