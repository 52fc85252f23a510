"""The adapter of LightGBM's boosters and their scikit-learn wrappers, which reads trees from a
model's text form.
"""

import importlib
import re
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from permgl.models import links
from permgl.models.ensemble import Ensemble, Nodes, Reading, category_codes, set_bits
from permgl.models.library import BoosterAdapter, booster_traits
from permgl.models.links import C_EXPONENTIAL, C_PROBABILITIES, C_SIGMOID, LinkName
from permgl.models.responses import DECISION, PREDICT, PROBA
from permgl.models.schema import Levels, Origins, Schema
from permgl.models.structures import Head, Link, Unsupported
from permgl.support.errors import PermglError
from permgl.tables import Table

_LINKS: dict[str, Link] = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile"), links.identity),
    **dict.fromkeys(("mape", "lambdarank", "rank_xendcg", "custom"), links.identity),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), C_EXPONENTIAL),
    **dict.fromkeys(("binary", "cross_entropy"), C_SIGMOID),
    "multiclass": C_PROBABILITIES,
}
# All the names under which LightGBM takes the number of rounds, and the patience of early stopping.
_ROUND_SETTINGS = re.compile(
    r"num_(iteration|tree|round)s?|n_iter|nrounds|num_boost_round|max_iter"
    r"|early_stopping(_rounds?)?|n_iter_no_change"
)

# The two lowest bits of a split's `decision_type`.
_CATEGORICAL = 1
_DEFAULT_LEFT = 2
# The values of the two bits above those.
_NONE_MISSING = 0
_ZERO_MISSING = 1
_NAN_MISSING = 2
_ZERO = float(np.float32(1e-35))  # LightGBM reads anything that is no larger as zero


class LightGBMAdapter(BoosterAdapter):
    """Adapts LightGBM's `Booster` and its scikit-learn wrappers."""

    libraries = ("lightgbm",)
    suffixes = (".txt", ".model")
    file_format = "LightGBM text"
    offset_keyword = "init_score"

    @property
    def booster(self) -> Any:
        return self.model if self.is_bare else self.model.booster_

    @classmethod
    def supports(cls, model: Any) -> bool:
        # A `CVBooster` claims to have every attribute, and answers each call with a list.
        if type(model).__name__ == "CVBooster":
            raise PermglError("A CVBooster is one model for each fold. Give one of its boosters.")
        return super().supports(model)

    def objective(self) -> tuple[str, int]:
        return self._field("objective"), self.booster.num_model_per_iteration()

    @cached_property
    def _first_round(self) -> str:
        """Return LightGBM's `model_to_string` with only the first boosting round's trees, from
        which the header and parameters are cheap to read.
        """
        return str(self.booster.model_to_string(1))

    def _field(self, name: str) -> str:
        """Return the value of the first `name=value` line in the model's text form, or ""."""
        found = re.search(f"\n{name}=(.*)", self._first_round)
        return found[1] if found else ""

    def _setting(self, name: str) -> str:
        """Return the value of a training parameter as the model's text form lists it, or ""."""
        found = re.search(rf"\n\[{name}: (.*)\]", self._first_round)
        return found[1] if found else ""

    # How it was trained

    @property
    def quantiles(self) -> tuple[float, ...]:
        alpha = self._setting("alpha")
        if self._field("objective").startswith("quantile") and alpha:
            return (float(alpha),)
        return ()

    @property
    def uses_softmax(self) -> bool:
        return self._field("objective").startswith("multiclass ")

    @property
    def link(self) -> LinkName | None:
        objective = self._field("objective").removesuffix(" sigmoid:1")
        return links.NAMES.get(_LINKS.get(objective))

    @property
    def had_offset(self) -> bool:
        # LightGBM adds the target's mean to the first tree, and then records that tree's shrinkage
        # as 1. It skips this if it was given initial scores, or if the mean is 0 on the link scale.
        # In that last case the root's value is 0 too.
        if self._field("objective") not in ("regression", "poisson", "gamma", "tweedie"):
            return False
        root = self._field("internal_value").partition(" ")[0]
        return (
            self._setting("boost_from_average") == "1"
            and self._setting("boosting") == "gbdt"
            and self._field("shrinkage") not in ("", "1")
            and abs(float(root or 0)) > 1e-12
        )

    @property
    def rounds_used(self) -> int | None:
        if self.booster.best_iteration > 0:
            return int(self.booster.best_iteration)
        rounds = int(self.booster.current_iteration())
        return rounds if rounds > self.booster.params.get("num_iterations", rounds) else None

    def fix_rounds(self, estimator: Any) -> None:
        for name in filter(_ROUND_SETTINGS.fullmatch, list(estimator._other_params)):
            del estimator._other_params[name]
        estimator.n_estimators = self.rounds_used

    @property
    def _categorical(self) -> list[int]:
        """Return the positions of the columns that the fit treated as categories."""
        return [int(j) for j in re.findall(r"\d+", self._setting("categorical_feature"))]

    def fit_keywords(self) -> dict[str, Any]:
        if len(self._categorical) == len(self.booster.pandas_categorical or ()):
            return {}  # a new fit finds these by their type
        return {"categorical_feature": self._categorical}

    def traits(self) -> dict[str, str]:
        objective = self._field("objective").partition(" ")[0]
        return booster_traits(objective, self.booster.feature_name(), set(self._categorical))

    # The table that it takes

    def columns(self) -> tuple[tuple[str, ...] | None, int | None]:
        names = self.booster.feature_name()
        # LightGBM makes up names for the columns of an array.
        if all(name == f"Column_{j}" for j, name in enumerate(names)):
            return None, len(names)
        if self.is_bare:
            return tuple(names), len(names)
        return super().columns()

    def follow(self, origins: Origins, schema: Schema, imputed: bool) -> None:
        booster = self.booster
        untouched = origins == list(range(len(origins))) and len(origins) == schema.count
        schema.underscored = untouched and schema.names == tuple(booster.feature_name())
        # LightGBM lists the levels of every column of category type, but not which columns those
        # were. The columns that it splits as categories may be any others.
        stored = booster.pandas_categorical or ()
        lists = [Levels(tuple(values), categorical=True) for values in stored]
        most_levels = max((max(1, len(values)) for values in stored), default=0)
        spans, split = self._code_spans(most_levels)
        if len(spans) == len(lists):
            schema.note(origins, dict(zip(spans, lists, strict=True)))
        elif len(spans) > len(lists) and all(origins[j] is not None for j in spans):
            schema.note([origin for j, origin in enumerate(origins) if j not in spans], {})
            schema.unplaced = lists
            schema.spans = {cast(int, origins[j]): span for j, span in spans.items()}
        elif len(split) == len(lists):
            schema.note(origins, dict(zip(split, lists, strict=True)))

    def _code_spans(self, levels: int) -> tuple[dict[int, tuple[int, int]], list[int]]:
        """Find the columns that may have had pandas' category type in training, which LightGBM does
        not record: those whose training values were whole numbers from 0 to `levels` - 1.

        Returns {position of such a column: (least value, greatest value)}, and the positions of the
        columns that the trees treat as categories.
        """
        spans: dict[int, tuple[int, int]] = {}
        split: list[int] = []
        if not levels:
            return spans, split
        # "[0:4]" is a range of numbers, "-1:2:0:1" lists categories, and "none" never varied.
        for j, info in enumerate(self._field("feature_infos").split()):
            values = np.array(info.strip("[]").replace("none", "0").split(":"), float)
            if info[0] != "[" and info != "none":
                values = values[values >= 0] if values.max() >= 0 else np.zeros(1)
                split.append(j)
            if np.isin(values, np.arange(levels)).all():
                spans[j] = int(values.min()), int(values.max())
        return spans, split

    # Its trees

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
        """Return the functions and class threshold that turn LightGBM's summed leaf values into
        predictions, by `link(sums / rounds * steepness)`. `link` is the objective's inverse link,
        and `steepness` LightGBM's parameter `sigmoid`. `rounds` is 1 unless the model is a random
        forest, which averages its rounds.
        """

        def scaled(link: Link) -> Link:
            if rounds == 1 and steepness == 1:
                return link
            return lambda scores: link(scores / rounds * steepness)

        if self.classes is None or self.is_bare:
            return Head({PREDICT: scaled(link)})
        if link not in (C_SIGMOID, C_PROBABILITIES):
            raise Unsupported("its objective gives no probabilities")
        # The model compares probabilities, which tie where raw scores are very close.
        doubt = 1e-14 * rounds / steepness
        return Head({PROBA: scaled(C_PROBABILITIES), DECISION: links.identity}, 0.0, doubt)

    def _reads_single(self, table: Table) -> bool:
        """Tell whether LightGBM would round the table's values to float32."""
        if table.dtype is None or table.dtype == np.float64:
            return False
        return self.is_bare or table.dtype.kind != "O"  # a wrapper turns objects into float64

    def _coded(self, table: Table) -> dict[int, np.ndarray]:
        """Return {position of a column of category type in `table`: the number that LightGBM gives
        to each row's level, NaN if missing or unseen}.
        """
        columns = {j: table.column(j) for j in table.categorical_columns()}
        levels = self.booster.pandas_categorical
        if levels is None or not table.has_categories:
            levels = [column.cat.categories for column in columns.values()]
        if len(levels) != len(columns):
            raise Unsupported("the table has other categorical columns than it was fitted on")
        return {j: category_codes(columns[j], own) for j, own in zip(columns, levels, strict=True)}

    # Its files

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
    """Parse `body`, the trees' part of a LightGBM model's text form. Return their nodes as flat
    arrays, and whether the model treats zeros as missing values.

    Within each tree, the splits come before the leaves.
    """

    def lines(name: str) -> list[str]:
        return re.findall(f"\n{name}=(.*)", body)

    def numbers(name: str, dtype: type = np.intp) -> np.ndarray:
        return np.fromstring(" ".join(lines(name)).strip(), dtype, sep=" ")

    splits = numbers("num_leaves") - 1
    sizes = 2 * splits + 1
    tree_of = np.repeat(np.arange(len(sizes)), sizes)
    first_leaf = np.cumsum(sizes) - sizes + splits
    is_split = np.arange(sizes.sum()) < first_leaf[tree_of]

    def for_all_nodes(of_splits: np.ndarray, in_leaves: int = 0) -> np.ndarray:
        values = np.full(len(is_split), in_leaves, of_splits.dtype)
        values[is_split] = of_splits
        return values

    def children(name: str) -> np.ndarray:
        child = numbers(name)  # leaf n is written as ~n
        return for_all_nodes(np.where(child < 0, splits[tree_of[is_split]] + ~child, child), -1)

    decision = for_all_nodes(numbers("decision_type"))
    threshold = for_all_nodes(numbers("threshold", float))
    missing = (decision >> 2) & 3
    categorical = (decision & _CATEGORICAL) > 0
    zero_missing = bool((missing == _ZERO_MISSING).any())
    if zero_missing and (categorical | (missing == _NAN_MISSING)).any():
        raise Unsupported("zeros count as missing in only some columns")
    # A split that knows of no missing values reads them as 0; one on categories sends them right.
    default_right = (decision & _DEFAULT_LEFT) == 0
    missing_right = np.where(missing == _NONE_MISSING, threshold < 0, default_right) | categorical

    bitsets = {}
    trees_with_categories = np.flatnonzero(numbers("num_cat")).tolist()
    listed = zip(
        trees_with_categories, lines("cat_threshold"), lines("cat_boundaries"), strict=True
    )
    for tree, words, bounds in listed:
        ends = np.array(bounds.split()[1:], np.intp)
        bitsets[tree] = np.split(np.array(words.split(), np.uint32), ends)
    categories = {
        node: set_bits(bitsets[tree_of[node]][int(threshold[node])])
        for node in np.flatnonzero(categorical).tolist()
    }
    value = np.zeros((len(is_split), 1))
    value[~is_split, 0] = numbers("leaf_value", float)
    nodes = Nodes(
        sizes,
        children("left_child"),
        children("right_child"),
        for_all_nodes(numbers("split_feature")),
        threshold,
        missing_right,
        value,
        categories,
    )
    # The model lists the categories that go left, so those splits are mirrored.
    return nodes.mirror(categorical), zero_missing
