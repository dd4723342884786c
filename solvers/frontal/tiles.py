"""C −= A·B on one small tile that stays in the CPU's vector registers.

Most fronts are too small for BLAS, whose calls and repacking then cost more than the arithmetic.
Numba does not keep a tile in registers unaided, so this one loop is written in LLVM's own terms.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BYTES = 8


def tile_product(height: int, width: int) -> Callable[..., None]:
    """A compiled `f(c, c_row, a, a_row, a_column, b, b_row, depth)`, for C of this shape.

    `c`, `a` and `b` are addresses of float64 numbers. The steps between rows or columns are
    counted in numbers. A has `depth` columns. Every CPU adds the products in the same order.
    """

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: list[ir.Value]) -> None:
        _, _, features = context.codegen().magic_tuple()
        lanes, rows, columns = (8, 8, 24) if "+avx512f" in features else (4, 4, 12)
        for top, left in product(range(0, height, rows), range(0, width, columns)):
            part = (
                range(top, min(top + rows, height)),
                range(left, min(left + columns, width), lanes),
            )
            _emit(builder, arguments, *part)

    @intrinsic
    def subtract_product(  # type: ignore[no-untyped-def]
        typing_context, c, c_row, a, a_row, a_column, b, b_row, depth
    ):
        return types.void(*[types.intp] * 8), generate

    return subtract_product


def _emit(builder: ir.IRBuilder, arguments: list[ir.Value], rows: range, columns: range) -> None:
    c, c_row, a, a_row, a_column, b, b_row, depth = arguments
    number, integer, lanes = ir.DoubleType(), c.type, columns.step
    vector = ir.VectorType(number, lanes)
    multiply_add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{lanes}f64"
    )

    def locate(kind: ir.Type, address: ir.Value, *terms: tuple[Any, Any]) -> ir.Value:
        pointer = builder.inttoptr(address, number.as_pointer())
        for term in terms:
            factors = [integer(factor) if isinstance(factor, int) else factor for factor in term]
            pointer = builder.gep(pointer, [builder.mul(*factors)])
        return builder.bitcast(pointer, kind.as_pointer())

    def in_every_lane(value: ir.Value) -> ir.Value:
        first = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes)(None))

    cells = product(rows, columns)
    sums = {cell: cgutils.alloca_once_value(builder, vector(None)) for cell in cells}
    with cgutils.for_range(builder, depth) as loop:
        from_b = {
            column: builder.load(locate(vector, b, (loop.index, b_row), (column, 1)), align=BYTES)
            for column in columns
        }
        for row in rows:
            from_a = in_every_lane(
                builder.load(locate(number, a, (loop.index, a_column), (row, a_row)))
            )
            for column in columns:
                total = sums[row, column]
                terms = [from_a, from_b[column], builder.load(total)]
                builder.store(builder.call(multiply_add, terms), total)
    for (row, column), total in sums.items():
        target = locate(vector, c, (row, c_row), (column, 1))
        difference = builder.fsub(builder.load(target, align=BYTES), builder.load(total))
        builder.store(difference, target, align=BYTES)
