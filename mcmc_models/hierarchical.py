"""The hierarchical model as an ordinary PyMC model."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy.linalg import block_diag

from mcmc_models.hyperparameters import Hyperparameters
from slabspec.problem import Problem
from slabspec.support.arrays import Array

type CoefficientBuilder = Callable[[Problem, Hyperparameters, TensorVariable], TensorVariable]  # β, given σ


class Float64Model(pm.Model):
    """A model whose context sets PyTensor's `floatX` to float64, for building, extending, compiling and sampling it."""

    _outer_dtypes: ClassVar[list[str]] = []

    def __enter__(self) -> Self:
        self._outer_dtypes.append(pytensor.config.floatX)
        pytensor.config.floatX = "float64"
        return super().__enter__()

    def __exit__(self, *exception: Any) -> None:
        pytensor.config.floatX = self._outer_dtypes.pop()
        super().__exit__(*exception)


def build_model(problem: Problem) -> pm.Model:
    """The literal hierarchy, in the units of the data and in float64. With the default prior it is

        q_j ~ Beta(s α_j, s (1 − α_j))      γ_j ~ Bernoulli(q_j)      σ² ~ InverseGamma(a, b), or known
        β_j ~ N(0, σ² τ²_{γ_j})             intercept ~ flat          y ~ N(intercept + Xβ, σ² I)

    Its variables are `gamma` and `beta`, and `q`, `sigma2` and `intercept` if the problem has them. With forced or
    grouped terms, `q_free` and `gamma_free` are the random variables, with one element per free group. With a point
    mass or whitened groups, `beta_latent` is the random variable.
    """
    return build_regression(problem, _add_coefficients)


def build_regression(problem: Problem, add_coefficients: CoefficientBuilder) -> pm.Model:
    """The prior of σ², the intercept and the likelihood, which all parameterizations share.

    Every number is `pm.Data` and not a constant, so that problems with the same structure share one compiled density.
    """
    prior = Hyperparameters.from_problem(problem)
    coords = {"term": problem.terms, "free_term": [problem.group_names[group] for group in problem.free_groups]}
    with Float64Model(coords=coords) as model:
        sigma = pt.sqrt(_add_noise_variance(prior))
        mean = add_data("X", problem.X) @ add_coefficients(problem, prior, sigma)
        if problem.intercept:
            mean += pm.Flat("intercept")
        if problem.weights is not None:
            sigma /= pt.sqrt(add_data("observation_weights", problem.weights))
        pm.Normal("y", mean, sigma, observed=add_data("response", problem.y))
    return model


def add_data(name: str, values: Array | float) -> TensorVariable:
    """Add a C-contiguous copy of `values` to the current model."""
    return pm.Data(name, np.array(values, order="C"))


def add_indicators(prior: Hyperparameters) -> TensorVariable:
    """Add γ and its prior to the current model. Returns γ per column."""
    if prior.indicator_name == "gamma":
        return _add_free_indicators(prior, "term")[1]
    forced = add_data("forced", prior.alpha.round().astype(int))
    q, gamma = _add_free_indicators(prior, "free_term")
    if gamma is None:
        q, gamma = forced.astype("float64"), forced.astype("int64")
    else:
        is_free = prior.indicator_indices < prior.free_count
        indices, mask = add_data("free", prior.indicator_indices * is_free), add_data("is_free", is_free.astype(int))
        gamma = pt.switch(mask, gamma[indices], forced)
        q = None if prior.s is None else pt.switch(mask, q[indices], forced)
    if prior.s is not None:
        pm.Deterministic("q", q, dims="term")
    return pm.Deterministic("gamma", gamma, dims="term")


def add_correlated_slab(
    factor: Array, gamma: TensorVariable, sigma: TensorVariable, pseudo_prior: TensorVariable
) -> TensorVariable:
    """Add b_γ ~ N(0, σ² (F_γ'F_γ)⁻¹), where F is `factor` and the rest of b has `pseudo_prior`. Returns γ b."""
    latent = pm.modelcontext(None).register_rv(pseudo_prior, "beta_latent", dims="term")
    beta = pt.switch(gamma, latent, 0)
    # An orthogonal unit column changes no determinant, and keeps the QR factorization defined for the empty model.
    padded = add_data("slab_factor", block_diag(factor, 1.0))
    triangle = pt.linalg.qr(padded[:, pt.concatenate([gamma, [1]]).nonzero()[0]], mode="r")
    log_normalizer = pt.log(abs(pt.diagonal(triangle))).sum() - gamma.sum() * pt.log(np.sqrt(2 * np.pi) * sigma)
    pm.Potential("slab_prior", log_normalizer - pt.square(padded[:, :-1] @ beta / sigma).sum() / 2)
    pm.Potential("pseudo_prior_correction", pt.switch(gamma, -pm.logp(latent, latent), 0))
    return beta


def add_beta(prior: Hyperparameters, coefficients: TensorVariable) -> TensorVariable:
    """Add β, given the `coefficients` of the whitened design."""
    beta = coefficients if prior.basis is None else add_data("basis", prior.basis) @ coefficients
    return pm.Deterministic("beta", beta, dims="term")


def _add_noise_variance(prior: Hyperparameters) -> TensorVariable:
    if prior.sigma2 is not None:
        return add_data("known_sigma2", prior.sigma2)
    if prior.a:
        return pm.InverseGamma("sigma2", add_data("a", prior.a), add_data("b", prior.b))
    sigma2 = pm.HalfFlat("sigma2")
    pm.Potential("jeffreys_prior", -pt.log(sigma2))
    return sigma2


def _add_coefficients(problem: Problem, prior: Hyperparameters, sigma: TensorVariable) -> TensorVariable:
    gamma, tau1 = add_indicators(prior), add_data("tau1", prior.tau[1])
    if prior.slab_factor is not None:
        return add_beta(prior, add_correlated_slab(prior.slab_factor, gamma, sigma, pm.Normal.dist(0, sigma * tau1)))
    tau = pt.switch(gamma, tau1, add_data("tau0", prior.tau[0]))
    if prior.coefficient_name == "beta":
        return pm.Normal("beta", 0, sigma * tau, dims="term")
    latent = pm.Normal("beta_latent", 0, sigma * pt.switch(tau > 0, tau, tau1), dims="term")
    return add_beta(prior, pt.switch(tau > 0, latent, 0))


def _add_free_indicators(prior: Hyperparameters, dims: str) -> tuple[Any, Any]:
    """q and the γ of the free groups. Each is None if the model has no such variable."""
    q = None
    if prior.s is not None and prior.free_count:
        alpha, s = add_data("alpha", prior.select_free_groups(prior.alpha)), add_data("s", prior.s)
        q = pm.Beta(prior.q_name, s * alpha, s * (1 - alpha), dims=dims)
    elif prior.q_shapes.size:
        q = pm.Beta("q", add_data("u", prior.q_shapes[1, 0]), add_data("v", prior.q_shapes[0, 0]))
    if not prior.free_count:
        return q, None
    if prior.size_probabilities is None:
        return q, pm.Bernoulli(prior.indicator_name, q, dims=dims)
    initial_gamma = (np.arange(prior.free_count) < prior.size_probabilities.argmax()).astype(int)
    gamma = pm.Bernoulli(prior.indicator_name, np.float64(0.5), dims=dims, initval=initial_gamma)
    log_ratios = prior.size_log_weights + prior.free_count * np.log(2)  # of P(γ) to the uniform distribution
    pm.Potential("size_prior", add_data("size_log_ratios", log_ratios)[gamma.sum()])
    return None, gamma
