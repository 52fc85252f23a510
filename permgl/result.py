"""The public `Result` class, which holds a run's importances and answers further questions about
the model, and `load`, which reads one from a file.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import FrozenInstanceError, replace
from os import PathLike
from typing import Any

import numpy as np

from permgl.analysis.evaluation import Evaluation
from permgl.data.problem import index_digest
from permgl.options import FROM_A_STUDY, Options, bad_option, require_row, require_whole
from permgl.report import frames, html, json, performance, terminal
from permgl.store import migrations, study_file
from permgl.study.study import Origin, Study
from permgl.support.errors import PermglError, printable
from permgl.support.meter import meter
from permgl.support.text.phrases import find_column, quoted

WORST_ROWS = 10


class Result:
    """The permutation importances of some features over repeated shuffles, in the order of the
    model's columns.

    `permgl.explain` and `permgl.load` make one. It never changes: each method returns a new frame
    or a new result, worked out from the predictions that the run kept. With several metrics, the
    attributes describe the first, and `result[name]` gives any other. The examples of the methods
    continue the one below.

    Examples
    --------
    >>> import permgl
    >>> from sklearn import datasets, linear_model
    >>> X, y = datasets.load_diabetes(return_X_y=True, as_frame=True)
    >>> X_train, X_test, y_train, y_test = X[:300], X[300:], y[:300], y[300:]
    >>> model = linear_model.Ridge(alpha=0.01).fit(X_train, y_train)
    >>> result = permgl.explain(model, X_test, y_test)
    >>> [result.features[j] for j in result.ranking[:2]]
    ['s5', 'bmi']
    >>> result.drops.shape
    (10, 10)
    """

    _evaluation: Evaluation
    __iter__ = None  # or Python would iterate by asking for result[0], result[1] and so on

    def __init__(self, evaluation: Evaluation) -> None:
        vars(self)["_evaluation"] = evaluation

    def __setattr__(self, name: str, value: Any) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def __delattr__(self, name: str) -> None:
        raise FrozenInstanceError(f"cannot delete field {name!r}")

    @property
    def features(self) -> tuple[str, ...]:
        """The name of each feature, (features,). A feature is a column, or a group of columns."""
        return self._evaluation.features

    @property
    def members(self) -> tuple[tuple[str, ...], ...]:
        """The names of the columns that each feature shuffles, (features,)."""
        return self._evaluation.members

    @property
    def drops(self) -> np.ndarray:
        """The baseline minus the score after each shuffle, of shape (features, repeats). With
        `ratio` it is the shuffled loss divided by the unshuffled one.
        """
        return self._evaluation.drops

    @property
    def mean(self) -> np.ndarray:
        """The importance of each feature, which is the mean of its `drops`, (features,)."""
        return self._evaluation.mean

    @property
    def std(self) -> np.ndarray:
        """The standard deviation of each feature's `drops`, with scikit-learn's ddof of 0,
        (features,).
        """
        return self._evaluation.std

    @property
    def sem(self) -> np.ndarray:
        """The standard error of each importance from the randomness of the shuffles alone,
        (features,). It is NaN with one repeat. `interval` also allows for the sampling of rows.
        """
        return self._evaluation.sem

    @property
    def ranking(self) -> np.ndarray:
        """The features' positions, most important first, (features,)."""
        return self._evaluation.ranking

    @property
    def interval(self) -> np.ndarray:
        """The 95% confidence interval of each importance, (features, 2). It is NaN for a feature
        that has none, and `withheld` then says why.
        """
        return self._evaluation.interval

    @property
    def verdicts(self) -> np.ndarray:
        """The verdict on each feature: "helps", "harms", "unclear" or "unused", (features,).

        A feature helps if shuffling it worsens the score beyond chance, and harms if that improves
        it, at a false discovery rate of 5%. It is unused if no prediction changed in any trial.

        >>> import numpy as np, permgl
        >>> X = np.random.default_rng(0).normal(size=(200, 2))
        >>> permgl.explain(lambda rows: rows[:, 0], X, X[:, 0]).verdicts.tolist()
        ['helps', 'unused']
        """
        return self._evaluation.verdicts

    @property
    def p_values(self) -> np.ndarray:
        """The two-sided p-value of each importance, adjusted for the number of features,
        (features,).
        """
        return self._evaluation.p_values

    @property
    def sensitivity(self) -> np.ndarray:
        """The mean absolute change of the prediction when each feature is shuffled, (features,).

        For a classifier it is the probability that moves between classes, or without probabilities
        the share of labels that change. On a large table it is measured on a sample of the rows.
        """
        return self._evaluation.sensitivity

    @property
    def withheld(self) -> tuple[str, ...]:
        """The reason why a feature has no confidence interval, or "" if it has one, (features,)."""
        return self._evaluation.withheld

    @property
    def indistinct(self) -> np.ndarray:
        """Whether each feature shows no sign of mattering, bool (features,). That is so if its
        verdict is "unused" or "unclear", unless its importance is large and could not be tested.
        """
        return self._evaluation.indistinct

    @property
    def uncertain(self) -> np.ndarray:
        """Whether each feature's importance is large but could not be tested for significance, bool
        (features,). `notes` says why.
        """
        return self._evaluation.uncertain

    @property
    def matters(self) -> np.ndarray:
        """Whether shuffling each feature worsens the score significantly, so that its verdict is
        "helps", bool (features,).
        """
        return self._evaluation.matters

    @property
    def null(self) -> float:
        """The importance of a feature that the model ignores: 0, or 1 for ratios."""
        return self._evaluation.null

    @property
    def interaction(self) -> np.ndarray:
        """The share, from 0 to 1, of each feature's effect on the predictions that depends on other
        columns, (features,). It is NaN where that cannot be measured.
        """
        shares = np.full(len(self.features), np.nan)
        for feature in range(len(shares)):
            effect = self._evaluation.effect_of(feature)
            if effect is not None:
                shares[feature] = effect.interaction
        return shares

    @property
    def folds(self) -> np.ndarray | None:
        """The importance in each cross-validation fold, (features, folds), or None without `cv`."""
        return self._evaluation.folds

    @property
    def metric(self) -> str:
        """The name of the scorer that the importances are measured by, such as "r2"."""
        return self._evaluation.metric

    @property
    def metric_label(self) -> str:
        """The metric's name for people, such as "R²"."""
        return self._evaluation.metric_label

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of all the metrics that were asked for, starting with `metric`."""
        return self._evaluation.metrics

    @property
    def baseline(self) -> float:
        """The model's score on the unshuffled rows."""
        return self._evaluation.baseline

    @property
    def constant(self) -> float:
        """The score of the best constant guess, or NaN if the metric cannot score one."""
        return self._evaluation.constant

    @property
    def rows(self) -> int:
        """The number of rows that the importances come from."""
        return self._evaluation.rows

    @property
    def repeats(self) -> int:
        """The number of shuffles of each feature."""
        return self._evaluation.repeats

    @property
    def seed(self) -> int:
        """The seed from which the shuffles were drawn."""
        return self._evaluation.seed

    @property
    def positive(self) -> Any:
        """The label that counts as positive among two classes, or None."""
        return self._evaluation.positive

    @property
    def ratio(self) -> bool:
        """Whether importances are ratios of losses rather than differences of scores."""
        return self._evaluation.ratio

    @property
    def conditional(self) -> bool:
        """Whether values were swapped only among rows that are alike in the other columns."""
        return self._evaluation.conditional

    @property
    def evaluator(self) -> str:
        """The name of the shortcut that computed the shuffled predictions, such as "linear", or
        "generic" if the model itself was called for each shuffle.
        """
        return self._evaluation.evaluator

    @property
    def title(self) -> str:
        """A few words that name the model and the table, such as "Ridge on test.csv"."""
        return self._evaluation.title

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences for the user on how the input was treated, such as rows that were left out or
        why a metric was chosen.
        """
        return self._evaluation.notes

    @property
    def warnings(self) -> tuple[str, ...]:
        """Sentences that each give a reason to distrust the result, such as correlated columns."""
        return self._evaluation.warnings

    @property
    def origin(self) -> Origin | None:
        """A record of the run's model, table, options, library versions and date, or None for a
        result loaded from JSON.
        """
        return deepcopy(self._evaluation.origin)  # it holds dicts, and is saved with the result

    def __getitem__(self, metric: str) -> "Result":
        """Return the result under one metric, which is worked out if it was not asked for.

        Parameters
        ----------
        metric : str
            One of `metrics`, or the name of any scikit-learn scorer.

        Examples
        --------
        >>> result["neg_mean_absolute_error"].metric_label
        'negative mean absolute error'
        """
        evaluation = self._evaluation
        if metric == self.metric:
            return Result(evaluation.ask(metric=(evaluation.scorer,)))
        if metric not in self.metrics and not isinstance(evaluation.study, Study):
            raise PermglError(
                f"This result has no metric '{printable(metric)}'. "
                f"It has {printable(', '.join(self.metrics))}."
            )
        return self.rescore(evaluation.scorer_named(metric))

    def rescore(self, metric: Any = None, *, ratio: bool | None = None) -> "Result":
        """Return the result of the same shuffles under other metrics, or as ratios.

        Parameters
        ----------
        metric : str, scorer or list of them, optional
            As in `explain`. By default, this result's metrics.
        ratio : bool, optional
            Whether to give loss ratios rather than differences. By default, as in this result.

        Examples
        --------
        >>> result.rescore("neg_mean_squared_error", ratio=True).null
        1.0
        """
        query = self._evaluation.query
        options = Options(metric=metric, ratio=query.ratio if ratio is None else ratio)
        metrics = options.metric or query.metric
        return Result(
            self._evaluation.ask(metric=metrics, ratio=options.ratio, by=(), worst_rows=0)
        )

    def within(self, selected: Any) -> "Result":
        """Return the importances among only the `selected` rows, from the same shuffles. The new
        result holds no rows, so it cannot be split or rescored again.

        Parameters
        ----------
        selected : array-like of bool, shape (rows,), or of int
            A mask over the rows of the X that was given, or positions among them. A pandas mask
            must have the index of that X, in the same order.

        Examples
        --------
        >>> result.within(X_test.sex > 0).rows
        68
        """
        study = self._evaluation.study.with_rows("A selection")
        return Result(self._evaluation.ask(rows=_selected_rows(study, selected)))

    def by(self, column: str) -> Any:
        """Return each feature's importance within each level of a column.

        Parameters
        ----------
        column : str
            The name of the target or of any column of X. Numbers and dates are cut into ranges.

        Returns
        -------
        pandas.DataFrame of shape (levels × features, 8)
            With `level`, `rows`, `feature`, `metric`, `importance`, `more_misses`, `low`, `high`.

        Examples
        --------
        >>> result.by("sex").groupby("level").rows.first().tolist()
        [74, 68]
        """
        if not isinstance(column, str):
            raise bad_option("by", "one column's name", type(column))
        return frames.of(self._evaluation.ask(by=(column,), worst_rows=0).levels[column])

    def performance(self, by: str | None = None) -> Any:
        """Return how well the model does, with nothing shuffled, in each level of a column.

        Parameters
        ----------
        by : str, optional
            The name of the target or of any column of X. Numbers are cut into ranges, and dates
            into periods. By default, all rows form one level.

        Returns
        -------
        pandas.DataFrame with a row for each level
            With `level`, `rows`, `score`, its 95% interval `low` and `high`, `mean_prediction`,
            `mean_target` and `metric`. Two classes add the rates `flagged`, `false_positives` and
            `false_negatives`. A column `sampled` marks figures from a sample of the rows.

        Examples
        --------
        >>> result.performance("sex").rows.tolist()
        [74, 68]
        """
        if by is not None and not isinstance(by, str):
            raise bad_option("by", "one column's name", type(by))
        return frames.of(performance.columns(self._evaluation.performance(by)))

    def proxies(self, column: str) -> "Result":
        """Return a result that shows how well the model's columns predict another column, such as a
        protected attribute, and which of them do.

        permgl fits its default model with `column` as the target, so your own model is not needed.
        The first of the new result's `notes` says which of these proxies your model relies on.

        Parameters
        ----------
        column : str
            A column of X, such as a protected attribute that the model does not take. If the model
            does take it, its other columns are used.

        Examples
        --------
        >>> result.proxies("sex").metric
        'roc_auc'
        """
        from permgl.engine.proxies import proxies_of

        if not isinstance(column, str):
            raise bad_option("column", "one column's name", type(column))
        return Result(proxies_of(self._evaluation, column))

    def worst_rows(self, count: int | None = None) -> Any:
        """Return the rows whose loss each feature's shuffles raise most.

        Parameters
        ----------
        count : int, optional
            How many rows to list for each feature. By default, `explain`'s `worst_rows`, or 10.

        Returns
        -------
        pandas.DataFrame of shape (at most count × features, 6)
            With `feature`, `row`, `target`, `metric`, `importance` and `more_misses`.

        Examples
        --------
        >>> len(result.worst_rows(3).query("feature == 'bmi'"))
        3
        """
        if count is None:
            count = self._evaluation.query.worst_rows or WORST_ROWS
        require_whole("count", count, 1, 2**31)
        worst = self._evaluation.ask(by=(), worst_rows=count).worst
        assert worst is not None
        return frames.of(worst)

    def effect(self, feature: str | int, second: str | int | None = None) -> Any:
        """Return the mean prediction at each value of a feature, or over a grid of two.

        This is the partial dependence. That of two features calls the model, as `pairs` does.

        Parameters
        ----------
        feature : str or int
            A feature's name or position.
        second : str or int, optional
            Another feature, for a grid of up to 20 × 20 points.

        Returns
        -------
        pandas.DataFrame of shape (points, 5), or (points, 4) for two features
            With `value`, `prediction`, its 95% band `low` and `high`, and the `rows` near that
            value. With many classes or outputs, each has its own points, under `class` or `output`.
            A grid has a column for each feature, `prediction`, and the real `rows` in each cell.

        Examples
        --------
        >>> curve = result.effect("bmi")
        >>> bool(curve.prediction.iloc[-1] > curve.prediction.iloc[0])
        True
        >>> result.effect("bmi", "sex").columns.tolist()
        ['bmi', 'sex', 'prediction', 'rows']
        """
        position = self._position(feature)
        if second is not None:
            with meter() as progress:
                surface = self._evaluation.surface(position, self._position(second), progress)
            return frames.of(surface.columns(self.features))
        effect = self._evaluation.effect_of(position)
        if effect is not None:
            return frames.of(effect.columns())
        if self.conditional:
            raise PermglError(
                "Conditional shuffles give no partial dependence, as each row only meets values "
                "near its own. Run again without them."
            )
        self._evaluation.study.with_rows("This effect")
        why = "Each of its values is in only a few rows, or the model gives several labels at once."
        if len(self.members[position]) > 1:
            why = "It is a group of columns, with no one value. Run again without the group."
        raise PermglError(f"{quoted(self.features[position])} has no curve. {why}")

    def regions(self, feature: str | int) -> Any:
        """Return rules on other columns under which a feature matters much more or less.

        Parameters
        ----------
        feature : str or int
            A feature's name or position.

        Returns
        -------
        pandas.DataFrame of shape (regions, 7)
            With `rule`, `rows`, `importance`, `low`, `high`, `relative` and `metric`. It is empty
            if the feature matters about equally everywhere.

        Examples
        --------
        >>> result.regions("bmi").empty
        True
        """
        regions = self._evaluation.region_table(self._position(feature))
        if regions is None:
            self._evaluation.study.with_rows("This feature's regions")
        assert regions is not None
        return frames.of(regions)

    def pairs(self) -> Any:
        """Return the pairs of features that act together, strongest first.

        This calls the model on a sample of rows. A saved result has the pairs that it was saved
        with, and a pickle has them only if `explain` was given `pairs=True`.

        Returns
        -------
        pandas.DataFrame of shape (pairs, 5)
            With the features `first` and `second`, their `strength`, and its 95% interval `low`
            and `high`. The strength is the share of the prediction's variance, on the model's link
            scale, that needs both. `attrs` holds that `scale`, the numbers of pairs `tried` and
            `untried`, and a `note` on the latter. The frame is empty for an additive model.

        Examples
        --------
        >>> result.pairs().empty
        True
        >>> product = permgl.explain(lambda X: X.age * X.bmi + X.bp / 20, X_test)
        >>> product.pairs()[["first", "second"]].values.tolist()
        [['age', 'bmi']]
        """
        with meter() as progress:
            pairs = self._evaluation.pairs(progress)
        frame = frames.of(pairs.columns(self.features))
        frame.attrs.update(
            scale=pairs.scale, tried=pairs.tried, untried=pairs.untried, note=pairs.note
        )
        return frame

    def why(self, row: int, label: Any = None) -> Any:
        """Return how much each feature adds to one row's prediction, as Shapley values.

        This calls the model. A saved result has only the rows that were named in `why`.

        Parameters
        ----------
        row : int
            The row's position in the X that was given, counted from 0.
        label : optional
            The class to explain, or the position of an output. By default it is the positive class
            of two, the predicted class of many, or the first output.

        Returns
        -------
        pandas.DataFrame of shape (features, 4)
            With `feature`, the row's `value`, the `contribution` and its standard `error`, largest
            first. In `attrs`, the mean prediction `start` plus the contributions is `prediction`,
            on the model's link scale, which `scale` names. Of more than 64 features, those that
            move this row least share the last term.

        Examples
        --------
        >>> terms = result.why(0)
        >>> total = terms.attrs["start"] + terms.contribution.sum()
        >>> bool(abs(total - terms.attrs["prediction"]) < 1e-9)
        True
        """
        require_row("row", row)
        with meter() as progress:
            explanation = self._evaluation.why(int(row), label, progress)
        frame = frames.of(explanation.columns())
        frame.attrs.update(
            start=explanation.start,
            prediction=explanation.prediction,
            scale=explanation.scale,
            label=explanation.label,
        )
        return frame

    def mistakes(self, count: int = 10) -> Any:
        """Return the rows that the model predicts worst, the worst first.

        Parameters
        ----------
        count : int
            How many rows to list at most.

        Returns
        -------
        pandas.DataFrame of shape (at most count, 5)
            With `row`, which `why` takes, `target`, `prediction`, `loss`, and the `metric` that the
            loss is. A classifier also gets the `probability` that it gave the true class.

        Examples
        --------
        >>> worst = result.mistakes(3)
        >>> len(result.why(worst.row[0]))
        10
        """
        require_whole("count", count, 1, 2**31)
        with meter() as progress:
            return frames.of(self._evaluation.mistakes(count, progress))

    def to_frame(self) -> Any:
        """Return the importances as a pandas frame, with a row for each metric and feature.

        Examples
        --------
        >>> result.to_frame().columns[:6].tolist()
        ['feature', 'mean', 'std', 'sem', 'low', 'high']
        """
        return frames.importances(self._evaluation)

    def to_text(self, *, details: bool = False) -> str:
        """Return a summary in words and the table of importances, as `permgl run` prints them,
        without notes and warnings.

        Parameters
        ----------
        details : bool, default False
            Whether to list every feature under every metric, with σ, standard errors and p-values.

        Examples
        --------
        >>> "bmi" in result.to_text()
        True
        """
        return terminal.summary(self._evaluation, details)

    def to_csv(self) -> str:
        """Return `to_frame` as CSV, in which no name can run as a spreadsheet's formula.

        Examples
        --------
        >>> result.to_csv()[:16]
        'feature,mean,std'
        """
        return frames.csv_text(self.to_frame())

    def to_json(self) -> str:
        """Return the numbers, effects and regions as JSON, which `permgl.load` can read.

        Examples
        --------
        >>> import json
        >>> json.loads(result.to_json())["metrics"][0]["name"]
        'r2'
        """
        return json.dumps(self._evaluation)

    def to_html(self, *, by: str | Sequence[str] = (), why: int | Sequence[int] = ()) -> str:
        """Return the report: one page that needs no network or script.

        It shows no single row unless that is named in `why`, here or in `explain`.

        Parameters
        ----------
        by : str or list of str, optional
            Columns whose segments the report shows, besides any that `explain` was given.
        why : int or list of int, optional
            Rows whose explanations, with their values, the report shows.

        Examples
        --------
        >>> result.to_html(by="sex").startswith("<!DOCTYPE html>")
        True
        """
        columns = (*self._evaluation.query.by, *Options(by=by).by)
        with meter() as progress:
            result = self._explaining(why).ask(by=columns).answered(progress)
            result.pair_answers(progress)  # the page then finds them in the cache
        return html.page(result)

    def save(
        self,
        path: str | PathLike[str],
        *,
        keep: str | Sequence[str] = (),
        why: int | Sequence[int] = (),
        surfaces: Sequence[tuple[str | int, str | int]] = (),
    ) -> None:
        """Write a .permgl file, which `permgl.load` opens with neither the model nor its library.

        The file holds the table's rows: the target, the model's columns, and any other column that
        `explain` was given in `by`, that a region names, or that is named in `keep`. The model
        is asked for the pairs and the leading ones' surfaces, so that the file has those too.

        Parameters
        ----------
        path : str or path
            The file to write or replace. Its name must end in .permgl.
        keep : str or list of str, optional
            More columns of X to save although the model does not take them.
        why : int or list of int, optional
            Rows whose explanations to save, besides any that `explain` was given.
        surfaces : list of pairs of features, optional
            More pairs for which to save `effect(a, b)`.

        Examples
        --------
        >>> result.save("audit.permgl")
        >>> permgl.load("audit.permgl").baseline == result.baseline
        True
        """
        positions = []
        for pair in surfaces:
            if isinstance(pair, str) or not isinstance(pair, Sequence) or len(pair) != 2:
                raise bad_option("surfaces", 'a list of pairs, such as [("a", "b")]', surfaces)
            positions.append((self._position(pair[0]), self._position(pair[1])))
        with meter() as progress:
            result = self._explaining(why).answered(progress, positions)
            study_file.save(result, path, [keep] if isinstance(keep, str) else keep, progress)

    def __repr__(self) -> str:
        summary = terminal.summary(self._evaluation)
        return "\n".join([summary, *terminal.remarks(self._evaluation)])

    def _repr_html_(self) -> str:
        """Return the short report that a notebook shows."""
        return html.compact(self._evaluation)

    def __getstate__(self) -> dict[str, Any]:
        """Return what a pickle holds: the numbers, but none of the table's rows and no model."""
        return study_file.to_document(self._evaluation)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle of this release or an earlier one."""
        if "format" not in state:
            # The results under `others` have just been restored here, and kept their old fields.
            vars(self)["_pickled_fields"] = state
            others = [vars(other).pop("_pickled_fields") for other in state["others"]]
            state = migrations.from_pickle({**state, "others": others})
        vars(self)["_evaluation"] = study_file.from_document(state)

    def __copy__(self) -> "Result":
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> "Result":
        return self

    def _explaining(self, rows: int | Sequence[int]) -> Evaluation:
        """Return a copy of the wrapped `Evaluation` whose options also ask for the Shapley values
        of `rows`, which are positions in the user's table. Nothing is computed yet.
        """
        query = self._evaluation.query
        why = tuple(dict.fromkeys((*query.why, *Options(why=rows).why)))
        return replace(self._evaluation, query=replace(query, why=why))

    def _position(self, feature: str | int) -> int:
        """Return the position of a feature that is given by its name or its position."""
        if isinstance(feature, int | np.integer) and 0 <= feature < len(self.features):
            return int(feature)
        return find_column(str(feature), self.features, "among its features")


def load(path: str | PathLike[str]) -> Result:
    """Read a result that `Result.save` or `Result.to_json` wrote. No code is run from the file.

    A .permgl file answers every question that needs no model. JSON holds no rows, so it gives only
    the numbers, segments, effects and regions that are written in it.

    Parameters
    ----------
    path : str or path
        A .permgl or .json file from this release or an earlier one.

    Examples
    --------
    >>> result.save("audit.permgl")
    >>> permgl.load("audit.permgl").features[:3]
    ('age', 'sex', 'bmi')
    """
    return Result(study_file.load(path))


def evaluation_of(result: Result) -> Evaluation:
    """Return the internal object that a public `Result` wraps, with its numbers and its run's
    stored predictions, for permgl's own reports and windows.
    """
    return result._evaluation


def with_options(result: Evaluation, asked: Mapping[str, Any]) -> Evaluation:
    """Return a finished result recomputed with the options in `asked`, {name: value}, such as
    another metric. Raise `PermglError` for an option that needs a new run on the model.
    """
    refused = [name for name in asked if name not in FROM_A_STUDY]
    if refused:
        raise PermglError(
            f"A finished result holds no model, so it cannot take {', '.join(refused)}. "
            "Run again on the model and its table."
        )
    options = Options(**asked)
    changes = {name: getattr(options, name) for name in asked}
    if options.metric:
        changes["metric"] = tuple(map(result.scorer_named, options.metric))
        if changes["metric"][0] != result.scorer:  # the stored tables are under another metric
            changes = {"by": (), "worst_rows": 0} | changes
    else:
        changes.pop("metric", None)
    return result.ask(**changes).answered()


def options_of(result: Evaluation) -> Options:
    """Return the options that a finished result was run with (repeats, seed, groups, conditional
    and ratio), for the window's controls to show.
    """
    groups = {}
    for feature, members in zip(result.features, result.members, strict=True):
        if len(members) > 1:
            groups[feature] = members
    return Options(
        repeats=result.repeats,
        seed=result.seed,
        groups=groups or None,
        conditional=result.conditional,
        ratio=result.ratio,
    )


def _selected_rows(study: Study, selected: Any) -> np.ndarray:
    """Return the positions, in the table that the run `study` holds, of the rows that the user
    `selected` by a mask or by positions in their own X. The two differ if rows were dropped or
    sampled.

    Raises `PermglError` if `selected` is malformed, or picks only rows that the run lacks.
    """
    rows = study.rows
    digest = index_digest(selected)
    selected = np.asarray(selected)
    if selected.ndim != 1 or (selected.dtype.kind not in "biu" and len(selected)):
        raise PermglError("Select rows by one True or False for each, or by their positions.")
    ids = rows.ids(np.arange(rows.table.rows))
    count = rows.input_rows
    is_full_length = len(selected) == count if count else len(selected) > ids.max()
    # So many zeros and ones are meant as a mask: as positions, they would repeat two rows.
    if is_full_length and len(selected) > 2 and np.isin(selected, (0, 1)).all():
        selected = selected.astype(bool)

    if selected.dtype == bool:
        if not is_full_length:
            each = f"of the table's {count:,} rows" if count else "row"
            raise PermglError(
                f"The mask has {len(selected):,} entries, and needs one for each {each}."
            )
        if None not in (digest, rows.index_digest) and digest != rows.index_digest:
            raise PermglError(
                "The mask's index differs from that of X, so it may list the rows in another "
                "order. Give mask.loc[X.index], or mask.to_numpy() if it is in the order of X."
            )
        positions = np.flatnonzero(selected[ids])
        any_selected = selected.any()
    else:
        outside = selected[(selected < 0) | (selected >= (count or np.inf))]
        if len(outside):
            raise PermglError(
                f"The table has no row {outside[0]:,}. Give positions, which count its rows from "
                "0, and not the labels of an index."
            )
        positions = np.flatnonzero(np.isin(ids, selected))
        any_selected = len(selected) > 0
    if any_selected and not len(positions):
        where = "in the sample whose predictions were kept" if study.sampled else "scored"
        raise PermglError(f"None of the selected rows was {where}. Select more rows.")
    return positions
