"""Numba compilation with an on-disk cache that recovers from corrupt files."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba.core.dispatcher
from numba import njit
from numba.core.caching import FunctionCache

from slabspec.support.numba_linking import LinkingCompiler
from slabspec.support.precompilation import wait_for_precompilation


class _RecoveringCache(FunctionCache):
    """Treats an unreadable index or data file as a cache miss, so that the function is compiled and saved again."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        wait_for_precompilation(self._py_func)
        try:
            return super().load_overload(signature, target_context)
        except Exception:  # unpickling a corrupt file can raise any exception type
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk must not discard the compiled function
            super().save_overload(signature, compiled)


def compile_cached(function: Callable[..., Any], **options: Any) -> Any:
    """`numba.njit(function, cache=True, **options)` with `LinkingCompiler`. A corrupt or unwritable cache is a miss."""
    dispatcher: Any = njit(function, pipeline_class=LinkingCompiler, **options)
    with suppress(RuntimeError):  # no cache directory is writable
        dispatcher._cache = _RecoveringCache(function)
    return dispatcher


def enable_cache_recovery() -> None:
    """Extend the recovery to every function that is later defined with `cache=True`, as PyTensor's are."""
    setattr(numba.core.dispatcher, "FunctionCache", _RecoveringCache)  # noqa: B010
