"""A result back from the JSON that this or an earlier version wrote."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import IO, Any, TypeVar

import numpy as np

from permgl.analysis.curves import MISSING, Effect
from permgl.analysis.importances import Columns, Importances
from permgl.metrics.registry import label_of
from permgl.report.json import FORMAT
from permgl.support.errors import PermglError
from permgl.support.limits import require_memory

T = TypeVar("T", bound=Importances)

_BYTES_PER_CHARACTER = 8  # about what parsed JSON takes
_NUMBERS = {"importance", "more_misses", "low", "high", "relative"}


def load(stream: IO[bytes], kind: type[T], name: str) -> T:
    """The result in an open file, which messages call `name`. It has no study."""
    require_memory(_BYTES_PER_CHARACTER * os.fstat(stream.fileno()).st_size, f"Reading '{name}'")
    document = json.load(stream)
    require_format(document, FORMAT, name)
    first, *others = (kind(**_fields(document, metric)) for metric in document["metrics"])
    place, worst = first.features.index, document.get("worst_rows")
    return replace(
        first,
        others=tuple(others),
        notes=tuple(document["notes"]),
        warnings=tuple(document["warnings"]),
        levels={column: _columns(rows) for column, rows in document.get("by", {}).items()},
        worst=None if worst is None else _columns(worst, "feature", "row", "target", "metric"),
        kept_effects={place(f): _effect(each) for f, each in document.get("effects", {}).items()},
        kept_regions={
            place(feature): _columns(rows, "rule", "rows", "importance", "low", "high")
            for feature, rows in document.get("regions", {}).items()
        },
    )


def require_format(document: Mapping[str, Any], newest: int, name: str) -> None:
    """Refuse a file that a later version wrote."""
    if document["format"] > newest:
        raise PermglError(
            f"'{name}' has format {document['format']}, and this version of permgl reads formats "
            f"up to {newest}. Upgrade permgl."
        )


def _fields(document: Mapping[str, Any], metric: Mapping[str, Any]) -> dict[str, Any]:
    features = metric["features"]
    withheld = tuple(each.get("withheld") or "" for each in features)
    return {
        **{key: document[key] for key in ("evaluator", "conditional", "positive")},
        "rows": int(document["rows"]),
        "seed": int(document["seed"]),
        "title": document.get("title", ""),
        "metric": metric["name"],
        "metric_label": metric.get("label") or label_of(metric["name"]),
        "baseline": float(np.array(metric["baseline"], float)),  # null becomes NaN
        "constant": float(np.array(metric["constant"], float)),
        "ratio": metric["ratio"],
        "best": metric.get("best"),
        "features": tuple(str(each["name"]) for each in features),
        "members": tuple(tuple(each["columns"]) for each in features),
        "drops": _numbers(features, "drops").reshape(len(features), document["repeats"]),
        "interval": np.array([each["interval"] or [None] * 2 for each in features], float),
        "indistinct": np.array([each["indistinct"] for each in features], bool),
        "withheld": withheld if "withheld" in features[0] else (),
        "unsized": tuple(j for j, each in enumerate(features) if each.get("uncertain")),
        "folds": _numbers(features, "folds") if "folds" in features[0] else None,
    }


def _numbers(records: Sequence[Mapping[str, Any]], key: str) -> np.ndarray:
    return np.array([record[key] for record in records], float)


def _columns(records: Sequence[Mapping[str, Any]], *if_empty: str) -> Columns:
    return {
        key: _numbers(records, key) if key in _NUMBERS else [record[key] for record in records]
        for key in (records[0] if records else if_empty)
    }


def _effect(described: Mapping[str, Any]) -> Effect:
    curve, kind = described["curve"], described["kind"]
    named = (point.get("class", point.get("output")) for point in curve)
    outputs = tuple(dict.fromkeys(output for output in named if output is not None))
    points = curve[: len(curve) // max(1, len(outputs))]

    def value(written: Any) -> Any:
        if written is None or written == MISSING:
            return MISSING
        return datetime.fromisoformat(written) if kind == "date" else written

    prediction, high = (
        _numbers(curve, key).reshape(-1, len(points)).T for key in ("prediction", "high")
    )
    return Effect(
        kind,
        tuple(value(point["value"]) for point in points),
        prediction,
        high - prediction,
        np.array([point["rows"] for point in points]),
        outputs,
        described["scale"],
        float(np.array(described["interaction"], float)),
        described["direction"],
    )
