"""Batched draws from the joint distribution of any PyMC model, and its log density terms at those draws."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import reseed_rngs
from pytensor.compile.mode import Mode
from pytensor.gradient import NullTypeGradError
from pytensor.graph.replace import graph_replace, vectorize_graph
from pytensor.graph.traversal import ancestors, io_toposort
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.shape import Shape, Shape_i

from mcmc_models.any_model import validate_model
from mcmc_models.graphs import (
    add_batch_axis,
    build_conditional_terms,
    interpret_graphs,
    replace_parameter_checks,
    summarize_error,
)
from slabspec.errors import InputError, format_list
from slabspec.support.arrays import Array, as_readonly

type Batch = Mapping[str, Array]  # values by variable name, each with a leading replicate axis

MAX_UNKNOWNS, MAX_OBSERVATIONS = 2000, 10_000
MAX_CHUNK_ELEMENTS = 4_000_000  # in the largest intermediate array of one call
TRANSFORM_CHECK_DRAWS = 50
UNOPTIMIZED = Mode("py", "None")
DIFFUSE_PRIOR_HINT = "Check the sampler under a more concentrated prior, such as InverseGamma(3, 2) for a variance."


class PriorPredictive:
    """p(θ, y), where θ is the model's free variables, on their own scales, and y its observed ones.

    Graphs are vectorized over the replicates and run by NumPy, which avoids seconds of compilation.

    Attributes:
        free, observed: The names of θ and of y.
        differentiable: The free variables that have a score.
        example: One draw, which gives each variable's shape and dtype.
        fixed_data: The `pm.Data` values that are the same in every replicate.
        observed_data: For each `pm.Data` that holds observations, the name of its observed variable.
    """

    @interpret_graphs()
    def __init__(self, model: pm.Model) -> None:
        _check_can_simulate(model)
        variables = list(model.basic_RVs)
        self.free, self.observed = [rv.name for rv in model.free_RVs], [rv.name for rv in model.observed_RVs]
        self.fixed_data, self.observed_data = _partition_data(model)
        self.example = _draw_example(variables)
        for kind, names, limit in ("free", self.free, MAX_UNKNOWNS), ("observed", self.observed, MAX_OBSERVATIONS):
            if (count := sum(self.example[name].size for name in names)) > limit:
                raise InputError(
                    f"The model has {count:,} {kind} scalars, above the limit of {limit:,}. Check the sampler on a "
                    "smaller instance of the model, which also gives more power."
                )
        values = {rv: rv.type(name=rv.name) for rv in variables}
        terms = replace_parameter_checks([term.sum() for term in build_conditional_terms(values)])
        scores = _build_scores(terms, [values[rv] for rv in model.free_RVs if rv.dtype.startswith("float")])
        inputs, outputs, self.differentiable = list(values.values()), [*terms, *scores.values()], list(scores)
        self._chunk_size = max(1, MAX_CHUNK_ELEMENTS // _measure_largest_array(inputs, outputs, self.example))
        self._density_function = _compile_batched(inputs, outputs)
        self._log_joint_function = _compile_batched(inputs, [pt.add(*terms)])
        self._draw_chunk = _compile_draws(variables, self.example)
        self._validate_transforms(model, values)

    @interpret_graphs()
    def draw_batch(self, count: int, rng: np.random.Generator) -> Batch:
        """Draw `count` independent replicates of (θ, y), as read-only arrays."""
        sizes = [min(self._chunk_size, count - start) for start in range(0, count, self._chunk_size)]
        try:
            arrays = _concatenate_chunks([self._draw_chunk(size, rng) for size in sizes])
        except ValueError as error:
            raise InputError(f"Drawing from the prior failed: {summarize_error(error)} {DIFFUSE_PRIOR_HINT}") from error
        batch = dict(zip(self.example, map(as_readonly, arrays), strict=True))
        if names := [name for name, values in batch.items() if not np.isfinite(values).all()]:
            raise InputError(f"Some prior draws of {format_list(names)} are not finite. {DIFFUSE_PRIOR_HINT}")
        return batch

    def evaluate_density(self, batch: Batch) -> tuple[Array, Batch]:
        """Each variable's log density given its parents, shaped (replicate, variable), and ∂ log p(θ, y) / ∂θ."""
        outputs, count = self._evaluate_in_chunks(self._density_function, batch), len(self.example)
        return np.column_stack(outputs[:count]), dict(zip(self.differentiable, outputs[count:], strict=True))

    def evaluate_log_joint(self, batch: Batch) -> Array:
        """log p(θ, y) of each replicate."""
        return self._evaluate_in_chunks(self._log_joint_function, batch)[0]

    @interpret_graphs()
    def _evaluate_in_chunks(self, function: Any, batch: Batch) -> list[Array]:
        arrays, size = [batch[name] for name in self.example], self._chunk_size
        starts = range(0, len(arrays[0]), size)
        return _concatenate_chunks([function(*(array[start : start + size] for array in arrays)) for start in starts])

    def _validate_transforms(self, model: pm.Model, values: Mapping[Any, Any]) -> None:
        """A transform such as `ordered` restricts the density's support, and forward sampling ignores it."""
        batch = self.draw_batch(TRANSFORM_CHECK_DRAWS, np.random.default_rng(0))
        terms, _ = self.evaluate_density(batch)
        for rv, log_prior in zip(model.free_RVs, terms.T, strict=False):
            if (transform := model.rvs_to_transforms[rv]) is None:
                continue
            round_trip = transform.backward(transform.forward(values[rv], *rv.owner.inputs), *rv.owner.inputs)
            round_trip = graph_replace(round_trip, dict(values), strict=False)
            function = _compile_batched(list(values.values()), [round_trip], UNOPTIMIZED)
            (restored,) = self._evaluate_in_chunks(function, batch)
            is_interior = np.isfinite(log_prior)
            draws = batch[rv.name][is_interior]
            if not np.allclose(restored[is_interior], draws, rtol=1e-4, atol=1e-4 * np.abs(draws).max(initial=0)):
                raise InputError(
                    f"The transform of {rv.name} restricts its support, so PyMC's prior draws do not follow the "
                    "model's density. Remove the transform, or build the constraint into the distribution."
                )


def _check_can_simulate(model: Any) -> None:
    validate_model(model)
    if not model.free_RVs:
        raise InputError("The model has no free variable, so there is nothing to sample.")
    if model.potentials:
        raise InputError(
            f"The model cannot be simulated, because it has the potential {format_list(model.potentials)}. Write each "
            "potential as a distribution, or use check_conditionals, which needs only the density."
        )


def _partition_data(model: pm.Model) -> tuple[dict[str, Any], dict[str, str]]:
    """Split the `pm.Data` into fixed values and observations. One that is observed only after a function is omitted."""
    shapes = [x for x in ancestors(model.basic_RVs) if x.owner and isinstance(x.owner.op, Shape | Shape_i)]
    parameters = set(ancestors(model.basic_RVs, blockers=shapes))
    observations = {rv.name: model.rvs_to_values[rv] for rv in model.observed_RVs}
    fixed, observed = {}, {}
    for data in model.data_vars:
        names = [name for name, values in observations.items() if data in ancestors([values])]
        if not names:
            fixed[data.name] = as_readonly(data.get_value())[()]
        elif data in parameters:
            raise InputError(
                f"The model cannot be simulated, because {data.name} is both observed and a parameter of a "
                "distribution. Use fixed hyperparameters, and a time-series distribution for lagged observations."
            )
        elif np.array_equal(observations[names[0]].eval(mode=UNOPTIMIZED), data.get_value()):
            observed[data.name] = names[0]
    return fixed, observed


def _draw_example(variables: Sequence[Any]) -> dict[str, Array]:
    def draw_values(targets: Sequence[Any]) -> list[Array]:
        return pm.compile([], list(targets), random_seed=0, mode=UNOPTIMIZED)()

    try:
        return {rv.name: np.asarray(value) for rv, value in zip(variables, draw_values(variables), strict=True)}
    except NotImplementedError, ValueError:
        for rv in variables:  # find the first that fails
            try:
                draw_values([rv])
            except NotImplementedError:
                raise InputError(
                    f"{rv.name} cannot be drawn: its distribution is improper, or has no random method. The test "
                    "starts from prior draws, so give it a proper prior, or use check_conditionals, which needs none."
                ) from None
            except ValueError as error:
                raise InputError(f"Drawing {rv.name} failed: {summarize_error(error)} {DIFFUSE_PRIOR_HINT}") from error
        raise


def _build_scores(terms: Sequence[Any], values: Sequence[Any]) -> dict[str, Any]:
    """The gradient for each of `values`, or none if the model is not differentiable."""
    try:
        gradients: Any = pt.grad(pt.add(*terms), list(values), disconnected_inputs="ignore")
    except NotImplementedError, NullTypeGradError:
        return {}
    return {value.name: gradient for value, gradient in zip(values, gradients, strict=True)}


def _measure_largest_array(inputs: Sequence[Any], outputs: Sequence[Any], example: Mapping[str, Array]) -> int:
    """The size of the largest array that depends on `inputs`, and so has a replicate axis."""
    dependent = set(inputs)
    for node in io_toposort(inputs, outputs):
        if dependent.intersection(node.inputs):
            dependent.update(node.outputs)
    arrays = [x for x in dependent if isinstance(x.type, pt.TensorType)]
    return max(map(np.size, pytensor.function(inputs, arrays, mode=UNOPTIMIZED)(*example.values())))


def _compile_batched(inputs: Sequence[Any], outputs: Sequence[Any], mode: Mode | str = "FAST_COMPILE") -> Any:
    """Compile `outputs` with a leading replicate axis on every input and output."""
    batched, vectorized = add_batch_axis(inputs, outputs)
    vectorized = [
        new if new.ndim > old.ndim else pt.broadcast_to(new, (batched[0].shape[0], *new.shape))
        for old, new in zip(outputs, vectorized, strict=True)
    ]
    return pytensor.function(batched, vectorized, mode=mode, on_unused_input="ignore")


def _compile_draws(variables: Sequence[Any], example: Batch) -> Callable[[int, np.random.Generator], list[Array]]:
    """Only a `RandomVariable` is vectorized. A model with others, such as a mixture, is drawn in a loop."""
    count, outputs = pt.lscalar("count"), list(variables)
    nodes = [node for node in io_toposort([], outputs) if any(isinstance(x.type, RandomType) for x in node.inputs)]
    if is_vectorized := all(isinstance(x.op, RandomVariable) and x.default_output() in outputs for x in nodes):
        batched: dict[Any, Any] = {}
        for node in nodes:
            op, rv = node.op, node.default_output()
            size = (count, *example[rv.name].shape[: rv.ndim - op.ndim_supp])
            parameters = vectorize_graph(op.dist_params(node), batched)
            batched[rv] = op.make_node(op.rng_param(node), size, *parameters).default_output()
        outputs = [batched[rv] for rv in variables]
    options = {"mode": "FAST_COMPILE", "on_unused_input": "ignore", "random_seed": False, "return_updates": True}
    function, rng_updates = pm.compile([count], outputs, **options)

    def draw_chunk(size: int, rng: np.random.Generator) -> list[Array]:
        reseed_rngs(list(rng_updates), int(rng.integers(2**63)))
        if is_vectorized:
            return function(size)
        return [np.stack(draws) for draws in zip(*(function(1) for _ in range(size)), strict=True)]

    return draw_chunk


def _concatenate_chunks(chunks: Sequence[Sequence[Array]]) -> list[Array]:
    return [np.concatenate(arrays) for arrays in zip(*chunks, strict=True)]
