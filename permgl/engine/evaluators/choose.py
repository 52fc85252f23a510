"""Chooses how a model's predictions for shuffled rows are computed: in the quickest way that is
exact for it, such as from its trees or coefficients, or else by calling it.
"""

import numpy as np

from permgl.engine.evaluators.base import Evaluator, Job
from permgl.engine.evaluators.batched import BatchedEvaluator, batch_rows, new_share
from permgl.engine.evaluators.checks import CheckedEvaluator, treats_rows_alone
from permgl.engine.evaluators.linear import LinearEvaluator
from permgl.engine.evaluators.pipeline import (
    ColumnwiseEvaluator,
    RecomputingEvaluator,
    can_compare,
    learnt_lineage,
)
from permgl.engine.evaluators.whole_table import Recipients, WholeTableEvaluator
from permgl.engine.evaluators.wrapper import WrapperEvaluator
from permgl.models import Adapter
from permgl.models.ensemble import Ensemble
from permgl.models.structures import (
    Chain,
    Linear,
    RbfMachine,
    Structure,
    SymmetricTrees,
    Unsupported,
    Wrapper,
)
from permgl.support.parallel.threads import evenly
from permgl.tables import Table

FEWEST_KERNEL_TERMS = 10_000_000  # a smaller job is done by the model sooner than numba loads
MOST_BYTES = 1 << 30  # of a transformed table; a larger one is transformed batch by batch
_SHORT_TABLE = 2048  # rows, up to which the cost of a call is worth sharing between trials
_FEW_NEW_ROWS = 0.7  # a share of new rows below which batches spare enough predictions
_ALL_NEW_ROWS = 0.95  # and one above which they spare next to none


def choose(model: Adapter, table: Table, job: Job) -> Evaluator:
    """Return the quickest evaluator (the object that predicts shuffled rows) for `model` on
    `table`. If it could differ from plain calls of the model, it is wrapped so that its `check`
    compares a sample with the model's own predictions.
    """
    evaluator = _quickest(model, table, job)
    if isinstance(evaluator, WholeTableEvaluator):
        return evaluator
    if isinstance(evaluator, BatchedEvaluator) and model.is_trusted:
        return evaluator
    return CheckedEvaluator(evaluator, model, table, job)


def shortcut(model: Adapter, table: Table, job: Job) -> Evaluator:
    """Return the fast evaluator made for this kind of model, such as trees or a linear one, or
    raise `Unsupported` with the reason.
    """
    try:
        return _for_structure(model, table, job)
    # Adapters read private attributes, which an unfitted model or another version may lack. Where
    # the model itself refuses the table, the generic evaluator is about to report that.
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise Unsupported(f"it could not be read ({type(error).__name__}: {error})") from error


def _quickest(model: Adapter, table: Table, job: Job) -> Evaluator:
    """Return the quickest object for predicting shuffled rows of `table`: one that works from the
    model's trees, coefficients or steps if possible, or else one that calls the model. In that case
    the reason is appended to `job.declined`.
    """
    try:
        return shortcut(model, table, job)
    except Unsupported as reason:
        job.declined.append(f"{model.name} took no shortcut, as {reason}.")
    if model.is_trusted:
        # Where a batch would be just one whole trial, a reused copy spares assembling it.
        is_one_batch = job.fold is None and table.rows == batch_rows(table)
        if is_one_batch and new_share(table, job.repeats) > _ALL_NEW_ROWS:
            return WholeTableEvaluator(model, table, job, derive_labels=True)
        return BatchedEvaluator(model, table, job)
    whole = WholeTableEvaluator(model, table, job)
    own = Recipients(table, job).own
    batches_pay = own.rows <= _SHORT_TABLE or new_share(table, job.repeats) < _FEW_NEW_ROWS
    if batches_pay and treats_rows_alone(model, own, whole.baseline):
        return BatchedEvaluator(model, table, job, whole.baseline)
    return whole


def _for_structure(model: Adapter, table: Table, job: Job) -> Evaluator:
    """Return the fast evaluator for the kind of `model` (linear, trees, RBF kernel, combination of
    models or pipeline), or raise `Unsupported`. Those that load numba are imported late.
    """
    if len(model.steps) < 2:
        trees = model.tree_count
        if trees and not job.repays(trees):
            raise Unsupported("the job is too small to repay reading the trees")
    structure = _structure(model, table, job)
    if isinstance(structure, Linear):
        return LinearEvaluator(structure, model, table, job)
    if isinstance(structure, Ensemble):
        from permgl.engine.evaluators.trees.evaluator import TreeEvaluator

        return TreeEvaluator(structure, model, table, job)
    if isinstance(structure, SymmetricTrees):
        from permgl.engine.evaluators.symmetric import SymmetricEvaluator

        return SymmetricEvaluator(structure, model, table, job)
    if isinstance(structure, RbfMachine):
        if job.predictions * len(structure.vectors) < FEWEST_KERNEL_TERMS:
            raise Unsupported("the job is too small to repay loading the compiled kernel")
        from permgl.engine.evaluators.rbf import RbfEvaluator

        return RbfEvaluator(structure, model, table, job)
    if isinstance(structure, Wrapper):
        return WrapperEvaluator(structure, model, table, job, _quickest)
    assert isinstance(structure, Chain)
    return _for_pipeline(structure, table, job)


def _structure(model: Adapter, table: Table, job: Job) -> Structure:
    """Return the model's fitted parts, such as its trees or coefficients, in a library-neutral
    form. Tree ensembles are cached in `job.read_trees` where they do not depend on the table.
    """
    if job.read_trees is None:
        return model.structure(table)
    key = id(model.model)
    if key in job.read_trees:
        return job.read_trees[key][1]
    structure = model.structure(table)
    # Coded columns belong to this table's rows. The model is held so that its id stays its own.
    if isinstance(structure, Ensemble) and not structure.reading.coded:
        job.read_trees[key] = model.model, structure
    return structure


def _for_pipeline(chain: Chain, table: Table, job: Job) -> Evaluator:
    """Transform `table` by the first step of the pipeline `chain`, and return an evaluator that
    carries shuffles through that step to the quickest evaluator of the later steps. Raise
    `Unsupported` if that cannot be done or would save nothing.
    """
    step: Adapter = chain.first
    step_name = type(step.model).__name__
    lineage = step.lineage(table)
    if lineage is None and step.is_trusted and step.is_library_code:
        raise Unsupported(f"its step {step_name} mixes columns")
    _require_room(step, table, 0 if lineage is None else len(lineage))

    output = step.transform(table.copy())
    if output.rows != table.rows or (lineage is None and not can_compare(output)):
        raise Unsupported(f"the output of its step {step_name} cannot be followed")
    if lineage is None and step.is_library_code:
        lineage = learnt_lineage(step, table, output)
    if lineage is not None and len(lineage) != len(output.names):
        raise Unsupported(f"its step {step_name} has other outputs than expected")

    inner = _quickest(chain.rest, output, job)
    if lineage is not None:
        return ColumnwiseEvaluator(inner, np.asarray(lineage))
    # Batches would hide from the user's step which rows belong together.
    if inner.name.endswith("generic") and step.is_trusted:
        raise Unsupported(f"nothing behind its step {step_name} has one")
    return RecomputingEvaluator(inner, chain, table, output, job)


def _require_room(step: Adapter, table: Table, outputs: int) -> None:
    """Raise `Unsupported` if the pipeline step `step` would turn the whole of `table` into over 1
    GiB. `outputs` is the number of its output columns, or 0 if unknown.
    """
    if 8 * table.rows * max(table.row_cells, outputs) <= MOST_BYTES:
        return
    # Encoded levels may well be stored sparsely, which only a sample can show.
    sample = step.transform(table.take(evenly(table.rows, 256)).X)
    if 8 * table.rows * sample.row_cells > MOST_BYTES:
        raise Unsupported("its transformed table would take over 1 GiB")
