"""Computes the results that a window asks for, and says which of its options can be changed.

Where all rows would take long, a request is answered twice: first from a random sample, exactly as
`max_rows` would answer it, and then from all rows.
"""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from time import monotonic
from typing import Any

from permgl.analysis.evaluation import Evaluation, evaluate
from permgl.data.problem import Problem
from permgl.engine.quick_sample import quick_rows
from permgl.engine.run import run
from permgl.frontends.jobs import ModelLock
from permgl.loading import load
from permgl.metrics.offers import on_offer
from permgl.models.refit import why_not_refittable
from permgl.options import Options
from permgl.playback.cloud import Cloud
from permgl.playback.growth import table_rows
from permgl.playback.replay import Replay
from permgl.report import charting
from permgl.report.text import rows_in_words
from permgl.scene.supply import warm_up
from permgl.sources import Demo, Files, Own, Saved, Source
from permgl.study.query import Query
from permgl.support.errors import PermglError
from permgl.support.progress import Progress

RESCORING = frozenset({"metric", "ratio"})  # the options that need no call to the model
FOLDS = 5  # on which a user's model is fitted again without some columns

_NO_MODEL = "This needs the model, and the result on show came without it."
_TEST_OPTIONS = frozenset(each.name for each in fields(Options))  # any other is the source's


@dataclass(frozen=True, eq=False)
class Request:
    """What a window is asked to compute: a source of rows and a model, and the shuffle options."""

    source: Source
    options: Options
    whole: bool = True  # whether all rows are to follow a first answer from a sample
    lock: ModelLock = field(default_factory=ModelLock)
    unrefitted: Own | None = None  # the user's source, while copies of its model stand in for it

    def changed(self, changes: Mapping[str, Any], shown: "Run | None") -> "Request":
        """Return a copy of the request with `changes`, {option name: new value}, made to its
        shuffle options or to its source of table and model. `shown` is the result on show, if any,
        from which the names of grouped columns are read.

        The source stays the same object unless one of its fields changes. A user's fitted model
        needs all its columns, so ignoring one switches to cross-validation, which refits copies of
        it.
        """
        options = self.options
        # An automatic group holds all of a column's relatives and leaves nothing to condition on,
        # so each of the two replaces the other.
        if changes.get("conditional") and options.groups == "auto":
            options = replace(options, groups=None)
        if changes.get("groups") == "auto":
            options = replace(options, conditional=False)
        of_test = {name: changes[name] for name in changes.keys() & _TEST_OPTIONS}
        of_source = {name: changes[name] for name in changes.keys() - _TEST_OPTIONS}
        options = replace(options, **of_test)
        if "ignore" in changes and isinstance(options.groups, Mapping):
            groups = _groups_without(options.groups, changes["ignore"], shown)
            options = replace(options, groups=groups)
        if not of_source:
            return replace(self, options=options)
        source = self.source
        original = self.unrefitted
        if "ignore" in changes and isinstance(source, Own):
            if original is not None and set(changes["ignore"]) == set(original.ignore):
                of_source["cv"] = original.cv
                original = None
            elif getattr(source, "model", None) is not None and not source.refits:
                of_source["cv"] = FOLDS
                original = source
        source = replace(source, **of_source)
        return replace(self, source=source, options=options, unrefitted=original)

    def calling(self, problem: Problem, progress: Progress) -> AbstractContextManager[Progress]:
        """Return a context manager that keeps other threads from calling `problem`'s model, unless
        it is thread-safe. It yields the callback to use in place of `progress` meanwhile.
        """
        if problem.model is not None and problem.model.is_trusted:
            return nullcontext(progress)
        return self.lock.held(progress)


@dataclass(frozen=True, eq=False)
class Run:
    """A computed result as a window holds it: the request that it answers, the points to draw, and
    the loaded table and model, which the next request can use again.
    """

    request: Request
    problem: Problem | None  # with all its rows, so that nothing is loaded twice; None if saved
    cloud: Cloud
    scored: Evaluation  # as it came from the model, whatever metric is on show
    metrics: Mapping[str, Any]  # scorers or their names to choose from, by label
    seconds: float  # how long it took to load and to score
    provisional: bool = False  # whether it is from a sample, although all rows were asked for

    @property
    def source(self) -> Source:
        """The description of the table and model that this result came from, such as their files or
        a built-in demo.
        """
        return self.request.source

    @property
    def replay(self) -> Replay:
        """The result together with its rows and shuffles, arranged for the animation."""
        return self.cloud.replay

    @property
    def result(self) -> Evaluation:
        """The importances under the metric that the window shows at present."""
        return self.cloud.replay.result

    @property
    def sample_in_words(self) -> str:
        """A phrase such as "a random sample of 20,000 of 5,000,000 rows"."""
        return rows_in_words(self.scored.study.scored, table_rows(self.scored))

    @cached_property
    def why_not_refittable(self) -> str:
        """The reason why the model cannot be fitted again on fewer columns, or "" if it can."""
        if self.problem is None or self.problem.model is None:
            return _NO_MODEL
        if not self.result.labelled:
            return "There is no target to fit the model to."
        if isinstance(self.source, Files) and self.source.model is None:
            return ""
        return why_not_refittable(self.problem.model.model)

    def calling(self, progress: Progress) -> AbstractContextManager[Progress]:
        """Return a context manager that keeps other threads from calling this result's model,
        unless it is thread-safe. It yields the callback to use in place of `progress` meanwhile.
        """
        if self.problem is None:
            return nullcontext(progress)
        return self.request.calling(self.problem, progress)

    def file_name(self, name: str) -> str:
        """Return the file name to suggest for an export: `name`, with "-of-a-sample" added if this
        is only the quick first result from a sample.
        """
        return f"{name}-of-a-sample" if self.provisional else name

    def has_trials_for(self, request: Request) -> bool:
        """Return whether `request` can be answered from this result's stored predictions, because
        it has the same source and differs at most in the metric or in asking for ratios.
        """
        if request.source is not self.source:
            return False
        return differing(request.options, self.request.options) <= RESCORING


def runs_for(request: Request, last: Run | None, progress: Progress) -> Iterator[Run]:
    """Yield the results for a window's `request`: perhaps a quick one from a sample, then that of
    all rows.

    `last` is the result on show, or None. Its table, model and predictions are used again where
    they serve.
    """
    started = monotonic()
    source = request.source
    if last is not None and last.source is not source:
        last = None
    first = None
    if last is not None and last.has_trials_for(request):
        first = _rescored(last, request, progress)
    if first is None and isinstance(source, Saved):
        first = _ready_to_show(request, None, source.result, last, started, progress)
    if first is not None and not first.provisional:
        yield first
        return

    problem = last.problem if last and last.problem else load(source, progress)
    if first is None:
        sample = _of_a_sample(request, problem, progress)
        if sample is not None:
            first = _ready_to_show(request, problem, sample, last, started, progress)
            first = replace(first, provisional=True)
    if first is not None:
        if last is None or first.cloud is not last.cloud:
            yield first
        if not request.whole:
            return
    with request.calling(problem, progress) as calling:
        result = run(problem, request.options, calling, playback=True)
    yield _ready_to_show(request, problem, result, first or last, started, progress)


def refusal(run: Run | None, source: Source, name: str) -> str:
    """Return a sentence on why the window cannot change the option `name`, such as "metric", or ""
    if it can. `run` is the result on show, if any, and `source` the table and model last asked for.
    """
    if run is not None and is_loading(run, source):
        return "Another table is being opened."
    if name in RESCORING:
        if run is None:
            return ""
        if not run.result.labelled:
            return "There is no target, so there is no score to change."
        if name == "ratio" and run.result.best is None:
            return f"A ratio compares losses, and the best {run.result.metric_label} is not known."
        return ""
    if run is not None and run.problem is None:
        return _NO_MODEL
    if name == "ignore" and run is not None and isinstance(source, Own):
        return run.why_not_refittable
    if name not in _TEST_OPTIONS and name not in vars(source):
        return "This is a choice for a table of your own."
    return ""


def is_loading(run: Run, source: Source) -> bool:
    """Return whether `source`, the data last asked for, is another table than that of `run`, the
    result on show. All built-in demos count as one table.
    """
    if isinstance(source, Demo) and isinstance(run.source, Demo):
        return False
    return not same_table(run.source, source)


def same_table(one: Source, other: Source) -> bool:
    """Return whether two descriptions of data name the same table (the same file and target, demo
    or object), whatever their other options.
    """
    if isinstance(one, Files) and isinstance(other, Files):
        return (one.table, one.target) == (other.table, other.target)
    if isinstance(one, Demo) and isinstance(other, Demo):
        return one.preset == other.preset
    if hasattr(one, "X") and hasattr(other, "X"):
        return one.X is other.X
    return one is other


def differing(one: Options, other: Options) -> set[str]:
    """Return the names of the fields, such as "repeats", in which two sets of options differ."""
    return {name for name, value in vars(one).items() if value != vars(other)[name]}


def _of_a_sample(request: Request, problem: Problem, progress: Progress) -> Evaluation | None:
    """Compute importances on a random sample of `problem`'s rows, as a quick first result. Return
    None if all rows would be quick anyway, or if the sample raises PermglError.
    """
    with request.calling(problem, progress) as calling:
        rows = quick_rows(problem, request.options)
        if rows is None:
            return None
        try:
            return run(problem, replace(request.options, max_rows=rows), calling, playback=True)
        except PermglError:  # it may lack a rare class; if all rows fail too, they will say why
            return None


def _rescored(last: Run, request: Request, progress: Progress) -> Run | None:
    """Return the `last` run with its stored predictions scored again by `request`'s metric and
    ratio setting, or None if that fails and the model can be run instead.
    """
    options = request.options
    if not differing(options, last.request.options):
        return last
    progress("Scoring the same trials again", 0.0)
    query = Query(options.metric or last.scored.query.metric, options.ratio)
    try:
        result = evaluate(last.scored.study, query)
    except PermglError:
        if last.problem is None:
            raise
        return None
    charting.effects(result)
    return replace(last, request=request, cloud=last.cloud.rescored(Replay.of_result(result)))


def _ready_to_show(
    request: Request,
    problem: Problem | None,
    result: Evaluation,
    last: Run | None,
    started: float,
    progress: Progress,
) -> Run:
    """Wrap `result` in a `Run`, first computing the mean-prediction curves and plot arrays that its
    first frames need.

    `started` is the `monotonic` time at which the computation began. The list of metrics on offer
    is taken over from the `last` run, if there is one.
    """
    seconds = monotonic() - started
    progress("Finding the effects", 0.0)
    charting.effects(result)
    cloud = Cloud(Replay.of_result(result))
    warm_up(cloud, progress)
    metrics = last.metrics if last else _metrics_on_offer(result)
    return Run(request, problem, cloud, result, metrics, seconds)


def _metrics_on_offer(result: Evaluation) -> dict[str, Any]:
    """Return {label: metric} for `result`'s metrics and, if it has a target, for the standard ones
    that can be computed from its stored predictions.
    """
    labels = [each.metric_label for each in (result, *result.others)]
    metrics = dict(zip(labels, result.query.metric, strict=True))
    if result.labelled:
        study = result.study.with_rows("Another metric")
        metrics |= on_offer(study.truth, study.rows.task == "classification")
    return metrics


def _groups_without(
    groups: Mapping[str, Any], columns: tuple[str, ...], shown: Run | None
) -> dict[str, list[str]]:
    """Return `groups`, {group name: its columns}, without the named `columns`, and without any
    group that is then empty.

    The user may have given positions, which shift when a column is left out. So each group's
    columns are named as in `shown`, the result on show, if that has the group.
    """
    named = {}
    if shown is not None and shown.request.options.groups is groups:
        named = dict(zip(shown.scored.features, shown.scored.members, strict=True))
    remaining = {}
    for name, members in groups.items():
        kept = [member for member in named.get(str(name), members) if member not in columns]
        if kept:
            remaining[name] = kept
    return remaining
