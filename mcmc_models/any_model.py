"""Log densities of an arbitrary PyMC model, and the wrapper of `pm.sample`."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph.replace import graph_replace

from slabspec.errors import InputError
from slabspec.support.arrays import Array, Seed
from slabspec.support.progress import track_progress

FLOAT32_PERTURBATION = 4 * float(np.finfo(np.float32).eps)  # relative
FLOAT32_SAFETY_FACTOR = 4


@contextmanager
def suppress_pymc_warnings() -> Iterator[None]:
    """Suppress floating-point warnings, which NUTS triggers while tuning, and PyTensor's performance hints."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", r"PyTensor could not link to a BLAS|.*np\.dot\(\) is faster on contiguous")
        yield


def validate_model(model: object) -> None:
    """Raise InputError unless the argument `model` is a `pm.Model`."""
    if not isinstance(model, pm.Model):
        raise InputError(f"model must be a pm.Model, but it is a {type(model).__name__}.")


def get_variable_shapes(model: pm.Model) -> dict[str, tuple[int, ...]]:
    """The shapes of the variables that sampling records: the free and the deterministic ones."""
    variables = [*model.free_RVs, *model.deterministics]
    with model, suppress_pymc_warnings():
        shapes = model.replace_rvs_by_values([variable.shape for variable in variables])
        function = model.compile_fn(shapes, inputs=model.value_vars, mode="FAST_COMPILE", on_unused_input="ignore")
        lengths = function(model.initial_point())
    return {variable.name: tuple(map(int, shape)) for variable, shape in zip(variables, lengths, strict=True)}


def build_log_density_terms(model: pm.Model, terms: list[Any] | None = None) -> list[Any]:
    """The elementwise log density of each of `terms`, by default all, as graphs of the untransformed free variables.

    PyMC's `remove_value_transforms` is unsuitable: it rejects models with `initval`, and ignores later `set_data`.
    """
    unconstrained = {}
    for variable in model.free_RVs:
        value, transform = model.rvs_to_values[variable], model.rvs_to_transforms[variable]
        forward = variable if transform is None else transform.forward(variable, *variable.owner.inputs)
        unconstrained[value] = value.type.filter_variable(forward)
    return graph_replace(model.logp(terms, jacobian=False, sum=False), unconstrained, strict=False)


def compile_graphs(variables: Sequence[Any], outputs: Any) -> Callable[[Mapping[str, Array]], Any]:
    """Compile `outputs` as a function of the values of `variables`, by name. An invalid parameter gives −∞."""
    # For a few thousand calls, interpreting the graph is faster than optimizing it.
    function = pm.compile(variables, outputs, mode="FAST_COMPILE", on_unused_input="ignore")
    return lambda values: function(*(np.asarray(values[rv.name], rv.dtype) for rv in variables))


class ModelLogDensity:
    """The sum of the log density `terms` of a model, by default all, as a function of its untransformed variables."""

    def __init__(self, model: pm.Model, terms: list[Any] | None = None) -> None:
        self._variables = list(model.free_RVs)
        with model, suppress_pymc_warnings():
            logp = pt.sum([term.sum() for term in build_log_density_terms(model, terms)])
            self._function = compile_graphs(self._variables, logp)
            self._is_float32 = "float32" in {pytensor.config.floatX, *(rv.dtype for rv in model.basic_RVs)}

    @suppress_pymc_warnings()
    def __call__(self, values: Mapping[str, Array]) -> float:
        """The log density at `values`."""
        return float(self._function(values))

    def estimate_float32_error(self, values: Mapping[str, Array]) -> float:
        """The change in the log density from perturbing each variable by float32 rounding, or 0 for a float64 model.

        A float32 model has already rounded its data, so evaluating it in float64 would not remove this error.
        """
        if not self._is_float32:
            return 0.0
        logp, names = self(values), [rv.name for rv in self._variables if rv.dtype.startswith("float")]
        changes = [self({**values, name: values[name] * (1 + FLOAT32_PERTURBATION)}) - logp for name in names]
        errors = np.abs([*changes, FLOAT32_PERTURBATION * logp])
        return FLOAT32_SAFETY_FACTOR * float(errors[np.isfinite(errors)].sum())


def compile_joint_log_density(model: pm.Model) -> ModelLogDensity:
    """log p(data, variables)."""
    return ModelLogDensity(model)


def compile_prior_log_density(model: pm.Model) -> ModelLogDensity:
    """log p(variables), without the likelihood and the potentials."""
    return ModelLogDensity(model, model.free_RVs)


def sample_model(
    model: pm.Model,
    random_seed: Seed,
    progressbar: bool,
    draws: int,
    tune: int,
    chains: int,
    cores: int,
    **options: Any,
) -> Any:
    """Call `pm.sample` with `options`. Ctrl-C raises `KeyboardInterrupt`, so a partial run is never returned."""
    chain_length, completed_draws = tune + draws, 0

    def count_draw(trace: Any, draw: Any) -> None:
        nonlocal completed_draws
        if cores == 1 and draw.chain * chain_length + draw.draw_idx != completed_draws:
            raise _ChainInterruptedError
        completed_draws += 1
        advance(1)

    try:
        with model, suppress_pymc_warnings(), track_progress("Sampling", chain_length * chains, progressbar) as advance:
            idata = pm.sample(
                draws,
                tune=tune,
                chains=chains,
                cores=cores,
                random_seed=np.random.default_rng(random_seed),
                nuts_sampler="pymc",
                callback=count_draw,
                quiet=True,
                compute_convergence_checks=False,
                **options,
            )
    except _ChainInterruptedError:
        raise KeyboardInterrupt from None
    except ValueError as error:
        if "Not enough samples to build a trace" in str(error):  # interrupted while tuning
            raise KeyboardInterrupt from None
        raise
    if completed_draws < chain_length * chains:
        raise KeyboardInterrupt
    return idata


class _ChainInterruptedError(Exception):
    """Aborts `pm.sample`, which catches `KeyboardInterrupt` and continues with the next chain."""
