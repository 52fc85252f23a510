"""Reads CatBoost's splits on categorical features as thresholds on columns that are looked up in
tables.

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

from permgl.models.catboost_file import Combination, Counts, Ctr, SavedModel
from permgl.models.structures import Lookup, Unsupported
from permgl.tables import Table

_MULTIPLIER = 0x4906BA494954CB65  # of CatBoost's hash of several parts
_MOST_LEVELS = 1 << 16
_BORDERS, _BUCKETS, _COUNTER = 0, 1, 4  # CatBoost's numbers for the kinds of CTR that are read


class Categories(NamedTuple):
    """A CatBoost model's splits on categorical features, rewritten as thresholds on numeric columns
    that are computed by table lookup.
    """

    codes: dict[int, np.ndarray]  # for each categorical column, the level of each row
    lookups: list[Lookup]
    # These list the model's categorical splits in its own order, which follows the numeric ones.
    column: list[int]
    threshold: list[float]


def read_categories(model: Any, saved: SavedModel, table: Table) -> Categories:
    """Return the categorical splits of the CatBoost `model`, whose file is `saved`, as thresholds
    on columns that are looked up from the categories that occur in `table`.
    """
    codes, examples = _levels(model, table)
    hashes = _level_hashes(saved, table, examples)
    categorical = list(codes)
    numeric = model._get_float_feature_indices()

    found = Categories(codes, [], [], [])
    derived = len(table.names)  # the number of the next derived column
    for feature, level in saved.one_hot_splits():
        column = categorical[feature]
        is_level = (hashes[column] == level).astype(np.uint64)
        keys = np.array([1], np.uint64)
        values = np.array([1, 0], np.float32)
        found.lookups.append(Lookup((column,), (None,), (is_level,), keys, values))
        found.column.append(derived)
        found.threshold.append(0.5)
        derived += 1

    counts = saved.counts()
    for ctr in saved.ctrs():
        columns, thresholds, parts = _parts(ctr.combination, categorical, numeric, hashes)
        known = counts[ctr.combination]
        values = _ctr_values(ctr, known)
        found.lookups.append(Lookup(columns, thresholds, _hash_terms(parts), known.hashes, values))
        found.column.extend([derived] * len(ctr.thresholds))
        found.threshold.extend(ctr.thresholds.tolist())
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


def _level_hashes(
    saved: SavedModel, table: Table, examples: dict[int, np.ndarray]
) -> dict[int, np.ndarray]:
    """Return {column: CatBoost's hash of its category in each of the rows `examples[column]`}.

    CatBoost tells those only in a model's JSON export, so a copy without trees is exported.
    """
    catboost = importlib.import_module("catboost")
    rows = np.unique(np.concatenate(list(examples.values())))
    sample = table.take(rows)
    with TemporaryDirectory(prefix="permgl-") as folder:
        path = Path(folder, "model.json")
        try:
            copy = catboost.CatBoost().load_model(blob=saved.data)
            copy.shrink(0)
            pool = catboost.Pool(sample.X, cat_features=list(examples))
            copy.save_model(str(path), format="json", pool=pool)
        except catboost.CatBoostError as error:
            raise Unsupported("its categorical features could not be exported") from error
        listed = json.loads(path.read_bytes())["features_info"]["cat_features_hash"]
    hash_of = {each["value"]: each["hash"] for each in listed}
    hashes = {}
    for column, own_rows in examples.items():
        levels = np.asarray(sample.column(column), object)[rows.searchsorted(own_rows)]
        texts = [level.decode() if isinstance(level, bytes) else str(level) for level in levels]
        unsigned = np.array([hash_of[text] for text in texts], np.uint32)
        hashes[column] = unsigned.view(np.int32).astype(np.int64)
    return hashes


def _parts(
    combination: Combination,
    categorical: list[int],
    numeric: list[int],
    hashes: dict[int, np.ndarray],
) -> tuple[tuple[int, ...], tuple[float | None, ...], list[np.ndarray]]:
    """Return three sequences with an entry for each feature that a CatBoost statistic groups rows
    by: its column, its threshold (None for a category), and what each of its levels or sides puts
    into the hash.

    `categorical` and `numeric` are the table's columns of each kind, and `hashes` holds the hash of
    each category, by column.
    """
    parts: list[tuple[int, float | None, np.ndarray]] = []
    for feature in combination.categories:
        column = categorical[feature]
        parts.append((column, None, hashes[column]))
    for feature, threshold in combination.numeric_splits:
        parts.append((numeric[feature], threshold, np.array([0, 1], np.int64)))
    for feature, level in combination.one_hot_splits:
        column = categorical[feature]
        parts.append((column, None, (hashes[column] == level).astype(np.int64)))
    columns, thresholds, inputs = zip(*parts, strict=True)
    return columns, thresholds, list(inputs)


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


def _ctr_values(ctr: Ctr, known: Counts) -> np.ndarray:
    """Compute the statistic of categories that `ctr` defines, from the training counts `known`.
    Return a float32 array with a value for each combination of categories in `known`, and a last
    one for any combination that training never saw.
    """
    counts = np.zeros((len(known.counts) + 1, known.counts.shape[1]), np.float32)
    counts[:-1] = known.counts
    totals = counts.sum(axis=1)
    kind = ctr.combination.kind
    if kind == _BORDERS:
        hits = counts[:, ctr.target_class + 1 :].sum(axis=1)
    elif kind == _BUCKETS:
        hits = counts[:, ctr.target_class]
    elif kind == _COUNTER:
        hits = counts[:, 0]
        totals[:] = known.denominator
    else:
        raise Unsupported("it has categorical statistics other than Borders, Buckets and Counter")
    shares = (hits + ctr.prior_hits) / (totals + ctr.prior_total)
    return (shares + ctr.shift) * ctr.scale
