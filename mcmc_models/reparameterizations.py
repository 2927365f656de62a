"""Parameterizations of the same posterior for PyMC's built-in step methods."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from mcmc_models.hierarchical import add_beta, add_correlated_slab, add_data, add_indicators, build_regression
from mcmc_models.hyperparameters import Hyperparameters, center_data
from slabspec.errors import InputError
from slabspec.problem import Problem
from slabspec.support.arrays import Array


def build_marginalized_model(problem: Problem) -> pm.Model:
    """q and γ marginalized: β_j ~ α_j N(0, σ² τ1²) + (1 − α_j) N(0, σ² τ0²), as in B3. NUTS alone can sample it."""
    return build_regression(problem, _add_mixture_coefficients)


def build_pseudo_prior_model(problem: Problem) -> pm.Model:
    """Carlin and Chib's parameterization: each term has a slab value and a spike value, and γ selects one.

    The pseudo-prior of an unselected slab value is the sampling distribution of its least-squares estimate.
    """
    return build_regression(problem, _add_pseudo_prior_coefficients)


def _add_mixture_coefficients(problem: Problem, prior: Hyperparameters, sigma: TensorVariable) -> TensorVariable:
    if prior.has_point_mass or prior.s is None or len(problem.group_names) < problem.p:
        raise InputError(
            "sampler='marginalized' sums each γ out of its own coefficient's density, which requires tau0 > 0, "
            "no prior on model size, and no groups. Use sampler='joint'."
        )
    weights = add_data("weights", np.column_stack([1 - prior.alpha, prior.alpha]))
    components = [pm.Normal.dist(0, sigma * add_data(f"tau{k}", prior.tau[k])) for k in (0, 1)]
    return pm.Mixture("beta", weights, components, dims="term")


def _add_pseudo_prior_coefficients(problem: Problem, prior: Hyperparameters, sigma: TensorVariable) -> TensorVariable:
    estimates, standard_errors = _fit_least_squares(problem, prior)
    estimate, standard_error = add_data("estimate", estimates), add_data("error", standard_errors)
    if prior.s is not None and len(problem.group_names) == problem.p:  # q is marginalized
        gamma = pm.Bernoulli("gamma", add_data("alpha", prior.alpha), dims="term")
    else:
        gamma = add_indicators(prior)
    if prior.slab_factor is not None:
        pseudo_prior = pm.Normal.dist(estimate, standard_error)
        return add_beta(prior, add_correlated_slab(prior.slab_factor, gamma, sigma, pseudo_prior))
    scale = pt.switch(gamma, sigma * add_data("tau1", prior.tau[1]), standard_error)
    slab = pm.Normal("slab", pt.switch(gamma, 0, estimate), scale, dims="term")
    spike = sigma * add_data("tau0", prior.tau[0]) * pm.Normal("spike", dims="term")
    return add_beta(prior, pt.switch(gamma, slab, spike))


def _fit_least_squares(problem: Problem, prior: Hyperparameters) -> tuple[Array, Array]:
    """The estimates of the latent coefficients, and their standard errors."""
    data, residual_count = center_data(problem)[0], problem.n - problem.p - problem.intercept
    X = prior.transform_design(data[:, :-1])
    estimates, rss, *_ = np.linalg.lstsq(X, data[:, -1])
    if residual_count <= 0 or not rss.any():
        raise InputError(
            "sampler='pseudo-prior' requires more rows than terms and a design of full rank. Use sampler='joint'."
        )
    return estimates, np.sqrt(rss[0] / residual_count * np.sum(np.linalg.pinv(X) ** 2, axis=1))
