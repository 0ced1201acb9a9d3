"""SIMD kernels for weighted sums of matrix rows, on vectors of eight doubles.

Nearly all of the filter's work is such sums, on rows of a few dozen numbers. That is too short for
BLAS or for automatic vectorisation to be efficient, so the vector type is explicit here. LLVM maps
it to the processor's instructions. Rows must come from `allocate_padded` or `pad_rows`.
"""

from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model
from numpy.typing import NDArray

from sparsesense.jit import compile_inline, compile_kernel
from sparsesense.panel import Array, Indices

LANES = 8
COMPARISON_WIDTH = 2 * LANES
PREFETCH_DISTANCE = 48  # in rows
_LLVM_VECTOR = ir.VectorType(ir.DoubleType(), LANES)

intrinsic: Any = extending.intrinsic  # untyped, because callers omit a definition's first argument


def allocate_padded(*shape: int, zeroed: bool = True) -> Array:
    """Return an array whose rows start on cache lines, and are extended to a multiple of LANES."""
    shape = (*shape[:-1], -(-shape[-1] // LANES) * LANES)
    size = prod(shape)
    buffer = (np.zeros if zeroed else np.empty)(size + LANES)
    offset = -buffer.ctypes.data // buffer.itemsize % LANES
    return buffer[offset : offset + size].reshape(shape)


def pad_rows(matrix: Array) -> Array:
    """Return a copy of `matrix` from `allocate_padded`."""
    padded = allocate_padded(*matrix.shape)
    padded[:, : matrix.shape[1]] = matrix
    return padded


class _VectorType(types.Type):
    pass


_vector_type = _VectorType("lanes")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


def _emit_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    row = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(row.data, [arguments[1]]), _LLVM_VECTOR.as_pointer())


@intrinsic
def _load(_: Any, row: Any, column: Any) -> Any:
    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_pointer(context, builder, signature, arguments), align=8)

    return _vector_type(row, types.intp), emit_code


@intrinsic
def _store_lanes(_: Any, row: Any, column: Any, vector: Any) -> Any:
    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _emit_pointer(context, builder, signature, arguments), align=8)

    return types.void(row, types.intp, _vector_type), emit_code


@intrinsic
def _fill_lanes(_: Any, scalar: Any) -> Any:
    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(_LLVM_VECTOR, ir.Undefined)
        for lane in range(LANES):
            vector = builder.insert_element(vector, arguments[0], ir.IntType(32)(lane))
        return vector

    return _vector_type(types.float64), emit_code


@intrinsic
def _multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(*arguments[:2], flags=["contract"])
        return builder.fadd(product, arguments[2], flags=["contract"])

    return _vector_type(_vector_type, _vector_type, _vector_type), emit_code


@intrinsic
def _sum_lanes(_: Any, vector: Any) -> Any:
    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms = [builder.extract_element(arguments[0], ir.IntType(32)(n)) for n in range(LANES)]
        while half := len(terms) // 2:
            terms = list(map(builder.fadd, terms[:half], terms[half:], strict=True))
        return terms[0]

    return types.float64(_vector_type), emit_code


@intrinsic
def _compare_bytes(_: Any, row: Any, limits: Any, column: Any) -> Any:
    """Return 1 in the lanes where the bytes of `row` from `column` are at most `limits`; else 0."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer_type = ir.VectorType(ir.IntType(8), LANES).as_pointer()
        operands = []
        for array_type, array in zip(signature.args[:2], arguments[:2], strict=True):
            data = context.make_array(array_type)(context, builder, array).data
            pointer = builder.bitcast(builder.gep(data, [arguments[2]]), pointer_type)
            operands.append(builder.load(pointer, align=1))
        ones, zeros = (ir.Constant(_LLVM_VECTOR, [value] * LANES) for value in (1.0, 0.0))
        return builder.select(builder.icmp_unsigned("<=", *operands), ones, zeros)

    return _vector_type(row, limits, types.intp), emit_code


@intrinsic
def _transpose_tile(_: Any, out: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Write the LANES × LANES tile of `matrix` at (row, column) to `out` at (column, row)."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def emit_pointer(argument: int, first_row: Any, offset: int, column: Any) -> Any:
            array_type = signature.args[argument]
            array = context.make_array(array_type)(context, builder, arguments[argument])
            indices = [builder.add(first_row, first_row.type(offset)), column]
            pointer = cgutils.get_item_pointer(context, builder, array_type, array, indices)
            return builder.bitcast(pointer, _LLVM_VECTOR.as_pointer())

        row, column = arguments[2:]
        vectors = [builder.load(emit_pointer(1, row, n, column), align=8) for n in range(LANES)]
        for distance in (1, 2, 4):  # swap the off-diagonal blocks of this size
            lanes = range(LANES)
            first = [n + (LANES - distance) * bool(n & distance) for n in lanes]
            masks = [first, [n + distance for n in first]]
            mask_type = ir.VectorType(cgutils.int32_t, LANES)
            vectors = [
                builder.shuffle_vector(
                    vectors[n & ~distance],
                    vectors[n | distance],
                    ir.Constant(mask_type, masks[bool(n & distance)]),
                )
                for n in lanes
            ]
        for n, vector in enumerate(vectors):
            builder.store(vector, emit_pointer(0, column, n, row), align=8)

    return types.void(out, matrix, types.intp, types.intp), emit_code


@intrinsic
def _prefetch(_: Any, row: Any) -> Any:
    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(data, cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        is_write, locality, is_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [address, is_write, locality, is_data])

    return types.void(row), emit_code


@compile_inline
def combine_rows(out: Array, addend: Array, weights: Array, rows: Indices, matrix: Array) -> None:
    """out ← addend + Σ weights[n] · matrix[rows[n]], three vectors at a time to hide latency."""
    j = 0
    while j + 3 * LANES <= len(out):
        a, b, c = _load(addend, j), _load(addend, j + LANES), _load(addend, j + 2 * LANES)
        for n in range(np.uintp(len(weights))):
            weight = _fill_lanes(weights[n])
            row = matrix[np.uintp(rows[n])]
            a = _multiply_add(weight, _load(row, j), a)
            b = _multiply_add(weight, _load(row, j + LANES), b)
            c = _multiply_add(weight, _load(row, j + 2 * LANES), c)
        _store_lanes(out, j, a)
        _store_lanes(out, j + LANES, b)
        _store_lanes(out, j + 2 * LANES, c)
        j += 3 * LANES
    while j < len(out):
        a = _load(addend, j)
        for n in range(np.uintp(len(weights))):
            a = _multiply_add(_fill_lanes(weights[n]), _load(matrix[np.uintp(rows[n])], j), a)
        _store_lanes(out, j, a)
        j += LANES


@compile_kernel
def multiply_matrices(out: Array, weights: Array, matrix: Array, accumulate: bool) -> None:
    """out ← weights · matrix, plus out if `accumulate`; six rows at a time to share the loads.

    Only the columns of `matrix` are computed, rounded up to a multiple of LANES.
    """
    row_count, term_count = weights.shape
    unrolled_count = row_count - row_count % 6
    for j in range(0, matrix.shape[1], LANES):
        for i in range(0, unrolled_count, 6):
            a = b = c = d = e = f = _fill_lanes(0.0)
            if accumulate:
                a, b, c = _load(out[i], j), _load(out[i + 1], j), _load(out[i + 2], j)
                d, e, f = _load(out[i + 3], j), _load(out[i + 4], j), _load(out[i + 5], j)
            tile = weights[i : i + 6]
            for n in range(np.uintp(term_count)):
                vector = _load(matrix[n], j)
                a = _multiply_add(_fill_lanes(tile[0, n]), vector, a)
                b = _multiply_add(_fill_lanes(tile[1, n]), vector, b)
                c = _multiply_add(_fill_lanes(tile[2, n]), vector, c)
                d = _multiply_add(_fill_lanes(tile[3, n]), vector, d)
                e = _multiply_add(_fill_lanes(tile[4, n]), vector, e)
                f = _multiply_add(_fill_lanes(tile[5, n]), vector, f)
            _store_lanes(out[i], j, a)
            _store_lanes(out[i + 1], j, b)
            _store_lanes(out[i + 2], j, c)
            _store_lanes(out[i + 3], j, d)
            _store_lanes(out[i + 4], j, e)
            _store_lanes(out[i + 5], j, f)
        for i in range(unrolled_count, row_count):
            a = _load(out[i], j) if accumulate else _fill_lanes(0.0)
            for n in range(np.uintp(term_count)):
                a = _multiply_add(_fill_lanes(weights[i, n]), _load(matrix[n], j), a)
            _store_lanes(out[i], j, a)


@compile_kernel
def transpose_matrix(out: Array, matrix: Array) -> None:
    """out ← matrixᵀ, at the top left of `out`. The rows need no padding."""
    row_count, column_count = matrix.shape
    if min(row_count, column_count) < LANES:
        for i in range(row_count):
            for j in range(column_count):
                out[j, i] = matrix[i, j]
        return
    for j in range(0, column_count, LANES):
        for i in range(0, row_count, LANES):  # the last tiles overlap those before them
            _transpose_tile(out, matrix, min(i, row_count - LANES), min(j, column_count - LANES))


@compile_inline
def add_scaled(out: Array, addend: Array, weight: float, row: Array) -> None:
    """out ← addend + weight · row"""
    for j in range(0, len(out), LANES):
        _store_lanes(out, j, _multiply_add(_fill_lanes(weight), _load(row, j), _load(addend, j)))


@compile_inline
def add_product(out: Array, weight: float, left: Array, right: Array) -> None:
    """out ← out + weight · left ∘ right"""
    for j in range(0, len(out), LANES):
        scaled = _multiply_add(_fill_lanes(weight), _load(left, j), _fill_lanes(0.0))
        _store_lanes(out, j, _multiply_add(scaled, _load(right, j), _load(out, j)))


@compile_inline
def compute_dot(left: Array, right: Array) -> float:
    total = _fill_lanes(0.0)
    for j in range(0, len(left), LANES):
        total = _multiply_add(_load(left, j), _load(right, j), total)
    return _sum_lanes(total)


@compile_inline
def sum_rows_at_most(
    out: Array,
    table: NDArray[np.uint8],
    limits: NDArray[np.uint8],
    rows: NDArray[np.uint32],
    terms: NDArray[np.float32],
) -> None:
    """out[:, j] ← Σ (terms[i, 0], terms[i, 1], 1) over i in `rows` with table[i, j] ≤ limits[j]

    `table` and `out` have COMPARISON_WIDTH columns.
    """
    a = b = c = d = e = f = _fill_lanes(0.0)
    one = _fill_lanes(1.0)
    for index, row in enumerate(rows):
        later_row = rows[min(index + PREFETCH_DISTANCE, len(rows) - 1)]
        _prefetch(table[later_row])
        _prefetch(terms[later_row])
        low, high = _compare_bytes(table[row], limits, 0), _compare_bytes(table[row], limits, LANES)
        first, second = _fill_lanes(terms[row, 0]), _fill_lanes(terms[row, 1])
        a, b = _multiply_add(low, first, a), _multiply_add(high, first, b)
        c, d = _multiply_add(low, second, c), _multiply_add(high, second, d)
        e, f = _multiply_add(low, one, e), _multiply_add(high, one, f)
    _store_lanes(out[0], 0, a)
    _store_lanes(out[0], LANES, b)
    _store_lanes(out[1], 0, c)
    _store_lanes(out[1], LANES, d)
    _store_lanes(out[2], 0, e)
    _store_lanes(out[2], LANES, f)
