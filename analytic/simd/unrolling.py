"""Loop unrolling: generates a straight-line version of a traversal step for each low level of the tree.

Nearly all steps are at low levels, where loop overhead would exceed the arithmetic. Each version processes the lanes
in short, independent passes of one native vector, which the CPU pipelines.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils

from analytic.simd.compilation import compile_inline
from analytic.simd.tracing import SymbolicArray, SymbolicIndex, VectorSymbol
from analytic.simd.vector import WIDTH, intrinsic

UNROLLED_LEVELS = range(1, 8)  # only one step in 128 is at a higher level

type TraversalStep = Callable[..., None]


def unroll_step(step: TraversalStep) -> Any:
    """Trace `step(root, state, height)` for compiled code. `state.scratch` is kept in registers and not stored."""

    @intrinsic
    def call_step(typing_context: Any, root: Any, state: Any, height: Any) -> Any:
        def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            _emit_passes(step, context, builder, signature.args, arguments)
            return context.get_dummy_value()

        return types.none(root, state, types.intp), emit_code

    return call_step


def unroll_by_level(step: TraversalStep) -> Any:
    """Trace `step(root, state, height, m)` for each m in UNROLLED_LEVELS, and compile it as a loop for the others.

    `height` may be a tuple of heights. Two of them may be equal, provided that no element is read after it is written.
    """
    compile_inline(step)  # for the levels that are not unrolled

    @intrinsic
    def call_step(typing_context: Any, root: Any, state: Any, height: Any, m: Any) -> Any:
        generic_step = typing_context.resolve_value_type(step)

        def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            generic_block, exit_block = builder.append_basic_block(), builder.append_basic_block()
            switch = builder.switch(arguments[-1], generic_block)
            for level in UNROLLED_LEVELS:
                switch.add_case(cgutils.intp_t(level), block := builder.append_basic_block())
                builder.position_at_end(block)
                _emit_passes(step, context, builder, signature.args[:-1], arguments[:-1], level)
                builder.branch(exit_block)
            builder.position_at_end(generic_block)
            context.get_function(generic_step, signature)(builder, arguments)
            builder.branch(exit_block)
            builder.position_at_end(exit_block)
            return context.get_dummy_value()

        argument_types = root, state, types.unliteral(height), types.intp
        return typing_context.resolve_function_type(generic_step, argument_types, {}), emit_code

    return call_step


def _emit_passes(step: TraversalStep, context: Any, builder: Any, arg_types: Any, values: Any, *constants: int) -> None:
    _, _, features = context.codegen().magic_tuple()
    width = 8 if "+avx512f" in features else 4
    arrays: list[SymbolicArray] = []

    def to_symbolic(type_: Any, value: Any) -> Any:
        if hasattr(type_, "types"):  # a tuple, which may be named
            items = map(to_symbolic, type_.types, cgutils.unpack_tuple(builder, value), strict=True)
            return type_.instance_class(*items) if hasattr(type_, "instance_class") else tuple(items)
        if isinstance(type_, types.Array):
            arrays.append(SymbolicArray(context, builder, type_, value, loop.index, width))
            return arrays[-1]
        if isinstance(type_, types.Integer):
            return SymbolicIndex(value)
        return None if type_ == types.none else VectorSymbol.from_scalar(builder, value, width)

    with cgutils.for_range(builder, cgutils.intp_t(WIDTH // width)) as loop:
        root, state, height = map(to_symbolic, arg_types, values, strict=True)
        step(root, state._replace(scratch={}), height, *constants)
        for array in arrays:
            array.flush_stores()
