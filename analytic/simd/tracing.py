"""Tracing: running a Python function on symbols to emit straight-line LLVM code with temporaries in registers."""

from dataclasses import dataclass, replace
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils


@dataclass(frozen=True, eq=False)
class VectorSymbol:
    """An LLVM vector whose arithmetic emits instructions. Adding 0 and multiplying by 0 or 1 are folded."""

    builder: Any
    value: Any

    @classmethod
    def from_scalar(cls, builder: Any, scalar: Any, width: int) -> VectorSymbol:
        """Broadcast one LLVM float to `width` lanes."""
        first = builder.insert_element(ir.VectorType(scalar.type, width)(ir.Undefined), scalar, cgutils.int32_t(0))
        return cls(builder, builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, width)(None)))

    def __add__(self, other: Any) -> Any:
        return self if other == 0 else self._emit_arithmetic("fadd", self, other)

    def __sub__(self, other: Any) -> Any:
        return self if other == 0 else self._emit_arithmetic("fsub", self, other)

    def __rsub__(self, other: Any) -> Any:
        return self._emit_arithmetic("fsub", other, self)

    def __mul__(self, other: Any) -> Any:
        return 0.0 if other == 0 else self if other == 1 else self._emit_arithmetic("fmul", self, other)

    def __truediv__(self, other: Any) -> Any:
        return self._emit_arithmetic("fdiv", self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return self._emit_arithmetic("fdiv", other, self)

    __radd__, __rmul__ = __add__, __mul__

    def call_intrinsic(self, intrinsic: str, *others: Any) -> VectorSymbol:
        """Emit a call to an LLVM floating-point intrinsic, which may assume that no argument is NaN."""
        value_type = self.value.type
        signature = ir.FunctionType(value_type, [value_type] * (1 + len(others)))
        name = f"llvm.{intrinsic}.v{value_type.count}f64"
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        arguments = [_to_llvm_vector(x, value_type) for x in (self, *others)]
        return VectorSymbol(self.builder, self.builder.call(function, arguments, fastmath=["nnan"]))

    def apply_bitwise(self, instruction: str, operand: int) -> VectorSymbol:
        """Emit an integer instruction on the 64 bits of each float."""
        integers = ir.VectorType(ir.IntType(64), self.value.type.count)
        bits = getattr(self.builder, instruction)(self.builder.bitcast(self.value, integers), integers(operand))
        return VectorSymbol(self.builder, self.builder.bitcast(bits, self.value.type))

    def _emit_arithmetic(self, instruction: str, *operands: Any) -> VectorSymbol:
        vectors = (_to_llvm_vector(operand, self.value.type) for operand in operands)
        return VectorSymbol(self.builder, getattr(self.builder, instruction)(*vectors, flags=["contract"]))


@dataclass(frozen=True)
class SymbolicIndex:
    """A run-time integer plus a compile-time offset."""

    value: Any
    offset: int = 0

    def __add__(self, offset: int) -> SymbolicIndex:
        return replace(self, offset=self.offset + offset)

    def __sub__(self, offset: int) -> SymbolicIndex:
        return self + -offset


class SymbolicArray:
    """Symbolic access to slice `slice_index`, of `width` floats, of each element of a Numba array of lanes.

    An element is loaded at most once, and only its last value is stored. So no two arrays may overlap.
    """

    def __init__(self, context: Any, builder: Any, value_type: Any, array: Any, slice_index: Any, width: int) -> None:
        self._context, self._builder, self._array_type, self._slice_index = context, builder, value_type, slice_index
        self._array = context.make_array(value_type)(context, builder, array)
        self._vector_type = ir.VectorType(ir.DoubleType(), width)
        self._values: dict[Any, Any] = {}
        self._modified: dict[Any, Any] = {}

    def __getitem__(self, index: Any) -> Any:
        if index not in self._values:
            self._values[index] = self._load_element(index)
        return self._values[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._values[index] = self._modified[index] = value

    def flush_stores(self) -> None:
        """Emit a store for every modified element."""
        for index, value in self._modified.items():
            self._builder.store(_to_llvm_vector(value, self._vector_type), self._get_slice_pointer(index), align=8)

    def _load_element(self, index: Any) -> VectorSymbol:
        if self._array_type.dtype == types.float64:  # a scalar array, shared by all lanes
            scalar = self._builder.load(self._get_element_pointer(index))
            return VectorSymbol.from_scalar(self._builder, scalar, self._vector_type.count)
        return VectorSymbol(self._builder, self._builder.load(self._get_slice_pointer(index), align=8))

    def _get_element_pointer(self, index: Any) -> Any:
        indices = [
            self._builder.add(i.value, cgutils.intp_t(i.offset)) if isinstance(i, SymbolicIndex) else cgutils.intp_t(i)
            for i in (index if isinstance(index, tuple) else (index,))
        ]
        return cgutils.get_item_pointer(self._context, self._builder, self._array_type, self._array, indices)

    def _get_slice_pointer(self, index: Any) -> Any:
        element = self._get_element_pointer(index)
        return self._builder.gep(self._builder.bitcast(element, self._vector_type.as_pointer()), [self._slice_index])


def _to_llvm_vector(x: Any, value_type: Any) -> Any:
    return x.value if isinstance(x, VectorSymbol) else value_type(float(x))
