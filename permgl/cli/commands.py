"""What each command does with its arguments."""

from __future__ import annotations

import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

from permgl.errors import printable
from permgl.loading import load
from permgl.meter import meter
from permgl.options import Options, declared, pick
from permgl.progress import Progress
from permgl.sources import Demo, Files, Source

if TYPE_CHECKING:
    from permgl.engine.result import Result

_MOST_LIBRARY_WARNINGS = 5
_MOST_LEVELS_ACROSS = 6


def view(arguments: Namespace) -> int:
    from permgl.frontends.platform import system

    source, options = _source(arguments), _options(arguments)
    if arguments.implied and arguments.window is None and not system.has_display():
        _print(_compute(source, options, None), "table")
        _say(f"There is no display, so the results were printed. {system.HOW_TO_GET_A_DISPLAY}")
        return 0
    from permgl.frontends import launch

    launch.show(source, options, **_given(arguments, "window"))
    return 0


def run(arguments: Namespace) -> int:
    source, options = _source(arguments), _options(arguments)
    if arguments.chart is not None:
        from permgl.frontends import export

        export.check_chart_path(arguments.chart)
    result = _compute(source, options, arguments.scheduler)
    try:
        _print(result, arguments.format)
    finally:  # the chart is wanted even if the reader of stdout has gone
        if arguments.chart is not None:
            export.save_chart(result, arguments.chart)
    return 0


def record(arguments: Namespace) -> int:
    source, options = _source(arguments), _options(arguments)
    from permgl.frontends.recording.record import record as write

    picture = _given(arguments, "seconds", "fps", "size", "plot")
    with _working() as progress:
        write(arguments.out, source, options, progress=progress, **picture)
    _say(f"Wrote {printable(arguments.out)}.")
    return 0


def doctor(arguments: Namespace) -> int:
    from permgl.frontends.platform.doctor import report

    text, well = report()
    print(text)
    return 0 if well else 1


COMMANDS = {"view": view, "run": run, "record": record, "doctor": doctor}


def _given(arguments: Namespace, *names: str) -> dict[str, Any]:
    """The options that were given: those named, or all."""
    values = {name: getattr(arguments, name) for name in names or vars(arguments)}
    return {name: value for name, value in values.items() if value is not None}


def _source(arguments: Namespace) -> Source:
    if arguments.table is None:
        return Demo.chosen(**_given(arguments, *(field.name for field, _ in declared(Demo))))
    return pick(Files, _given(arguments))


def _options(arguments: Namespace) -> Options:
    return pick(Options, _given(arguments))


def _compute(source: Source, options: Options, scheduler: str | None) -> Result:
    with ExitStack() as stack:
        progress = stack.enter_context(_working())
        if scheduler is not None:
            from permgl.parallel.processes import connected

            stack.enter_context(connected(scheduler))
        from permgl.engine.run import run as run_trials

        return run_trials(load(source, progress), options, progress)


@contextmanager
def _working() -> Iterator[Progress]:
    """Show progress, keep a talkative model off stdout, and give each of its warnings once."""
    with (
        warnings.catch_warnings(record=True) as caught,
        redirect_stdout(sys.stderr),
        meter(always=True) as progress,
    ):
        yield progress
    messages = dict.fromkeys(" ".join(str(warning.message).split()) for warning in caught)
    for message in list(messages)[:_MOST_LIBRARY_WARNINGS]:
        _say(f"Warning from a library: {printable(message)}")


def _print(result: Result, form: str) -> None:
    from permgl.report import frames, text

    details = {} if form == "json" else _details(result, wide=form == "table")
    if form == "json":
        print(result.to_json())
    elif form == "csv":
        print("".join(map(frames.csv_text, details.values())) or result.to_csv(), end="")
    else:
        print(result.to_text(), *text.regions(result), sep="\n")
        for heading, frame in details.items():
            print(f"\n{heading}\n\n{_aligned(frame)}")
    print(end="", flush=True)
    for remark in text.remarks(result):
        _say(remark)


def _details(result: Result, wide: bool) -> dict[str, Any]:
    """The frames that --by and --worst-rows asked for, by heading."""
    from permgl.report.frames import level_grid

    frames = {}
    for name in result.levels:
        levels = result.by(name)
        metrics = " or ".join(levels["metric"].unique())
        heading = printable(f"{'Drop in ' * result.labelled}{metrics} by {name}")
        few = wide and len(levels) <= _MOST_LEVELS_ACROSS * len(result.features)
        frames[heading] = level_grid(result, levels).reset_index() if few else levels
    return frames if result.worst is None else {**frames, "Worst rows": result.worst_rows()}


def _aligned(frame: Any) -> str:
    if frame.empty:
        return "None."
    safe = frame.map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
    return str(safe.to_string(index=False, float_format="{:z.4f}".format))


def _say(text: str) -> None:
    print(text, file=sys.stderr)
