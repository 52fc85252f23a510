"""The SIMD operations of the numba tree code, each on many shuffles or trees at once.

numba would not derive them from plain loops, so they are written in LLVM's portable vector types.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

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
def intersect_vector(typing: Any, out: Any, masks: Any, table: Any, rows: Any, start: Any) -> Any:
    """Set the 64 bytes from `out[start]` to the bitwise AND of those from `masks[start]` and those
    from `table[row, start]` for every row in `rows`. All arrays must be contiguous.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(_INT64, VECTOR_BYTES // 8)
        start = arguments[4]
        width = builder.extract_value(_array(context, builder, table, arguments[2]).shape, 1)
        chosen = _array(context, builder, rows, arguments[3])
        first = builder.load(address(context, builder, masks, arguments[1], start, kind), align=4)
        common = cgutils.alloca_once_value(builder, first)  # which stays in registers
        with cgutils.for_range(builder, chosen.nitems) as loop:
            row = builder.load(builder.gep(chosen.data, [loop.index]))
            place = builder.add(builder.mul(row, width), start)
            own = builder.load(address(context, builder, table, arguments[2], place, kind), align=4)
            builder.store(builder.and_(builder.load(common), own), common)
        target = address(context, builder, out, arguments[0], start, kind)
        builder.store(builder.load(common), target, align=4)
        return context.get_dummy_value()

    return types.void(out, masks, table, rows, types.int64), generate


@intrinsic
def lowest_common_bits(typing: Any, out: Any, one: Any, other: Any, start: Any) -> Any:
    """Set `out[i]` to the position of the lowest bit that is set in `one[i] & other[i]`, for the
    uint32 or uint64 masks in the 64 bytes from index `start`. Each pair must have a common bit.
    """
    bits = out.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(ir.IntType(bits), 8 * VECTOR_BYTES // bits)
        start = arguments[3]
        target = address(context, builder, out, arguments[0], start, kind)
        left = address(context, builder, one, arguments[1], start, kind)
        right = address(context, builder, other, arguments[2], start, kind)
        both = builder.and_(builder.load(left, align=4), builder.load(right, align=4))
        count = _zeros_by_exponent if bits == 32 else _trailing_zeros
        builder.store(count(builder, both), target, align=4)
        return context.get_dummy_value()

    return types.void(out, one, other, types.int64), generate


def _trailing_zeros(builder: Any, values: Any) -> Any:
    """Emit the code that counts the trailing zero bits of each nonzero integer in a vector."""
    kind = values.type
    is_not_zero = ir.IntType(1)(1)
    name = f"llvm.cttz.v{kind.count}{kind.element}"
    signature = ir.FunctionType(kind, [kind, is_not_zero.type])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, [values, is_not_zero])


def _zeros_by_exponent(builder: Any, values: Any) -> Any:
    """Emit the code that counts the trailing zero bits of each nonzero int32 in a vector, by
    reading the exponent of its lowest bit as a float32. AVX2 has no instruction for that count.
    """
    kind = values.type
    lowest = builder.and_(values, builder.sub(kind(0), values))
    floats = builder.sitofp(lowest, ir.VectorType(ir.FloatType(), kind.count))
    biased = builder.lshr(builder.bitcast(floats, kind), kind(23))
    return builder.and_(builder.sub(biased, kind(127)), kind(31))  # which also drops the sign


def _array(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """Return the LLVM structure of an intrinsic's argument `array`, with its `data` and `shape`."""
    return context.make_array(array_type)(context, builder, array)


def _repeat(builder: Any, scalar: Any, kind: Any) -> Any:
    """Emit the code for a vector of the type `kind` that holds one scalar in every place."""
    first = builder.insert_element(kind(None), scalar, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, kind.count)(None))
