"""A Numba compiler that generates machine code only for the functions that Python or C can call.

Numba links the LLVM IR of each callee into its caller, but first optimises the callee and compiles it to machine code
that never runs. That repeats the work at each level of the call tree, and is about a quarter of the compilation time.
"""

from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary, RuntimeLinker
from numba.core.compiler import Compiler

_ENVIRONMENT_PREFIX, _CFUNC_PREFIX = "_ZN08NumbaEnv", "cfunc."


class _LinkingLibrary(JITCodeLibrary):
    """The code of one function. If that has no wrapper, it keeps its IR for linking and gets no machine code."""

    _is_link_only = False
    _finalized: bool
    _final_module: Any

    def get_pointer_to_function(self, name: str) -> Any:
        if not self._finalized:  # Numba finalizes a function by requesting its Python wrapper, even if it has none
            names = [function.name for function in self._final_module.functions]
            self._is_link_only = name not in names and not any(other.startswith(_CFUNC_PREFIX) for other in names)
        return super().get_pointer_to_function(name)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:  # Numba would also build a pass manager for each declaration
                manager, builder = self._codegen._function_pass_manager()
                manager.run(function, builder)

    def _optimize_final_module(self) -> None:
        if self._select_globals(RuntimeLinker.PREFIX):  # mutually recursive functions call each other by address
            self._is_link_only = False
        if not self._is_link_only:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if self._is_link_only:
            self._finalized = True
            self._get_module_for_linking()  # stores a copy of the IR
            environments = self._select_globals(_ENVIRONMENT_PREFIX)  # Numba assigns to these, so they must exist
            self._final_module = llvm.parse_assembly("\n".join(map(str, environments)))
        super()._finalize_final_module()

    def _select_globals(self, prefix: str) -> list[Any]:
        return [variable for variable in self._final_module.global_variables if variable.name.startswith(prefix)]


class LinkingCompiler(Compiler):
    """A `pipeline_class` that applies to the callees too, including those of PyTensor and of Numba itself."""

    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()  # shared by all threads, but Numba's compiler lock is held
        outer_class, codegen._library_class = codegen._library_class, _LinkingLibrary
        try:
            return super().compile_extra(function)
        finally:
            codegen._library_class = outer_class
