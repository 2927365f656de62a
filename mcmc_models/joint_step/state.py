"""The state vector [b, γ, 0, 1, logit q, log σ², intercept], and its conversion to and from PyMC points.

b holds the p latent coefficients, and γ the indicators of the free groups. The constants are those of forced terms.
"""

import numpy as np
import pymc as pm
from pymc.logprob.transforms import LogOddsTransform, LogTransform
from pytensor.tensor import TensorVariable

from mcmc_models.hyperparameters import Hyperparameters
from mcmc_models.joint_step.proposal_parameters import INTERCEPT, LOG_SIGMA2
from slabspec.errors import InputError
from slabspec.problem import Problem
from slabspec.support.arrays import Array

type Point = dict[str, Array]  # unconstrained values, by the names of the value variables

TRANSFORMS = {"q": LogOddsTransform, "sigma2": LogTransform}


class StateLayout:
    """The indices in the state vector of the value variables of `build_model(problem)`, or of a modified `model`."""

    def __init__(self, problem: Problem, prior: Hyperparameters, model: pm.Model) -> None:
        p, free_count, q_count = problem.p, prior.free_count, prior.q_shapes.shape[1]
        self.gamma = slice(p, p + free_count)
        self.q = slice(LOG_SIGMA2 - q_count, LOG_SIGMA2)
        self.constants = np.zeros(p + free_count + q_count + 4)
        self.constants[[self.gamma.stop + 1, LOG_SIGMA2]] = 1, np.log(prior.sigma2 or 1)
        indices: dict[str, slice | int] = {prior.coefficient_name: slice(p)}
        if free_count:
            indices[prior.indicator_name] = self.gamma
        if q_count:
            indices[prior.q_name] = self.q.start if prior.s is None else self.q
        if prior.sigma2 is None:
            indices["sigma2"] = LOG_SIGMA2
        if problem.intercept:
            indices["intercept"] = INTERCEPT
        self.value_vars = [_get_value_var(model, name, self.constants[index].shape) for name, index in indices.items()]
        self._indices = {str(var.name): index for var, index in zip(self.value_vars, indices.values(), strict=True)}

    def to_point(self, states: Array, indicators: Array | None = None) -> Point:
        """Views of the variables in the last axis of `states`. γ is a view of `indicators`, or else an integer copy."""
        gamma = states[..., self.gamma].astype(np.int64) if indicators is None else indicators[:-2]
        return {name: gamma if index is self.gamma else states[..., index] for name, index in self._indices.items()}

    def to_state(self, point: Point) -> Array:
        """The state vector of `point`, completed with the forced indicators and a known σ²."""
        state = self.constants.copy()
        for name, index in self._indices.items():
            state[index] = point[name]
        return state


def _get_value_var(model: pm.Model, name: str, shape: tuple[int, ...]) -> TensorVariable:
    variable = model.named_vars.get(name)
    transform = TRANSFORMS.get(name.removesuffix("_free"), type(None))
    dtype = "int64" if name.startswith("gamma") else "float64"
    if (
        variable not in model.free_RVs
        or not isinstance(model.rvs_to_transforms[variable], transform)
        or (variable.dtype, variable.ndim) != (dtype, len(shape))
    ):
        raise InputError(
            f"The joint sampler needs a random variable {name!r} with the type and transform that build_model gives "
            "it. Start from build_model(problem), or sample this model with pm.sample."
        )
    return model.rvs_to_values[variable]
