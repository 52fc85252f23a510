"""LightGBM's boosters and their scikit-learn wrappers. Trees are read from a model's text form."""

import importlib
import re
from pathlib import Path
from typing import Any, cast

import numpy as np

from permgl.models import links
from permgl.models.boosters import EXP, PROBABILITIES, SIGMOID, BoosterAdapter
from permgl.models.ensemble import Ensemble, Nodes, Reading, category_codes, set_bits
from permgl.models.responses import DECISION, PREDICT, PROBA
from permgl.models.schema import Levels, Origins, Schema
from permgl.models.structures import Head, Link, Unsupported
from permgl.support.errors import PermglError
from permgl.tables import Table

_LINKS: dict[str, Link] = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile"), links.identity),
    **dict.fromkeys(("mape", "lambdarank", "rank_xendcg", "custom"), links.identity),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), EXP),
    **dict.fromkeys(("binary", "cross_entropy"), SIGMOID),
    "multiclass": PROBABILITIES,
}

# The bits of a split's `decision_type`, and the values of the two above them.
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NONE_MISSING, _ZERO_MISSING, _NAN_MISSING = range(3)
_ZERO = float(np.float32(1e-35))  # anything no larger is zero to LightGBM


class LightGBMAdapter(BoosterAdapter):
    libraries = ("lightgbm",)
    suffixes = (".txt", ".model")
    file_format = "LightGBM text"

    @property
    def booster(self) -> Any:
        return self.model if self.is_bare else self.model.booster_

    @classmethod
    def supports(cls, model: Any) -> bool:
        """`CVBooster` has every attribute, and answers each call with a list."""
        if type(model).__name__ == "CVBooster":
            raise PermglError("A CVBooster is one model for each fold. Give one of its boosters.")
        return super().supports(model)

    def objective(self) -> tuple[str, int]:
        name = self.booster.dump_model(num_iteration=1).get("objective", "")
        return name, self.booster.num_model_per_iteration()

    def columns(self) -> tuple[tuple[str, ...] | None, int | None]:
        names = self.booster.feature_name()
        # LightGBM invents names for the columns of an array.
        invented = all(name == f"Column_{j}" for j, name in enumerate(names))
        if invented or self.is_bare:
            return None if invented else tuple(names), len(names)
        return super().columns()

    def follow(self, origins: Origins, schema: Schema, imputed: bool) -> None:
        booster = self.booster
        untouched = origins == list(range(len(origins))) and len(origins) == schema.count
        schema.underscored = untouched and schema.names == tuple(booster.feature_name())
        lists = [Levels(tuple(v), categorical=True) for v in booster.pandas_categorical or ()]
        # LightGBM lists the levels of every column of category type, but not which columns those
        # were. The columns that it splits as categories may be any others.
        spans, split = self._code_spans(max((len(each.values or [0]) for each in lists), default=0))
        if len(spans) == len(lists):
            schema.note(origins, dict(zip(spans, lists, strict=True)))
        elif len(spans) > len(lists) and all(origins[j] is not None for j in spans):
            schema.note((None if j in spans else each for j, each in enumerate(origins)), {})
            schema.unplaced = lists
            schema.spans = {cast(int, origins[j]): span for j, span in spans.items()}
        elif len(split) == len(lists):
            schema.note(origins, dict(zip(split, lists, strict=True)))

    def _code_spans(self, levels: int) -> tuple[dict[int, tuple[int, int]], list[int]]:
        """The range of each column that may have held the codes of so many levels.

        Also returns the columns that are split as categories.
        """
        found = re.search("\nfeature_infos=(.*)", self.booster.model_to_string(1))
        spans, split = {}, []
        # "[0:4]" is a range of numbers, "-1:2:0:1" lists categories, and "none" never varied.
        for j, info in enumerate(found[1].split() if found and levels else ()):
            values = np.array(info.strip("[]").replace("none", "0").split(":"), float)
            if info[0] != "[" and info != "none":
                values = values[values >= 0] if values.max() >= 0 else np.zeros(1)
                split.append(j)
            if np.isin(values, np.arange(levels)).all():
                spans[j] = int(values.min()), int(values.max())
        return spans, split

    @property
    def tree_count(self) -> int:
        return int(self.booster.num_trees())

    def structure(self, table: Table) -> Ensemble:
        if not self.is_bare and any(k.startswith("pred_early") for k in self.model.get_params()):
            raise Unsupported("its predictions stop early")
        # Like `predict`, this ends at the best iteration.
        header, _, body = self.booster.model_to_string().partition("\nTree=")
        body = body.rpartition("\nend of trees")[0]
        settings = dict(line.partition("=")[::2] for line in header.split("\n"))
        objective, *options = settings.get("objective", "custom").split()
        if objective not in _LINKS or "sqrt" in options:
            raise Unsupported(f"its objective is {settings['objective']}")
        if "\nis_linear=1" in body or not body:
            raise Unsupported("it has linear leaves, or no trees")

        nodes, zero_missing = _nodes(body)
        channels = int(settings["num_tree_per_iteration"])
        rounds = len(nodes.sizes) // channels if "average_output" in settings else 1
        steepness = float(dict(option.split(":") for option in options).get("sigmoid", 1))
        reading = Reading(
            single=self._reads_single(table),
            coded=self._coded(table),
            missing=(-_ZERO, _ZERO) if zero_missing else (np.nan, np.nan),
            lowest_category=float(np.nextafter(-1, 0)),
        )
        head = self._head(_LINKS[objective], rounds, steepness)
        channel = np.arange(len(nodes.sizes)) % channels
        return Ensemble(nodes, reading, np.zeros(channels), head, channel)

    def _head(self, link: Link, rounds: int, steepness: float) -> Head:
        """A random forest's sums are divided by its `rounds`, except in its raw scores."""

        def scaled(link: Link) -> Link:
            if rounds == 1 and steepness == 1:
                return link
            return lambda scores: link(scores / rounds * steepness)

        if self.classes is None or self.is_bare:
            return Head({PREDICT: scaled(link)})
        if link not in (SIGMOID, PROBABILITIES):
            raise Unsupported("its objective gives no probabilities")
        # The model compares probabilities, which tie where raw scores are very close.
        doubt = 1e-14 * rounds / steepness
        return Head({PROBA: scaled(PROBABILITIES), DECISION: links.identity}, 0.0, doubt)

    def _reads_single(self, table: Table) -> bool:
        """An array is read as float32 unless it is float64, which a wrapper makes of objects."""
        dtype = table.dtype
        return dtype is not None and dtype != np.float64 and (self.is_bare or dtype.kind != "O")

    def _coded(self, table: Table) -> dict[int, np.ndarray]:
        columns = {j: table.column(j) for j in table.categorical_columns()}
        levels = self.booster.pandas_categorical
        if levels is None or not table.has_categories:
            levels = [column.cat.categories for column in columns.values()]
        if len(levels) != len(columns):
            raise Unsupported("the table has other categorical columns than it was fitted on")
        return {j: category_codes(columns[j], own) for j, own in zip(columns, levels, strict=True)}

    @classmethod
    def reads(cls, path: Path, start: bytes) -> bool:
        return start.startswith(b"tree")

    @classmethod
    def read(cls, path: Path) -> Any:
        lightgbm = importlib.import_module("lightgbm")
        text = path.read_text(encoding="utf-8")
        # LightGBM crashes on trees that break off, and without the last lines forgets its levels.
        whole = "\nparameters:" not in text or "end of parameters" in text
        if "end of trees" not in text or not whole:
            raise EOFError("the file ends too early")
        return lightgbm.Booster(model_str=text)


def _nodes(body: str) -> tuple[Nodes, bool]:
    """The trees, each with its splits before its leaves, and whether zeros count as missing."""

    def lines(name: str) -> list[str]:
        return re.findall(f"\n{name}=(.*)", body)

    def numbers(name: str, dtype: type = np.intp) -> np.ndarray:
        return np.fromstring(" ".join(lines(name)).strip(), dtype, sep=" ")

    splits = numbers("num_leaves") - 1
    sizes = 2 * splits + 1
    tree_of = np.repeat(np.arange(len(sizes)), sizes)
    inner = np.arange(sizes.sum()) < (np.cumsum(sizes) - sizes + splits)[tree_of]

    def spread(values: np.ndarray, fill: int = 0) -> np.ndarray:
        full = np.full(len(inner), fill, values.dtype)
        full[inner] = values
        return full

    def children(name: str) -> np.ndarray:
        child = numbers(name)
        return spread(np.where(child < 0, splits[tree_of[inner]] + ~child, child), -1)

    decision, threshold = spread(numbers("decision_type")), spread(numbers("threshold", float))
    missing, mirrored = decision >> 2 & 3, decision & _CATEGORICAL > 0
    zero_missing = bool((missing == _ZERO_MISSING).any())
    if zero_missing and (mirrored | (missing == _NAN_MISSING)).any():
        raise Unsupported("zeros count as missing in only some columns")
    # A split that knows of no missing values reads them as 0; one on categories sends them right.
    goes_right = np.where(missing == _NONE_MISSING, threshold < 0, decision & _DEFAULT_LEFT == 0)

    # The model lists the categories that go left, so those splits are mirrored.
    bitsets = {
        tree: np.split(np.array(words.split(), np.uint32), np.array(bounds.split()[1:], np.intp))
        for tree, words, bounds in zip(
            np.flatnonzero(numbers("num_cat")).tolist(),
            lines("cat_threshold"),
            lines("cat_boundaries"),
            strict=True,
        )
    }
    categories = {
        node: set_bits(bitsets[tree_of[node]][int(threshold[node])])
        for node in np.flatnonzero(mirrored).tolist()
    }
    value = np.zeros((len(inner), 1))
    value[~inner, 0] = numbers("leaf_value", float)
    nodes = Nodes(
        sizes,
        children("left_child"),
        children("right_child"),
        spread(numbers("split_feature")),
        threshold,
        goes_right | mirrored,
        value,
        categories,
    )
    return nodes.mirror(mirrored), zero_missing
