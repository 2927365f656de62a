"""The conditional residuals of each draw, whose distributions are known exactly at any number of terms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtr, chdtrc, ndtri, stdtr

from analytic.component import Component
from analytic.neighbors import NeighborWeights
from analytic.prior import get_hyperparameters
from analytic.reduction import get_reduced_data
from slabspec.problem import Problem
from slabspec.support.arrays import Array
from validation.comparison.variables import find_negligible_spikes

MAX_SCORE = 1e6  # the normal score of a tail probability that underflows
MAX_ROUNDING_ERROR = 0.05  # of a residual; a uniform error of this size adds under 0.1% to its variance


@dataclass(frozen=True)
class ConditionalResiduals:
    """Arrays with one row per draw.

    Attributes:
        whitened: β whitened by its own model, which is standard normal given γ where `is_valid`, and otherwise 0.
        is_valid: False for a coefficient in a point mass, or stored too coarsely for its spread.
        scores: Standard normal scores of σ² given γ and of the intercept given the rest, unless stored too coarsely.
        inclusion: P(γ_j = 1 | γ_−j, y) for each free group.
        is_impossible: Whether the draw has prior probability 0.
    """

    whitened: Array
    is_valid: Array
    scores: Mapping[str, Array]
    inclusion: Array
    is_impossible: Array


@np.errstate(all="ignore")  # the draws may have overflowed
def compute_residuals(
    problem: Problem, draws: Mapping[str, Array], rounding_error: Mapping[str, Array]
) -> ConditionalResiduals:
    """Compute the residuals of `draws`, which have one row per draw and include gamma."""
    prior, data, neighbors = get_hyperparameters(problem), get_reduced_data(problem), NeighborWeights(problem)
    beta, gamma = draws["beta"], draws["gamma"] == 1
    beta_error = rounding_error.get("beta", np.zeros(beta.shape))
    whitened, whitened_error = np.empty((2, *beta.shape))
    rates, inclusion = np.empty(len(beta)), np.empty((len(beta), len(problem.free_groups)))
    is_point_mass = prior.select_tau(gamma) == 0
    is_impossible = (is_point_mass & (beta != 0)).any(axis=1)
    models, model_indices, counts = np.unique(gamma, axis=0, return_inverse=True, return_counts=True)
    for model, rows in zip(models, np.split(np.argsort(model_indices), counts.cumsum()[:-1]), strict=True):
        component = Component(problem, model)
        matrix = component.whitening_matrix.T
        whitened[rows] = (beta[rows] - component.location) @ matrix
        whitened_error[rows] = np.sqrt(beta_error[rows] ** 2 @ matrix**2)
        rates[rows], inclusion[rows] = component.rate, neighbors.compute_inclusion_probabilities(model)
        is_impossible[rows] |= component.log_weight == -np.inf

    sigma2: Any = draws.get("sigma2", prior.sigma2)
    sigma = np.sqrt(rates / component.shape if sigma2 is None else np.broadcast_to(sigma2, len(beta)))
    is_zeroed = (beta == 0) & ~gamma & find_negligible_spikes(problem)
    is_valid = ~is_point_mass & ~is_zeroed & (whitened_error < MAX_ROUNDING_ERROR * sigma[:, None])

    def standardize(deviations: Array) -> Array:
        """Without σ², a deviation in units of √(r/k) has a t distribution."""
        z = (deviations.T / sigma).T
        z = z if sigma2 is not None else -np.sign(z) * ndtri(stdtr(component.degrees_of_freedom, -np.abs(z)))
        return np.nan_to_num(z, nan=MAX_SCORE).clip(-MAX_SCORE, MAX_SCORE)

    whitened, scores = standardize(whitened) * is_valid, {}
    if "sigma2" in draws and np.all(
        rounding_error.get("sigma2", 0) < MAX_ROUNDING_ERROR * sigma2 / component.shape**0.5
    ):
        scores["sigma2"] = -_score_chi_square(2 * rates / sigma2, 2 * component.shape)
    if "intercept" in draws:
        error = np.hypot(rounding_error.get("intercept", 0), np.sqrt(beta_error**2 @ data.x_mean**2))
        if np.all(error * prior.weight_sum**0.5 < MAX_ROUNDING_ERROR * sigma):
            deviations = draws["intercept"] - data.y_mean + beta @ data.x_mean
            scores["intercept"] = standardize(deviations * prior.weight_sum**0.5)
    return ConditionalResiduals(whitened, is_valid, scores, inclusion, is_impossible)


def _score_chi_square(values: Array, degrees_of_freedom: float) -> Array:
    """Φ⁻¹(F(values)), accurate in both tails."""
    lower, upper = chdtr(degrees_of_freedom, values), chdtrc(degrees_of_freedom, values)
    return np.where(lower < upper, ndtri(lower), -ndtri(upper)).clip(-MAX_SCORE, MAX_SCORE)
