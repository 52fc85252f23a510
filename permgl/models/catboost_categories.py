"""CatBoost's splits on categorical features, as tables from which their values are looked up.

CatBoost splits on a category in two ways. A *one-hot* split tests for one level. A *CTR* is a
statistic of the training rows that share the row's levels in some categorical features, and its
sides of some other splits. The model keeps the counts behind each CTR under a hash of those parts.
Both become derived columns here.
"""

import importlib
import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from permgl.models.structures import Lookup, Unsupported
from permgl.tables import Table

_MULTIPLIER = 0x4906BA494954CB65  # of CatBoost's hash of several parts
_MOST_LEVELS = 1 << 16


class Categories(NamedTuple):
    """A CatBoost model's splits on categorical features, rewritten as thresholds on numeric columns
    that are computed by table lookup.
    """

    codes: dict[int, np.ndarray]  # for each categorical column, the level of each row
    lookups: list[Lookup]
    # These list the model's categorical splits in its own order, which follows the numeric ones.
    column: list[int]
    threshold: list[float]


def read_categories(model: Any, table: Table) -> Categories:
    """Read a model's categorical splits as lookups, for the levels that occur in a table."""
    codes, examples = _levels(model, table)
    exported = _export(model, table, examples)
    features = exported["features_info"]
    hash_of = {each["value"]: each["hash"] for each in features["cat_features_hash"]}
    hashes = {}
    for column, rows in examples.items():
        levels = np.asarray(table.take(rows).column(column), object)
        unsigned = np.array([hash_of[str(level)] for level in levels], np.uint32)
        hashes[column] = unsigned.view(np.int32).astype(np.int64)

    found = Categories(codes, [], [], [])
    derived = len(table.names)  # the number of the next derived column
    for feature in features["categorical_features"]:
        column = feature["flat_feature_index"]
        for value in feature.get("values", ()):
            is_level = (hashes[column] == value).astype(np.uint64)
            keys = np.array([1], np.uint64)
            values = np.array([1, 0], np.float32)
            found.lookups.append(Lookup((column,), (None,), (is_level,), keys, values))
            found.column.append(derived)
            found.threshold.append(0.5)
            derived += 1

    for ctr in features.get("ctrs", ()):
        columns, thresholds, parts = _parts(ctr["elements"], features, hashes)
        keys, values = _ctr_entries(ctr, exported["ctr_data"][ctr["identifier"]])
        found.lookups.append(Lookup(columns, thresholds, _hash_terms(parts), keys, values))
        found.column.extend([derived] * len(ctr["borders"]))
        found.threshold.extend(ctr["borders"])
        derived += 1
    return found


def _levels(model: Any, table: Table) -> tuple[dict[int, np.ndarray], dict[int, np.ndarray]]:
    """Return two dicts keyed by categorical column position: each row's category as a code from 0,
    and for each code the position of one row that has it. Too many categories raise `Unsupported`.
    """
    import pandas as pd

    codes = {}
    examples = {}
    for column in model.get_cat_feature_indices():
        values = np.asarray(table.column(column))
        codes[column], levels = pd.factorize(values, use_na_sentinel=False)
        if len(levels) > _MOST_LEVELS:
            raise Unsupported("a categorical feature has too many levels")
        examples[column] = np.empty(len(levels), np.intp)
        examples[column][codes[column]] = np.arange(table.rows)
    return codes, examples


def _export(model: Any, table: Table, examples: dict[int, np.ndarray]) -> dict[str, Any]:
    """Return the model's JSON export, which also lists the hashes of the examples' levels."""
    catboost = importlib.import_module("catboost")
    rows = np.unique(np.concatenate(list(examples.values())))
    with TemporaryDirectory(prefix="permgl-") as folder:
        path = Path(folder, "model.json")
        try:
            pool = catboost.Pool(table.take(rows).X, cat_features=list(examples))
            model.save_model(str(path), format="json", pool=pool)
        except catboost.CatBoostError as error:
            raise Unsupported("its categorical features could not be exported") from error
        return dict(json.loads(path.read_bytes()))


def _parts(
    elements: list[dict[str, Any]], features: dict[str, Any], hashes: dict[int, np.ndarray]
) -> tuple[tuple[int, ...], tuple[float | None, ...], list[np.ndarray]]:
    """Return the columns, thresholds (None for categories) and possible hash inputs of `elements`,
    the features that one CTR (CatBoost's target statistic for categories) combines.

    `features` is the JSON export's description of the columns, and `hashes` holds the hash of each
    category, by column.
    """
    columns = []
    thresholds: list[float | None] = []
    parts = []
    for element in elements:
        if element["combination_element"] == "float_feature":
            feature = features["float_features"][element["float_feature_index"]]
            columns.append(feature["flat_feature_index"])
            thresholds.append(element["border"])
            parts.append(np.array([0, 1], np.int64))
            continue
        feature = features["categorical_features"][element["cat_feature_index"]]
        columns.append(feature["flat_feature_index"])
        thresholds.append(None)
        own = hashes[columns[-1]]
        if element["combination_element"] == "cat_feature_value":
            parts.append(own)
        else:
            parts.append((own == element["value"]).astype(np.int64))
    return tuple(columns), tuple(thresholds), parts


def _hash_terms(parts: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """Return each int64 array in `parts` times its power of CatBoost's multiplier M, as uint64, so
    that adding one entry from each gives CatBoost's hash of that combination.

    For each part in turn, CatBoost sets hash = M * (hash + M * part), modulo 2**64.
    """
    terms = []
    for place, part in enumerate(parts):
        factor = pow(_MULTIPLIER, len(parts) - place + 1, 2**64)
        terms.append(part.view(np.uint64) * np.uint64(factor))
    return tuple(terms)


def _ctr_entries(ctr: dict[str, Any], data: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return the hashes of the category combinations seen in training, and CatBoost's float32
    target statistic (CTR) for each, then one for unseen ones.
    """
    entries = data["hash_map"]  # a hash as text, then its counts, and so on
    stride = data["hash_stride"]
    known = np.array([int(text) for text in entries[::stride]], np.uint64)
    counts = np.array([entries[place::stride] for place in range(1, stride)], np.float32)
    target = ctr["target_border_idx"]
    if ctr["ctr_type"] == "Borders":
        hits = counts[target + 1 :].sum(axis=0)
        totals = counts.sum(axis=0)
    elif ctr["ctr_type"] == "Buckets":
        hits = counts[target]
        totals = counts.sum(axis=0)
    elif ctr["ctr_type"] == "Counter":
        hits = counts[0]
        totals = np.full(len(known), data["counter_denominator"], np.float32)
    else:
        raise Unsupported(f"it has categorical statistics of the type {ctr['ctr_type']}")

    # A combination that training never saw has no hits. It is put last.
    unseen_total = data["counter_denominator"] if ctr["ctr_type"] == "Counter" else 0
    hits = np.append(hits, np.float32(0))
    totals = np.append(totals, np.float32(unseen_total))
    shares = (hits + ctr["prior_numerator"]) / (totals + ctr["prior_denomerator"])
    return known, (shares + ctr["shift"]) * ctr["scale"]
