"""Calling a PyTensor graph from compiled code. This is the package's only user of PyTensor's private API.

A graph is compiled to a function of one address: that of a table with the data pointer and the shape of each input.
All graphs then have one signature, so the sampler is compiled once, and data are never compiled into a function.
"""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

import numba
import numpy as np
import pytensor
from numba.core import cgutils, types
from numba.extending import intrinsic
from pytensor.compile import Function
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_funcify, numba_funcify_and_cache_key
from pytensor.tensor.type import DenseTensorType

from mcmc_models.joint_step.compilation import SIGNATURE
from slabspec.errors import InputError
from slabspec.support.arrays import Array
from slabspec.support.numba_cache import compile_cached


@intrinsic(prefer_literal=True)
def _load_array(typing_context: Any, table_address: Any, offset: Any, array_type: Any) -> Any:
    """The C-contiguous array whose data pointer and shape start at index `offset` of the table."""
    result_type = array_type.instance_type

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table = builder.inttoptr(arguments[0], cgutils.intp_t.as_pointer())
        indices = range(offset.literal_value, offset.literal_value + 1 + result_type.ndim)
        address, *shape = (builder.load(cgutils.gep(builder, table, index)) for index in indices)
        item_type = context.get_data_type(result_type.dtype)
        item_size = cgutils.intp_t(context.get_abi_sizeof(item_type))
        strides = [item_size] * len(shape)
        for axis in reversed(range(len(shape) - 1)):
            strides[axis] = builder.mul(strides[axis + 1], shape[axis + 1])
        array = context.make_array(result_type)(context, builder)
        data = builder.inttoptr(address, item_type.as_pointer())
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=item_size, meminfo=None)
        return array._getvalue()

    return result_type(table_address, offset, array_type), generate_code


class NativeFunction:
    """The Numba code of a PyTensor `function` with one scalar output, cached on disk under the hash of its graph."""

    def __init__(self, function: Function) -> None:
        graph = function.maker.fgraph
        self.inputs = [item.variable for item in function.maker.inputs]  # the explicit ones, then the shared ones
        namespace: dict[str, Any] = {"__name__": __name__, "load_array": _load_array}
        arguments, offset = [], 0
        for variable in self.inputs:
            if not isinstance(variable.type, DenseTensorType):
                raise InputError(
                    f"The joint sampler needs a log density of dense arrays, but this one depends on {variable}, "
                    f"of type {variable.type}. Sample this model with pm.sample."
                )
            type_name = f"{variable.dtype}_{variable.ndim}d"
            namespace[type_name] = types.Array(numba.from_dtype(np.dtype(variable.dtype)), variable.ndim, "C")
            arguments.append(f"load_array(table, {offset}, {type_name})")
            offset += 1 + variable.ndim
        source = f"def evaluate_graph(table): return graph({', '.join(arguments)})[0].item()"

        graph_key = numba_funcify_and_cache_key(graph)[1] if pytensor.config.numba__cache else None
        # PyTensor would cache each operation in a wrapper, which is one more function to compile.
        with pytensor.config.change_flags(numba__cache=False):
            namespace["graph"] = numba_funcify(graph)
        settings = (graph_key, source, pytensor.__version__, pytensor.config.numba__fastmath)
        key = None if graph_key is None else sha256(repr(settings).encode()).hexdigest()
        evaluate_graph = compile_numba_function_src(source, "evaluate_graph", namespace, cache_key=key)
        self._dispatcher = numba.njit(evaluate_graph) if key is None else compile_cached(evaluate_graph)
        self._dispatcher.compile(SIGNATURE)
        compiled: Any = self._dispatcher.overloads[SIGNATURE.args]
        self.address: int = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)

    def __call__(self, table_address: int) -> float:
        """The value of the graph at the inputs in a table."""
        return self._dispatcher(table_address)


class BoundFunction:
    """A `NativeFunction` and its inputs. An input that is a C-contiguous array of the right dtype is not copied."""

    def __init__(self, function: NativeFunction, values: Sequence[Array]) -> None:
        self._function = function
        self._arrays = [  # keeps the memory allocated
            variable.type.filter(np.asarray(value, variable.dtype, order="C"), strict=True)
            for variable, value in zip(function.inputs, values, strict=True)
        ]
        entries = [entry for array in self._arrays for entry in (array.ctypes.data, *array.shape)]
        self._table = np.array(entries, np.intp)
        self.addresses = (function.address, self._table.ctypes.data)  # the arguments of `call_address`

    def __call__(self) -> float:
        """The value of the graph at the current contents of the inputs."""
        return self._function(self.addresses[1])
