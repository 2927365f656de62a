"""Numba decorators for the transitions, and the intrinsic by which they call the model's log density."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import cgutils, types
from numba.extending import intrinsic

from slabspec.support.numba_cache import compile_cached

SIGNATURE = types.float64(types.intp)
INTERNAL_OPTIONS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
# Reference counting would dominate the cost of the inner loops, which allocate nothing.
KERNEL_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
SOURCE_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def compile_entry_point(function: Callable[..., Any]) -> Any:
    """Compile a function that allocates no array, to run without the GIL, and cache it."""
    function.__qualname__ += f"_{SOURCE_CHECKSUM:08x}"  # Numba's cache key ignores changes to called functions
    return compile_cached(function, nogil=True, no_cfunc_wrapper=True, **KERNEL_OPTIONS)


def compile_internal(function: Callable[..., Any]) -> Any:
    """Compile a function that allocates no array, and that only compiled code calls."""
    return numba.njit(function, fastmath={"contract", "reassoc"}, **KERNEL_OPTIONS, **INTERNAL_OPTIONS)


def _build_address_call(typing_context: Any, address: Any, table_address: Any) -> Any:
    """Call the `NativeFunction` at `address`. Unlike a C callback, this propagates its exceptions."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convention = context.call_conv
        function_type = convention.get_function_type(SIGNATURE.return_type, SIGNATURE.args)
        function = builder.inttoptr(arguments[0], function_type.as_pointer())
        status, value = convention.call_function(
            builder, function, SIGNATURE.return_type, SIGNATURE.args, arguments[1:]
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return value

    return types.float64(types.intp, types.intp), generate_code


call_address: Any = intrinsic(_build_address_call)
