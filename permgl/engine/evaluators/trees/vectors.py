"""The SIMD operations of the numba tree code, each on many shuffles or trees at once.

numba would not derive them from plain loops, so they are written in LLVM's portable vector types.
"""

from typing import Any

from llvmlite import ir
from numba import types

from permgl.engine.evaluators.trees.forest import LANES
from permgl.support.kernels.compiling import address, intrinsic

VECTOR_BYTES = 64

_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)


@intrinsic
def greater_mask(typing: Any, keys: Any, start: Any, threshold: Any) -> Any:
    """Return the mask whose bit k tells if `keys[start + k] > threshold`, for LANES int32 keys."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, start, threshold = arguments
        kind = ir.VectorType(_INT32, LANES)
        values = builder.load(address(context, builder, keys, array, start, kind), align=4)
        greater = builder.icmp_signed(">", values, _repeat(builder, threshold, kind))
        return builder.zext(builder.bitcast(greater, ir.IntType(LANES)), _INT64)

    return types.int64(keys, types.int64, types.int32), generate


def _masked_adder(count: int) -> Any:
    """Return a function `add(sums, start, mask, amount)` for `count` floats of an array.

    It adds the amount to `sums.flat[start + k]` for each bit k that is set in the mask.
    """

    @intrinsic
    def add(typing: Any, sums: Any, start: Any, mask: Any, amount: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array, start, mask, amount = arguments
            kind = ir.VectorType(amount.type, count)
            bits = builder.trunc(mask, ir.IntType(count))
            chosen = builder.bitcast(bits, ir.VectorType(ir.IntType(1), count))
            place = address(context, builder, sums, array, start, kind)
            before = builder.load(place, align=4)
            after = builder.fadd(before, _repeat(builder, amount, kind))
            builder.store(builder.select(chosen, after, before), place, align=4)
            return context.get_dummy_value()

        return types.void(sums, types.int64, types.int64, sums.dtype), generate

    return add


add_to_2 = _masked_adder(2)
add_to_8 = _masked_adder(8)


@intrinsic
def intersect_vector(typing: Any, out: Any, i: Any, one: Any, j: Any, other: Any, k: Any) -> Any:
    """Write the bitwise AND of the 64 bytes from `one.flat[j]` and the 64 bytes from
    `other.flat[k]` to `out`, starting at `out.flat[i]`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(_INT64, VECTOR_BYTES // 8)
        target = address(context, builder, out, arguments[0], arguments[1], kind)
        left = address(context, builder, one, arguments[2], arguments[3], kind)
        right = address(context, builder, other, arguments[4], arguments[5], kind)
        both = builder.and_(builder.load(left, align=4), builder.load(right, align=4))
        builder.store(both, target, align=4)
        return context.get_dummy_value()

    return types.void(out, types.int64, one, types.int64, other, types.int64), generate


@intrinsic
def lowest_bit(typing: Any, mask: Any) -> Any:
    """Return the position of the lowest bit that is set in a mask, which must not be zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_not_zero = ir.IntType(1)(1)
        position = builder.cttz(arguments[0], is_not_zero)
        return context.cast(builder, position, mask, types.uint64)

    return types.uint64(mask), generate


def _repeat(builder: Any, scalar: Any, kind: Any) -> Any:
    """Emit the code for a vector of the type `kind` that holds one scalar in every place."""
    first = builder.insert_element(kind(None), scalar, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, kind.count)(None))
