"""The value of every formula, recovered from the PyMC model's log density. Nothing here uses `analytic`.

As in `check_factorization`, each factor of p(γ | y) p(σ² | γ, y) p(β | σ², γ, y) p(q | γ) is a full conditional once
the factors after it are divided out. Its parameters are recovered from the values of that log density.
"""

from functools import cache
from itertools import product

import numpy as np
from scipy import stats
from scipy.special import softmax

from mcmc_models.batched_model import BatchedModel, State, compile_batched_model
from mcmc_models.hierarchical import build_model
from slabspec.problem import Problem
from slabspec.support.arrays import Array
from validation.custom_models.recovery.families import BETA, INVERSE_GAMMA, BatchLogDensity, fit_normal
from validation.derivation.assumptions import DerivationAssumptions
from validation.derivation.problems import SEED, build_problems
from validation.derivation.reference import FormulaValues


@cache
def recover_formula_values(assumptions: DerivationAssumptions) -> tuple[FormulaValues, ...]:
    """One entry per problem of `build_problems`. One compiled model serves all, since the data are its inputs."""
    problems = [reference.problem for reference in build_problems(assumptions)]
    model = compile_batched_model(build_model(problems[0]))
    return tuple(_recover_posterior(model, problem) for problem in problems)


def _recover_posterior(model: BatchedModel, problem: Problem) -> FormulaValues:
    """The factors in each model, and their average over the models."""
    data = {variable.name: variable.get_value() for variable in build_model(problem).data_vars} | {"y": problem.y}
    gamma, sigma2 = np.array(list(product([0, 1], repeat=problem.p))), problem.prior.sigma2 or problem.y.var()
    q = np.full(() if problem.prior.beta_binomial else problem.p, 0.5)
    state = data | {"q": q, _get_coefficient_name(model): np.zeros(problem.p), "sigma2": np.array(sigma2)}
    models = [_recover_factors(model, problem, state | {"gamma": row}) for row in gamma]
    values = {name: np.array([item[name] for item in models]) for name in models[0]}
    if "q" in model.free:
        values["log_weight"] -= _recover_log_q_factor(model, state, gamma)
    weights, location = softmax(values["log_weight"])[None], values["location"]
    within_model = values["scale_matrix"].diagonal(0, 1, 2) / (1 - 2 / values["degrees_of_freedom"][:, None])
    variance = weights @ (within_model + (location - weights @ location) ** 2)
    return values | {"gamma": gamma, "inclusion": weights @ gamma, "mean": weights @ location, "variance": variance}


def _get_coefficient_name(model: BatchedModel) -> str:
    return "beta_latent" if "beta_latent" in model.free else "beta"


def _build_conditional(model: BatchedModel, state: State, name: str) -> BatchLogDensity:
    return lambda points: model.compute_terms(state, {name: points}).sum(axis=1)


def _recover_factors(model: BatchedModel, problem: Problem, state: State) -> FormulaValues:
    """The formulas of the model γ in `state`, where the log weight still includes log p(q | γ).

    β | σ², γ, y has a fixed mean, and a covariance proportional to σ². In a point mass, β is 0, and its latent
    coefficient has a normal pseudo-prior, which is integrated out with the others.
    """
    sigma2, dof, name = state["sigma2"], np.array(np.inf), _get_coefficient_name(model)
    scales = np.where(state["gamma"], 1, np.array(problem.prior.tau0))
    is_continuous = scales > 0
    steps = np.sqrt(sigma2) * np.where(is_continuous, scales, 1)
    location, covariance = fit_normal(_build_conditional(model, state, name), state[name], steps, pass_count=1)
    points = sigma2 * np.geomspace(1, 1e-2, 5)
    marginal = _build_conditional(model, {**state, name: location}, "sigma2")(points)
    marginal += (np.linalg.slogdet(covariance)[1] + problem.p * np.log(points / sigma2)) / 2
    location, covariance = location * is_continuous, covariance * np.outer(is_continuous, is_continuous)
    values = {"location": location, "log_weight": marginal[0], "scale_matrix": covariance, "degrees_of_freedom": dof}
    if problem.prior.sigma2 is None:
        shape, scale = INVERSE_GAMMA.fit_parameters(points, marginal).values()
        values |= {"sigma2_shape": shape, "sigma2_scale": scale, "degrees_of_freedom": 2 * shape}
        values["log_weight"] -= stats.invgamma.logpdf(sigma2, shape, scale=scale)
        values["scale_matrix"] = covariance / sigma2 * scale / shape
    return values


def _recover_log_q_factor(model: BatchedModel, state: State, gamma: Array) -> Array:
    """log p(q | γ) at the q of `state`, for each row of `gamma`."""
    p, q = gamma.shape[1], state["q"]
    points = np.random.default_rng(SEED).uniform(0.05, 0.95, (4 * q.size + 4, *q.shape))

    def recover_terms(row: Array) -> Array:
        log_densities = _build_conditional(model, {**state, "gamma": row}, "q")(points)
        return stats.beta.logpdf(q, *BETA.fit_parameters(points, log_densities).values())

    if not q.ndim:  # a shared q depends on the model size alone
        return np.array([recover_terms(row) for row in np.tri(p + 1, p, -1, dtype=int)])[gamma.sum(axis=1)]
    return np.where(gamma, recover_terms(np.ones(p, int)), recover_terms(np.zeros(p, int))).sum(axis=1)
