"""A user's formula for one variable: its arguments, and what it claims at a state."""

import inspect
from annotationlib import Format
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from slabspec.errors import InputError
from slabspec.support.arrays import Array
from validation.custom_models.formulas.claims import ClaimedDistribution, IndependentParts, Shape, build_claim
from validation.user_code import UserFunction, get_parameter_names, validate_return_value, wrap_user_exceptions

if TYPE_CHECKING:
    from mcmc_models.batched_model import BatchedModel, State

type Index = tuple[int, ...]  # of an element or a row; () is the whole array

NUMERICAL_ERRORS = (ArithmeticError, np.linalg.LinAlgError)


@dataclass(frozen=True)
class FormulaOutput:
    """A distribution, or else the log density at the state's own value of the variable."""

    distribution: ClaimedDistribution | None
    log_density: float
    has_range_error: bool  # whether NumPy signalled an overflow or an underflow


@dataclass(frozen=True, eq=False)
class Formula:
    """A function that returns the distribution or the log density of the variable `name`.

    Attributes:
        label: The expression that refers to the function, such as `conditionals["beta"]`.
        parameters: The names of the values that it receives.
        declared: Those of `parameters` that its signature names, as opposed to collecting them in **keywords.
        index_length: The number of axes that its argument `index` selects; 0 if it has no such argument.
        is_product: Whether the distributions at all indices are combined into one, as independent.
    """

    name: str
    label: str
    function: UserFunction
    parameters: tuple[str, ...]
    declared: frozenset[str]
    shape: Shape = ()
    is_discrete: bool = False
    index_length: int = 0
    is_product: bool = False

    @classmethod
    def from_function(
        cls, name: str, label: str, function: UserFunction, model: BatchedModel, excluded: Collection[str] = ()
    ) -> Formula:
        """Read the signature. The function may take any value of the model except those in `excluded`."""
        if not callable(function):
            raise InputError(f"{label} must be a function that returns a distribution, but it is {function!r:.80}.")
        signature = inspect.signature(function, annotation_format=Format.STRING).parameters
        optional = [key for key, parameter in signature.items() if parameter.default is not parameter.empty]
        shape = model.shapes.get(name, ())
        takes_all = get_parameter_names(label, function, [*model.shapes, *["index"][: len(shape)], *optional], "value")
        declared = [key for key in signature if key in model.shapes]
        parameters = [key for key in model.shapes if key not in excluded] if takes_all is None else declared
        index_length = len(shape) * ("index" in signature and "index" not in model.shapes)
        is_discrete = name in model.discrete
        return cls(name, label, function, tuple(parameters), frozenset(declared), shape, is_discrete, index_length)

    @property
    def is_indexed(self) -> bool:
        """Whether it claims a distribution for one part of the variable at a time."""
        return bool(self.index_length) and not self.is_product

    @property
    def indices(self) -> list[Index]:
        """The index of each part of the variable that has a distribution of its own."""
        return list(np.ndindex(self.shape[: self.index_length])) if self.is_indexed else [()]

    def resolve_index_length(self, state: State) -> Formula:
        """For a matrix, `index` selects an element if that gives a scalar distribution, and otherwise a row."""
        if self.index_length > 1:
            try:
                self.evaluate_at(state, (0,) * self.index_length)
            except InputError:
                return replace(self, index_length=1)
        return self

    def build_arguments(self, state: State, index: Index = ()) -> dict[str, Any]:
        """Copies, so that a function that modifies its arguments affects nothing."""
        arguments: dict[str, Any] = {name: np.array(state[name])[()] for name in self.parameters}
        return arguments | ({"index": index[0] if len(index) == 1 else index} if index else {})

    def call_function(self, state: State, index: Index = ()) -> tuple[Any, bool]:
        """The return value, and whether NumPy signalled an overflow or an underflow."""
        signals = []
        with (
            wrap_user_exceptions(self.label + (f" at index {', '.join(map(str, index))}" if index else "")),
            np.errstate(over="call", under="call", call=lambda *signal: signals.append(signal)),
        ):
            return self.function(**self.build_arguments(state, index)), bool(signals)

    def evaluate_at(self, state: State, index: Index = ()) -> FormulaOutput:
        """What the formula claims about the part `index` of its variable, given the rest of `state`."""
        if self.is_product and not index:
            return self._evaluate_product(state)
        value, has_range_error = self.call_function(state, index)
        if distribution := build_claim(self.label, value, self.shape[len(index) :], self.is_discrete):
            return FormulaOutput(distribution, np.nan, has_range_error)
        if self.name not in self.parameters or value is None:
            raise InputError(
                f"{self.label} returned {value!r:.60}. It must return a SciPy distribution with its parameters, or "
                f"take {self.name} as an argument and return its log density."
            )
        hint = " Sum the log densities of the elements, or return a SciPy distribution."
        return FormulaOutput(None, float(validate_return_value(self.label, value, (), hint)), has_range_error)

    def _evaluate_product(self, state: State) -> FormulaOutput:
        outputs = [self.evaluate_at(state, index) for index in np.ndindex(self.shape[: self.index_length])]
        parts = [output.distribution for output in outputs if output.distribution]
        return FormulaOutput(
            IndependentParts(parts, self.shape) if parts else None,
            sum(output.log_density for output in outputs),
            any(output.has_range_error for output in outputs),
        )


def replace_part(state: State, name: str, index: Index, value: Any) -> dict[str, Array]:
    """`state`, with the part `index` of the variable `name` set to `value`."""
    array = np.array(state[name])
    array[index] = value
    return {**state, name: array}


def select_parts(arrays: Array, index: Index) -> Array:
    """The part `index` of each of `arrays`."""
    return np.moveaxis(arrays, 0, len(index))[index]


def embed_parts(array: Array, index: Index, values: Array) -> Array:
    """One copy of `array` for each of `values`, with that value at `index`."""
    copies = array[None].repeat(len(values), axis=0)
    np.moveaxis(copies, 0, len(index))[index] = values
    return copies
