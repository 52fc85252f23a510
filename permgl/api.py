"""The Python interface: compute importances, watch or record them, and select columns."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from permgl.clip import ClipOptions
from permgl.options import Options, SelectOptions, bad_option, declared, pick
from permgl.sources import Demo, Given, Saved, Source
from permgl.support.errors import PermglError
from permgl.support.meter import meter

if TYPE_CHECKING:
    from permgl.result import Result
    from permgl.selecting import Selection

F = TypeVar("F", bound=Callable[..., Any])


def _taking(*kinds: Any, results: bool = False) -> Callable[[F], F]:
    """Return a decorator for a public function that ends in `**options`. It adds the option fields
    of the dataclasses `kinds` to the function's signature and, at "{options}", to its docstring,
    and makes it refuse other keywords.

    Options that only add to a returned `Result`, such as `by`, are left out unless `results` is
    true.
    """
    chosen = [
        (field, option)
        for kind in kinds
        for field, option in declared(kind)
        if option.python and (results or not option.only_results)
    ]

    def decorate(function: F) -> F:
        own = inspect.signature(function)
        keywords = [
            inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
            for field, _ in chosen
            if field.name not in own.parameters
        ]
        signature = own.replace(parameters=[*list(own.parameters.values())[:-1], *keywords])

        @wraps(function)
        def checked(*arguments: Any, **named: Any) -> Any:
            signature.bind(*arguments, **named)
            return function(*arguments, **named)

        lines = (
            f"{field.name}\n{textwrap.indent(textwrap.fill(o.help, 90), '    ')}"
            for field, o in chosen
            if field.name not in own.parameters
        )
        checked.__doc__ = (inspect.getdoc(function) or "").replace("{options}", "\n".join(lines))
        checked.__signature__ = signature  # type: ignore[attr-defined]
        return cast(F, checked)

    return decorate


@_taking(Options, Given, results=True)
def explain(model: Any, X: Any, y: Any = None, **options: Any) -> Result:
    """Measure how much a model's score drops when each column of X is shuffled.

    Columns are matched to the model by name and labels to its classes. What had to be done is
    in the result's `notes`, and reasons for doubt are in its `warnings`. X and y stay unchanged.

    Parameters
    ----------
    model : fitted estimator, booster, or function from X to predictions
    X : array, pandas or polars frame, or sparse matrix of shape (rows, columns)
        Rows that the model was not fitted on.
    y : array-like of shape (rows,) or (rows, outputs), optional
        The true values. Rows without one are left out. With no y at all, an importance is how far
        the model's own predictions move.
    {options}

    Returns
    -------
    Result
        `mean`, `std`, `sem`, `interval` and `drops` for each of `features`. Larger always means
        more reliance.

    Raises
    ------
    PermglError
        A ValueError that names the cause and how to fix it.

    Examples
    --------
    >>> import permgl
    >>> from sklearn import datasets, linear_model
    >>> X, y = datasets.load_diabetes(return_X_y=True, as_frame=True)
    >>> result = permgl.explain(linear_model.Ridge(alpha=0.01), X, y, cv=5)
    >>> result.mean.shape, result.interval.shape
    ((10,), (10, 2))
    >>> str(result.verdicts[result.features.index("bmi")])
    'helps'
    """
    source = pick(Given, options, model=model, X=X, y=y)
    chosen = _options(options, X)
    from permgl.engine.run import result_of
    from permgl.result import Result

    with meter() as progress:
        return Result(result_of(source, chosen, progress))


@_taking(SelectOptions, Given)
def select(estimator: Any, X: Any, y: Any, cv: Any = 5, **options: Any) -> Selection:
    """Find a small set of columns with which a refitted model scores about as well as with all.

    One fold is held out, and gives the scores. On the other folds, copies of the estimator are
    fitted on fewer and fewer columns. The estimator, X and y stay unchanged.

    Parameters
    ----------
    estimator : scikit-learn estimator or pipeline, fitted or not
        A pipeline may pick columns by name or by position.
    X : array, pandas or polars frame, or sparse matrix of shape (rows, columns)
    y : array-like of shape (rows,) or (rows, outputs)
    cv : int or scikit-learn splitter
        At least three folds. The last one is held out.
    {options}

    Returns
    -------
    Selection
        `kept` and `dropped` name the columns. `score` and `full_score` are the held-out scores with
        the kept columns and with all, and `interval` is that of their difference.

    Examples
    --------
    >>> import permgl
    >>> from sklearn import datasets, linear_model
    >>> X, y = datasets.load_diabetes(return_X_y=True, as_frame=True)
    >>> selection = permgl.select(linear_model.Ridge(alpha=0.01), X, y)
    >>> "bmi" in selection.kept, "age" in selection.dropped
    (True, True)
    """
    if y is None:
        raise PermglError("Selection refits the model, which needs the true values. Give y.")
    source = pick(Given, options, model=estimator, X=X, y=y, cv=5 if cv is None else cv)
    if not source.refits:
        raise bad_option("cv", "a number of folds or a scikit-learn splitter", cv)
    chosen = pick(SelectOptions, _with_named_groups(options, X))
    from permgl.engine.selection import SelectionRun
    from permgl.selecting import Selection

    with meter() as progress:
        return Selection(SelectionRun(source, chosen, progress))


@_taking(Demo, Options, Given)
def show(
    model: Any = None,
    X: Any = None,
    y: Any = None,
    *,
    window: Literal["qt", "glfw", "notebook"] = "qt",
    **options: Any,
) -> Any:
    """Watch the permutation test of a model or a finished result; with neither, of the demo.

    Parameters
    ----------
    model, X, y
        As in `explain`. In place of all three, a `Result` or the path of a saved one.
    window : "qt", "glfw" or "notebook"
        The explorer with its dock, a bare window that is driven by keys, or that scene in a
        notebook's cell. A notebook with no display always gets the last.
    {options}

    Returns
    -------
    The window where an event loop keeps it alive, as in a notebook. Elsewhere the call lasts
    until the window is closed.

    Examples
    --------
    >>> permgl.show(preset="twin")  # doctest: +SKIP
    >>> permgl.show(model, X_test, y_test)  # doctest: +SKIP
    """
    source = _source(model, X, y, options)
    chosen = _options(options, X)
    from permgl.frontends import launch

    return launch.show(source, chosen, window)


@_taking(ClipOptions, Demo, Options, Given)
def record(
    path: str | PathLike[str], model: Any = None, X: Any = None, y: Any = None, **options: Any
) -> None:
    """Record the permutation test of a model or a finished result, or else of the demo.

    It needs no display. A notebook also shows the clip in its cell.

    Parameters
    ----------
    path : str or path
        A .mp4 or .gif file for the animation, or a .png for one picture.
    model, X, y
        As in `show`.
    {options}

    Examples
    --------
    >>> from pathlib import Path
    >>> permgl.record("demo.png", rows=500, size=(640, 360))
    >>> Path("demo.png").exists()
    True
    """
    source = _source(model, X, y, options)
    chosen = _options(options, X)
    clip = vars(pick(ClipOptions, options))
    from permgl.frontends.notebook.cell import show_clip
    from permgl.frontends.recording.record import record as write

    with meter() as progress:
        written = write(path, source, chosen, progress=progress, **clip)
    show_clip(written)


def _source(model: Any, X: Any, y: Any, options: Mapping[str, Any]) -> Source:
    """Return what the arguments of `show` or `record` ask to display: `Saved` if `model` is a
    result or its path, `Demo` if there is no model, X or y, and else `Given`. Raise if they are
    incomplete, or if `options` do not suit that choice.
    """

    def given(kind: Any) -> dict[str, Any]:
        values = {field.name: options.get(field.name) for field, _ in declared(kind)}
        return {name: value for name, value in values.items() if value is not None}

    if model is not None and X is None and y is None:
        from permgl.result import Result, evaluation_of, load, with_options

        path = Path(model) if isinstance(model, str | PathLike) else None
        result = model if path is None else load(path)
        if isinstance(result, Result):
            asked = given(Demo) | given(Given) | given(Options)
            return Saved(with_options(evaluation_of(result), asked), path)
    if model is None and X is None and y is None:
        stray = given(Given)
        if stray:
            raise PermglError(f"The demo takes no {', '.join(stray)}. Give a model, X and y too.")
        return Demo.chosen(**given(Demo))
    if model is None or X is None:
        raise PermglError(
            "Give the model, X and y together, or a result, or none of them for the demo."
        )
    stray = given(Demo)
    if stray:
        raise PermglError(
            f"Only the demo takes {', '.join(stray)}. To score fewer of your rows, use max_rows."
        )
    return pick(Given, options, model=model, X=X, y=y)


def _options(options: Mapping[str, Any], X: Any) -> Options:
    """Return the `Options` of a run, such as its metric and repeats, picked out of all the keywords
    in `options`. Positions of X's columns in `groups` are converted to names.
    """
    return pick(Options, _with_named_groups(options, X))


def _with_named_groups(options: Mapping[str, Any], X: Any) -> Mapping[str, Any]:
    """Return the keywords `options` with the column positions in a `groups` dict converted to the
    names that X has for them, since the columns may later be put in another order.
    """
    groups = options.get("groups")
    if not isinstance(groups, Mapping):
        return options
    return {**options, "groups": {name: _by_name(own, X) for name, own in groups.items()}}


def _by_name(members: Any, X: Any) -> list[Any]:
    """Return one group's `members`, a column or several, as a list in which positions are replaced
    by X's column names. Positions stay if X has no text names.
    """
    names = list(getattr(X, "columns", ()))
    if isinstance(members, str) or not isinstance(members, Iterable):
        members = [members]
    if not all(isinstance(name, str) for name in names):
        return list(members)
    name_at = dict(enumerate(names))
    return [
        name_at.get(int(member), member) if isinstance(member, Integral) else member
        for member in members
    ]
