"""What the compiled loops are made with: numba's settings, and two vector operations.

The operations work on a row's trials, where bit k of a mask stands for trial k. numba would not
derive them from plain loops, so they are written in LLVM's portable vector types.
"""

from contextlib import suppress
from typing import Any

import numba
import numba.extending
import numpy as np
from llvmlite import ir
from numba import types

from permgl.engine.evaluators.trees.layout import LANES, QUAD

at: Any = np.uint64  # an unsigned index spares numba's check for a negative one
wide: Any = np.int64

# numba's own annotations lack these options, and the hidden first argument of an intrinsic.
_njit: Any = numba.njit
_intrinsic: Any = numba.extending.intrinsic

# The loops never allocate, and counting references to arrays that threads share would be slow.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
step = _njit(no_cpython_wrapper=True, **_OPTIONS)
inline = _njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def entry(function: Any) -> Any:
    """Compile a function that Python calls, and keep it on disk.

    numba renews the copy only when the function's own file changes. After editing anything that
    it calls in another file, touch that one too.
    """
    compiled = _njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # there is no folder that the user may write to
        compiled.enable_caching()
    return compiled


@_intrinsic
def greater_mask(typing: Any, keys: Any, start: Any, threshold: Any) -> Any:
    """The mask of `keys[start : start + LANES] > threshold`, for int32 keys."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, start, threshold = arguments
        kind = ir.VectorType(_INT32, LANES)
        values = builder.load(_address(context, builder, keys, array, start, kind), align=4)
        greater = builder.icmp_signed(">", values, _repeat(builder, threshold, kind))
        return builder.zext(builder.bitcast(greater, ir.IntType(LANES)), _INT64)

    return types.int64(keys, types.int64, types.int32), generate


@_intrinsic
def add_masked(typing: Any, sums: Any, start: Any, mask: Any, amount: Any) -> Any:
    """Add `amount` to `sums.flat[start : start + QUAD]` where the mask's lowest bits are set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, start, mask, amount = arguments
        masks, kind = ir.VectorType(_INT64, QUAD), ir.VectorType(amount.type, QUAD)
        bits = masks([1 << lane for lane in range(QUAD)])
        named = builder.icmp_signed("==", builder.and_(_repeat(builder, mask, masks), bits), bits)
        amounts = builder.select(named, _repeat(builder, amount, kind), kind(None))
        address = _address(context, builder, sums, array, start, kind)
        add = builder.add if amount.type == _INT64 else builder.fadd
        builder.store(add(builder.load(address, align=8), amounts), address, align=8)
        return context.get_dummy_value()

    return types.void(sums, types.int64, types.int64, sums.dtype), generate


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any, kind: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), kind.as_pointer())


def _repeat(builder: Any, scalar: Any, kind: Any) -> Any:
    first = builder.insert_element(kind(None), scalar, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, kind.count)(None))
