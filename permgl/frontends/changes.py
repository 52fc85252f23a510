"""Which options a window can change, and the request that a change makes."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from permgl.frontends.run_request import RESCORING, Run
from permgl.options import Options
from permgl.sources import Files, Source

_OF_THE_TEST = frozenset(each.name for each in fields(Options))


def refusal(run: Run | None, source: Source, name: str) -> str:
    """Why an option of the test or of the source cannot be changed; empty if it can.

    Every control, key and cure asks here.
    """
    if name in RESCORING:
        result = run and run.cloud.replay.result
        if result and not result.labelled:
            return "There is no target, so there is no score to change."
        if result and name == "ratio" and result.best is None:
            return f"A ratio compares losses, and the best {result.metric_label} is not known."
        return ""
    if run is not None and run.problem is None:
        return "This needs the model, and the result on show came without it."
    if name == "ignore" and not (isinstance(source, Files) and source.model is None):
        return "Only the default model of an opened table can be fitted again without a column."
    if name not in _OF_THE_TEST and name not in vars(source):
        return "This is a choice for a table of your own."
    return ""


def changed_request(
    source: Source, options: Options, changes: Mapping[str, Any]
) -> tuple[Source, Options]:
    """The source is the same object unless one of its own options changes."""
    # An automatic group holds all of a column's relatives and leaves nothing to condition on, so
    # each of the two replaces the other.
    if changes.get("conditional") and options.groups == "auto":
        options = replace(options, groups=None)
    if changes.get("groups") == "auto":
        options = replace(options, conditional=False)
    options = replace(options, **{k: v for k, v in changes.items() if k in _OF_THE_TEST})
    own = {name: value for name, value in changes.items() if name not in _OF_THE_TEST}
    if "ignore" in own and isinstance(options.groups, Mapping):
        left = {
            g: [c for c in all_ if c not in own["ignore"]] for g, all_ in options.groups.items()
        }
        options = replace(options, groups={group: some for group, some in left.items() if some})
    return replace(source, **own) if own else source, options
