"""Numba decorators for kernels. Kernels allocate no memory, so reference counting is disabled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.extending import register_jitable

from slabspec.support.numba_cache import compile_cached

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SOURCE_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))))
compile_inline = register_jitable(forceinline=True, **_OPTIONS)


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, to run without the GIL, and cache its machine code."""
    function.__qualname__ += f"_{_SOURCE_CHECKSUM:08x}"  # Numba's cache key ignores changes to called functions
    return compile_cached(function, nogil=True, **_OPTIONS)
