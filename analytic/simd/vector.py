"""A Numba type that holds WIDTH floats, so that scalar-style code compiles to SIMD instructions.

LLVM splits each operation into the CPU's native vectors (SSE2, AVX2, AVX-512 or NEON), without auto-vectorisation.
"""

import math
import operator
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from analytic.simd.tracing import VectorSymbol
from slabspec.support.arrays import Array

LOG2_WIDTH = 5
WIDTH = 1 << LOG2_WIDTH

type Lanes = Any  # WIDTH floats, in compiled code
type LaneArray = Any  # an array of Lanes

# Numba's type stubs do not describe how compiled code calls an intrinsic.
intrinsic: Any = numba.extending.intrinsic


def register_traced[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function`, from lanes to lanes, callable in compiled code. It is traced, so it may use any Python."""
    type_callable(function)(lambda context: wraps(function)(lambda *arguments: _LANES))
    lower_builtin(function, types.VarArg(types.Any))(partial(_trace_function, function))
    return function


def allocate_lanes(*shape: int) -> Array:
    """Allocate an uninitialised array of shape (*shape, WIDTH), aligned to a cache line."""
    size = math.prod(shape) * WIDTH
    memory = np.empty(size + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size].reshape(*shape, WIDTH)


class _LanesType(types.Type):
    def can_convert_from(self, context: Any, other: Any) -> Conversion | None:
        return Conversion.safe if other == types.float64 else None


_LANES, _FLOATS = _LanesType(f"float64x{WIDTH}"), ir.VectorType(ir.DoubleType(), WIDTH)
register_model(_LanesType)(lambda manager, type_: models.PrimitiveModel(manager, type_, _FLOATS))
lower_cast(types.Float, _LanesType)(lambda _, builder, __, ___, x: VectorSymbol.from_scalar(builder, x, WIDTH).value)


def _trace_function(function: Callable[..., Any], context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vectors = (context.cast(builder, x, type_, _LANES) for x, type_ in zip(arguments, signature.args, strict=True))
    return function(*(VectorSymbol(builder, vector) for vector in vectors)).value


for _name in ("add", "sub", "mul", "truediv", "iadd", "isub", "imul"):
    _operator = getattr(operator, _name)
    type_callable(_operator)(lambda context: lambda x, y: _LANES(_LANES, _LANES) if _LANES in (x, y) else None)
    lower_builtin(_operator, _LANES, _LANES)(partial(_trace_function, _operator))


@intrinsic
def view_lanes(typing_context: Any, array: Any) -> Any:
    """View a C-ordered array whose last axis has length WIDTH as an array of lanes, with one axis fewer."""
    type_ = types.Array(_LANES, array.ndim - 1, "C", aligned=False)

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(type_)(context, builder)
        shape, strides = (cgutils.unpack_tuple(builder, values)[:-1] for values in (source.shape, source.strides))
        data = builder.bitcast(source.data, _FLOATS.as_pointer())
        context.populate_array(view, data=data, shape=shape, strides=strides, itemsize=8 * WIDTH, meminfo=None)
        return view._getvalue()

    return (type_(array), emit_code) if array.layout == "C" and array.dtype == types.float64 else None
