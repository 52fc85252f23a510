"""Carries out each subcommand of `permgl`, such as `run` or `compare`, from its parsed
arguments.
"""

from __future__ import annotations

import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from permgl.clip import ClipOptions
from permgl.options import FROM_A_STUDY, Options, SelectOptions, declared, pick
from permgl.sources import STUDY_SUFFIX, Demo, Files, Saved, Source
from permgl.support import writing
from permgl.support.errors import PermglError, printable
from permgl.support.meter import meter
from permgl.support.progress import Progress

if TYPE_CHECKING:
    from permgl.analysis.comparison import SideBySide
    from permgl.analysis.evaluation import Evaluation
    from permgl.analysis.selected import Selected

_MOST_LIBRARY_WARNINGS = 5


def view(arguments: Namespace) -> int:
    """Carry out `permgl view`: open the window. A bare `permgl` with no display prints the results
    instead. Return the exit status.
    """
    from permgl.frontends.platform import system

    options = _options(arguments)
    if arguments.implied and arguments.window is None and not system.has_display():
        _print(_compute(_source(arguments), options), "table", options)
        _say(f"There is no display, so the results were printed. {system.HOW_TO_GET_A_DISPLAY}")
        return 0
    from permgl.frontends import launch

    source = partial(_source, arguments) if arguments.saved else _source(arguments)
    launch.show(source, options, **_given(arguments, "window"))
    return 0


def run(arguments: Namespace) -> int:
    """Carry out `permgl run`: compute the importances, print them, and write any files named by
    --save, --chart and --report. Return the exit status.
    """
    _check_outputs(arguments)
    source = _source(arguments)
    options = _options(arguments)
    result = _compute(source, options, arguments.scheduler, playback=arguments.save is not None)
    proxies = None
    audited = result
    if arguments.proxies is not None:
        from permgl.engine.proxies import noting_proxies, proxies_of

        with _working() as progress:
            proxies = proxies_of(result, arguments.proxies, progress)
        result = noting_proxies(result, proxies)
    show = partial(_print, audited, arguments.format, options, arguments.details, proxies)
    _deliver(result, arguments, show, proxies)
    return 0


def select(arguments: Namespace) -> int:
    """Carry out `permgl select`: find a small set of a table's columns that predicts about as well
    as all of them, print it, and write any files asked for. Return the exit status.
    """
    _check_outputs(arguments)
    source = pick(Files, _given(arguments))
    options = pick(SelectOptions, _given(arguments))
    with _working(arguments.scheduler) as progress:
        from permgl.engine.selection import selection_of

        selected = selection_of(source, options, progress)
    _deliver(selected, arguments, partial(_print_selection, selected, arguments.format))
    return 0


def record(arguments: Namespace) -> int:
    """Carry out `permgl record`: write the animation of the shuffles, or one picture of it, to a
    file. Return the exit status.
    """
    source = _source(arguments)
    options = _options(arguments)
    from permgl.frontends.recording.record import record as write

    clip = _given(arguments, *(field.name for field, _ in declared(ClipOptions)))
    with _working() as progress:
        write(arguments.out, source, options, progress=progress, **clip)
    _say(f"Wrote {printable(arguments.out)}.")
    return 0


def compare(arguments: Namespace) -> int:
    """Carry out `permgl compare`: load the saved runs, print how they differ, and write any chart
    or report. Return the exit status.
    """
    from permgl.analysis.comparison import side_by_side
    from permgl.comparing import Comparison
    from permgl.report.comparison import warnings as warnings_of
    from permgl.store import study_file

    _check_outputs(arguments)
    paths = arguments.studies
    names = [path.stem for path in paths]
    if len(set(names)) < len(names):
        names = [str(path) for path in paths]
    if len(set(names)) < len(names):
        raise PermglError("A study is named twice. Name each once.")
    with _working():
        found = side_by_side(dict(zip(names, map(study_file.load, paths), strict=True)))
    shown = Comparison(found)
    table = shown.to_text if arguments.details else partial(repr, shown)
    text = {"table": table, "json": shown.to_json, "csv": shown.to_csv}[arguments.format]
    _deliver(found, arguments, lambda: print(text().rstrip("\n"), flush=True))
    if arguments.format != "table":  # which ends with the warnings itself
        for line in warnings_of(found):
            _say(f"Warning: {printable(line)}")
    return 0


def doctor(arguments: Namespace) -> int:
    """Carry out `permgl doctor`: print which parts of permgl, such as its OpenGL window, work on
    this machine. Return the exit status: 0 if all is well, and otherwise 1.
    """
    from permgl.frontends.platform.doctor import report

    text, well = report()
    print(text)
    return 0 if well else 1


COMMANDS = {
    "view": view,
    "run": run,
    "select": select,
    "record": record,
    "compare": compare,
    "doctor": doctor,
}


def _given(arguments: Namespace, *names: str) -> dict[str, Any]:
    """Return {name: value} for the command-line options that are not None, among `names`, or among
    all options if no name is passed.
    """
    values = {name: getattr(arguments, name) for name in names or vars(arguments)}
    return {name: value for name, value in values.items() if value is not None}


def _source(arguments: Namespace) -> Source:
    """Return the input that the command line names: the built-in demo, a saved run, or a table file
    with its model.
    """
    if arguments.table is None:
        return Demo.chosen(**_given(arguments, *(field.name for field, _ in declared(Demo))))
    if arguments.saved:
        from permgl.result import with_options
        from permgl.store import study_file

        asked = {name: value for name, value in _given(arguments).items() if name in FROM_A_STUDY}
        return Saved(with_options(study_file.load(arguments.table), asked), arguments.table)
    return pick(Files, _given(arguments))


def _options(arguments: Namespace) -> Options:
    """Return the `Options` of a run, such as its metric and repeats, from the command line."""
    return pick(Options, _given(arguments))


def _check_outputs(arguments: Namespace) -> None:
    """Raise `PermglError` if a file given to --save, --chart or --report cannot be written, so that
    this is known before the long work.
    """
    from permgl.frontends import export

    if getattr(arguments, "save", None) is not None:
        writing.checked(arguments.save, (STUDY_SUFFIX,))
    if arguments.chart is not None:
        export.check_chart_path(arguments.chart)
    if arguments.report is not None:
        writing.checked(arguments.report, export.REPORT_SUFFIXES)


def _report(
    result: Evaluation | SideBySide | Selected, path: Path, proxies: Evaluation | None
) -> None:
    """Write the HTML report on `result` and any `proxies` to `path`, showing progress while the
    model is called to find the pairs of features that interact.
    """
    from permgl.analysis.evaluation import Evaluation
    from permgl.frontends import export
    from permgl.report import html

    if not isinstance(result, Evaluation):
        export.save_report(result, path)
        return
    with _working() as progress:
        result.pair_answers(progress)
    writing.save_text(html.page(result, proxies), path.expanduser())


def _save(result: Any, path: Path) -> None:
    """Save `result` to `path` as a .permgl file, and say on stderr which of the user's data the
    file holds.
    """
    from permgl.store import study_file

    with _working() as progress:
        study_file.save(result, path.expanduser(), progress=progress)
    _say(f"Wrote {printable(path)}. {study_file.contents(result)}")


def _deliver(
    result: Evaluation | SideBySide | Selected,
    arguments: Namespace,
    show: Callable[[], None],
    proxies: Evaluation | None = None,
) -> None:
    """Call `show` to print a result, then write the files named by --save, --chart and --report.
    Each is written even if an earlier step fails, so that a long run is not lost.

    `proxies`, the result of --proxies, goes into the report.
    """
    from permgl.frontends import export

    with ExitStack() as stack:  # its callbacks run in reverse
        if arguments.report is not None:
            stack.callback(_report, result, arguments.report, proxies)
        if arguments.chart is not None:
            stack.callback(export.save_chart, result, arguments.chart, arguments.light)
        if getattr(arguments, "save", None) is not None:
            stack.callback(_save, result, arguments.save)
        show()


def _compute(
    source: Source, options: Options, scheduler: str | None = None, playback: bool = False
) -> Evaluation:
    """Load `source` and compute its permutation importance while showing progress. `scheduler` is a
    Dask cluster's address, and `playback` also keeps what a window needs to animate the rows.
    """
    with _working(scheduler) as progress:
        from permgl.engine.run import result_of

        return result_of(source, options, progress, playback)


@contextmanager
def _working(scheduler: str | None = None) -> Iterator[Progress]:
    """Yield a progress callback for a long step. Meanwhile, what the model prints goes to stderr,
    and Python warnings are collected, to be shown once each at the end.

    With the address of a `scheduler`, the work may use that Dask cluster.
    """
    with (
        warnings.catch_warnings(record=True) as caught,
        redirect_stdout(sys.stderr),
        meter(always=True) as progress,
        ExitStack() as stack,
    ):
        if scheduler is not None:
            from permgl.support.parallel.processes import connected

            stack.enter_context(connected(scheduler))
        yield progress
    messages = dict.fromkeys(" ".join(str(warning.message).split()) for warning in caught)
    for message in list(messages)[:_MOST_LIBRARY_WARNINGS]:
        _say(f"Warning from a library: {printable(message)}")


def _print(
    result: Evaluation,
    form: str,
    asked: Options,
    details: bool = False,
    proxies: Evaluation | None = None,
) -> None:
    """Print `result` in the `form` "table", "json" or "csv", and its notes and warnings to stderr.
    `details` leaves no table shortened.

    `proxies` is a second result, from --proxies, on which columns predict a protected one. CSV
    holds only one table: that result's, or else an extra one that the options `asked` request, such
    as importances by group of rows, or else the importances.
    """
    from permgl.report import frames, json, terminal

    if form == "json":
        print(json.dumps(result, proxies))
    elif form == "csv":  # one table, though a saved study may hold others
        if proxies is not None:
            table = frames.importances(proxies)
        elif asked.worst_rows and result.worst is not None:
            table = frames.of(result.worst)
        elif asked.by:
            table = frames.of(result.levels[asked.by[0]])
        elif asked.pairs:
            table = frames.of(result.pairs().columns(result.features))
        elif asked.why:
            table = frames.of(result.why(asked.why[0]).columns())
        else:
            table = frames.importances(result)
        print(frames.csv_text(table), end="")
    else:
        print(terminal.everything_asked(result, details))
        if proxies is not None:
            print(f"\n{terminal.proxies(proxies)}")
    print(end="", flush=True)
    for remark in terminal.remarks(result):
        _say(remark)


def _print_selection(selected: Selected, form: str) -> None:
    """Print a selection as a table, JSON or CSV, and its notes and warnings to stderr."""
    from permgl.report import frames, selection

    if form == "json":
        print(selection.dumps(selected), flush=True)
    elif form == "csv":
        print(frames.csv_text(frames.of(selection.feature_columns(selected))), end="", flush=True)
    else:
        print(selection.text(selected), flush=True)
    for remark in selection.remarks(selected):
        _say(remark)


def _say(text: str) -> None:
    """Print a message to stderr, so that stdout holds only the results."""
    print(text, file=sys.stderr)
