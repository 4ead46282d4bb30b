"""Walks one tree for many tokens at once, with vector instructions.

Every node is compared for all the tokens, and the leaves are chosen from the bottom up, so that nothing
depends on a token's own path. That is ten times the comparisons of a walk, but each serves LANES tokens.
Numba does not find this form by itself, so it is written in LLVM's vectors, which suit any processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 32
DEPTH = 6
LEAVES = 1 << DEPTH

_VECTOR, _INDEX = ir.VectorType(ir.FloatType(), LANES), ir.IntType(64)


@intrinsic  # type: ignore[untyped-decorator]
def add_leaf(_: Any, values: Any, columns: Any, thresholds: Any, leaves: Any, sums: Any) -> Any:
    """Adds one tree's leaves to `sums` [LANES]. `values` is [columns, LANES]. All must be contiguous."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, columns, thresholds, leaves, sums = (
            context.make_array(kind)(context, builder, argument).data
            for kind, argument in zip(signature.args, arguments, strict=True)
        )

        def in_every_lane(array: Any, index: int) -> Any:
            value = builder.load(builder.gep(array, [_INDEX(index)]))
            first = builder.insert_element(_VECTOR(ir.Undefined), value, _INDEX(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

        def reached_from(node: int) -> Any:
            if node >= LEAVES:
                return in_every_lane(leaves, node - LEAVES)
            left, right = reached_from(2 * node), reached_from(2 * node + 1)
            column = builder.zext(builder.load(builder.gep(columns, [_INDEX(node)])), _INDEX)
            own = builder.load(builder.gep(builder.bitcast(values, _VECTOR.as_pointer()), [column]), align=4)
            return builder.select(
                builder.fcmp_ordered(">", own, in_every_lane(thresholds, node)), right, left
            )

        total = builder.bitcast(sums, _VECTOR.as_pointer())
        builder.store(builder.fadd(builder.load(total, align=4), reached_from(1)), total, align=4)

    return types.void(values, columns, thresholds, leaves, sums), generate
