"""The Python interface: compute importances, watch them in a window, or record them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from permgl.errors import PermglError
from permgl.meter import meter
from permgl.options import Options
from permgl.sources import Demo, Given, Source

if TYPE_CHECKING:
    from permgl.data.problem import Task
    from permgl.engine.result import Result

Metric = str | Callable[..., float]
Groups = Mapping[str, Sequence[str]] | Literal["auto"] | None


def explain(
    model: Any,
    X: Any,
    y: Any,
    *,
    metric: Metric | Sequence[Metric] | None = None,
    repeats: int = 10,
    seed: int = 0,
    groups: Groups = None,
    conditional: bool = False,
    ratio: bool = False,
    by: str | Sequence[str] = (),
    worst_rows: int = 0,
    task: Task | None = None,
    positive: Any = None,
    sample_weight: Any = None,
    max_rows: int | None = None,
    n_jobs: int = -1,
) -> Result:
    """Measure how much a model's score drops when each column of X is shuffled.

    Columns are matched to the model by name and labels to its classes. What had to be done is
    in the result's `notes`, and reasons for doubt are in its `warnings`. X and y stay unchanged.

    Parameters
    ----------
    model : fitted estimator, LightGBM or XGBoost booster, or function from X to predictions
    X : array, pandas or polars frame, or sparse matrix of shape (rows, columns)
        Rows that the model was not fitted on.
    y : array-like of shape (rows,) or (rows, outputs)
        The true values. Rows without one are left out.
    metric : str, callable or a list of them, optional
        scikit-learn's scorer names, or scorers `f(model, X, y)`. By default accuracy or R², and
        ROC AUC where one class holds 90% of the rows.
    repeats : int
        Shuffles of each feature (K).
    seed : int
        Draws the same shuffles as scikit-learn's `random_state`.
    groups : dict or "auto", optional
        Columns to shuffle together, as `{"size": ["x", "y"]}`. "auto" groups related columns.
    conditional : bool
        Swap values only among rows that are alike in the other columns.
    ratio : bool
        Report the loss divided by the baseline loss, instead of the difference.
    by : str or list of str
        Columns, or y's name ("y" if it has none), whose levels get importances of their own in
        `Result.by`. A column need not be one that the model takes.
    worst_rows : int
        How many of the rows that each feature breaks most to keep for `Result.worst_rows`.
    task : "classification" or "regression", optional
        Needed only where neither the model nor y settles it.
    positive : label, optional
        The positive one of two classes. By default 1, or else the later in sorted order.
    sample_weight : array-like of shape (rows,), optional
    max_rows : int, optional
        Score a random sample of at most this many rows.
    n_jobs : int
        Workers; -1 uses every core. The result does not depend on it.

    Returns
    -------
    Result
        `mean`, `std`, `sem`, `interval` and `drops` for each of `features`. Larger always means
        more reliance.

    Raises
    ------
    PermglError
        A ValueError that names the cause and the cure.
    """
    options = _options(locals())
    from permgl.engine.run import run

    with meter() as progress:
        return run(Given(model, X, y, task, positive).load(progress), options, progress)


def show(
    model: Any = None,
    X: Any = None,
    y: Any = None,
    *,
    window: Literal["qt", "glfw"] = "qt",
    preset: str | None = None,
    rows: int | None = None,
    noise: float | None = None,
    metric: Metric | Sequence[Metric] | None = None,
    repeats: int = 10,
    seed: int = 0,
    groups: Groups = None,
    conditional: bool = False,
    ratio: bool = False,
    task: Task | None = None,
    positive: Any = None,
    sample_weight: Any = None,
    max_rows: int | None = None,
    n_jobs: int = -1,
) -> Any:
    """Watch the permutation test of a model in a window; with no model, that of the demo.

    Parameters
    ----------
    window : "qt" or "glfw"
        The explorer with its dock, or a bare window that is driven by keys.
    preset, rows, noise : optional
        The demo's example ("basic"), its size (20,000) and its share of flipped labels (0.1).

    The other parameters are those of `explain`.

    Returns
    -------
    The window where an event loop keeps it alive, as in a notebook. Elsewhere the call lasts
    until the window is closed.
    """
    source, options = _source(locals()), _options(locals())
    from permgl.frontends import launch

    return launch.show(source, options, window)


def record(
    path: str | PathLike[str],
    model: Any = None,
    X: Any = None,
    y: Any = None,
    *,
    seconds: float | None = None,
    fps: int = 30,
    size: tuple[int, int] = (1280, 720),
    preset: str | None = None,
    rows: int | None = None,
    noise: float | None = None,
    metric: Metric | Sequence[Metric] | None = None,
    repeats: int = 10,
    seed: int = 0,
    groups: Groups = None,
    conditional: bool = False,
    ratio: bool = False,
    task: Task | None = None,
    positive: Any = None,
    sample_weight: Any = None,
    max_rows: int | None = None,
    n_jobs: int = -1,
) -> None:
    """Record the permutation test of a model, or with only a path of the demo. Needs no display.

    Parameters
    ----------
    path : str or path
        A .mp4 or .gif file for the animation, or a .png for one picture.
    seconds : float, optional
        The animation's length. By default it suits the number of trials.
    fps : int
        Frames a second.
    size : (width, height)
        In pixels.

    The other parameters are those of `show` and `explain`.
    """
    source, options = _source(locals()), _options(locals())
    from permgl.frontends.recording.record import record as write

    with meter() as progress:
        write(path, source, options, seconds=seconds, fps=fps, size=size, progress=progress)


def _source(arguments: Mapping[str, Any]) -> Source:
    def given(*names: str) -> dict[str, Any]:
        return {name: arguments[name] for name in names if arguments[name] is not None}

    inputs, demo = given("model", "X", "y"), given("preset", "rows", "noise")
    if not inputs:
        if stray := given("task", "positive", "sample_weight"):
            raise PermglError(f"The demo takes no {', '.join(stray)}. Give a model, X and y too.")
        return Demo.chosen(**demo)
    if len(inputs) < 3:
        raise PermglError("Give the model, X and y together, or none of them for the demo.")
    if demo:
        raise PermglError(
            f"Only the demo takes {', '.join(demo)}. To score fewer of your rows, use max_rows."
        )
    return Given(**inputs, **given("task", "positive"))


def _options(arguments: Mapping[str, Any]) -> Options:
    plain = ("repeats", "seed", "conditional", "ratio", "max_rows", "n_jobs")
    X, groups = arguments["X"], arguments["groups"]
    if isinstance(groups, Mapping):
        groups = {name: _by_name(members, X) for name, members in groups.items()}
    return Options(
        metrics=_several(arguments["metric"]),
        groups=groups,
        by=_several(arguments.get("by")),
        worst_rows=arguments.get("worst_rows", 0),
        sample_weight=_weights(arguments["sample_weight"], arguments["X"], arguments["y"]),
        **{name: arguments[name] for name in plain},
    )


def _several(value: Any) -> tuple[Any, ...]:
    return () if value is None else tuple(value) if isinstance(value, list | tuple) else (value,)


def _by_name(members: Any, X: Any) -> list[Any]:
    """Positions in a frame become names here, before its columns are put in the model's order."""
    names = list(getattr(X, "columns", ()))
    at = dict(enumerate(names)) if all(isinstance(name, str) for name in names) else {}
    listed = isinstance(members, Iterable) and not isinstance(members, str)
    return [
        at.get(int(member), member) if isinstance(member, Integral) else member
        for member in (members if listed else [members])
    ]


def _weights(weights: Any, X: Any, y: Any) -> Any:
    """The weights of the rows that have a target, as the others are left out."""
    if weights is None:
        return None
    import numpy as np

    from permgl.data import target as labels

    labels.require_same_order(X, weights, "sample_weight")
    weights, truth = np.asarray(weights), np.asarray(y)
    kept = labels.present(truth) if weights.ndim and weights.shape == truth.shape[:1] else None
    return weights if kept is None else weights[kept]
