"""The elementwise log density terms of an arbitrary PyMC model, at a batch of points and for any values of its data."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pymc.logprob.utils import replace_rvs_by_values
from pymc.pytensorf import rvs_in_graph
from pytensor.graph.replace import graph_replace
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors

from mcmc_models.any_model import validate_model
from mcmc_models.graphs import (
    LOG_DENSITY_HINT,
    add_batch_axis,
    build_conditional_terms,
    interpret_graphs,
    replace_parameter_checks,
)
from slabspec.errors import InputError
from slabspec.support.arrays import Array

type State = Mapping[str, Array]  # the free variables, observed variables and data, by name and on their own scales

MAX_UNKNOWNS, MAX_OBSERVATIONS, MAX_DATA_VALUES = 2000, 20_000, 2_000_000
FLOAT64_TERM_ERROR, FLOAT32_TERM_ERROR = 1e-9, 1e-6  # relative; PyTensor computes some constants in float32
MANIFOLD_TOLERANCE = 1e-8
PROBABILITY_DISTRIBUTIONS = (pm.Bernoulli, pm.Binomial, pm.Categorical, pm.Multinomial)
EVALUATION_ERRORS = (ArithmeticError, AssertionError, IndexError, ValueError)  # as from an index out of range


def compile_batched_model(model: Any) -> BatchedModel:
    """Compile `model`, or reuse its compilation if neither its variables nor the shapes of its data have changed."""
    validate_model(model)
    data_shapes = tuple(data.get_value(borrow=True).shape for data in model.data_vars)
    structure = (*model.named_vars.values(), *model.rvs_to_transforms.values(), data_shapes)
    return _compile_cached(model, structure)


@lru_cache(maxsize=16)
def _compile_cached(model: pm.Model, structure: tuple[Any, ...]) -> BatchedModel:
    with model, interpret_graphs():
        return BatchedModel(model)


class BatchedModel:
    """A model's log density, as one term per element, so that terms that a change leaves alone cancel exactly.

    The graph is vectorized and interpreted: for a few hundred calls that is much faster than compiling it.

    Attributes:
        free: The names of the free variables.
        shapes: The shape of each free variable, observed variable and `pm.Data`.
        discrete: The names of the discrete random variables.
        unconstrained_shapes: The shape of each transformed free variable on its unconstrained scale.
        data_groups: The data that the density uses. The names in one group refer to the same values.
        term_names: The variable or potential that each term belongs to.
        term_errors: The relative error of each term.
        is_probability_term: Whether a term is the log of a probability that may have been computed as 1 − p.
    """

    def __init__(self, model: pm.Model) -> None:
        if any(rv.dtype == "float32" for rv in model.free_RVs):
            raise InputError("The model has float32 variables. Build it with pytensor.config.floatX = 'float64'.")
        self.free = tuple(rv.name for rv in model.free_RVs)
        self.discrete = {rv.name for rv in model.basic_RVs if not rv.dtype.startswith("float")}
        self._values = {rv: rv.type(name=rv.name) for rv in model.basic_RVs}
        self._data = {data: data.type(name=data.name) for data in model.data_vars}
        self._inputs = {variable.name: variable for variable in (*self._values.values(), *self._data.values())}
        initial = make_initial_point_expression(
            free_rvs=model.free_RVs, rvs_to_transforms={}, initval_strategies=model.rvs_to_initial_values
        )
        observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
        self._compute_initial_values = _compile_function([], [*initial, *observed, *model.data_vars])
        state = self.compute_initial_state()
        self.shapes = {name: value.shape for name, value in state.items()}
        for label, variables, limit in (
            ("unknowns", model.free_RVs, MAX_UNKNOWNS),
            ("observations", model.observed_RVs, MAX_OBSERVATIONS),
            ("values in pm.Data", model.data_vars, MAX_DATA_VALUES),
        ):
            if (count := sum(state[variable.name].size for variable in variables)) > limit:
                raise InputError(
                    f"The model has {count:,} {label}, but the limit is {limit:,}. Check the same formulas on a "
                    "smaller data set."
                )

        transforms = {rv: transform for rv in model.free_RVs if (transform := model.rvs_to_transforms[rv])}
        named_terms = _build_named_terms(model, self._values)
        named_terms += [(rv.name, self._build_constraint(rv, transform)) for rv, transform in transforms.items()]
        terms: Any = self._substitute_data([term for _, term in named_terms])
        is_float32 = [any(v.owner and getattr(v, "dtype", "") == "float32" for v in ancestors([t])) for t in terms]
        self.data_groups = _group_data(model, {str(variable.name) for variable in ancestors(terms)})
        terms = replace_parameter_checks(terms)
        stabilized: Any = rewrite_graph(terms, include=("stabilize",))
        self._compute_terms = self._compile_batched(stabilized, self.free)
        self._compute_priors = {
            name: self._compile_batched([terms[self.free.index(name)]], [name]) for name in self.discrete & {*self.free}
        }

        self.unconstrained_shapes: dict[str, tuple[int, ...]] = {}
        self._shift_functions = {rv.name: self._compile_shift(rv, item, state) for rv, item in transforms.items()}

        sizes = [term.shape[1] for term in self._compute_terms(state, {}, 1)]
        probabilities = [rv.name for rv in model.basic_RVs if isinstance(rv.owner.op, PROBABILITY_DISTRIBUTIONS)]
        self.term_names = np.repeat([name for name, _ in named_terms], sizes)
        self.term_errors = np.repeat(np.where(is_float32, FLOAT32_TERM_ERROR, FLOAT64_TERM_ERROR), sizes)
        self.is_probability_term = np.isin(self.term_names, probabilities)

    @interpret_graphs()
    def compute_initial_state(self) -> dict[str, Array]:
        """PyMC's initial point, with the model's current data."""
        values = zip(self._inputs.items(), self._compute_initial_values(), strict=True)
        return {name: np.array(value, variable.dtype) for (name, variable), value in values}

    def compute_terms(self, state: State, batch: State) -> Array:
        """The terms, shaped (point, term), where `batch` replaces free variables of `state` by arrays of points.

        A term is −∞ where it is undefined.
        """
        count = max(map(len, batch.values()), default=1)
        try:
            terms = np.hstack(self._compute_terms(state, batch, count))
        except EVALUATION_ERRORS:
            return self._compute_terms_in_parts(state, batch, count)
        terms[np.isnan(terms)] = -np.inf
        return terms

    def _compute_terms_in_parts(self, state: State, batch: State, count: int) -> Array:
        """Isolate the points that raise an exception. Most have a discrete value outside the support of its prior."""
        terms, is_possible = np.full((count, len(self.term_names)), -np.inf), np.ones(count, bool)
        for name in self.discrete.intersection(batch) if count > 1 else ():
            with suppress(*EVALUATION_ERRORS):
                is_possible &= np.isfinite(self.compute_prior_terms(name, state, batch[name])).all(axis=1)
        rows = np.flatnonzero(is_possible)
        for part in np.array_split(rows, 2 if is_possible.all() else 1) if count > 1 and len(rows) else ():
            terms[part] = self.compute_terms(state, {name: values[part] for name, values in batch.items()})
        return terms

    def compute_prior_terms(self, name: str, state: State, points: Array) -> Array:
        """The terms of the discrete variable `name` alone, shaped (point, term)."""
        return self._compute_priors[name](state, {name: points}, len(points))[0]

    def shift_unconstrained(self, name: str, state: State, steps: Array) -> Array:
        """The values of the variable `name` after each of `steps` on its unconstrained scale."""
        if name not in self._shift_functions:
            return state[name] + steps
        return self._shift_functions[name](state, {"": steps}, len(steps))[0].reshape(-1, *state[name].shape)

    def _substitute_data(self, outputs: Sequence[Any]) -> list[Any]:
        return graph_replace(outputs, self._data, strict=False)

    def _apply_transform(self, method: Callable[..., Any], rv: Any, value: Any) -> Any:
        """A transform takes the parameters of its variable, which may depend on other variables."""
        return replace_rvs_by_values([method(value, *rv.owner.inputs)], rvs_to_values=self._values)[0]

    def _build_constraint(self, rv: Any, transform: Any) -> Any:
        """−∞ outside the range of the transform, which can be narrower than the distribution's support."""
        value = self._values[rv]
        unconstrained = self._apply_transform(transform.forward, rv, value)
        is_outside = pt.isnan(unconstrained)
        if getattr(rv.owner.op, "ndim_supp", 0):
            distance = abs(self._apply_transform(transform.backward, rv, unconstrained) - value).max()
            is_outside = ~(distance <= MANIFOLD_TOLERANCE * abs(value).max())
        return pt.switch(is_outside, np.float64(-np.inf), np.float64(0))

    def _compile_shift(self, rv: Any, transform: Any, state: State) -> Callable[..., list[Array]]:
        unconstrained = self._apply_transform(transform.forward, rv, self._values[rv])
        step = unconstrained.type(name="")
        shifted = self._apply_transform(transform.backward, rv, unconstrained + step)
        shifted, shape = self._substitute_data([shifted, unconstrained.shape])
        lengths = _compile_function([*self._inputs.values()], shape)(*state.values())
        self.unconstrained_shapes[rv.name] = tuple(map(int, lengths))
        return self._compile_batched([shifted], [""], step)

    def _compile_batched(self, outputs: Sequence[Any], batched: Sequence[str], *extra: Any) -> Callable[..., Any]:
        """A function of (state, batch, count) that returns each output with the shape (count, size)."""
        inputs = self._inputs | {variable.name: variable for variable in extra}
        arrays, vectorized = add_batch_axis([inputs[name] for name in batched], outputs)
        function = _compile_function([*(inputs | dict(zip(batched, arrays, strict=True))).values()], vectorized)
        is_batched = [new.ndim > old.ndim for new, old in zip(vectorized, outputs, strict=True)]
        dtypes = {name: variable.dtype for name, variable in inputs.items()}

        @interpret_graphs()
        def evaluate_batch(state: State, batch: State, count: int) -> list[Array]:
            values = {name: state[name][None].repeat(count, axis=0) for name in batched if name not in batch}
            values = {**state, **values, **batch}
            results = function(*(np.asarray(values[name], dtype) for name, dtype in dtypes.items()))
            return [
                result.reshape(count, -1) if has_batch_axis else np.tile(result.ravel(), (count, 1))
                for result, has_batch_axis in zip(results, is_batched, strict=True)
            ]

        return evaluate_batch


def _compile_function(inputs: Sequence[Any], outputs: Any) -> Any:
    return pytensor.function(inputs, outputs, mode="FAST_COMPILE", on_unused_input="ignore")


def _build_named_terms(model: pm.Model, values: Mapping[Any, Any]) -> list[tuple[str, Any]]:
    """The elementwise log density of each random variable, free ones first, and of each potential."""
    named_terms = [(rv.name, term) for rv, term in zip(values, build_conditional_terms(values), strict=True)]
    potentials = replace_rvs_by_values(model.potentials, rvs_to_values=dict(values))
    named_terms += [(old.name, new) for old, new in zip(model.potentials, potentials, strict=True)]
    if random := [name for name, term in named_terms if rvs_in_graph([term])]:
        raise InputError(f"The model has no log density: that of {random[0]} is random. {LOG_DENSITY_HINT}")
    return named_terms


def _group_data(model: pm.Model, used: set[str]) -> list[tuple[str, ...]]:
    """Link an observed variable to the `pm.Data` that holds it. One that is computed from data is in no group."""
    groups = {data: [data.name] for data in model.data_vars}
    derived = set()
    for rv in model.observed_RVs:
        observed = model.rvs_to_values[rv]
        sources: list[Any] = [variable for variable in ancestors([observed]) if variable in groups]
        if not sources:
            groups[rv] = [rv.name]
        elif len(sources) == 1 and np.array_equal(observed.eval(mode="FAST_COMPILE"), sources[0].get_value()):
            groups[sources[0]].append(rv.name)
        else:
            derived.update(sources)
    return [tuple(names) for source, names in groups.items() if source not in derived and used & {*names}]
