"""The scalar variables of spike-and-slab draws, each paired with the distribution and moments that are reported."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from analytic.posterior import ExactPosterior
from analytic.prior import get_hyperparameters
from analytic.reduction import get_reduced_data
from slabspec.problem import Problem
from slabspec.support.arrays import Array
from validation.draws.draws import Draws
from validation.inference.test_statistics import ExactMoments, ScalarVariable, Statistic, build_event_statistic
from validation.inference.thresholds import align_thresholds

Q_THRESHOLDS = np.array([0.1, 0.5, 0.9])  # q may round to 0 or 1, so it is tested away from both
MAX_NEGLIGIBLE_SPIKE = 0.02  # the spike's standard deviation, relative to the coefficient's in the slab given the rest
SPIKE_TAIL_MASS = 1e-7


def split_variables(problem: Problem, variables: Mapping[str, Array]) -> dict[str, Array]:
    """Each coefficient, then the intercept and σ² where they are present, by name."""
    coefficients = {f"beta[{term}]": variables["beta"][..., j] for j, term in enumerate(problem.terms)}
    return coefficients | {name: variables[name] for name in ("intercept", "sigma2") if name in variables}


def map_variables_to_groups(problem: Problem) -> dict[str, str]:
    """The group of each per-term variable, which is the term itself unless the problem has groups."""
    return {
        f"{variable}[{term}]": problem.group_names[group]
        for term, group in zip(problem.terms, problem.group_indices, strict=True)
        for variable in ("beta", "gamma", "q")
    }


def get_group_columns(problem: Problem) -> Array:
    """The first column of each group."""
    return np.unique(problem.group_indices, return_index=True)[1]


def build_scalars(exact: ExactPosterior, draws: Draws) -> list[ScalarVariable]:
    """The coefficients take `exact.mean` and `exact.var` as their moments, since those are what the user is shown."""
    values = split_variables(exact.problem, draws.variables)
    beta_error = np.maximum(draws.rounding_error.get("beta", 0), _bound_zeroed_spike(exact, draws.variables["beta"]))
    errors = split_variables(exact.problem, {**draws.rounding_error, "beta": beta_error})
    scalars = []
    for index, name in enumerate(values):
        is_coefficient = index < exact.problem.p
        distribution: Any = exact.marginal(index) if is_coefficient else getattr(exact, name)
        mean, var = (exact.mean[index], exact.var[index]) if is_coefficient else (distribution.mean, distribution.var)
        kurtosis = distribution.kurtosis
        if is_coefficient and distribution.cdf_error and exact.inclusion[index]:
            kurtosis = max(kurtosis, 1 / exact.inclusion[index])  # an approximate mixture may omit a rare slab
        moments = ExactMoments(float(mean), float(var), kurtosis)
        scalars.append(ScalarVariable.from_draws(name, values[name], distribution, moments, errors.get(name, 0.0)))
    return scalars


def build_q_statistics(exact: ExactPosterior, draws: Draws) -> Iterator[Statistic]:
    """The CDF of each free group's q, or of the shared q, at a few thresholds."""
    prior = get_hyperparameters(exact.problem).gamma
    for j in prior.columns[: None if prior.is_independent else 1] if "q" in draws.variables else ():
        name, index = (f"q[{exact.terms[j]}]", (..., j)) if prior.is_independent else ("q", (...,))
        q = np.ascontiguousarray(draws.variables["q"][index])
        error = draws.rounding_error["q"][index] if "q" in draws.rounding_error else 0.0
        thresholds = align_thresholds(Q_THRESHOLDS, q, error)
        for threshold, probability in zip(thresholds, exact.q(j).cdf(thresholds), strict=True):
            statistic = build_event_statistic(
                f"probability that {name} ≤ {threshold:.6g}", "quantile", q <= threshold, probability
            )
            yield replace(statistic, variables=(name,))


def find_negligible_spikes(problem: Problem) -> Array:
    """For each term, whether its spike is indistinguishable from a point mass in the likelihood."""
    tau = get_hyperparameters(problem).tau
    norms = np.linalg.norm(get_reduced_data(problem).triangle[:, :-1], axis=0)
    return np.hypot(tau[0] * norms, get_scale_ratios(problem)) <= MAX_NEGLIGIBLE_SPIKE


def get_scale_ratios(problem: Problem) -> Array:
    """τ0 / τ1 for each term: 0 for a point mass."""
    tau0, tau1 = get_hyperparameters(problem).tau
    return tau0 / np.where(tau0 > 0, tau1, 1)


def compute_spike_thresholds(problem: Problem, sigma2: Array | float) -> Array:
    """The |β_j| at which the prior densities of spike and slab are equal, given σ². It is 0 for a point mass."""
    ratios = get_scale_ratios(problem)
    log_ratios = np.log(ratios, where=ratios > 0, out=np.zeros(problem.p))
    return get_hyperparameters(problem).tau[0] * np.sqrt(-2 * sigma2 * log_ratios / (1 - ratios**2))


def _bound_zeroed_spike(exact: ExactPosterior, beta: Array) -> Array:
    """Many samplers store an excluded coefficient as 0. Where the spike is negligible, 0 stands for any value in it."""
    if beta.all():
        return np.zeros(beta.shape)
    max_sd = get_hyperparameters(exact.problem).tau[0] * np.sqrt(exact.compute_sigma2_quantile(1 - SPIKE_TAIL_MASS))
    return (beta == 0) * find_negligible_spikes(exact.problem) * -ndtri(SPIKE_TAIL_MASS) * max_sd
